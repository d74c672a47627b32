"""Orders of damaged sequences, and how many copies are found.

    python benchmarks/damaged.py [--sets PART ...] [--kinds NAME ...] [--without REMEDY ...] [--quick]

Each path of the corpus that is ordered well when clean gives its first rows to each kind of damage.
Each remedy named after --without gets a column in which it is switched off, and "all" one with none on.
--quick runs only the path's search, and gives no rating.
"""

import argparse
import csv
import time
import warnings
import zlib
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

import suite
from damage import KINDS
from skgmn import GenerativeMarkovOrderer
from skgmn._common.settings import Run, Settings
from skgmn._data.hints import check_hints
from skgmn._data.table import Dataset, Scaling
from skgmn._geometry.damage import mender
from skgmn._ordering.meta.duplicates import duplicates_of
from skgmn._ordering.methods.path.ranking import rank_orders
from skgmn._ordering.space import fit_space
from skgmn.metrics import kendall_score

ORDERED_WELL = 0.9


def paths(data, parts):
    with open(data / "order" / "corpus.csv", newline="") as file:
        clean = {row["name"]: row["released"] for row in csv.DictReader(file)}
    cases = [case for case in suite.load_corpus(data) if case.family in ("frames", "motion")]
    return [case for case in cases if case.variant in parts and float(clean[case.name]) >= ORDERED_WELL]


def fit_whole(rows, cyclic):
    model = GenerativeMarkovOrderer(cyclic=cyclic, device="cpu", random_state=0).fit(rows)
    return model.order_, model.duplicate_of_, model.reliability_


def search_only(rows, cyclic):
    mapped = fit_space("auto", rows.reshape(len(rows), -1), rows.shape[1:], Run())[1]
    table = Scaling.fit(mapped.table, True).apply(mapped.table, np.float32)
    data = Dataset.of(table, check_hints(len(rows)))
    found = rank_orders(data.table, data.hints, Settings(cyclic, "student", 0), Run())
    return data.expand(found.ranked[:1]), duplicates_of(data, mapped.worse), np.nan


def measure(case, kind, without, options):
    rng = np.random.default_rng(zlib.crc32(f"{case.name} {kind.name}".encode()))
    clean = case.rows[: options.rows]
    rows, source = kind.apply(clean, rng)
    shuffle = rng.permutation(len(rows))
    source = source[shuffle]
    cyclic = case.cyclic and len(clean) == len(case.X)
    remedies = [remedy for remedy in mender.REMEDIES if without not in (remedy, "all")]
    began = time.process_time()
    with mock.patch.object(mender, "REMEDIES", remedies):
        order, duplicate_of, rating = (search_only if options.quick else fit_whole)(rows[shuffle], cyclic)
    seconds = time.process_time() - began
    tau = kendall_score(case.times[source], order=order, cyclic=cyclic)
    marked = duplicate_of >= 0
    right = marked & (clean[source[duplicate_of]] == clean[source]).reshape(len(rows), -1).all(axis=1)
    return {
        "set": case.name,
        "kind": kind.name + " (held out)" * kind.held_out,
        "without": without,
        "tau": tau,
        "misled": np.nan if options.quick else rating >= 0.8 and tau < 0.7,
        "seconds": seconds,
        "copies": len(rows) - len(np.unique(source)),
        "marked": marked.sum(),
        "right": right.sum(),
    }


def report(runs):
    taus = runs.pivot_table("tau", "kind", "without", sort=False)
    taus.loc["mean"] = taus.mean()
    suite.show("Mean |τ|, with a remedy switched off", ["", *taus], taus.itertuples())
    whole = runs[runs.without == "none"]
    kinds = whole.groupby("kind", sort=False)
    sums = kinds[["copies", "marked", "right"]].sum()
    table = kinds[["misled", "seconds"]].mean().join(sums)
    table = table.assign(precision=sums.right / sums.marked, recall=sums.right / sums.copies)
    suite.show(
        "With all remedies. A copy is right if it names its own original", ["", *table], table.itertuples()
    )
    poor = whole[whole.tau < ORDERED_WELL][["set", "kind", "tau"]]
    suite.show("Poor orders", list(poor), poor.itertuples(index=False))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, default=suite.DATA)
    parser.add_argument("--sets", nargs="+", default=["tuned", "set aside"], choices=["tuned", "set aside"])
    parser.add_argument("--kinds", nargs="+", default=list(KINDS), choices=list(KINDS), metavar="NAME")
    parser.add_argument("--without", nargs="+", default=[], choices=[*mender.REMEDIES, "all"])
    parser.add_argument("--rows", type=int, default=300)
    parser.add_argument("--quick", action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    cases = paths(options.data, options.sets)
    runs = [
        measure(case, KINDS[name], without, options)
        for name in options.kinds
        for case in cases
        if KINDS[name].suits(case.rows)
        for without in ("none", *options.without)
    ]
    report(pd.DataFrame(runs))


if __name__ == "__main__":
    main()

"""The default's order on the real corpus, beside its peers, and how well it knows how good that order is.

    python benchmarks/corpus.py [--data FOLDER] [--jobs N] [--picture FILE]

The peers' figures are those in the data folder's corpus.csv. A link is true when no other row's time
lies strictly between those of its two rows.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from matplotlib.figure import Figure
from scipy.stats import spearmanr
from sklearn.calibration import calibration_curve
from sklearn.metrics import roc_auc_score

import suite
from skgmn import GenerativeMarkovOrderer
from skgmn._common.topology import topology_of
from skgmn.metrics import kendall_score

PEERS = ["lkh", "r_tsp", "r_olo", "r_spectral", "r_mds_angle", "princurve", "scanpy_dpt", "isomap", "pc1"]
PARTS = ("set aside", "tuned")


def measure(case, seed):
    case, topology = suite.shuffled(case, seed), topology_of(case.cyclic)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        model = GenerativeMarkovOrderer(cyclic=case.cyclic, device="cpu", random_state=seed).fit(case.rows)
    ranks = np.unique(case.times, return_inverse=True)[1]
    true = topology.apart(topology.steps(ranks, model.order_), ranks.max() + 1) <= 1
    covered, width, needed = suite.coverage(
        case.times, model.position_, model.position_interval_, case.cyclic
    )
    return {
        "name": case.name,
        "family": case.family,
        "part": case.variant,
        "seed": seed,
        "method": model.method_,
        "skgmn": kendall_score(case.times, order=model.order_, cyclic=case.cyclic),
        "reliability": model.reliability_,
        "covered": covered,
        "width": width,
        "needed": needed,
        "true": true,
        "confidence": model.confidence_[: len(true)],
    }


def links(runs):
    """The truth of each link of the frames, motion and photos, and the confidence in it."""
    return (np.concatenate(runs[runs.family != "noisy"][name].tolist()) for name in ("true", "confidence"))


def trust(runs):
    true, confidence = links(runs)
    bins = np.minimum(confidence * 10, 9).astype(int)
    return {
        "reliability: Spearman with τ": spearmanr(runs.reliability, runs.skgmn).statistic,
        "reliability: mean error": (runs.reliability - runs.skgmn).abs().mean(),
        "share rated 0.8 or more, with τ under 0.5": ((runs.reliability >= 0.8) & (runs.skgmn < 0.5)).mean(),
        "confidence: AUROC": roc_auc_score(true, confidence),
        "confidence: calibration error": np.abs(np.bincount(bins, confidence - true)).sum() / len(true),
    } | {
        f"intervals: coverage, {family}": one.covered.mean()
        for family, one in runs.groupby("family", sort=False)
    }


def draw(runs, path):
    figure = Figure((8.4, 4), layout="constrained")
    left, right = figure.subplots(1, 2)
    for part, colour in zip(PARTS, ("C3", "0.65"), strict=True):
        one = runs[runs.part == part]
        left.scatter(one.reliability, one.skgmn, 18, colour, label=part, zorder=2 + (part == PARTS[0]))
        right.plot(*calibration_curve(*links(one), n_bins=10)[::-1], "o-", color=colour, label=part)
    left.set(xlabel="reliability_", ylabel="|τ| with the true order", title="Whole orders")
    right.set(
        xlabel="confidence_",
        ylabel="share of links that are true",
        title="Links of frames, motion and photos",
    )
    for axes in (left, right):
        axes.axline((0, 0), (1, 1), color="0.3", linewidth=0.7)
    right.legend(frameon=False)
    figure.savefig(path, dpi=90)


def report(runs, data):
    peers = pd.read_csv(data / "order" / "corpus.csv", index_col="name")[PEERS]
    sets = (
        runs.groupby(["name", "family", "part"], sort=False)[["skgmn", "reliability"]]
        .mean()
        .reset_index()
        .join(peers, on="name")
    )
    for title, chosen in [*((part, sets[sets.part == part]) for part in PARTS), ("the whole corpus", sets)]:
        table = (
            chosen.groupby("family", sort=False)[["skgmn", *PEERS]]
            .mean()
            .T.assign(all=chosen[["skgmn", *PEERS]].mean())
        )
        suite.show(
            f"{title}: {chosen.family.value_counts(sort=False).to_dict()}", ["", *table], table.itertuples()
        )
    figures = pd.DataFrame({part: trust(runs[runs.part == part]) for part in PARTS} | {"all": trust(runs)})
    suite.show("Trust", ["", *figures], figures.itertuples())
    sets = sets.assign(best=sets[PEERS].max(axis=1), peer=sets[PEERS].idxmax(axis=1)).drop(columns=PEERS)
    suite.show("Each set", list(sets), sets.itertuples(index=False))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, default=suite.DATA)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--picture", type=Path, help="where to save the calibration plot")
    options = parser.parse_args()
    tasks = [(case, seed) for case in suite.load_corpus(options.data) for seed in range(2)]
    runs = pd.DataFrame(Parallel(options.jobs)(delayed(measure)(*task) for task in tasks))
    report(runs, options.data)
    if options.picture:
        draw(runs, options.picture)


if __name__ == "__main__":
    main()

"""Trees, named tips and `start`: on real sets and on simulated ones, and the fit of a tree's reliability.

python benchmarks/trees.py real simulated start auto atlas rules calibrate
"""

import argparse
import csv
import dataclasses
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import least_squares
from scipy.special import expit
from scipy.stats import kendalltau
from sklearn.metrics import adjusted_rand_score
from sklearn.utils import Bunch

from cells import simulate_cells, simulate_sites, simulate_types
from skgmn import GenerativeMarkovOrderer
from skgmn._common.settings import Settings
from skgmn._data.hints import check_hints
from skgmn._data.table import Scaling
from skgmn._ordering.methods.tree import trust
from skgmn._ordering.methods.tree.fitting import fit_tree
from skgmn._ordering.methods.tree.tuning import TUNING
from skgmn._ordering.sequence import SequenceOrder
from suite import DATA, SET_ASIDE

FIRST_SEED = 10_000
"""The method's constants were chosen on seeds below this,"""

TUNED_TREES = ("sc_cellmix_tree", "sc_guo2010_tree", "sc_paul_tree", "sc_treutlein2016_tree")
"""and on these."""

SIMULATIONS = {
    "lines": lambda seed: simulate_cells(seed, 1, 150 * (2 + seed % 5)),
    "lines at several sites": simulate_sites,
    "smooth trees": lambda seed: simulate_cells(seed, None, 150 * (2 + seed % 5)),
    "cell types": simulate_types,
}

WITHOUT = {
    "nothing": {},
    "all trees but one": {"n_trees": 1, "fewest_clusters": 22},
    "the noise's shape": {"roundness": 1.0},
    "the local scale of links": {"local_scale": 0.0},
    "the test for strangers": {"most_strangers": 1.0},
    "the weight of rare columns": {"rarity_power": 0.0},
    "refining the main tree": {"max_iter": 0},
}
"""The numbers that switch each rule off."""


def orderer(cells, method="tree", seed=0, **hints):
    model = GenerativeMarkovOrderer(method=method, hidden_layer_sizes=2, random_state=seed)
    with warnings.catch_warnings(action="ignore"):  # cells in stages may well be unconnected
        return model.fit(cells.X, **{"start": cells.start} | hints)


def forest(cells, tuning=TUNING, tips=None):
    """The fit alone, without a transition, and the places of the cells."""
    X = Scaling.fit(cells.X, True).apply(cells.X, np.float32)
    hints = check_hints(len(X), start=cells.start, tips=tips)
    found = fit_tree(X, hints, Settings(False, "student", 0), tuning).forest
    return found, found.project(X), found.locate(X)


def draft(cells):
    """What `forest` finds, with the plausible orders from which its reliability comes."""
    found, points, places = forest(cells)
    draws = trust.plausible_distances(found, points, np.random.default_rng(0))
    spread = trust.spread(draws, check_hints(len(points), start=cells.start))
    return places, SequenceOrder(np.argsort(places.distances), np.zeros(len(points)), spread)


def scanpy_pseudotime(cells):
    """With scanpy's defaults, from the marked cell nearest the mean of those marked."""
    import scanpy

    adata = scanpy.AnnData(cells.X)
    adata.uns["iroot"] = central(cells.X, cells.start)
    with warnings.catch_warnings(action="ignore"):
        scanpy.pp.neighbors(adata)
        scanpy.tl.diffmap(adata)
        scanpy.tl.dpt(adata)
    return adata.obs["dpt_pseudotime"].to_numpy()


def central(X, mask):
    return np.flatnonzero(mask)[np.linalg.norm(X[mask] - X[mask].mean(axis=0), axis=1).argmin()]


def named_fates(cells):
    """The fates, with a column for each of ``cells.tips``, when the most central cell of each is named."""
    tips = np.full(len(cells.t), np.nan)
    for number, tip in enumerate(cells.tips):
        tips[central(cells.X, (cells.branch == tip) & ~cells.start)] = number
    fates = forest(cells, tips=tips)[2].branches.fates
    others = np.isin(cells.branch, cells.tips) & np.isnan(tips)
    return fates, np.mean((np.asarray(cells.tips)[fates.argmax(axis=1)] == cells.branch)[others])


def tau(positions, cells):
    return np.nan_to_num(kendalltau(positions, cells.t)[0])


def rand_index(branches, cells):
    at_tips = np.isin(cells.branch, cells.tips)
    return adjusted_rand_score(cells.branch[at_tips], branches[at_tips])


def real_sets(data, family):
    """The corpus's sets of one family that are no loops, shuffled, each with whether it was set aside."""
    with open(data / "order" / "corpus.csv", newline="") as file:
        lines = [line for line in csv.DictReader(file) if line["family"] == family and line["cyclic"] == "0"]
    for line in lines:
        with np.load(data / "order" / f"{line['name']}.npz") as file:
            rows = np.random.default_rng(0).permutation(len(file["t"]))
            t = file["t"][rows]
            cells = Bunch(X=file["X"][rows].astype(float), t=t, start=t == t.min(), line=line)
            if family == "trees":
                cells.update(branch=file["label"][rows], tips=np.setdiff1d(*file["edges"].T[::-1]))
        aside = line["name"] not in TUNED_TREES if family == "trees" else line["source"] in SET_ASIDE
        yield Bunch(**cells, name=line["name"], part="set aside" if aside else "tuned")


def show(lines, *keys):
    """Print the means of the lines' figures, by each key in turn."""
    table = pd.DataFrame(lines)
    for key in keys:
        print(table.groupby(key, sort=False).mean(numeric_only=True).round(2).to_string(), end="\n\n")


def real(options):
    lines = []
    for cells in real_sets(options.data, "trees"):
        fates, right = named_fates(cells)
        for seed in range(options.seeds):
            model = orderer(cells, seed=seed)
            figures = {
                "τ": tau(model.position_, cells),
                "scanpy's τ": float(cells.line["scanpy_dpt"]),
                "reliability": model.reliability_,
                "Rand": rand_index(model.branch_, cells),
                "tips": len(model.tip_names_),
                "true tips": len(cells.tips),
                "named fate": right,
                "over .99": np.mean(fates.max(axis=1) > 0.99),
            }
            lines.append({"set": cells.name, "part": cells.part, "all": "all", **figures})
    show(lines, "set", "part", "all")


def simulated(options):
    lines = []
    claims = []
    for name, simulate in SIMULATIONS.items():
        for cells in map(simulate, range(FIRST_SEED, FIRST_SEED + options.sets)):
            places, found = draft(cells)
            figures = {
                "τ": tau(places.distances, cells),
                "reliability": trust.reliability(found),
                "right tips": places.branches.fates.shape[1] == len(cells.tips),
                "too many": places.branches.fates.shape[1] > len(cells.tips),
            }
            figures["its error"] = abs(figures["τ"] - figures["reliability"])
            if len(cells.tips) > 1:
                fates, figures["named fate"] = named_fates(cells)
                figures["Rand"] = rand_index(places.branches.labels, cells)
                reached = cells.fate[:, None] == cells.tips
                claims.append(pd.DataFrame({"said": fates.ravel(), "happened": reached.ravel()}))
            lines.append({"sets": name, **figures})
    show(lines, "sets")
    claims = pd.concat(claims)
    show(
        claims.assign(probability=pd.cut(claims.said, [-1, 0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 2])),
        "probability",
    )


def start(options):
    """`method="auto"` with the earliest rows marked, beside no hint."""
    lines = []
    for cells in real_sets(options.data, "noisy"):
        model = orderer(cells, "auto")
        plain = abs(tau(orderer(cells, "auto", start=None).position_, cells))
        marked = tau(model.position_, cells)
        figures = {
            "τ": marked,
            "no hint": plain,
            "reliability": model.reliability_,
            "tree": len(model.tip_names_) > 1,
            "hurt": marked < plain - 0.1,
            "misled": model.reliability_ >= 0.8 and marked < 0.6,
        }
        lines.append({"set": cells.name, "part": cells.part, "all": "all", **figures})
    show(lines, "set", "part", "all")


def auto(options):
    """How often `method="auto"` takes a tree."""
    lines = []
    for name, simulate in SIMULATIONS.items():
        for cells in map(simulate, range(FIRST_SEED, FIRST_SEED + options.sets)):
            model = orderer(cells, "auto")
            lines.append({"sets": name, "tree": len(model.tip_names_) > 1, "τ": tau(model.position_, cells)})
    show(lines, "sets")


def rules(options):
    """What each rule gains, on the sets that chose it."""
    sets = [("real", cells) for cells in real_sets(options.data, "trees") if cells.part == "tuned"]
    for name in ("smooth trees", "cell types"):
        sets += [(name, SIMULATIONS[name](seed)) for seed in range(options.sets)]
    lines = []
    for rule, numbers in WITHOUT.items():
        for name, cells in sets:
            places = forest(cells, dataclasses.replace(TUNING, **numbers))[2]
            rand = rand_index(places.branches.labels, cells)
            lines.append({"without": rule, f"τ, {name}": tau(places.distances, cells), f"Rand, {name}": rand})
    show(lines, "without")


def calibrate(options):
    """Print `trust.RELIABILITY`: from true trees, and from lines fitted as trees. Real sets weigh half."""
    real = [cells for family in ("trees", "noisy") for cells in real_sets(options.data, family)]
    real = [cells for cells in real if cells.part == "tuned"]
    made = [simulate(seed) for simulate in SIMULATIONS.values() for seed in range(options.sets)]
    drafts = [draft(cells) for cells in real + made]
    signs = pd.DataFrame([trust.signs(found) for _, found in drafts])
    taus = [
        max(tau(places.distances, cells), 0) for (places, _), cells in zip(drafts, real + made, strict=True)
    ]
    weights = np.r_[np.full(len(real), len(made) / len(real)), np.ones(len(made))] ** 0.5
    fitted = least_squares(lambda w: weights * (expit(signs @ w) - taus), np.zeros(signs.shape[1])).x
    print("RELIABILITY =", dict(zip(signs, fitted.round(2).tolist(), strict=True)))
    print(f"mean error {np.abs(expit(signs @ fitted) - taus).mean():.3f}")


def atlas(options):
    methods = {"skgmn": lambda cells: orderer(cells).position_, "scanpy": scanpy_pseudotime}
    small, cells = (simulate_cells(FIRST_SEED, 4, n, "nuisance", 50) for n in (9000, 100_000))
    seconds = {}
    for name, method in methods.items():
        method(small)  # compiles what it needs
        began = time.process_time()
        positions = method(cells)
        seconds[name] = time.process_time() - began
        print(f"{name}: {seconds[name]:.1f} CPU seconds, τ {tau(positions, cells):.3f}", flush=True)
    print(f"time {seconds['skgmn'] / seconds['scanpy']:.2f} ×")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (real, simulated, start, auto, atlas, rules, calibrate)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--seeds", type=int, default=2, help="fits of each real tree")
    parser.add_argument("--sets", type=int, default=15, help="simulated sets of each kind")
    options = parser.parse_args()
    for name in options.parts:
        parts[name](options)

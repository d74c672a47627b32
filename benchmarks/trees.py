"""method="tree" beside scanpy's diffusion pseudotime: on real trees, on simulated ones, and for time.

python benchmarks/trees.py real simulated atlas
"""

import argparse
import csv
import time
import warnings
from pathlib import Path

import numpy as np
from scipy.stats import kendalltau
from sklearn.metrics import adjusted_rand_score
from sklearn.utils import Bunch

from cells import simulate_cells
from skgmn import GenerativeMarkovOrderer
from suite import DATA

FIRST_SEED = 10_000
"""The method's constants were chosen on seeds below this."""


def fit(cells, seed=0, method="tree"):
    with warnings.catch_warnings(action="ignore"):  # cells in stages may well be unconnected
        return GenerativeMarkovOrderer(method=method, random_state=seed).fit(cells.X, start=cells.start)


def scanpy_pseudotime(cells):
    """With scanpy's defaults, from the marked cell nearest the mean of those marked."""
    import scanpy

    adata, marked = scanpy.AnnData(cells.X), np.flatnonzero(cells.start)
    adata.uns["iroot"] = marked[np.linalg.norm(cells.X[marked] - cells.X[marked].mean(0), axis=1).argmin()]
    with warnings.catch_warnings(action="ignore"):
        scanpy.pp.neighbors(adata)
        scanpy.tl.diffmap(adata)
        scanpy.tl.dpt(adata)
    return adata.obs["dpt_pseudotime"].to_numpy()


def tau(positions, cells):
    return kendalltau(positions, cells.t)[0]


def rand_index(model, cells):
    at_tips = np.isin(cells.branch, cells.tips)
    return adjusted_rand_score(cells.branch[at_tips], model.branch_[at_tips])


def load_tree(path, kept=1.0, seed=0):
    with np.load(path) as file:
        rows = np.random.default_rng(seed).permutation(len(file["t"]))[: int(kept * len(file["t"]))]
        X, t, edges = file["X"][rows].astype(np.float32), file["t"][rows], file["edges"]
        return Bunch(X=X, t=t, start=t == 0, branch=file["label"][rows], tips=np.setdiff1d(*edges.T[::-1]))


def real(options):
    print("| set | τ | scanpy's τ | Rand index | tips found | true tips | least τ without a fifth |")
    print("|---|---|---|---|---|---|---|")
    with open(options.data / "order" / "corpus.csv", newline="") as file:
        lines, peers = [], {row["name"]: row["scanpy_dpt"] for row in csv.DictReader(file)}
    for path in sorted((options.data / "order").glob("*_tree.npz")):
        cells = load_tree(path)
        models = [fit(cells, seed) for seed in range(options.seeds)]
        fewer = [load_tree(path, 0.8, seed) for seed in range(options.seeds)]
        lines.append(
            [
                np.mean([tau(model.position_, cells) for model in models]),
                float(peers[path.stem]),
                np.mean([rand_index(model, cells) for model in models]),
                np.mean([model.fate_proba_.shape[1] for model in models]),
                len(cells.tips),
                min(tau(fit(some).position_, some) for some in fewer),
            ]
        )
        print(f"| `{path.stem}` |", " | ".join(f"{value:.3g}" for value in lines[-1]), "|", flush=True)
    print("| mean |", " | ".join(f"{value:.3g}" for value in np.mean(lines, axis=0)), "|")


def simulated(options):
    results = {}
    for seed in range(FIRST_SEED, FIRST_SEED + options.sets):
        cells = simulate_cells(seed, 1 if seed % 3 == 0 else None)
        model, n_tips = fit(cells), len(cells.tips)
        noise = (
            "counts"
            if cells.kind in ("logged", "counts")
            else f"Gaussian noise {'≤>'[int(cells.noise > 0.1)]} 0.1"
        )
        found, rand = model.fate_proba_.shape[1], rand_index(model, cells)
        for name in ["lines"] if n_tips == 1 else ["trees", f"trees, {noise}"]:
            results.setdefault(name, []).append(
                [found == n_tips, found > n_tips, tau(model.position_, cells), rand]
            )
    print("| sets | number | right number of tips | too many | τ | Rand index |\n|---|---|---|---|---|---|")
    for name, lines in sorted(results.items()):
        print(f"| {name} | {len(lines)} |", " | ".join(f"{mean:.2f}" for mean in np.mean(lines, axis=0)), "|")


def atlas(options):
    methods = {"skgmn": lambda cells: fit(cells).position_, "scanpy": scanpy_pseudotime}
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
    parts = {part.__name__: part for part in (real, simulated, atlas)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--seeds", type=int, default=2, help="fits of each real tree")
    parser.add_argument("--sets", type=int, default=90, help="simulated sets, a third of them lines")
    options = parser.parse_args()
    for name in options.parts:
        parts[name](options)

"""How well and how fast shuffled rows come back in order, beside other tools, as Markdown.

    python benchmarks/ordering.py --jobs 2                          # everything
    python benchmarks/ordering.py suite --methods default lkh       # some parts and methods
    python benchmarks/ordering.py hints --sets sc_ --shuffles 1     # the sets whose names hold "sc_"

Each figure is |Kendall's tau|, averaged over shuffles. LKH needs ``elkai``.
"""

import argparse
import functools
import importlib.util
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from scipy.cluster.hierarchy import leaves_list, linkage
from sklearn.manifold import TSNE, SpectralEmbedding
from sklearn.metrics import euclidean_distances

import suite
from skgmn import GenerativeMarkovOrderer
from skgmn._search.greedy import greedy_order
from skgmn.metrics import kendall_score
from suite import Case, show

LKH_RUNS = 1
"""LKH repeats its search and keeps the best. At these sizes further runs rarely shorten the path."""


def lkh(X, cyclic, seed):
    """The shortest Euclidean path. A stop that is free to reach turns a tour into a path."""
    import elkai

    distances = euclidean_distances(X)
    costs = np.pad(np.round(distances / distances.max() * 1e6).astype(int), (0, 0 if cyclic else 1))
    tour = np.array(elkai.DistanceMatrix(np.maximum(costs, costs.T).tolist()).solve_tsp(LKH_RUNS)[:-1])
    return tour if cyclic else np.roll(tour, -tour.argmax())[1:]


def leaf_order(X, cyclic, seed):
    """The optimal leaf ordering of an average-linkage tree."""
    return leaves_list(linkage(X, "average", optimal_ordering=True))


def spectral(X, cyclic, seed):
    """The Fiedler vector of the graph of ten neighbours; for a loop, the angle between two such vectors."""
    embedding = SpectralEmbedding(n_neighbors=min(10, len(X) // 2), random_state=seed)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Graph is not fully connected")
        first, second = embedding.fit_transform(X).T
    return np.argsort(np.arctan2(first, second) if cyclic else first)


def nearest_neighbour(X, cyclic, seed):
    """Always on to the nearest row not yet visited, from whichever first row gives the shortest path."""
    return greedy_order(euclidean_distances(X), cyclic=cyclic)


def correspondence(X, cyclic, seed):
    """The first axis of correspondence analysis."""
    X = X[:, X.any(axis=0)]
    rows, columns = np.sqrt(X.sum(axis=1)), np.sqrt(X.sum(axis=0))
    residuals = X / np.outer(rows, columns) - np.outer(rows, columns) / X.sum()
    return np.argsort(np.linalg.svd(residuals, full_matrices=False)[0][:, 0] / rows)


def orderer(X, cyclic, seed, *, method, device, **hints):
    model = GenerativeMarkovOrderer(method=method, cyclic=cyclic, device=device, random_state=seed)
    return model.fit(X, **hints).order_


def tsne(X, cyclic, seed):
    """The yardstick for time. It gives no order."""
    TSNE(perplexity=min(30, len(X) - 1), random_state=seed).fit(X)
    return np.arange(len(X))


OURS = {"default": "auto", "path": "path", "curve": "curve", "paper": "paper"}
PEERS = {"lkh": lkh, "leaf-order": leaf_order, "spectral": spectral, "nearest": nearest_neighbour}
UNLISTED = {"correspondence": correspondence, "tsne": tsne}


def ordering_function(name: str, device: str) -> Callable:
    if name in OURS:
        return functools.partial(orderer, method=OURS[name], device=device)
    return (PEERS | UNLISTED)[name]


@functools.cache
def warm_up(name: str, device: str) -> None:
    """Import and compile once in each process, outside the timings."""
    curve = np.sin(np.linspace(0, 1, 50)[:, None] * np.arange(1, 9))
    for noise in (0, 0.3):
        X = 2 + curve + noise * np.random.default_rng(0).uniform(-1, 1, curve.shape)
        ordering_function(name, device)(X, False, 0)


def measure(case: Case, names: list[str], options: argparse.Namespace) -> np.ndarray:
    """The mean tau and seconds of each method, in shape (methods, 2)."""
    results = []
    for name in names:
        warm_up(name, options.device)
        order = ordering_function(name, options.device)
        given = case if name in OURS else replace(case, shape=())
        results.append([suite.evaluate(order, given, seed) for seed in range(options.shuffles)])
    return np.mean(results, axis=1)


def measure_hints(case: Case, options: argparse.Namespace) -> np.ndarray:
    """Mean tau: of the untimed rows without and with the others' times; of all without and with ``start``."""
    order, results = ordering_function("default", options.device), []
    for seed in range(options.shuffles):
        mixed = suite.shuffled(case, seed)
        fit, rows = functools.partial(order, mixed.X, case.cyclic, seed), np.arange(len(case.X))
        known = rows % 10 == 0
        first = rows == np.flatnonzero((case.X[0] == mixed.X).all(axis=1))[0]
        plain, timed, started = fit(), fit(times=np.where(known, mixed.times, np.nan)), fit(start=first)
        others = np.where(known, np.nan, mixed.times)
        pairs = ((others, plain), (others, timed), (mixed.times, plain), (mixed.times, started))
        results.append([kendall_score(times, order=found, cyclic=case.cyclic) for times, found in pairs])
    return np.mean(results, axis=0)


def run_all(function: Callable, cases: list[Case], options: argparse.Namespace, *arguments) -> np.ndarray:
    return np.array(Parallel(options.jobs)(delayed(function)(case, *arguments, options) for case in cases))


def means(labels: list[str], values: np.ndarray) -> list[list]:
    """For each label, in order of appearance: the label, its number of cases, and their mean values."""
    chosen = {label: values[np.array(labels) == label] for label in labels}
    return [[label, len(group), *group.mean(axis=0)] for label, group in chosen.items()]


def report_suite(cases: list[Case], options: argparse.Namespace) -> None:
    names = options.methods
    results = run_all(measure, cases, options, [*names, "tsne"])
    taus, seconds = results[:, :-1, 0], results[..., 1]
    families = means([case.family for case in cases], taus) + means(["all"] * len(cases), taus)
    show("Each family", ["family", "sets", *names], families)
    show("Each set", ["set", *names], ([f"`{c.name}`", *row] for c, row in zip(cases, taus, strict=True)))
    ratios = seconds / seconds[:, -1:]
    summary = [["median ratio to TSNE", *np.median(ratios, axis=0)], ["largest ratio", *ratios.max(axis=0)]]
    each = [[f"`{case.name}`", *row] for case, row in zip(cases, seconds, strict=True)]
    show("Seconds", ["set", *names, "TSNE"], summary + each)


def report_tables(cases: list[Case], options: argparse.Namespace) -> None:
    names = [*options.methods, "correspondence"]
    taus = run_all(measure, cases, options, names)[..., 0]
    rows = means([case.variant for case in cases], taus) + means(["all"] * len(cases), taus)
    show("Simulated tables whose columns rise and fall once", ["entries", "tables", *names], rows)


def report_hints(cases: list[Case], options: argparse.Namespace) -> None:
    taus = run_all(measure_hints, cases, options)
    rows = [[f"`{case.name}`", *row] for case, row in zip(cases, taus, strict=True)]
    cells = np.array([case.name.startswith("sc_") for case in cases])
    rows += [["mean of `sc_`", *taus[cells].mean(axis=0)]] if cells.any() else []
    header = ["set", "nine rows in ten", "given the tenth's times", "all rows", "given `start`"]
    show("Hints on the noisy sets", header, [*rows, ["mean", *taus.mean(axis=0)]])


PARTS = {
    "suite": (suite.load_suite, report_suite),
    "tables": (lambda data: suite.load_tables(), report_tables),
    "hints": (lambda data: [c for c in suite.load_suite(data) if c.family == "noisy"], report_hints),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument("--methods", nargs="+", choices=[*OURS, *PEERS], default=["default", *PEERS, "paper"])
    parser.add_argument("--sets", nargs="+", default=[""], help="only sets whose name holds one of these")
    parser.add_argument("--shuffles", type=int, default=3)
    parser.add_argument("--data", type=Path, default=suite.DATA)
    parser.add_argument("--jobs", type=int, default=1, help="sets to work on at once")
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    parts = options.parts or list(PARTS)
    if unknown := set(parts) - set(PARTS):
        parser.error(f"no part is named {', '.join(sorted(unknown))}; choose from {', '.join(PARTS)}")
    if parts != ["tables"] and not (options.data / "order").is_dir():
        parser.error(f"{options.data} has no folder 'order'; point --data at the benchmark data")
    if "lkh" in options.methods and parts != ["hints"] and not importlib.util.find_spec("elkai"):
        parser.error("LKH needs elkai; install it, or leave lkh out of --methods")

    began = time.perf_counter()
    for load, report in (PARTS[part] for part in parts):
        if cases := [case for case in load(options.data) if any(text in case.name for text in options.sets)]:
            report(cases, options)
    print(f"\nShuffles of each set: {options.shuffles}. Minutes: {(time.perf_counter() - began) / 60:.1f}.")


if __name__ == "__main__":
    # Under its own name, so that workers import these functions and remember what they have warmed up.
    importlib.import_module("ordering").main()

"""Time and peak memory beside a peer, as Markdown.

    python benchmarks/speed.py                      # every row
    python benchmarks/speed.py search startup       # some rows
    python benchmarks/speed.py trajectory --scale 0.1 --device cuda

Set no thread variable, as users set none. Each measurement runs in a new process, once the compiled code is
cached. Needs Linux or macOS, and ``elkai`` for the row "search", in which LKH takes about two minutes for
each of its ``--lkh-runs``. The row "sequences" takes release 0.2 from git, as a peer.
"""

import argparse
import compileall
import contextlib
import functools
import os
import platform
import resource
import subprocess
import sys
import tarfile
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

# Heavy imports stand inside functions, so that a process holds only what its own work needs.

SEARCH_SETS = (
    "order/mocap_cmu_climb",
    "order/video_bottles",
    "order/sc_kouno2013",
    "order/mocap_cmu_swordplay",
    "order/rot_coil20",
    "order/mocap_bandai_run",
    "order/mocap_bandai_raise_up_both_hands",
    "order/video_frey_faces",
    "order/pen_fda_script",
    "classes/mnist",
)
"""Every set in order/ with 500 to 2,000 rows, and the first 1,000 rows of two larger ones."""
STARTUP = """
import numpy as np, skgmn
X = np.sin(np.random.default_rng(0).permutation(100)[:, None] * np.linspace(0.01, 0.1, 10))
skgmn.GenerativeMarkovOrderer(random_state=0, device={device!r}).fit(X)
"""
STARTUP_PEER = "import torch, sklearn.manifold"
PACKAGE = Path(__file__).parents[1] / "skgmn"
RELEASE = "aa50376"
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
GB = 1e9


class Cost(NamedTuple):
    seconds: float
    peak: float  # bytes that the whole process held at most
    added: float  # of those, the bytes beyond the libraries and the input
    result: Any = None

    def __str__(self) -> str:
        return f"{self.seconds:.3g} s, {self.peak / GB:.2f} GB"


Line = tuple[str, Any, Any, str, str, bool]
"""The work, our cost, the peer's, the figure reached, its target, and whether that is met."""


def in_child(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def peak_bytes(who: int = resource.RUSAGE_SELF) -> float:
    return resource.getrusage(who).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def measure(work: Callable[[], Any]) -> Cost:
    held, began = peak_bytes(), time.perf_counter()
    result = work()
    return Cost(time.perf_counter() - began, peak_bytes(), peak_bytes() - held, result)


# Inputs. Each is made in one process and read in another, so that making it counts towards no peak.


def winding_trajectory(n: int) -> tuple[np.ndarray, np.ndarray]:
    """Ten sines of unrelated periods, some 300 to 1,200 rows long, with noise a tenth as long as a step."""
    rng = np.random.default_rng(0)
    rates, phases, times = rng.uniform(0.005, 0.02, 10), rng.uniform(0, 2 * np.pi, 10), rng.permutation(n)
    step = np.sqrt(np.sum(rates**2) / 2)
    return np.sin(times[:, None] * rates + phases) + rng.normal(0, 0.1 * step / 10**0.5, (n, 10)), times


def curve_at(times: np.ndarray) -> np.ndarray:
    rng = np.random.default_rng(1)
    return np.sin(times[:, None] * rng.uniform(1, 8, 50) + rng.uniform(0, 2 * np.pi, 50))


def noisy_snapshots(n: int, width: int = 50) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    times = rng.random(n)
    return curve_at(times)[:, :width] + rng.normal(0, 0.5, (n, width)), times


def mnist(n: int, data: Path) -> tuple[np.ndarray, np.ndarray]:
    with np.load(data / "classes" / "mnist.npz") as file:
        X, y = file["X"][:n], file["y"][:n]
    return X.reshape(len(X), -1) / np.float32(255), y


def short_sequences(kind: str, n: int, length: int, data: Path) -> tuple[np.ndarray, np.ndarray]:
    """``n`` shuffled sequences, one after another, of up to 20 rows each."""
    from skgmn.datasets import make_moving_digits

    rng = np.random.default_rng(0)
    if kind == "clips":
        digits = mnist(70_000, data)[0].reshape(-1, 28, 28)
        X = make_moving_digits(n, digits=digits, random_state=1).data.reshape(n, 20, -1)
    else:
        rates = rng.uniform(2, 9, (n, 1, 6))
        X = np.sin(np.linspace(0, 1, 20)[:, None] * rates + rng.uniform(0, 7, (n, 1, 6)))
        X += rng.normal(0, 0.05, X.shape)
    times = rng.permuted(np.tile(np.arange(length), (n, 1)), axis=1)
    return np.take_along_axis(X, times[..., None], 1).reshape(length * n, -1), times


def real_set(name: str, data: Path) -> tuple[np.ndarray, np.ndarray]:
    from suite import load_sequences, shuffled

    case = shuffled(load_sequences(name, "", data)[0])
    return case.rows, case.times


def released(folder: Path) -> Path:
    """A folder that holds the package of `RELEASE`."""
    subprocess.run(
        ["git", "archive", "-o", folder / "old.tar", RELEASE, "skgmn"], cwd=PACKAGE.parent, check=True
    )
    with tarfile.open(folder / "old.tar") as archive:
        archive.extractall(folder / "old", filter="data")
    compileall.compile_dir(folder / "old", quiet=1)
    return folder / "old"


def distances(name: str, data: Path, scale: float) -> tuple[np.ndarray, np.ndarray]:
    from scipy.spatial.distance import pdist, squareform

    X = np.load(data / f"{name}.npz")["X"]
    X = X[: round(scale * (len(X) if len(X) <= 2000 else 1000))]
    rows = np.random.default_rng(0).permutation(len(X))
    return squareform(pdist(X[rows].reshape(len(X), -1))), rows


def write_input(folder: Path, make: Callable[..., tuple], *arguments: Any) -> np.ndarray:
    X, truth = make(*arguments)
    np.save(folder / "X.npy", X)
    return truth


# What the child processes do.


def fit(folder: Path, settings: dict) -> Cost:
    from skgmn import GenerativeMarkovOrderer

    X = np.load(folder / "X.npy")
    GenerativeMarkovOrderer(**settings).fit(X[:50])  # loads the compiled code and what is imported late
    return measure(lambda: GenerativeMarkovOrderer(**settings).fit(X).order_)


def fit_sequences(folder: Path, settings: dict, length: int, home: Path) -> Cost:
    sys.path.insert(0, str(home))
    from skgmn import GenerativeMarkovOrderer

    X, model = np.load(folder / "X.npy"), GenerativeMarkovOrderer(**settings)
    labels = np.arange(len(X)) // length
    model.fit(X[:60], sequences=labels[:60]).fit(noisy_snapshots(5000)[0][:, :40])  # compiles every kernel
    return measure(lambda: model.fit(X, sequences=labels).position_.reshape(-1, length))


def search(folder: Path) -> Cost:
    from skgmn._search.symmetric import shortest_path

    costs = np.load(folder / "X.npy")
    shortest_path(costs, cyclic=False, rng=np.random.default_rng(1), effort=0)
    cost = measure(lambda: shortest_path(costs, cyclic=False, rng=np.random.default_rng(0)))
    return cost._replace(result=costs[cost.result[1:], cost.result[:-1]].sum())


def lkh(folder: Path, runs: int) -> Cost:
    import elkai

    costs = np.load(folder / "X.npy")
    problem = elkai.DistanceMatrix(np.pad(np.rint(costs / costs.max() * 1e6), (0, 1)).astype(int).tolist())
    cost = measure(lambda: problem.solve_tsp(runs=runs)[:-1])
    order = np.roll(cost.result, -np.argmax(cost.result))[1:]  # cut at the dummy
    return cost._replace(result=costs[order[1:], order[:-1]].sum())


def exact_neighbours(folder: Path, k: int = 10) -> Cost:
    from sklearn.neighbors import NearestNeighbors

    X = np.load(folder / "X.npy")
    return measure(lambda: len(NearestNeighbors(n_neighbors=k).fit(X).kneighbors()[1]))


def kd_tree(folder: Path) -> Cost:
    from scipy.spatial import KDTree

    X = np.load(folder / "X.npy")
    return measure(lambda: len(KDTree(X).query(X, 10)[1]))


def projection(folder: Path) -> Cost:
    from sklearn.metrics import pairwise_distances_argmin

    X, curve = np.load(folder / "X.npy"), curve_at(np.linspace(0, 1, 4000))
    return measure(lambda: pairwise_distances_argmin(X, curve))


@functools.cache
def corpus(data: Path) -> list:
    from suite import load_corpus

    return load_corpus(data)


def n_sets(data: Path) -> int:
    return len(corpus(data))


def one_set(data: Path, number: int, settings: dict | None) -> Cost:
    """The result is τ. Without ``settings`` it is t-SNE that is timed."""
    from sklearn.manifold import TSNE

    from skgmn import GenerativeMarkovOrderer
    from suite import evaluate

    def order(X: np.ndarray, cyclic: bool, seed: int) -> np.ndarray:
        if settings is not None:
            return GenerativeMarkovOrderer(cyclic=cyclic, **settings).fit(X).order_
        tsne = TSNE(perplexity=min(30, len(X) - 1), random_state=seed)
        return tsne.fit_transform(X.reshape(len(X), -1))[:, 0].argsort()

    with warnings.catch_warnings(action="ignore"):
        quality, seconds = evaluate(order, corpus(data)[number])
    return Cost(seconds, peak_bytes(), np.nan, quality)


def new_process(code: str) -> Cost:
    seconds = measure(lambda: subprocess.run([sys.executable, "-c", code], check=True)).seconds
    return Cost(seconds, peak_bytes(resource.RUSAGE_CHILDREN), np.nan)


def compile_kernels(settings: dict) -> None:
    from skgmn import GenerativeMarkovOrderer

    for make in (winding_trajectory, noisy_snapshots):
        for n in (200, 25_000):
            GenerativeMarkovOrderer(**settings).fit(make(n)[0])


def tau(times: np.ndarray, places: np.ndarray) -> float:
    from scipy.stats import kendalltau

    return abs(kendalltau(times, places).statistic)


# The rows of the table.


def search_row(o: argparse.Namespace) -> Iterator[Line]:
    for name in SEARCH_SETS:
        n = len(in_child(write_input, o.folder, distances, name, o.data, o.scale))
        ours, peer = in_child(search, o.folder), in_child(lkh, o.folder, o.lkh_runs)
        excess, ratio = ours.result / peer.result - 1, ours.seconds / peer.seconds
        work = f"search, {Path(name).name}, {n:,} rows"
        reached = f"length {excess:+.2%}, time {ratio:.3f} ×"
        yield work, ours, f"LKH: {peer}", reached, "≤ +0.2%, ≤ 0.1 ×", excess <= 0.002 and ratio <= 0.1


def corpus_row(o: argparse.Namespace) -> Iterator[Line]:
    """Three processes take turns on each set, so that a machine whose speed drifts treats them alike."""
    runs = [(o.settings, {}), (o.settings, ONE_THREAD), (None, {})]
    with contextlib.ExitStack() as stack:
        pools = [stack.enter_context(ProcessPoolExecutor(1, get_context("spawn"))) for _ in runs]

        def turn(number: int) -> Iterator[Cost]:
            for pool, (settings, variables) in zip(pools, runs, strict=True):
                with mock.patch.dict(os.environ, variables):  # a pool starts its process at the first task
                    yield pool.submit(one_set, o.data, number, settings).result()

        numbers = range(0, in_child(n_sets, o.data), round(1 / o.scale))
        costs = np.array([[list(turn(number)) for _ in range(o.turns)] for number in numbers])
    seconds = costs[..., 0].min(axis=1).T
    ours, serial, tsne = (
        Cost(np.median(seconds[i]), costs[:, :, i, 1].max(), np.nan, costs[:, 0, i, 3]) for i in range(3)
    )
    ratios = seconds[0] / seconds[1]
    reached = f"τ {ours.result.mean():.3f}, time {np.median(ratios):.2f} ×, at most {ratios.max():.2f} ×"
    met = np.median(ratios) <= 0.9 and ratios.max() <= 1.1
    work = f"the corpus, median of {len(ratios)} sets"
    yield work, ours, f"on one thread: {serial}", reached, "≤ 0.9 ×, ≤ 1.1 ×", met
    ratio = np.median(seconds[0] / seconds[2])
    yield "the same", ours, f"t-SNE: {tsne}", f"time {ratio:.2f} ×", "≤ 0.9 ×", ratio <= 0.9


def mnist_row(o: argparse.Namespace) -> Iterator[Line]:
    labels = in_child(write_input, o.folder, mnist, round(70_000 * o.scale), o.data)
    ours = in_child(fit, o.folder, {**o.settings, "method": "path"})
    peer = in_child(exact_neighbours, o.folder)
    ratio, alike = ours.seconds / peer.seconds, np.mean(np.diff(labels[ours.result]) == 0)
    above = (ours.peak - (o.folder / "X.npy").stat().st_size) / GB
    reached = f"time {ratio:.2f} ×, {above:.2f} GB above the input, {alike:.1%} of links within a digit"
    met = ratio <= 0.25 and above <= 2 and alike >= 0.9
    work, target = f"MNIST, {len(labels):,} × 784", "≤ 0.25 ×, ≤ 2 GB, ≥ 90%"
    yield work, ours, f"10 exact neighbours: {peer}", reached, target, met


def trajectory_row(o: argparse.Namespace) -> Iterator[Line]:
    costs, sizes = [], [round(n * o.scale) for n in (100_000, 1_000_000)]
    for n in sizes:
        times = in_child(write_input, o.folder, winding_trajectory, n)
        ours, peer = in_child(fit, o.folder, o.settings), in_child(kd_tree, o.folder)
        quality, ratio = tau(times[ours.result], np.arange(n)), ours.seconds / peer.seconds
        reached = f"τ {quality:.4f}, time {ratio:.1f} ×, {ours.peak / GB:.2f} GB"
        target, met = "τ ≥ 0.99", quality >= 0.99
        if n == sizes[-1]:
            target, met = f"{target}, ≤ 4 ×, ≤ 4 GB", met and ratio <= 4 and ours.peak <= 4 * GB
        yield f"trajectory, {n:,} × 10", ours, f"k-d tree: {peer}", reached, target, met
        costs.append(ours)
    seconds, peak, added = (
        large / max(small, 1e-9) for small, large in zip(costs[0][:3], costs[1][:3], strict=True)
    )
    reached = f"time {seconds:.1f} ×, memory {peak:.1f} × ({added:.1f} × without libraries and input)"
    met = seconds <= 15 and max(peak, added) <= 11
    yield f"from {sizes[0]:,} to {sizes[1]:,} rows", "", "", reached, "≤ 15 ×, ≤ 11 ×", met


def snapshots_row(o: argparse.Namespace) -> Iterator[Line]:
    times = in_child(write_input, o.folder, noisy_snapshots, round(200_000 * o.scale))
    ours, peer = in_child(fit, o.folder, o.settings), in_child(projection, o.folder)
    quality, best = tau(times, np.argsort(ours.result)), tau(times, peer.result)
    work, reached = f"snapshots, {len(times):,} × 50", f"τ {quality:.4f} against {best:.4f}"
    yield work, ours, f"the true curve: {peer}", reached, "within 0.02", quality >= best - 0.02
    times = in_child(write_input, o.folder, noisy_snapshots, round(50_000 * o.scale), 30)
    ours, peer = in_child(fit, o.folder, o.settings), in_child(exact_neighbours, o.folder, 15)
    ratio, work = ours.seconds / peer.seconds, f"snapshots, {len(times):,} × 30"
    reached = f"τ {tau(times, np.argsort(ours.result)):.4f}, time {ratio:.2f} ×"
    yield work, ours, f"15 exact neighbours: {peer}", reached, "≤ 0.6 ×", ratio <= 0.6
    times = in_child(write_input, o.folder, real_set, "sc_bargaje_cardio", o.data)
    cells = in_child(fit, o.folder, o.settings)
    ratio = cells.seconds / ours.seconds
    work = f"`sc_bargaje_cardio`, {len(times):,} cells"
    yield work, cells, f"those snapshots: {ours}", f"time {ratio:.2f} ×", "≤ 0.5 ×", ratio <= 0.5


def sequences_row(o: argparse.Namespace) -> Iterator[Line]:
    homes = PACKAGE.parent, released(o.folder)
    for kind, length, target in (("waves", 4, 1 / 3), ("waves", 20, 1), ("clips", 20, 1)):
        times = in_child(write_input, o.folder, short_sequences, kind, round(500 * o.scale), length, o.data)
        ours, peer = (in_child(fit_sequences, o.folder, o.settings, length, home) for home in homes)
        quality, before = (np.mean(list(map(tau, times, cost.result))) for cost in (ours, peer))
        ratio = ours.seconds / peer.seconds
        work = f"{len(times)} {kind} of {length} rows"
        reached = f"τ {quality:.3f} against {before:.3f}, time {ratio:.2f} ×"
        met = ratio <= target and quality >= before - 0.005
        yield work, ours, f"skgmn 0.2: {peer}", reached, f"≤ {target:.2g} ×", met


def startup_row(o: argparse.Namespace) -> Iterator[Line]:
    compileall.compile_dir(PACKAGE, quiet=1)  # as pip does
    codes = STARTUP.format(device=o.device), STARTUP_PEER
    runs = [[in_child(new_process, code) for code in codes] for _ in range(4)][1:]  # the first fills caches
    ours, peer = (sorted(costs)[1] for costs in zip(*runs, strict=True))
    ratio, work = ours.seconds / peer.seconds, "a new process: import, and fit 100 rows"
    yield work, ours, f"import torch and `manifold`: {peer}", f"time {ratio:.2f} ×", "≤ 1.25 ×", ratio <= 1.25
    with mock.patch.dict(os.environ, NUMBA_CACHE_DIR=str(o.folder / "cache")):
        first = in_child(new_process, codes[0])
    yield (
        "the same, the very first time",
        first,
        "",
        f"{first.seconds - ours.seconds:.1f} s to compile",
        "",
        True,
    )


ROWS = {
    "search": search_row,
    "corpus": corpus_row,
    "mnist": mnist_row,
    "trajectory": trajectory_row,
    "snapshots": snapshots_row,
    "sequences": sequences_row,
    "startup": startup_row,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rows", nargs="*", help=f"any of {', '.join(ROWS)}; by default all")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"), help="the real data's folder")
    parser.add_argument("--device", default="cpu", help="where the orderer trains and scores")
    parser.add_argument("--n-jobs", type=int, help="the orderer's n_jobs")
    parser.add_argument("--turns", type=int, default=2, help="how often each set of the corpus is timed")
    parser.add_argument("--lkh-runs", type=int, default=10, help="LKH's restarts; elkai's default is 10")
    parser.add_argument(
        "--scale", type=float, default=1.0, help="the share of rows or sets to use, to try out"
    )
    options = parser.parse_args()
    rows = options.rows or list(ROWS)
    if unknown := set(rows) - set(ROWS):
        parser.error(f"no row is called {unknown.pop()!r}; choose from {', '.join(ROWS)}")
    if not 0.01 <= options.scale <= 1:
        parser.error("--scale must lie between 0.01 and 1")
    if {"search", "corpus", "mnist", "snapshots", "sequences"} & set(rows) and not options.data.is_dir():
        parser.error(f"these rows need the real data, and --data {options.data} is no folder")
    options.settings = {"random_state": 0, "device": options.device, "n_jobs": options.n_jobs}
    if set(rows) - {"search", "startup"}:
        in_child(compile_kernels, options.settings)
    print(f"{os.cpu_count()} cores, {platform.machine()}, device {options.device}.", end=" ")
    print(f"LKH makes {options.lkh_runs} run(s). Memory is a whole process's peak.\n")
    print("| work | skgmn | peer | reached | target | met |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        options.folder = Path(folder)
        for row in rows:
            for *cells, met in ROWS[row](options):
                print("|", " | ".join(map(str, [*cells, "yes" if met else "**no**"])), "|", flush=True)


if __name__ == "__main__":
    main()

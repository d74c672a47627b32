"""The ordering suite: real sets whose true order is known, variants of them, and simulated tables."""

import csv
import time
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from skgmn.metrics import kendall_score

DATA = Path("../shared/data")
FAMILIES = ("frames", "motion", "noisy")
VARIANTS = ("halves", "every second row", "half the columns", "other sequences", "added noise")

OTHER_SEQUENCES = 4
"""Further sequences taken from one set, so that a set with 500 of them does not outweigh the rest."""


@dataclass(frozen=True)
class Case:
    """Rows in their true order, with their true times."""

    name: str
    family: str
    X: np.ndarray
    times: np.ndarray
    cyclic: bool = False
    variant: str = "suite"


def _rng(*keys: object) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(repr(keys).encode()))


def load_sequences(name: str, family: str, data: Path = DATA) -> list[Case]:
    """Every sequence of one set."""
    with np.load(Path(data) / "order" / f"{name}.npz") as file:
        X, times, cyclic = file["X"], file["t"], bool(file["cyclic"])
        groups = file.get("groups", np.zeros(len(X)))
    X = X / 255 if X.dtype == np.uint8 else X.astype(np.float64)
    return [Case(name, family, X[groups == g], times[groups == g], cyclic) for g in np.unique(groups)]


def load_suite(data: Path = DATA) -> list[Case]:
    """The first sequence of each of the 30 sets."""
    with open(Path(data) / "order" / "reference.csv", newline="") as file:
        return [load_sequences(row["name"], row["family"], data)[0] for row in csv.DictReader(file)]


def variants_of(case: Case) -> Iterator[Case]:
    """Halves, every second row and half the columns of a case; for frames, a grainy copy too."""
    n, width = case.X.shape

    def rows(label: str, variant: str, kept: slice, cyclic: bool) -> Case:
        return Case(f"{case.name}/{label}", case.family, case.X[kept], case.times[kept], cyclic, variant)

    yield rows("first", "halves", slice(n // 2), False)
    yield rows("second", "halves", slice(n // 2, n), False)
    yield rows("even", "every second row", slice(0, n, 2), case.cyclic)
    if width >= 4:
        kept = np.sort(_rng(case.name, "columns").permutation(width)[: width // 2])
        yield replace(case, name=f"{case.name}/columns", X=case.X[:, kept], variant="half the columns")
    if case.family == "frames":
        step = np.median(np.linalg.norm(np.diff(case.X, axis=0), axis=1))
        noise = _rng(case.name, "noise").normal(scale=step / np.sqrt(width), size=case.X.shape)
        yield replace(case, name=f"{case.name}/noise", X=case.X + noise, variant="added noise")


def load_variants(data: Path = DATA) -> list[Case]:
    """The variants of every set in the suite, and further sequences of the sets that have several."""
    cases = []
    for case in load_suite(data):
        cases += variants_of(case)
        others = load_sequences(case.name, case.family, data)[1 : 1 + OTHER_SEQUENCES]
        for number, other in enumerate(others, 1):
            cases.append(replace(other, name=f"{case.name}/{number}", variant="other sequences"))
    return cases


def unimodal_table(n_rows: int, n_columns: int, width: float, counts: bool, seed: int) -> Case:
    """A table in which each column rises and falls once, over about ``width`` of the whole time."""
    rng = np.random.default_rng(seed)
    times = np.sort(rng.random(n_rows))
    peaks = rng.uniform(-0.05, 1.05, n_columns)
    widths = width * rng.uniform(0.5, 1.5, n_columns)
    response = np.exp(-0.5 * ((times[:, None] - peaks) / widths) ** 2)
    if counts:
        X = rng.poisson(response * rng.lognormal(1.5, 0.8, n_columns) * rng.lognormal(0, 0.3, (n_rows, 1)))
    else:
        X = rng.random(response.shape) < response * rng.uniform(0.4, 0.95, n_columns)
    variant = "counts" if counts else "0/1"
    filled = X.any(axis=1)
    name = f"{variant} {n_rows}x{n_columns} width {width:g}"
    return Case(name, "tables", X[filled].astype(np.float64), times[filled], variant=variant)


def load_tables(seed: int = 0) -> list[Case]:
    """Simulated 0/1 and count tables of several sizes, with short-lived and long-lived columns."""
    settings = [
        (n_rows, n_columns, width, counts)
        for counts in (False, True)
        for n_rows, n_columns in ((40, 60), (100, 50), (120, 200), (300, 100))
        for width in (0.05, 0.1, 0.25)
    ]
    return [unimodal_table(*setting, seed=1000 * seed + i) for i, setting in enumerate(settings)]


def shuffled(case: Case, seed: int = 0) -> Case:
    """The case with its rows in a random order."""
    rows = _rng(case.name, seed).permutation(len(case.X))
    return replace(case, X=case.X[rows], times=case.times[rows])


def evaluate(order: Callable[[np.ndarray, bool, int], np.ndarray], case: Case, seed: int = 0) -> tuple:
    """Shuffle, call ``order(X, cyclic, seed)`` for a permutation, and return |τ| and the seconds taken."""
    case = shuffled(case, seed)
    began = time.perf_counter()
    found = order(case.X, case.cyclic, seed)
    seconds = time.perf_counter() - began
    return kendall_score(case.times, order=found, cyclic=case.cyclic), seconds

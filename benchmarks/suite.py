"""The ordering suite: real sets whose true order is known, excerpts of them, and simulated tables."""

import csv
import time
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.stats import rankdata

from skgmn._common.topology import topology_of
from skgmn.metrics import kendall_score

DATA = Path("../shared/data")

SET_ASIDE = frozenset(
    """appliances bulk_child_gut_yatsunenko bulk_insulin_phospho bulk_liver_clock_zhang bulk_mouse_embryo
    bulk_worm_ageing core_monticchio core_pollen_kiloala dashcam dlc eco_loch_chon_diatoms fx isbi
    lapse_daily_sky lund mdanalysis niivue nitime pano sc_bargaje_cardio sc_fucci_ipsc_cycle sc_mesc_endoderm
    sc_treutlein_lung tomopy trackpy traffic video_frey_faces xio""".split()  # noqa: SIM905
)
"""Sources that take no part in any choice: a third of each family, drawn by hash from outside the suite."""


@dataclass(frozen=True)
class Case:
    """Rows in their true order, with their true times."""

    name: str
    family: str
    X: np.ndarray
    times: np.ndarray
    cyclic: bool = False
    variant: str = "suite"
    shape: tuple[int, ...] = ()

    @property
    def rows(self) -> np.ndarray:
        """What a user would pass: images in their shape."""
        return self.X.reshape(len(self.X), *self.shape or (-1,))


def _rng(*keys: object) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(repr(keys).encode()))


def load_sequences(name: str, family: str, data: Path = DATA) -> list[Case]:
    """Every sequence of one set."""
    with np.load(Path(data) / "order" / f"{name}.npz") as file:
        X, times, cyclic = file["X"], file["t"], bool(file["cyclic"])
        shape, groups = tuple(file["shape"].tolist()), file.get("groups", np.zeros(len(X)))
    X = X / 255 if X.dtype == np.uint8 else X.astype(np.float64)
    return [
        Case(name, family, X[groups == g], times[groups == g], cyclic, shape=shape) for g in np.unique(groups)
    ]


def load_suite(data: Path = DATA) -> list[Case]:
    """The first sequence of each of the 30 sets."""
    with open(Path(data) / "order" / "reference.csv", newline="") as file:
        return [load_sequences(row["name"], row["family"], data)[0] for row in csv.DictReader(file)]


def load_corpus(data: Path = DATA) -> list[Case]:
    """The first sequence of each set of the corpus but the trees. Its variant is "tuned" or "set aside"."""
    with open(Path(data) / "order" / "corpus.csv", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["family"] != "trees"]
    parts = ["set aside" if row["source"] in SET_ASIDE else "tuned" for row in rows]
    cases = [load_sequences(row["name"], row["family"], data)[0] for row in rows]
    return [replace(case, variant=part) for case, part in zip(cases, parts, strict=True)]


def excerpt(case: Case, seed: int, most_rows: int = 250) -> Case:
    """A harder piece of a case: a stretch, thinned evenly or at random, on fewer columns, with noise."""
    rng, (n, width) = _rng(case.name, "excerpt", seed), case.X.shape
    step = min(rng.choice([1, 1, 2] if case.family == "noisy" else [1, 1, 1, 2, 2, 3, 5]), max(1, n // 25))
    size = min(most_rows, n // step, max(25, int(n // step * rng.uniform(0.4, 1.3))))
    span = n if case.family == "noisy" and n > most_rows else size * step
    uneven = span > size * step or rng.random() < 0.25
    rows = np.sort(rng.choice(span, size, replace=False)) if uneven else np.arange(size) * step
    columns = np.sort(rng.permutation(width)[: max(5, int(width ** rng.uniform(0.5, 1.2)))])
    X = case.X[np.ix_(rows + (first := rng.integers(n - span + 1)), columns)]
    if case.family != "noisy" and rng.random() < 0.4:
        grain = np.median(np.linalg.norm(np.diff(X, axis=0), axis=1)) / np.sqrt(len(columns))
        X = X + rng.normal(size=X.shape) * grain * rng.uniform(0.2, 1.5)
    times = case.times[rows + first]
    return Case(f"{case.name}/{seed}", case.family, X, times, case.cyclic and span > 0.9 * n, case.variant)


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
    found = order(case.rows, case.cyclic, seed)
    seconds = time.perf_counter() - began
    return kendall_score(case.times, order=found, cyclic=case.cyclic), seconds


def coverage(times: np.ndarray, positions: np.ndarray, bounds: np.ndarray, cyclic: bool) -> tuple:
    """The share of true positions within ``bounds``, their mean width, and the width that the errors need.

    The truth is turned to suit ``positions``. A row with a tied time may lie anywhere among its ties. The
    width needed is that of the narrowest even band about ``positions`` that covers nine rows in ten.
    """
    topology, n_links = topology_of(cyclic), len(times) - (not cyclic)
    slack = (rankdata(times, "max") - rankdata(times, "min")) / 2 / n_links
    errors = topology.moved(positions, (rankdata(times) - 1) / n_links)
    errors = np.sign(errors) * np.maximum(np.abs(errors) - slack, 0)
    down, up = positions - bounds[:, 0], bounds[:, 1] - positions
    if cyclic:
        whole = np.ptp(bounds, axis=1) == 1
        down, up = (np.where(whole, 0.5, side % 1) for side in (down, up))
    half = 0.5 / n_links * cyclic + 1e-6  # a loop's rotation is known to half a step
    covered = (errors >= -down - half) & (errors <= up + half)
    return covered.mean(), (down + up).mean(), 2 * np.quantile(np.abs(errors), 0.9)


def show(title: str, header: list[str], rows: Iterable[Iterable]) -> None:
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(f'{cell:.3f}' if isinstance(cell, float) else str(cell) for cell in row)} |")
    print(end="", flush=True)

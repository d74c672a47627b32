"""Rows of which a part is wrecked: a torn frame, or a reading with a wild cell.

A row is cut into parts, the tiles of a frame or the cells of a table. A wreck lies as near to some rows as
those do to each other, but for a few parts. These are filled from those rows.
"""

import dataclasses

import numpy as np

from skgmn._data.validation import row_blocks
from skgmn._geometry.damage.blanks import BLANKS, Blanks
from skgmn._geometry.paths import squared_distances
from skgmn._geometry.vectors import TINY

ISOLATED = 1.3
"""A suspect's squared step is this many times that of one of its two nearest rows."""

N_SOURCES = 4
"""The rows that a suspect is compared with, and filled from."""

WILD = 12.0
"""A part is wild if its squared difference from those is this many times what is usual there."""

LEAST_SPIKE = 2.5
"""A wild cell is also off by so many deviations of its column, as a lone row after a gap seldom is."""

ALIEN = 0.5
"""A frame is a stray, and no wreck, if its sound part is this share as far from the likest as from most."""

MOST_WILD = 0.7
"""With more of it wild, too little is left of a row to place it."""

EVIDENCE = 0.04
"""Repairs count if the way out to the wrecks and back is this share of the whole path."""

RIDGE = 0.01
"""Of the regression on the sources, as a share of their variance."""


@dataclasses.dataclass
class Wrecks:
    """Sound ``references``, which are frames or flat rows, and the part that each of their values lies in.

    ``steps`` (references, parts) holds the squared difference of each from its second nearest.
    """

    references: np.ndarray
    parts: np.ndarray
    steps: np.ndarray
    n_sources: int = N_SOURCES
    wild: float = WILD
    least_spike: float = LEAST_SPIKE
    alien: float = ALIEN
    most_wild: float = MOST_WILD
    ridge: float = RIDGE
    blanks: Blanks = BLANKS

    def repair(self, rows: np.ndarray) -> np.ndarray:
        """The rows with their wild parts filled. Each row's result depends on that row alone."""
        repaired = []
        sound = np.ones(len(self.references), bool)
        for block in row_blocks(len(rows), max(len(self.references), len(self.parts))):
            squares = squared_distances(rows[block], self.references)
            blank = self.blanks.areas(rows[block], self.references)
            unwanted = (squares > self.steps.sum(axis=1)).all(axis=1)
            repaired.append(self.repair_some(rows[block], unwanted, blank, squares, sound))
        return np.concatenate(repaired)

    def repair_some(
        self,
        rows: np.ndarray,
        isolated: np.ndarray,
        blank: np.ndarray,
        squares: np.ndarray,
        sound: np.ndarray,
    ) -> np.ndarray:
        """Repair the rows that are ``isolated`` or partly ``blank``, from the references that are ``sound``.

        ``squares`` holds the squared distances to all references.
        """
        flat = rows.reshape(len(rows), -1).copy()
        references = self.references.reshape(len(self.references), -1)
        wild = blank.copy()
        suspects = np.flatnonzero(isolated & ~blank.any(axis=1))
        for block in row_blocks(len(suspects), self.steps.size):
            numbers = suspects[block]
            for i, by_part in zip(numbers, self._by_part(flat[numbers], references), strict=True):
                wild[i] = self._wild_parts(by_part, sound & np.isfinite(squares[i]))[self.parts]
        wrecks = np.flatnonzero(wild.any(axis=1) & (wild.mean(axis=1) <= self.most_wild))
        if not len(wrecks):
            return rows
        apart = _squares_where(~wild[wrecks], flat[wrecks], references)
        for i, in_known in zip(wrecks, apart, strict=True):
            eligible = np.flatnonzero(sound & np.isfinite(squares[i]))
            sources = eligible[np.argsort(in_known[eligible], kind="stable")[: self.n_sources]]
            if blank[i].any() and in_known[sources[0]] > self.alien * np.median(in_known[eligible]):
                continue
            nearest = np.argsort(squares[i], kind="stable")[:2]
            # A blank area is part of the scene if the rows that share it also share the rest.
            if (
                sound[nearest].any()
                or in_known[nearest].mean() > in_known[sources].mean() + self.blanks.level
            ):
                _fill(flat[i], ~wild[i], references[sources], self.ridge)
        return flat.reshape(rows.shape)

    def _by_part(self, rows: np.ndarray, references: np.ndarray) -> np.ndarray:
        """The (rows, references, parts) squared distances."""
        if self.references.ndim == 2:
            return (rows[:, None] - references) ** 2
        masks = self.parts == np.arange(self.steps.shape[1])[:, None]
        return np.stack([squared_distances(rows[:, mask], references[:, mask]) for mask in masks], axis=2)

    def _wild_parts(self, by_part: np.ndarray, eligible: np.ndarray) -> np.ndarray:
        floor = np.median(self.steps.mean(axis=1))
        costs = np.where(eligible, np.log(by_part + floor).sum(axis=1), np.inf)
        sources = np.argsort(costs, kind="stable")[: self.n_sources]
        usual = np.median(self.steps[sources], axis=0)
        step = np.median(self.steps[sources].sum(axis=1))
        misses = np.sort(by_part[sources], axis=0)[1]  # one of the sources may be wrecked alike
        wild = misses > self.wild * (usual + step / len(usual))
        if self.references.ndim == 2:
            wild &= misses > self.least_spike**2 * self.references.var(axis=0)
        return wild & (misses[wild].sum() > misses[~wild].sum())


def repair_wrecks(
    rows: np.ndarray, parts: np.ndarray, blanks: bool = False
) -> tuple[Wrecks | None, np.ndarray]:
    """How to repair rows like these distinct ones, if any of them is wrecked; and them repaired.

    Wrecks are known by their ``blanks``, or else by their wild parts.
    """
    flat = rows.reshape(len(rows), -1)
    blank = BLANKS.areas(rows, rows) if blanks else np.zeros(flat.shape, bool)
    if blanks and not 0 < blank.any(axis=1).mean() <= BLANKS.most_frames:
        return None, rows
    squares = squared_distances(flat)
    nearest = np.argpartition(squares, 1, axis=1)[:, :2]
    pairs = zip(flat, nearest[:, 1], strict=True)
    steps = np.array([np.bincount(parts, (row - flat[second]) ** 2) for row, second in pairs]) + TINY
    isolated = _dead_ends(nearest, steps.sum(axis=1)) & (not blanks)
    repaired = Wrecks(rows, parts, steps).repair_some(rows, isolated, blank, squares, blank.sum(axis=1) == 0)
    sound = (repaired == rows).reshape(flat.shape).all(axis=1)
    if sound.all() or sound.sum() < N_SOURCES:
        return None, rows
    lengths = np.sqrt(steps.sum(axis=1))
    closer = np.sqrt(np.partition(squared_distances(repaired[~sound], rows[sound]), 1, axis=1)[:, 1])
    if 2 * (lengths[~sound] - closer).sum() < EVIDENCE * lengths.sum():
        return None, rows
    return Wrecks(rows[sound], parts, steps[sound]), repaired


def _dead_ends(nearest: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """The isolated rows that only others of their kind have among their two ``nearest``.

    Something that enters a still scene is isolated too, but the rows in which it goes on lead back to it.
    """
    isolated = steps > ISOLATED * steps[nearest].min(axis=1)
    while isolated[wanted := nearest[~isolated]].any():
        isolated[wanted] = False
    return isolated


def _squares_where(known: np.ndarray, rows: np.ndarray, references: np.ndarray) -> np.ndarray:
    """Squared distances over the values that are ``known`` of each row."""
    centre = references.mean(axis=0)
    values = known * (rows - centre)
    others = references - centre
    return np.vecdot(values, values)[:, None] + known @ others.T**2 - 2 * values @ others.T


def _fill(row: np.ndarray, known: np.ndarray, sources: np.ndarray, ridge: float) -> None:
    """Replace what is not ``known`` of ``row`` by a regression on the ``sources``."""
    mean = sources.mean(axis=0)
    offsets = sources - mean
    gram = offsets[:, known] @ offsets[:, known].T
    gram += (ridge * np.trace(gram) + TINY) * np.eye(len(sources))
    weights = np.linalg.solve(gram, offsets[:, known] @ (row - mean)[known])
    row[~known] = (mean + weights @ offsets)[~known]

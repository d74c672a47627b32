"""From damaged rows to the table that is ordered. Rows that show no damage are left exactly as they are."""

import dataclasses
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse

from skgmn._data.missing import spread_sample
from skgmn._data.table import Scaling, distinct_rows
from skgmn._data.validation import Rows, as_dense, row_blocks
from skgmn._geometry.damage.canvas import Canvas
from skgmn._geometry.damage.columns import NoisyColumns, find_noisy_columns
from skgmn._geometry.damage.copies import best_versions
from skgmn._geometry.damage.steadying import Steadier, steady_frames
from skgmn._geometry.damage.tangents import FAMILIES
from skgmn._geometry.damage.wrecks import Wrecks, repair_wrecks
from skgmn._geometry.paths import quick_path, squared_distances, straightness
from skgmn._geometry.pictures import Shape, are_frames

REMEDIES: Collection[str] = ("copies", "wrecks", *FAMILIES, "columns")
"""All that is tried. benchmarks/damaged.py leaves out one at a time."""

FEWEST_FRAMES = 8

FEWEST_ROWS = 20
"""Of a table. Fewer show too little of what is usual."""

MOST_ROWS = 600
"""Damage is learnt from at most this many rows, all pairs of which are compared. They mend the rest."""

MOST_COMPARED = 3000
"""Copies are sought among at most this many distinct frames."""

TELLING_PIXELS = 300

MOST_COLUMNS = 1000
"""Among more, no single column or cell decides an order."""

ABSENT = 0.25
"""Where this share of the cells have their column's least value, a lone peak is a find and no damage."""

FLICKER = 0.4
"""Damage changes the light between alike frames by more than this share of its variance."""

NO_PATH = -0.1
"""Below this `straightness` rows are noisy snapshots, whose methods allow for noise."""


@dataclasses.dataclass
class FrameMender:
    """What was found wrong with some frames, on their ``canvas``."""

    canvas: Canvas
    blanks: Wrecks | None
    steadier: Steadier | None
    wrecks: Wrecks | None

    def mend(self, rows: Rows, device: torch.device) -> np.ndarray:
        """Pictures of the same shape. Each depends on its own row alone."""
        mended = np.empty(rows.shape)
        for block in row_blocks(rows.shape[0], rows.shape[1] // 4):
            frames = self.canvas.frames(rows[block])
            frames = self.blanks.repair(frames) if self.blanks else frames
            frames = self.steadier.steady(frames, device) if self.steadier else frames
            mended[block] = self.canvas.rows(self.wrecks.repair(frames) if self.wrecks else frames)
        return mended


@dataclasses.dataclass
class TableMender:
    """What was found wrong with a table, in the units of its ``scaling``."""

    scaling: Scaling
    noisy: NoisyColumns | None
    wrecks: Wrecks | None

    def mend(self, rows: Rows, device: torch.device) -> np.ndarray:
        """Rows of the same columns. Each depends on its own row alone."""
        rows = as_dense(rows)
        scaled = _scaled(rows, self.scaling)
        mended = self.noisy.discount(scaled) if self.noisy else scaled
        return self.restore(rows, scaled, self.wrecks.repair(mended) if self.wrecks else mended)

    def restore(self, rows: np.ndarray, scaled: np.ndarray, mended: np.ndarray) -> np.ndarray:
        """The ``rows``, with the cells replaced in which ``mended`` differs from ``scaled``."""
        table = rows.astype(np.float64)
        values = self.scaling.low + self.scaling.span * mended
        table[:, self.scaling.columns] = np.where(mended == scaled, table[:, self.scaling.columns], values)
        return table


Mender = FrameMender | TableMender


class Mended(NamedTuple):
    """The ``table`` to order, and the ``mender`` for later rows, if any damage was found."""

    mender: Mender | None
    table: Rows


def mend_together(rows: Rows, shape: Shape, device: torch.device) -> Mended:
    """Learn what is wrong with rows of this ``shape`` from each other, and undo it."""
    if sparse.issparse(rows):
        return Mended(None, rows)
    return _mend_frames(rows, shape, device) if are_frames(shape) else _mend_table(rows, device)


def merge_copies(rows: np.ndarray, shape: Shape) -> tuple[np.ndarray, np.ndarray | None]:
    """The frames with each near copy replaced by its best version; and the mask of those, if any."""
    first, owner = _distinct_frames(rows)
    if len(first) < 2 or len(first) > MOST_COMPARED or "copies" not in REMEDIES:
        return rows, None
    best = best_versions(Canvas.of(rows, shape).frames(rows[first]).mean(axis=1))[owner]
    worse = best != owner
    return (rows[first[best]], worse) if worse.any() else (rows, None)


def _distinct_frames(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`distinct_rows`, from a few pixels where those already tell the frames apart."""
    first, owner = distinct_rows(rows[:, :: 1 + rows.shape[1] // TELLING_PIXELS])
    repeats = np.setdiff1d(np.arange(len(rows)), first)
    alike = all(np.array_equal(rows[i], rows[first[owner[i]]]) for i in repeats)
    return (first, owner) if alike else distinct_rows(rows)


def _mend_frames(rows: np.ndarray, shape: Shape, device: torch.device) -> Mended:
    first, owner = _distinct_frames(rows)
    if len(first) < FEWEST_FRAMES:
        return Mended(None, rows)
    canvas = Canvas.of(rows, shape)
    chosen = first[np.linspace(0, len(first) - 1, min(len(first), MOST_ROWS)).astype(int)]
    frames = canvas.frames(rows[chosen])
    light = frames.mean(axis=(1, 2, 3))
    tiles = canvas.tiles(frames.shape[1])
    # Blanks would mislead the steadying, and in unsteady frames all that moves would seem wild.
    blanks, frames = repair_wrecks(frames, tiles, blanks=True) if "wrecks" in REMEDIES else (None, frames)
    steadier, frames = steady_frames(frames, device, REMEDIES)
    wrecks, frames = repair_wrecks(frames, tiles) if "wrecks" in REMEDIES else (None, frames)
    lit_by_time = steadier and not (steadier.moves_frames or blanks) and _light_tells_time(light, frames)
    if lit_by_time or not (blanks or steadier or wrecks):
        return Mended(None, rows)
    mender = FrameMender(canvas, blanks, steadier, wrecks)
    table = canvas.rows(frames) if len(chosen) == len(first) else mender.mend(rows[first], device)
    return Mended(mender, table[owner])


def _light_tells_time(light: np.ndarray, steadied: np.ndarray) -> bool:
    """Whether frames are snapshots, such as one photo a day, and alike ones had the same ``light``."""
    path = quick_path(squared_distances(steadied))
    flicker = np.mean(np.diff(light[path]) ** 2) / 2
    return flicker < FLICKER * light.var() and straightness(steadied.reshape(len(path), -1), path) < NO_PATH


def _scaled(rows: np.ndarray, scaling: Scaling) -> np.ndarray:
    """Wild cells stay wild, but not so wild that rounding hides the rest."""
    return scaling.apply(rows).clip(-10, 10)


def _mend_table(rows: np.ndarray, device: torch.device) -> Mended:
    if len(rows) < FEWEST_ROWS or not 2 <= rows.shape[1] <= MOST_COLUMNS:
        return Mended(None, rows)
    sample = rows if len(rows) <= MOST_ROWS else spread_sample(rows, MOST_ROWS)
    first, owner = distinct_rows(sample)
    scaling = Scaling.fit(sample, True)
    if len(first) < FEWEST_ROWS or len(scaling.columns) < 2:
        return Mended(None, rows)
    scaled = _scaled(sample[first], scaling)
    if (scaled == 0).mean() > ABSENT:
        return Mended(None, rows)
    noisy = find_noisy_columns(scaled) if "columns" in REMEDIES else None
    mended = noisy.discount(scaled) if noisy else scaled
    wrecks = None
    if "wrecks" in REMEDIES:
        wrecks, mended = repair_wrecks(mended, np.arange(scaled.shape[1]))
    if not (noisy or wrecks) or straightness(mended, quick_path(squared_distances(mended))) < NO_PATH:
        return Mended(None, rows)
    mender = TableMender(scaling, noisy, wrecks)
    if sample is rows:
        return Mended(mender, mender.restore(rows, scaled[owner], mended[owner]))
    return Mended(mender, mender.mend(rows, device))

"""From the user's rows to the table that a method orders: gaps filled, then a metric or steadied frames."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from skgmn._common.estimator import refit_needed
from skgmn._common.settings import Run
from skgmn._data.advice import warn_of_distances
from skgmn._data.missing import Filler, fit_filler
from skgmn._data.validation import Rows, as_dense, has_gaps
from skgmn._geometry import overlap
from skgmn._geometry.flicker import Flicker, find_flicker
from skgmn._geometry.metrics import Hellinger, Metric, Pairwise, Precomputed
from skgmn._geometry.pictures import Shape, shorter_side

EUCLIDEAN = ("euclidean", "l2", "nan_euclidean")

SMALLEST_FRAME = 16
"""Rows with a shorter side than this are no frames to ``"auto"``, but poses or windows of a signal."""


class Mapped(NamedTuple):
    """Rows as the ``table`` that is ordered, and as the ``values`` that likelihoods are of.

    Values that are marked ``missing`` are guesses, and count for nothing in a likelihood.
    """

    table: Rows
    values: Rows
    missing: np.ndarray | None = None


@dataclasses.dataclass
class Space:
    """How rows get the coordinates in which the chain lives. With no ``metric`` they are the rows' own."""

    name: Any
    filler: Filler | None
    metric: Metric | None = None
    flicker: Flicker | None = None

    def map(self, rows: Rows, run: Run, to_order: bool = False) -> Mapped:
        """Each row's result depends on that row alone, but for the table of photos that are ``to_order``."""
        filled, missing = self._fill(rows)
        if self.metric is None:
            return Mapped(self.flicker.steady(filled) if self.flicker else filled, filled, missing)
        if to_order and isinstance(self.metric, overlap.Overlap):
            return Mapped(*self.metric.among_themselves(filled, run))
        return Mapped(*[self.metric.coordinates(filled, run)] * 2)

    @property
    def leads_back(self) -> bool:
        """Whether `unmap` can turn the chain's coordinates into rows."""
        return self.metric is None or isinstance(self.metric, overlap.Overlap)

    def check_leads_back(self, job: str) -> None:
        """Refuse a ``job`` that makes rows, where the chain's coordinates lead back to none."""
        if not self.leads_back:
            raise ValueError(
                f"{job} cannot turn the coordinates of metric={self.name!r} back into rows. "
                "Fit with metric='euclidean'."
            )

    def unmap(self, values: np.ndarray, past: Rows, run: Run) -> np.ndarray:
        """Rows in the user's columns for ``values`` that were drawn after the rows ``past``."""
        if not isinstance(self.metric, overlap.Overlap):
            return values
        assert self.filler is not None
        photos = np.r_[self.filler.references, as_dense(self._fill(past[-1:])[0])]
        return self.metric.blend(values, photos, run)

    def _fill(self, rows: Rows) -> tuple[Rows, np.ndarray | None]:
        if isinstance(self.metric, Precomputed) or not has_gaps(rows):
            return rows, None
        if self.filler is None:
            raise refit_needed("the rows that gaps are filled from")
        return self.filler.fill(rows), np.isnan(rows)


def fit_space(metric: Any, rows: Rows, shape: Shape, run: Run) -> tuple[Space, Mapped]:
    """The space of ``metric`` for rows that each had this ``shape``, and what it makes of them."""
    if metric == "precomputed":
        fitted, table = Precomputed.fit(rows, run)
        return Space(metric, None, fitted), Mapped(table, table)
    if metric not in EUCLIDEAN and len(shape) < 2:
        warn_of_distances(rows)
    space = Space("euclidean" if metric == "auto" else metric, fit_filler(rows))
    filled, missing = space._fill(rows)
    found: tuple[Metric, Rows] | None = None
    if metric == "auto" and shorter_side(shape) >= SMALLEST_FRAME:
        if found := overlap.fit_if_photos(filled, shape, run):
            space.name = "overlap"
        else:
            space.flicker = find_flicker(filled)
    elif metric == "overlap":
        found = overlap.Overlap.fit(filled, shape, run)
    elif metric == "hellinger":
        found = Hellinger(), Hellinger().coordinates(filled, run)
    elif metric not in ("auto", *EUCLIDEAN):
        found = Pairwise.fit(metric, filled, run)
    if found is None:
        return space, Mapped(space.flicker.steady(filled) if space.flicker else filled, filled, missing)
    space.metric, table = found
    return space, Mapped(table, table)

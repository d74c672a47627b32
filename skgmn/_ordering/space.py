"""From the user's rows to the table that a method orders: gaps filled, then a metric or mended rows."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skgmn._common.estimator import refit_needed
from skgmn._common.settings import Run
from skgmn._data.advice import warn_of_distances
from skgmn._data.missing import Filler, fit_filler
from skgmn._data.validation import Rows, as_dense, has_gaps
from skgmn._geometry import overlap
from skgmn._geometry.damage.mender import Mender, TableMender, mend_together, merge_copies
from skgmn._geometry.flicker import Flicker
from skgmn._geometry.metrics import Hellinger, Metric, Pairwise, Precomputed
from skgmn._geometry.pictures import Shape, are_frames

EUCLIDEAN = ("euclidean", "l2", "nan_euclidean")


class Mapped(NamedTuple):
    """Rows as the ``table`` that is ordered, and as the ``values`` that likelihoods are of.

    Values that are marked ``missing`` are guesses, and count for nothing in a likelihood. Rows that are
    marked ``worse`` are near copies, and have their best version's row in the table.
    """

    table: Rows
    values: Rows
    missing: np.ndarray | None = None
    worse: np.ndarray | None = None


@dataclasses.dataclass
class Space:
    """How rows get the coordinates in which the chain lives. With no ``metric`` they are the rows' own.

    Damage is looked for if the rows' ``shape`` is kept, and the ``mender`` undoes what the fitted rows had.
    Only models stored in format 2 have a ``flicker``.
    """

    name: Any
    filler: Filler | None
    metric: Metric | None = None
    flicker: Flicker | None = None
    shape: Shape | None = None
    mender: Mender | None = None

    def map(self, rows: Rows, run: Run, to_order: bool = False) -> Mapped:
        """Each row's result depends on that row alone, but for the table of rows that are ``to_order``."""
        filled, missing = self._fill(rows)
        merged, worse = self._merge_copies(filled) if to_order else (filled, None)
        if to_order and isinstance(self.metric, overlap.Overlap):
            return Mapped(*self.metric.among_themselves(merged, run), worse=worse)
        if self.metric is not None:
            return Mapped(*[self.metric.coordinates(filled, run)] * 2)
        if to_order and self.shape is not None:
            mender, table = mend_together(merged, self.shape, run.device)
            # Other frames have their own damage, but a table's columns stay the same sensors.
            if mender is not None or not isinstance(self.mender, TableMender):
                return Mapped(table, filled, missing, worse)
        if self.mender is not None:
            return Mapped(self.mender.mend(filled, run.device), filled, missing)
        return Mapped(self.flicker.steady(filled) if self.flicker else filled, filled, missing)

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

    def _merge_copies(self, rows: Rows) -> tuple[Rows, np.ndarray | None]:
        if self.shape is None or not are_frames(self.shape) or sparse.issparse(rows):
            return rows, None
        return merge_copies(rows, self.shape)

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
    if metric in EUCLIDEAN:
        return space, Mapped(filled, filled, missing)
    space.shape = tuple(shape) if metric in ("auto", "overlap") else None
    merged, worse = space._merge_copies(filled)
    if found := _fit_metric(metric, merged, shape, run):
        space.metric, table = found
        space.name = "overlap" if metric == "auto" else metric
        return space, Mapped(table, table, worse=worse)
    space.mender, table = mend_together(merged, shape, run.device)
    return space, Mapped(table, filled, missing, worse)


def _fit_metric(metric: Any, rows: Rows, shape: Shape, run: Run) -> tuple[Metric, Rows] | None:
    """The metric and the rows' coordinates, or ``None`` where ``"auto"`` keeps their own columns."""
    if metric == "auto":
        return overlap.fit_if_photos(rows, shape, run)
    if metric == "overlap":
        return overlap.Overlap.fit(rows, shape, run)
    if metric == "hellinger":
        return Hellinger(), Hellinger().coordinates(rows, run)
    return Pairwise.fit(metric, rows, run)

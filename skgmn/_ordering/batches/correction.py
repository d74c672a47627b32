"""Each batch's offset, and rows without it."""

import dataclasses

import numpy as np

from skgmn._data.batches import Batches
from skgmn._data.table import distinct_rows
from skgmn._data.validation import Rows, as_dense, row_blocks
from skgmn._geometry.neighbours import nearest_among
from skgmn._ordering.batches.matching import FEWEST_ROWS, Placer, thinned
from skgmn._ordering.methods.curve.tuning import TUNING
from skgmn._ordering.methods.snapshots import project_profiles, tame_rows
from skgmn._ordering.space import Mapped

KEPT_ROWS = 3000
"""So many give the components, are matched, and stay with the model."""


@dataclasses.dataclass
class Projection:
    """Principal components: a row x lies at ``x @ axes / unit - offset``, after `profiles` to a ``power``.

    An offset would fill in a table of mostly zeros, so such a table is ``reduced`` to its components.
    """

    power: float | None
    axes: np.ndarray
    unit: float
    offset: np.ndarray
    reduced: bool

    def scores(self, X: Rows) -> np.ndarray:
        return project_profiles(X, self.power, self.axes) / self.unit - self.offset

    def down(self, moves: np.ndarray) -> np.ndarray:
        """Differences between adjusted rows, in components."""
        return moves if self.reduced else moves @ self.axes / self.unit

    def up(self, moves: np.ndarray) -> np.ndarray:
        """Differences between components, in the columns of adjusted rows."""
        return moves if self.reduced else moves @ self.axes.T * self.unit


@dataclasses.dataclass
class CentredBatch:
    """One batch: the numbers of the ``rows`` that count, their ``mean``, and their ``points`` about it."""

    rows: np.ndarray
    mean: np.ndarray
    points: np.ndarray

    @classmethod
    def of(cls, table: Rows, rows: np.ndarray, projection: Projection) -> "CentredBatch":
        """Copies count once, and wild rows not at all. The order of the rows makes no difference."""
        rows = rows[distinct_rows(table[rows])[0]]
        points = projection.scores(table[rows])
        if len(rows) >= FEWEST_ROWS:
            tame = tame_rows(points, TUNING.wild)
            rows = rows[tame]
            points = points[tame]
        mean = (points if projection.reduced else table[rows]).mean(axis=0, dtype=np.float64)
        return cls(rows, mean, points - points.mean(axis=0))


@dataclasses.dataclass
class Correction:
    """The ``offsets`` of the batches with these ``names``, from the batch whose mean is the ``centre``.

    ``points`` are the components of some fitted rows, adjusted and about the centre. ``labels`` number
    their batches.
    """

    projection: Projection
    centre: np.ndarray
    names: np.ndarray
    offsets: np.ndarray
    points: np.ndarray
    labels: np.ndarray

    def adjust(self, mapped: Mapped, batches: Batches | None) -> Mapped:
        """The rows without their offsets. With no ``batches``, each is in that of its nearest fitted row."""
        if batches is None:
            offsets = self.offsets
            codes = self._guess(mapped.table)
        else:
            known = self.including(mapped.table, batches)
            numbers = {name: number for number, name in enumerate(known.names)}
            offsets = known.offsets
            codes = np.array([numbers.get(name, -1) for name in batches.names])[batches.codes]
        if self.projection.reduced:
            table = self.projection.scores(mapped.table) - offsets[codes]
            return mapped._replace(table=table, values=table, missing=None)
        table = _less(mapped.table, offsets, codes)
        values = table if mapped.values is mapped.table else _less(mapped.values, offsets, codes)
        return mapped._replace(table=table, values=values)

    def restore(self, values: np.ndarray, like: Rows) -> np.ndarray:
        """Adjusted ``values`` as rows of the batch that the one row ``like`` seems to be in."""
        projection = self.projection
        if projection.power is not None:
            raise ValueError(
                "With batches, counts are modelled by the components of their shares, which cannot be turned "
                "back into rows. Fit without batches."
            )
        values = values + self.offsets[self._guess(like)]
        if projection.reduced:
            return (values - projection.scores(like)) @ projection.axes.T * projection.unit + as_dense(like)
        return values

    def including(self, table: Rows, batches: Batches) -> "Correction":
        """With an offset for each unseen batch, from its own rows and the fitted ones."""
        projection = self.projection
        names = list(self.names)
        offsets = list(self.offsets)
        for name, rows in batches.members().items():
            if name not in names:
                batch = CentredBatch.of(table, rows, projection)
                difference = batch.mean - self.centre
                points = thinned(batch.points, KEPT_ROWS)
                placer = Placer.of([self.points, points], len(projection.axes))
                found = placer.match(self.points, points, projection.down(difference))
                names.append(name)
                offsets.append(difference - projection.up(found.shift))
        return dataclasses.replace(self, names=np.array(names), offsets=np.array(offsets))

    def _guess(self, table: Rows) -> np.ndarray:
        projection = self.projection
        origins = projection.down(self.centre + self.offsets) - (not projection.reduced) * projection.offset
        unadjusted = self.points + origins[self.labels]
        return self.labels[nearest_among(unadjusted, projection.scores(table), 1)[:, 0]]


def _less(table: Rows, offsets: np.ndarray, codes: np.ndarray) -> np.ndarray:
    adjusted = np.empty(table.shape, np.result_type(table.dtype, np.float32))
    for block in row_blocks(*table.shape):
        adjusted[block] = table[block] - offsets[codes[block]]
    return adjusted

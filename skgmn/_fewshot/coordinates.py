"""From a table's rows to the points that a classifier works on."""

import dataclasses
from typing import Self

import numpy as np
import torch
from scipy import sparse
from sklearn.preprocessing import normalize
from torch import Tensor

from skgmn._data.advice import SAMPLE_ROWS, warn_of_units
from skgmn._data.hints import Hints
from skgmn._data.table import Dataset, Scaling, identify
from skgmn._data.validation import Rows, as_dense, row_blocks
from skgmn._data.variances import column_variances, swamped
from skgmn._geometry.components import Components, fit_components
from skgmn._transition.within_class import soft_unit


@dataclasses.dataclass
class Coordinates:
    """From rows to points: scaled, in principal components, and near unit length."""

    scaling: Scaling
    components: Components

    def __call__(self, X: Rows) -> Tensor:
        spread = self.components.spread
        if not len(spread):
            return torch.zeros(X.shape[0], 1, dtype=torch.float64)
        blocks = row_blocks(X.shape[0], len(spread) if sparse.issparse(X) else X.shape[1])
        scores = np.vstack([self.components.project(self.scaling.apply(X[block])) for block in blocks])
        # Among many components only a row's direction is left. Among few, its length counts too.
        return soft_unit(torch.from_numpy(scores), spread[0])

    def spans(self, X: Rows) -> bool:
        """Whether the components hold these rows whole, and leave out directions that others may take."""
        n_columns, n_components = self.components.axes.shape
        if not 0 < n_components < n_columns or X.shape[0] > 2 * n_components + 1:
            return False
        table = as_dense(self.scaling.apply(X))
        inside = (self.components.project(table) ** 2).sum()
        return bool(np.isclose(inside, ((table - self.components.mean) ** 2).sum(), rtol=1e-4, atol=0))

    def widened(self, X: Rows, n_added: int) -> Self:
        """These coordinates, followed by what they lack of the ``n_added`` principal components of ``X``."""
        ours = self.components
        found = fit_components(self.scaling.apply(X), n_added, np.random.default_rng(0))
        offset = normalize([found.mean - ours.mean]).T
        theirs = np.c_[found.axes, offset]
        added, lengths, _ = np.linalg.svd(theirs - ours.axes @ (ours.axes.T @ theirs), full_matrices=False)
        axes = np.c_[ours.axes, added[:, lengths > 1e-4]]
        return dataclasses.replace(self, components=Components(ours.mean, axes, ours.spread))


def fit_coordinates(
    X: Rows, codes: np.ndarray, n_components: int, rng: np.random.Generator
) -> tuple[Coordinates, np.ndarray]:
    """The coordinates, and an order of the rows. Neither depends on units, offsets or the order given."""
    scaling = Scaling.fit(X, rescale=True)
    table = scaling.apply(X, np.float32)
    order = np.lexsort((identify(table), codes))
    table = table[order]
    variances = column_variances(table)
    if swamped(variances):
        weights = np.maximum(variances, np.finfo(np.float32).tiny) ** -0.5
        found = fit_components(table @ sparse.diags_array(weights), n_components, rng)
        return Coordinates(
            scaling, Components(found.mean / weights, found.axes * weights[:, None], found.spread)
        ), order
    advise(X, scaling)
    return Coordinates(scaling, fit_components(table, n_components, rng)), order


def advise(X: Rows, scaling: Scaling) -> None:
    """Warn of a table that needs a step in front, as the orderer does."""
    some = X[:: max(1, X.shape[0] // SAMPLE_ROWS)]
    warn_of_units(
        some, Dataset.of(scaling.apply(some, np.float32), Hints.none(some.shape[0])), scaling.columns
    )

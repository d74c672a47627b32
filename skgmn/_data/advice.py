"""Warnings about tables whose distances would not mean what the user thinks."""

import numpy as np
from scipy import sparse
from sklearn.metrics import euclidean_distances

from skgmn._common.messages import warn
from skgmn._data.counts import are_counts, row_totals, shares
from skgmn._data.distances import ROUNDING, asymmetric_pair
from skgmn._data.table import Dataset
from skgmn._data.validation import BLOCK, Rows

SAMPLE_ROWS = 300

SWAMPING = ((0.9, 20.0), (0.3, 300.0))
"""A column swamps the rest if it has this share of the variance, and this many times a typical spread."""

WIDE = 3.0
"""A wide column has this many times the spread of the one at the lower quartile."""

RELATED = 0.5
"""Columns follow others if those others' neighbours lie within this share of their mean squared distance."""

UNEVEN_TOTALS = 4.0
"""The least ratio of the 95th to the 5th percentile of the totals."""

DEPTH_NOISE = 0.3
"""The median log ratio of totals between rows of like shares. Totals that vary tenfold give 0.4 to 0.7."""


class SwampingColumnWarning(UserWarning):
    """One column varies so much more than the rest that it alone decides the distances."""

    def __init__(self, message: str, column: int = 0) -> None:
        super().__init__(message)
        self.column = column


class RawCountsWarning(UserWarning):
    """The rows' totals differ so widely that distances mostly reflect them."""


def warn_of_units(X: Rows, data: Dataset, columns: np.ndarray, as_shares: bool = False) -> None:
    """Name the step to put in front, where columns swamp the rest or the rows are raw counts.

    Raw counts do no harm to a model that read them ``as_shares`` of their row.
    """
    n, d = data.table.shape
    if n < 10 or d < 2:
        return
    some = np.linspace(0, n - 1, min(n, SAMPLE_ROWS, max(10, BLOCK // d))).astype(int)
    rows = data.table[some].astype(np.float64)
    spreads = _spreads(rows)
    widest = spreads.argmax()
    if (spreads > 0).sum() > 1 and (_towers(spreads) or _hides_an_order(rows, spreads)):
        message = (
            f"Column {columns[widest]} of X varies so much more than the rest that it swamps them. "
            "Unless that is meant, put sklearn.preprocessing.StandardScaler in front."
        )
        warn(SwampingColumnWarning(message, int(columns[widest])))
    elif d >= 4 and not as_shares:
        raw = X[np.unique(data.owner, return_index=True)[1][some]].astype(np.float64)
        if are_counts(raw) and differ_in_depth(raw):
            warn(
                "X looks like raw counts whose row totals differ widely, which distances will mostly "
                "reflect. Unless that is meant, pass metric='hellinger', or put "
                "sklearn.preprocessing.Normalizer(norm='l1') and then a square root or a log (log1p) "
                "in front.",
                RawCountsWarning,
            )


def warn_of_distances(X: Rows) -> None:
    """Name the metric for a table that looks like the distances among its own rows."""
    if sparse.issparse(X) or not X.shape[0] == X.shape[1] > 2:
        return
    slack = ROUNDING * float(X.max())
    if slack > 0 and np.abs(X.diagonal().astype(np.float64)).max() <= slack and not asymmetric_pair(X, slack):
        warn(
            "X is square and symmetric with a zero diagonal, but its columns are taken for features. "
            'If it holds distances, pass metric="precomputed"; if not, metric="euclidean".',
        )


def _spreads(rows: Rows) -> np.ndarray:
    """Each column's spread; in a dense table, one that a wild row does not move."""
    if sparse.issparse(rows):
        return np.sqrt(np.maximum((rows**2).mean(axis=0) - rows.mean(axis=0) ** 2, 0))
    ranked = np.sort(rows, axis=0)
    trim = max(1, len(rows) // 20)
    return ranked[-1 - trim] - ranked[trim]


def _towers(spreads: np.ndarray) -> bool:
    """Whether one column is so wide that the rest cannot matter, whatever they hold."""
    *others, widest = np.sort(spreads[spreads > 0])
    return any(
        widest**2 > share * (spreads**2).sum() and widest > ratio * np.median(others)
        for share, ratio in SWAMPING
    )


def _hides_an_order(rows: Rows, spreads: np.ndarray) -> bool:
    """Whether the narrow columns agree on neighbours that the weightier wide ones know nothing of."""
    limit = WIDE * np.quantile(spreads[spreads > 0], 0.25)
    narrow = np.flatnonzero((spreads > 0) & (spreads < limit))
    wide = np.flatnonzero(spreads >= limit)
    if len(narrow) < 2 or (spreads[wide] ** 2).sum() < (spreads[narrow] ** 2).sum():
        return False

    def apart(tested: np.ndarray, chosen_by: np.ndarray) -> float:
        squares = euclidean_distances(rows[:, tested], squared=True)
        return squares[np.arange(len(squares)), _nearest(rows[:, chosen_by])].mean() / squares.mean()

    if len(wide) > 1 and apart(wide[::2], wide[1::2]) < RELATED:  # the wide ones have an order of their own
        return False
    return bool(apart(narrow[::2], narrow[1::2]) < RELATED < apart(wide, narrow))


def _nearest(rows: Rows) -> np.ndarray:
    return (euclidean_distances(rows) + np.diag(np.full(rows.shape[0], np.inf))).argmin(axis=1)


def differ_in_depth(rows: Rows) -> bool:
    """Whether the totals differ widely and are unrelated to the shares, unlike an image's brightness."""
    totals = np.log1p(row_totals(rows))
    noise = np.median(np.abs(totals - totals[_nearest(shares(rows, 0.5))]))
    return bool(noise > DEPTH_NOISE and np.ptp(np.quantile(totals, [0.05, 0.95])) > np.log(UNEVEN_TOTALS))

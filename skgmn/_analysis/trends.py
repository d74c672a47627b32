"""What changes along an order."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg, sparse
from sklearn.preprocessing import SplineTransformer
from sklearn.utils import Bunch

from skgmn._analysis.annotations import Annotations, is_anndata
from skgmn._data.columns import aligned, as_column
from skgmn._data.hints import check_hints
from skgmn._data.period import check_period
from skgmn._data.validation import Rows, as_array, as_dense, check_rows, row_blocks
from skgmn._files.cell_hints import obs_column

GRID = 101
"""Places at which each curve is given."""

MOST_KNOTS = 20
"""Enough for a column that lives for a tenth of the time. The penalty smooths the others."""

ROWS_PER_KNOT = 3
"""With fewer, cross-validation has too little left to judge a curve by."""

PENALTIES = np.logspace(-4, 3, 15)
"""On a curve's bends, for each row that a knot has. Every column takes its own."""

CAUTION = 1.4
"""A degree of freedom counts this much in generalised cross-validation, which otherwise follows noise."""


def trends(
    X: Any,
    position: ArrayLike | None = None,
    *,
    cyclic: bool = False,
    period: Any = None,
    weights: ArrayLike | None = None,
    lineage: Any = None,
    layer: str | None = None,
    key: str = "skgmn",
) -> Bunch:
    """Smooth each column along an order, to see which ones change, and when.

    Each column gets a cubic spline, as smooth as cross-validation says. There are no p-values: an order that
    was found from these columns makes some of them look smooth, even in noise. See `order_test`.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features), or AnnData
        NaN means not measured. An AnnData has been through `pseudotime`. Raw counts in it are logged.
    position : array-like of shape (n_samples,)
        Each row's place, such as ``progress_``, or its time as a number. Rows with NaN are left out.
        For an AnnData, a column of ``obs`` will do, and the default is its progress.
    cyclic : bool, default=False
        Whether the positions lie on a loop of length 1.
    period : number or duration, optional
        The length of the loop in time. ``position`` then holds times, which count modulo it, or phases from
        0 to 1 such as ``progress_``. ``grid`` and ``peak`` are in the period's units.
    weights : array-like of shape (n_samples,), optional
        How much each row counts. A column of ``fate_proba_`` gives the trends along that lineage. The curves
        end at the last row with half of the greatest weight.
    lineage : str or int, optional
        For an AnnData, the name of a tip. The cells on the way to it count by their probability of that fate.
    layer : str, optional
        For an AnnData, a layer to use in place of ``X``.
    key : str, default="skgmn"
        For an AnnData, the ``key_added`` of `pseudotime`.

    Returns
    -------
    Bunch
        ``grid`` (101,) holds even positions, and ``curves`` (101, n_features) each column's value there.
        ``explained`` is the share of a column's variance that its curve explains, less what chance would.
        ``peak`` is the position of a curve's highest point, and ``column_order`` lists the columns by it.
        ``amplitude`` is half the way from its lowest point to its highest.
        ``names`` holds the columns' names, or their numbers.

    Examples
    --------
    >>> import numpy as np
    >>> from skgmn import trends
    >>> t = np.linspace(0, 1, 50)
    >>> found = trends(np.c_[t, np.exp(-30 * (t - 0.3) ** 2)], t)
    >>> found.peak, found.column_order
    (array([1. , 0.3]), array([1, 0]))
    """
    if is_anndata(X):
        stored = Annotations(X, key)
        cells = stored.cells_of(lineage)
        if isinstance(position, str):
            position = obs_column(X.obs, position, "position")
        position = stored.progress_ if position is None else aligned(position, X.obs, "position")
        position = as_column(position, X.n_obs, "position")[cells]
        weights = _check_weights(aligned(weights, X.obs, "weights"), X.n_obs) * stored.weights(lineage)
        table, genes = stored.expression(cells, layer)
        found = _trends(table, position, weights[cells], cyclic or stored.cyclic, period)
        return Bunch(**found, names=np.array(genes, object))
    if position is None or lineage is not None or layer is not None:
        raise TypeError(
            "Only an AnnData has a lineage, a layer and positions of its own. For other rows give position, "
            "and for one lineage its column of fate_proba_ as weights."
        )
    found = _trends(X, aligned(position, X, "position"), aligned(weights, X, "weights"), cyclic, period)
    names = np.asarray(X.columns, object) if hasattr(X, "columns") else np.arange(len(found["peak"]))
    return Bunch(**found, names=names)


def _trends(X: Any, position: Any, weights: Any, cyclic: bool, period: Any) -> dict[str, np.ndarray]:
    table = check_rows(None, X, gaps=True)
    weights = _check_weights(weights, table.shape[0])
    if (period := check_period(period)) is not None:
        position = _phases(position, table.shape[0], period)
        cyclic = True
    places = _check_position(position, table.shape[0], cyclic)
    placed = np.flatnonzero(~np.isnan(places) & (weights > 0))
    if len(placed) < len(places):
        table = table[placed]
        places = _check_position(places[placed], len(placed), cyclic)
    weights = weights[placed] / weights[placed].max()
    low = 0.0 if cyclic else places.min()
    high = 1.0 if cyclic else max(places[weights >= 0.5].max(), np.unique(places)[1])
    grid = np.linspace(low, high, GRID)
    n_knots = int(np.clip(len(np.unique(places)) // ROWS_PER_KNOT + 1, 5, MOST_KNOTS))
    splines = SplineTransformer(
        knots=np.linspace(low, high, n_knots)[:, None], extrapolation="periodic" if cyclic else "constant"
    )
    basis = splines.fit_transform(places[:, None])
    eye = np.eye(basis.shape[1])
    bends = np.diff(np.r_[eye, eye[:2]] if cyclic else eye, 2, axis=0)
    table = table.tocsc() if sparse.issparse(table) else table
    fits = [
        _smooth(basis, bends, table[:, block], weights) for block in row_blocks(table.shape[1], len(places))
    ]
    coefficients, explained = (np.concatenate(part, axis=-1) for part in zip(*fits, strict=True))
    curves = splines.transform(grid[:, None]) @ coefficients
    searched = curves[: GRID - cyclic]
    peak = np.where(explained > 0, grid[np.nan_to_num(searched).argmax(axis=0)], np.nan)
    order = np.argsort(peak, kind="stable")
    if period is not None:
        unit = period + np.timedelta64(0, "ms") if isinstance(period, np.timedelta64) else period
        grid = grid * unit
        peak = peak * unit
    return {
        "grid": grid,
        "curves": curves,
        "explained": explained,
        "peak": peak,
        "amplitude": np.ptp(curves, axis=0) / 2,
        "column_order": order,
    }


def _check_weights(weights: Any, n_rows: int) -> np.ndarray:
    if weights is None:
        return np.ones(n_rows)
    values = as_column(weights, n_rows, "weights").astype(np.float64)
    if not (np.isfinite(values) & (values >= 0)).all() or not values.any():
        raise ValueError("weights must be finite, none negative, and some above 0.")
    return values


def _phases(position: Any, n_rows: int, period: Any) -> np.ndarray:
    """Times in turns of the period. Numbers from 0 to 1 are turns already, unless they can be times."""
    values = as_array(position)
    if values.dtype.kind == "f" and not ((values < 0) | (values > 1)).any():
        if isinstance(period, np.timedelta64) or period >= 1:
            return values
        if (values > period).any():
            raise ValueError(
                f"With period={period}, positions from 0 to 1 may be times or phases. "
                "Pass times % period, or progress_ * period."
            )
    return check_hints(n_rows, times=position, period=period).phases()


def _check_position(position: Any, n_rows: int, cyclic: bool) -> np.ndarray:
    places = as_array(position)
    if places.dtype.kind not in "iuf" or places.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"position must hold a number for each of the {n_rows} rows, as position_ does, but holds "
            f"{places.dtype} values in shape {places.shape}."
        )
    places = places.astype(np.float64).ravel()
    known = np.unique(places[~np.isnan(places)])
    if len(known) < 2 or np.isinf(known).any():
        raise ValueError("position must be finite, and differ between two rows at least.")
    if cyclic and (known[0] < 0 or known[-1] > 1):
        raise ValueError("With cyclic=True, position must lie in 0..1. For times, pass period.")
    return places


def _smooth(
    basis: np.ndarray, bends: np.ndarray, columns: Rows, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The splines' (k, d) coefficients and the shares explained. Columns with the same gaps go together."""
    columns = as_dense(columns).astype(np.float64)
    coefficients = np.full((basis.shape[1], columns.shape[1]), np.nan)
    explained = np.zeros(columns.shape[1])
    alike: dict[bytes, list[int]] = {}
    for column, gaps in enumerate(np.packbits(np.isnan(columns.T), axis=1)):
        alike.setdefault(gaps.tobytes(), []).append(column)
    for group in alike.values():
        rows = ~np.isnan(columns[:, group[0]])
        if rows.any():
            found = _fit(basis[rows], bends, columns[np.ix_(rows, group)], weights[rows])
            coefficients[:, group], explained[group] = found
    return coefficients, explained


def _fit(
    basis: np.ndarray, bends: np.ndarray, columns: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Penalised least squares under all `PENALTIES` at once, in the basis that makes both terms diagonal."""
    k = basis.shape[1]
    n = weights.sum() ** 2 / (weights**2).sum()  # Kish's effective number of rows
    roots = np.sqrt(weights * n / weights.sum())[:, None]
    mean = np.average(columns, axis=0, weights=weights)
    varies = np.ptp(columns, axis=0) > 0
    centred = (columns - mean) * varies * roots
    basis = basis * roots
    gram = basis.T @ basis
    rough = n / k * bends.T @ bends
    seen, modes = linalg.eigh(gram, gram + rough + 1e-9 * np.eye(k))
    seen = seen.clip(0, 1)
    moments = modes.T @ (basis.T @ centred)
    gains = 1 / (seen + PENALTIES[:, None] * (1 - seen))
    total = (centred**2).sum(axis=0)
    freedom = gains @ seen
    residual = np.maximum(total - (2 * gains - gains**2 * seen) @ moments**2, 1e-12 * total)
    best = (residual / np.maximum(n - CAUTION * freedom, 1e-3)[:, None] ** 2)[::-1].argmin(axis=0)
    best = len(PENALTIES) - 1 - best
    noise = residual[best, np.arange(len(best))] / np.maximum(n - freedom[best], 1e-3)
    explained = np.where(varies, 1 - noise * (n - 1) / np.where(varies, total, 1), 0).clip(0, 1)
    return mean + modes @ (gains[best].T * moments), explained

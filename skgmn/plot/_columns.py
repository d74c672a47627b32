"""A table's columns along an order."""

from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import check_scalar

from skgmn._analysis.annotations import Annotations, is_anndata
from skgmn._analysis.trends import trends
from skgmn._data.counts import shares
from skgmn._data.validation import Rows, as_dense, check_rows
from skgmn.plot._canvas import check_given, check_order, new_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.collections import PolyCollection
    from matplotlib.image import AxesImage

MOST_STRIPES = 300
"""More rows are averaged in runs."""

MOST_NAMES = 80
"""More would cover each other."""

LONGEST_NAME = 30
"""A longer one would leave the picture no room."""

INCHES_PER_NAME = 0.15

COLOUR_RANGE = 2.5
"""In standard deviations about a column's mean."""


def heatmap(
    X: Any,
    order: ArrayLike | None = None,
    *,
    n_columns: int = 40,
    lineage: Any = None,
    layer: str | None = None,
    key: str = "skgmn",
    cmap: Any = "RdBu_r",
    ax: "Axes | None" = None,
) -> "AxesImage":
    """Show the columns that change most along an order, from the one that peaks first to the last.

    Each is standardised, and not smoothed. Beyond 300 rows, a stripe is the mean of a run of rows.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n, n_features), or AnnData
        A DataFrame's own names label the axes. NaN is left grey.
    order : array-like of int
        Row numbers, such as ``order_``, or those of one sequence or branch. An AnnData has its own.
    n_columns : int, default=40
        The most columns to show: those whose `skgmn.trends` explain most.
    lineage, layer, key : optional
        For an AnnData, as in `skgmn.trends`.
    cmap : str or Colormap, default="RdBu_r"
    ax : matplotlib.axes.Axes, default=None
        Where to draw. By default, in a new figure, with a colour bar.

    Returns
    -------
    image : matplotlib.image.AxesImage

    Examples
    --------
    >>> import numpy as np
    >>> from skgmn import plot
    >>> t = np.linspace(0, 1, 50)
    >>> image = plot.heatmap(np.c_[t, -t, np.sin(3 * t)], range(50))
    >>> [label.get_text() for label in image.axes.get_yticklabels()]
    ['1', '2', '0']
    """
    check_scalar(n_columns, "n_columns", Integral, min_val=1)
    table, rows = _rows_in_order(X, order, lineage, layer, key, "auto")
    found = trends(table, np.arange(len(rows)))
    shown = np.argsort(-found.explained, kind="stable")[:n_columns]
    shown = found.column_order[np.isin(found.column_order, shown)]
    values = np.ma.masked_invalid(as_dense(table[:, shown]).astype(np.float64))
    spread = values.std(axis=0).filled(1)
    values = _stripes((values - values.mean(axis=0)) / np.where(spread > 0, spread, 1))
    own_figure = ax is None
    ax = new_axes(ax, size=(9, _inches(len(shown))))
    extent = (-0.5, len(rows) - 0.5, len(shown) - 0.5, -0.5)
    image = ax.imshow(values.T, cmap, aspect="auto", interpolation="nearest", extent=extent)
    image.set_clim(-COLOUR_RANGE, COLOUR_RANGE)
    ax.set_facecolor("0.6")
    _name(ax.yaxis, np.arange(len(shown)), _column_names(X, shown))
    _name_rows(ax.xaxis, X, rows, rotation=90)
    if own_figure:
        ax.figure.colorbar(image, ax=ax, label="standard deviations", shrink=0.8, aspect=30, pad=0.02)
    return image


def battleship(
    X: Any,
    order: ArrayLike | None = None,
    *,
    n_columns: int = 20,
    lineage: Any = None,
    layer: str | None = None,
    key: str = "skgmn",
    ax: "Axes | None" = None,
) -> "PolyCollection":
    """Draw a Ford diagram: each column's share of each row as a centred bar, the first row at the bottom.

    In a good seriation each column swells and dwindles once. Beyond 300 rows, a bar is the mean of a run.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n, n_features), or AnnData
        Counts, shares, or 0 and 1. A DataFrame's own names label the axes. NaN gets no bar.
    order : array-like of int
        Row numbers, such as ``order_``. An AnnData has its own.
    n_columns : int, default=20
        The most columns to show: those with the greatest shares, from the earliest to the latest.
    lineage, layer, key : optional
        For an AnnData, as in `skgmn.trends`.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. By default, in a new figure.

    Returns
    -------
    bars : matplotlib.collections.PolyCollection
        Column by column, a bar for each share above zero. Its width is that share of the whole row.

    Examples
    --------
    >>> from skgmn import plot
    >>> bars = plot.battleship([[9, 1, 0], [0, 2, 8], [3, 6, 1]], [0, 2, 1])
    >>> len(bars.get_paths())
    7
    """
    check_scalar(n_columns, "n_columns", Integral, min_val=1)
    table, rows = _rows_in_order(X, order, lineage, layer, key, "none")
    counts = sparse.csr_array(table.astype(np.float64))
    counts.data = np.nan_to_num(counts.data)
    if counts.min() < 0 or counts.max() == 0:
        raise ValueError("X must hold counts or shares: none negative, and some above 0. Try plot.heatmap.")
    portions = shares(counts)
    mass = portions.sum(axis=0)
    shown = np.argsort(-mass, kind="stable")[: min(n_columns, np.count_nonzero(mass))]
    shown = shown[np.argsort((np.arange(len(rows)) @ portions)[shown] / mass[shown], kind="stable")]
    widths = _stripes(np.ma.asarray(as_dense(portions[:, shown]))).filled(0)
    room = widths.max(axis=0) + 0.025 * widths.max(axis=0).sum()
    middles = np.cumsum(room) - room / 2
    height = len(rows) / len(widths)
    ax = new_axes(ax, size=(9, _inches(len(rows)) + 0.8))
    from matplotlib.collections import PolyCollection

    column, stripe = np.nonzero(widths.T)
    x = middles[column, None] + widths[stripe, column, None] * [-0.5, 0.5, 0.5, -0.5]
    gap = 0.08 * (len(rows) <= MOST_NAMES)
    y = (stripe[:, None] + [gap, gap, 1 - gap, 1 - gap]) * height - 0.5
    bars = PolyCollection(list(np.stack([x, y], axis=-1)), facecolor="0.2", lw=0, antialiased=bool(gap))
    ax.vlines(middles, -0.5, len(rows) - 0.5, color="0.85", lw=0.5, zorder=0)
    ax.add_collection(bars)
    ax.set(xlim=(0, room.sum()), ylim=(-0.5, len(rows) - 0.5))
    _name(ax.xaxis, middles, _column_names(X, shown), rotation=90)
    _name_rows(ax.yaxis, X, rows)
    if len(shown) < np.count_nonzero(mass):
        ax.set_xlabel(f"the {len(shown)} commonest of {table.shape[1]} columns")
    _scale_bar(ax, float(f"{widths.max():.0e}"))
    return bars


def _rows_in_order(
    X: Any, order: ArrayLike | None, lineage: Any, layer: str | None, key: str, prepare: str
) -> tuple[Rows, np.ndarray]:
    if is_anndata(X):
        stored = Annotations(X, key)
        rows = stored.cells_of(lineage) if order is None else check_order(order, X.n_obs)
        rows = rows[stored.weights(lineage)[rows] > 0]
        return check_rows(None, stored.expression(rows, layer, prepare)[0], gaps=True), rows
    check_given(order, lineage, layer)
    table = check_rows(None, X, gaps=True)
    rows = check_order(order, table.shape[0])
    return table[rows], rows


def _stripes(values: np.ma.MaskedArray) -> np.ma.MaskedArray:
    if len(values) <= MOST_STRIPES:
        return values
    return np.ma.stack([run.mean(axis=0) for run in np.array_split(values, MOST_STRIPES)])


def _inches(n_names: int) -> float:
    return 1.6 + INCHES_PER_NAME * (max(n_names, 6) if n_names <= MOST_NAMES else MOST_NAMES / 2)


def _column_names(X: Any, columns: np.ndarray) -> list[Any]:
    names = X.var_names if is_anndata(X) else getattr(X, "columns", None)
    return columns.tolist() if names is None else [names[column] for column in columns.tolist()]


def _name(axis: "Axis", ticks: np.ndarray, names: list[Any], rotation: int = 0) -> None:
    """A name is shown as it is spelt: matplotlib would read one with two dollar signs as a formula."""
    step = -(-len(names) // MOST_NAMES)
    labels = [str(name) for name in names[::step]]
    labels = [text if len(text) <= LONGEST_NAME else text[: LONGEST_NAME - 1] + "…" for text in labels]
    axis.set_ticks(ticks[::step], labels, fontsize="small", rotation=rotation, parse_math=False)
    axis.set_tick_params(length=0)


def _name_rows(axis: "Axis", X: Any, rows: np.ndarray, rotation: int = 0) -> None:
    if hasattr(X, "iloc") and len(rows) <= MOST_NAMES:
        _name(axis, np.arange(len(rows)), list(X.index[rows]), rotation)
    else:
        axis.set_label_text("place in the order")
        axis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]


def _scale_bar(ax: "Axes", share: float) -> None:
    above = ax.get_xaxis_transform()
    ax.plot(
        [0, share], [1.02, 1.02], color="0.2", lw=4, solid_capstyle="butt", transform=above, clip_on=False
    )
    ax.text(share, 1.02, f"  {100 * share:g}% of a row", va="center", fontsize="small", transform=above)

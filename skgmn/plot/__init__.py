"""Pictures of an order. They need matplotlib: the extra ``plot``."""

from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.pipeline import Pipeline
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from skgmn._data.hints import check_hints
from skgmn._data.validation import as_frames, check_rows
from skgmn._geometry.components import fit_components

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.collections import LineCollection
    from matplotlib.image import AxesImage
    from matplotlib.lines import Line2D

__all__ = ["confidence", "filmstrip", "path"]


def filmstrip(
    images: Any,
    order: ArrayLike | None = None,
    *,
    n_frames: int = 10,
    cmap: Any = "gray",
    ax: "Axes | None" = None,
) -> "AxesImage":
    """Show frames side by side, taken at even steps along an order.

    Parameters
    ----------
    images : array-like of shape (n, height, width) or (n, height, width, channels)
        With 1, 3 or 4 channels. The frames shown share one scale of brightness.
    order : array-like of int, default=None
        Row numbers, such as ``order_`` or the result of ``walk``. By default, the frames as they stand.
    n_frames : int, default=10
        The most frames to show. Each is labelled with its place in the order.
    cmap : str or Colormap, default="gray"
        The colours of frames that have one channel.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. By default, in a new figure.

    Returns
    -------
    strip : matplotlib.image.AxesImage

    Examples
    --------
    >>> from skgmn import plot
    >>> from skgmn.datasets import load_cockatoo
    >>> strip = plot.filmstrip(load_cockatoo().images, n_frames=4)
    >>> [label.get_text() for label in strip.axes.get_xticklabels()]
    ['0', '93', '186', '279']
    """
    check_scalar(n_frames, "n_frames", Integral, min_val=1)
    images = np.asarray(as_frames(images, "images"))
    if images.ndim not in (3, 4) or images.shape[3:] not in ((), (1,), (3,), (4,)) or not images.size:
        raise ValueError(
            f"images has shape {images.shape}, not (n, height, width) or (n, height, width, channels) with "
            "1, 3 or 4 channels. Reshape flattened frames first, as in X.reshape(-1, height, width)."
        )
    rows = np.arange(len(images)) if order is None else _check_order(order, len(images))
    places = np.linspace(0, len(rows) - 1, min(n_frames, len(rows))).round().astype(int)
    frames = np.atleast_3d(np.hstack(images[rows[places]])).astype(np.float64)
    if frames.shape[2] > 1:  # matplotlib scales grey frames itself, but would clip colours
        known = frames[np.isfinite(frames)]
        low, high = known.min(initial=0), known.max(initial=255 if images.dtype == np.uint8 else 1)
        frames = (frames - low) / (high - low)
    height, width = images.shape[1:3]
    ax = _axes(ax, size=(10, min(10, 10 * height / frames.shape[1]) + 0.7))
    strip = ax.imshow(frames, cmap=cmap, interpolation="antialiased")
    ax.vlines(width * np.arange(1, len(places)) - 0.5, -0.5, height - 0.5, color="white", linewidth=1.5)
    ax.set_xticks(width * (np.arange(len(places)) + 0.5) - 0.5, [str(place) for place in places])
    ax.set_yticks([])
    ax.tick_params(length=0)
    ax.set_frame_on(False)
    return strip


def path(
    X: Any,
    order: ArrayLike,
    *,
    sequences: ArrayLike | None = None,
    cyclic: bool = False,
    ax: "Axes | None" = None,
) -> "LineCollection":
    """Draw an order as a line through the rows, coloured from its beginning to its end.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n, ...)
        Rows or frames. Two columns are drawn as they are, so you can pass an embedding of your own. More are
        projected on their two leading principal components. One is drawn against its place in the order.
    order : array-like of int
        Row numbers, such as ``order_`` or the result of ``walk``.
    sequences : array-like of shape (n,), default=None
        A label for each row of ``X``. Each sequence gets a line of its own.
    cyclic : bool, default=False
        Whether to join each sequence's last row to its first.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. By default, in a new figure.

    Returns
    -------
    links : matplotlib.collections.LineCollection
        A segment for each link, with a value in 0..1. Pass it to ``colorbar`` for a key.

    Examples
    --------
    >>> from skgmn import plot
    >>> from skgmn.datasets import load_mri
    >>> links = plot.path(load_mri().data, range(181))
    >>> len(links.get_segments())
    180
    """
    X = check_rows(None, X)
    n, width = X.shape
    order = _check_order(order, n)
    visits = check_hints(n, sequences=sequences)[order].members()
    ax = _axes(ax)
    from matplotlib.collections import LineCollection

    points = np.zeros((len(order), 2))
    if width > 2:
        coordinates = fit_components(X, 2, np.random.default_rng(0)).project(X)
        labels = ("principal component 1", "principal component 2")
    else:
        coordinates = X.toarray() if sparse.issparse(X) else X
        labels = ("column 0", "column 1" if width == 2 else "place in the order")
    points[:, : coordinates.shape[1]] = coordinates[order]
    segments, shades = [], []
    for places in visits:
        if width == 1:
            points[places, 1] = np.arange(len(places))
        line = points[np.append(places, places[0]) if cyclic else places]
        segments.append(np.stack([line[:-1], line[1:]], axis=1))
        shades.append(np.linspace(0, 1, len(line) - 1))
    links = LineCollection(list(np.concatenate(segments)), array=np.concatenate(shades), clim=(0, 1))
    ax.scatter(points[:, 0], points[:, 1], s=np.clip(3000 / len(points), 0.2, 12), color="0.35", linewidths=0)
    ax.add_collection(links)
    ax.set(xlabel=labels[0], ylabel=labels[1])
    return links


def confidence(model: Any, *, ax: "Axes | None" = None) -> "Line2D":
    """Draw the confidence in each link along a fitted order. Dips mark the links to doubt.

    Parameters
    ----------
    model : GenerativeMarkovOrderer, or a Pipeline that ends in one
        Fitted.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. By default, in a new figure.

    Returns
    -------
    line : matplotlib.lines.Line2D
        Its point ``i`` is the link that leaves ``order_[i]``. It is NaN, which leaves a gap, where a
        sequence ends.

    Examples
    --------
    >>> from skgmn import GenerativeMarkovOrderer, plot
    >>> from skgmn.datasets import load_mri
    >>> line = plot.confidence(GenerativeMarkovOrderer(random_state=0).fit(load_mri().data))
    >>> len(line.get_ydata())
    181
    """
    while isinstance(model, Pipeline):
        model = model[-1]
    if not hasattr(model, "cyclic"):
        raise TypeError(
            f"model must be a fitted GenerativeMarkovOrderer, not {type(model).__name__}. "
            "Of a grid search, pass best_estimator_."
        )
    check_is_fitted(model)
    values = np.array(model.confidence_, np.float64)
    if not model.cyclic:
        restarts = np.diff(model.position_[model.order_], append=0) <= 0
        values[restarts & (values == 0)] = np.nan
    ax = _axes(ax, size=(8, 2.5))
    (line,) = ax.plot(values, drawstyle="steps-mid", linewidth=1)
    ax.fill_between(np.arange(len(values)), values, step="mid", color=line.get_color(), alpha=0.2, lw=0)
    ax.set(xlabel="place in the order", ylabel="confidence in the next link", ylim=(0, 1.05))
    return line


def _check_order(order: Any, n_rows: int) -> np.ndarray:
    rows = np.asarray(order)
    integers = rows.ndim == 1 and rows.size and rows.dtype.kind in "iu"
    if not integers or rows.min() < 0 or rows.max() >= n_rows:
        raise ValueError(
            f"order must hold row numbers from 0 to {n_rows - 1}, as order_ does. "
            "To draw positions, pass np.argsort(position)."
        )
    return rows


def _axes(ax: "Axes | None", size: tuple[float, float] | None = None) -> "Axes":
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("skgmn.plot needs the extra skgmn[plot]: pip install matplotlib") from error
    return pyplot.subplots(figsize=size, layout="constrained")[1]

"""Frames side by side."""

import os
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_scalar

from skgmn._data.validation import as_frames
from skgmn._files.image import read_pixels, read_shape
from skgmn._files.pixels import conformed, shrunk, typical_shape, viewable
from skgmn.plot._canvas import check_order, fitted_orderer, links, new_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.image import AxesImage

SIDE = 320
"""A file is shown with no more pixels than a square of this side."""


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
    images : array-like of shape (n, height, width) or (n, height, width, channels), or list of files
        With 1, 3 or 4 channels. The frames shown share one scale of brightness. Only those are read.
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
    images = _check_images(images)
    rows = np.arange(len(images)) if order is None else check_order(order, len(images))
    places = np.linspace(0, len(rows) - 1, min(n_frames, len(rows))).round().astype(int)
    return _contact_sheet(images, rows[None, places], [str(place) for place in places], cmap, ax)


def joins(
    images: Any, model: Any, *, n_joins: int = 5, cmap: Any = "gray", ax: "Axes | None" = None
) -> "AxesImage":
    """Show the two frames of each of the most doubtful links, one above the other, the worst first.

    Parameters
    ----------
    images : array-like of shape (n, height, width) or (n, height, width, channels), or list of files
        A picture for each fitted row, as for `filmstrip`.
    model : GenerativeMarkovOrderer, or a Pipeline that ends in one
        Fitted.
    n_joins : int, default=5
        The most links to show. Each is labelled with its places in the order, and its confidence.
    cmap : str or Colormap, default="gray"
        The colours of frames that have one channel.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. By default, in a new figure.

    Returns
    -------
    sheet : matplotlib.image.AxesImage

    Examples
    --------
    >>> from skgmn import GenerativeMarkovOrderer, plot
    >>> from skgmn.datasets import load_mri
    >>> slices = load_mri().images[:40]
    >>> sheet = plot.joins(slices, GenerativeMarkovOrderer(random_state=0).fit(slices), n_joins=3)
    >>> len(sheet.axes.get_xticklabels())
    3
    """
    check_scalar(n_joins, "n_joins", Integral, min_val=1)
    images = _check_images(images)
    model = fitted_orderer(model)
    order = model.order_
    (entered, values) = links(model)
    if len(images) != len(order):
        raise ValueError(f"images holds {len(images)} pictures, but model was fitted on {len(order)} rows.")
    places = np.argsort(values, kind="stable")[: min(n_joins, np.isfinite(values).sum())]
    if not len(places):
        raise ValueError("The order has no link to show: none of its sequences has two rows.")
    following = entered[places]
    captions = [f"{a} to {b}\nconfidence {values[a]:.2f}" for a, b in zip(places, following, strict=True)]
    sheet = _contact_sheet(images, order[[places, following]], captions, cmap, ax)
    height = len(np.asarray(sheet.get_array()))
    sheet.axes.set_yticks(height * np.array([0.25, 0.75]) - 0.5, ["before", "after"])
    return sheet


def _check_images(images: Any) -> np.ndarray:
    """An array of frames, or a 1-D array of files."""
    if isinstance(images, str | os.PathLike):
        raise TypeError("images is one path. For a folder, pass sorted(Path(folder).glob('*.png')).")
    if hasattr(images, "__len__") and isinstance(next(iter(images), None), str | os.PathLike):
        return np.array(list(images), object)
    images = np.asarray(as_frames(images, "images"))
    if images.ndim not in (3, 4) or images.shape[3:] not in ((), (1,), (3,), (4,)) or not images.size:
        raise ValueError(
            f"images has shape {images.shape}, not (n, height, width) or (n, height, width, channels) with "
            "1, 3 or 4 channels. Reshape flattened frames first, as in X.reshape(-1, height, width)."
        )
    return images


def _read(files: np.ndarray) -> np.ndarray:
    shape = shrunk(typical_shape([read_shape(file, "A file of images") for file in files]), SIDE)
    frames = np.array([conformed(read_pixels(f, "A file of images", shape[:2]), shape, f) for f in files])
    if shape[2] in (1, 3):
        return frames
    return np.array([viewable(stains, (frames.min(), frames.max())) for stains in frames])


def _pixels(images: np.ndarray) -> np.ndarray:
    """Frames or files as (n, height, width, channels) values that matplotlib shows on one scale."""
    if images.ndim == 1:
        images = _read(images)
    frames = images.reshape(*images.shape[:3], -1).astype(np.float64)
    if frames.shape[3] > 1:  # matplotlib scales grey frames itself, but would clip colours
        known = frames[np.isfinite(frames)]
        low = known.min(initial=0)
        high = known.max(initial=255 if images.dtype == np.uint8 else 1)
        frames = (frames - low) / (high - low)
    return frames


def _contact_sheet(
    images: np.ndarray, rows: np.ndarray, captions: list[str], cmap: Any, ax: "Axes | None"
) -> "AxesImage":
    """Lay out the frames as their numbers lie in the 2-D ``rows``, with a caption under each column."""
    frames = _pixels(images[rows.ravel()])
    (down, across) = rows.shape
    (height, width) = frames.shape[1:3]
    pixels = np.vstack([np.hstack(list(line)) for line in np.split(frames, down)])
    ax = new_axes(ax, size=(10, min(10, 10 * pixels.shape[0] / pixels.shape[1]) + 0.7))
    sheet = ax.imshow(pixels, cmap=cmap, interpolation="antialiased")
    ax.vlines(width * np.arange(1, across) - 0.5, -0.5, down * height - 0.5, color="white", lw=1.5 * down**2)
    ax.hlines(height * np.arange(1, down) - 0.5, -0.5, across * width - 0.5, color="white", lw=1)
    ax.set_xticks(width * (np.arange(across) + 0.5) - 0.5, captions)
    ax.set_yticks([])
    ax.tick_params(length=0)
    ax.set_frame_on(False)
    return sheet

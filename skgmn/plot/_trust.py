"""How far to believe an order, along its length."""

from typing import TYPE_CHECKING, Any

import numpy as np

from skgmn.plot._canvas import fitted_orderer, links, new_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.collections import PolyCollection
    from matplotlib.lines import Line2D

MOST_BARS = 2000
"""More rows than this are drawn at even steps: a figure has no more pixels across."""


def confidence(model: Any, *, key: str = "skgmn", ax: "Axes | None" = None) -> "Line2D":
    """Draw the confidence in each link along a fitted order. Dips mark the links to doubt.

    Parameters
    ----------
    model : GenerativeMarkovOrderer, a Pipeline that ends in one, or AnnData
        Fitted.
    key : str, default="skgmn"
        For an AnnData, the ``key_added`` of `skgmn.pseudotime`.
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
    values = links(fitted_orderer(model, key))[1]
    ax = new_axes(ax, size=(8, 2.5))
    (line,) = ax.plot(values, drawstyle="steps-mid", linewidth=1)
    ax.fill_between(np.arange(len(values)), values, step="mid", color=line.get_color(), alpha=0.2, lw=0)
    ax.set(xlabel="place in the order", ylabel="confidence in the next link", ylim=(0, 1.05))
    return line


def intervals(model: Any, *, key: str = "skgmn", ax: "Axes | None" = None) -> "PolyCollection":
    """Draw each row's position with its 90% interval. Where the band is wide, the order is a guess.

    Parameters
    ----------
    model : GenerativeMarkovOrderer, a Pipeline that ends in one, or AnnData
        Fitted.
    key : str, default="skgmn"
        For an AnnData, the ``key_added`` of `skgmn.pseudotime`.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. By default, in a new figure.

    Returns
    -------
    bars : matplotlib.collections.PolyCollection
        A bar for each row along ``order_``, and then a second for each interval that wraps round a loop.

    Examples
    --------
    >>> from skgmn import GenerativeMarkovOrderer, plot
    >>> from skgmn.datasets import load_mri
    >>> bars = plot.intervals(GenerativeMarkovOrderer(random_state=0).fit(load_mri().data[:40]))
    >>> len(bars.get_paths())
    40
    """
    model = fitted_orderer(model, key)
    step = -(-len(model.order_) // MOST_BARS)
    places = np.arange(0, len(model.order_), step)
    rows = model.order_[places]
    position = model.position_[rows]
    (low, high) = model.position_interval_[rows].T
    ax = new_axes(ax, size=(6, 3.6))
    from matplotlib.collections import PolyCollection

    wraps = low > high
    left = np.r_[places, places[wraps]] - step / 2
    low = np.r_[low, np.zeros(wraps.sum())]
    high = np.r_[np.where(wraps, 1, high), high[wraps]]
    corners = np.stack([np.c_[left, left + step, left + step, left], np.c_[low, low, high, high]], axis=-1)
    breaks = np.flatnonzero(np.diff(position) < 0) + 1
    (line,) = ax.plot(np.insert(places * 1.0, breaks, np.nan), np.insert(position, breaks, np.nan), lw=1)
    bars = PolyCollection(list(corners), facecolor=line.get_color(), alpha=0.3, lw=0, antialiased=False)
    ax.add_collection(bars)
    ax.set(xlabel="place in the order", ylabel="position, with its 90% interval", ylim=(-0.02, 1.02))
    ax.set_title(f"reliability {model.reliability_:.2f}", loc="left", fontsize="medium")
    return bars

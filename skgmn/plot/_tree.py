"""A picture of the branches."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from skgmn._analysis.annotations import Annotations
from skgmn._ordering.branches import ancestry, tips_of
from skgmn.plot._canvas import fitted_orderer, new_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.collections import PathCollection

MOST_DOTS = 20_000
"""More would hide each other. They are taken at even steps along the order."""


def tree(
    model: Any,
    color: ArrayLike | str | None = None,
    *,
    key: str = "skgmn",
    cmap: Any = None,
    ax: "Axes | None" = None,
) -> "PathCollection":
    """Draw each row on its branch, with pseudotime from left to right and a lane for each tip.

    A row whose fate is open lies between the lanes of the tips that it may lead to.

    Parameters
    ----------
    model : fitted GenerativeMarkovOrderer, a pipeline that ends in one, or AnnData
    color : array-like of shape (n_samples,), default=None
        Numbers, such as a gene's expression, or labels, which get a legend. By default, the branches.
        For an AnnData, also the name of a gene or of a column of ``obs``.
    key : str, default="skgmn"
        For an AnnData, the ``key_added`` of `skgmn.pseudotime`.
    cmap : str or Colormap, default=None
    ax : matplotlib Axes, default=None

    Returns
    -------
    PathCollection
        The dots, in the order of ``order_``.
    """
    import pandas as pd
    from matplotlib.lines import Line2D

    model = fitted_orderer(model, key)
    parents = model.branch_parents_
    n = len(model.position_)
    rows = model.order_[:: 1 + (len(model.order_) - 1) // MOST_DOTS]
    if isinstance(color, str) and isinstance(model, Annotations):
        color = model.column(color, rows)
    values = pd.Series(model.branch_ if color is None else color)
    if len(values) != n:
        raise ValueError(f"color must have one entry for each of the {n} fitted rows, but has {len(values)}.")
    x = model.position_[rows]
    branches = model.branch_[rows]
    ways = ancestry(parents)
    tips = ways[tips_of(parents)]
    lanes = np.argsort(np.lexsort(~tips.T[::-1]))  # tips that share a way lie side by side
    y = model.fate_proba_[rows] @ lanes

    ax = new_axes(ax, (7, 2 + len(tips) / 3))
    forks = np.array([x[(ways[branch])[branches]].max(initial=0) for branch in range(len(parents))])
    heights = [
        np.median(y[own]) if (own := branches == b).any() else lanes[tips[:, b]].mean()
        for b in range(len(parents))
    ]
    for branch, parent in enumerate(parents):
        begin, height = (forks[parent], heights[parent]) if parent >= 0 else (0, heights[branch])
        ax.plot([begin, begin, forks[branch]], [height, heights[branch], heights[branch]], color="0.25", lw=1)

    y = y + np.random.default_rng(0).uniform(-0.2, 0.2, len(y))
    style: dict[str, Any] = {"s": np.clip(8000 / len(x), 1, 16), "linewidths": 0}
    if color is not None and values.dtype.kind in "iuf":
        dots = ax.scatter(x, y, c=values.to_numpy(float, na_value=np.nan)[rows], cmap=cmap, **style)
    else:
        labels = pd.Categorical(values)
        size = 10 if len(labels.categories) <= 10 else max(20, len(labels.categories))
        codes = np.where(labels.codes < 0, np.nan, labels.codes)[rows]
        dots = ax.scatter(
            x, y, c=codes, cmap=cmap or f"tab{min(size, 20)}", vmin=-0.5, vmax=size - 0.5, **style
        )
        marks = [
            Line2D([], [], ls="", marker="o", color=dots.to_rgba(np.array([i]))[0])
            for i in range(len(labels.categories))
        ]
        title = "branch" if color is None else None
        legend = ax.legend(
            marks,
            map(str, labels.categories),
            title=title,
            loc="center left",
            bbox_to_anchor=(1, 0.5),
            frameon=False,
        )
        for text in legend.get_texts():
            text.set_parse_math(False)
    numbers = tips_of(parents).astype(str).tolist()
    names = [str(name) for name in model.tip_names_]
    ax.set_yticks(lanes, [f"tip {name}" for name in names] if names == numbers else names, parse_math=False)
    ax.set(xlabel="pseudotime", ylim=(len(tips) - 0.5, -0.5))
    return dots

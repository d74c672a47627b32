"""The report's still figures, which need no script."""

import io
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from skgmn import plot
from skgmn.cli._report.columns import Overview, evenly
from skgmn.cli._report.pictures import data_url
from skgmn.cli._result import Outcome

MAP_ROWS = 2000
"""The most rows that the matrix of distances is drawn from."""

STYLE: Any = {"svg.fonttype": "none", "text.parse_math": False, "svg.hashsalt": "skgmn", "font.size": 9}
"""The browser sets the text, so that names show in any script, and a dollar sign is no formula."""


def figure(draw: Callable[[Any], Any], height: float) -> str:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        canvas = Figure((10, height), layout="constrained")
        ax = canvas.subplots()
        draw(ax)
        for collection in ax.collections:  # a mark for each of 100,000 cells would make the page huge
            collection.set_rasterized(True)
        canvas.savefig(content := io.BytesIO(), format="svg", dpi=150, metadata={"Date": None})
    return data_url(content.getvalue(), "svg+xml")


def table_figures(result: Outcome, overview: Overview | None) -> list[tuple[str, str]]:
    """Pictures of a table's order, each with its caption. A matrix of distances has no ``overview``."""
    model = result.model
    if overview is None:
        rows = evenly(model.order_, MAP_ROWS)

        def draw(ax: Any) -> None:
            ax.figure.colorbar(ax.imshow(result.X[np.ix_(rows, rows)], cmap="viridis_r"), label="distance")
            ax.set(xlabel="place in the order", ylabel="place in the order")

        caption = "The distances, in order. In a good order they grow away from the diagonal."
        return [(caption, figure(draw, 5))]
    figures = []
    if len(model.branch_parents_) > 1:
        figures.append(("The tree, from its root.", figure(lambda ax: plot.tree(model, ax=ax), 4)))
    names = [_short(result.source.names[row]) for row in overview.rows]
    frame = pd.DataFrame(overview.values, names, list(map(_short, overview.labels)))
    height = 2 + 0.13 * min(frame.shape[1], 40)
    heatmap = figure(lambda ax: plot.heatmap(frame, np.arange(len(frame)), ax=ax), height)
    return [*figures, ("The columns that change most along the order. Red is high, blue is low.", heatmap)]


def _short(name: str) -> str:
    """A label that leaves room for the picture, and that XML can hold."""
    printable = "".join(letter if letter.isprintable() else " " for letter in name)
    return printable if len(printable) <= 24 else printable[:23] + "…"

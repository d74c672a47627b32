"""The HTML report: one file, with its pictures inside."""

import base64
import io
import warnings
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import jinja2
import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from PIL import Image
from scipy import sparse

import skgmn
from skgmn import plot
from skgmn._data.preparation import most_variable, prepare_cells
from skgmn._files.h5ad import variable_genes
from skgmn._files.pixels import full_scale, viewable
from skgmn._files.samples import Samples
from skgmn._files.source import Frames
from skgmn.cli._result import DOUBTFUL, Outcome

STRIP = 24  # the most frames to a strip
SEQUENCES = 12  # the most strips
JOINS = 6  # the most joins
GALLERY = 24  # the most photos to a class
TABLE_ROWS = 200  # the most lines of the table
MAP_ROWS = 2000  # the most rows that the heat map is drawn from
MAP_COLUMNS = 60  # the most columns that it chooses among

THUMBNAIL = (360, 360)

STYLE: Any = {"svg.fonttype": "none", "text.parse_math": False, "svg.hashsalt": "skgmn", "font.size": 9}
"""The browser sets the text, so that names show in any script, and a dollar sign is no formula."""


def write_order_report(path: Path, result: Outcome, flags: SimpleNamespace) -> None:
    source = result.source
    model = result.model
    joins = result.joins[:JOINS]
    page: dict[str, Any] = {"strips": [], "figures": [], "pictures": {}}
    if isinstance(source, Frames):
        page["strips"] = _strips(model)
        rows = [row for strip in page["strips"] for _, row in strip["frames"]]
        page["pictures"] = _thumbnails(source, rows + [row for j in joins for row in j.rows], result.extent)
    else:
        page["figures"] = _table_figures(result, source)
    grade, verdict = result.verdict()
    _render(
        path,
        "order.html",
        flags,
        title=flags.path.resolve().name,
        grade=grade,
        verdict=verdict,
        findings=result.findings(),
        notes=result.notes,
        on_joins=result.on_joins(),
        joins=[
            {**join._asdict(), "doubtful": join.confidence < DOUBTFUL, "changes": _changes(result, join.rows)}
            for join in joins
        ],
        names=source.names,
        intervals=_figure(lambda ax: plot.intervals(model, ax=ax), 3),
        confidence=_figure(lambda ax: plot.confidence(model, ax=ax), 2.6) if result.joins else None,
        table=_excerpt(result.table.iloc[:, : 2 + result.rows.shape[1]]),
        n_rows=len(result.table),
        used={"method used": model.method_, "metric used": model.metric_},
        **page,
    )


def write_class_report(
    path: Path,
    table: pd.DataFrame,
    examples: Frames | None,
    classes: np.ndarray,
    photos: Frames,
    summary: list[str],
    flags: SimpleNamespace,
) -> None:
    groups = []
    for label in [*sorted({*classes, *table["label"]} - {flags.unknown_label}), flags.unknown_label]:
        given = np.flatnonzero(classes == label)[:4].tolist()
        members = table[table["label"] == label].sort_values("familiarity")
        shown = members.head(GALLERY)
        pictures = _thumbnails(photos, shown.index.tolist())
        groups.append(
            {
                "label": label,
                "n": len(members),
                "examples": [] if examples is None else _thumbnails(examples, given).values(),
                "photos": [{**photo, "picture": pictures[row]} for row, photo in shown.iterrows()],
            }
        )
    title = flags.photos.resolve().name
    _render(path, "classify.html", flags, title=title, summary=summary, groups=groups, used={})


def _render(path: Path, template: str, flags: SimpleNamespace, **page: Any) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("skgmn.cli"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    settings = {
        name.replace("_", "-"): ", ".join(value) if isinstance(value, list) else value
        for name, value in vars(flags).items()
        if value is not None and name not in ("force", "quiet", "report", "output")
    }
    text = environment.get_template(template).render(settings=settings, version=skgmn.__version__, **page)
    path.write_text(text, "utf-8", errors="backslashreplace")


def _strips(model: Any) -> list[dict[str, Any]]:
    """For each sequence, frames at even steps along it, with their places."""
    labels = model.labels_[model.order_]
    strips = []
    kept = sorted(set(labels), key=lambda label: (label < 0, label))
    for label in kept[:SEQUENCES] + [label for label in kept[SEQUENCES:] if label < 0]:
        rows = model.order_[labels == label]
        n_shown = min(len(rows), STRIP if len(kept) == 1 else STRIP // 2)
        places = np.linspace(0, len(rows) - 1, n_shown).round().astype(int)
        title = "Strays" if label < 0 else f"Sequence {label}" if len(kept) > 1 else ""
        strips.append(
            {"title": title, "n": len(rows), "frames": list(zip(places, rows[places], strict=True))}
        )
    return strips


def _thumbnails(source: Frames, rows: list[int], extent: tuple[float, float] | None = None) -> dict[int, str]:
    """Small JPEGs. Deep pictures are shown over ``extent``, the range of the shrunk frames, or their own."""
    thumbnails = {}
    rows = sorted(set(rows))
    for row, pixels in zip(rows, source.pixels(rows), strict=True):
        white = full_scale(pixels.dtype)
        low, high = (white * end for end in extent) if extent else (float(pixels.min()), float(pixels.max()))
        picture = Image.fromarray(viewable(pixels, (0, 255) if pixels.dtype == np.uint8 else (low, high)))
        picture.thumbnail(THUMBNAIL)
        picture.save(content := io.BytesIO(), "JPEG", quality=82)
        thumbnails[row] = _embedded(content, "jpeg")
    return thumbnails


def _figure(draw: Callable[[Any], Any], height: float) -> str:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure = Figure((10, height), layout="constrained")
        ax = figure.subplots()
        draw(ax)
        for collection in ax.collections:  # a mark for each of 100,000 cells would make the page huge
            collection.set_rasterized(True)
        figure.savefig(content := io.BytesIO(), format="svg", dpi=150, metadata={"Date": None})
    return _embedded(content, "svg+xml")


def _embedded(content: io.BytesIO, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content.getvalue()).decode()}"


def _table_figures(result: Outcome, source: Samples) -> list[tuple[str, str]]:
    """Pictures of a table's order, each with its caption."""
    model = result.model
    X = result.X
    labels = result.feature_names
    figures = []
    rows = model.order_[np.linspace(0, len(model.order_) - 1, min(MAP_ROWS, len(model.order_))).astype(int)]
    if model.metric == "precomputed":

        def draw(ax: Any) -> None:
            ax.figure.colorbar(ax.imshow(X[np.ix_(rows, rows)], cmap="viridis_r"), label="distance")
            ax.set(xlabel="place in the order", ylabel="place in the order")

        return [
            ("The distances, in order. In a good order they grow away from the diagonal.", _figure(draw, 5))
        ]
    if model.method_ == "tree":
        figures.append(("The tree, from its root.", _figure(lambda ax: plot.tree(model, ax=ax), 4)))
    if source.place.startswith("obsm") and source.adata.X is not None:  # genes say more than components do
        X, genes, _ = prepare_cells(source.adata.X[rows], variable=variable_genes(source.adata, "X"))
        labels = list(source.adata.var_names[genes])
    else:
        X = X[rows]
    columns = most_variable(X, MAP_COLUMNS)
    values = X[:, columns].toarray() if sparse.issparse(X) else X[:, columns]
    frame = pd.DataFrame(
        values, [_short(source.names[r]) for r in rows], [_short(labels[c]) for c in columns]
    )
    height = 2 + 0.13 * min(len(columns), 40)
    heatmap = _figure(lambda ax: plot.heatmap(frame, np.arange(len(frame)), ax=ax), height)
    return [*figures, ("The columns that change most along the order. Red is high, blue is low.", heatmap)]


def _short(name: str) -> str:
    """A label that leaves room for the picture, and that XML can hold."""
    printable = "".join(letter if letter.isprintable() else " " for letter in name)
    return printable if len(printable) <= 24 else printable[:23] + "…"


def _changes(result: Outcome, rows: tuple[int, int]) -> list[tuple[str, str, str]]:
    """The columns in which two rows differ most, with the values that the input has."""
    source = result.source
    if isinstance(source, Frames) or result.model.metric == "precomputed":
        return []
    prepared, typed = (
        X[list(rows)].toarray() if sparse.issparse(X) else X[list(rows)] for X in (result.X, source.data)
    )
    widest = np.argsort(-np.nan_to_num(np.abs(np.diff(prepared.astype(float), axis=0)[0])))[:4]
    labels = [result.feature_names[column] for column in widest]
    return [(label, *map(_cell, typed[:, source.feature_names.index(label)])) for label in labels]  # type: ignore[misc]


def _excerpt(table: pd.DataFrame) -> dict[str, Any]:
    cells = table.head(TABLE_ROWS).itertuples(index=False, name=None)
    return {"labels": list(table.columns), "rows": [[_cell(cell) for cell in row] for row in cells]}


def _cell(value: Any) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, float | np.floating):
        return f"{value:.3g}" if -10 < value < 10 else f"{value:.6g}"
    return str(value).removesuffix(" 00:00:00")

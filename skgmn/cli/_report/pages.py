"""The two pages: on an order, and on sorted photos."""

import base64
import hashlib
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import jinja2
import numpy as np
import pandas as pd

import skgmn
from skgmn import plot
from skgmn._files.samples import Samples
from skgmn._files.source import Frames
from skgmn.cli._report import columns, pictures, player
from skgmn.cli._report.figures import figure, table_figures
from skgmn.cli._report.rerun import command_again
from skgmn.cli._result import Outcome
from skgmn.cli._verdicts import VERDICTS
from skgmn.plot._canvas import links

STILLS = 24  # the most frames shown with scripts off
TABLE_ROWS = 200  # the most lines of the table
GALLERY = 24  # the photos of a class that show at once
GALLERY_PHOTOS = 1200  # the most photos of all classes
GALLERY_SIDE = 200
EXAMPLES = 4  # the most examples shown of a class

SCRIPTS = {
    "order.html": ("saving.js", "edits.js", "views.js", "strip.js", "player.js", "tools.js"),
    "classify.html": ("saving.js", "labels.js"),
}
"""The files of each page's one script. Each uses only those before it."""


def write_order_report(path: Path, result: Outcome, flags: SimpleNamespace) -> None:
    source = result.source
    model = result.model
    asked = player.worth_dating(result, flags)
    places = player.shown_places(result, [one.row for one in asked])
    items = np.searchsorted(places, np.argsort(model.order_))
    data = player.player_data(result, places, flags)
    if isinstance(source, Frames):
        page = _on_frames(result, source, data)
    else:
        page = _on_samples(result, source, model.order_[places], data)
    excerpt = result.table.iloc[:TABLE_ROWS, : 2 + result.rows.shape[1]]
    _render(
        path,
        "order.html",
        flags,
        title=flags.path.resolve().name,
        verdict=result.verdict,
        verdicts=VERDICTS,
        findings=[*result.findings(), result.on_joins()],
        notes=result.notes,
        suggestions=[(items[one.row], one.reason(source.names)) for one in asked],
        intervals=figure(lambda ax: plot.intervals(model, ax=ax), 3),
        confidence=figure(lambda ax: plot.confidence(model, ax=ax), 2.6) if _has_links(data) else None,
        labels=list(excerpt.columns),
        lines=[list(map(columns.cell_text, line)) for line in excerpt.itertuples(index=False, name=None)],
        n_rows=len(result.table),
        used={"method used": model.method_, "metric used": model.metric_},
        **page,
    )


def _has_links(data: dict[str, Any]) -> bool:
    return max(data["confidence"] or [-1]) >= 0


def _on_frames(result: Outcome, source: Frames, data: dict[str, Any]) -> dict[str, Any]:
    order = result.model.order_
    contrast = pictures.Contrast.of(result.X)
    thumbnails = pictures.thumbnails(source, order.tolist(), contrast)
    following, confidence = links(result.model)
    frames = {
        "frames": [thumbnails[row] for row in order.tolist()],
        "dimming": contrast.dimming[order].round(2).tolist(),
        "side": pictures.side_view(result.X, order, contrast),
        "rate": float(getattr(source, "whole", source).rate),
    }
    return {
        "data": data | frames,
        "stills": columns.evenly(np.arange(len(order)), STILLS).tolist(),
        "joins": [(p, following[p], confidence[p]) for p in player.joins_to_check(result)[: player.JOINS]],
        "figures": [],
    }


def _on_samples(result: Outcome, source: Samples, rows: np.ndarray, data: dict[str, Any]) -> dict[str, Any]:
    overview = columns.overview_of(result, source)
    values = {
        "frames": None,
        "columns": [] if overview is None else columns.hover_values(source, overview, rows),
        "labels": columns.hover_labels(source, rows),
    }
    return {"data": data | values, "stills": [], "joins": [], "figures": table_figures(result, overview)}


def write_class_report(
    path: Path,
    table: pd.DataFrame,
    examples: Frames | None,
    classes: np.ndarray,
    photos: Frames,
    summary: list[str],
    flags: SimpleNamespace,
) -> None:
    labels = [*sorted({*classes, *table["label"].dropna()} - {flags.unknown_label}), flags.unknown_label]
    by_doubt = table.sort_values("familiarity", kind="stable")
    shown = by_doubt.groupby("label").head(max(GALLERY, GALLERY_PHOTOS // len(labels)))
    thumbnails = pictures.thumbnails(photos, shown.index.tolist(), largest=GALLERY_SIDE)
    groups = []
    for label in labels:
        given = np.flatnonzero(classes == label)[:EXAMPLES].tolist()
        own = {} if examples is None else pictures.thumbnails(examples, given, largest=GALLERY_SIDE)
        members = shown[shown["label"] == label]
        groups.append(
            {
                "label": label,
                "n": int((table["label"] == label).sum()),
                "examples": list(own.values()),
                "photos": [{**photo, "picture": thumbnails[row]} for row, photo in members.iterrows()],
            }
        )
    _render(
        path,
        "classify.html",
        flags,
        title=flags.photos.resolve().name,
        summary=summary,
        groups=groups,
        at_once=GALLERY,
        used={},
        data={"command": command_again("classify", flags) + " --labels"},
    )


def _render(path: Path, template: str, flags: SimpleNamespace, **page: Any) -> None:
    loader = jinja2.PackageLoader("skgmn.cli")
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    files = [loader.get_source(environment, name)[0] for name in SCRIPTS[template]]
    script = "\n".join(['"use strict";', *(line for file in files for line in file.splitlines())])
    settings = {
        name.replace("_", "-"): ", ".join(value) if isinstance(value, list) else value
        for name, value in vars(flags).items()
        if value is not None and name not in ("force", "quiet", "report", "output")
    }
    text = environment.get_template(template).render(
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        settings=settings,
        version=skgmn.__version__,
        **page,
    )
    path.write_text(text, "utf-8", errors="backslashreplace")

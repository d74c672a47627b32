"""``skgmn order``: read, prepare, fit, write."""

import dataclasses
from fractions import Fraction
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from skgmn._common.progress import progress
from skgmn._data.preparation import are_distances, prepare_table
from skgmn._files import h5ad, tiff, video
from skgmn._files.copies import write_copies
from skgmn._files.errors import counted, listed
from skgmn._files.reading import open_source
from skgmn._files.source import Frames, Table
from skgmn._files.table import Layout
from skgmn.cli import _outputs
from skgmn.cli._hints import gather, hint_columns
from skgmn.cli._targets import Targets
from skgmn.cli._terminal import in_flags, noting_warnings, say, verbosity

if TYPE_CHECKING:
    from skgmn.cli._result import Ordered

FOR_FRAMES = ("text", "workbook", "folder", "stack", "video")
FOR_TABLES = ("text", "workbook", "h5ad")


def run(flags: SimpleNamespace) -> None:
    verbose = verbosity(flags.quiet)
    notes = list[str]()
    params = _parameters(flags, verbose)
    targets = Targets(flags.output, flags.report, FOR_FRAMES + FOR_TABLES, flags.force)
    targets.protect([flags.path, *([flags.hints] if flags.hints else [])])
    with noting_warnings(notes, lambda warning: _reworded(warning, result)):
        source = _open(flags, verbose)
        if isinstance(source, Frames):
            targets.allow(FOR_FRAMES)
            targets.protect_pictures(source)
            targets.check(source)
        else:
            targets.allow(FOR_TABLES)
            targets.check()
        result = _fit(source, flags, params, verbose)
    result.notes = [in_flags(note) for note in source.notes + notes]
    with targets.writing() as drafts:
        # A workbook and the report come last, so that they can say what the others dropped.
        for draft, kind in sorted(drafts, key=lambda pair: pair[1] in ("workbook", "report")):
            _write(draft, kind, result, flags, verbose)
    _outputs.print_table(flags.output, result.table)
    if not flags.quiet:
        for line in result.summary() + [f"Wrote {target.name}" for target in targets]:
            say(line)


def _parameters(flags: SimpleNamespace, verbose: int) -> dict[str, Any]:
    params = {name: getattr(flags, name) for name in ("method", "metric", "cyclic", "strict_times", "device")}
    for name in ("n_sequences", "n_components", "max_iter"):
        value = getattr(flags, name)
        if value != "auto" and not (value.isdecimal() and int(value) > 0):
            raise ValueError(f"--{name.replace('_', '-')} must be a positive number or auto, not {value!r}.")
        params[name] = value if value == "auto" else int(value)
    return params | {"random_state": flags.seed, "n_jobs": flags.n_jobs, "verbose": verbose}


def _open(flags: SimpleNamespace, verbose: int) -> Frames | Table:
    given = {field.name: getattr(flags, field.name) for field in dataclasses.fields(Layout)}
    given = {name: value for name, value in given.items() if value is not None}
    given["hints"] = hint_columns(flags)
    series = flags.series or ("all" if flags.sequences == "series" else None)
    return open_source(flags.path, Layout(**given), series, flags.use_rep, flags.layer, verbose)


def _fit(source: Frames | Table, flags: SimpleNamespace, params: dict[str, Any], verbose: int) -> "Ordered":
    if isinstance(source, Frames):
        hints = _frame_hints(source, flags)  # a mistake in them shows before the long read
        X = source.shrink(flags.size, verbose)
        labels = list[str]()
        done = None
        hints = {name: None if hint is None else hint[: len(X)] for name, hint in hints.items()}
    else:
        hints = gather(flags, source.names, source.places, source.columns.loc[source.places])
        X, labels, done = _prepared(source, flags, params)
    if X.shape[0] < 2:
        raise ValueError(f"{flags.path} holds fewer than two rows or pictures, so there is nothing to order.")
    if verbose:
        say(f"Ordering {X.shape[0]:,} rows. The first run after installing also compiles the search.")
    from skgmn import GenerativeMarkovOrderer
    from skgmn._pseudotime import row_results
    from skgmn.cli._result import Ordered

    model = GenerativeMarkovOrderer(**params).fit(X, **hints)
    cells = isinstance(source, Table) and source.adata is not None
    return Ordered(source, X, labels, done, model, hints, row_results(model, X, hints, cells))


def _frame_hints(source: Frames, flags: SimpleNamespace) -> dict[str, Any]:
    rows = np.arange(len(source.names))
    if "folder" in source.columns and not flags.sequences and len(set(source.columns["folder"])) > 1:
        source.notes.append(
            "Subfolders were read as one set. To order each by itself, give --sequences folder."
        )
    return gather(flags, source.names, rows, pd.DataFrame(source.columns, index=rows))


def _prepared(
    table: Table, flags: SimpleNamespace, params: dict[str, Any]
) -> tuple[Any, list[str], str | None]:
    """The rows to fit, their columns' labels, and what was done. A matrix of distances changes ``params``."""
    X = table.data
    labels = table.feature_names
    how = flags.prepare
    if table.adata is not None:
        from skgmn._pseudotime import prepare_rows

        X, genes, done = prepare_rows(table.adata, X, table.place, how, flags.metric)
        labels = [labels[gene] for gene in genes]
    elif how == "auto" and flags.metric == "auto" and are_distances(X):
        params["metric"] = "precomputed"
        done = "A square, symmetric table: took it as distances between the rows."
        X = (X + X.T) / 2
    else:
        X, done = prepare_table(
            X, "none" if how == "auto" and flags.metric not in ("auto", "euclidean") else how
        )
    if params["metric"] != "precomputed":
        table.notes.append(f"Ordered by {counted(len(labels), 'column')}: {listed(labels)}.")
    if done:
        table.notes.append(done + " To stop that, give --prepare none." * (how == "auto"))
    return X, labels, done


def _reworded(warning: UserWarning, result: "Ordered") -> str | None:
    """The orderer advises on steps to put in front. Those are flags here, and may have been taken already."""
    from skgmn._data.advice import RawCountsWarning, SwampingColumnWarning

    if not isinstance(warning, SwampingColumnWarning | RawCountsWarning):
        return str(warning)
    if result.prepared or isinstance(result.source, Frames):
        return None
    if isinstance(warning, RawCountsWarning):
        return (
            "The table looks like raw counts whose row totals differ widely, which distances will mostly "
            "reflect. Unless that is meant, give --prepare counts."
        )
    return (
        f"Column {result.feature_names[warning.column]!r} varies so much more than the rest that it swamps "
        "them. Unless that is meant, give --prepare standardize."
    )


def _write(path: Path, kind: str, result: "Ordered", flags: SimpleNamespace, verbose: int) -> None:
    source = result.source
    model = result.model
    if kind in ("text", "workbook"):
        _outputs.write_table(path, kind, result.table, result.summary())
    elif kind == "report":
        from skgmn.cli._report import write_order_report

        write_order_report(path, result, flags)
    elif isinstance(source, Table):
        from skgmn._pseudotime import annotate

        adata = h5ad.as_anndata(source)
        about = {"use_rep": source.place, "prepared": result.prepared or "nothing"}
        annotate(adata, model, result.rows, flags.key_added, about)
        h5ad.write_h5ad(path, adata)
    else:
        source.scratch = path.parent
        track = partial(progress, label="writing", verbose=verbose, total=len(model.order_))
        if kind == "folder":
            write_copies(path, source, model.order_, _subfolders(model.labels_), track)
        elif kind == "stack":
            tiff.write_stack(path, source, model.order_, track)
        else:
            source.rate = Fraction(flags.fps).limit_denominator(1001) if flags.fps else source.rate
            result.notes += video.write_video(path, source, model.order_, result.extent, track)
        if kind != "video" and isinstance(source, video.VideoFrames) and "sound" in source.dropped:
            result.notes.append(f"{path.name} does not keep the sound.")


def _subfolders(labels: np.ndarray) -> list[str]:
    if not labels.any():
        return [""] * len(labels)
    digits = len(str(labels.max()))
    return ["strays" if label < 0 else f"sequence_{label:0{digits}}" for label in labels]

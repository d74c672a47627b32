"""``skgmn order``: read, prepare, fit, write."""

import dataclasses
import re
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

from skgmn._data.preparation import Prepared, are_distances, prepare_table
from skgmn._files.errors import counted, listed
from skgmn._files.reading import open_source
from skgmn._files.samples import Layout, Samples
from skgmn._files.source import Frames
from skgmn.cli import _hints, _outputs, _scope
from skgmn.cli._corrections import Corrections
from skgmn.cli._dropping import without_dropped
from skgmn.cli._metadata import metadata_notes
from skgmn.cli._reverse import TREES_HAVE_NO_REVERSE, reversed_view
from skgmn.cli._targets import Targets
from skgmn.cli._terminal import in_flags, noting_warnings, say, verbosity
from skgmn.cli._writing import FOR_FRAMES, FOR_SAMPLES, Writer

if TYPE_CHECKING:
    from skgmn.cli._result import Outcome


CLOCK_LABEL = re.compile(r"(date|time|year|day|age|depth)( ?[(\[_].*)?", re.IGNORECASE)


def run(flags: SimpleNamespace) -> None:
    verbose = verbosity(flags.quiet)
    warned = list[str]()
    params = _parameters(flags, verbose)
    targets = Targets(flags.output, flags.report, FOR_FRAMES + FOR_SAMPLES, flags.force)
    targets.protect([path for path in (flags.path, flags.hints, flags.corrections) if path])
    _scope.check_companions(flags, targets.kinds)
    with noting_warnings(warned, lambda warning: _reworded(warning, result)):
        source = _open(flags, verbose)
        hints_file_options = _scope.check_input(flags, source)
        writer = Writer(targets, source, flags, verbose)
        hints = _hints.gather(flags, source, hints_file_options)  # a mistake shows before the long read
        corrections = Corrections.read(flags.corrections, source)
        hints = corrections.amend(hints, flags)
        source = without_dropped(source, corrections.kept, flags.metric)
        if isinstance(source, Frames):
            prepared = Prepared(source.shrink(flags.size, verbose), [])
            hints = _hints.of_rows(hints, source.kept)
        else:
            prepared = _prepared(source, flags, params)
            hints = _hints.of_rows(hints, np.flatnonzero(corrections.kept))
        result = _fit(source, prepared, hints, corrections, params | prepared.params, flags)
    unused = (
        metadata_notes(source, result.model, _hints.number_hints(flags)) if isinstance(source, Frames) else []
    )
    result.notes = [in_flags(note) for note in unused + source.notes + warned]
    writer.write(result)
    _outputs.print_table(flags.output, result.table)
    if not flags.quiet:
        for line in result.summary() + [f"Wrote {target.name}" for target in targets]:
            say(line)


def _parameters(flags: SimpleNamespace, verbose: int) -> dict[str, Any]:
    if flags.reverse and flags.method == "tree":
        raise ValueError(TREES_HAVE_NO_REVERSE)
    params = {name: getattr(flags, name) for name in ("method", "metric", "cyclic", "strict_times", "device")}
    for name in ("n_sequences", "n_components", "max_iter"):
        value = getattr(flags, name)
        if value != "auto" and not (value.isdecimal() and int(value) > 0):
            raise ValueError(f"--{name.replace('_', '-')} must be a positive number or auto, not {value!r}.")
        params[name] = value if value == "auto" else int(value)
    return params | {"random_state": flags.seed, "n_jobs": flags.n_jobs, "verbose": verbose}


def _open(flags: SimpleNamespace, verbose: int) -> Frames | Samples:
    given = {field.name: getattr(flags, field.name, None) for field in dataclasses.fields(Layout)}
    given |= {"label_hints": _hints.label_hints(flags), "number_hints": _hints.number_hints(flags)}
    layout = Layout(**{name: value for name, value in given.items() if value is not None})
    series = flags.series or ("all" if flags.sequences == "series" else None)
    return open_source(flags.path, layout, series, flags.use_rep, flags.layer, verbose, flags.skip_bad)


def _prepared(samples: Samples, flags: SimpleNamespace, params: dict[str, Any]) -> Prepared:
    """The rows to fit. What was done to them goes into the notes."""
    X = samples.data
    labels = samples.feature_names
    how = flags.prepare
    if samples.adata is not None:
        from skgmn._pseudotime import prepare_rows

        prepared = prepare_rows(samples.adata, X, labels, samples.place, how, params)
    elif how == "auto" and flags.metric == "auto" and are_distances(X):
        done = "A square, symmetric table: took it as distances between the rows."
        prepared = Prepared(X / 2 + X.T / 2, labels, done, {"metric": "precomputed"})
    else:
        has_own_metric = flags.metric not in ("auto", "euclidean")
        X, said = prepare_table(X, "none" if how == "auto" and has_own_metric else how)
        prepared = Prepared(X, labels, said)
    if (params | prepared.params)["metric"] != "precomputed":
        samples.notes.append(
            f"Ordered by {counted(len(prepared.labels), 'column')}: {listed(prepared.labels)}."
        )
    if not flags.columns and (clocks := list(filter(CLOCK_LABEL.fullmatch, prepared.labels))):
        samples.notes.append(
            f"{clocks[0]!r} counts as one more measurement. If it dates the rows, give it as --times; "
            "to leave it out, as --ignore."
        )
    if prepared.done:
        samples.notes.append(prepared.done + " To stop that, give --prepare none." * (how == "auto"))
    return prepared


def _fit(
    source: Frames | Samples,
    prepared: Prepared,
    hints: dict[str, Any],
    corrections: Corrections,
    params: dict[str, Any],
    flags: SimpleNamespace,
) -> "Outcome":
    X = prepared.rows
    if X.shape[0] < 2:
        raise ValueError(f"{flags.path} holds fewer than two rows or pictures, so there is nothing to order.")
    if params["verbose"]:
        say(f"Ordering {X.shape[0]:,} rows. The first run after installing also compiles the search.")
    from skgmn import GenerativeMarkovOrderer
    from skgmn._pseudotime import placement, row_results
    from skgmn.cli._corrected import corrected_view
    from skgmn.cli._result import Outcome

    model = GenerativeMarkovOrderer(**params).fit(X, **hints)
    rows = row_results(model, X, hints, cells=isinstance(source, Samples) and source.kind == "cells")
    model = corrected_view(model, corrections.of(source), hints)
    if flags.reverse:
        model = reversed_view(model)
    rows = rows.assign(**placement(model))
    if "sequence" in rows or model.labels_.any():
        rows["sequence"] = model.labels_
    return Outcome(source, X, prepared.labels, prepared.done, model, hints, rows, corrections)


def _reworded(warning: UserWarning, result: "Outcome") -> str | None:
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

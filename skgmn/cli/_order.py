"""``skgmn order``: read, prepare, fit, write."""

import dataclasses
import re
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

from skgmn._data.preparation import Prepared, Recipe, are_distances
from skgmn._files.errors import counted, listed
from skgmn._files.reading import open_source
from skgmn._files.samples import Layout, Samples
from skgmn._files.source import Frames
from skgmn.cli import _hints, _outputs, _scope, _times
from skgmn.cli._corrections import Corrections
from skgmn.cli._dropping import without_dropped
from skgmn.cli._reference import Reference
from skgmn.cli._rewording import naming_rows, reworded
from skgmn.cli._targets import Targets
from skgmn.cli._terminal import in_flags, noting_warnings, say, verbosity
from skgmn.cli._writing import FOR_FRAMES, FOR_SAMPLES, Writer

if TYPE_CHECKING:
    from skgmn.cli._result import Placement


CLOCK_LABEL = re.compile(r"(date|time|year|day|age|depth)( ?[(\[_].*)?", re.IGNORECASE)


def run(flags: SimpleNamespace) -> None:
    verbose = verbosity(flags.quiet)
    warned = list[str]()
    params = _parameters(flags, verbose)
    targets = Targets(flags.output, flags.report, FOR_FRAMES + FOR_SAMPLES, flags.force, flags.save)
    targets.protect([path for path in (flags.path, flags.hints, flags.corrections, flags.reference) if path])
    _scope.check_companions(flags, targets.kinds)
    with noting_warnings(warned, lambda warning: reworded(warning, result)):
        reference = Reference(flags, verbose) if flags.reference else None
        source = _open(flags, reference, verbose)
        hints_file_options = _scope.check_input(flags, source)
        writer = Writer(targets, source, flags, verbose)
        facts = _hints.read_facts(flags, source, hints_file_options)
        hints = _hints.gather(flags, facts)  # a mistake shows before the long read
        result = _place(reference, source, hints) if reference else _order(facts, hints, params, flags)
    result.notes = [in_flags(note) for note in result.notes + source.notes + warned]
    writer.write(result)
    _outputs.print_table(flags.output, result.table)
    if not flags.quiet:
        for line in result.summary() + [f"Wrote {target.name}" for target in targets]:
            say(line)


def _order(
    facts: _hints.RowFacts, hints: dict[str, Any], params: dict[str, Any], flags: SimpleNamespace
) -> "Placement":
    source = facts.source
    corrections = Corrections.read(flags.corrections, source)
    hints = corrections.amend(hints, flags)
    if flags.period is not None:
        params = params | {"period": _times.period_for(flags.period, hints["times"], source.notes)}
    source = without_dropped(source, corrections.kept, flags.metric)
    if isinstance(source, Frames):
        prepared = Prepared(source.shrink(flags.size, params["verbose"]), [])
        kept = source.kept
    else:
        prepared = _prepared(source, flags, params)
        kept = np.flatnonzero(corrections.kept)
    hints = _hints.of_rows(hints, kept)
    if (n_rows := prepared.rows.shape[0]) < 2:
        raise ValueError(f"{flags.path} holds fewer than two rows or pictures, so there is nothing to order.")
    if params["verbose"]:
        say(f"Ordering {n_rows:,} rows. The first run after installing also compiles the search.")
    from skgmn.cli._fitting import fit
    from skgmn.cli._labels import label_notes
    from skgmn.cli._metadata import metadata_notes

    with naming_rows(source.names):
        result = fit(source, prepared, hints, corrections, params | prepared.params, flags)
    result.notes += label_notes(source, facts.columns.iloc[kept], result.model, flags)
    if isinstance(source, Frames):
        result.notes += metadata_notes(source, result.model, _hints.number_hints(flags))
    return result


def _place(reference: Reference, source: Frames | Samples, hints: dict[str, Any]) -> "Placement":
    prepared = reference.prepare(source)
    if isinstance(source, Frames):
        hints = _hints.of_rows(hints, source.kept)
    with naming_rows(source.names):
        return reference.place(source, prepared, hints)


def _parameters(flags: SimpleNamespace, verbose: int) -> dict[str, Any]:
    params = {name: getattr(flags, name) for name in ("method", "metric", "cyclic", "strict_times", "device")}
    for name in ("n_sequences", "n_components", "max_iter"):
        value = getattr(flags, name)
        if value != "auto" and not (value.isdecimal() and int(value) > 0):
            raise ValueError(f"--{name.replace('_', '-')} must be a positive number or auto, not {value!r}.")
        params[name] = value if value == "auto" else int(value)
    return params | {"random_state": flags.seed, "n_jobs": flags.n_jobs, "verbose": verbose}


def _open(flags: SimpleNamespace, reference: Reference | None, verbose: int) -> Frames | Samples:
    given = {field.name: getattr(flags, field.name, None) for field in dataclasses.fields(Layout)}
    given |= {"label_hints": _hints.label_hints(flags), "number_hints": _hints.number_hints(flags)}
    use_rep = flags.use_rep
    if reference:  # the same columns, and no embedding that these cells happen to have
        given["columns"] = flags.columns or reference.columns
        use_rep = use_rep or (None if flags.layer else "X")
    layout = Layout(**{name: value for name, value in given.items() if value is not None})
    series = flags.series or ("all" if flags.sequences == "series" else None)
    return open_source(flags.path, layout, series, use_rep, flags.layer, verbose, flags.skip_bad)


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
        prepared = Prepared(X / 2 + X.T / 2, labels, done, {"metric": "precomputed"}, Recipe(labels))
    else:
        has_own_metric = flags.metric not in ("auto", "euclidean")
        recipe = Recipe.of_table(X, labels, "none" if how == "auto" and has_own_metric else how)
        prepared = Prepared(recipe.rescale(X), labels, recipe.words, recipe=recipe)
    if (params | prepared.params)["metric"] != "precomputed":
        samples.notes.append(
            f"Ordered by {counted(len(prepared.labels), 'column')}: {listed(prepared.labels)}."
        )
    if not flags.columns and (clocks := list(filter(CLOCK_LABEL.fullmatch, prepared.labels))):
        samples.notes.append(
            f"{clocks[0]!r} counts as one more measurement. If it dates the rows, give it as --times; "
            "to leave it out, as --ignore."
        )
    if flags.save and samples.place.startswith("obsm"):
        samples.notes.append(
            f"The saved order places only cells in this very {samples.place}. For others, give --use-rep X."
        )
    if prepared.done:
        samples.notes.append(prepared.done + " To stop that, give --prepare none." * (how == "auto"))
    return prepared

"""From prepared rows and hints to the `Outcome` of an order."""

from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from skgmn._analysis.suggest import suggestions
from skgmn._common.messages import warn
from skgmn._data.preparation import Prepared
from skgmn._files.samples import Samples
from skgmn._files.source import Frames
from skgmn._ordering.estimator import GenerativeMarkovOrderer
from skgmn._ordering.meta.methods import METHODS
from skgmn._pseudotime import placement, row_results
from skgmn.cli._corrected import corrected
from skgmn.cli._corrections import Corrections
from skgmn.cli._ordering import TREES_HAVE_NO_REVERSE, Ordering
from skgmn.cli._result import Outcome
from skgmn.cli._table import in_table_order
from skgmn.cli._versions import Versions


def fit(
    source: Frames | Samples,
    prepared: Prepared,
    hints: dict[str, Any],
    corrections: Corrections,
    params: dict[str, Any],
    flags: SimpleNamespace,
) -> Outcome:
    if flags.reverse and METHODS[flags.method].branching:
        raise ValueError(TREES_HAVE_NO_REVERSE)
    X = prepared.rows
    versions = Versions.of(source, X) if isinstance(source, Frames) else None
    if versions:
        copies = np.flatnonzero(versions.originals != np.arange(len(X)))
        X[copies] = X[versions.originals[copies]]
    orderer = GenerativeMarkovOrderer(**params).fit(X, **hints)
    duplicate_of = np.asarray(orderer.duplicate_of_)
    if versions:
        duplicate_of = versions.duplicate_of(duplicate_of)
    corrected_rows = corrections.of(source)
    found = corrected(Ordering.of(orderer, duplicate_of), corrected_rows, hints)
    if flags.save and (found.order_ != orderer.order_).any():
        warn(f"{flags.save} holds the order as it was fitted, without the places that you corrected.")
    held = [corrected_rows["fixed"], *(hints[name] for name in ("start", "end") if hints[name] is not None)]
    found = found.reversed() if flags.reverse else found.with_best_first(np.any(held, axis=0))
    rows = row_results(orderer, X, hints, cells=isinstance(source, Samples) and source.kind == "cells")
    rows = rows.assign(**placement(found), progress=found.progress_)
    if "sequence" in rows or found.labels_.any():
        rows = rows.assign(sequence=found.labels_, sequence_reliability=found.reliabilities)
    rows = in_table_order(rows)
    if flags.suggest:
        kept = found.best if flags.duplicates == "drop" else np.arange(len(rows))
        asked = {kept[one.row]: one for one in suggestions(orderer, X, n_rows=flags.suggest)}
        rows["suggested"] = pd.Series({row: n for n, row in enumerate(asked, 1)}, dtype="Int64")
        reasons = {row: one.reason(source.names) for row, one in asked.items()}
        rows["would_settle"] = pd.Series(reasons, dtype=object)
    names = [source.names[best] if best >= 0 else None for best in found.duplicate_of_]
    rows["duplicate_of"] = pd.Series(names, dtype=object)
    order = found.order_
    if flags.duplicates == "drop":
        rows["confidence"] = rows["confidence"].groupby(found.best).transform("min")
        order = order[found.duplicate_of_[order] < 0]
    dropped = corrections.table["name"][~corrections.kept].to_dict()
    left_out = dropped if isinstance(source, Frames) else source.left_out
    return Outcome(source, prepared, orderer, hints, rows, order, left_out, [], found, corrections)

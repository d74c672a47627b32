"""Labels of the rows that explain the order, as batches do when their differences are taken for time."""

import re
import shlex
from collections.abc import Iterator
from types import SimpleNamespace

import numpy as np
import pandas as pd

from skgmn._analysis.labels import explained_by
from skgmn._files.samples import Samples
from skgmn._files.source import Frames
from skgmn.cli._hints import label_hints, number_hints
from skgmn.cli._ordering import Ordering

NOTABLE = 0.3
"""A label is named from this share on. Two batches that lie one after the other have 0.41 of a loop."""

MOST_LEVELS = 100
"""A column with more values is a measurement, or names the rows."""

MOST_NAMED = 3

BATCH_WORDS = re.compile(
    "batch|donor|patient|subject|sample|site|camera|lab|plate|lane|run|protocol|replicate|orig", re.IGNORECASE
)
"""Such labels are named first, since cell types and clusters rightly explain more."""


def label_notes(
    source: Frames | Samples, columns: pd.DataFrame, found: Ordering, flags: SimpleNamespace
) -> list[str]:
    """One line, or none. ``columns`` holds all that is known of each fitted row."""
    if flags.batches:
        return []
    shares = {}
    for label, codes in _labels(source, columns, flags):
        explained = explained_by(codes, found)
        if max(explained) >= NOTABLE:
            shares[label] = max((explained.order, "order"), (explained.branches, "branches"))
    if not shares:
        return []
    first, *others = sorted(shares, key=lambda label: (not BATCH_WORDS.search(label), -shares[label][0]))
    also = ", ".join(f"{label!r}: {shares[label][0]:.0%}" for label in others[: MOST_NAMED - 1])
    share, what = shares[first]
    return [
        f"Column {first!r} explains {share:.0%} of the {what}{f' ({also})' if also else ''}. If it marks "
        f"batches, such as donors or cameras, and not stages, give --batches {shlex.quote(first)}."
    ]


def _labels(
    source: Frames | Samples, columns: pd.DataFrame, flags: SimpleNamespace
) -> Iterator[tuple[str, np.ndarray]]:
    """Each column of labels that the run has not used, as codes with NaN for a blank."""
    used = {*label_hints(flags), *number_hints(flags)}
    if isinstance(source, Frames):
        used |= source.columns.keys() - {"folder", "camera"}
    else:
        used |= {*source.earlier_results, *source.feature_names}
    result = re.compile(rf"(sequence|branch)(_input)*|(skgmn|{re.escape(flags.key_added)})_.*")
    for label, values in columns.loc[:, ~columns.columns.isin(used)].items():
        codes, levels = pd.factorize(values)
        is_measured = any(isinstance(level, float) and level % 1 for level in levels[:MOST_LEVELS])
        if 1 < len(levels) <= min(MOST_LEVELS, len(codes) / 3) and not (
            is_measured or result.fullmatch(label)
        ):
            yield label, np.where(codes < 0, np.nan, codes)

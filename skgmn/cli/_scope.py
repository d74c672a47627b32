"""Which flags a run can honour. Any other is refused, since dropping it would mislead."""

import inspect
from types import SimpleNamespace

from skgmn._files.options import unused_options
from skgmn._files.samples import Samples
from skgmn._files.source import Frames
from skgmn.cli._flags import order
from skgmn.cli._hints import label_hints, number_hints
from skgmn.cli._targets import SPLIT_KINDS
from skgmn.cli._terminal import spelt

OUTPUTS = {"fps": "video", "key_added": "h5ad"}
"""The kind of output that a flag needs."""

NEEDS = {"tip": "start", "time_groups": "times"}

CONFLICTS = {
    ("sequences", "n_sequences"): "one gives the sequences, and the other asks to find them",
    ("save", "reverse"): "the saved order would not be turned, as it is by --start or --end",
    ("reverse", "period", "times"): "the times fix the direction of the phase",
}

FOR_A_FIT = (
    *("report", "save", "suggest", "duplicates", "reverse", "split", "start", "end", "tip", "times"),
    *("time_groups", "strict_times", "date_format", "sequences", "n_sequences", "cyclic", "period"),
    *("corrections", "method", "metric", "prepare", "n_components", "max_iter", "seed", "size"),
)
"""Flags that say nothing to a ``--reference``, which is fitted already."""

FOR_HINTS_FILE = ("sheet", "header", "missing", "decimal", "delimiter", "encoding")
"""Flags that describe the table of ``--hints`` where the input has no use for them."""


def check_companions(flags: SimpleNamespace, outputs: set[str]) -> None:
    """Refuse a flag that does nothing without another, or that cannot go with one."""
    given = _given(flags)
    for name in FOR_A_FIT:
        if name in given and flags.reference:
            raise ValueError(f"{spelt(name)} needs a fit, and --reference makes none. Leave one out.")
    for name, needed in NEEDS.items():
        if name in given and needed not in given and not flags.corrections:
            raise ValueError(f"{spelt(name)} needs {spelt(needed)}. Add that, or leave the flag out.")
    for names, reason in CONFLICTS.items():
        if set(names) <= set(given):
            first, *others = map(spelt, names)
            raise ValueError(f"{first} cannot go with {' and '.join(others)}: {reason}. Leave one out.")
    for name, kind in OUTPUTS.items():
        if name in given and kind not in outputs:
            raise ValueError(f"{spelt(name)} needs {kind} output. Add that with -o, or leave the flag out.")
    if flags.split and not outputs & set(SPLIT_KINDS):
        raise ValueError("--split needs a video, stack or volume. Add one with -o, or leave the flag out.")
    for name in ("date_format", "strict_times"):
        if name in given and not (number_hints(flags) or flags.corrections):
            raise ValueError(f"{spelt(name)} needs --times. Add that, or leave the flag out.")
    if flags.hints and not (number_hints(flags) or label_hints(flags)):
        raise ValueError("No flag uses a column of --hints. Name one, as in --times COLUMN.")


def check_input(flags: SimpleNamespace, source: Frames | Samples) -> dict[str, object]:
    """Refuse a flag that is for another kind of input. Returns those that go to the table of hints."""
    unused = unused_options(source, _given(flags))
    passed_on = [name for name in unused if flags.hints and name in FOR_HINTS_FILE]
    for name, message in unused.items():
        if name not in passed_on and (name, flags.prepare) != ("prepare", "none"):
            raise ValueError(f"{spelt(name)} {message}")
    return {name: getattr(flags, name) for name in passed_on}


def _given(flags: SimpleNamespace) -> list[str]:
    parameters = inspect.signature(order).parameters
    return [name for name, value in vars(flags).items() if value not in (parameters[name].default, [])]

"""Which flags a run can honour. Any other is refused, since dropping it would mislead."""

import inspect
from types import SimpleNamespace

from skgmn._files.options import unused_options
from skgmn._files.samples import Samples
from skgmn._files.source import Frames
from skgmn.cli._flags import order
from skgmn.cli._hints import label_hints, number_hints
from skgmn.cli._targets import SPLIT_KINDS

OUTPUTS = {"fps": "video", "key_added": "h5ad"}
"""The kind of output that a flag needs."""

FOR_HINTS_FILE = ("sheet", "header", "missing", "decimal", "delimiter", "encoding")
"""Flags that describe the table of ``--hints`` where the input has no use for them."""


def check_companions(flags: SimpleNamespace, outputs: set[str]) -> None:
    """Refuse a flag that does nothing without another."""
    given = _given(flags)
    for name, kind in OUTPUTS.items():
        if name in given and kind not in outputs:
            raise ValueError(f"{_spelt(name)} needs {kind} output. Add that with -o, or leave the flag out.")
    if flags.split and not outputs & set(SPLIT_KINDS):
        raise ValueError("--split needs a video, stack or volume. Add one with -o, or leave the flag out.")
    for name in ("date_format", "strict_times"):
        if name in given and not (number_hints(flags) or flags.corrections):
            raise ValueError(f"{_spelt(name)} needs --times. Add that, or leave the flag out.")
    if flags.hints and not (number_hints(flags) or label_hints(flags)):
        raise ValueError("No flag uses a column of --hints. Name one, as in --times COLUMN.")


def check_input(flags: SimpleNamespace, source: Frames | Samples) -> dict[str, object]:
    """Refuse a flag that is for another kind of input. Returns those that go to the table of hints."""
    unused = unused_options(source, _given(flags))
    passed_on = [name for name in unused if flags.hints and name in FOR_HINTS_FILE]
    for name, message in unused.items():
        if name not in passed_on and (name, flags.prepare) != ("prepare", "none"):
            raise ValueError(f"{_spelt(name)} {message}")
    return {name: getattr(flags, name) for name in passed_on}


def _given(flags: SimpleNamespace) -> list[str]:
    parameters = inspect.signature(order).parameters
    return [name for name, value in vars(flags).items() if value not in (parameters[name].default, [])]


def _spelt(name: str) -> str:
    return "--rough-times" if name == "strict_times" else "--" + name.replace("_", "-")

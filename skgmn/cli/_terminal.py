"""Lines for standard error."""

import contextlib
import re
import sys
import warnings
from collections.abc import Callable, Iterator

FLAGS = (
    *("blanks", "columns", "cyclic", "date_format", "decimal", "delimiter", "device", "encoding", "header"),
    *("ignore", "layer", "method", "metric", "missing", "n_components", "n_sequences", "prepare", "reject"),
    *("key_added", "max_iter", "period", "series", "sheet", "size", "skip_bad", "use_rep"),
)
"""Arguments of the library that the command has under the same name."""

ARGUMENT = re.compile(rf"(?<![\w'\"/.-])({'|'.join(FLAGS)})=(?:True)?(?P<valued>(?=[\w'\"]))?")

RENAMED = {"strict_times": "--rough-times", "tips": "--tip"}

PHRASES = {
    "strict_times=False": "--rough-times",
    "the sequences hint": "--sequences",
    "fit(X, start=mask)": "--start COLUMN=VALUE",
    "with n_sequences": "with --n-sequences",
    "with time_groups": "with --time-groups",
    "Raise max_iter": "Raise --max-iter",
    " batches out,": " --batches out,",
    "Leave batches out": "Leave --batches out",
    "as times with": "as --times with",
    "or a period": "or --period",
    "needs start": "needs --start",
    "marked start": "marked by --start",
    ", by labels_,": ",",
}
"""Where the library's prose names an argument."""

CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
"""Control characters, and the stand-ins for bytes of a file's name that are not UTF-8."""


def spelt(name: str) -> str:
    """The flag for an argument of the library's."""
    return RENAMED.get(name, "--" + name.replace("_", "-"))


def in_flags(message: str) -> str:
    """A message of the library's on one line, with ``sheet=`` spelt as ``--sheet``."""

    def flag(found: re.Match[str]) -> str:
        return spelt(found[1]) + " " * (found["valued"] is not None)

    for phrase, with_flag in PHRASES.items():
        message = message.replace(phrase, with_flag)
    return CONTROL.sub("?", ARGUMENT.sub(flag, re.sub(r"\s*\n\s*", " ", message)))


def say(message: str) -> None:
    print(in_flags(message), file=sys.stderr)


def verbosity(quiet: bool) -> int:
    """Progress bars are for someone who is watching."""
    return int(not quiet and sys.stderr.isatty())


@contextlib.contextmanager
def noting_warnings(notes: list[str], reword: Callable[[UserWarning], str | None] = str) -> Iterator[None]:
    """Add the warnings of the block to ``notes``, once each. Those that ``reword`` to None are dropped."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        yield
    meant = (reword(found.message) for found in caught if isinstance(found.message, UserWarning))
    notes += [f"Warning: {message}" for message in dict.fromkeys(meant) if message]

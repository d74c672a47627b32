"""Warnings that point at the caller's line, and errors that keep the rows at fault."""

import re
import sys
import traceback
import warnings
from collections.abc import Callable

import numpy as np


def warn(message: str | Warning, category: type[Warning] = UserWarning) -> None:
    modules = [frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(sys._getframe())]
    outermost = max(depth for depth, name in enumerate(modules) if name.startswith("skgmn."))
    warnings.warn(message, category, stacklevel=outermost + 2)


class InputError(ValueError):
    """A fault that a caller can word in its own terms, as the command does with its flags and rows' names.

    The first argument is a template, in which the names of arguments stand between backticks. The others
    fill its fields. Those that are arrays hold row numbers.
    """

    def __str__(self) -> str:
        return self.worded(str, numbered_rows)

    def worded(self, argument: Callable[[str], str], rows: Callable[[np.ndarray], str]) -> str:
        template, *values = self.args
        template = re.sub(r"`(\w+)`", lambda found: argument(found[1]), template)
        return template.format(*(rows(value) if isinstance(value, np.ndarray) else value for value in values))


def numbered_rows(rows: np.ndarray, most: int = 5) -> str:
    """The first few row numbers, for a message."""
    more = f" and {len(rows) - most:,} more" if len(rows) > most else ""
    return ("row " if len(rows) == 1 else "rows ") + ", ".join(map(str, rows[:most])) + more

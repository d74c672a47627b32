"""Warnings that point at the caller's line, however deep in the package they arise."""

import sys
import traceback
import warnings


def warn(message: str | Warning, category: type[Warning] = UserWarning) -> None:
    modules = [frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(sys._getframe())]
    outermost = max(depth for depth, name in enumerate(modules) if name.startswith("skgmn."))
    warnings.warn(message, category, stacklevel=outermost + 2)

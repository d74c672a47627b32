"""The command ``skgmn``. Its modules are private, and import the library only once there is work to do."""

import contextlib
import logging
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import typer

from skgmn.cli._flags import app
from skgmn.cli._terminal import say

__all__ = ["main"]

INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status. A failure is one line, or a traceback under ``-X dev``."""
    arguments = sys.argv[1:] if arguments is None else arguments
    logging.getLogger("tifffile").addHandler(logging.NullHandler())  # it logs what then comes as an error
    try:
        with _unwinding_on_signals():
            status = app(list(arguments) or ["--help"], prog_name="skgmn", standalone_mode=False) or 0
    except (KeyboardInterrupt, typer.Abort):
        status = INTERRUPTED
    except BrokenPipeError:  # the reader has seen enough, as in `skgmn order x.csv | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 1
    except Exception as error:
        if sys.flags.dev_mode:
            raise
        say(f"skgmn: {_in_words(error)}")
        status = getattr(error, "exit_code", 1)
    if status == INTERRUPTED:
        say("skgmn: Interrupted. No file is left half-written.")
    return status


@contextlib.contextmanager
def _unwinding_on_signals() -> Iterator[None]:
    """Treat a request to stop, or a hang-up, as Ctrl-C, so that no draft stays behind."""
    stops = [stop for stop in signal.Signals if stop.name in ("SIGTERM", "SIGHUP", "SIGQUIT")]
    stops = [stop for stop in stops if signal.getsignal(stop) is signal.SIG_DFL]  # nohup ignores one
    if threading.current_thread() is not threading.main_thread():
        stops = []

    def handle_all(handler: Any) -> None:
        for stop in stops:
            signal.signal(stop, handler)

    def interrupt(*_: Any) -> None:
        handle_all(signal.SIG_IGN)  # a closed terminal hangs up twice, which would cut the clean-up short
        raise KeyboardInterrupt

    handle_all(interrupt)
    try:
        yield
    finally:
        handle_all(signal.SIG_DFL)


def _in_words(error: Exception) -> str:
    if error.args and isinstance(error.args[0], OSError):  # as XlsxWriter wraps a full disk
        error = error.args[0]
    if hasattr(error, "format_message"):
        return f"{error.format_message()} (See skgmn --help.)"
    if isinstance(error, OSError) and error.strerror:
        where = f": {error.filename}" if error.filename else ""
        return f"{error.strerror}{where}. No file is left half-written."
    if isinstance(error, MemoryError):
        return "The memory ran out. Lower --size, or order a part of the input."
    if isinstance(error, ValueError | TypeError | ImportError | OSError):
        return str(error)
    return f"{type(error).__name__}: {error} (python -X dev -m skgmn shows where.)"

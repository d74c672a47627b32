"""Who gets the cores: the thread pools of BLAS, OpenMP and torch, or tasks of our own.

On small matrices those pools only compete, and make a fit slower on two cores than on one.
"""

import contextlib
import functools
import math
import os
import threading
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar, cast

import torch
from threadpoolctl import ThreadpoolController

F = TypeVar("F", bound=Callable[..., Any])

LARGE = 50_000_000
"""From so many entries on, a table's products get the libraries' threads. At a fifth of that they lose."""

_CALLER = threading.local()


class SharedSetting:
    """A ``change`` to the whole process. The first thread in makes it, and the last one out undoes it."""

    def __init__(self, change: Callable[[contextlib.ExitStack], object]) -> None:
        self.change = change
        self.lock = threading.Lock()
        self.inside: list[int] = []
        self.undo = contextlib.ExitStack()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._forget_other_threads)

    def __enter__(self) -> None:
        with self.lock:
            if not self.inside:
                self.change(self.undo)
            self.inside.append(threading.get_ident())

    def __exit__(self, *error: object) -> None:
        with self.lock:
            self.inside.remove(threading.get_ident())
            if not self.inside:
                self.undo.close()

    def _forget_other_threads(self) -> None:
        """A forked process has none of them, so they would never leave, nor release the lock."""
        self.lock = threading.Lock()
        self.inside = [thread for thread in self.inside if thread == threading.get_ident()]
        if not self.inside:
            self.undo.close()


@functools.cache
def _pools(kind: str) -> ThreadpoolController:
    return ThreadpoolController().select(user_api=kind)


_SERIAL_BLAS = SharedSetting(lambda undo: undo.enter_context(_pools("blas").limit(limits=1)))

_OWN_FILTERS = SharedSetting(lambda undo: undo.enter_context(warnings.catch_warnings()))
"""Threads whose ``catch_warnings`` overlap put back each other's filters, and would leave some behind."""


def allowed_threads() -> int:
    """The threads that the caller allows: one to a core, unless OMP_NUM_THREADS or the like says fewer."""
    return getattr(_CALLER, "allowed", None) or torch.get_num_threads()


@contextlib.contextmanager
def serial_libraries() -> Iterator[None]:
    """Hold the libraries to one thread. OpenMP's limit, which torch follows, is this thread's alone."""
    outer = getattr(_CALLER, "allowed", None)
    _CALLER.allowed = allowed_threads()
    try:
        with _SERIAL_BLAS, _pools("openmp").limit(limits=1):
            yield
    finally:
        _CALLER.allowed = outer


def torch_threads() -> contextlib.AbstractContextManager[Any]:
    """Give torch back the caller's threads, for training a wide network."""
    return _pools("openmp").limit(limits=allowed_threads())


def serial_if_small(call: F) -> F:
    """Wrap a public call in `serial_libraries`, unless one of its arguments is a `LARGE` table."""

    @functools.wraps(call)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        large = any(_n_entries(value) >= LARGE for value in (*args, *kwargs.values()))
        with contextlib.nullcontext() if large else serial_libraries():
            return call(*args, **kwargs)

    return cast(F, wrapped)


def _n_entries(value: Any) -> int:
    return math.prod(side for side in getattr(value, "shape", ()) if isinstance(side, int))


@contextlib.contextmanager
def task_threads(n_threads: int) -> Iterator[ThreadPoolExecutor]:
    """Threads for tasks that start none of their own. An error, or Ctrl-C, drops the tasks that wait."""
    pool = ThreadPoolExecutor(n_threads, initializer=_stay_serial)
    with _OWN_FILTERS:
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)


def _stay_serial() -> None:
    torch.get_num_threads()  # torch sets a thread's count at its first call, which must not come later
    _pools("openmp").limit(limits=1)
    _CALLER.allowed = 1

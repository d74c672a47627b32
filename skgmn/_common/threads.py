"""Who gets the cores: the thread pools of BLAS, OpenMP and torch, or tasks of our own.

On small matrices those pools only compete, and make a fit slower on two cores than on one.
"""

import contextlib
import functools
import math
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar, cast

import torch
from threadpoolctl import ThreadpoolController

F = TypeVar("F", bound=Callable[..., Any])

LARGE = 4_000_000
"""From so many entries on, a table's products are worth the libraries' threads."""

_CALLER = threading.local()


class SharedSetting:
    """A ``change`` to the whole process. The first thread in makes it, and the last one out undoes it."""

    def __init__(self, change: Callable[[contextlib.ExitStack], object]) -> None:
        self.change = change
        self.lock = threading.Lock()
        self.n_inside = 0
        self.undo = contextlib.ExitStack()

    def __enter__(self) -> None:
        with self.lock:
            if not self.n_inside:
                self.change(self.undo)
            self.n_inside += 1

    def __exit__(self, *error: object) -> None:
        with self.lock:
            self.n_inside -= 1
            if not self.n_inside:
                self.undo.close()


@functools.cache
def _pools(kind: str) -> ThreadpoolController:
    return ThreadpoolController().select(user_api=kind)


_SERIAL_BLAS = SharedSetting(lambda undo: undo.enter_context(_pools("blas").limit(limits=1)))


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
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def _stay_serial() -> None:
    torch.get_num_threads()  # torch sets a thread's count at its first call, which must not come later
    _pools("openmp").limit(limits=1)
    _CALLER.allowed = 1

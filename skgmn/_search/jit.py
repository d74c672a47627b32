"""The one way this package compiles a kernel."""

import ast
import functools
import hashlib
import inspect
import sys
from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numpy as np

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F, **extra: Any) -> F:
    """Compile ``function`` on first use: serial, without the GIL, cached wherever numba can write."""
    options = {"nogil": True, "error_model": "numpy", **extra}
    try:
        # numba watches only the kernel's own file, but compiles in helpers and constants from others.
        # Its cache files go by the function's name, so a changed name finds no stale code.
        function.__qualname__ += f"_{_sources_digest(function.__module__)}"
        return numba.njit(cache=True, **options)(function)
    except (OSError, RuntimeError):  # there is no source, or no folder to write the cache in
        return numba.njit(**options)(function)


@functools.cache
def _sources_digest(module: str) -> str:
    """A hash of the source of ``module``, and of all that it imports from its package, however indirectly."""
    reached = set()
    waiting = {module}
    while waiting:
        reached |= waiting
        waiting = {name for known in waiting for name in _imports(known)} - reached
    sources = "".join(inspect.getsource(sys.modules[name]) for name in sorted(reached))
    return hashlib.sha256(sources.encode()).hexdigest()[:12]


@functools.cache
def _imports(module: str) -> list[str]:
    """The modules of its own package that ``module`` imports at its top."""
    names = []
    for node in ast.parse(inspect.getsource(sys.modules[module])).body:
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            paths = (f"{node.module}.{alias.name}" for alias in node.names)
            names += [path if path in sys.modules else str(node.module) for path in paths]
    return [name for name in names if name.startswith(module.partition(".")[0] + ".")]


def lean_kernel(function: F) -> F:
    """A kernel that makes no array. It counts no references, which would cost more than a short call."""
    return kernel(function, _nrt=False, no_cfunc_wrapper=True)


def lean_helper(function: F, **extra: Any) -> F:
    """A `lean_kernel` that only other kernels call. It is compiled into them, and cached with them."""
    options = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "error_model": "numpy"}
    return numba.njit(forceinline=True, **options, **extra)(function)


def summing_helper(function: F) -> F:
    """A `lean_helper` that may add in any order, and so with vector instructions."""
    return lean_helper(function, fastmath={"reassoc", "contract"})


def inlined(function: F) -> F:
    """Mark a small helper of kernels, whose call would cost more than its body."""
    return numba.njit(inline="always")(function)


SEEDS = 2**31 - 1


@lean_helper
def next_seed(seed: int) -> int:
    """Lehmer's generator on ``1 <= seed < SEEDS``. It never overflows, which compiled code must not."""
    return seed * 48271 % SEEDS


wide: Any = np.int64
"""Widens an index inside a kernel, so that the helpers it goes to are compiled for one type only."""


def plain(array: np.ndarray, dtype: type) -> np.ndarray:
    """``array``, copied if need be into the one form for which kernels are compiled: C order, writable."""
    return np.require(array, dtype, ["C", "W"])

"""The one way this package compiles a kernel."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numpy as np

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F, **extra: Any) -> F:
    """Compile ``function`` on first use: serial, without the GIL, cached wherever numba can write."""
    options = {"nogil": True, "error_model": "numpy", **extra}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # neither the install folder nor the user's cache folder is writable
        return numba.njit(**options)(function)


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

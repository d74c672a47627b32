"""The one way this package compiles a kernel."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile ``function`` on first use: serial, without the GIL, cached wherever numba can write."""
    options = {"nogil": True, "error_model": "numpy"}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # neither the install folder nor the user's cache folder is writable
        return numba.njit(**options)(function)


def inlined(function: F) -> F:
    """Mark a small helper of kernels, whose call would cost more than its body."""
    return numba.njit(inline="always")(function)

"""Float32 arithmetic that stays float32, whatever the caller has told torch.

Autocast and TF32 leave float64 alone, so only training and the image networks need this. Torch's default
dtype belongs to the whole process and is never touched: every tensor made here names its own.
"""

import contextlib
import threading
from collections.abc import Iterator
from typing import Any

import torch


@contextlib.contextmanager
def full_precision() -> Iterator[None]:
    """Switch off autocast in this thread, and TF32 and its like in the process."""
    with contextlib.ExitStack() as stack:
        for kind in ("cpu", "cuda", "mps", "xpu"):
            if torch.is_autocast_enabled(kind):
                stack.enter_context(torch.autocast(kind, enabled=False))
        stack.enter_context(_EXACT_PRODUCTS)
        yield


class _ExactProducts:
    """The first thread in sets the process's switches, and the last one out puts them back."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.n_inside = 0
        self.undo = contextlib.ExitStack()

    def __enter__(self) -> None:
        with self.lock:
            if not self.n_inside:
                for backend, name, exact in _switches():
                    if (before := getattr(backend, name)) not in (exact, "none"):
                        self.undo.callback(_put_back, backend, name, before)
                        setattr(backend, name, exact)
            self.n_inside += 1

    def __exit__(self, *error: object) -> None:
        with self.lock:
            self.n_inside -= 1
            if not self.n_inside:
                self.undo.close()


_EXACT_PRODUCTS = _ExactProducts()


class _OneSwitch:
    """The switch for all devices' products. ``allow_tf32`` sets it too, but cannot put "medium" back."""

    @property
    def precision(self) -> str:
        return torch.get_float32_matmul_precision()

    @precision.setter
    def precision(self, value: str) -> None:
        torch.set_float32_matmul_precision(value)


def _switches() -> list[tuple[Any, str, Any]]:
    """Where torch may round the factors of a product, and the value that forbids it."""
    backends: Any = torch.backends
    if not hasattr(backends, "fp32_precision"):  # torch before 2.9
        return [(_OneSwitch(), "precision", "highest"), (backends.cudnn, "allow_tf32", False)]
    places = [backends.cuda.matmul, backends.mkldnn.matmul, backends.mkldnn.conv]
    if torch.cuda.is_available():
        places += [backends.cudnn.conv, backends.cudnn.rnn]
    return [(place, "fp32_precision", "ieee") for place in places]


def _put_back(backend: Any, name: str, value: Any) -> None:
    if name == "fp32_precision":  # a value that was inherited from torch.backends must stay inherited
        setattr(backend, name, "none")
    if getattr(backend, name) != value:
        setattr(backend, name, value)

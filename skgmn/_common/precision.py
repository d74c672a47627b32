"""Float32 arithmetic that stays float32, whatever the caller has told torch.

Autocast and TF32 leave float64 alone, so only training and the image networks need this. Torch's default
dtype belongs to the whole process and is never touched: every tensor made here names its own.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch

from skgmn._common.threads import SharedSetting


@contextlib.contextmanager
def full_precision() -> Iterator[None]:
    """Switch off autocast in this thread, and TF32 and its like in the process."""
    with contextlib.ExitStack() as stack:
        for kind in ("cpu", "cuda", "mps", "xpu"):
            if torch.is_autocast_enabled(kind):
                stack.enter_context(torch.autocast(kind, enabled=False))
        stack.enter_context(_EXACT_PRODUCTS)
        yield


def _forbid_rounding(undo: contextlib.ExitStack) -> None:
    for backend, name, exact in _switches():
        if (before := getattr(backend, name)) not in (exact, "none"):
            undo.callback(_put_back, backend, name, before)
            setattr(backend, name, exact)


_EXACT_PRODUCTS = SharedSetting(_forbid_rounding)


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

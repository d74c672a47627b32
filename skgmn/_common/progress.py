"""Progress bars."""

from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")


def progress(items: Iterable[T], label: str, verbose: int, total: int | None = None) -> Iterable[T]:
    """``items``, behind a bar if ``verbose``."""
    if not verbose:
        return items
    from tqdm.auto import tqdm  # even a disabled bar starts a monitor thread

    return tqdm(items, desc=label, total=total)

"""What a reader says when a library is missing, or fails on a file."""

import contextlib
from collections.abc import Iterator
from importlib import import_module
from typing import Any

EXTRAS = {
    "av": ("video", "av"),
    "pydicom": ("dicom", "pydicom"),
    "nibabel": ("nifti", "nibabel"),
    "python_calamine": ("excel", "python-calamine XlsxWriter"),
    "xlsxwriter": ("excel", "python-calamine XlsxWriter"),
    "anndata": ("anndata", "anndata"),
}
"""For each optional module, skgmn's extra and the packages in it."""


class UnreadableError(ValueError):
    """A decoder failed on a file."""

    fault = ""
    """The message without the file's name and without the way out."""


def require(module: str) -> Any:
    """Import an optional library, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        extra, packages = EXTRAS[module]
        raise ImportError(
            f"This kind of file needs skgmn's extra {extra!r}: pip install {packages}"
        ) from error


@contextlib.contextmanager
def decoding(subject: object, form: str, way_out: str = "Replace it or leave it out.") -> Iterator[None]:
    """Name the file on which a decoder fails. Given damaged bytes, they raise errors of every type."""
    try:
        yield
    except Exception as error:
        cause = str(getattr(error, "strerror", None) or error).rstrip(".")
        fault = f"cannot be read as {form} ({cause})"
        failure = UnreadableError(f"{subject} {fault}. {way_out}")
        failure.fault = fault
        raise failure from error


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}" + "s" * (n != 1)


def listed(items: Any, most: int = 5) -> str:
    """The first few of ``items``, quoted."""
    shown = [repr(str(item)) for item in list(items)[:most]]
    return ", ".join(shown) + (f" and {len(items) - most:,} more" if len(items) > most else "")

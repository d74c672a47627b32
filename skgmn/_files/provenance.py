"""Proof that a file in an output folder is skgmn's own, so that it may be removed. A name is no proof."""

import contextlib
import hashlib
import os
import re
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import tifffile

from skgmn._files.source import Frames

NUMBERED = re.compile(r"\d{4,}_.+", re.DOTALL)

ATTRIBUTE = "user.skgmn.sha256"
"""The extended attribute that holds a copy's signature. It adds no file for other programs to trip over."""

DECODERS: dict[str, Callable[[Path], Any]] = {
    ".png": lambda path: imagecodecs.png_decode(path.read_bytes()),
    ".tif": tifffile.imread,
}
"""For the forms in which the frames of a video or a stack are written."""


def sign(copy: Path) -> None:
    """Record a file's name and content with it, where the system and the disk can."""
    with contextlib.suppress(OSError, AttributeError):
        os.setxattr(copy, ATTRIBUTE, _signature(copy))


class Provenance:
    """Tells the numbered copies that are signed and unchanged, or whose content ``frames`` still holds."""

    def __init__(self, frames: Frames) -> None:
        self.frames = frames

    def is_copy(self, file: Path) -> bool:
        if file.is_symlink() or not file.is_file() or not NUMBERED.fullmatch(file.name):
            return False
        return _is_signed(file) or self._is_input_file(file) or self._is_input_frame(file)

    def _is_input_file(self, file: Path) -> bool:
        return _digest(file) in self._file_digests

    def _is_input_frame(self, file: Path) -> bool:
        if self.frames.files or file.suffix not in DECODERS:
            return False
        try:
            pixels = DECODERS[file.suffix](file)
        except Exception:  # decoders raise errors of every type
            return False
        return _pixel_digest(pixels) in self._frame_digests

    @cached_property
    def _file_digests(self) -> set[bytes]:
        return {_digest(file) for file in self.frames.files or []}

    @cached_property
    def _frame_digests(self) -> set[bytes]:
        return {_pixel_digest(pixels) for pixels in self.frames.pixels(range(len(self.frames.names)))}


def _is_signed(file: Path) -> bool:
    try:
        return os.getxattr(file, ATTRIBUTE) == _signature(file)
    except (OSError, AttributeError):
        return False


def _signature(file: Path) -> bytes:
    return hashlib.sha256(os.fsencode(file.name) + _digest(file)).hexdigest().encode()


def _digest(file: Path) -> bytes:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").digest()


def _pixel_digest(pixels: np.ndarray) -> bytes:
    return hashlib.sha256(pixels.astype(np.float64).tobytes()).digest()

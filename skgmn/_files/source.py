"""What a reader returns: pictures that can be read again at full size, or a table."""

import dataclasses
import math
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from skgmn._common.progress import progress
from skgmn._files.limits import MAX_ARRAY_BYTES, check_frames, check_limit
from skgmn._files.pixels import Shape, conformed, shrunk, typical_shape

if TYPE_CHECKING:
    import pandas as pd

AREAS = (32 * 32, 160 * 120)
"""The fewest and the most pixels that a frame is shrunk to. Matching photos by overlap needs the most."""

HELD_VALUES = 20_000_000
"""Frames are shrunk until they hold about this many values in all. A fit takes several times their 80 MB."""


class Frames(ABC):
    """Pictures, known by their headers. Their pixels are read on demand, one picture at a time."""

    files: list[Path] | None = None
    """The file of each picture, where each has its own."""

    rate = Fraction(25)
    """Pictures a second, in a video made of them."""

    scratch: Path | None = None
    """Where pictures may wait on disk. The system's own folder for that is often held in memory."""

    def __init__(self, path: Path, names: list[str], shapes: Sequence[Shape]) -> None:
        check_frames(len(names), path)
        self.path = path
        self.names = names
        self.shapes = np.array(shapes)
        self.inputs = [path]
        self.columns: dict[str, list[str]] = {}
        self.notes: list[str] = []

    @abstractmethod
    def pixels(self, rows: Iterable[int], size: tuple[int, int] | None = None) -> Iterator[np.ndarray]:
        """These pictures as a viewer shows them: at full size, or perhaps smaller if ``size`` will do."""

    def shrink(self, size: int | None = None, verbose: int = 0) -> np.ndarray:
        """All pictures as one float32 array (n, h, w[, c]), each of at most ``size`` squared pixels."""
        n = len(self.names)
        typical = typical_shape(self.shapes)
        shape = shrunk(typical, size or np.clip(HELD_VALUES / (n * typical[2]), *AREAS) ** 0.5)
        check_limit(4 * n * math.prod(shape), MAX_ARRAY_BYTES, "bytes of frames", self.path, "Lower size=.")
        data = np.empty((n, *shape), np.float32)
        row = -1
        for row, pixels in enumerate(progress(self.pixels(range(n), shape[:2]), "reading", verbose, n)):
            data[row] = conformed(pixels, shape, self.names[row])
        return data[: row + 1, ..., 0] if shape[2] == 1 else data[: row + 1]


@dataclasses.dataclass
class Table:
    """Rows of numbers, and all else that the file says of each."""

    path: Path
    names: list[str]
    data: Any
    feature_names: list[str]
    columns: "pd.DataFrame"
    """The file's own columns, indexed by each row's place in it. They include rows that ``data`` lacks."""
    places: np.ndarray
    """The place in the file of each row of ``data``."""
    notes: list[str] = dataclasses.field(default_factory=list)
    adata: Any = None
    place: str = "X"
    """Where ``data`` lies in ``adata``."""
    left_out: dict[int, str] = dataclasses.field(default_factory=dict)
    """The name of each row that ``data`` lacks, by its place."""


def numbered(noun: str, n: int) -> list[str]:
    """Names for rows that have none, which sort as their numbers do."""
    return [f"{noun}_{row:0{len(str(n - 1))}}" for row in range(n)]


def name_of(file: Path, folder: Path) -> str:
    """A file's path within a folder, as text that can be written anywhere."""
    return os.fsencode(file.relative_to(folder).as_posix()).decode(errors="backslashreplace")

"""What the readers of pictures return: pictures that can be read again at full size."""

import dataclasses
import math
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from skgmn._common.progress import progress
from skgmn._files.limits import MAX_ARRAY_BYTES, check_frames, check_limit
from skgmn._files.pixels import Shape, binned, conformed, shrunk, typical_shape

AREAS = (32 * 32, 160 * 120)
"""The fewest and the most pixels that a frame is shrunk to. Matching photos by overlap needs the most."""

HELD_VALUES = 20_000_000
"""Frames are shrunk until they hold about this many values in all. A fit takes several times their 80 MB."""

ORDER_COLUMNS = ("DateTimeOriginal", "SlicePosition", "InstanceNumber")
"""Metadata that records the order in which pictures were taken."""


@dataclasses.dataclass
class Grid:
    """Where the voxels of a stack lie."""

    spacing: tuple[float, float, float | None]
    """Between columns, between rows and, if that is known, between slices."""
    unit: str = "mm"
    affine: np.ndarray | None = None
    """From column, row and slice to the patient's right, front and top, as in NIfTI."""
    doubts: list[str] = dataclasses.field(default_factory=list)
    """What was assumed. Each continues a sentence that starts with the name of the file written."""


class Frames(ABC):
    """Pictures, known by their headers. Their pixels are read on demand, one picture at a time."""

    files: list[Path] | None = None
    """The file of each picture, where each has its own."""

    rate = Fraction(25)
    """Pictures a second, in a video made of them."""

    aspect = Fraction(1)
    """A stored pixel's width over its height."""

    sequence_column: str | None = None
    """The column that parts pictures which the input itself says are no one sequence."""

    scratch: Path | None = None
    """Where pictures may wait on disk. The system's own folder for that is often held in memory."""

    def __init__(self, path: Path, names: list[str], shapes: Sequence[Shape]) -> None:
        check_frames(len(names), path)
        self.path = path
        self.names = names
        self.shapes = np.array(shapes)
        self.inputs = [path]
        self.columns: dict[str, Any] = {}
        self.notes: list[str] = []
        self.unreadable: dict[str, str] = {}
        """What is wrong with each picture that was left out, by its name."""
        self.kept = np.arange(len(names))
        """The number that each row had before `shrink` left out any."""

    @abstractmethod
    def pixels(self, rows: Iterable[int], size: tuple[int, int] | None = None) -> Iterator[np.ndarray]:
        """These pictures as a viewer shows them: at full size, or perhaps smaller if ``size`` will do."""

    def voxels(self, rows: Iterable[int]) -> Iterator[np.ndarray]:
        """These pictures as a stack should hold them."""
        return self.pixels(rows)

    @property
    def dtypes(self) -> set[np.dtype]:
        """The types of `voxels`."""
        return {pixels.dtype for pixels in self.voxels([0])}

    def grid(self, rows: np.ndarray) -> Grid | None:
        """The geometry of these pictures, stacked in this order, if the input has any."""
        return None

    @property
    def n_bytes(self) -> np.ndarray | None:
        """The size of each picture's file, where each has its own."""
        return None if self.files is None else np.array([file.stat().st_size for file in self.files])

    @property
    def order_columns(self) -> list[str]:
        """The columns that tell, by themselves, something of the order."""
        held = {label: np.unique(self.columns[label]) for label in ORDER_COLUMNS if label in self.columns}
        return [label for label, values in held.items() if np.count_nonzero(~np.isnan(values)) > 1]

    def shrink(self, size: int | None = None, verbose: int = 0, shape: Shape | None = None) -> np.ndarray:
        """One float32 array (n, h, w[, c]) of pictures with at most ``size`` squared pixels, or ``shape``.

        A picture that does not decode loses its row, in the array and in all that is known of the rows.
        """
        n = len(self.names)
        typical = typical_shape(self.shapes)
        shape = shape or shrunk(typical, size or np.clip(HELD_VALUES / (n * typical[2]), *AREAS) ** 0.5)
        check_limit(4 * n * math.prod(shape), MAX_ARRAY_BYTES, "bytes of frames", self.path, "Lower size=.")
        data = np.empty((n, *shape), np.float32)
        rows = list[int]()
        for row, pixels in progress(self._decodable(shape[:2]), "reading", verbose, n):
            data[len(rows)] = conformed(binned(pixels, shape), shape, self.names[row])
            rows.append(row)
        self._keep(rows)
        return data[: len(rows), ..., 0] if shape[2] == 1 else data[: len(rows)]

    def _decodable(self, size: tuple[int, int]) -> Iterator[tuple[int, np.ndarray]]:
        return enumerate(self.pixels(range(len(self.names)), size))

    def _keep(self, rows: list[int]) -> None:
        self.kept = self.kept[rows]
        self.names = [self.names[row] for row in rows]
        self.shapes = self.shapes[rows]
        self.files = self.files and [self.files[row] for row in rows]
        for label, values in self.columns.items():
            self.columns[label] = (
                values[rows] if isinstance(values, np.ndarray) else [values[r] for r in rows]
            )


def numbered(noun: str, n: int) -> list[str]:
    """Names for rows that have none, which sort as their numbers do."""
    return [f"{noun}_{row:0{len(str(n - 1))}}" for row in range(n)]


def name_of(file: Path, folder: Path) -> str:
    """A file's path within a folder, as text that can be written anywhere."""
    return os.fsencode(file.relative_to(folder).as_posix()).decode(errors="backslashreplace")

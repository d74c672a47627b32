"""Pictures as the slices of one array, and the axes of an array as columns."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from skgmn._files.limits import check_picture
from skgmn._files.pixels import full_scale
from skgmn._files.source import Frames


class Volume:
    """Pictures brought to one size and type. None is cropped or resampled, and each keeps its look."""

    def __init__(self, frames: Frames, rows: np.ndarray) -> None:
        self.frames = frames
        self.rows = rows
        shapes = frames.shapes[rows]
        height, width, channels = shapes.max(axis=0).tolist()
        check_picture(height, width, channels, "A page that holds each of these pictures")
        self.shape = (height, width, channels)
        self.changes = list[str]()
        """Each continues a sentence that starts with the name of the file written."""
        if (shapes[:, :2] != (height, width)).any():
            self.changes.append(f"has pages of {width} × {height}: smaller pictures lie top left, on black")
        dtypes = {dtype.newbyteorder("=") for dtype in frames.dtypes}
        if len(dtypes) == 1:
            (self.dtype,) = dtypes
        else:
            is_plain = {dtype.name for dtype in dtypes} <= {"uint8", "uint16"}
            self.dtype = np.dtype(np.uint16 if is_plain else np.float32)
            self.changes.append(f"holds pictures of several types as {self.dtype}, scaled to look the same")

    def slices(self) -> Iterator[np.ndarray]:
        """Each picture, of this volume's shape and type."""
        for voxels in map(np.atleast_3d, self.frames.voxels(self.rows)):
            if voxels.dtype.name != self.dtype.name:
                voxels = voxels * (full_scale(self.dtype) / full_scale(voxels.dtype))
            height, width, channels = voxels.shape
            page = np.full(self.shape, min(0, voxels.min()), self.dtype)
            page[:height, :width, : None if channels == 1 else channels] = voxels  # grey is repeated
            yield page


def axis_columns(path: Path, places: list[dict[str, int]]) -> tuple[dict[str, Any], str]:
    """A column for each axis on which the frames lie, and a note that they were mixed."""
    labels = list(dict.fromkeys(label for place in places for label in place))
    columns = {label: np.array([place.get(label, 0) for place in places]) for label in labels}
    axes = " × ".join(f"{len(set(values))} {label}" for label, values in columns.items())
    return columns, (
        f"{path} has several axes ({axes}), and its planes were read as one set. Each axis is a column: "
        f"--sequences {labels[-1]} orders the planes of each {labels[-1]} by themselves."
    )

"""NumPy's own files: a table, or a stack of pictures."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from skgmn._files.errors import decoding
from skgmn._files.limits import MAX_ARRAY_BYTES, check_limit, check_picture
from skgmn._files.source import Frames, Table, numbered


class ArrayFrames(Frames):
    def __init__(self, path: Path, array: np.ndarray) -> None:
        self.array = array
        height, width, channels = np.atleast_3d(array[0]).shape
        check_picture(height, width, channels, f"Each frame of {path}")
        super().__init__(path, numbered("frame", len(array)), [(height, width, channels)] * len(array))

    def pixels(self, rows: Iterable[int], size: tuple[int, int] | None = None) -> Iterator[np.ndarray]:
        return (np.asarray(self.array[row]) for row in rows)


def read_npy(path: Path) -> Frames | Table:
    with decoding(path, "a NumPy array", "Save it again with numpy.save."):
        array = np.lib.format.open_memmap(path, mode="r")
        if array.dtype.kind not in "biuf" or not 1 <= array.ndim <= 4 or not array.size:
            raise ValueError(f"it holds {array.dtype} of shape {array.shape}, not rows or frames of numbers")
    if array.ndim == 4 and array.shape[3] > 4 >= array.shape[1]:
        return ArrayFrames(path, array.transpose(0, 2, 3, 1))
    if array.ndim > 2:
        return ArrayFrames(path, array)
    check_limit(array.nbytes, MAX_ARRAY_BYTES, "bytes", path, "Order a part of it.")
    data = np.array(array).reshape(len(array), -1)
    labels = numbered("column", data.shape[1])
    columns = pd.DataFrame(data, columns=labels, copy=False)
    return Table(path, numbered("row", len(data)), data, labels, columns, np.arange(len(data)))

"""NumPy's own files: a table, or a stack of pictures."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from skgmn._files.cells import as_number, as_typed
from skgmn._files.errors import decoding
from skgmn._files.limits import MAX_ARRAY_BYTES, check_limit, check_picture
from skgmn._files.samples import Layout, Samples
from skgmn._files.source import Frames, numbered


class ArrayFrames(Frames):
    def __init__(self, path: Path, array: np.ndarray) -> None:
        self.array = array
        height, width, channels = np.atleast_3d(array[0]).shape
        check_picture(height, width, channels, f"Each frame of {path}")
        super().__init__(path, numbered("frame", len(array)), [(height, width, channels)] * len(array))

    def pixels(self, rows: Iterable[int], size: tuple[int, int] | None = None) -> Iterator[np.ndarray]:
        return (_native(self.array[row]) for row in rows)


def read_npy(path: Path, layout: Layout) -> Frames | Samples:
    with decoding(path, "a NumPy array", "Save it again with numpy.save."):
        array = np.lib.format.open_memmap(path, mode="r")
        if array.dtype.kind not in "biuf" or not 1 <= array.ndim <= 4 or not array.size:
            raise ValueError(f"it holds {array.dtype} of shape {array.shape}, not rows or frames of numbers")
    if array.ndim == 4 and array.shape[3] > 4 >= array.shape[1]:
        return ArrayFrames(path, array.transpose(0, 2, 3, 1))
    if array.ndim > 2:
        return ArrayFrames(path, array)
    check_limit(array.nbytes, MAX_ARRAY_BYTES, "bytes", path, "Order a part of it.")
    data = _native(array).reshape(len(array), -1)
    return _as_samples(path, data.T if layout.transpose else data, layout)


def _native(array: np.ndarray) -> np.ndarray:
    """A copy in this machine's byte order, and in a type that pandas and torch know."""
    return np.array(array, np.float64 if array.itemsize > 8 else array.dtype.newbyteorder("="))


def _as_samples(path: Path, array: np.ndarray, layout: Layout) -> Samples:
    labels = numbered("column", array.shape[1])
    columns = pd.DataFrame(array, columns=labels, copy=False)
    free = layout.unassigned(labels, path)
    features = [labels.index(label) for label in dict.fromkeys(layout.columns)] or free
    if not features:
        raise ValueError(f"No column of {path} is left to order by.")
    data = array if features == list(range(len(labels))) else array[:, features]
    if layout.missing:
        codes = np.array([as_number(mark, ".") for mark in layout.missing], float)
        data = np.where(np.isin(data, codes), np.nan, data)
    elif layout.blanks == "zero":
        data = data.copy()
    names = numbered("row", len(data)) if layout.names is None else list(map(as_typed, columns[layout.names]))
    samples = Samples(
        path, "array", names, data, [labels[c] for c in features], columns, np.arange(len(data))
    )
    samples.settle_blanks(layout.blanks)
    return samples

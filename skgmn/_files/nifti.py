"""NIfTI volumes, through nibabel. A picture is a slice along the third axis."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from skgmn._files import formats
from skgmn._files.errors import decoding, require
from skgmn._files.limits import MAX_ARRAY_BYTES, check_frames, check_limit, check_picture
from skgmn._files.source import Frames, Grid, numbered
from skgmn._files.volume import Volume, axis_columns

ENDINGS = formats.ENDINGS["nifti"]

UNITS = {"m": "meter", "meter": "meter", "mm": "mm"} | dict.fromkeys(("um", "µm", "μm", "micron"), "micron")
"""NIfTI's name for each unit of length that it has."""

RGB = np.dtype([("R", "u1"), ("G", "u1"), ("B", "u1")])

MOST_PER_AXIS = 2**15 - 1
"""Longer axes need NIfTI-2, which fewer programs read."""


class NiftiFrames(Frames):
    def __init__(self, path: Path) -> None:
        nibabel = require("nibabel")
        with decoding(path, "NIfTI", "Export it again, under a name that ends in .nii or .nii.gz."):
            volume = nibabel.load(path)
            width, height, *outer = volume.shape
            n = math.prod(outer)
            check_picture(height, width)
            check_frames(n, "it")
            n_bytes = n * height * width * volume.get_data_dtype().itemsize
            check_limit(n_bytes, MAX_ARRAY_BYTES, "bytes", "it", "Split it into parts")
            self._stored = volume.dataobj.get_unscaled().reshape((width, height, n), order="F")
            if self._stored.dtype.kind not in "iuf" and self._stored.dtype != RGB:
                raise ValueError(f"it holds {self._stored.dtype}")
        channels = 3 if self._stored.dtype == RGB else 1
        super().__init__(path, numbered("slice", n), [(height, width, channels)] * n)
        self._header = volume.header
        self._slope = volume.dataobj.slope
        self._intercept = volume.dataobj.inter
        if sum(size > 1 for size in outer) > 1:
            places = [dict(zip("ZTUVW", place[::-1], strict=False)) for place in np.ndindex(*outer[::-1])]
            self.columns, note = axis_columns(path, places)
            self.notes.append(note)

    def pixels(self, rows: Iterable[int], size: tuple[int, int] | None = None) -> Iterator[np.ndarray]:
        for row in rows:
            values = np.asarray(self._stored[..., row]).T
            if values.dtype == RGB:
                yield structured_to_unstructured(values)
            elif (self._slope, self._intercept) == (1, 0):
                yield values
            else:
                yield values * np.float32(self._slope) + np.float32(self._intercept)

    def grid(self, rows: np.ndarray) -> Grid:
        header = self._header
        across, down, depth = map(float, (*header.get_zooms(), 1)[:3])
        grid = Grid((across, down, depth), header.get_xyzt_units()[0])
        if header["sform_code"] or header["qform_code"]:
            grid.affine = header.get_best_affine()
            if (np.diff(rows) == -1).all():
                grid.affine[:3, 3] += rows[0] * grid.affine[:3, 2]
                grid.affine[:3, 2] *= -1
            elif (np.diff(rows) != 1).any():
                grid.doubts.append("has the input's orientation, and is mirrored if the order runs backwards")
        return grid


def write_nifti(path: Path, frames: Frames, rows: np.ndarray, track: Any = iter) -> list[str]:
    """Write the pictures as slices, one at a time, and say what was assumed."""
    nibabel = require("nibabel")
    volume = Volume(frames, rows)
    grid = frames.grid(rows) or Grid((1, 1, None), "")
    height, width, channels = volume.shape
    dtype = np.dtype({"bool": "u1", "float16": "f4"}.get(volume.dtype.name, volume.dtype))
    is_rgb = channels == 3 and dtype == np.uint8
    layers = [slice(None)] if is_rgb else [slice(channel, channel + 1) for channel in range(channels)]
    shape = (width, height, len(rows), len(layers))[: 3 + (len(layers) > 1)]
    header = nibabel.Nifti2Header() if max(shape) > MOST_PER_AXIS else nibabel.Nifti1Header()
    header.set_data_dtype(RGB if is_rgb else dtype)
    header.set_data_shape(shape)
    doubts = [*volume.changes, *grid.doubts, *_place(header, grid)]
    with nibabel.openers.ImageOpener(path, "wb") as file:
        header.write_to(file)
        for layer in layers:  # the first axis runs fastest, so a slice's bytes are those of its picture
            for page in track(volume.slices()):
                file.write(page[..., layer].astype(dtype).tobytes())
    return [f"{path.name} {doubt}." for doubt in doubts]


def _place(header: Any, grid: Grid) -> list[str]:
    """Put the grid into the header, and say what it lacks."""
    across, down, depth = grid.spacing
    header.set_xyzt_units(UNITS.get(grid.unit, "unknown"))
    if grid.affine is not None:
        header.set_sform(grid.affine, "scanner")
        header.set_qform(grid.affine, "scanner")
        if not np.allclose(header.get_qform(), grid.affine, atol=1e-2):  # a qform cannot hold a tilted gantry
            header["qform_code"] = 0
        return []
    header.set_zooms((across, down, depth or 1, 1)[: len(header.get_data_shape())])
    if not grid.unit:
        return ["has no spacing or orientation, as the input has none"]
    return [
        "has no orientation" + " and no distance between slices" * (not depth) + ", as the input has none"
    ]

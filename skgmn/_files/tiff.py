"""TIFF files of one picture or many, read and written by tifffile."""

import contextlib
import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from PIL import Image
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from skgmn._files.errors import decoding
from skgmn._files.limits import check_frames, check_picture
from skgmn._files.pixels import SIDEWAYS, Shape, full_scale, on_white, upright
from skgmn._files.source import Frames, numbered

ENDINGS = (".tif", ".tiff", ".btf", ".lsm", ".stk")

CLASSIC_BYTES = 2**32 - 2**27
"""The most pixel data that leaves room for the tags in a file with 32-bit offsets."""

INKS = {PHOTOMETRIC.SEPARATED: "CMYK", PHOTOMETRIC.CIELAB: "LAB", PHOTOMETRIC.YCBCR: "YCbCr"}
"""Colour spaces that Pillow turns into RGB."""

JPEG = (tifffile.COMPRESSION.OJPEG, tifffile.COMPRESSION.JPEG)
"""Their decoder has turned YCbCr into RGB already."""


class Series:
    """Pages of one shape. A frame is all the channels at one place along the other axes."""

    def __init__(self, series: Any, as_stack: bool) -> None:
        self.series = series
        self.page = series.keyframe
        outer = [pair for pair in zip(series.axes, series.shape, strict=True) if pair[0] not in "YXS"]
        # tifffile stores an array of shape (..., height, width, 2) as pages of width × 2.
        self.folded = series.axes.endswith("QYX") and series.shape[-1] <= 4 < series.shape[-2]
        within = [place for place, (axis, _) in enumerate(outer) if axis == "C"]
        if self.folded:
            within = [max(place for place, (axis, _) in enumerate(outer) if axis == "Q")]
        n_pages = math.prod(size for _, size in outer)
        per_frame = math.prod(outer[i][1] for i in within)
        # For ImageJ, tifffile and others label the pages of a plain stack as channels.
        if as_stack and not self.folded and per_frame == n_pages > 4:
            within = []
            per_frame = 1
        height = self.page.imagelength
        width = self.page.imagewidth
        samples = self.page.samplesperpixel
        self.stored_shape = (
            (per_frame, height, width) if self.folded else (height, width, samples * per_frame)
        )
        check_picture(*self.stored_shape)
        check_frames(n_pages // per_frame, "it")
        numbers = np.arange(n_pages).reshape([size for _, size in outer])
        self.pages = np.moveaxis(numbers, within, range(-len(within), 0)).reshape(-1, per_frame)
        self.orientation = int(self.page.tags.valueof("Orientation", 1))
        self.photometric = self.page.photometric if per_frame == 1 else PHOTOMETRIC.MINISBLACK
        if self.photometric == PHOTOMETRIC.YCBCR and self.page.compression in JPEG:
            self.photometric = PHOTOMETRIC.RGB
        self.opacity = self.page.extrasamples[-1] if self.page.extrasamples else EXTRASAMPLE.UNSPECIFIED

    def shape(self) -> Shape:
        height, width, channels = self.stored_shape
        if self.photometric in INKS or self.photometric == PHOTOMETRIC.PALETTE:
            channels = 3
        elif self.opacity:
            channels -= 1
        return (width, height, channels) if self.orientation in SIDEWAYS else (height, width, channels)

    def stored(self, frame: int) -> np.ndarray:
        """A frame's (h, w, c) values, upright."""
        pages = [self._page(int(number)) for number in self.pages[frame]]
        return upright(np.stack(pages)[..., 0] if self.folded else np.dstack(pages), self.orientation)

    def shown(self, frame: int) -> np.ndarray:
        pixels = self.stored(frame)
        bits = self.page.bitspersample
        if self.photometric == PHOTOMETRIC.PALETTE:
            colours = self.page.colormap.T  # 16 bits by the standard, though some programs write 8
            return (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)[pixels[..., 0] * 1]
        if self.photometric in INKS:
            mode = INKS[self.photometric]
            values = (pixels >> (bits - 8)).astype(np.uint8)[..., : Image.getmodebands(mode)]
            return np.asarray(Image.frombytes(mode, values.shape[1::-1], values.tobytes()).convert("RGB"))
        if self.photometric == PHOTOMETRIC.MINISWHITE:
            grey = pixels[..., 0]
            top = {"u": 2**bits - 1, "f": 1}.get(grey.dtype.kind)
            pixels[..., 0] = ~grey if top is None else top - grey
        if isinstance(bits, int) and bits < 8:
            pixels = pixels.astype(np.uint8) * np.uint8(full_scale(np.dtype(np.uint8)) // (2**bits - 1))
        return on_white(pixels, self.opacity == EXTRASAMPLE.ASSOCALPHA) if self.opacity else pixels

    def _page(self, number: int) -> np.ndarray:
        page = self.page
        series = self.series
        if series.is_truncated:  # ImageJ describes only the first page of a very large stack
            series.parent.filehandle.seek(series.dataoffset + number * page.nbytes)
            values = series.parent.filehandle.read_array(series.parent.byteorder + page.dtype.char, page.size)
        else:
            values = series[number].asarray()
        planes, _, height, width, samples = page.shaped
        return np.moveaxis(values.reshape(planes, height, width, samples), 0, 2).reshape(height, width, -1)


class Stack:
    """The frames of an open file, without its thumbnails."""

    def __init__(self, file: Any, as_stack: bool) -> None:
        self.file = file
        full = [series for series in file.series if not series.keyframe.is_reduced] or file.series
        parts = [Series(series, as_stack) for series in full]
        self.frames = [(part, frame) for part in parts for frame in range(len(part.pages))]
        if not self.frames:
            raise ValueError("it holds no picture")

    def __len__(self) -> int:
        return len(self.frames)

    def shape(self, row: int) -> Shape:
        return self.frames[row][0].shape()

    def shown(self, row: int) -> np.ndarray:
        series, frame = self.frames[row]
        return series.shown(frame)


def is_tiff(path: Any) -> bool:
    with open(path, "rb") as file:
        return file.read(4) in (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


@contextlib.contextmanager
def opened(path: Any, as_stack: bool = True) -> Iterator[Stack]:
    # Pages that OME's metadata places in other files belong to those files.
    with open(path, "rb") as handle, tifffile.TiffFile(handle, _multifile=False) as file:
        yield Stack(file, as_stack)


class TiffFrames(Frames):
    def __init__(self, path: Path) -> None:
        with self._opened(path) as stack:
            shapes = [stack.shape(row) for row in range(len(stack))]
            # tifffile only logs a chain of pages that breaks off. A whole one ends in a zero offset.
            handle = stack.file.filehandle
            layout = stack.file.tiff
            handle.seek(stack.file.pages.next_page_offset)
            if handle.read(layout.offsetsize) != bytes(layout.offsetsize):
                raise ValueError("it is cut short")
        super().__init__(path, numbered("frame", len(shapes)), shapes)

    def pixels(self, rows: Iterable[int], size: tuple[int, int] | None = None) -> Iterator[np.ndarray]:
        with self._opened(self.path) as stack:
            yield from map(stack.shown, rows)

    @staticmethod
    @contextlib.contextmanager
    def _opened(path: Path) -> Iterator[Stack]:
        with decoding(path, "a TIFF stack", "Export it again."), opened(path) as stack:
            yield stack


def write_stack(path: Path, frames: Frames, rows: np.ndarray, track: Any = iter) -> None:
    """Write frames at their own size and depth. Those of a TIFF keep their stored values and their look."""
    pages = _copied(frames.path, rows) if isinstance(frames, TiffFrames) else map(_page, frames.pixels(rows))
    with contextlib.ExitStack() as stack:
        writer = None
        previous = None
        for pixels, tags in track(pages):
            if writer is None:
                n_bytes = pixels.itemsize * np.prod(frames.shapes[rows], axis=1).sum() * 2  # room for opacity
                writer = stack.enter_context(tifffile.TiffWriter(path, bigtiff=n_bytes > CLASSIC_BYTES))
            form = (pixels.shape, pixels.dtype, tags["photometric"])
            writer.write(pixels, contiguous=form == previous, **tags)
            previous = form


def write_frame(path: Path, pixels: np.ndarray) -> None:
    pixels, tags = _page(pixels)
    tifffile.imwrite(path, pixels, **tags)


def _page(pixels: np.ndarray, **tags: Any) -> tuple[np.ndarray, dict[str, Any]]:
    """The pixels as tifffile wants them, and the tags that say what their channels are."""
    channels = np.atleast_3d(pixels).shape[2]
    tags.setdefault("photometric", PHOTOMETRIC.RGB if channels == 3 else PHOTOMETRIC.MINISBLACK)
    if channels == 1:
        return pixels.reshape(pixels.shape[:2]), tags
    if tags["photometric"] == PHOTOMETRIC.MINISBLACK:
        tags.setdefault("extrasamples", [EXTRASAMPLE.UNSPECIFIED] * (channels - 1))
    return pixels, {**tags, "planarconfig": "contig"}


def _copied(path: Path, rows: np.ndarray) -> Iterator[tuple[np.ndarray, dict[str, Any]]]:
    with opened(path) as stack:
        for row in rows:
            series, frame = stack.frames[row]
            page = series.page
            tags = {"photometric": series.photometric, "resolutionunit": page.resolutionunit}
            tags["resolution"] = page.resolution[:: -1 if series.orientation in SIDEWAYS else 1]
            if series.photometric == PHOTOMETRIC.PALETTE:
                tags["colormap"] = page.colormap
            if page.extrasamples and series.pages.shape[1] == 1:
                tags["extrasamples"] = page.extrasamples
            yield _page(series.stored(frame), **tags)

"""TIFF stacks, read and written by tifffile."""

import contextlib
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile
from PIL import Image, UnidentifiedImageError
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from skgmn._files.errors import decoding
from skgmn._files.pixels import SIDEWAYS
from skgmn._files.separate import Reader, SeparateFrames
from skgmn._files.source import Frames, Grid, numbered
from skgmn._files.tiff_frame import Frame
from skgmn._files.tiff_pages import Stack, opened
from skgmn._files.volume import Volume, axis_columns

CLASSIC_BYTES = 2**32 - 2**27
"""The most pixel data that leaves room for the tags in a file with 32-bit offsets."""

IMAGEJ_FORMS = {
    *((name, PHOTOMETRIC.MINISBLACK, 1) for name in ("uint8", "uint16", "int16", "float32")),
    ("uint8", PHOTOMETRIC.RGB, 3),
}
"""The types, looks and channels that can carry ImageJ's description, where most programs seek a scale."""


class TiffFrames(SeparateFrames):
    def __init__(self, path: Path, skip_bad: bool = False) -> None:
        self.path = path
        with self._opened() as stack:
            is_cut_short = stack.is_cut_short()
            self._grid = _grid(stack)
        super().__init__(path, numbered("frame", len(stack.shapes)), stack.shapes)
        self.inputs = sorted(stack.files)
        self.notes = [f"{path}: {note}" for note in stack.notes]
        self._dtypes = stack.dtypes
        self._add_axes(stack)
        if is_cut_short and not skip_bad:
            raise ValueError(
                f"{path} cannot be read as a TIFF stack (it is cut short). "
                "Export it again, or read the frames that are left with skip_bad=True."
            )
        self.notes += [f"{path} is cut short, and was read as far as it goes."] * is_cut_short
        self.skip_bad = skip_bad

    @property
    def dtypes(self) -> set[np.dtype]:
        return self._dtypes

    def grid(self, rows: np.ndarray) -> Grid | None:
        return self._grid

    def _add_axes(self, stack: Stack) -> None:
        """Say where each frame lies, if the file has more than one run of frames."""
        if not any(len(series.axes) > 1 for series in stack.series) and (
            sum(len(series.pages) > 1 for series in stack.series) < 2
        ):
            return
        places = [series.place(number) for series, number in stack.places if series]
        if len(stack.series) > 1:
            numbers = {series: number for number, series in enumerate(stack.series)}
            for place, (series, _) in zip(places, stack.places, strict=True):
                place["series"] = numbers[series]  # type: ignore[index]
        self.columns, note = axis_columns(self.path, places)
        self.notes.append(note)

    @contextlib.contextmanager
    def _reader(self, size: tuple[int, int] | None) -> Iterator[Reader]:
        def read(number: int) -> np.ndarray:
            with decoding(self.path, "a TIFF stack", "Export it again."):
                return stack.frame(number).shown()

        with opened(self.path) as stack:
            yield read

    @contextlib.contextmanager
    def _opened(self) -> Iterator[Stack]:
        with decoding(self.path, "a TIFF stack", "Export it again."), opened(self.path) as stack:
            yield stack


def read_grid(path: Path) -> Grid | None:
    with opened(path, as_stack=False) as stack:
        return _grid(stack)


def _grid(stack: Stack) -> Grid | None:
    """The scale in ImageJ's or OME's description."""
    file = stack.file
    with contextlib.suppress(KeyError, ValueError, ZeroDivisionError, ElementTree.ParseError, StopIteration):
        if file.is_ome:
            sizes = next(ElementTree.fromstring(file.ome_metadata).iterfind(".//{*}Pixels")).attrib
            unit = sizes.get("PhysicalSizeXUnit", "µm")
            has_depth = "PhysicalSizeZ" in sizes and sizes.get("PhysicalSizeZUnit", "µm") == unit
            depth = float(sizes["PhysicalSizeZ"]) if has_depth else None
            across = float(sizes["PhysicalSizeX"])
            down = float(sizes["PhysicalSizeY"])
            return Grid((across, down, depth), unit) if across > 0 and down > 0 else None
        described = file.imagej_metadata or (
            file.shaped_metadata[0] if stack.series and file.is_shaped else {}
        )
        across, down = file.pages.first.resolution
        return Grid((1 / across, 1 / down, described.get("spacing")), str(described["unit"]))
    return None


def write_stack(path: Path, frames: Frames, rows: np.ndarray, track: Any = iter) -> list[str]:
    """Write frames as pages of one size and type, and say what had to change for that.

    Those of a TIFF keep their stored values, their look and their resolution.
    """
    grid = frames.grid(rows)
    doubts = list(grid.doubts) if grid else []
    with contextlib.ExitStack() as cleanup:
        tags = dict[str, Any]()
        originals = list[Frame]()
        if isinstance(frames, TiffFrames):
            stack = cleanup.enter_context(opened(frames.path))
            originals = [stack.frame(number) for number in frames.kept[rows]]
            tags = _resolution(originals[0])
        if originals and _can_be_copied(originals):
            first = originals[0].stored()
            shape = first.shape
            dtype = first.dtype
            pages = map(Frame.stored, originals)
            tags |= _look(originals[0])
        else:
            volume = Volume(frames, rows)
            shape = volume.shape
            dtype = volume.dtype
            pages = volume.slices()  # type: ignore[assignment]
            doubts += volume.changes
        is_big = len(rows) * math.prod(shape) * dtype.itemsize > CLASSIC_BYTES
        tags = _channel_tags(shape[2], tags)
        if grid:
            tags |= _scale(grid)
            tags["imagej"] = (dtype.name, tags["photometric"], shape[2]) in IMAGEJ_FORMS and not is_big
        shape = shape[:2] if shape[2] == 1 else shape
        if "metadata" in tags:
            tags["metadata"]["axes"] = "ZYXS"[: len(shape) + 1]
        pages = (page.reshape(shape) for page in track(pages))  # type: ignore[assignment]
        tifffile.imwrite(path, pages, shape=(len(rows), *shape), dtype=dtype, bigtiff=is_big, **tags)
    if not _opens_in_pillow(path):
        doubts.append(f"keeps the type ({dtype}) and channels, which tifffile reads, but many viewers do not")
    return [f"{path.name} {doubt}." for doubt in doubts]


def write_frame(path: Path, pixels: np.ndarray) -> None:
    channels = np.atleast_3d(pixels).shape[2]
    pixels = pixels.reshape(pixels.shape[:2]) if channels == 1 else pixels
    tifffile.imwrite(path, pixels, **_channel_tags(channels, {}))


def _opens_in_pillow(path: Path) -> bool:
    with contextlib.suppress(UnidentifiedImageError), Image.open(path):
        return True
    return False


def _channel_tags(channels: int, tags: dict[str, Any]) -> dict[str, Any]:
    """``tags``, and whatever more is needed to say what the channels are."""
    tags = {"photometric": PHOTOMETRIC.RGB if channels == 3 else PHOTOMETRIC.MINISBLACK, **tags}
    if channels == 1:
        return tags
    if tags["photometric"] == PHOTOMETRIC.MINISBLACK:
        tags.setdefault("extrasamples", [EXTRASAMPLE.UNSPECIFIED] * (channels - 1))
    return {**tags, "planarconfig": "contig"}


def _can_be_copied(frames: list[Frame]) -> bool:
    """Whether one set of tags shows the stored values of all. Packed values, as of 4 bits, are widened."""
    page = frames[0].page
    forms = {
        (frame.shape, frame.page.dtype, frame.page.bitspersample, frame.photometric, frame.page.extrasamples)
        for frame in frames
    }
    is_palette = frames[0].photometric == PHOTOMETRIC.PALETTE
    if is_palette and not all(np.array_equal(frame.page.colormap, page.colormap) for frame in frames):
        return False
    return len(forms) == 1 and page.bitspersample in (8 * page.dtype.itemsize, int(not is_palette))


def _look(frame: Frame) -> dict[str, Any]:
    tags = {"photometric": frame.photometric}
    if frame.photometric == PHOTOMETRIC.PALETTE:
        tags["colormap"] = frame.page.colormap
    if frame.page.extrasamples and len(frame.planes) == 1:
        tags["extrasamples"] = frame.page.extrasamples
    return tags


def _resolution(frame: Frame) -> dict[str, Any]:
    resolution = frame.page.resolution[:: -1 if frame.orientation in SIDEWAYS else 1]
    return {"resolution": resolution, "resolutionunit": frame.page.resolutionunit}


def _scale(grid: Grid) -> dict[str, Any]:
    across, down, depth = grid.spacing
    unit = grid.unit.replace("µ", "u").replace("μ", "u").encode("ascii", "backslashreplace").decode()
    return {
        "resolution": (1 / across, 1 / down),
        "resolutionunit": tifffile.RESUNIT.NONE,
        "metadata": {"unit": unit} | ({"spacing": depth} if depth else {}),
    }

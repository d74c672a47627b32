"""Which pages of a TIFF file make which frames."""

import contextlib
import json
import math
import os
import warnings
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from skgmn._files.errors import counted, listed
from skgmn._files.limits import check_frames
from skgmn._files.tiff_frame import Frame

DESCRIBED = ("fluoview", "imagej", "lsm", "mmstack", "ndtiff", "ome", "scanimage", "sis", "stk")
"""Kinds of file that give their pages axes. In any other, each page is a frame."""


SCATTERED = ("mmstack", "ndtiff", "ome")
"""Kinds of series whose pages may be missing, or lie in other files."""


class Series:
    """Pages arranged along described axes. A frame is all the channels at one place on the others."""

    def __init__(self, series: Any, as_stack: bool) -> None:
        self.series = series
        outer = [pair for pair in zip(series.axes, series.shape, strict=True) if pair[0] not in "YXS"]
        # tifffile stores an array of shape (..., height, width, 2) as pages of width × 2.
        self.folded = series.axes.endswith("QYX") and series.shape[-1] <= 4 < series.shape[-2]
        within = [place for place, (axis, _) in enumerate(outer) if axis == "C"]
        if self.folded:
            within = [max(place for place, (axis, _) in enumerate(outer) if axis == "Q")]
        self.n_pages = math.prod(size for _, size in outer)
        per_frame = math.prod(outer[i][1] for i in within)
        # For ImageJ, tifffile and others label the pages of a plain stack as channels.
        if as_stack and not self.folded and per_frame == self.n_pages > 4:
            within = []
            per_frame = 1
        check_frames(self.n_pages // per_frame, "it")
        numbers = np.arange(self.n_pages).reshape([size for _, size in outer])
        self.pages = np.moveaxis(numbers, within, range(-len(within), 0)).reshape(-1, per_frame)
        self.axes = [pair for place, pair in enumerate(outer) if place not in within and pair[1] > 1]

    def held(self) -> list[int]:
        """The frames that were written. An acquisition that is stopped early describes more."""
        series = self.series
        if series.kind in SCATTERED:
            is_there = np.array([page is not None for page in series])
        elif series.kind == "imagej" and not series.is_truncated:
            is_there = np.arange(self.n_pages) < len(series.parent.pages)
        else:
            return list(range(len(self.pages)))
        return np.flatnonzero(is_there[self.pages].all(axis=1)).tolist()

    def frame(self, number: int) -> Frame:
        series = self.series
        page = series.keyframe
        pages = self.pages[number].tolist()
        if series.is_truncated:  # ImageJ describes only the first page of a very large stack
            return Frame(page, [int(series.dataoffset) + k * page.nbytes for k in pages], self.folded)
        return Frame(page, [series[k] for k in pages], self.folded)

    def place(self, number: int) -> dict[str, int]:
        """A frame's index along each axis. Axes that the file does not name are counted."""
        labels = [f"axis_{k}" if axis in "QI" else axis for k, (axis, _) in enumerate(self.axes)]
        indices = np.unravel_index(number, [size for _, size in self.axes])
        return dict(zip(labels, map(int, indices), strict=True))


class Stack:
    """The frames of an open file, without its thumbnails."""

    def __init__(self, file: Any, path: Path, as_stack: bool) -> None:
        self.file = file
        self.files = {path}
        self.notes = list[str]()
        self.series = self._described_series(as_stack)
        self.places: list[tuple[Series | None, int]] = []
        """Each frame's series and its number there, or None and the number of its page."""
        self.shapes = list[tuple[int, int, int]]()
        self.dtypes = set[np.dtype]()
        if self.series:
            self._add_series(path.parent)
        else:
            self._add_pages()
        if not self.places:
            raise ValueError("it holds no picture")

    def frame(self, row: int) -> Frame:
        series, number = self.places[row]
        if series:
            return series.frame(number)
        page = self.file.pages.get(number, cache=False).aspage()
        return Frame(page, [page])

    def is_cut_short(self) -> bool:
        """tifffile only logs a chain of pages that breaks off. A whole one ends in a zero offset."""
        size = self.file.tiff.offsetsize
        self.file.filehandle.seek(self.file.pages.next_page_offset)
        return self.file.filehandle.read(size) != bytes(size)

    def _described_series(self, as_stack: bool) -> list[Series]:
        """Nothing for a file of plain pages: tifffile would regroup them by size, in quadratic time."""
        file = self.file
        first = file.pages.first
        is_described = any(getattr(file, f"is_{kind}") for kind in DESCRIBED) or _spans_pages(first)
        if as_stack and not is_described and not first.subifds:
            return []
        if as_stack and file.is_imagej and first.is_final and len(file.pages) == 1 and self.is_cut_short():
            return [Series(_one_block(first, file.imagej_metadata), as_stack)]
        full = [series for series in file.series if not series.keyframe.is_reduced] or file.series
        parts = [Series(series, as_stack) for series in full if _has_page_in(series, file)]
        n_described = sum(part.n_pages * len(part.series.levels) for part in parts)
        n_described += len(file.series) - len(parts)
        kinds = {series.kind for series in full}
        is_outgrown = kinds <= {"imagej", "ome", "shaped"} and n_described < len(file.pages)
        if as_stack and is_described and (is_outgrown or kinds == {"generic"}):
            self.notes.append("Its description does not fit its pages, so each page is taken as a frame.")
            return []
        return parts

    def _add_series(self, folder: Path) -> None:
        n_missing = 0
        for part in self.series:
            held = part.held()
            n_missing += len(part.pages) - len(held)
            if held:
                frame = part.frame(held[0])
                self.places += [(part, number) for number in held]
                self.shapes += [frame.shape] * len(held)
                self.dtypes.add(frame.dtype)
            if part.series.kind in SCATTERED:
                self.files |= {folder / page.parent.filename for page in part.series if page is not None}
        if n_missing:
            self.notes.append(f"It describes {counted(n_missing, 'more frame')}, whose pages are missing.")
        if len(self.files) > 1:
            self.notes.append(f"Its frames lie in {listed(sorted(file.name for file in self.files), 3)}.")

    def _add_pages(self) -> None:
        pages = self.file.pages
        check_frames(len(pages), "it")
        for number in range(len(pages)):
            page = pages.get(number, cache=False).aspage()
            if page.shape and not page.is_reduced and not page.is_mask:
                frame = Frame(page, [page])
                self.places.append((None, number))
                self.shapes.append(frame.shape)
                self.dtypes.add(frame.dtype)


@contextlib.contextmanager
def opened(source: Any, as_stack: bool = True) -> Iterator[Stack]:
    """The frames of a file. Only a stack takes in pages that its description places in other files."""
    path = Path(os.fsdecode(source))
    with tifffile.TiffFile(path, _multifile=False) as file:
        if not (as_stack and file.is_ome and _has_parts_beside_it(file.ome_metadata or "", path)):
            yield Stack(file, path, as_stack)
            return
    with tifffile.TiffFile(path) as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*reading array from closed file")  # it opens each part in turn
        yield Stack(file, path, as_stack)


def _has_parts_beside_it(description: str, path: Path) -> bool:
    """Whether OME's XML names other files, and leads nowhere but to this folder."""
    try:
        parts = ElementTree.fromstring(description).iterfind(".//{*}UUID")
    except ElementTree.ParseError:
        return False
    names = {part.get("FileName", "") for part in parts} - {path.name}
    return bool(names) and all(name and Path(name).name == name for name in names)


def _has_page_in(series: Any, file: Any) -> bool:
    """One OME description covers all stage positions, each of which may have its own file."""
    return series.kind != "ome" or any(page is not None and page.parent is file for page in series)


def _one_block(page: Any, described: dict[str, Any]) -> Any:
    """ImageJ puts all further tags behind the pixels, so a stack that is cut short has only the first's."""
    channels = described.get("channels", 1)
    return SimpleNamespace(
        kind="block",
        axes="IC",
        shape=(described.get("images", channels) // channels, channels),
        keyframe=page,
        is_truncated=True,
        dataoffset=page.dataoffsets[0],
    )


def _spans_pages(page: Any) -> bool:
    """Whether tifffile wrote this page as the first of a larger array."""
    if not page.is_shaped:
        return False
    try:
        return math.prod(json.loads(page.shaped_description)["shape"]) > page.size
    except (ValueError, KeyError):  # an early form of the description
        return True

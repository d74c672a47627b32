"""Folders of images or DICOM files: finding the pictures in them."""

import contextlib
import dataclasses
import itertools
import os
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from skgmn._files import dicom, exif, formats, image, tiff, tiff_pages
from skgmn._files.errors import counted, listed
from skgmn._files.limits import check_frames
from skgmn._files.separate import Reader, SeparateFrames, read_headers
from skgmn._files.source import Frames, Grid, name_of

SYSTEM_FILES = re.compile(r"\..*|Thumbs\.db|desktop\.ini|__MACOSX|@eaDir", re.IGNORECASE | re.DOTALL)

MOST_STRAYS = 2
"""So few pictures have no order to find. Above more in subfolders, they are a logo or a cover."""

GLANCE = 200
"""How many files of a subfolder are looked at, to say whether it holds pictures that were not read."""


class ImageFrames(SeparateFrames):
    files: list[Path]

    def __init__(
        self,
        folder: Path,
        files: list[Path],
        verbose: int = 0,
        skip_bad: bool = False,
        keep_torn: bool = True,
    ) -> None:
        """``keep_torn`` lets the sound part of a JPEG that is cut short stand for the picture."""
        self.keep_torn = keep_torn
        headers, unreadable = read_headers(folder, files, image.read_header, verbose)
        shapes, captures = zip(*headers.values(), strict=True)
        super().__init__(folder, [name_of(file, folder) for file in headers], shapes)
        self.inputs = files
        self.files = self._all_files = list(headers)
        self.columns, self.notes = exif.as_columns(list(captures))
        self._torn = set[str]()
        self._dtypes = dict[int, np.dtype]()
        self._admit(unreadable, skip_bad, verbose)

    @property
    def dtypes(self) -> set[np.dtype]:
        if len(self._dtypes) < len(self.names):  # no header tells them, but any decoding does
            self.verify()
        return set(self._dtypes.values())

    def grid(self, rows: np.ndarray) -> Grid | None:
        first = self.files[rows[0]]
        return tiff.read_grid(first) if formats.TIFF.match(formats.head(first)) else None

    @contextlib.contextmanager
    def _reader(self, size: tuple[int, int] | None) -> Iterator[Reader]:
        draft = size and (-(-size[0] // 2), -(-size[1] // 2))  # an order needs half an encoder's margin

        def read(number: int) -> np.ndarray:
            file = self._all_files[number]
            pixels, is_whole = image.read_sound_part(file, draft, self.keep_torn)
            if not is_whole:
                self._torn.add(name_of(file, self.path))
            self._dtypes[number] = pixels.dtype
            return pixels

        yield read

    def _keep(self, rows: list[int]) -> None:
        super()._keep(rows)
        if self._torn:
            self._note(f"Cut short, and read as far as they go: {', '.join(sorted(self._torn))}.")


@dataclasses.dataclass
class Listing:
    images: list[Path] = dataclasses.field(default_factory=list)
    scans: list[Path] = dataclasses.field(default_factory=list)
    others: list[Path] = dataclasses.field(default_factory=list)

    @property
    def pictures(self) -> list[Path]:
        return self.images + self.scans


def read_folder(
    folder: Path, series: str | None = None, deep: bool = False, verbose: int = 0, skip_bad: bool = False
) -> Frames:
    """The pictures in a folder, or else those in its subfolders.

    ``deep`` takes both, for an encoder: it reads the files itself, and takes none that is cut short.
    """
    listing, notes = (_list(folder, _walk(folder)), []) if deep else _list_one_level(folder)
    if not listing.pictures:
        held = f", only {listed([file.name for file in listing.others], 3)}" if listing.others else ""
        raise ValueError(
            f"{folder} holds no images or DICOM files{held}. For a video or a table, give the file."
        )
    frames: Frames
    if len(listing.scans) > len(listing.images):
        frames = dicom.DicomFrames(folder, listing.scans, series, verbose, skip_bad)
        skipped = listing.others + listing.images
    elif not deep and _is_one_stack(listing.images):
        frames = tiff.TiffFrames(listing.images[0], skip_bad)
        skipped = listing.others + listing.scans
    else:
        frames = ImageFrames(folder, listing.images, verbose, skip_bad, keep_torn=not deep)
        skipped = listing.others + listing.scans
    parents = [name.rpartition("/")[0] or "." for name in frames.names]
    if set(parents) != {"."}:
        frames.columns["folder"] = parents
    if skipped:
        kinds = ", ".join(f"{n} {kind}" for kind, n in Counter(map(_kind, skipped)).most_common(6))
        frames.notes.append(f"Skipped {counted(len(skipped), 'other file')} in {folder}: {kinds}.")
    frames.notes += notes
    return frames


def _list_one_level(folder: Path) -> tuple[Listing, list[str]]:
    """The folder's own pictures or those below them, and a note on the others."""
    top = _list(folder, folder.iterdir())
    if len(top.pictures) <= MOST_STRAYS:
        below = _list(folder, (file for file in _walk(folder) if file not in top.pictures))
        if len(below.pictures) > len(top.pictures) or not top.pictures:
            strays = listed([name_of(file, folder) for file in top.pictures])
            return below, [f"Read the subfolders of {folder}, and not {strays} above them."] * bool(strays)
    subfolders = [entry for entry in top.others if entry.is_dir() and not _is_system(entry)]
    unread = [
        name_of(subfolder, folder)
        for subfolder in subfolders
        if _list(folder, itertools.islice(_walk(subfolder), GLANCE)).pictures
    ]
    note = f"The pictures in {listed(unread)} were not read. To order those, give the subfolder."
    return top, [note] * bool(unread)


def _walk(folder: Path) -> Iterator[Path]:
    """The files below a folder, through links, and the folders that cannot be entered or come twice."""
    seen = set(folder.resolve().parents)
    waiting = deque([folder])
    while waiting:
        parent = waiting.popleft()
        if parent.resolve() in seen or not os.access(parent, os.R_OK | os.X_OK):
            yield parent
            continue
        seen.add(parent.resolve())
        for entry in sorted(parent.iterdir()):
            if not entry.is_dir():
                yield entry
            elif not _is_system(entry):
                # Links wait to the last, so that a folder goes by its own name.
                (waiting.append if entry.is_symlink() else waiting.appendleft)(entry)


def _list(folder: Path, entries: Iterable[Path]) -> Listing:
    listing = Listing()
    places = {"image": listing.images, "gif": listing.images, "tiff": listing.images, "dicom": listing.scans}
    for entry in sorted(entries):
        is_candidate = entry.is_file() or not entry.exists()  # a broken link is a picture that is lost
        is_candidate &= not _is_system(entry) and entry.name.upper() != "DICOMDIR"
        kind = formats.kind_of(entry) if is_candidate else None
        places.get(kind or "", listing.others).append(entry)
        check_frames(len(listing.images) + len(listing.scans), folder)
    return listing


def _is_system(entry: Path) -> bool:
    return bool(SYSTEM_FILES.fullmatch(entry.name))


def _is_one_stack(images: list[Path]) -> bool:
    """Whether these are the parts of one OME-TIFF, and not a file to each of its frames."""
    with contextlib.suppress(Exception), tiff_pages.opened(images[0]) as stack:  # its reader says what fails
        return len(stack.files) > 1 and stack.files == set(images) and len(stack.shapes) != len(images)
    return False


def _kind(entry: Path) -> str:
    if _is_system(entry):
        return "of the system's"
    ending = Path(name_of(entry, entry.parent)).suffix.lower()
    return "subfolder" if entry.is_dir() else ending or "with no ending"

"""Folders of images or DICOM files: finding the pictures in them."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from skgmn._common.progress import progress
from skgmn._files import dicom, image
from skgmn._files.errors import counted, listed
from skgmn._files.limits import check_frames
from skgmn._files.source import Frames, name_of

SYSTEM_FILES = re.compile(r"\..*|Thumbs\.db|desktop\.ini|__MACOSX|@eaDir", re.IGNORECASE)


class ImageFrames(Frames):
    files: list[Path]

    def __init__(self, folder: Path, files: list[Path], verbose: int = 0) -> None:
        shapes = [image.read_shape(file) for file in progress(files, "headers", verbose)]
        super().__init__(folder, [name_of(file, folder) for file in files], shapes)
        self.files = self.inputs = files

    def pixels(self, rows: Iterable[int], size: tuple[int, int] | None = None) -> Iterator[np.ndarray]:
        draft = size and (-(-size[0] // 2), -(-size[1] // 2))  # an order needs half an encoder's margin
        return (image.read_pixels(self.files[row], size=draft) for row in rows)


def read_folder(folder: Path, series: str | None = None, deep: bool = False, verbose: int = 0) -> Frames:
    """The pictures in a folder. Those in its subfolders count if it has none of its own, or if ``deep``."""
    entries = sorted(folder.iterdir())
    images, scans, skipped = _sorted_out(folder, entries)
    if deep or not (images or scans):
        images, scans, skipped = _sorted_out(folder, sorted(_walk(folder)))
    if not images and not scans:
        held = f", only {listed([file.name for file in skipped], 3)}" if skipped else ""
        raise ValueError(
            f"{folder} holds no images or DICOM files{held}. For a video or a table, give the file."
        )
    frames: Frames
    if len(scans) > len(images):
        frames = dicom.DicomFrames(folder, scans, series, verbose)
        skipped = skipped + images
    else:
        frames = ImageFrames(folder, images, verbose)
        skipped = skipped + scans
    parents = [name.rpartition("/")[0] or "." for name in frames.names]
    if set(parents) != {"."}:
        frames.columns["folder"] = parents
    if skipped:
        kinds = Counter(map(_kind, skipped)).most_common(6)
        frames.notes.append(
            f"Skipped {counted(len(skipped), 'other file')} in {folder}: "
            + ", ".join(f"{n} {kind}" for kind, n in kinds)
            + "."
        )
    return frames


def _walk(folder: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not SYSTEM_FILES.fullmatch(name)]
        yield from (Path(parent, name) for name in files)


def _sorted_out(folder: Path, entries: list[Path]) -> tuple[list[Path], list[Path], list[Path]]:
    """Images, DICOM files and the rest."""
    images = list[Path]()
    scans = list[Path]()
    skipped = list[Path]()
    for entry in entries:
        if SYSTEM_FILES.fullmatch(entry.name) or entry.name == "DICOMDIR" or not entry.is_file():
            skipped.append(entry)
        elif entry.suffix.lower() in image.ENDINGS:
            images.append(entry)
        else:
            (scans if dicom.is_dicom(entry) else skipped).append(entry)
        check_frames(len(images) + len(scans), folder)
    return images, scans, skipped


def _kind(entry: Path) -> str:
    if SYSTEM_FILES.fullmatch(entry.name):
        return "of the system's"
    return "subfolder" if entry.is_dir() else entry.suffix.lower() or "with no ending"

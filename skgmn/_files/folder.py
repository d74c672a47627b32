"""Folders of images or DICOM files: finding them, and writing numbered copies."""

import os
import re
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from skgmn._common.progress import progress
from skgmn._files import dicom, image, tiff
from skgmn._files.errors import counted, listed
from skgmn._files.limits import check_frames
from skgmn._files.source import Frames, name_of
from skgmn._files.video import VideoFrames

SYSTEM_FILES = re.compile(r"\..*|Thumbs\.db|desktop\.ini|__MACOSX|@eaDir", re.IGNORECASE)

NUMBERED_COPY = re.compile(r"([^/]+/)?\d{4,}_[^/]+")

NAME_BYTES = 200
"""Leaves room for a number and an ending within the 255 that file systems allow."""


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


def write_copies(folder: Path, frames: Frames, rows: np.ndarray, parts: list[str], track: Any = iter) -> None:
    """Numbered files in the order of ``rows``. ``parts`` names each row's subfolder, and may be empty."""
    taken = Counter[str]()
    digits = max(4, len(str(len(rows) - 1)))
    pictures: Any = [frames.files[row] for row in rows] if frames.files else frames.pixels(rows)
    for row, picture in zip(rows, track(pictures), strict=True):
        parent = folder / parts[row]
        number = f"{taken[parts[row]]:0{digits}}"
        parent.mkdir(parents=True, exist_ok=True)
        taken[parts[row]] += 1
        name = frames.names[row].rpartition("/")[2]
        if isinstance(picture, Path):
            shutil.copyfile(picture, parent / f"{number}_{_shortened(picture.name)}")
        elif isinstance(frames, VideoFrames):
            image.write_png(parent / f"{number}_{name}.png", picture)
        else:
            tiff.write_frame(parent / f"{number}_{_shortened(name)}.tif", picture)


def _shortened(name: str) -> str:
    while len(os.fsencode(name)) > NAME_BYTES:
        name = name[1:]
    return name


def check_replaceable(folder: Path) -> None:
    """Refuse a folder that holds anything but numbered copies: replacing it would lose that."""
    for parent, _, files in os.walk(folder):
        for name in (name_of(Path(parent, file), folder) for file in files):
            is_litter = re.fullmatch(r"(.*/)?(\.DS_Store|\._.*|Thumbs\.db|desktop\.ini)", name)
            if not NUMBERED_COPY.fullmatch(name) and not is_litter:
                raise ValueError(
                    f"{folder} holds {name!r}, which is no numbered copy, so it is not replaced. "
                    "Choose another folder."
                )

"""A folder of numbered copies."""

import os
import re
import shutil
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from skgmn._files import image, tiff
from skgmn._files.source import Frames, name_of
from skgmn._files.video import VideoFrames

NUMBERED_COPY = re.compile(r"([^/]+/)?\d{4,}_[^/]+")

NAME_BYTES = 200
"""Leaves room for a number and an ending within the 255 that file systems allow."""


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

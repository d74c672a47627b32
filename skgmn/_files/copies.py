"""A folder of numbered copies."""

import os
import shutil
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from skgmn._files import image, tiff
from skgmn._files.provenance import sign
from skgmn._files.source import Frames
from skgmn._files.video import VideoFrames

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
            copy = parent / f"{number}_{_shortened(picture.name)}"
            shutil.copyfile(picture, copy)
        elif isinstance(frames, VideoFrames):
            copy = parent / f"{number}_{name}.png"
            image.write_png(copy, picture)
        else:
            copy = parent / f"{number}_{_shortened(name)}.tif"
            tiff.write_frame(copy, picture)
        sign(copy)


def _shortened(name: str) -> str:
    while len(os.fsencode(name)) > NAME_BYTES:
        name = name[1:]
    return name

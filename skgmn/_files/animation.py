"""Animated WebP, PNG and AVIF files, and HEIC bursts, through Pillow."""

import contextlib
import tempfile
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from skgmn._files import image
from skgmn._files.errors import decoding
from skgmn._files.limits import check_frames, check_picture
from skgmn._files.source import Frames, numbered


class AnimationFrames(Frames):
    def __init__(self, path: Path) -> None:
        self.path = path
        with self._opened() as animation:
            check_picture(animation.height, animation.width)
            # An APNG may start with a still picture, for viewers that cannot play it.
            self.first = int(animation.info.get("default_image", False))
            n = getattr(animation, "n_frames", 1) - self.first
            check_frames(n, "it")
            shape = image.shape_of(animation)
        if n < 2:
            raise ValueError(f"{path} holds one picture. Give the folder that holds it and the others.")
        super().__init__(path, numbered("frame", n), [shape] * n)

    def pixels(self, rows: Iterable[int], size: tuple[int, int] | None = None) -> Iterator[np.ndarray]:
        wanted = list(rows)
        forwards = sorted(set(wanted))
        if wanted == forwards:
            yield from self._decoded(wanted)
            return
        # Each frame is drawn over the one before, so every step back would start the file again.
        with tempfile.TemporaryFile(dir=self.scratch) as spool:
            places = {}
            for row, pixels in zip(forwards, self._decoded(forwards), strict=True):
                places[row] = spool.tell()
                np.save(spool, pixels)
            for row in wanted:
                spool.seek(places[row])
                yield np.load(spool)

    def _decodable(self, size: tuple[int, int]) -> Iterator[tuple[int, np.ndarray]]:
        """A frame's duration is known only once it is decoded, so the rate is set on the way."""
        durations = []
        with self._opened() as animation:
            for row in range(len(self.names)):
                yield row, self._frame(animation, row)
                durations.append(animation.info.get("duration") or 0)
        if any(durations):
            self.rate = Fraction(1000 / np.mean(durations)).limit_denominator(1001)

    def _decoded(self, rows: list[int]) -> Iterator[np.ndarray]:
        with self._opened() as animation:
            yield from (self._frame(animation, row) for row in rows)

    def _frame(self, animation: Any, row: int) -> np.ndarray:
        animation.seek(self.first + row)
        return image.shown(animation)

    @contextlib.contextmanager
    def _opened(self) -> Iterator[Any]:
        with decoding(self.path, "an animation", "Export it again."), image.open_in_pillow(self.path) as file:
            yield file

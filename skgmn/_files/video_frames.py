"""The frames of a video, through PyAV, one at a time."""

import contextlib
import itertools
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from skgmn._files.errors import counted, decoding, require
from skgmn._files.limits import MAX_FRAMES, check_frames, check_picture
from skgmn._files.pixels import SIDEWAYS, upright
from skgmn._files.source import Frames, numbered

THREADS = 4
"""Each thread of a codec holds frames of its own, so more would take more memory."""

SPOOL_BYTES = 4 * 2**30
"""The most that waits on disk while frames change places. A longer video is decoded several times."""

COLOUR = ("colorspace", "color_range", "color_primaries", "color_trc")

STREAMS = {"audio": "sound", "subtitle": "subtitles"}

FILTERS: dict[int, list[tuple[str, ...]]] = {
    2: [("hflip",)],
    3: [("hflip",), ("vflip",)],
    4: [("vflip",)],
    5: [("transpose", "cclock_flip")],
    6: [("transpose", "clock")],
    7: [("transpose", "clock_flip")],
    8: [("transpose", "cclock")],
}
"""FFmpeg's filters that undo each of EXIF's orientations."""


class VideoFrames(Frames):
    def __init__(self, path: Path) -> None:
        self.av = require("av")
        self.path = path
        with self._opened() as (container, stream):
            check_picture(stream.codec_context.height, stream.codec_context.width)
            check_frames(stream.frames, "it")
            packets = (packet for packet in container.demux(stream) if packet.size)
            stamps = [(p.pts, p.is_discard) for p in itertools.islice(packets, MAX_FRAMES + 1)]
            check_frames(len(stamps), "it")
            self.rate = stream.average_rate or stream.guessed_rate or self.rate
            self.aspect = stream.sample_aspect_ratio or Fraction(1)
            is_counted = stream.frames > 0  # else only the duration tells, and sound may outlast the pictures
            promised = stream.frames or (container.duration or 0) * self.rate / self.av.time_base
            others = [other.type for other in container.streams if other.index != stream.index]
        with contextlib.closing(self._decoded()) as frames:
            first = next(frames, None)
        if first is None:
            raise ValueError(f"{path} holds no frames. Export it again.")
        self.form = (first.width, first.height, "rgb24" if first.format.has_palette else first.format.name)
        self.colour = {name: getattr(first, name) for name in COLOUR}
        self.orientation = _orientation(first)
        self.bits = first.format.components[0].bits
        self.grey = len(first.format.components) < 3 and not first.format.has_palette
        sides = (first.height, round(first.width * self.aspect))
        check_picture(*sides, subject=f"Each frame of {path}")
        if self.orientation in SIDEWAYS:
            sides = sides[::-1]
            self.aspect = 1 / self.aspect
        n = sum(not discarded for _, discarded in stamps)
        super().__init__(path, numbered("frame", n), [(*sides, 1 if self.grey else 3)] * n)
        self.dropped = [STREAMS.get(kind, f"further {kind}") for kind in set(others)]
        steps = np.diff(np.sort(np.array([stamp for stamp, _ in stamps], float)))
        if len(steps) and np.ptp(steps) > max(1, 0.1 * np.median(steps)):
            self.dropped.append(f"variable frame rate (frames come evenly, {float(self.rate):.3g} a second)")
        elif len(stamps) < 0.9 * promised - 1 and (is_counted or "sound" not in self.dropped):
            self.notes.append(f"{path} may be cut short: it has {n:,} frames of about {round(promised):,}.")

    def _keep(self, rows: list[int]) -> None:
        if n_lost := len(self.names) - len(rows):  # damaged, or before the first key frame
            self.notes.append(f"Skipped {counted(n_lost, 'frame')} that did not decode.")
        super()._keep(rows)

    def pixels(self, rows: Iterable[int], size: tuple[int, int] | None = None) -> Iterator[np.ndarray]:
        layouts = ("gray", "gray16le") if self.grey else ("rgb24", "rgb48le")
        sides = size or self.shapes[0, :2].tolist()
        height, width = sides[::-1] if self.orientation in SIDEWAYS else sides
        scaler = self.av.video.reformatter.VideoReformatter()
        for frame in self.frames(rows):
            frame = scaler.reformat(frame, width, height, layouts[self.bits > 8], interpolation="AREA")
            yield upright(frame.to_ndarray(), self.orientation)

    def frames(self, rows: Iterable[int]) -> Iterator[Any]:
        """These frames as they are stored, which may be sideways."""
        wanted = np.fromiter(rows, int)
        if (np.diff(wanted) > 0).all():
            yield from (frame for _, frame in self._picked(wanted))
            return
        n_bytes = sum(plane.buffer_size for plane in self.av.VideoFrame(*self.form).planes)
        with tempfile.TemporaryFile(dir=self.scratch) as spool:
            room = min(SPOOL_BYTES, shutil.disk_usage(self.scratch or tempfile.gettempdir()).free // 2)
            for part in np.array_split(wanted, min(len(wanted), -(-len(wanted) * n_bytes // max(room, 1)))):
                spool.seek(0)
                places = {}
                for row, frame in self._picked(part):
                    places[row] = spool.tell()
                    spool.writelines(_planes(frame, self.av.VideoFrame(*self.form)))
                for row in part:
                    spool.seek(places[row])
                    frame = self.av.VideoFrame(*self.form)
                    for plane in frame.planes:
                        spool.readinto(plane)
                    for name, value in self.colour.items():
                        setattr(frame, name, value)
                    yield frame

    def upright_frames(self, rows: np.ndarray) -> Iterator[Any]:
        """These frames in their own pixel format, turned."""
        if self.orientation == 1:
            yield from self.frames(rows)
            return
        graph = self.av.filter.Graph()
        width, height, layout = self.form
        graph.link_nodes(
            graph.add_buffer(width=width, height=height, format=layout, time_base=1 / self.rate),
            *(graph.add(*step) for step in FILTERS[self.orientation]),
            graph.add("buffersink"),
        ).configure()
        for frame in self.frames(rows):
            graph.push(frame)
            turned = graph.pull()
            for name, value in self.colour.items():
                setattr(turned, name, value)
            yield turned

    def _picked(self, rows: np.ndarray) -> Iterator[tuple[int, Any]]:
        wanted = set(rows.tolist())
        for row, frame in enumerate(itertools.islice(self._decoded(), rows.max() + 1)):
            if row in wanted:
                yield row, frame.reformat(*self.form)

    def _decoded(self) -> Any:
        with self._opened() as (container, stream):
            stream.codec_context.thread_type = "AUTO"
            stream.codec_context.thread_count = THREADS
            for packet in container.demux(stream):
                with contextlib.suppress(self.av.InvalidDataError):  # as a player does; `_keep` counts them
                    yield from packet.decode()

    @contextlib.contextmanager
    def _opened(self) -> Iterator[tuple[Any, Any]]:
        # Before version 19, which needs Python 3.12, PyAV refuses a title that is not UTF-8.
        lenient = {"metadata_errors": "replace"} if int(self.av.__version__.split(".")[0]) < 19 else {}
        # A playlist under a video's ending must not make FFmpeg open other files or hosts.
        with (
            decoding(self.path, "a video", "Export it again."),
            self.path.open("rb") as file,
            self.av.open(file, options={"protocol_whitelist": "none"}, **lenient) as container,
        ):
            if not container.streams.video:
                raise ValueError("it holds no pictures")
            yield container, container.streams.best("video")


def _orientation(frame: Any) -> int:
    """The display matrix as an EXIF orientation. Its angle alone would take a mirror for half a turn."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return 1
    (x_to_x, x_to_y), (y_to_x, y_to_y) = np.frombuffer(bytes(matrix), np.int32).reshape(3, 3)[:2, :2].tolist()
    if abs(x_to_x) >= abs(x_to_y):
        return ((1, 2), (4, 3))[y_to_y < 0][x_to_x < 0]
    return ((5, 6), (8, 7))[x_to_y < 0][y_to_x < 0]


def _planes(frame: Any, blank: Any) -> list[Any]:
    """The frame's planes, with their lines padded as those of ``blank`` are."""
    for source, target in zip(frame.planes, blank.planes, strict=True):
        length = min(source.line_size, target.line_size)
        lines = [np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size) for plane in (source, target)]
        lines[1][:, :length] = lines[0][:, :length]
    return list(blank.planes)

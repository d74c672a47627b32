"""Video, through PyAV. Frames pass one at a time, in both directions."""

import contextlib
import itertools
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from skgmn._files.errors import counted, decoding, require
from skgmn._files.limits import MAX_FRAMES, check_frames, check_picture
from skgmn._files.pixels import full_scale, typical_shape, viewable
from skgmn._files.source import Frames, numbered

ENDINGS = (
    *(".3gp", ".avi", ".flv", ".gif", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts"),
    *(".mxf", ".ogv", ".ts", ".webm", ".wmv", ".y4m"),
)

H264 = ("libx264", {"crf": "15", "preset": "veryfast"})
LOSSLESS = ("ffv1", {"level": "3"})
VP9 = ("libvpx-vp9", {"crf": "18", "b": "0", "cpu-used": "5"})
CODECS = {".mp4": H264, ".m4v": H264, ".mov": H264, ".mkv": LOSSLESS, ".avi": LOSSLESS, ".webm": VP9}
"""The encoder for each ending that can be written, with its options."""

THREADS = 4
"""Each thread of a codec holds frames of its own, so more would take more memory."""

SPOOL_BYTES = 4 * 2**30
"""The most that waits on disk while frames change places. A longer video is decoded several times."""

COLOUR = ("colorspace", "color_range", "color_primaries", "color_trc")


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
            promised = stream.frames or (container.duration or 0) * self.rate / self.av.time_base
            others = [other.type for other in container.streams if other.index != stream.index]
        with contextlib.closing(self._decoded()) as frames:
            first = next(frames, None)
        if first is None:
            raise ValueError(f"{path} holds no frames. Export it again.")
        self.form = (first.width, first.height, "rgb24" if first.format.has_palette else first.format.name)
        self.colour = {name: getattr(first, name) for name in COLOUR}
        self.turns = round(first.rotation / 90) % 4
        self.bits = first.format.components[0].bits
        self.grey = len(first.format.components) < 3 and not first.format.has_palette
        sides = (first.width, first.height) if self.turns % 2 else (first.height, first.width)
        n = sum(not discarded for _, discarded in stamps)
        super().__init__(path, numbered("frame", n), [(*sides, 1 if self.grey else 3)] * n)
        self.dropped = [
            {"audio": "sound", "subtitle": "subtitles"}.get(k, f"further {k}") for k in set(others)
        ]
        steps = np.diff(np.sort(np.array([stamp for stamp, _ in stamps], float)))
        if len(steps) and np.ptp(steps) > max(1, 0.1 * np.median(steps)):
            self.dropped.append(f"variable frame rate (frames come evenly, {float(self.rate):.3g} a second)")
        elif (
            len(stamps) < 0.9 * promised - 1 and "sound" not in self.dropped
        ):  # sound may outlast the pictures
            self.notes.append(f"{path} may be cut short: it has {n:,} frames of about {round(promised):,}.")

    def shrink(self, size: int | None = None, verbose: int = 0) -> np.ndarray:
        data = super().shrink(size, verbose)
        if len(data) < len(self.names):  # packets that lead up to the first key frame give no picture
            self.notes.append(f"Skipped {counted(len(self.names) - len(data), 'frame')} that did not decode.")
            self.names = self.names[: len(data)]
            self.shapes = self.shapes[: len(data)]
        return data

    def pixels(self, rows: Iterable[int], size: tuple[int, int] | None = None) -> Iterator[np.ndarray]:
        layouts = ("gray", "gray16le") if self.grey else ("rgb24", "rgb48le")
        height, width = size[:: -1 if self.turns % 2 else 1] if size else self.form[1::-1]
        scaler = self.av.video.reformatter.VideoReformatter()
        for frame in self.frames(rows):
            frame = scaler.reformat(frame, width, height, layouts[self.bits > 8], interpolation="AREA")
            yield np.rot90(frame.to_ndarray(), self.turns)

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
        if not self.turns:
            yield from self.frames(rows)
            return
        graph = self.av.filter.Graph()
        width, height, layout = self.form
        graph.link_nodes(
            graph.add_buffer(width=width, height=height, format=layout, time_base=1 / self.rate),
            *(graph.add("transpose", "cclock") for _ in range(self.turns)),
            graph.add("buffersink"),
        ).configure()
        for frame in self.frames(rows):
            graph.push(frame)
            yield graph.pull()

    def _picked(self, rows: np.ndarray) -> Iterator[tuple[int, Any]]:
        wanted = set(rows.tolist())
        for row, frame in enumerate(itertools.islice(self._decoded(), rows.max() + 1)):
            if row in wanted:
                yield row, frame.reformat(*self.form)

    def _decoded(self) -> Any:
        with self._opened() as (container, stream):
            stream.codec_context.thread_type = "AUTO"
            stream.codec_context.thread_count = THREADS
            yield from container.decode(stream)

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


def _planes(frame: Any, blank: Any) -> list[Any]:
    """The frame's planes, with their lines padded as those of ``blank`` are."""
    for source, target in zip(frame.planes, blank.planes, strict=True):
        length = min(source.line_size, target.line_size)
        lines = [np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size) for plane in (source, target)]
        lines[1][:, :length] = lines[0][:, :length]
    return list(blank.planes)


def write_video(
    path: Path, source: Frames, rows: np.ndarray, extent: tuple[float, float], track: Any = iter
) -> list[str]:
    """Write frames at full size, and say what the video does not keep.

    ``extent`` is the range of the shrunk frames. Pictures deeper than a screen are shown over it.
    """
    av = require("av")
    (codec, options) = CODECS[path.suffix.lower()]
    lost = list(source.dropped) if isinstance(source, VideoFrames) else []
    lossless = codec == LOSSLESS[0]
    if isinstance(source, VideoFrames):
        frames = source.upright_frames(rows)
    else:
        frames = _from_pictures(av, source, rows, extent, lossless, lost)
    with path.open("wb") as file, av.open(file, "w") as container:
        stream = None
        for number, frame in enumerate(track(frames)):
            if stream is None:
                stream = container.add_stream(codec, source.rate, options)
                coder = stream.codec_context
                _configure(coder, frame, source, lossless)
                if (bits := frame.format.components[0].bits) > (kept := coder.format.components[0].bits):
                    lost.append(f"depth ({bits} bits become {kept}; .mkv keeps them)")
            frame = frame.reformat(
                format=coder.pix_fmt, dst_colorspace=coder.colorspace, dst_color_range=coder.color_range
            )
            frame.pts = number
            frame.time_base = 1 / source.rate
            frame.pict_type = 0
            container.mux(stream.encode(frame))
        if stream is not None:
            container.mux(stream.encode())
    return [f"{path.name} does not keep the {item}." for item in sorted(lost)]


def _configure(coder: Any, frame: Any, source: Frames, lossless: bool) -> None:
    """Give the encoder the frame's size and colours, in its own pixel format where it has that."""
    layout = frame.format.name
    deep = frame.format.components[0].bits > 8
    offered = [form.name for form in coder.codec.video_formats]
    odd = frame.width % 2 or frame.height % 2  # H.264 cannot halve the colour of those
    if lossless:
        choices = [layout, layout.replace("yuvj", "yuv"), "gbrp16le" if deep else "bgr0"]
    else:
        chroma = "yuv444p" if odd else "yuv420p"
        choices = [layout] if layout.startswith("yuv") and not odd else []
        choices += [chroma + "10le" * deep, chroma]
    coder.width = frame.width
    coder.height = frame.height
    coder.pix_fmt = next(choice for choice in choices if choice in offered)
    coder.thread_count = THREADS
    for name in COLOUR:
        setattr(coder, name, getattr(frame, name))
    if coder.pix_fmt.startswith("yuv") and not layout.startswith("yuv"):
        # BT.709 in the limited range, which players expect
        coder.colorspace = 1
        coder.color_range = 1
    if isinstance(source, VideoFrames):
        coder.sample_aspect_ratio = 1 / source.aspect if source.turns % 2 else source.aspect


def _from_pictures(
    av: Any, source: Frames, rows: np.ndarray, extent: tuple[float, float], lossless: bool, lost: list[str]
) -> Iterator[Any]:
    """Video frames of the pictures' usual size. Those of another size are fitted inside, on black."""
    height, width, channels = typical_shape(source.shapes)
    if (source.shapes[:, :2] != (height, width)).any():
        lost.append(f"pictures' different sizes (each is fitted into {width} × {height})")
    stretched = False
    for pixels in source.pixels(rows):
        white = full_scale(pixels.dtype)
        exact = pixels.dtype == np.uint8 or (lossless and pixels.dtype == np.uint16)
        stretched |= not exact
        window = (0, white) if exact else (extent[0] * white, extent[1] * white)
        shown = viewable(pixels, window, np.uint16 if lossless and pixels.itemsize > 1 else np.uint8)
        if shown.shape[:2] != (height, width):
            planes = [Image.fromarray(np.float32(plane)) for plane in np.moveaxis(np.atleast_3d(shown), 2, 0)]
            fitted = [np.asarray(ImageOps.pad(p, (width, height), Image.Resampling.BILINEAR)) for p in planes]
            shown = np.dstack(fitted).round().astype(shown.dtype).reshape(height, width, *shown.shape[2:])
        if channels > 1 and shown.ndim == 2:
            shown = np.dstack([shown] * 3)
        layouts = ("gray", "gray16le") if shown.ndim == 2 else ("rgb24", "rgb48le")
        yield av.VideoFrame.from_ndarray(shown, layouts[shown.itemsize - 1])
    if stretched:
        lost.append("pictures' own values (their range is stretched from black to white; .tif keeps them)")

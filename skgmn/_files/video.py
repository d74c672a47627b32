"""Writing a video, one frame at a time."""

from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from skgmn._files.errors import require
from skgmn._files.pixels import full_scale, typical_shape, viewable
from skgmn._files.source import Frames
from skgmn._files.video_frames import COLOUR, THREADS, VideoFrames

H264 = ("libx264", {"crf": "15", "preset": "veryfast"})
LOSSLESS = ("ffv1", {"level": "3"})
VP9 = ("libvpx-vp9", {"crf": "18", "b": "0", "cpu-used": "5"})
CODECS = {".mp4": H264, ".m4v": H264, ".mov": H264, ".mkv": LOSSLESS, ".avi": LOSSLESS, ".webm": VP9}
"""The encoder for each ending that can be written, with its options."""

COMMON_LAYOUT = "yuv420p"
"""The one pixel format that browsers, phones and QuickTime all play."""

# FFmpeg's codes for the matrix that gives YUV, and for the range of its values
RGB = 0
BT709 = 1
BT601 = (2, 5, 6)  # "unspecified" is taken so
LIMITED = 1
FULL = 2


def write_video(
    path: Path, source: Frames, rows: np.ndarray, extent: tuple[float, float], track: Any = iter
) -> list[str]:
    """Write frames at full size, and say what the video does not keep.

    ``extent`` is the range of the shrunk frames. Pictures deeper than a screen are shown over it.
    """
    av = require("av")
    ending = path.suffix.lower()
    codec, options = CODECS[ending]
    lost = list(source.dropped) if isinstance(source, VideoFrames) else []
    if isinstance(source, VideoFrames):
        frames = source.upright_frames(rows)
    else:
        frames = _from_pictures(av, source, rows, extent, codec == LOSSLESS[0], lost)
    scaler = av.video.reformatter.VideoReformatter()
    with path.open("wb") as file, av.open(file, "w") as container:
        stream = container.add_stream(codec, source.rate, options)
        coder = stream.codec_context
        coder.thread_count = THREADS
        for number, frame in enumerate(track(frames)):
            if number == 0:
                size = _size(frame, source.aspect, coder, lost)
                lost += _configure(coder, frame, size, ending)
            colours = {"dst_colorspace": coder.colorspace, "dst_color_range": coder.color_range}
            if size == (coder.width, coder.height):
                frame = scaler.reformat(frame, *size, coder.pix_fmt, **colours)
            else:
                frame = _padded(av, scaler.reformat(frame, *size, "yuv444p", **colours), coder)
            frame.pts = number
            frame.time_base = 1 / source.rate
            frame.pict_type = 0
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return [f"{path.name} does not keep the {item}." for item in sorted(lost)]


def _size(frame: Any, aspect: Fraction, coder: Any, lost: list[str]) -> tuple[int, int]:
    """The width and height to store. PyAV can mark pixels as not square only within H.264."""
    if aspect == 1 or coder.name == H264[0]:
        coder.sample_aspect_ratio = aspect
        return frame.width, frame.height
    width = round(frame.width * max(aspect, 1))
    height = round(frame.height / min(aspect, 1))
    lost.append(f"oblong pixels (frames are stretched to {width} × {height}, to look the same)")
    return width, height


def _configure(coder: Any, frame: Any, size: tuple[int, int], ending: str) -> list[str]:
    """Give the encoder the frame's size and colours, as far as it and players take them. Say what is lost."""
    lost = []
    layout = frame.format.name
    bits = frame.format.components[0].bits
    coder.width, coder.height = size
    for name in COLOUR:
        setattr(coder, name, getattr(frame, name))
    if CODECS[ending] is LOSSLESS:
        is_yuv = len(frame.format.components) > 2 and not frame.format.is_rgb
        is_tagged = is_yuv and (frame.colorspace not in BT601 or frame.color_range == FULL)
        # AVI has no place for those tags, and RGB needs none.
        choices = [] if ending == ".avi" and is_tagged else [layout, layout.replace("yuvj", "yuv")]
        choices.append("gbrp16le" if bits > 8 else "bgr0")
        offered = [form.name for form in coder.codec.video_formats]
        coder.pix_fmt = next(choice for choice in choices if choice in offered)
        if coder.format.is_rgb:
            coder.colorspace = RGB
            coder.color_range = FULL
    else:
        coder.pix_fmt = COMMON_LAYOUT
        coder.color_range = LIMITED
        if not layout.startswith(("yuv", "nv")):
            coder.colorspace = BT709
    if CODECS[ending] is H264 and (frame.width % 2 or frame.height % 2):
        coder.width += frame.width % 2
        coder.height += frame.height % 2
        lost.append(f"odd size (players need {coder.width} × {coder.height}, so the edge is repeated)")
    if bits > (kept := coder.format.components[0].bits):
        lost.append(f"depth ({bits} bits become {kept}; .mkv keeps them)")
    return lost


def _padded(av: Any, frame: Any, coder: Any) -> Any:
    """A yuv444p frame at the encoder's size and in its pixel format."""
    margins = ((0, 0), (0, coder.height - frame.height), (0, coder.width - frame.width))
    padded = av.VideoFrame.from_ndarray(np.pad(frame.to_ndarray(), margins, "edge"), "yuv444p")
    for name in COLOUR:
        setattr(padded, name, getattr(coder, name))
    return padded.reformat(format=coder.pix_fmt)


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

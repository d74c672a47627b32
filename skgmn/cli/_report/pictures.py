"""Pictures for the report: small, and with a contrast in which a dark scan can be seen."""

import base64
import io
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from skgmn._files.pixels import full_scale, shrunk, typical_shape, viewable
from skgmn._files.source import Frames

PICTURE_BYTES = 15_000_000
"""What all pictures of a page may take. As text they take a third more."""

BYTES_PER_PIXEL = 0.2
"""What a photo usually takes at this `QUALITY`."""

QUALITY = 80
LARGEST_SIDE = 400
SMALLEST_SIDE = 16

HOT_PIXELS = 0.001
"""The share of a frame that may lie beyond either end of the range shown."""

HEADROOM = 1.5
"""A dark frame is brightened until white is this many times its peak. Frames above that do not flicker."""

MOST_GAIN = 32
"""More would show an empty frame's noise as if it were something."""

SIDE_SAMPLES = 48
"""The pixels that a side view takes from a line across each frame."""


class Contrast(NamedTuple):
    """In shares of the full scale: ``black`` and ``white`` for all frames, and the ``whites`` of each."""

    black: float
    white: float
    whites: np.ndarray

    @classmethod
    def of(cls, X: np.ndarray) -> "Contrast":
        floors, peaks = np.array([_range(frame) for frame in X]).T
        black = np.quantile(floors, 0.05)
        span = np.quantile(peaks, 0.95) - black or peaks.max() - black or 1
        own = np.clip(HEADROOM * (peaks - black), span / MOST_GAIN, span)
        return cls(float(black), float(black + span), black + own)

    @property
    def dimming(self) -> np.ndarray:
        """What brings each brightened frame back to the common scale."""
        return (self.whites - self.black) / (self.white - self.black)


def thumbnails(
    source: Frames, rows: Iterable[int], contrast: Contrast | None = None, largest: int = LARGEST_SIDE
) -> dict[int, str]:
    """JPEGs that share `PICTURE_BYTES`. With no ``contrast``, a deep picture is shown over its own range."""
    rows = sorted(set(rows))
    n_bytes = PICTURE_BYTES / max(len(rows), 1)
    side = np.clip((n_bytes / BYTES_PER_PIXEL) ** 0.5, SMALLEST_SIDE, largest)
    size = shrunk(typical_shape(source.shapes), side)[:2]
    found = {}
    for row, pixels in zip(rows, source.pixels(rows, size), strict=True):
        if contrast is not None:
            scale = full_scale(pixels.dtype)
            window = (scale * contrast.black, scale * contrast.whites[row])
        else:
            window = (0, 255) if pixels.dtype == np.uint8 else _range(pixels)
        stride = max(1, int((pixels.shape[0] * pixels.shape[1]) ** 0.5 / side / 2))
        found[row] = _jpeg(Image.fromarray(viewable(pixels[::stride, ::stride], window)), side, n_bytes)
    return found


def side_view(X: np.ndarray, order: np.ndarray, contrast: Contrast) -> dict[str, Any]:
    """The middle column and the middle row of each frame, as bytes of red, green and blue."""
    lines = X[:, :, X.shape[2] // 2], X[:, X.shape[1] // 2]
    taken = [line[:, np.linspace(0, line.shape[1] - 1, SIDE_SAMPLES).round().astype(int)] for line in lines]
    shades = np.atleast_3d(viewable(np.concatenate(taken, axis=1)[order], (contrast.black, contrast.white)))
    return {"height": shades.shape[1], "channels": shades.shape[2], "bytes": _text(shades.tobytes())}


def data_url(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{_text(content)}"


def _range(pixels: np.ndarray) -> tuple[float, float]:
    """The darkest and the brightest value but for hot pixels, unless those are all that there is to see."""
    low, high = np.quantile(pixels, [HOT_PIXELS, 1 - HOT_PIXELS])
    return (float(low), float(high)) if low < high else (float(pixels.min()), float(pixels.max()))


def _jpeg(picture: Image.Image, side: float, n_bytes: float) -> str:
    """With at most ``side`` squared pixels, and fewer if a noisy picture would exceed ``n_bytes``."""
    while True:
        picture.thumbnail(shrunk((picture.width, picture.height, 1), side)[:2])
        picture.save(content := io.BytesIO(), "JPEG", quality=QUALITY, optimize=True)
        if content.tell() <= n_bytes or side <= SMALLEST_SIDE:
            return data_url(content.getvalue(), "jpeg")
        side *= 0.9 * (n_bytes / content.tell()) ** 0.5
        side = max(side, SMALLEST_SIDE)


def _text(content: bytes) -> str:
    return base64.b64encode(content).decode()

"""Kinds of damage that befall a sequence before anyone orders it.

A kind takes rows in their true order and a generator. It returns the damaged rows, and for each the number
of the row that it came from. Frames are floats in 0..1 of shape (n, height, width). The kinds that are
``held_out`` take no part in any choice of a rule or a constant.
"""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np


@dataclass(frozen=True)
class Kind:
    """``family`` is "frames", "motion" or "any". A kind with ``copies`` appends worse versions of rows."""

    name: str
    family: str
    apply: Callable[[np.ndarray, np.random.Generator], tuple[np.ndarray, np.ndarray]]
    held_out: bool = False
    copies: bool = False

    def suits(self, rows):
        return self.family in ("any", "frames" if rows.ndim >= 3 else "motion")


KINDS: dict[str, Kind] = {}


def kind(family, **traits):
    def register(apply):
        KINDS[apply.__name__] = Kind(apply.__name__, family, apply, **traits)
        return apply

    return register


def _some(n, share, rng):
    return np.sort(rng.choice(n, max(1, round(share * n)), replace=False))


def _replace(rows, share, change, rng):
    """A share of the rows survive only as ``change`` leaves them."""
    damaged = rows.copy()
    for number in _some(len(rows), share, rng):
        damaged[number] = change(damaged[number])
    return (damaged.clip(0, 1) if rows.ndim >= 3 else damaged), np.arange(len(rows))


def _append(rows, share, change, rng):
    """A share of the rows also survive as ``change`` leaves them."""
    chosen = _some(len(rows), share, rng)
    extra = [change(rows[number].copy()) for number in chosen]
    return np.concatenate([rows, extra]), np.r_[np.arange(len(rows)), chosen]


def _without_runs(rows, n_runs, rng):
    kept = np.arange(len(rows))
    for _ in range(n_runs):
        length = max(2, round(len(kept) * rng.uniform(0.03, 0.08)))
        first = rng.integers(len(kept) // 6, 5 * len(kept) // 6 - length)
        kept = np.delete(kept, slice(first, first + length))
    return rows[kept], kept


def _jpeg(frame, quality):
    encoded = cv2.imencode(".jpg", np.rint(255 * frame).astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, quality])
    return cv2.imdecode(encoded[1], cv2.IMREAD_UNCHANGED) / 255


def _warp(frame, shift=(0, 0), degrees=0.0, zoom=1.0):
    height, width = frame.shape[:2]
    matrix = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), degrees, zoom)
    matrix[:, 2] += shift
    return cv2.warpAffine(frame, matrix, (width, height), borderMode=cv2.BORDER_REFLECT)


@kind("any")
def clean(rows, rng):
    return rows, np.arange(len(rows))


@kind("any")
def one_gap(rows, rng):
    return _without_runs(rows, 1, rng)


@kind("any")
def three_gaps(rows, rng):
    return _without_runs(rows, 3, rng)


@kind("any")
def half_lost(rows, rng):
    kept = _some(len(rows), 0.5, rng)
    return rows[kept], kept


@kind("any", copies=True)
def exact_copies(rows, rng):
    return _append(rows, 0.25, lambda row: row, rng)


@kind("frames", copies=True)
def thumbnails(frames, rng):
    """Previews two or three times smaller, brought back to size."""
    size = np.array(frames.shape[2:0:-1])
    small = size // rng.choice([2, 2, 3])

    def preview(frame):
        stored = _jpeg(cv2.resize(frame, small, interpolation=cv2.INTER_AREA), 75)
        return cv2.resize(stored, size, interpolation=cv2.INTER_CUBIC).clip(0, 1)

    return _append(frames, 0.35, preview, rng)


@kind("frames", copies=True)
def large_previews(frames, rng):
    """Previews that are still larger than the frames, so that shrinking hides most of their damage."""
    size = np.array(frames.shape[2:0:-1])

    def preview(frame):
        large = cv2.resize(frame, 5 * size // 2, interpolation=cv2.INTER_LANCZOS4).clip(0, 1)
        return cv2.resize(_jpeg(large, 75), size, interpolation=cv2.INTER_AREA)

    return _append(frames, 0.35, preview, rng)


@kind("frames", copies=True)
def shared_copies(frames, rng):
    """Versions that a messenger compressed again, beside the originals."""
    return _append(frames, 0.3, lambda frame: _jpeg(frame, int(rng.integers(50, 90))), rng)


@kind("frames")
def resaved(frames, rng):
    quality = int(rng.integers(20, 40))
    return _replace(frames, 0.35, lambda frame: _jpeg(frame, quality), rng)


@kind("frames")
def exposure(frames, rng):
    return _replace(frames, 1, lambda frame: frame * np.exp(rng.normal(0, 0.12)), rng)


@kind("frames")
def shake(frames, rng):
    return _replace(frames, 1, lambda frame: _warp(frame, rng.normal(0, frames.shape[2] / 80, 2)), rng)


@kind("frames")
def torn(frames, rng):
    """Files cut short: grey or black from some line down."""

    def tear(frame):
        frame[round(len(frame) * rng.uniform(0.4, 0.9)) :] = rng.choice([0, 0.5])
        return frame

    return _replace(frames, 0.06, tear, rng)


@kind("frames")
def focus_hunting(frames, rng):
    return _replace(frames, 0.4, lambda frame: cv2.GaussianBlur(frame, (0, 0), rng.uniform(0.4, 1.3)), rng)


@kind("frames")
def second_camera(frames, rng):
    """Half of the frames have another tone curve."""
    gamma = rng.choice([0.75, 1.3])
    return _replace(frames, 0.5, lambda frame: 0.03 + 0.95 * frame**gamma, rng)


@kind("frames")
def grain(frames, rng):
    return _replace(frames, 0.3, lambda frame: frame + rng.normal(0, 0.03, frame.shape), rng)


@kind("frames")
def watermark(frames, rng):
    """A third of the frames bear the same half-transparent mark."""
    height, width = frames.shape[1:3]
    mark = np.zeros((height, width), np.uint8)
    cv2.putText(mark, "PROOF", (width // 3, 9 * height // 10), cv2.FONT_HERSHEY_SIMPLEX, width / 170, 255)
    return _replace(frames, 0.35, lambda frame: frame + 0.6 * (1 - frame) * mark / 255, rng)


@kind("frames")
def hand_held(frames, rng):
    """Each frame is slightly turned as well as shifted."""
    reach = frames.shape[2] / 120
    return _replace(frames, 1, lambda frame: _warp(frame, rng.normal(0, reach, 2), rng.normal(0, 1)), rng)


@kind("frames", held_out=True)
def corrupt_blocks(frames, rng):
    """Lost packets: a few rectangles hold other parts of the picture."""
    height, width = np.array(frames.shape[1:3]) // 5

    def corrupt(frame):
        for _ in range(3):
            top = rng.integers(4 * height)
            left = rng.integers(4 * width)
            block = np.s_[top : top + height, left : left + width]
            frame[block] = np.roll(frame, (2 * height, 2 * width), (0, 1))[block]
        return frame

    return _replace(frames, 0.1, corrupt, rng)


@kind("frames", held_out=True)
def cropped(frames, rng):
    """A third of the frames were trimmed a little and brought back to size."""
    return _replace(frames, 0.35, lambda frame: _warp(frame, zoom=1.04), rng)


@kind("frames", held_out=True)
def letterboxed(frames, rng):
    def cover(frame):
        bar = len(frame) // 12
        frame[:bar] = frame[-bar:] = 0
        return frame

    return _replace(frames, 0.3, cover, rng)


@kind("frames", held_out=True)
def vignetted(frames, rng):
    """The corners darken by an amount that changes from frame to frame."""
    down, across = np.meshgrid(*(np.linspace(-1, 1, side) for side in frames.shape[1:3]), indexing="ij")
    return _replace(frames, 1, lambda frame: frame * (1 - rng.uniform(0, 0.15) * (down**2 + across**2)), rng)


@kind("frames", held_out=True)
def banding(frames, rng):
    """Mains light on a rolling shutter: horizontal bands at a random phase."""
    lines = np.linspace(0, 6 * np.pi, frames.shape[1])[:, None]
    return _replace(frames, 1, lambda frame: frame * (1 + 0.04 * np.sin(lines + rng.uniform(0, 7))), rng)


@kind("frames", held_out=True)
def sharpened(frames, rng):
    return _replace(frames, 0.35, lambda frame: 2 * frame - cv2.GaussianBlur(frame, (0, 0), 1), rng)


@kind("frames", held_out=True, copies=True)
def gif_copies(frames, rng):
    """Versions with 32 grey levels, beside the originals."""
    return _append(frames, 0.3, lambda frame: np.rint(31 * frame) / 31, rng)


@kind("motion")
def spikes(rows, rng):
    spread = rows.std(axis=0)

    def spike(row):
        column = rng.integers(len(row))
        row[column] += rng.choice([-1, 1]) * rng.uniform(3, 8) * spread[column]
        return row

    return _replace(rows, 0.06, spike, rng)


def _with_noise(rows, n_columns, rng):
    spread = np.sqrt(rows.var(axis=0).mean())
    return np.c_[rows, rng.normal(0, spread, (len(rows), n_columns))], np.arange(len(rows))


@kind("motion")
def noisy_column(rows, rng):
    return _with_noise(rows, 1, rng)


@kind("motion")
def noisy_columns(rows, rng):
    return _with_noise(rows, max(2, rows.shape[1] // 8), rng)


@kind("motion")
def dropouts(rows, rng):
    """Now and then a sensor reports zero."""
    return np.where(rng.random(rows.shape) < 0.1 / rows.shape[1], 0, rows), np.arange(len(rows))


@kind("motion", held_out=True)
def bursts(rows, rng):
    """Three times, one column is noise for a run of rows."""
    damaged = rows.copy()
    length = max(2, len(rows) // 25)
    for first in rng.integers(len(rows) - length, size=3):
        column = rng.integers(rows.shape[1])
        damaged[first : first + length, column] += rng.normal(0, 3 * rows[:, column].std(), length)
    return damaged, np.arange(len(rows))


@kind("motion", held_out=True)
def loose_contact(rows, rng):
    """One of the livelier columns sticks at its lowest value in a third of the rows."""
    damaged = rows.copy()
    column = np.argsort(rows.std(axis=0))[3 * rows.shape[1] // 4]
    damaged[_some(len(rows), 0.33, rng), column] = rows[:, column].min()
    return damaged, np.arange(len(rows))


@kind("motion", held_out=True)
def quantised(rows, rng):
    """A quarter of the columns were logged with a step of half their spread."""
    damaged = rows.copy()
    columns = _some(rows.shape[1], 0.25, rng)
    steps = np.maximum(rows[:, columns].std(axis=0) / 2, 1e-12)
    damaged[:, columns] = steps * np.rint(rows[:, columns] / steps)
    return damaged, np.arange(len(rows))

"""Image files, read upright and at their full depth."""

import contextlib
import os
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

GREY_MODES = ("1", "L", "LA", "La", "I", "F")

SIDEWAYS = (5, 6, 7, 8)
"""EXIF orientations that swap height and width."""

DRAFT_MARGIN = 4
"""A JPEG is decoded small, which is several times faster, but at least this much larger than needed."""

_OTHER_BYTE = {";16B": ";16L", ";16L": ";16B", ";16N": ";16B" if sys.byteorder == "little" else ";16L"}


@contextlib.contextmanager
def _opened(source: Any, name: str) -> Iterator[Image.Image]:
    """The image in a file, or a Pillow image as it is. Any failure names the file."""
    is_file = not isinstance(source, Image.Image)
    try:
        with contextlib.ExitStack() as stack:
            # Given a path, Pillow maps an uncompressed TIFF into memory, and garbles one that lies sideways.
            image = Image.open(stack.enter_context(open(source, "rb"))) if is_file else source
            # The further frames of an MPO, which is what many cameras write as JPEG, are previews.
            if is_file and image.format != "MPO" and (n_frames := getattr(image, "n_frames", 1)) > 1:
                raise ValueError(f"it holds {n_frames} frames; PIL.ImageSequence splits them")
            yield image
    except (OSError, ValueError, SyntaxError, EOFError, TypeError, Image.DecompressionBombError) as error:
        file = f", {os.fsdecode(source)}," if is_file else ""
        cause = "its format is unknown" if isinstance(error, UnidentifiedImageError) else error
        raise ValueError(
            f"{name}{file} cannot be read as one image ({cause}). Replace it or leave it out."
        ) from error


def read_shape(source: Any, name: str) -> tuple[int, int, int]:
    """The upright height and width, and 1 or 3 channels, from the header alone."""
    with _opened(source, name) as image:
        width, height = image.size
        # Pillow turns a TIFF itself. The base class's reader is used because a PNG's own decodes the pixels.
        if image.format != "TIFF" and Image.Image.getexif(image).get(ExifTags.Base.Orientation) in SIDEWAYS:
            width, height = height, width
        return height, width, 1 if image.mode.partition(";")[0] in GREY_MODES else 3


def read_pixels(source: Any, name: str, size: tuple[int, int]) -> np.ndarray:
    """The (h, w) or (h, w, c) values of an image that will be resized to ``size``."""
    is_file = not isinstance(source, Image.Image)
    with _opened(source, name) as image:
        if is_file:
            image.draft(None, (DRAFT_MARGIN * max(size),) * 2)
        low_bytes = _low_byte_tiles(image) if is_file else None
        pixels = _upright(image)
    if low_bytes:
        with _opened(source, name) as image:
            image.tile = low_bytes  # type: ignore[attr-defined]
            return pixels.astype(np.uint16) << 8 | _upright(image)
    return pixels


def _upright(image: Image.Image) -> np.ndarray:
    image = ImageOps.exif_transpose(image)
    if image.mode == "I":  # how Pillow holds 16-bit PGM and signed TIFF
        return np.asarray(image) / 65535
    if image.mode == "F" or image.mode.startswith("I;16"):
        return np.asarray(image)
    if image.has_transparency_data:
        return np.asarray(image.convert("RGBA"))
    return np.asarray(image if image.mode in ("L", "RGB") else image.convert("RGB"))


def _low_byte_tiles(image: Any) -> list[Any] | None:
    """Pillow keeps only the high bytes of 16-bit colour. Told the other byte order, it keeps the low ones."""
    tiles = []
    for tile in image.tile:
        layout, *rest = tile[3] if isinstance(tile[3], tuple) and tile[3] else (tile[3],)
        if (
            not isinstance(layout, str)
            or layout[:-4] not in ("RGB", "RGBA")
            or layout[-4:] not in _OTHER_BYTE
        ):
            return None
        swapped = layout[:-4] + _OTHER_BYTE[layout[-4:]]
        fields = (*tile[:3], (swapped, *rest) if rest else swapped)
        tiles.append(tile._make(fields) if hasattr(tile, "_make") else fields)
    return tiles

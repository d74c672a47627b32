"""One image file or Pillow image, as a viewer shows it and at its full depth."""

import contextlib
import io
import os
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from skgmn._files import tiff
from skgmn._files.errors import decoding
from skgmn._files.limits import check_picture
from skgmn._files.pixels import SIDEWAYS, Shape, on_white, upright

ENDINGS = (
    *(".avif", ".bmp", ".gif", ".j2k", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg", ".mpo", ".pbm", ".pgm"),
    *(".png", ".pnm", ".ppm", ".tga", ".webp", *tiff.ENDINGS),
)

GREY_MODES = ("1", "L", "LA", "La", "I", "F")

DRAFT_MARGIN = 4
"""A JPEG is decoded small, which is several times faster, but at least this much larger than needed.

The rows of saved encoders depend on it, so it is part of the file format.
"""


def read_shape(source: Any, name: str = "") -> Shape:
    """The upright height, width and channels, from the header alone."""
    with _opened(source, name) as image:
        if isinstance(image, tiff.Stack):
            return image.shape(0)
        width, height = image.size
        # Pillow swaps a TIFF's sides itself. A PNG's own getexif would decode the pixels.
        if image.format != "TIFF" and _orientation(Image.Image.getexif, image) in SIDEWAYS:
            width, height = height, width
        return height, width, 1 if _is_grey(image) else 3


def read_pixels(source: Any, name: str = "", size: tuple[int, int] | None = None) -> np.ndarray:
    """The (h, w) or (h, w, c) values of an image, which will be shrunk to ``size`` if that is given."""
    with _opened(source, name) as image:
        if isinstance(image, tiff.Stack):
            return image.shown(0)
        is_file = image is not source
        if is_file and size:
            image.draft(None, (DRAFT_MARGIN * max(size),) * 2)
        # Pillow keeps only the high bytes of 16-bit colour.
        if is_file and image.format == "PNG" and image.tile[0][3] in ("RGB;16B", "RGBA;16B", "LA;16B"):
            pixels = imagecodecs.png_decode(Path(source).read_bytes())
            pixels = pixels if pixels.shape[2] == 3 else on_white(pixels)
        else:
            pixels = _decoded(image)
        return upright(pixels, _orientation(type(image).getexif, image))


def write_png(path: Path, pixels: np.ndarray) -> None:
    """Write grey or RGB pixels of 8 or 16 bits."""
    path.write_bytes(imagecodecs.png_encode(np.ascontiguousarray(pixels), level=3))


@contextlib.contextmanager
def _opened(source: Any, name: str) -> Iterator[Any]:
    """The file's one image, or a Pillow image as it is. Any failure names the file."""
    if isinstance(source, Image.Image):
        with decoding(name, "one image"):
            yield source
        return
    subject = f"{name}, {os.fsdecode(source)}," if name else os.fsdecode(source)
    with decoding(subject, "one image"), contextlib.ExitStack() as stack:
        image: Any
        if tiff.is_tiff(source):
            image = stack.enter_context(tiff.opened(source, as_stack=False))
            n_frames = len(image)
        else:
            image = stack.enter_context(_open_in_pillow(source))
            check_picture(image.height, image.width)
            # The further frames of an MPO, which is what many cameras write as JPEG, are previews.
            n_frames = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
        if n_frames != 1:
            raise ValueError(f"it holds {n_frames} frames; skgmn.read and skgmn order take such a file alone")
        yield image


def _open_in_pillow(file: Any) -> Image.Image:
    with contextlib.suppress(UnidentifiedImageError):
        return Image.open(file)
    with open(file, "rb") as handle, contextlib.suppress(UnidentifiedImageError):
        if handle.read(2) == b"\xff\xd8":  # some damage to a JPEG's EXIF makes Pillow give up the whole file
            return Image.open(io.BytesIO(b"\xff\xd8" + handle.read().replace(b"Exif\0\0", bytes(6), 1)))
    raise ValueError("its format is unknown")


def _orientation(getexif: Any, image: Image.Image) -> int:
    try:
        return getexif(image).get(ExifTags.Base.Orientation, 1)
    except (struct.error, SyntaxError, ValueError):  # damaged EXIF does not harm the picture
        return 1


def _is_grey(image: Image.Image) -> bool:
    return image.mode.partition(";")[0] in GREY_MODES


def _decoded(image: Image.Image) -> np.ndarray:
    if image.mode == "I":  # how Pillow holds 16-bit PGM
        values = np.asarray(image)
        return values.astype(np.uint16) if values.min() >= 0 and values.max() < 2**16 else values / 65535
    if image.mode == "F" or image.mode.startswith("I;16"):
        return np.asarray(image)
    mode = "L" if _is_grey(image) else "RGB"
    if image.has_transparency_data:
        return on_white(np.asarray(image.convert(mode + "A")))
    return np.asarray(image if image.mode == mode else image.convert(mode))

"""One image file or Pillow image, as a viewer shows it and at its full depth."""

import contextlib
import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import pi_heif
from PIL import Image, UnidentifiedImageError

from skgmn._files import exif, formats, tiff_pages
from skgmn._files.errors import decoding
from skgmn._files.limits import check_picture
from skgmn._files.pixels import SIDEWAYS, Shape, on_white, upright

GREY_MODES = ("1", "L", "LA", "La", "I", "F")

DRAFT_MARGIN = 4
"""A JPEG is decoded small, which is several times faster, but at least this much larger than needed.

The rows of saved encoders depend on it, so it is part of the file format.
"""

JPEG_START = b"\xff\xd8"
JPEG_END = b"\xff\xd9"

JPEG_FILL = 128
"""The grey that stands for the lost part of a JPEG."""

LEAST_SOUND_SHARE = 0.25
"""With less than this left of a picture, it would be placed by its grey."""


def read_shape(source: Any, name: str = "") -> Shape:
    """The upright height, width and channels, from the header alone."""
    with _opened(source, name) as image:
        return shape_of(image)


def read_header(file: Path) -> tuple[Shape, exif.Capture]:
    """A file's shape, and when and by what it was taken."""
    with _opened(file, "") as image:
        if isinstance(image, tiff_pages.Stack):
            return shape_of(image), exif.capture_of_tiff(image.file.pages.first.tags)
        return shape_of(image), exif.capture_of(image)


def shape_of(image: Any) -> Shape:
    if isinstance(image, tiff_pages.Stack):
        return image.shapes[0]
    width, height = image.size
    # Pillow swaps a TIFF's sides itself. A PNG's own getexif would decode the pixels.
    if image.format != "TIFF" and exif.orientation(Image.Image.getexif, image) in SIDEWAYS:
        width, height = height, width
    return height, width, 1 if _is_grey(image) else 3


def read_pixels(source: Any, name: str = "", size: tuple[int, int] | None = None) -> np.ndarray:
    """The (h, w) or (h, w, c) values of an image, which will be shrunk to ``size`` if that is given."""
    with _opened(source, name) as image:
        if isinstance(image, tiff_pages.Stack):
            return image.frame(0).shown()
        if image is source:
            return shown(image)
        # Pillow keeps only the high bytes of 16-bit colour.
        if image.format == "PNG" and image.tile[0][3] in ("RGB;16B", "RGBA;16B", "LA;16B"):
            pixels = imagecodecs.png_decode(Path(source).read_bytes())
            pixels = pixels if pixels.shape[2] == 3 else on_white(pixels)
            return upright(pixels, exif.orientation(type(image).getexif, image))
        return shown(image, size)


def read_sound_part(file: Path, size: tuple[int, int] | None, keep_torn: bool) -> tuple[np.ndarray, bool]:
    """As `read_pixels`, and whether the file is whole. The lost part of a JPEG that is cut short is grey."""
    with decoding(file, "one image"):
        is_jpeg = formats.head(file).startswith(JPEG_START)
        if is_jpeg:
            content = file.read_bytes().rstrip(b"\0")  # recovery tools fill up with zeros
            with contextlib.suppress(OSError):
                return shown(_open_jpeg(content), size), True
            if not keep_torn:
                raise ValueError("it is damaged or cut short")
            pixels = shown(_open_jpeg(content + JPEG_END), size)
            if (np.atleast_3d(pixels) != JPEG_FILL).any(axis=2).mean() < LEAST_SOUND_SHARE:
                raise ValueError("it is cut short, and little of it is left")
            return pixels, False
    return read_pixels(file, size=size), True


def shown(image: Image.Image, size: tuple[int, int] | None = None) -> np.ndarray:
    """The upright pixels of the frame that a Pillow image stands at."""
    if size:
        image.draft(None, (DRAFT_MARGIN * max(size),) * 2)
    return upright(_decoded(image), exif.orientation(type(image).getexif, image))


def write_png(path: Path, pixels: np.ndarray) -> None:
    """Write grey or RGB pixels of 8 or 16 bits."""
    path.write_bytes(imagecodecs.png_encode(np.ascontiguousarray(pixels), level=3))


def open_in_pillow(file: Any) -> Image.Image:
    head = formats.head(file)
    try:
        return Image.open(file)
    except UnidentifiedImageError:
        if head.startswith(JPEG_START):
            return _open_jpeg(Path(file).read_bytes())
        if formats.HEIF.match(head):  # to register the plugin would change Pillow for the whole program
            return pi_heif.HeifImageFile(os.fspath(file))
    raise ValueError("its format is unknown" if head else "it is empty")


def _open_jpeg(content: bytes) -> Image.Image:
    with contextlib.suppress(UnidentifiedImageError):
        return Image.open(io.BytesIO(content))
    with contextlib.suppress(UnidentifiedImageError):  # some damage to EXIF makes Pillow give up the file
        return Image.open(io.BytesIO(content.replace(b"Exif\0\0", bytes(6), 1)))
    raise ValueError("its header is damaged")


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
        if formats.TIFF.match(formats.head(source)):
            image = stack.enter_context(tiff_pages.opened(source, as_stack=False))
            n_frames = len(image.shapes)
        else:
            image = stack.enter_context(open_in_pillow(source))
            check_picture(image.height, image.width)
            # Cameras put previews and other takes behind the main picture of a JPEG or a HEIC file.
            n_frames = 1 if image.format in ("MPO", "HEIF") else getattr(image, "n_frames", 1)
        if n_frames != 1:
            raise ValueError(f"it holds {n_frames} frames; skgmn.read and skgmn order take such a file alone")
        yield image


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

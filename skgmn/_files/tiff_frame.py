"""One picture of a TIFF file: its stored values, and how they look."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import tifffile
from PIL import Image
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from skgmn._files.limits import check_picture
from skgmn._files.pixels import SIDEWAYS, Shape, full_scale, on_white, upright

INKS = {PHOTOMETRIC.SEPARATED: "CMYK", PHOTOMETRIC.CIELAB: "LAB", PHOTOMETRIC.YCBCR: "YCbCr"}
"""Colour spaces that Pillow turns into RGB."""

JPEG = (tifffile.COMPRESSION.OJPEG, tifffile.COMPRESSION.JPEG)
"""Their decoder has turned YCbCr into RGB already."""


class Frame:
    """All the channels at one place of a stack.

    ``page`` has the tags. Each of ``planes`` is a page, or the offset of values that are laid out as its are.
    Where ``folded``, each plane is one line of the picture.
    """

    def __init__(self, page: Any, planes: Sequence[Any], folded: bool = False) -> None:
        self.page = page
        self.planes = planes
        self.folded = folded
        if folded:
            self.stored_shape = (len(planes), page.imagelength, page.imagewidth)
        else:
            self.stored_shape = (page.imagelength, page.imagewidth, page.samplesperpixel * len(planes))
        check_picture(*self.stored_shape)
        self.orientation = int(page.tags.valueof("Orientation", 1))
        self.photometric = page.photometric if len(planes) == 1 else PHOTOMETRIC.MINISBLACK
        if self.photometric == PHOTOMETRIC.YCBCR and page.compression in JPEG:
            self.photometric = PHOTOMETRIC.RGB
        self.opacity = page.extrasamples[-1] if page.extrasamples else EXTRASAMPLE.UNSPECIFIED

    @property
    def shape(self) -> Shape:
        height, width, channels = self.stored_shape
        if self.photometric in INKS or self.photometric == PHOTOMETRIC.PALETTE:
            channels = 3
        elif self.opacity:
            channels -= 1
        return (width, height, channels) if self.orientation in SIDEWAYS else (height, width, channels)

    @property
    def dtype(self) -> np.dtype:
        """The type of `shown`."""
        looked_up = self.photometric in INKS or self.photometric == PHOTOMETRIC.PALETTE
        return np.dtype(np.uint8) if looked_up or self.page.dtype == bool else self.page.dtype

    def stored(self) -> np.ndarray:
        """The (h, w, c) values, upright."""
        planes = list(map(self._values, self.planes))
        return upright(np.stack(planes)[..., 0] if self.folded else np.dstack(planes), self.orientation)

    def shown(self) -> np.ndarray:
        pixels = self.stored()
        bits = self.page.bitspersample
        if self.photometric == PHOTOMETRIC.PALETTE:
            colours = self.page.colormap.T  # 16 bits by the standard, though some programs write 8
            return (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)[pixels[..., 0] * 1]
        if self.photometric in INKS:
            mode = INKS[self.photometric]
            values = (pixels >> (bits - 8)).astype(np.uint8)[..., : Image.getmodebands(mode)]
            return np.asarray(Image.frombytes(mode, values.shape[1::-1], values.tobytes()).convert("RGB"))
        if self.photometric == PHOTOMETRIC.MINISWHITE:
            grey = pixels[..., 0]
            top = {"u": 2**bits - 1, "f": 1}.get(grey.dtype.kind)
            pixels[..., 0] = ~grey if top is None else top - grey
        if isinstance(bits, int) and bits < 8:
            pixels = pixels.astype(np.uint8) * np.uint8(full_scale(np.dtype(np.uint8)) // (2**bits - 1))
        return on_white(pixels, self.opacity == EXTRASAMPLE.ASSOCALPHA) if self.opacity else pixels

    def _values(self, plane: Any) -> np.ndarray:
        page = self.page
        if isinstance(plane, int):
            page.parent.filehandle.seek(plane)
            values = page.parent.filehandle.read_array(page.parent.byteorder + page.dtype.char, page.size)
        else:
            values = plane.asarray()
        planes, _, height, width, samples = page.shaped
        return np.moveaxis(values.reshape(planes, height, width, samples), 0, 2).reshape(height, width, -1)

"""A decoding plugin for pydicom that reads every kind of JPEG through imagecodecs."""

from typing import Any

import imagecodecs
import numpy as np


def is_available(uid: str) -> bool:
    return True


def decode_frame(content: bytes, runner: Any) -> bytes:
    """A frame's samples, with colours as they are stored: pydicom converts them as the tags say."""
    if not content.startswith(b"\xff\xd8"):
        samples = imagecodecs.jpeg2k_decode(content, planar=False)
        if runner.photometric_interpretation in ("YBR_ICT", "YBR_RCT"):
            runner.set_option("photometric_interpretation", "RGB")
    elif "JPEG-LS" in runner.transfer_syntax.name:
        samples = imagecodecs.jpegls_decode(content)
    else:
        unconverted = "RGB" if runner.samples_per_pixel == 3 else None
        samples = imagecodecs.jpeg_decode(content, colorspace=unconverted, outcolorspace=unconverted)
    runner.set_option("planar_configuration", 0)
    return np.ascontiguousarray(samples).astype(runner.pixel_dtype).tobytes()

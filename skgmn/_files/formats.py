"""What kind of picture file a file is: by its first bytes, or else by its ending."""

import contextlib
import re
from pathlib import Path
from typing import Any


def _signature(*forms: bytes) -> re.Pattern[bytes]:
    return re.compile(b"|".join(forms), re.DOTALL)


TIFF = _signature(rb"II[*+]\0", rb"MM\0[*+]")
HEIF = _signature(rb"....ftyp(he[iv][cxms]|m[is]f1)")
DICOM = _signature(rb".{128}DICM")

SIGNATURES = {
    # DICOM comes first, as its preamble may be that of a TIFF. Old files start with their first tag.
    "dicom": _signature(DICOM.pattern, rb"\x02\0\0\0UL", rb"\x08\0[\0\x05\x08\x16]\0([A-Z]{2}|.\0)..[^\xff]"),
    "tiff": TIFF,
    "gif": _signature(rb"GIF8[79]a"),
    "image": _signature(
        rb"\xff\xd8\xff",
        rb"\x89PNG\r\n",
        rb"RIFF....WEBP",
        rb"....ftypavi[fs]",
        HEIF.pattern,
        rb"\0\0\0\x0cjP  ",  # JPEG 2000
        rb"\xff\x4f\xff\x51",  # the same, bare
        rb"BM.{12}[\x0c\x28\x38\x6c\x7c]\0\0\0",
        rb"P[4-6]\s+(#[^\n]*\n)*\d+\s+\d+\s",
    ),
    "video": _signature(
        rb"....(ftyp(?!avi[fs]|he[iv]|m[is]f1)|moov|mdat|wide)",
        rb"RIFF....AVI ",
        rb"\x1a\x45\xdf\xa3",  # Matroska and WebM
        rb"\0\0\x01\xba",  # MPEG
        rb"\x30\x26\xb2\x75",  # WMV
        rb"FLV\x01",
        rb"(.{4})?G.{187}(.{4})?G.{187}(.{4})?G[\0-\x02\x10\x11\x40-\x42\x50\x51]",  # transport stream
    ),
    "nifti": _signature(rb".{344}n\+1\0", rb"....n\+2\0"),
}

ENDINGS = {
    "dicom": (".dcm", ".dicom", ".ima"),
    "tiff": (".tif", ".tiff", ".btf", ".lsm", ".stk"),
    "gif": (".gif",),
    "image": (
        *(".apng", ".avif", ".bmp", ".heic", ".heif", ".hif", ".j2k", ".jfif", ".jp2", ".jpe", ".jpeg"),
        *(".jpg", ".mpo", ".pbm", ".pgm", ".png", ".pnm", ".ppm", ".tga", ".webp"),
    ),
    "video": (
        *(".3gp", ".avi", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts"),
        *(".mxf", ".ogv", ".ts", ".webm", ".wmv", ".y4m"),
    ),
    "nifti": (".nii", ".nii.gz"),
}

COMPANIONS = (
    *(".3fr", ".arw", ".cr2", ".cr3", ".dng", ".erf", ".iiq", ".nef", ".nrw", ".pef", ".sr2", ".srw"),
    *(".ovr", ".thm", ".bak", "_original", "~"),
)
"""Camera raw files, previews and backups. They start as pictures do, and lie beside the picture itself."""


def head(path: Any) -> bytes:
    with open(path, "rb") as file:
        return file.read(512)


def kind_of(path: Path) -> str | None:
    """A key of ``SIGNATURES``, or None. A damaged picture still has the kind that its ending promises."""
    name = path.name.lower()
    if name.endswith(COMPANIONS):
        return None
    promised = next((kind for kind, endings in ENDINGS.items() if name.endswith(endings)), None)
    with contextlib.suppress(OSError):
        start = head(path)
        found = [kind for kind, signature in SIGNATURES.items() if signature.match(start)]
        if found and promised not in found:
            return found[0]
    return promised

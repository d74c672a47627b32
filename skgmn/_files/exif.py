"""What a camera says of a picture. Damaged EXIF does not harm the picture, so it counts as absent."""

import contextlib
import re
import struct
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
from PIL import Image
from PIL.ExifTags import IFD, TAGS, Base

DAMAGE = (struct.error, SyntaxError, ValueError, TypeError, OSError)

TIME = re.compile(r"(\d{4})\D(\d\d)\D(\d\d)\D(\d\d:\d\d(?::\d\d)?)")
ZONE = re.compile(r"([+-])(\d\d):(\d\d)")


class Capture(NamedTuple):
    time: np.datetime64 = np.datetime64("NaT", "us")
    """By the camera's clock."""
    zone: int | None = None
    """How many minutes that clock is ahead of UTC."""
    camera: str = ""
    serial: str = ""


def orientation(getexif: Any, image: Image.Image) -> int:
    try:
        return getexif(image).get(Base.Orientation, 1)
    except (struct.error, SyntaxError, ValueError):
        return 1


def capture_of(image: Image.Image) -> Capture:
    with contextlib.suppress(*DAMAGE):
        exif = Image.Image.getexif(image)  # a PNG's own would decode the pixels
        tags = {**exif, **exif.get_ifd(IFD.Exif)}
        return _capture({TAGS.get(code): value for code, value in tags.items()})
    return Capture()


def capture_of_tiff(tags: Any) -> Capture:
    with contextlib.suppress(*DAMAGE):
        own = {name: tags.valueof(name) for name in ("Make", "Model", "DateTimeOriginal")}
        return _capture({**own, **tags.valueof("ExifTag", {})})
    return Capture()


def _capture(tags: dict[Any, Any]) -> Capture:
    texts = defaultdict[str, str](str)
    texts.update((name, value.strip("\0 ")) for name, value in tags.items() if isinstance(value, str))
    make = texts["Make"]
    model = texts["Model"]
    names_its_maker = model.lower().startswith(make.partition(" ")[0].lower())
    return Capture(
        _time(texts["DateTimeOriginal"], texts["SubsecTimeOriginal"]),
        _minutes(texts["OffsetTimeOriginal"]),
        model if names_its_maker else f"{make} {model}".strip(),
        texts["BodySerialNumber"],
    )


def _time(text: str, fraction: str) -> np.datetime64:
    found = TIME.match(text)
    if not found:
        return Capture().time
    try:
        seconds = np.datetime64("{}-{}-{}T{}".format(*found.groups()), "us")
    except ValueError:  # a clock that was never set writes zeros
        return Capture().time
    return seconds + np.timedelta64(int(fraction[:6].ljust(6, "0")) if fraction.isdecimal() else 0, "us")


def _minutes(text: str) -> int | None:
    found = ZONE.fullmatch(text)
    return int(found[1] + "1") * (60 * int(found[2]) + int(found[3])) if found else None


def as_columns(captures: list[Capture]) -> tuple[dict[str, Any], list[str]]:
    """The columns that any picture has an entry for, and notes on them."""
    columns = dict[str, Any]()
    notes = list[str]()
    times = np.array([capture.time for capture in captures])
    zones = {capture.zone for capture in captures if not np.isnat(capture.time)}
    if len(zones) > 1 and None not in zones:
        times -= np.array([capture.zone or 0 for capture in captures], "timedelta64[m]")
        notes.append("The pictures were taken in several time zones, so DateTimeOriginal is given in UTC.")
    if zones:
        columns["DateTimeOriginal"] = times
    bodies = defaultdict(set)
    for capture in captures:
        bodies[capture.camera].add(capture.serial)
    if any(bodies):  # two cameras of one model have a clock each
        columns["camera"] = [
            f"{camera} {serial}".strip() if len(bodies[camera] - {""}) > 1 else camera or None
            for _, _, camera, serial in captures
        ]
    return columns, notes

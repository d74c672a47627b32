"""What the tags of a DICOM file say of each picture in it."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np

from skgmn._files.errors import decoding, require
from skgmn._files.limits import check_frames, check_picture
from skgmn._files.pixels import Shape

COMPONENTS = {
    "P": "phase",
    "PHASE": "phase",
    "REAL": "real",
    "R": "real",
    "IMAGINARY": "imaginary",
    "I": "imaginary",
}
"""The entries of ImageType that mark an MR picture as other than the magnitude."""


@dataclasses.dataclass
class Slice:
    file: Path
    frame: int
    n_frames: int
    shape: Shape
    look: str
    """The photometric interpretation."""
    dtype: np.dtype
    slope: float
    intercept: float
    span: float
    """The lowest and the highest value that it can hold, summed."""
    padding: tuple[float, float] | None
    """The range of stored values that mark pixels outside the picture."""
    series_uid: str
    series_number: float | None
    description: str
    echo: tuple[float, float]
    """Its number and its time. Either is 0 if it is not given."""
    component: str
    instance: float | None
    position: np.ndarray | None
    """Of the first pixel, in mm towards the patient's left, back and top."""
    orientation: np.ndarray | None
    """The directions along a row and down a column."""
    location: float | None
    """The older tag for the place along the stack."""
    spacing: np.ndarray | None
    """Between rows, and between columns."""
    aspect: float
    gap: float | None
    """Between slices, or failing that their thickness."""
    rate: float | None


def read_dataset(file: Path, **options: Any) -> Any:
    pydicom = require("pydicom")
    dataset = pydicom.dcmread(file, force=True, **options)
    if "TransferSyntaxUID" not in dataset.file_meta:  # a bare data set is read as pydicom found it
        is_implicit, is_little = dataset.original_encoding
        explicit = pydicom.uid.ExplicitVRLittleEndian if is_little else pydicom.uid.ExplicitVRBigEndian
        dataset.file_meta.TransferSyntaxUID = pydicom.uid.ImplicitVRLittleEndian if is_implicit else explicit
    return dataset


def read_slices(file: Path) -> list[Slice]:
    """The pictures of a file, from its tags alone. A report or an index has none."""
    with decoding(file, "DICOM"):
        tags = read_dataset(file, stop_before_pixels=True)
        if "Rows" not in tags:
            kind = tags.get("SOPClassUID") or tags.file_meta.get("MediaStorageSOPClassUID")
            if not kind or "Image Storage" in kind.name:
                raise ValueError("it is damaged or cut short")
            return []
        n_frames = int(tags.get("NumberOfFrames") or 1)
        check_picture(tags.Rows, tags.Columns)
        check_frames(n_frames, "it")
        return [_slice(file, frame, n_frames, tags) for frame in range(n_frames)]


def _slice(file: Path, frame: int, n_frames: int, tags: Any) -> Slice:
    # An enhanced file holds these tags in groups: for each frame, or once for all.
    own = tags.get("PerFrameFunctionalGroupsSequence", [])
    groups = [*([own[frame]] if frame < len(own) else []), *tags.get("SharedFunctionalGroupsSequence", [])]

    def holder(sequence: str) -> Any:
        return next((item for group in groups for item in group.get(sequence, [])), tags)

    look = tags.PhotometricInterpretation
    is_signed = bool(tags.get("PixelRepresentation"))
    rescale = holder("PixelValueTransformationSequence")
    slope = float(rescale.get("RescaleSlope") or 1)
    intercept = float(rescale.get("RescaleIntercept") or 0)
    ends = -1 if is_signed else 2 ** tags.get("BitsStored", 0) - 1
    measures = holder("PixelMeasuresSequence")
    spacing = _lengths(measures, "PixelSpacing", "ImagerPixelSpacing")
    proportions = spacing if spacing is not None else _lengths(tags, "PixelAspectRatio")
    orientation = _numbers(holder("PlaneOrientationSequence"), "ImageOrientationPatient", 6)
    echo_time = _number(holder("MREchoSequence"), "EffectiveEchoTime", "EchoTime")
    is_mr = tags.get("Modality") == "MR"
    kinds = (tags.get("ImageType") or []) if is_mr else []
    return Slice(
        file=file,
        frame=frame,
        n_frames=n_frames,
        shape=(tags.Rows, tags.Columns, 1 if look.startswith("MONOCHROME") else 3),
        look=look,
        dtype=np.dtype(f"{'i' if is_signed else 'u'}{-(-tags.BitsAllocated // 8)}"),
        slope=slope,
        intercept=intercept,
        span=slope * ends + 2 * intercept,
        padding=_padding(tags, is_signed),
        series_uid=str(tags.get("SeriesInstanceUID", "")),
        series_number=_number(tags, "SeriesNumber"),
        description=str(tags.get("SeriesDescription") or ""),
        echo=(_number(tags, "EchoNumbers") or 0, echo_time or 0),
        component=next((COMPONENTS[kind] for kind in kinds[2:] if kind in COMPONENTS), ""),
        instance=_number(tags, "InstanceNumber") if n_frames == 1 else None,
        position=_numbers(holder("PlanePositionSequence"), "ImagePositionPatient", 3),
        orientation=orientation.reshape(2, 3) if orientation is not None and orientation.any() else None,
        location=_number(tags, "SliceLocation"),
        spacing=spacing,
        aspect=1 if proportions is None else proportions[1] / proportions[0],
        gap=abs(_number(measures, "SpacingBetweenSlices") or _number(measures, "SliceThickness") or 0)
        or None,
        rate=_rate(tags) if frame == 0 else None,
    )


def _numbers(tags: Any, keyword: str, count: int | None = None) -> np.ndarray | None:
    """A tag's values, or None if it is absent, blanked or malformed."""
    try:
        values = np.array(tags.get(keyword), float).ravel()
    except (ValueError, TypeError):
        return None
    return values if np.isfinite(values).all() and len(values) == (count or len(values) or 1) else None


def _number(tags: Any, *keywords: str) -> float | None:
    """The value of the first of these tags that has one."""
    found = (_numbers(tags, keyword, 1) for keyword in keywords)
    return next((float(values[0]) for values in found if values is not None), None)


def _lengths(tags: Any, *keywords: str) -> np.ndarray | None:
    found = (_numbers(tags, keyword, 2) for keyword in keywords)
    return next((values for values in found if values is not None and (values > 0).all()), None)


def _padding(tags: Any, is_signed: bool) -> tuple[float, float] | None:
    found = [_number(tags, keyword) for keyword in ("PixelPaddingValue", "PixelPaddingRangeLimit")]
    # Scanners write these 16 bits as signed or as unsigned, whichever the pixels are.
    ends = np.array([end for end in found if end is not None], int).astype("i2" if is_signed else "u2")
    return (int(ends.min()), int(ends.max())) if len(ends) else None


def _rate(tags: Any) -> float | None:
    """Frames a second."""
    steps = _numbers(tags, "FrameTimeVector")  # its first entry is 0
    milliseconds = steps[1:].mean() if steps is not None and len(steps) > 1 else _number(tags, "FrameTime")
    if milliseconds and milliseconds > 0:
        return 1000 / milliseconds
    return abs(_number(tags, "CineRate") or _number(tags, "RecommendedDisplayFrameRate") or 0) or None

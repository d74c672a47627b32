"""DICOM slices and cine loops, through pydicom."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from skgmn._common.progress import progress
from skgmn._files.errors import counted, decoding, require
from skgmn._files.limits import check_frames, check_picture
from skgmn._files.source import Frames, name_of

ENDINGS = (".dcm", ".dicom", ".ima")

EVERY_SERIES = "all"


def is_dicom(path: Path) -> bool:
    if path.suffix.lower() in ENDINGS:
        return True
    with path.open("rb") as file:
        return file.read(132)[128:] == b"DICM"


class DicomFrames(Frames):
    """The pictures of one series, or of all. Grey values are in the scanner's units; higher is brighter."""

    def __init__(self, path: Path, files: list[Path], series: str | None = None, verbose: int = 0) -> None:
        self.pydicom = require("pydicom")
        headers = {file: self._header(file) for file in progress(files, "headers", verbose)}
        pictures = {file: header for file, header in headers.items() if header}
        if not pictures:
            raise ValueError(f"{path} holds DICOM with no pictures in it. Give the images of the study.")
        labels = _series_labels(pictures)
        chosen = _choose(path, labels, series)
        self.places = [(file, frame) for file in chosen for frame in range(pictures[file]["n_frames"])]
        self.headers = pictures
        inverted = [pictures[file] for file in chosen if pictures[file]["inverted"]]
        self.pivot = max((header["span"] for header in inverted), default=0)
        folder = path if path.is_dir() else path.parent
        names = [
            name_of(file, folder) + (f"#{frame}" if pictures[file]["n_frames"] > 1 else "")
            for file, frame in self.places
        ]
        super().__init__(path, names, [pictures[file]["shape"] for file, _ in self.places])
        self.inputs = files
        self.files = chosen if len(chosen) == len(names) else None
        if len({labels[file] for file in chosen}) > 1:
            self.columns["series"] = [labels[file] for file, _ in self.places]
        if len(pictures) < len(files):
            self.notes.append(f"Skipped {counted(len(files) - len(pictures), 'DICOM file')} with no picture.")

    def pixels(self, rows: Iterable[int], size: tuple[int, int] | None = None) -> Iterator[np.ndarray]:
        current = None
        dataset = None
        for file, frame in (self.places[row] for row in rows):
            header = self.headers[file]
            with decoding(file, "DICOM", "If it is whole, it may need a decoder: pip install python-gdcm"):
                if file != current:
                    current = file
                    dataset = self._read(file)
                values = self.pydicom.pixels.pixel_array(dataset, index=frame)
                if header["palette"]:
                    values = self.pydicom.pixels.apply_color_lut(values, dataset)[..., :3]
                elif values.ndim == 2:
                    values = self._shown(values, dataset, frame, header)
            yield values

    def _shown(self, stored: np.ndarray, dataset: Any, frame: int, header: dict[str, Any]) -> np.ndarray:
        slope, intercept = header["rescale"][frame]
        if "ModalityLUTSequence" in dataset:
            stored = self.pydicom.pixels.apply_modality_lut(stored, dataset)
        values = stored * slope + intercept
        return (self.pivot - values if header["inverted"] else values).astype(np.float32)

    def _read(self, file: Path, **options: Any) -> Any:
        dataset = self.pydicom.dcmread(file, force=True, **options)
        if "TransferSyntaxUID" not in dataset.file_meta:  # a bare data set has the standard's default
            dataset.file_meta.TransferSyntaxUID = self.pydicom.uid.ImplicitVRLittleEndian
        return dataset

    def _header(self, file: Path) -> dict[str, Any]:
        """What is needed of a file's tags; nothing for a report or an index."""
        with decoding(file, "DICOM"):
            tags = self._read(file, stop_before_pixels=True)
            if "Rows" not in tags:
                kind = tags.get("SOPClassUID") or tags.file_meta.get("MediaStorageSOPClassUID")
                if not kind or "Image Storage" in kind.name:
                    raise ValueError("it is damaged or cut short")
                return {}
            look = tags.PhotometricInterpretation
            n_frames = int(tags.get("NumberOfFrames") or 1)
            check_picture(tags.Rows, tags.Columns)
            check_frames(n_frames, "it")
            rescale = np.array([_rescale(tags, frame) for frame in range(n_frames)])
            ends = -1 if tags.get("PixelRepresentation") else 2 ** tags.get("BitsStored", 0) - 1
            return {
                "shape": (tags.Rows, tags.Columns, 1 if look.startswith("MONOCHROME") else 3),
                "n_frames": n_frames,
                "rescale": rescale,
                "inverted": look == "MONOCHROME1",
                "palette": look == "PALETTE COLOR",
                "span": float((rescale @ [ends, 2]).max()),  # the lowest and the highest value, summed
                "series": str(tags.get("SeriesInstanceUID", "")),
                "number": tags.get("SeriesNumber"),
                "description": str(tags.get("SeriesDescription", "")),
            }


def _rescale(tags: Any, frame: int) -> tuple[float, float]:
    """A frame's slope and intercept. An enhanced file holds them for each frame, or once for all."""
    groups = [
        *tags.get("PerFrameFunctionalGroupsSequence", [])[frame : frame + 1],
        *tags.get("SharedFunctionalGroupsSequence", []),
    ]
    holder = next((item for g in groups for item in g.get("PixelValueTransformationSequence", [])), tags)
    return float(holder.get("RescaleSlope") or 1), float(holder.get("RescaleIntercept") or 0)


def _series_labels(pictures: dict[Path, dict[str, Any]]) -> dict[Path, str]:
    """Each file's series, as its number and description. Where numbers clash, the series are counted."""
    firsts = {header["series"]: header for header in pictures.values()}
    numbers = [header["number"] for header in firsts.values()]
    if None in numbers or len(set(numbers)) < len(numbers):
        numbers = list(range(1, len(firsts) + 1))
    labels = {
        uid: f"{number} {header['description']}".strip()
        for number, (uid, header) in zip(numbers, firsts.items(), strict=True)
    }
    return {file: labels[header["series"]] for file, header in pictures.items()}


def _choose(path: Path, labels: dict[Path, str], series: str | None) -> list[Path]:
    sizes = Counter(labels.values())
    if series == EVERY_SERIES or (series is None and len(sizes) == 1):
        return list(labels)
    if chosen := [file for file, label in labels.items() if str(series) in (label, label.split()[0])]:
        return chosen
    held = "; ".join(f"{label} ({counted(size, 'file')})" for label, size in sorted(sizes.items())[:10])
    raise ValueError(
        f"{path} holds {len(sizes)} DICOM series: {held}. Choose one by its number with series=, "
        f"or read each as a sequence with series={EVERY_SERIES}."
    )

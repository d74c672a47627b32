"""DICOM slices and cine loops, through pydicom."""

import contextlib
from collections import Counter
from collections.abc import Iterable, Iterator
from fractions import Fraction
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from skgmn._files import dicom_jpeg, dicom_series
from skgmn._files.dicom_tags import Slice, read_dataset, read_slices
from skgmn._files.errors import UnreadableError, counted, decoding, listed, require
from skgmn._files.separate import Reader, SeparateFrames, read_headers, refuse
from skgmn._files.source import Grid, name_of


class Levels(NamedTuple):
    """The grey values of all pictures, apart from padding."""

    lowest: float
    highest: float
    are_whole: bool


class DicomFrames(SeparateFrames):
    """The pictures of one series, or of all. Grey values are in the scanner's units; higher is brighter."""

    def __init__(
        self,
        path: Path,
        files: list[Path],
        series: str | None = None,
        verbose: int = 0,
        skip_bad: bool = False,
    ) -> None:
        self.pydicom = require("pydicom")
        headers, unreadable = read_headers(path, files, read_slices, verbose)
        slices = [one for held in headers.values() for one in held]
        if not slices and unreadable:
            refuse(path, unreadable, any_left=False)
        if not slices:
            raise ValueError(f"{path} holds DICOM with no pictures in it. Give the images of the study.")
        labels, notes = dicom_series.series_labels(slices)
        parts = dicom_series.part_labels(slices, labels)
        chosen = dicom_series.choose(path, slices, labels, parts, series)
        self.slices = [slices[row] for row in chosen]
        folder = path if path.is_dir() else path.parent
        names = [name_of(one.file, folder) + f"#{one.frame}" * (one.n_frames > 1) for one in self.slices]
        super().__init__(path, names, [one.shape for one in self.slices])
        self.inputs = files
        self.notes = notes
        if all(one.n_frames == 1 for one in self.slices):
            self.files = [one.file for one in self.slices]
        if n_blank := sum(not held for held in headers.values()):
            self.notes.append(f"Skipped {counted(n_blank, 'DICOM file')} with no picture.")
        self._add_columns([labels[row] for row in chosen], [parts[row] for row in chosen])
        self.pivot = max((one.span for one in self.slices if one.look == "MONOCHROME1"), default=0)
        self.rate = Fraction(self.slices[0].rate or self.rate).limit_denominator(1001)
        self.aspect = Fraction(self.slices[0].aspect).limit_denominator(100)
        self._admit(unreadable, skip_bad, verbose)

    def _add_columns(self, series: list[str], parts: list[str]) -> None:
        if len(set(parts)) > 1:
            self.columns["series"] = parts
            self.sequence_column = "series"
        if len(set(parts)) > len(set(series)):
            self.notes.append(
                f"One DICOM series holds several kinds of picture, each a sequence: "
                f"{listed(sorted(set(parts)))}. To read one alone, give its name as series=."
            )
        echoes = dicom_series.echo_numbers(self.slices)
        if echoes.max() > 1:
            self.columns["echo"] = echoes
        heights = dicom_series.heights(self.slices)
        instances = np.array([one.instance for one in self.slices], float)
        if not np.isnan(heights).all():
            self.columns["SlicePosition"] = heights
        if not np.isnan(instances).all():
            self.columns["InstanceNumber"] = instances if np.isnan(instances).any() else instances.astype(int)
        places = Counter(pair for pair in zip(parts, heights.tolist(), strict=True) if not np.isnan(pair[1]))
        if len(places) > len(set(parts)) and min(places.values()) > 1:
            self.notes.append(
                "Each position was scanned several times, and all were read as one set. "
                "To order each in time, give --sequences SlicePosition."
            )

    def grid(self, rows: np.ndarray) -> Grid | None:
        return dicom_series.grid_of([self.slices[number] for number in self.kept[rows]])

    def voxels(self, rows: Iterable[int]) -> Iterator[np.ndarray]:
        """Grey values in the scanner's own type if that holds them, with their padding."""
        dtype = self._grey_type
        bounds = np.iinfo(dtype) if dtype.kind in "iu" else np.finfo(dtype)
        read = lru_cache(1)(read_dataset)
        for row in rows:
            values, _ = self._values(self.slices[self.kept[row]], read)
            yield values.clip(bounds.min, bounds.max).astype(dtype) if values.ndim == 2 else values

    @property
    def dtypes(self) -> set[np.dtype]:
        one_of_each = {self.slices[number].look: row for row, number in enumerate(self.kept)}
        return {voxels.dtype for voxels in self.voxels(one_of_each.values())}

    @contextlib.contextmanager
    def _reader(self, size: tuple[int, int] | None) -> Iterator[Reader]:
        read = lru_cache(1)(read_dataset)

        def shown(number: int) -> np.ndarray:
            values, is_padding = self._values(self.slices[number], read)
            if is_padding.any():
                values[is_padding] = self._levels.lowest
            return values.astype(np.float32) if values.ndim == 2 else values

        yield shown

    @cached_property
    def _levels(self) -> Levels:
        lowest = np.inf
        highest = -np.inf
        are_whole = True
        read = lru_cache(1)(read_dataset)
        for one in (one for one in self.slices if one.shape[2] == 1):
            with contextlib.suppress(UnreadableError):  # it is named when it is read for itself
                values, is_padding = self._values(one, read)
                values = values[~is_padding]
                lowest = values.min(initial=lowest)
                highest = values.max(initial=highest)
                are_whole = are_whole and bool((values == np.rint(values)).all())
        return Levels(lowest, highest, are_whole) if lowest <= highest else Levels(0, 0, True)

    @cached_property
    def _grey_type(self) -> np.dtype:
        lowest, highest, are_whole = self._levels
        stored = max((one.dtype for one in self.slices), key=lambda dtype: dtype.itemsize)
        for dtype in (stored, np.dtype("i2"), np.dtype("u2"), np.dtype("i4")):
            if are_whole and np.iinfo(dtype).min <= lowest and highest <= np.iinfo(dtype).max:
                return dtype
        return np.dtype(np.float32)

    def _values(self, one: Slice, read: Any) -> tuple[np.ndarray, np.ndarray]:
        """A picture's colours, or its grey values in float64, and where it is padding."""
        pixels = self.pydicom.pixels
        with decoding(one.file, "DICOM"):
            dataset = read(one.file)
            stored = self._stored(dataset, one.frame)
            is_padding = np.zeros(stored.shape[:2], bool)
            if one.look == "PALETTE COLOR":
                return pixels.apply_color_lut(stored, dataset)[..., :3], is_padding
            if stored.ndim == 3:
                return stored, is_padding
            if one.padding:
                is_padding = (one.padding[0] <= stored) & (stored <= one.padding[1])
            if "ModalityLUTSequence" in dataset:
                stored = pixels.apply_modality_lut(stored, dataset)
            values = stored.astype(float) * one.slope + one.intercept
            return self.pivot - values if one.look == "MONOCHROME1" else values, is_padding

    def _stored(self, dataset: Any, frame: int) -> np.ndarray:
        syntax = dataset.file_meta.TransferSyntaxUID
        if "JPEG" not in syntax.name:
            return self.pydicom.pixels.pixel_array(dataset, index=frame)
        decoder = self.pydicom.pixels.decoders.base.Decoder(syntax)  # pydicom's own stay as they are
        decoder.add_plugin("imagecodecs", (dicom_jpeg.__name__, "decode_frame"))
        return decoder.as_array(dataset, index=frame)[0]

"""Each kind of output of ``skgmn order``."""

from fractions import Fraction
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, cast

import numpy as np

from skgmn._common.progress import progress
from skgmn._files import h5ad, nifti, tiff, video, workbook
from skgmn._files.copies import write_copies
from skgmn._files.samples import Samples
from skgmn._files.source import Frames
from skgmn.cli import _outputs
from skgmn.cli._corrections import input_places
from skgmn.cli._reference import save_reference
from skgmn.cli._targets import Target, Targets
from skgmn.cli._terminal import in_flags

if TYPE_CHECKING:
    from skgmn.cli._result import Outcome, Placement

FOR_FRAMES = ("text", "workbook", "folder", "stack", "volume", "video")
FOR_SAMPLES = ("text", "workbook", "h5ad")

RESULT_COLUMNS = 20
"""Room in a workbook for the columns that the command adds."""


class Writer:
    """Made before the fit, so that an output which cannot be written is refused before it too."""

    def __init__(
        self, targets: Targets, source: Frames | Samples, flags: SimpleNamespace, verbose: int
    ) -> None:
        self.targets = targets
        self.source = source
        self.flags = flags
        self.verbose = verbose
        if isinstance(source, Frames):
            targets.allow(FOR_FRAMES)
            if flags.split:
                targets.split()
            targets.protect_pictures(source)
            targets.check(source)
            return
        targets.allow(FOR_SAMPLES)
        targets.protect(source.parts)
        targets.check()
        if "workbook" in targets.kinds:
            workbook.check_fits(len(source.columns), source.columns.shape[1] + RESULT_COLUMNS)
        if "h5ad" in targets.kinds:
            h5ad.check_key(flags.key_added)
            self.cells = h5ad.CellWriter(source)

    def write(self, result: "Placement") -> None:
        if self.flags.split:
            earlier = {target.name for target in self.targets if target.place.exists()}
            self.targets.split(list(_sequences(result)))
            for name in sorted(earlier - {target.name for target in self.targets}):
                result.notes.append(f"{name} is no part of this result, and was left as it was.")
        with self.targets.writing() as drafts:
            # A workbook and the report come last, so that they can say what the others dropped.
            jobs = [(path, target) for (path, _), target in zip(drafts, self.targets, strict=True)]
            for path, target in sorted(jobs, key=lambda job: job[1].kind in ("workbook", "report")):
                self._write(path, target, result)

    def _write(self, path: Path, target: Target, result: "Placement") -> None:
        if target.kind == "text":
            _outputs.write_table(path, target.kind, result.table, [])
        elif target.kind == "workbook":
            _outputs.write_table(path, target.kind, result.table, result.summary(), result.matrix())
        elif target.kind == "report":
            from skgmn.cli._report import write_order_report

            write_order_report(path, cast("Outcome", result), self.flags)
        elif target.kind == "model":
            save_reference(path, result)
            if self.flags.corrections:
                result.notes.append(f"{path.name} holds the fit alone: nothing in it is reversed or moved.")
        elif isinstance(self.source, Samples):
            self._write_cells(path, self.source, result)
        else:
            result.notes += map(in_flags, self._write_pictures(path, target, self.source, result))

    def _write_cells(self, path: Path, source: Samples, result: "Placement") -> None:
        """The file keeps a dropped row, with blank results."""
        from skgmn._analysis.annotations import annotate

        about = {"use_rep": source.place, "prepared": result.prepared.done or "nothing"}
        rows = result.rows
        if len(result.order) < len(source.places):
            rows = rows.astype({name: "Int64" for name in ("sequence", "branch") if name in rows})
        rows = rows.set_axis(input_places(result.source)).iloc[result.order]
        rows = rows.reindex(source.places).reset_index(drop=True)
        annotate(self.cells.adata, result.orderer, rows, self.flags.key_added, about)
        self.cells.adata.uns[self.flags.key_added]["reliability"] = result.reliability
        self.cells.write(path, self.flags.key_added)

    def _write_pictures(self, path: Path, target: Target, source: Frames, result: "Placement") -> list[str]:
        """Returns notes on what the output lacks. ``source`` still has the pictures that were dropped."""
        kind = target.kind
        rows = np.searchsorted(source.kept, input_places(result.source))
        order = rows[result.order if target.part is None else _sequences(result)[target.part]]
        source.scratch = path.parent
        track = partial(progress, label="writing", verbose=self.verbose, total=len(order))
        if kind == "video":
            if self.flags.fps:
                source.rate = Fraction(self.flags.fps).limit_denominator(1001)
            return video.write_video(path, source, order, result.extent, track)
        notes = []
        if kind == "folder":
            labels = np.zeros(len(source.names), int)
            labels[rows] = result.rows.get("sequence", 0)
            write_copies(path, source, order, _subfolders(labels), track)
        else:
            notes = (tiff.write_stack if kind == "stack" else nifti.write_nifti)(path, source, order, track)
        if "sound" in getattr(source, "dropped", ()):
            notes.append(f"{path.name} does not keep the sound.")
        return notes


def _sequences(result: "Placement") -> dict[str, np.ndarray]:
    """The rows of each sequence in order, by the ending of its file's name."""
    labels = np.asarray(result.rows.get("sequence", np.zeros(len(result.rows), int)))[result.order]
    digits = len(str(labels.max()))
    return {
        "strays" if label < 0 else f"{label:0{digits}}": result.order[labels == label]
        for label in dict.fromkeys(labels.tolist())
    }


def _subfolders(labels: np.ndarray) -> list[str]:
    if not labels.any():
        return [""] * len(labels)
    digits = len(str(labels.max()))
    return ["strays" if label < 0 else f"sequence_{label:0{digits}}" for label in labels]

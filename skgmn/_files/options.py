"""Which options of `skgmn.read`, and so which flags, apply to which kind of input."""

from collections.abc import Iterable

from skgmn._files.dicom import DicomFrames
from skgmn._files.samples import Samples
from skgmn._files.source import Frames

KINDS = {
    "pictures": "pictures",
    "dicom": "DICOM",
    "text": "a CSV or TSV file",
    "workbook": "a workbook",
    "array": "rows in a .npy file",
    "cells": "cells",
}

APPLIES_TO = {
    **dict.fromkeys(("names", "columns", "ignore", "transpose"), ("text", "workbook", "array")),
    **dict.fromkeys(("blanks", "missing"), ("text", "workbook", "array")),
    **dict.fromkeys(("header", "decimal"), ("text", "workbook")),
    **dict.fromkeys(("delimiter", "encoding"), ("text",)),
    "sheet": ("workbook",),
    **dict.fromkeys(("size", "skip_bad"), ("pictures", "dicom")),
    "series": ("dicom",),
    **dict.fromkeys(("use_rep", "layer"), ("cells",)),
    "prepare": ("text", "workbook", "array", "cells"),
}
"""An option that is not listed applies to all."""


def unused_options(source: Frames | Samples, given: Iterable[str]) -> dict[str, str]:
    """Those of the options ``given`` that this input cannot honour, and a complaint to follow each."""
    kind = "dicom" if isinstance(source, DicomFrames) else getattr(source, "kind", "pictures")
    return {
        name: f"does not apply to {KINDS[kind]}, as in {source.path}. Leave it out."
        for name in given
        if kind not in APPLIES_TO.get(name, KINDS)
    }

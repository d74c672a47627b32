"""What ``skgmn classify`` fits and saves: an image encoder, and a calibrated classifier of its rows."""

import dataclasses
from pathlib import Path
from typing import Any, Self

import numpy as np

from skgmn._fewshot.calibration import calibrate
from skgmn._fewshot.estimator import GMNClassifier
from skgmn._persist.archive import load, save_parts
from skgmn._vision.estimator import ImageEncoder

ANY_REJECT = 0.1
"""A fit with some share of ``reject`` keeps the left-out scores that every other share needs."""


@dataclasses.dataclass
class PhotoClassifier:
    """The examples' ``rows`` and ``labels`` are kept, so that more can join them.

    The fields' names are the keys of the saved file, and must stay.
    """

    encoder: ImageEncoder
    classifier: GMNClassifier
    rows: np.ndarray
    labels: np.ndarray
    left_out_right: np.ndarray

    @classmethod
    def fit(
        cls,
        encoder: ImageEncoder,
        rows: np.ndarray,
        labels: np.ndarray,
        queries: np.ndarray,
        **parameters: Any,
    ) -> Self:
        """Fit a `GMNClassifier` with these ``parameters``, and calibrate it beside the ``queries``."""
        n_distinct = len({(label, row.tobytes()) for label, row in zip(labels, rows, strict=True)})
        reject = ANY_REJECT if n_distinct > len(set(labels)) else None
        classifier = GMNClassifier(reject=reject, **parameters).fit(rows, labels)
        return cls(encoder, classifier, rows, labels, calibrate(classifier, rows, labels, queries))

    def save(self, path: Path) -> None:
        save_parts(vars(self), path)

    @classmethod
    def load(cls, path: Path) -> Self:
        parts = load(path)
        if not isinstance(parts, dict) or parts.keys() != {field.name for field in dataclasses.fields(cls)}:
            raise ValueError(
                f"{path} holds a {type(parts).__name__}, and no classifier from skgmn classify --save. "
                "Give such a file, or a folder of examples."
            )
        return cls(**parts)

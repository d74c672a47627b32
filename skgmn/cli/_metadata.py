"""What the pictures' own times and positions say of the order that was found without them."""

import numpy as np
import pandas as pd
from scipy.stats import kendalltau

from skgmn._files.source import Frames
from skgmn.cli._ordering import Ordering


def metadata_notes(frames: Frames, model: Ordering, used: list[str]) -> list[str]:
    """A line for each column that records an order and is not among those ``used``."""
    notes = []
    for label in frames.order_columns:
        if label not in used:
            finding = _comparison(frames, label, model)
            notes.append(
                f"The pictures have {label}, which was not used. {finding}To use it, give --times {label}."
            )
    return notes


def _comparison(frames: Frames, label: str, model: Ordering) -> str:
    """Pictures are compared within a sequence, and times only within a camera."""
    cameras = frames.columns.get("camera", "") if label == "DateTimeOriginal" else ""
    rows = pd.DataFrame({"value": frames.columns[label], "sequence": model.labels_, "camera": cameras})
    rows = rows.iloc[model.order_].dropna(subset="value")
    groups = rows[rows["sequence"] >= 0].groupby(["sequence", "camera"], dropna=False)["value"]
    counts = np.array([_pairs(values.rank().to_numpy(), model.cyclic) for _, values in groups]).reshape(-1, 2)
    if not counts.any():
        return ""
    if n_against := counts.min(axis=1).sum():
        share = n_against / counts.sum()
        amount = f"{share:.0%}" if share >= 0.01 else "under 1%"
        return f"The order found contradicts it, for {amount} of pairs. "
    return "The order found agrees with it" + ", but runs backwards" * (not counts[:, 0].any()) + ". "


def _pairs(ranks: np.ndarray, cyclic: bool) -> tuple[int, int]:
    """How many pairs rise, and how many fall. A loop is opened at its largest step."""
    if cyclic:
        ranks = np.roll(ranks, -int(np.abs(ranks - np.roll(ranks, 1)).argmax()))
    n_pairs = len(ranks) * (len(ranks) - 1) // 2
    ties = np.unique(ranks, return_counts=True)[1]
    n_untied = n_pairs - int((ties * (ties - 1) // 2).sum())
    if not n_untied:
        return 0, 0
    surplus = kendalltau(np.arange(len(ranks)), ranks)[0] * np.sqrt(float(n_pairs) * n_untied)
    n_rising = round((n_untied + surplus) / 2)
    return n_rising, n_untied - n_rising

"""Refusing a matrix that holds no distances, with the reason."""

import numpy as np
from scipy import sparse

from skgmn._common.messages import InputError
from skgmn._data.validation import Rows, row_blocks

ROUNDING = 1e-4
"""Entries that should be equal may differ by this share of the largest distance, as float32 ones do."""


def check_distances(distances: Rows, source: str, rows: np.ndarray | None = None) -> None:
    """Refuse what cannot be distances from some ``rows`` to others. ``source`` names where they came from."""
    if sparse.issparse(distances):
        raise TypeError(
            f"{source} needs every distance, and a sparse matrix leaves some out. Pass a dense one."
        )
    rows = np.arange(len(distances)) if rows is None else rows
    if not (finite := np.isfinite(distances).all(axis=1)).all():
        raise InputError(
            "{} has a distance from {} that is NaN or infinite. Many metrics are undefined for an empty or "
            "constant row: drop it, or use another metric.",
            source,
            rows[[finite.argmin()]],
        )
    least = distances.min(axis=1).astype(np.float64)
    if least.min() < -ROUNDING * float(distances.max()):
        raise ValueError(
            f"Negative values in data: {source} has a distance of {least.min():g} from row "
            f"{rows[least.argmin()]}. Turn similarities or correlations into distances, as 1 - r does."
        )


def check_square(distances: Rows, source: str, rows: np.ndarray | None = None) -> None:
    """Refuse what cannot be the distances among some ``rows``."""
    n, width = distances.shape
    if n != width:
        raise ValueError(
            f"{source} needs a square matrix of distances in fit, but X has shape ({n}, {width}). "
            "For rows of features, name the metric itself."
        )
    check_distances(distances, source, rows)
    rows = np.arange(n) if rows is None else rows
    slack = ROUNDING * float(distances.max())
    if distances[i := distances.diagonal().argmax(), i] > slack and n > 1:
        raise ValueError(
            f"{source} puts row {rows[i]} at a distance of {distances[i, i]:g} from itself, not 0. Turn "
            "similarities into distances, as 1 - s does."
        )
    if pair := asymmetric_pair(distances, slack):
        i, j = pair
        raise InputError(
            "{} is not symmetric: it has {:g} from {} to {}, and {:g} back. "
            "Use the mean of the two, or their sum if one triangle is empty.",
            source,
            distances[i, j],
            rows[[i]],
            rows[[j]],
            distances[j, i],
        )


def asymmetric_pair(square: np.ndarray, slack: float) -> tuple[int, int] | None:
    """The first entry that differs from its mirror image by more than ``slack``."""
    for block in row_blocks(*square.shape):
        differs = np.abs(square[block].astype(np.float64) - square[:, block].T) > slack
        if differs.any():
            i, j = np.argwhere(differs)[0]
            return block.start + int(i), int(j)
    return None

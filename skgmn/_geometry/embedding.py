"""Coordinates that reproduce distances: classical scaling, which places later rows as it does the first."""

import dataclasses

import numpy as np
from scipy import linalg

LANDMARKS = 2000
"""The most rows whose distances are decomposed. That takes seconds, and grows with the cube."""

MOST_AXES = 512
"""As many as any method reads."""

WEAKEST = 1e-12
"""Axes with less than this share of the first one's variance are rounding."""

CURVED = 0.01
"""Distances fit no flat space if more than this share of their spectrum is negative."""


@dataclasses.dataclass
class Embedding:
    """A row with some distances to the landmarks lies at ``(distances**power - offsets) @ axes``."""

    power: int
    offsets: np.ndarray
    axes: np.ndarray

    def project(self, distances: np.ndarray) -> np.ndarray:
        """The (n, k) coordinates of rows with these (n, landmarks) distances."""
        return (distances.astype(np.float64) ** self.power - self.offsets) @ self.axes


def embed_distances(distances: np.ndarray) -> Embedding:
    """Reproduce the landmarks' distances or, where no flat space holds those, their square roots.

    The roots rank pairs alike, and those of cosine, Jaccard and city-block distances are Euclidean.
    """
    embedding, negative = classical_scaling(distances, 2)
    return embedding if negative <= CURVED else classical_scaling(distances, 1)[0]


def classical_scaling(distances: np.ndarray, power: int) -> tuple[Embedding, float]:
    """Take ``distances**power`` for squared lengths. Also gives the negative share of their spectrum."""
    squares = distances.astype(np.float64) ** power
    offsets = squares.mean(axis=0)
    gram = (offsets + offsets[:, None] - offsets.mean() - (squares + squares.T) / 2) / 2
    values, vectors = linalg.eigh(gram, driver="evd", check_finite=False)
    if values[-1] <= 0:  # the landmarks coincide
        return Embedding(power, offsets, np.zeros((len(squares), 1))), 0.0
    negative = float(-values[values < 0].sum() / np.abs(values).sum())
    # Rounded distances add as many false axes with a positive variance as with a negative one.
    floor = max(WEAKEST * values[-1], -2 * values[0] if negative <= CURVED / 10 else 0)
    kept = np.flatnonzero(values > floor)[::-1][:MOST_AXES]
    axes = vectors[:, kept] - vectors[:, kept].mean(axis=0)
    axes *= np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(len(kept))])
    return Embedding(power, offsets, axes / (-2 * np.sqrt(values[kept]))), negative

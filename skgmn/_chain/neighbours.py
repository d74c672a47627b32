"""Each row's nearest rows."""

import numpy as np
from sklearn.neighbors import NearestNeighbors


def nearest_rows(points: np.ndarray, k: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The indices and distances, both ``(n, min(k, n - 1))``, of each row's nearest others, nearest first."""
    n, k = len(points), min(k, len(points) - 1)
    if k < 1:
        return np.empty((n, 0), np.int32), np.empty((n, 0), np.float32)
    distances, indices = NearestNeighbors(n_neighbors=k).fit(points).kneighbors()
    return indices.astype(np.int32), distances.astype(np.float32)

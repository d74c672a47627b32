"""Copies that only their files give away. Once shrunk, a preview is as sharp as its original."""

from typing import NamedTuple

import numpy as np
from sklearn.metrics import euclidean_distances

from skgmn._files.pixels import conformed, shrunk
from skgmn._files.source import Frames

MOST_COMPARED = 3000
"""All pairs of pictures are compared."""

SIDE = 24
"""At the area of this squared, little is left of what resizing and saving again do to a picture."""

LARGER = 1.3
"""A better version has this many times the pixels or, with as many pixels, this many times the bytes."""

CLOSE = 0.3
"""A copy lies within this share of a step from its original. A clip's first step is half of its first two."""

MOST_VERSIONS = 4
"""A picture's neighbour of this rank is another picture, and so at least a step away."""


class Versions(NamedTuple):
    """What the files say of each picture."""

    areas: np.ndarray
    originals: np.ndarray
    """The picture of which it is a smaller version, or else its own number."""

    @classmethod
    def of(cls, frames: Frames, pictures: np.ndarray) -> "Versions":
        """``pictures`` are the ``frames``, shrunk."""
        areas = frames.shapes[:, :2].prod(axis=1)
        rows = np.arange(len(areas))
        if not MOST_VERSIONS < len(rows) <= MOST_COMPARED:
            return cls(areas, rows)
        n_bytes = frames.n_bytes
        n_bytes = areas if n_bytes is None else n_bytes
        is_lighter = (areas[:, None] == areas) & (LARGER * n_bytes[:, None] < n_bytes)
        is_lesser = is_lighter | (LARGER * areas[:, None] < areas)
        if not is_lesser.any():
            return cls(areas, rows)
        is_copy = is_lesser & _are_close(pictures, is_peer=~(is_lesser | is_lesser.T))
        ranks = np.lexsort((n_bytes, areas)).argsort()
        originals = np.where(is_copy.any(axis=1), np.where(is_copy, ranks, -1).argmax(axis=1), rows)
        while (originals != originals[originals]).any():
            originals = originals[originals]
        return cls(areas, originals)

    def duplicate_of(self, found: np.ndarray) -> np.ndarray:
        """The orderer's ``duplicate_of_``, with the largest picture of each set of copies as its best."""
        rows = np.arange(len(found))
        sets = best_versions(found)
        ranked = np.lexsort((found >= 0, self.originals != rows, -self.areas))
        labels, firsts = np.unique(sets[ranked], return_index=True)
        best = ranked[firsts][np.searchsorted(labels, sets)]
        return np.where(best == rows, -1, best)


def best_versions(duplicate_of: np.ndarray) -> np.ndarray:
    """For each row, the one that it is a copy of, or else itself."""
    return np.where(duplicate_of < 0, np.arange(len(duplicate_of)), duplicate_of)


def _are_close(pictures: np.ndarray, is_peer: np.ndarray) -> np.ndarray:
    """Whether two pictures are far nearer to each other than either is to others of its own size."""
    shape = shrunk((pictures.shape[1], pictures.shape[2], 1), SIDE)
    greys = (np.atleast_3d(picture).mean(axis=2) for picture in pictures)
    coarse = np.array([conformed(grey, shape, "").ravel() for grey in greys], float)
    distinct, owners = np.unique(coarse, axis=0, return_inverse=True)
    distances = euclidean_distances(distinct - distinct.mean(axis=0))[np.ix_(owners, owners)]
    to_peers = distances.min(axis=1, where=is_peer & (distances > 0), initial=np.inf)
    steps = np.minimum(to_peers, np.partition(distances, MOST_VERSIONS, axis=1)[:, MOST_VERSIONS])
    return distances < CLOSE * np.minimum(steps[:, None], steps)

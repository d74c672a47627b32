"""Lengths, directions and steps of points."""

import numpy as np

TINY = 1e-30


def typical(lengths: np.ndarray) -> float:
    """The median of the lengths that are not zero; 1 if all are."""
    lengths = lengths[lengths > 0]
    return float(np.median(lengths)) if len(lengths) else 1.0


def steps(points: np.ndarray, order: np.ndarray, cyclic: bool) -> np.ndarray:
    """The step along each link of ``order``."""
    return np.diff(points[np.r_[order, order[:1]] if cyclic else order], axis=0)


def unit(vectors: np.ndarray) -> np.ndarray:
    """Rows scaled to length one. Zero rows stay zero."""
    return vectors / np.sqrt(np.einsum("ij,ij->i", vectors, vectors) + TINY)[:, None]

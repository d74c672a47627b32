"""How alike the times of two rows are expected to be: the covariances of the Gaussian processes on time."""

import numpy as np
from sklearn.metrics import euclidean_distances

from skgmn._common.topology import Topology
from skgmn._geometry.vectors import TINY

REACH = 0.3
"""The share of an order over which its errors are alike: a wrong fold or cut displaces whole stretches."""


def by_place(these: np.ndarray, those: np.ndarray, topology: Topology) -> np.ndarray:
    """A Matérn kernel between places from 0 to 1."""
    apart = np.abs(topology.encode(these)[:, None] - topology.encode(those)) * np.sqrt(3) / REACH
    apart /= np.pi**topology.closed  # a loop's diameter is to count as a line's length would
    return (1 + apart) * np.exp(-apart)


def by_likeness(points: np.ndarray) -> np.ndarray:
    """A Gaussian kernel as wide as the typical distance among the points."""
    squares = euclidean_distances(points, squared=True)
    return np.exp(-squares / (squares.mean() + TINY))


def standardised(kernel: np.ndarray) -> np.ndarray:
    """The covariance of functions with their mean removed, scaled to a mean variance of 1."""
    kernel = kernel - kernel.mean(axis=0) - kernel.mean(axis=1)[:, None] + kernel.mean()
    return kernel / (kernel.diagonal().mean() + TINY)

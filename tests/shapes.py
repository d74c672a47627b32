"""Small shuffled trajectories, with their true times."""

import numpy as np


def helix(n=60, seed=0, noise=0.0, rise=1.0):
    rng = np.random.default_rng(seed)
    t = rng.permutation(n)
    angle = 10 * t / n
    return np.c_[np.cos(angle), np.sin(angle), rise * angle / 4] + rng.normal(0, noise, (n, 3)), t


def ring(n=40, seed=0):
    t = np.random.default_rng(seed).permutation(n)
    angle = 2 * np.pi * t / n
    return np.c_[np.cos(angle), 2 * np.sin(angle), 0.3 * np.sin(2 * angle + 1)], t


def snapshots(n=150, seed=0, noise=0.25):
    rng = np.random.default_rng(seed)
    t = rng.random(n)
    return np.cos(np.outer(t, np.linspace(1, 5, 20)) + np.arange(20)) + rng.normal(0, noise, (n, 20)), t


def strokes(n_sequences, n=16, seed=0):
    """Pen strokes that cross themselves, each a little different."""
    rng = np.random.default_rng(seed)
    t, sequences = np.tile(np.arange(n), n_sequences), np.repeat(np.arange(n_sequences), n)
    u = 3.2 * t / (n - 1) - 1.6 + rng.normal(0, 0.03, n_sequences)[sequences]
    X = np.c_[u**2, u**3 - u] * rng.normal(1, 0.05, (n_sequences, 2))[sequences]
    rows = rng.permutation(len(X))
    return X[rows], t[rows], sequences[rows]


def fork(n, noise=0.05, seed=0, parents=(-1, 0, 0), n_columns=12):
    """Snapshots of straight branches of length 1, at right angles: the rows, their times and branches."""
    rng, ends = np.random.default_rng(seed), np.eye(len(parents), n_columns)
    for child, parent in enumerate(parents[1:], 1):
        ends[child] += ends[parent]
    branch, left = np.arange(n) % len(parents), rng.random(n)
    X = ends[branch] - left[:, None] * np.eye(n_columns)[branch]
    return X + rng.normal(0, noise, X.shape), X.sum(axis=1), branch


def pan(n=10, seed=0, step=32):
    """Photos of a wall of overlapping tiles, a step apart, each with its own height and exposure."""
    rng = np.random.default_rng(seed)
    wall = np.full((70, 64 + n * step), 0.5)
    for _ in range(wall.size // 12):
        (top, left), (height, width) = rng.integers(wall.shape), rng.integers(3, 10, 2)
        wall[top : top + height, left : left + width] = rng.random()
    t = rng.permutation(n)
    photos = [
        wall[top : top + 56, i * step :][:, :64] for i, top in zip(t, rng.integers(14, size=n), strict=True)
    ]
    return np.array(photos) * rng.uniform(0.6, 1, (n, 1, 1)), t

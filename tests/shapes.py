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

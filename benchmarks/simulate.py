"""Simulated ordering problems of many kinds. Problem ``seed`` of a kind is always the same."""

import numpy as np
from scipy import ndimage, signal, special

from suite import Case, unimodal_table

FRESH = 10_000
"""Problems from this seed on take no part in any choice."""

SPACINGS = ("even", "random", "bunched", "gapped")
SHAPES = ("line", "arc", "s-curve", "spiral", "helix", "random walk", "smooth path", "genes", "0/1 table")


def _log_uniform(rng, low, high, size=None):
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def draw_times(spacing, n, rng):
    """``n`` ascending times from 0 to 1."""
    if spacing == "even":
        times = np.arange(n, dtype=float)
    elif spacing == "random":
        times = rng.random(n)
    elif spacing == "bunched":
        times = rng.beta(*rng.permutation([rng.uniform(0.5, 1), rng.uniform(0.5, 3)]), n)
    else:
        times = rng.random(n)
        times += (times[:, None] > rng.uniform(0.2, 0.8, 2)) @ rng.uniform(0, 0.25, 2)
    return (np.sort(times) - times.min()) / np.ptp(times)


def _waves(times, width, fastest, rng):
    speeds, phases = rng.uniform(1, fastest, (2, width)), rng.uniform(0, 7, (2, width))
    return np.sin(times[:, None, None] * speeds + phases).sum(axis=1)


def _genes(times, width, rng):
    offsets = (times[:, None] - rng.random(width)) / rng.uniform(0.05, 0.3, width)
    return np.where(rng.random(width) < 0.5, np.tanh(offsets) / 2, np.exp(-(offsets**2) / 2))


def _turned(X, width, rng):
    """``X`` in a random subspace of at least ``width`` columns."""
    return X @ np.linalg.qr(rng.normal(size=(max(width, X.shape[1]), X.shape[1])))[0].T


def shape_problem(seed):
    """A plain shape: 15 to 200 rows, 3 to 200 columns, any spacing of times, no noise to heavy."""
    rng = np.random.default_rng([1, seed])
    shape, spacing = SHAPES[seed % len(SHAPES)], rng.choice(SPACINGS)
    n, width = int(_log_uniform(rng, 15, 201)), int(_log_uniform(rng, 3, 201))
    t, noise = draw_times(spacing, n, rng), (rng.random() > 0.2) * _log_uniform(rng, 0.01, 1)
    if shape == "0/1 table":
        lives = np.abs(t[:, None] - rng.random(max(width, 10))) < rng.uniform(0.05, 0.3, max(width, 10))
        X = lives & (rng.random(lives.shape) > noise / 2)
        return Case(f"{shape}, {spacing}, {seed}", "shapes", 1.0 * X[X.any(axis=1)], t[X.any(axis=1)])
    turn = rng.uniform(0.6, 1.1)
    arc, bend, coil = 4.7 * turn * t, 9.4 * turn * (t - 0.5), 12.5 * turn * t
    X = {
        "line": lambda: t[:, None],
        "arc": lambda: np.c_[np.cos(arc), np.sin(arc)],
        "s-curve": lambda: np.c_[np.sin(bend), np.sign(bend) * (np.cos(bend) - 1)],
        "spiral": lambda: (coil + rng.uniform(2, 7))[:, None] * np.c_[np.cos(coil), np.sin(coil)],
        "helix": lambda: np.c_[np.cos(coil), np.sin(coil), coil * rng.uniform(0.15, 0.6)],
        "random walk": lambda: (rng.normal(size=(n, width)) * np.diff(t, prepend=0)[:, None] ** 0.5).cumsum(
            0
        ),
        "smooth path": lambda: _waves(t, width, rng.uniform(3, 15), rng),
        "genes": lambda: _genes(t, width, rng),
    }[shape]()
    spread = np.sqrt(X.var(axis=0).sum())
    X = X if X.shape[1] == width else _turned(X, width, rng)
    X = X + rng.normal(size=X.shape) * noise * spread / 2 / X.shape[1] ** 0.25
    return Case(f"{shape}, {spacing}, {seed}", "shapes", X, t)


def motion_problem(seed):
    """Sensors: slow and fast random processes, mixed, with repeats, pauses, switches and noise."""
    rng = np.random.default_rng([2, seed])
    n, width = int(_log_uniform(rng, 40, 300)), int(_log_uniform(rng, 3, 80))
    k = int(width * rng.uniform(1, 2))
    memories = np.exp(-1 / (_log_uniform(rng, 1.5, 15) * _log_uniform(rng, 1, _log_uniform(rng, 2, 100), k)))
    smoothing = rng.choice([0, 0.5, 0.85])
    kicks = rng.normal(size=(k, 3 * n)) * np.exp(
        _waves(np.arange(3 * n) / n, 1, 40, rng).T * rng.uniform(0, 0.7)
    )
    poles = [np.poly([memory, smoothing * memory]) for memory in memories]
    sources = np.array([signal.lfilter([1], a, kick)[-n:] for a, kick in zip(poles, kicks, strict=True)]).T
    sources /= sources.std(axis=0)
    if rng.random() < 0.4:
        phase = np.cumsum(1 + 0.1 * rng.normal(size=n)) * 2 * np.pi / rng.uniform(8, 50)
        sources[:, : 1 + k // 3] += 3 * np.sin(
            phase[:, None] * rng.integers(1, 4, 1 + k // 3) + rng.uniform(0, 7, 1 + k // 3)
        )
    X = sources * np.arange(1, k + 1) ** -rng.uniform(0, 1.2) @ rng.normal(size=(k, width))
    if rng.random() < 0.2:
        X[:, 0] = np.arange(n) > n * rng.uniform(0.2, 0.8)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    step = np.median(np.abs(np.diff(X, axis=0)))
    X += rng.normal(size=X.shape) * step * _log_uniform(rng, 0.02, 1.5) * rng.lognormal(0, 0.5, width)
    return Case(f"sensors, {seed}", "motion", X, np.arange(n))


def snapshot_problem(seed):
    """Cells or samples: programmes along time, under nuisance factors, stages, batches and a fork."""
    rng = np.random.default_rng([3, seed])
    n, width = int(_log_uniform(rng, 20, 300)), int(_log_uniform(rng, 10, 300))
    if seed % 5 == 0:
        return unimodal_table(n, max(width, 20), _log_uniform(rng, 0.05, 0.5), seed % 10 == 0, 10**6 + seed)
    t = draw_times(rng.choice(SPACINGS), n, rng)
    if rng.random() < 0.3:
        stages = rng.integers(3, 9)
        t = np.sort(np.rint(t * stages) / stages + rng.normal(0, 0.2 / stages, n))
    X = _genes(t, width, rng) if rng.random() < 0.7 else _waves(t, width, rng.uniform(3, 12), rng)
    X = X / X.std(axis=0).mean() * rng.lognormal(0, 0.5, width)
    if rng.random() < 0.25:
        X += np.outer((t - rng.uniform(0.3, 0.7)).clip(0) * rng.choice([-3, 3], n), rng.normal(size=width))
    factors = rng.standard_t(5, (n, 8)) * _log_uniform(rng, 0.05, 1.5) / np.arange(1, 9)
    if rng.random() < 0.3:
        factors = factors + rng.normal(size=(5, 8))[rng.integers(5, size=n)] * factors.std(axis=0)
    X += factors @ rng.normal(size=(8, width))
    X += rng.normal(size=X.shape) * _log_uniform(rng, 0.1, 1.5) * width**0.25 * rng.lognormal(0, 0.2, (n, 1))
    return Case(f"snapshots, {seed}", "noisy", X, t)


def plane_problem(seed):
    """A curve in two or three columns, where even a path through noise seldom turns back on itself."""
    rng = np.random.default_rng([5, seed])
    n, width = int(_log_uniform(rng, 30, 400)), 2 + (seed % 3 == 0)
    t = draw_times(rng.choice(SPACINGS), n, rng)
    X = _waves(t, width, rng.uniform(3, 12), rng)
    return Case(f"plane, {seed}", "shapes", X + rng.normal(size=X.shape) * _log_uniform(rng, 0.005, 0.5), t)


def crossing_problem(seed):
    """A clean, evenly timed stroke in two or three columns, which crosses itself."""
    rng = np.random.default_rng([6, seed])
    n = int(_log_uniform(rng, 16, 200))
    t = np.linspace(0, 1, n)
    X = _waves(t, 2 + (seed % 3 == 0), n * rng.uniform(0.15, 0.4), rng)
    return Case(
        f"crossing, {seed}", "shapes", X + rng.normal(size=X.shape) * _log_uniform(rng, 0.001, 0.03), t
    )


def volume_problem(seed):
    """Slices through a rounded body with texture inside, more or less symmetric, and blank at both ends."""
    rng = np.random.default_rng([7, seed])
    shape = (int(_log_uniform(rng, 50, 200)), 20, 20)
    grain = (rng.uniform(1.5, 5), 1.2, 1.2)
    texture = ndimage.gaussian_filter(rng.normal(size=shape), grain)
    texture += rng.uniform(0, 0.9) * texture[::-1]
    axes = np.meshgrid(*(np.linspace(-1, 1, side) for side in shape), indexing="ij")
    depth = 1 - sum((axis / rng.uniform(0.9, 1.05)) ** 2 for axis in axes)
    X = special.expit(depth * rng.uniform(8, 20)) * (1 + rng.uniform(0.2, 0.5) * texture / texture.std())
    X += rng.normal(size=shape) * _log_uniform(rng, 0.001, 0.01)
    return Case(f"volume, {seed}", "frames", X.reshape(len(X), -1), np.arange(len(X)))


def orderless_problem(seed):
    """Independent rows."""
    rng = np.random.default_rng([4, seed])
    n, width = int(_log_uniform(rng, 15, 300)), int(_log_uniform(rng, 2, 200))
    X = (rng.normal, rng.uniform, rng.exponential)[seed % 3](size=(n, width))
    return Case(f"independent, {seed}", "none", X, np.arange(n))


KINDS = {
    "shapes": shape_problem,
    "motion": motion_problem,
    "snapshots": snapshot_problem,
    "none": orderless_problem,
    "plane": plane_problem,
    "crossing": crossing_problem,
    "volumes": volume_problem,
}

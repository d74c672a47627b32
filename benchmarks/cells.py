"""Simulated cells on a line or a tree, whose true times and branches are known."""

import numpy as np
from sklearn.utils import Bunch

from skgmn._ordering.branches import ancestry

STEPS = 20
"""Straight pieces in a branch."""

KINDS = {"plain": 0.35, "nuisance": 0.25, "logged": 0.3, "counts": 0.1}
"""How the cells are measured, and how often. All but the first add two factors that ignore time."""


def simulate_cells(seed, n_tips=None, n_cells=None, kind=None, n_columns=None):
    """A random tree of 2 to 6 tips and 80 to 5,000 cells, unless told otherwise.

    Branches bend, are about 1 long and differ in density. In three sets of ten the cells come in stages. The
    noise is 0.03 to 0.15 in each column. ``start`` marks the first cell, or the first 2% or 5%.
    """
    rng = np.random.default_rng(seed)
    parents, tips = _branching(n_tips or rng.integers(2, 7), rng)
    m = len(parents)
    n = n_cells or max(int(_log_uniform(80, 5000, rng)), 30 * m)
    lengths = rng.uniform(0.6, 1.4, m) * (rng.uniform(1, 3) if m == 1 else 1)
    if m > 1 and rng.random() < 0.15:  # the tree grows both ways from its root
        lengths[0] = 0.1
    paths, births = _paths(parents, lengths, int(rng.choice([3, 6, 12, 30])), rng)

    shares = lengths * np.exp(rng.normal(size=m) * rng.choice([0, 0.3, 0.6]))
    branch = np.r_[np.repeat(np.arange(m), 12), rng.choice(m, n - 12 * m, p=shares / shares.sum())]
    along = blurred = rng.beta(*np.exp(rng.uniform(-0.5, 0.5, (2, m)) * rng.integers(2))[:, branch])
    if rng.random() < 0.3:
        n_stages = rng.integers(2, 5) * (2 if m == 1 else 1)
        along = np.ceil(along * n_stages) / n_stages
        blurred = np.clip(along + rng.normal(size=n) * 0.2 / n_stages, 0, 1)
    piece = np.minimum((blurred * STEPS).astype(int), STEPS - 1)
    share = (blurred * STEPS - piece)[:, None]
    states = (1 - share) * paths[branch, piece] + share * paths[branch, piece + 1]

    noise, kind = _log_uniform(0.03, 0.15, rng), kind or str(rng.choice(list(KINDS), p=list(KINDS.values())))
    X, t = _measure(states, noise, kind, n_columns, rng), births[branch] + along * lengths[branch]
    start = t <= np.quantile(t, rng.choice([0, 0.02, 0.05]), method="lower")
    fate = _fates(branch, parents, ancestry(np.array(parents)), rng)
    return Bunch(X=X, t=t, branch=branch, tips=tips, fate=fate, start=start, kind=kind, noise=noise)


def simulate_sites(seed):
    """A line that is sampled at two to four sites, each with an offset of its own: a false tree."""
    cells = simulate_cells(seed, 1, 150 * (2 + seed % 3), "nuisance", 50)
    rng = np.random.default_rng([seed, 1])
    offsets = _programmes(rng.integers(2, 5), cells.X.shape[1], rng) * rng.uniform(0.2, 0.8)
    cells.X += offsets[rng.integers(len(offsets), size=len(cells.t))]
    return cells


def simulate_types(seed, n_tips=None):
    """A lineage of cell types as an atlas has them: uneven in number, more often mature than on the way.

    Each type turns on genes of its own, varies in a way of its own, and may lean towards its next type.
    ``t`` is a type's depth, ``branch`` its number, and ``fate`` the tip that each cell goes on to reach.
    """
    rng = np.random.default_rng(seed)
    parents, tips = _with_stages(*_branching(n_tips or rng.integers(2, 8), rng), rng)
    m = len(parents)
    n = max(int(_log_uniform(150, 1200, rng)), 14 * m)
    ways = 1.0 * ancestry(np.array(parents))
    shares = np.exp(0.8 * rng.normal(size=m))
    kind = np.r_[np.repeat(np.arange(m), 8), rng.choice(m, n - 8 * m, p=shares / shares.sum())]
    fate = _fates(kind, parents, ways, rng)

    along = rng.beta(rng.choice([1, 2, 5, 15]), 1, n)
    ahead = ways[fate] * (np.array(parents) == kind[:, None])
    active = (
        ways[kind] + (along - 1)[:, None] * np.eye(m)[kind] + rng.choice([0, 0.2]) * along[:, None] * ahead
    )
    n_genes = int(rng.choice([30, 100, 400]))
    programmes = _programmes(m, n_genes, rng)
    programmes[1:] -= rng.uniform(0, 0.6, (m - 1, 1)) * programmes[parents[1:]]  # the parent's genes fade
    X = active @ (programmes * np.exp(0.35 * rng.normal(size=(m, 1))))
    X += rng.uniform(0.05, 0.25) * rng.normal(size=(n, 1)) * _programmes(m, n_genes, rng)[kind]
    X += rng.uniform(0.03, 0.25, 3) * rng.normal(size=(n, 3)) @ _programmes(3, n_genes, rng)

    rates = np.exp(0.55 * np.sqrt(n_genes) * np.tanh(X * 4) / 4 + rng.normal(size=n_genes))
    depths = _log_uniform(400, 4000, rng) * np.exp(0.35 * rng.normal(size=(n, 1)))
    counts = rng.poisson(rates * depths / rates.sum(axis=1, keepdims=True) * rng.gamma(4, 1 / 4, rates.shape))
    totals = counts.sum(axis=1, keepdims=True)
    X = np.log1p(counts / totals * np.median(totals)).astype(np.float32)
    t = ways.sum(axis=1)[kind] - 1
    return Bunch(X=X, t=t, branch=kind, tips=tips, fate=fate, start=t == 0, kind="types")


def _with_stages(parents, tips, rng):
    """The same tree, with a second type on some branches."""
    staged = []
    last = {-1: -1}
    for branch, parent in enumerate(parents):
        staged.append(last[parent])
        if rng.random() < 0.3 or len(parents) == 1:
            staged.append(len(staged) - 1)
        last[branch] = len(staged) - 1
    return staged, [last[tip] for tip in tips]


def _fates(kind, parents, ways, rng):
    """The tip that each cell reaches. At each fork it goes each way in proportion to the cells beyond."""
    beyond = ways[kind].sum(axis=0)
    fate = kind.copy()
    for parent in np.unique(parents[1:]):
        children = np.flatnonzero(np.array(parents) == parent)
        here = fate == parent
        fate[here] = rng.choice(children, here.sum(), p=beyond[children] / beyond[children].sum())
    return fate


def _programmes(m, n_genes, rng):
    """Directions of length 1, in each of which a few genes change most."""
    programmes = rng.laplace(size=(m, n_genes))
    return programmes / np.linalg.norm(programmes, axis=1, keepdims=True)


def _log_uniform(low, high, rng):
    return np.exp(rng.uniform(np.log(low), np.log(high)))


def _branching(n_tips, rng):
    parents, tips = [-1], [0]
    while len(tips) < n_tips:
        fork = tips.pop(rng.integers(len(tips)))
        for _ in range(3 if len(tips) + 3 <= n_tips and rng.random() < 0.15 else 2):
            tips.append(len(parents))
            parents.append(fork)
    return parents, tips


def _paths(parents, lengths, k, rng):
    """Each branch's corners in ``k`` dimensions, and the time at which it begins. None runs into another."""
    grid, paths, births, headings = np.linspace(0, 1, STEPS + 1), [], [], []
    for parent, length in zip(parents, lengths, strict=True):
        for _ in range(100):
            heading, bend = rng.normal(size=(2, k)) / np.sqrt(k)
            heading += 0 if parent < 0 else headings[parent] / 2
            steps = heading + np.outer(grid[1:] - 0.5, bend) * rng.uniform(0, 3 if len(parents) > 1 else 6)
            steps /= np.linalg.norm(steps, axis=1, keepdims=True)
            path = np.r_[np.zeros((1, k)), steps.cumsum(axis=0)] * length / STEPS
            if parent < 0:
                break
            path += paths[parent][-1]
            room = np.linalg.norm(path[1:, None] - np.concatenate(paths), axis=2).min(axis=1)
            if (room > 0.7 * grid[1:] * length).all():
                break
        paths.append(path)
        headings.append(steps[-1])
        births.append(0 if parent < 0 else births[parent] + lengths[parent])
    return np.array(paths), np.array(births)


def _measure(states, noise, kind, d, rng):
    (n, k), counted = states.shape, kind in ("logged", "counts")
    d = max(k, d or int(rng.choice([100, 400] if counted else [3, 10, 50, 200])))
    X = states @ np.linalg.qr(rng.normal(size=(d, k)))[0].T
    if kind != "plain" and d >= 10:
        X += rng.normal(size=(n, 2)) * rng.uniform(0.05, 0.2, 2) @ rng.normal(size=(2, d)) / np.sqrt(d)
    if not counted:
        X += noise * rng.normal(size=(n, d)) * np.exp(rng.normal(size=(n, 1)) * rng.choice([0, 0.25]))
        return X.astype(np.float32)
    rates = np.exp(0.8 * np.sqrt(d) * X + rng.normal(size=d))
    rates *= (4 / noise**2 * np.exp(0.35 * rng.normal(size=n)) / rates.sum(axis=1))[:, None]
    counts = rng.poisson(rates * rng.gamma(4, 1 / 4, rates.shape))
    counts *= rng.random(rates.shape) > rng.uniform(0, 0.4) * np.exp(-rates / 5)  # dropout
    totals = counts.sum(axis=1, keepdims=True)
    return (np.log1p(counts / totals * np.median(totals)) if kind == "logged" else counts).astype(np.float32)

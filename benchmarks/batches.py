"""Batches and clocks: on real sets beside centring by hand, and on simulations with known stretches of time.

    python benchmarks/batches.py real clocks simulated [--data FOLDER]

The real sets are in two halves, by the SHA-256 of their names. Numbers were fitted on `SEEN` alone,
though failures on the other half prompted two rules: see docs/benchmarks/batches.md.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
from scipy.interpolate import CubicSpline
from sklearn.decomposition import PCA
from sklearn.utils import Bunch

from skgmn import GenerativeMarkovOrderer
from skgmn._common.topology import LOOP
from skgmn.metrics import kendall_score
from suite import DATA, show

SEEN = {
    "batch_child_gut_countries",
    "batch_fission_strains",
    "batch_pregnancy_subjects",
    "batch_rnamix_protocols",
    "clock_lake_plankton",
    "clock_liver_diet",
}

DESIGNS = {
    "same stretch": [(0, 1), (0, 1)],
    "one stops at 40%": [(0, 1), (0, 0.4)],
    "staggered": [(0, 0.5), (0.25, 0.75), (0.5, 1)],
    "stages": [(0, 0.33), (0.33, 0.67), (0.67, 1)],
}

NOISES = (0.2, 0.5, 0.8, 1.1)
"""In each of 80 columns, over the spread of its signal."""


def load(pattern, folder):
    for path in sorted(Path(folder, "order").glob(pattern)):
        with np.load(path) as file:
            rows = np.random.default_rng(1).permutation(len(file["t"]))
            columns = {name: file[name][rows] for name in ("X", "t", "batch")}
            yield Bunch(**dict(file) | columns | {"X": columns["X"].astype(float)}, name=path.stem)


def fit(X, batches=None, **parameters):
    with warnings.catch_warnings(action="ignore"):
        return GenerativeMarkovOrderer(random_state=0, **parameters).fit(X, batches=batches)


def centred(X, batches):
    labels, codes = np.unique(batches, return_inverse=True)
    return X - np.array([X[batches == label].mean(axis=0) for label in labels])[codes]


def with_means(lines):
    halves = {"seen": [line for line in lines if line[0] in SEEN]}
    halves["others"] = [line for line in lines if line[0] not in SEEN]
    return lines + [[name, *np.mean([line[1:] for line in half], axis=0)] for name, half in halves.items()]


def real(folder):
    lines = []
    for one in load("batch_*.npz", folder):
        cyclic = bool(one.cyclic)
        models = [fit(one.X, one.batch, cyclic=cyclic), fit(centred(one.X, one.batch), cyclic=cyclic)]
        taus = [kendall_score(one.t, order=model.order_, cyclic=cyclic) for model in models]
        lines.append([one.name, *taus, models[0].reliability_])
    show("Batches", ["set", "τ", "centred by hand", "reliability_"], with_means(lines))


def hours_off(phases, truth):
    """In twenty-fourths of the period, at the best turn and direction."""
    turns = np.arange(200)[:, None] / 200
    return min(24 * LOOP.apart(way * phases + turns - truth).mean(axis=1).min() for way in (1, -1))


def clocks(folder):
    lines = []
    for one in load("clock_*.npz", folder):
        model = fit(one.X, one.batch, period=float(one.period))
        first, second = PCA(2, whiten=True, random_state=0).fit_transform(centred(one.X, one.batch)).T
        guesses = (model.progress_, model.position_, LOOP.decode(first + 1j * second))
        lines.append([one.name, *(hours_off(guess, one.t / one.period) for guess in guesses)])
    show("Hours off, with no times", ["set", "progress_", "position_", "two components"], with_means(lines))


def simulate(stretches, noise, rng):
    """A smooth random route that is run at an even pace, and an offset as large as it for each batch."""
    route = CubicSpline(np.linspace(0, 1, 4), rng.normal(size=(4, 80)).cumsum(axis=0))(np.linspace(0, 1, 500))
    route = (route - route.mean(axis=0)) / np.sqrt(route.var(axis=0).mean())
    lengths = np.r_[0, np.linalg.norm(np.diff(route, axis=0), axis=1).cumsum()]
    t = np.concatenate([rng.uniform(*stretch, 80) for stretch in stretches])
    batches = np.repeat(np.arange(len(stretches)), 80)
    X = route[np.searchsorted(lengths / lengths[-1], t)] + rng.normal(0, noise, (len(t), 80))
    return X + rng.normal(size=(len(stretches), 80))[batches], t, batches


def simulated(folder):
    lines = []
    for number, (design, stretches) in enumerate(DESIGNS.items()):
        runs = []
        for noise in NOISES:
            X, t, batches = simulate(stretches, noise, np.random.default_rng([number, int(10 * noise)]))
            model = fit(X, batches)
            tau, by_hand = (kendall_score(t, order=one.order_) for one in (model, fit(centred(X, batches))))
            error = min(np.abs(way - t).mean() for way in (model.progress_, 1 - model.progress_))
            runs.append([tau, by_hand, error, model.reliability_, tau < 0.7 <= 0.8 <= model.reliability_])
        lines.append([design, *np.mean(runs, axis=0)])
    show("Simulated", ["design", "τ", "centred by hand", "error of progress_", "rated", "misled"], lines)


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (real, clocks, simulated)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="+", choices=jobs)
    parser.add_argument("--data", default=DATA)
    options = parser.parse_args()
    for name in options.jobs:
        jobs[name](options.data)

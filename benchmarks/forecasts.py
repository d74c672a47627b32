"""Forecasts and samples of real sequences.

python benchmarks/forecasts.py [ahead] [shuffled] [samples] [strip] [--data FOLDER]
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from sklearn.linear_model import RidgeCV

from skgmn import GenerativeMarkovOrderer
from skgmn.datasets import load_cockatoo
from suite import DATA, load_corpus, load_sequences, show

N_PAST = 10
N_AHEAD = 10
N_ORIGINS = 8
TRAINING_SHARE = 0.7
MANY = ("pen_digit2", "pen_fda_script", "mocap_bandai_raise_up_both_hands", "mocap_bandai_run")
POSES = ("mocap_cmu_walk", "mocap_cmu_climb", "mocap_cmu_swordplay")
STRIP = Path(__file__).parents[1] / "docs/_static/samples.png"


def timed_fit(rows):
    return GenerativeMarkovOrderer(random_state=0).fit(rows, times=np.arange(len(rows)))


def last_row(past, n_steps):
    return np.repeat(past[-1:], n_steps, axis=0)


class TwoRowRidge:
    """The peer: a ridge from the leading components of the last two rows to their next step."""

    def __init__(self, X):
        self.pca = PCA(min(30, X.shape[1]), random_state=0)
        points = self.pca.fit(X).transform(X)
        pairs = np.hstack([points[:-2], points[1:-1]])
        self.ridge = RidgeCV(10.0 ** np.arange(-6, 5)).fit(pairs, np.diff(points, axis=0)[1:])

    def forecast(self, past, n_steps):
        pair = self.pca.transform(past[-2:])
        steps = []
        for _ in range(n_steps):
            steps.append(self.ridge.predict(pair.reshape(1, -1))[0])
            pair = np.array([pair[1], pair[1] + steps[-1]])
        return past[-1] + np.cumsum(steps, axis=0) @ self.pca.components_


def errors(forecast, sequences, first, n_steps, n_origins):
    """The root mean squared error at the first step and the last, from origins at ``first`` and beyond."""
    squares = []
    for X in sequences:
        for origin in np.linspace(first, len(X) - n_steps, n_origins, dtype=int):
            misses = forecast(X[max(0, origin - N_PAST) : origin], n_steps) - X[origin : origin + n_steps]
            squares.append((misses[[0, -1]] ** 2).mean(axis=1))
    return np.sqrt(np.mean(squares, axis=0))


def ahead(data):
    """The end of each sequence, from a fit to its beginning."""
    ratios = {"tuned": {}, "set aside": {}}
    for case in load_corpus(data):
        if case.family not in ("frames", "motion") or len(case.X) < 100:
            continue
        X = case.X[:400]
        n = int(TRAINING_SHARE * len(X))
        forecasters = timed_fit(case.rows[:n]).forecast, last_row, TwoRowRidge(X[:n]).forecast
        own, *peers = (errors(forecast, [X], n, N_AHEAD, N_ORIGINS) for forecast in forecasters)
        ratios[case.variant][case.name] = np.log(own / np.min(peers, axis=0))
    header = ["one step", "ten steps"]
    lines = [(name, part, *ratio) for part, sets in ratios.items() for name, ratio in sets.items()]
    show("Log ratio of errors to the better peer", ["set", "part", *header], lines)
    ratios["all"] = ratios["tuned"] | ratios["set aside"]
    means = [(part, len(sets), *np.mean(list(sets.values()), axis=0)) for part, sets in ratios.items()]
    show("Means", ["part", "sets", *header], means)


def shuffled(data):
    """New sequences, from a fit that knows the training order and from one that knows only the first rows."""
    lines = []
    for name in MANY:
        sequences = [case.X for case in load_sequences(name, "motion", data)]
        n = round(TRAINING_SHARE * len(sequences))
        tested = sequences[n:][:40]
        mixed = np.random.default_rng(0).permutation(sum(map(len, sequences[:n])))
        X = np.concatenate(sequences[:n])[mixed]
        labels = np.concatenate([np.full(len(rows), i) for i, rows in enumerate(sequences[:n])])[mixed]
        times = np.concatenate([np.arange(len(rows)) for rows in sequences[:n]])[mixed]
        known = GenerativeMarkovOrderer(random_state=0).fit(X, sequences=labels, times=times)
        found = GenerativeMarkovOrderer(random_state=0).fit(X, sequences=labels, start=times == 0)
        n_steps = min(N_AHEAD, min(map(len, tested)) // 2)
        true_order, first_rows, still = (
            errors(forecast, tested, 2, n_steps, 3) for forecast in (known.forecast, found.forecast, last_row)
        )
        lines.append((name, n_steps, *first_rows / true_order, *true_order / still))
    header = ["shuffled / ordered, first step", "last step", "ordered / last row, first step", "last step"]
    show("Ratios of errors", ["set", "steps", *header], lines)


def samples(data):
    """300 steps from the first two poses, in units of the recording's mean step."""
    lines = []
    for name in POSES:
        X = load_sequences(name, "motion", data)[0].X[:400]
        drawn = timed_fit(X).sample(X[:2], 300, random_state=0)
        step, drawn_step = (np.linalg.norm(np.diff(rows, axis=0), axis=1).mean() for rows in (X, drawn))
        lines.append((name, drawn_step / step, cdist(drawn, X).min(axis=1).max() / step))
    show("Samples", ["set", "mean step", "farthest from a real pose"], lines)


def strip(data):
    """The manual's picture: every eighth frame of the clip, above a sample with the same beginning."""
    clip = load_cockatoo().images
    model = timed_fit(clip[:200])
    drawn = model.sample(clip[:2], 64, random_state=0)
    picture = np.vstack([np.hstack(rows[7::8].reshape(-1, *clip.shape[1:])) for rows in (clip[2:66], drawn)])
    Image.fromarray(np.rint(255 * picture).astype(np.uint8)).save(STRIP, optimize=True)


def main():
    jobs = {job.__name__: job for job in (ahead, shuffled, samples, strip)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=["ahead", "shuffled", "samples"], help=", ".join(jobs))
    parser.add_argument("--data", type=Path, default=DATA)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in options.jobs:
        jobs[name](options.data)


if __name__ == "__main__":
    main()

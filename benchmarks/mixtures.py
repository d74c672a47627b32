"""Telling mixed sequences apart: mixtures of real clips, two stretches of one scene, and single sets."""

import argparse
import time
from collections import defaultdict
from dataclasses import replace

import numpy as np
from PIL import Image
from sklearn.cluster import HDBSCAN, AgglomerativeClustering
from sklearn.metrics import adjusted_rand_score, euclidean_distances

from skgmn import GenerativeMarkovOrderer
from skgmn._data.hints import Hints
from skgmn._data.table import Dataset, Scaling
from skgmn._ordering.meta.mixture import with_sequences
from skgmn.metrics import kendall_score
from suite import DATA, load_corpus

SIZE = (36, 48)


def resized(case):
    frames = [
        Image.fromarray(frame.astype(np.float32)).resize(SIZE[::-1], Image.BILINEAR) for frame in case.rows
    ]
    return replace(case, X=np.array(frames).reshape(len(frames), -1), shape=SIZE)


def mixtures(cases, count, n_strays, rng):
    """Runs of 15 to 200 frames from two to six sources. Strays are photos, and frames of other clips."""
    clips = [resized(case) for case in cases if case.family == "frames" and case.shape]
    photos = [resized(case) for case in cases if case.family == "photos"]
    for number in range(count):
        drawn, n_clips = rng.permutation(len(clips)), 2 + number % 5
        parts, others = [], [clips[i] for i in drawn[n_clips:]] + photos
        for clip in (clips[i] for i in drawn[:n_clips]):
            length = min(len(clip.X), int(np.exp(rng.uniform(np.log(15), np.log(200)))))
            parts.append(clip.rows[rng.integers(len(clip.X) - length + 1) :][:length])
        yield parts, [rng.choice(others[i].rows) for i in rng.permutation(len(others))[:n_strays]]


def stretches(cases):
    """Two stretches of each clip that is no loop, with at least three tenths of it between them."""
    for case in cases:
        if case.family == "frames" and not case.cyclic and len(case.X) >= 50:
            for bounds in ((0, 1 / 3, 2 / 3, 1), (0, 0.25, 0.8, 1), (0.1, 0.3, 0.6, 0.9)):
                yield np.split(case.rows, (np.array(bounds) * len(case.X)).astype(int))[1::2], []


def shuffled(parts, strays, rng):
    X = np.concatenate([*parts, *(stray[None] for stray in strays)])
    labels = np.repeat([*range(len(parts)), -1], [*map(len, parts), len(strays)])
    rows = rng.permutation(len(X))
    return X[rows], labels[rows], rows


def separations(X, n_true):
    """Each way's labels. skgmn's are those that `fit` finds in pixels."""
    X = X.reshape(len(X), -1)
    data = Dataset.of(Scaling.fit(X, rescale=True).apply(X, np.float32), Hints.none(len(X)))
    apart = euclidean_distances(X).astype(np.float64)
    yield '"auto"', with_sequences(data, "auto", 0).given.sequences
    yield "HDBSCAN", HDBSCAN(metric="precomputed", allow_single_cluster=True, copy=True).fit_predict(apart)
    if n_true > 1:
        yield "told the number", with_sequences(data, n_true, 0).given.sequences
        linkage = AgglomerativeClustering(n_true, metric="precomputed", linkage="single")
        yield "single linkage, told the number", linkage.fit_predict(apart)


def rand_index(*labellings):
    """Adjusted, with each stray as a group of its own: a clip that is all called strays was not found."""
    return adjusted_rand_score(*(np.where(y < 0, -1 - np.arange(len(y)), y) for y in labellings))


def report(title, problems, rng):
    scores = defaultdict(list)
    for parts, strays in problems:
        X, labels, _ = shuffled(parts, strays, rng)
        for name, found in separations(X, len(parts)):
            scores[name].append(rand_index(labels, found))
    cells = [f"{name} {np.mean(values):.3f}" for name, values in scores.items()]
    print(f"{title} ({len(scores['HDBSCAN'])}):", ", ".join(cells), flush=True)


def report_orders(problems, rng):
    """Whole fits: the order of each clip in its mixture and alone, and the time that they take."""
    rand, taus, seconds = [], [], np.zeros(2)
    for parts, strays in problems:
        X, labels, times = shuffled(parts, strays, rng)
        began = time.process_time()
        model = GenerativeMarkovOrderer(n_sequences="auto", random_state=0).fit(X)
        middle = time.process_time()
        for rows in (labels == label for label in range(len(parts))):
            places = (
                np.argsort(model.order_)[rows],
                GenerativeMarkovOrderer(random_state=0).fit(X[rows]).position_,
            )
            taus.append([kendall_score(times[rows], position=place) for place in places])
        seconds += middle - began, time.process_time() - middle
        rand.append(rand_index(labels, model.labels_))
    mixed, alone = np.mean(taus, axis=0)
    print(
        f"fits ({len(rand)}): Rand index {np.mean(rand):.3f}, τ {mixed:.3f} mixed and {alone:.3f} alone, "
        f"{seconds[0] / seconds[1]:.2f} times the time"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default=DATA)
    parser.add_argument("--part", choices=["tuned", "set aside"], default="set aside")
    parser.add_argument("--mixtures", type=int, default=20)
    parser.add_argument("--fits", type=int, default=5)
    args = parser.parse_args()
    cases, rng = (
        [case for case in load_corpus(args.data) if case.variant == args.part],
        np.random.default_rng(1),
    )
    report("mixtures", mixtures(cases, args.mixtures, 0, rng), rng)
    report("with three strays", mixtures(cases, args.mixtures, 3, rng), rng)
    report("two stretches", stretches(cases), rng)
    for family in ("frames", "motion", "noisy"):  # for one sequence, the index is 1 if it stays whole, else 0
        report(f"whole {family}", [([case.rows], []) for case in cases if case.family == family], rng)
    report_orders(mixtures(cases, args.fits, 2, rng), rng)

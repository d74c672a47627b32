"""How well ``confidence_`` tells true links from false, on the suite's frames and motion.

    python benchmarks/confidence.py [--data FOLDER] [--jobs N]
    python benchmarks/confidence.py --calibrate    # print weights for skgmn/_ordering/confidence.py

The weights are fitted on variants of the sets, on thinned copies and on rows that have no order.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import suite
from skgmn import GenerativeMarkovOrderer
from skgmn._common.settings import Run, Settings
from skgmn._data.hints import Hints
from skgmn._ordering.confidence import WEIGHTS, link_features
from skgmn._ordering.path.linear import rank_orders


def true_links(times, order, cyclic):
    """Whether no other row's time lies strictly between the two rows of each link."""
    ranks = np.unique(times, return_inverse=True)[1][order]
    apart = np.abs(ranks - np.roll(ranks, -1))
    return ((apart <= 1) | (cyclic & (apart == ranks.max())))[: len(order) - (not cyclic)]


def rated(case, seed):
    case = suite.shuffled(case, seed)
    model = GenerativeMarkovOrderer(cyclic=case.cyclic, device="cpu", random_state=seed).fit(case.X)
    truth = true_links(case.times, model.order_, case.cyclic)
    return model.confidence_[: len(truth)], truth


def described(case):
    case = suite.shuffled(case)
    found = rank_orders(case.X, Hints.none(len(case.X)), Settings(case.cyclic, "student", 0), Run())
    features, _ = link_features(found.cloud, found.topology, found.proposals, found.ranked[0])
    return np.array([features[name] for name in WEIGHTS]).T, true_links(
        case.times, found.ranked[0], case.cyclic
    )


def calibrate(options):
    rng = np.random.default_rng(1)
    cases = [case for case in suite.load_variants(options.data) if case.family != "noisy"]
    for case in suite.load_suite(options.data):
        if case.family != "noisy":
            cases += [replace(case, X=case.X[1::step], times=case.times[1::step]) for step in (2, 3)]
    for width in (2, 3, 5, 8, 12, 30, 100, 300):
        for n in (30, 100, 300):
            for X in (rng.normal(size=(n, width)), rng.random((n, width))):
                cases.append(suite.Case("independent", "none", X, np.arange(n)))
    features, truth = map(
        np.concatenate, zip(*Parallel(options.jobs)(map(delayed(described), cases)), strict=True)
    )
    model = LogisticRegression(fit_intercept=False, solver="newton-cholesky").fit(features, truth)
    for name, weight in zip(WEIGHTS, model.coef_[0], strict=True):
        print(f'    "{name}": {weight:.2f},')


def report(options):
    cases = [case for case in suite.load_suite(options.data) if case.family != "noisy"]
    results = Parallel(options.jobs)(delayed(rated)(case, seed) for case in cases for seed in range(3))
    confidence, truth = map(np.concatenate, zip(*results, strict=True))
    noise = np.random.default_rng(0).normal(size=(200, 20))
    auto, path = (
        GenerativeMarkovOrderer(method=m, random_state=0).fit(noise).confidence_ for m in ("auto", "path")
    )
    print("| measure | reached |\n|---|---|")
    print(f"| links that are true | {truth.mean():.1%} of {len(truth):,} |")
    print(f"| pooled AUROC | {roc_auc_score(truth, confidence):.3f} |")
    print(f"| mean confidence | {confidence.mean():.2f} |")
    print(f"| links rated above 0.9 | {np.mean(confidence > 0.9):.1%} |")
    print(f"| of those, true | {truth[confidence > 0.9].mean():.1%} |")
    print(f'| mean on 200 × 20 Gaussian rows | {auto.mean():.2f}; {path.mean():.2f} under `"path"` |')


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=suite.DATA)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--calibrate", action="store_true")
    arguments = parser.parse_args()
    (calibrate if arguments.calibrate else report)(arguments)

"""How often `order_test` finds an order, with one and without, and how long it takes."""

import argparse
import time

import numpy as np
from scipy.linalg import svdvals

from skgmn import GenerativeMarkovOrderer, order_test
from suite import DATA, load_corpus, shuffled

ALPHA = 0.05

TABLES = {
    "normal": lambda rng, shape: rng.normal(size=shape) * rng.lognormal(0, 0.5, shape[1]),
    "skewed": lambda rng, shape: rng.lognormal(0, 1.5, shape),
    "sparse counts": lambda rng, shape: rng.poisson(rng.uniform(0.05, 0.5, shape[1]), shape),
    "correlated normal": lambda rng, shape: rng.normal(size=shape) @ rng.normal(size=(shape[1],) * 2),
    "a straight line": lambda rng, shape: rng.normal(
        np.outer(rng.random(shape[0]), rng.normal(0, 5, shape[1]))
    ),
}


def rejects(X, null, n_permutations, seed, cyclic=False):
    orderer = GenerativeMarkovOrderer(cyclic=cyclic)
    test = order_test(orderer, X, null=null, n_permutations=n_permutations, random_state=seed, verbose=0)
    return test.pvalue <= ALPHA


def parallel_analysis(X, rng):
    """Horn's test: whether the first component is stronger than in each of 19 tables of shuffled columns."""
    X = X - X.mean(axis=0)
    return svdvals(X)[0] > max(svdvals(rng.permuted(X, axis=0))[0] for _ in range(19))


def row(title, results):
    print(f"| {title} |", " | ".join(f"{value:.3f}" for value in np.mean(results, axis=0)), "|", flush=True)


def seconds(function, *args, **kwargs):
    began = time.process_time()
    return function(*args, **kwargs), time.process_time() - began


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default=DATA)
    parser.add_argument("--part", choices=["tuned", "set aside"], default="set aside")
    parser.add_argument("--tables", type=int, default=100)
    parser.add_argument("--kinds", nargs="*", choices=TABLES, default=list(TABLES))
    parser.add_argument("--no-corpus", action="store_true")
    args = parser.parse_args()
    print('| rejected | "independent" | "correlated" | parallel analysis |')
    for number, (kind, draw) in enumerate(TABLES.items()):
        if kind not in args.kinds:
            continue
        rng, results = np.random.default_rng(number), []
        for seed in range(args.tables):
            X = draw(rng, (rng.integers(15, 80), rng.integers(2, 30)))
            tests = [rejects(X, null, 19, seed) for null in ("independent", "correlated")]
            results.append([*tests, parallel_analysis(X, rng)])
        row(kind, results)
    if args.no_corpus:
        raise SystemExit
    rng, results, ratios = np.random.default_rng(0), [], []
    GenerativeMarkovOrderer().fit(rng.normal(size=(30, 3)))  # the kernels load once
    for case in (shuffled(case) for case in load_corpus(args.data) if case.variant == args.part):
        some = case.X[:100, :: 1 + case.X.shape[1] // 500]  # the other two tests take less, to save time
        found, testing = seconds(rejects, case.rows, "independent", 19, 0, case.cyclic)
        testing *= 5  # the default makes 100 searches, not 20
        ratios.append(testing / seconds(GenerativeMarkovOrderer(cyclic=case.cyclic).fit, case.rows)[1])
        results.append([found, rejects(some, "correlated", 19, 0, case.cyclic), parallel_analysis(some, rng)])
    row(f"{args.part} sets ({len(results)})", results)
    print(f"a default test takes {np.median(ratios):.1f} fits' time at the median, {max(ratios):.1f} at most")

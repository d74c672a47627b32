"""Rough dates as evidence, and dating rows from a fifth of their times."""

import argparse

import numpy as np
from scipy.stats import kendalltau, rankdata
from sklearn.neighbors import KNeighborsRegressor

from simulate import snapshot_problem
from skgmn import GenerativeMarkovOrderer
from suite import DATA, load_corpus, shuffled

DAYS, OVERLAP = 5, 0.12
"""A row's day is its true quantile, plus noise of this deviation, rounded down to one of so many."""

MOST_ROWS = 260


def fitted(case, times=None, **parameters):
    return GenerativeMarkovOrderer(random_state=0, **parameters).fit(case.rows, times=times)


def rough_dates(case):
    """τ of the days themselves, and of the order without them, bound by them, and weighing them."""
    noise = np.random.default_rng(0).normal(0, OVERLAP, len(case.X))
    days = np.floor(DAYS * (rankdata(case.times) / len(noise) + noise)).clip(0, DAYS - 1)
    models = fitted(case), fitted(case, days), fitted(case, days, strict_times=False)
    taus = [kendalltau(case.times, place).statistic for place in (days, *(m.position_ for m in models))]
    return taus[0], abs(taus[1]), taus[2], taus[3]


def dating(case, seed):
    """Mean errors on undated rows, in deviations of the times: skgmn, and 1 and 5 neighbours. Coverage."""
    known = np.random.default_rng(seed).permutation(len(case.X)) < len(case.X) // 5
    model, truth = fitted(case, np.where(known, case.times, np.nan)), case.times[~known]
    times, interval = model.predict_times(case.rows[~known], return_interval=True)
    peers = [KNeighborsRegressor(k).fit(case.X[known], case.times[known]) for k in (1, 5)]
    guesses = [times, *(peer.predict(case.X[~known]) for peer in peers)]
    errors = [np.abs(guess - truth).mean() / case.times.std() for guess in guesses]
    return *errors, np.mean((interval[:, 0] <= truth) & (truth <= interval[:, 1]))


def row(title, results):
    print(f"| {title} |", " | ".join(f"{value:.2f}" for value in np.mean(results, axis=0)), "|", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default=DATA)
    parser.add_argument("--part", choices=["tuned", "set aside"], default="set aside")
    parser.add_argument("--simulations", type=int, default=6)
    parser.add_argument("--only-cores", action="store_true")
    args = parser.parse_args()
    corpus = [shuffled(case) for case in load_corpus(args.data) if case.variant == args.part]
    cases = [case for case in corpus if not case.cyclic and len(case.X) <= MOST_ROWS]
    print("| | days | without | strict | rough |")
    simulated = [snapshot_problem(10_000 + seed) for seed in range(args.simulations)]
    groups = {family: [case for case in cases if case.family == family] for family in ("noisy", "motion")}
    groups = {"simulated": [shuffled(case) for case in simulated if not case.cyclic], **groups}
    for title, group in () if args.only_cores else groups.items():
        row(f"{title} ({len(group)})", [rough_dates(case) for case in group])
    print("| | skgmn | 1 neighbour | 5 neighbours | coverage |")
    for case in corpus:
        if case.name.startswith("core_"):
            row(f"`{case.name}`", [dating(case, seed) for seed in range(10, 13)])

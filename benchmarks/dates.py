"""What dates do for an order, which rows to date, and how well other rows are then dated."""

import argparse
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.stats import kendalltau, rankdata
from sklearn.neighbors import KNeighborsRegressor

import skgmn
from damage import KINDS
from suite import DATA, load_corpus, shuffled

DAYS = 5
"""Rough dates fall on so many days."""

OVERLAP = 0.12
"""The deviation of the noise that is added to a row's true quantile, before it is rounded down to a day."""

MOST_ROWS = 200
"""Of a set: random snapshots, or the first rows of a path."""

FEWEST_ROWS = 30


def fitted(X, times=None, **parameters):
    return skgmn.GenerativeMarkovOrderer(random_state=0, **parameters).fit(X, times=times)


def with_dates(case, rows):
    """The model that knows the times of these rows, and its signed τ on the others."""
    dated = np.isin(np.arange(len(case.X)), rows)
    model = fitted(case.rows, np.where(dated, case.times, np.nan))
    return model, kendalltau(model.position_[~dated], case.times[~dated]).statistic


def unsigned(model, case):
    return abs(kendalltau(model.position_, case.times).statistic)


def snapshots(case):
    """Rows to date are drawn at random, or asked for five at a time."""
    blind = fitted(case.rows)
    drawn = np.random.default_rng(0).permutation(len(case.X))
    asked = skgmn.suggest(blind, case.rows)
    asked = np.r_[asked, skgmn.suggest(with_dates(case, asked)[0], case.rows)]
    model, tau = with_dates(case, asked)
    return {
        "no dates": unsigned(blind, case),
        "five drawn": with_dates(case, drawn[:5])[1],
        "ten drawn": with_dates(case, drawn[:10])[1],
        "ten asked": tau,
        "their reliability": model.reliability_,
    }


def gaps(case):
    """A path that has lost a run of rows."""
    rows, source = KINDS["one_gap"].apply(case.rows, np.random.default_rng(len(case.X)))
    case = shuffled(replace(case, X=rows.reshape(len(rows), -1), times=case.times[source]))
    blind = fitted(case.rows)
    spread = blind.order_[np.linspace(0, len(rows) - 1, 10).astype(int)]
    return {
        "no dates": unsigned(blind, case),
        "ten evenly spread": with_dates(case, spread)[1],
        "four asked": with_dates(case, skgmn.suggest(blind, case.rows, n_rows=4))[1],
    }


def rough_dates(case):
    noise = np.random.default_rng(0).normal(0, OVERLAP, len(case.X))
    days = np.floor(DAYS * (rankdata(case.times) / len(noise) + noise)).clip(0, DAYS - 1)
    return {
        "the days alone": kendalltau(days, case.times).statistic,
        "strict": unsigned(fitted(case.rows, days), case),
        "rough": unsigned(fitted(case.rows, days, strict_times=False), case),
    }


def dating(case):
    """A fifth of the rows is dated. Errors on the others are in standard deviations of the times."""
    known = np.arange(len(case.X)) % 5 == 0
    truth = case.times[~known]
    model = fitted(case.rows, np.where(known, case.times, np.nan))
    times, interval = model.predict_times(case.rows[~known], return_interval=True)
    peer = KNeighborsRegressor(3, weights="distance").fit(case.X[known], case.times[known])
    return {
        "error": np.abs(times - truth).mean() / case.times.std(),
        "of three neighbours": np.abs(peer.predict(case.X[~known]) - truth).mean() / case.times.std(),
        "coverage": covered(interval, truth),
    }


def stages(case):
    """Every third stage is left out of the fit."""
    out = np.isin(case.times, np.unique(case.times)[1::3])
    interval = fitted(case.rows[~out], case.times[~out]).predict_times(case.rows[out], return_interval=True)[
        1
    ]
    return {"coverage": covered(interval, case.times[out])}


def ranges(file):
    """A third of the rows is dated from the ranges of the others."""
    with np.load(file) as stored:
        X = stored["X"].astype(float)
        bounds = np.c_[stored["earliest"], stored["latest"]]
    out = np.random.default_rng(0).permutation(len(X)) % 3 == 0
    return {"inside its range": covered(bounds[out], fitted(X[~out], bounds[~out]).predict_times(X[out]))}


def covered(intervals, times):
    return np.mean((intervals[:, 0] <= times) & (times <= intervals[:, 1]))


def problems(data, part):
    """The cases of each job."""
    corpus = [case for case in load_corpus(data) if case.variant == part and not case.cyclic]
    corpus = [case for case in corpus if len(case.X) >= FEWEST_ROWS]
    noisy = [first_rows(shuffled(case)) for case in corpus if case.family == "noisy"]
    return {
        snapshots: noisy,
        gaps: [first_rows(case) for case in corpus if case.family in ("frames", "motion")],
        rough_dates: noisy,
        dating: noisy,
        stages: [case for case in noisy if 4 <= len(np.unique(case.times)) <= len(case.X) / 3],
        ranges: sorted(Path(data).glob("order/ranged_*.npz")),
    }


def first_rows(case):
    return replace(case, X=case.X[:MOST_ROWS], times=case.times[:MOST_ROWS])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help="snapshots, gaps, rough_dates, dating, stages, ranges")
    parser.add_argument("--data", default=DATA)
    parser.add_argument("--part", choices=["tuned", "set aside"], default="set aside")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    for job, cases in problems(args.data, args.part).items():
        if job.__name__ in args.jobs or not args.jobs:
            lines = [job(case) for case in cases]
            means = [f"{name} {np.mean([line[name] for line in lines]):.2f}" for name in lines[0]]
            print(f"{job.__name__} ({len(lines)} sets):", ", ".join(means), flush=True)

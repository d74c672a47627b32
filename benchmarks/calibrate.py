"""Fit the numbers in skgmn/_ordering/weights.py, and print them.

    python benchmarks/calibrate.py [--data FOLDER] [--jobs N]

They are fitted on simulated problems, on the corpus's tuning sets and on excerpts of those. The sets that are
set aside take no part, nor do simulations from `simulate.FRESH` on.
"""

import argparse
import dataclasses
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import simulate
import suite
from skgmn._common.settings import Run, Settings
from skgmn._common.topology import LINE
from skgmn._data.hints import Hints
from skgmn._data.table import Dataset, Scaling
from skgmn._ordering.meta.selection import contest_features
from skgmn._ordering.methods.curve.fitting import fit_curve
from skgmn._ordering.methods.path.ranking import CandidateOrders, rank_orders
from skgmn._ordering.trust import reliability as trust
from skgmn._ordering.trust import weights
from skgmn._ordering.trust.evidence import log_odds
from skgmn.metrics import kendall_score

SIMULATED = {"shapes": 450, "motion": 120, "snapshots": 150, "none": 45, "plane": 120, "crossing": 60}
EXCERPTS = {"frames": 4, "motion": 10, "noisy": 5}
SHARES = {"whole": 3.0, "excerpt": 1.0, "simulated": 0.5}


def with_strays(case, others, seed):
    """The start of a clip, with a few frames of other clips, or of noise. Those have no time."""
    rng, clip = np.random.default_rng([seed, len(case.X)]), case.X[:90]
    strays = [np.resize(rng.choice(other.X), clip.shape[1]) for other in others if other is not case]
    strays = rng.permutation([*strays, *rng.random((len(strays) * seed, clip.shape[1]))])[
        : rng.integers(1, 7)
    ]
    times = np.r_[case.times[:90], np.full(len(strays), np.nan)]
    return suite.Case(f"{case.name}/strays {seed}", case.family, np.r_[clip, strays], times)


def problems(data):
    """Each problem, with where it comes from."""
    tuned = [case for case in suite.load_corpus(data) if case.variant == "tuned"]
    frames = [case for case in tuned if case.family == "frames"]
    for case in tuned:
        if case.family in EXCERPTS:
            yield "whole", case
            sequences = suite.load_sequences(case.name, case.family, data)
            for seed in range(EXCERPTS[case.family]):
                yield "excerpt", suite.excerpt(sequences[seed % len(sequences)], seed)
            if case.family == "frames":
                yield from (("excerpt", with_strays(case, frames, seed)) for seed in range(2))
    for kind, count in SIMULATED.items():
        yield from (("simulated", simulate.KINDS[kind](seed)) for seed in range(count))


@dataclasses.dataclass
class Result:
    """A problem, its candidate paths, and each method's order."""

    case: suite.Case
    origin: str
    own: CandidateOrders
    ordered: dict

    def tau(self, method):
        return kendall_score(self.case.times, order=self.ordered[method].order, cyclic=self.case.cyclic)

    def moved(self, method):
        return trust.deviations(self.ordered[method], self.own.topology)


def measure(origin, case):
    """Both methods' orders of one problem, with all that the weights are fitted to."""
    case, settings = suite.shuffled(case), Settings(case.cyclic, "student", 0)
    data = Dataset.of(case.X, Scaling.fit(case.X, rescale=True), Hints.none(len(case.X)))
    times = np.zeros(len(data.hints))
    times[data.owner] = case.times
    if len(times) < 8 or np.ptp(times) == 0:
        return None
    own = rank_orders(data.table, data.hints, settings, Run())
    found = fit_curve(data.table, data.hints, settings, own.ranked[0])
    case = dataclasses.replace(case, X=None, times=times)
    return Result(case, origin, own, {"curve": found.ordered(data.table)})


def fit_logistic(names, features, labels, sample_weight):
    """Fit on standardised columns, so that the penalty treats all alike. The first name is the constant's."""
    table = np.array(
        [
            np.concatenate(
                [np.broadcast_to(one[name], len(y)) for one, y in zip(features, labels, strict=True)]
            )
            for name in list(names)[1:]
        ],
        np.float64,
    ).T
    mean, spread = table.mean(axis=0), table.std(axis=0)
    model = LogisticRegression(C=2, solver="newton-cholesky")
    model.fit(
        (table - mean) / spread, np.concatenate(labels), np.repeat(sample_weight, list(map(len, labels)))
    )
    slopes = model.coef_[0] / spread
    return dict(zip(names, np.r_[model.intercept_ - slopes @ mean, slopes].round(2).tolist(), strict=True))


def fit_links(results):
    """Real snapshots are left out: their times tie, or say little of which rows are neighbours."""
    results = [one for one in results if one.case.family != "noisy" or one.origin == "simulated"]
    features, gaps = [one.own.evidence.features for one in results], []
    for one in results:
        ranks, topology = np.unique(one.case.times, return_inverse=True)[1], one.own.topology
        stray = np.isnan(topology.steps(one.case.times, one.own.ranked[0]))
        gaps.append(
            np.where(stray, np.nan, topology.apart(topology.steps(ranks, one.own.ranked[0]), ranks.max() + 1))
        )
    shares = [SHARES[one.origin] * 100 / (50 + len(one.case.times)) for one in results]
    weights.TRUE_LINK = fit_logistic(weights.TRUE_LINK, features, [gap <= 1 for gap in gaps], shares)
    weights.JUMP = fit_logistic(weights.JUMP, features, [gap > max(3, len(gap) / 25) for gap in gaps], shares)


def fit_choice(results):
    """Each problem weighs as much as a wrong choice would lose on it. Returns the method chosen for each."""
    features = [contest_features(one.own, one.ordered["path"], one.ordered["curve"]) for one in results]
    leads = np.array([[one.tau("path") - one.tau("curve")] for one in results])
    shares = 3 * np.abs(leads[:, 0]) * [SHARES[one.origin] for one in results]
    weights.PATH_OVER_CURVE = fit_logistic(weights.PATH_OVER_CURVE, features, leads > 0, shares)
    weights.CONTEST = fit_logistic(weights.CONTEST, features, leads > 0, shares)
    return ["path" if log_odds(one, weights.CONTEST) > 0 else "curve" for one in features]


def fit_reliability(results, method):
    """Least squares, so that the reliability is τ's expectation."""
    names = list(weights.RELIABILITY[method])
    signs = [
        trust.signs_of_trust(one.ordered[method], one.moved(method), one.own.topology) for one in results
    ]
    table = np.array([[one[name] for name in names] for one in signs])
    taus, shares = np.array([[one.tau(method), SHARES[one.origin]] for one in results]).T
    fitted = minimize(lambda slopes: shares @ (expit(table @ slopes) - taus) ** 2, np.zeros(len(names))).x
    return dict(zip(names, fitted.round(2).tolist(), strict=True))


def fit_widening(results, method):
    """The narrowest widening that covers nine true positions in ten, on simulations."""
    moved, scores = [one.moved(method) for one in results], []
    places = [
        LINE.positions(np.arange(len(one.case.times)))[np.argsort(one.ordered[method].order)]
        for one in results
    ]
    for weights.WIDENING[method] in (0.0, 0.125, 0.25, 0.375, 0.5, 0.75, 1.0):
        covered = [
            suite.coverage(one.case.times, positions, trust.intervals(positions, shifts, LINE, method), False)
            for one, positions, shifts in zip(results, places, moved, strict=True)
        ]
        share, width, _ = np.mean(covered, axis=0)
        scores.append((max(0.9 - share, 0), width, weights.WIDENING[method]))
    return min(scores)[2]


def fit_all(results):
    fit_links(results)
    for one in results:
        one.ordered["path"] = one.own.rate(one.own.ranked[0])
    chosen = fit_choice(results)
    for method in ("path", "curve"):
        own = [
            one
            for one, name in zip(results, chosen, strict=True)
            if name == method or one.case.family == "none"
        ]
        weights.RELIABILITY[method] = fit_reliability(own, method)
        weights.WIDENING[method] = fit_widening([one for one in own if one.origin == "simulated"], method)
    for name, value in vars(weights).items():
        if name.isupper():
            print(name, "=", value)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, default=suite.DATA)
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    results = Parallel(options.jobs)(delayed(measure)(*problem) for problem in problems(options.data))
    fit_all([one for one in results if one])


if __name__ == "__main__":
    main()

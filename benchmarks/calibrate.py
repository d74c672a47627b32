"""Fit the orderer's logistic models, and write them to skgmn/_ordering/trust/weights.json.

    python benchmarks/calibrate.py [--data FOLDER] [--jobs N] [--cache FOLDER]

Each model keeps the features that the file lists for it, and predicts:

    true link          that a link joins true neighbours
    jump               that a link skips more than three rows and a twenty-fifth of the sequence
    join               that two ends of stretches are neighbours, or one row apart
    other cut          that a line, closed and cut elsewhere, is clearly the better order
    path over curve    that the best path is a better order than the curve's
    ... reliability    tau itself, by least squares
    widening           (no model) the share of the mean reach by which intervals must grow to cover 90%

The features' values on a few small problems go to tests/ordering/features.json, where a test notices if they
drift. A cache keeps each problem's orders between runs: empty it when the search or the space changes.
"""

import argparse
import dataclasses
import json
import warnings
from pathlib import Path

import numpy as np
from joblib import Memory, Parallel, delayed
from scipy.optimize import minimize
from scipy.special import expit
from scipy.stats import rankdata
from sklearn.linear_model import LogisticRegression

import simulate
import suite
from problems import problems
from skgmn._common.settings import Run, Settings
from skgmn._common.topology import LINE, topology_of
from skgmn._data.hints import Hints
from skgmn._data.table import Dataset, Scaling
from skgmn._geometry.cloud import Cloud
from skgmn._ordering.methods.curve.fitting import fit_curve
from skgmn._ordering.methods.path.ranking import rank_orders
from skgmn._ordering.sequence import SequenceOrder
from skgmn._ordering.space import fit_space
from skgmn._ordering.trust import reliability
from skgmn._ordering.trust.confidence import link_confidence, rate_links
from skgmn._ordering.trust.evidence import weigh_links
from skgmn._ordering.trust.joins import Jumps, OtherCut, Stretches
from skgmn._ordering.trust.weights import FILE, WEIGHTS, log_odds
from skgmn.metrics import kendall_score

FEATURES_FILE = Path(__file__).parents[1] / "tests" / "ordering" / "features.json"

SHARES = {"whole": 3.0, "excerpt": 1.0, "lost rows": 1.0, "damaged": 1.0, "simulated": 0.5}
"""How much a problem of each origin weighs."""

RIGHT = 0.9
"""An order with this τ is right in outline."""

MOST_FALSE_LINKS = 12
"""A path with more is beyond rejoining, and teaches nothing about joins."""


@dataclasses.dataclass
class Problem:
    """The true ``times`` of a problem's distinct rows, their components, and each method's order."""

    name: str
    family: str
    origin: str
    cyclic: bool
    times: np.ndarray
    points: np.ndarray
    path: np.ndarray
    curve: SequenceOrder

    def __post_init__(self):
        self.topology = topology_of(self.cyclic)
        self.share = SHARES[self.origin]
        cloud = Cloud(self.points.astype(float), 0)
        self.cloud = cloud
        self.evidence = weigh_links(cloud, self.topology, self.path)
        self.lags = self.lag(*self.topology.links(self.path))
        self.far = max(3, len(self.times) / 25)
        confidence = link_confidence(cloud, self.topology, self.path, self.evidence)
        self.jumps = Jumps.of(cloud, self.topology, self.path, self.evidence, confidence)

    def lag(self, these, those):
        """How many true steps lie between rows; NaN for a stray."""
        ranks = rankdata(self.times, "dense", nan_policy="omit")
        return self.topology.apart(ranks[these] - ranks[those], np.nanmax(ranks))

    def tau(self, order):
        return kendall_score(self.times, order=order, cyclic=self.cyclic)

    def rated_path(self):
        return rate_links(self.cloud, self.topology, Hints.none(len(self.path)), self.path, self.evidence)


def solve(origin, case):
    """The fields of a `Problem`, or ``None`` if it is too small."""
    case = suite.shuffled(case)
    settings = Settings(bool(case.cyclic), "student", 0)
    metric = "auto" if origin in ("whole", "damaged") else "euclidean"
    with warnings.catch_warnings(action="ignore"):
        table = fit_space(metric, case.X, case.shape, Run())[1].table
    data = Dataset.of(Scaling.fit(table, rescale=True).apply(table, np.float32), Hints.none(len(table)))
    times = np.zeros(len(data.hints))
    times[data.owner] = case.times
    if len(times) < 8 or np.ptp(times) == 0:
        return None
    found = rank_orders(data.table, data.hints, settings, Run())
    curve = fit_curve(data.table, data.hints, settings, found.ranked[0]).ordered(data.table)
    points = found.cloud.points.astype(np.float32)
    return case.name, case.family, origin, settings.cyclic, times, points, found.ranked[0], curve


def fit_logistic(model, examples):
    """From (features, labels, weights). Columns are standardised, so that the penalty treats all alike."""
    names = [name for name in WEIGHTS[model] if name != "constant"]
    table = np.concatenate(
        [[np.broadcast_to(one[name], len(y)) for name in names] for one, y, _ in examples], 1
    ).T
    labels = np.concatenate([y for _, y, _ in examples])
    weights = np.concatenate([np.broadcast_to(weight, len(y)) for _, y, weight in examples])
    mean = table.mean(axis=0)
    spread = table.std(axis=0)
    fitted = LogisticRegression(C=2, solver="newton-cholesky").fit((table - mean) / spread, labels, weights)
    slopes = fitted.coef_[0] / spread
    values = np.r_[fitted.intercept_ - slopes @ mean, slopes].round(2).tolist()
    WEIGHTS[model] = dict(zip(["constant", *names], values, strict=True))


def link_examples(paths):
    return [(one.evidence.features, one.lags <= 1, one.share * 100 / (50 + len(one.path))) for one in paths]


def jump_examples(paths):
    """A path with many false links weighs less: the hard case is a few among many true ones."""
    return [
        (one.jumps.with_link_odds, ~(one.lags <= one.far), one.share / (1 + (one.lags > one.far).sum() / 4))
        for one in paths
    ]


def join_examples(paths):
    examples = []
    for one in paths:
        if (one.lags > one.far).sum() <= MOST_FALSE_LINKS:
            stretches = Stretches.of(one.path, one.jumps, one.topology)
            ends = np.array([piece[[0, -1]] for piece in stretches.pieces]).ravel()
            lags = one.lag(*ends[np.array(stretches.pairs)])
            clear = (lags <= 2) | (lags > one.far)
            examples.append(
                (stretches.features, lags <= 2, clear * one.share * (2 / len(stretches.pieces)) ** 1.5)
            )
    return examples


def cut_examples(paths):
    """Only orders that one of the two cuts gets right say which it is."""
    examples = []
    for one in paths:
        if not one.cyclic:
            other = OtherCut.of(len(one.path), one.jumps)
            found = one.tau(one.path)
            recut = one.tau(other.applied(one.path))
            examples.append(
                (other.features, np.array([recut > found]), one.share * (max(found, recut) > RIGHT))
            )
    return examples


def choice_examples(solved):
    """Each problem weighs as much as a wrong choice would lose on it. Damage would blur the line."""
    solved = [one for one in solved if one.origin not in ("lost rows", "damaged")]
    leads = [one.tau(one.path) - one.tau(one.curve.order) for one in solved]
    return [
        (one.evidence.features, np.array([lead > 0]), 3 * abs(lead) * one.share)
        for one, lead in zip(solved, leads, strict=True)
    ]


def fit_reliability(method, rated):
    """From (problem, its order). Least squares, so that the reliability is τ's expectation."""
    names = list(WEIGHTS[f"{method} reliability"])
    signs = [
        reliability.signs_of_trust(found, reliability.deviations(found, one.topology), one.topology)
        for one, found in rated
    ]
    table = np.array([[sign[name] for name in names] for sign in signs])
    taus = np.array([one.tau(found.order) for one, found in rated])
    shares = np.array([one.share for one, _ in rated])
    fitted = minimize(lambda slopes: shares @ (expit(table @ slopes) - taus) ** 2, np.zeros(len(names))).x
    WEIGHTS[f"{method} reliability"] = dict(zip(names, fitted.round(2).tolist(), strict=True))


def fit_widening(method, rated):
    """The narrowest widening that covers nine true positions in ten, on simulations."""
    rated = [
        (
            one.times,
            LINE.positions(np.arange(len(one.times)))[np.argsort(found.order)],
            reliability.deviations(found, LINE),
        )
        for one, found in rated
        if one.origin == "simulated"
    ]
    for widening in np.arange(0, 1.1, 0.125).tolist():
        WEIGHTS["widening"][method] = widening
        covered = [
            suite.coverage(times, positions, reliability.intervals(positions, moved, LINE, method), False)[0]
            for times, positions, moved in rated
        ]
        if np.mean(covered) >= 0.9:
            return


def fit_all(solved):
    """Each model reads those before it. The times of real snapshots say little of which are neighbours."""
    paths = [one for one in solved if one.family != "noisy" or one.origin == "simulated"]
    fit_logistic("true link", link_examples(paths))
    fit_logistic("jump", jump_examples(paths))
    fit_logistic("join", join_examples(paths))
    fit_logistic("other cut", cut_examples(paths))
    fit_logistic("path over curve", choice_examples(solved))
    rated = {"path": [], "curve": []}
    for one in solved:
        is_path = log_odds(one.evidence.features, WEIGHTS["path over curve"]) > 0
        if is_path or one.family == "none":
            rated["path"].append((one, one.rated_path()))
        if not is_path or one.family == "none":
            rated["curve"].append((one, one.curve))
    for method, own in rated.items():
        fit_reliability(method, own)
        fit_widening(method, own)
    return rated


def feature_means():
    """The mean of each feature that a model reads, along fixed orders of fixed rows. No search takes part."""
    rows = simulate.motion_problem(0).X[:60]
    order = np.r_[0:20, 59:39:-1, 20:40]
    cloud = Cloud.of(rows, None, 0)
    evidence = weigh_links(cloud, LINE, order)
    jumps = Jumps.of(cloud, LINE, order, evidence, np.ones(len(order) - 1))
    features = evidence.features | jumps.features
    read = {name for weights in WEIGHTS.values() for name in weights}
    return {name: round(float(np.mean(features[name])), 5) for name in sorted(read & features.keys())}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, default=suite.DATA)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--cache", type=Path)
    options = parser.parse_args()
    cached = Memory(options.cache, verbose=0).cache(solve)
    solved = Parallel(options.jobs)(delayed(cached)(*problem) for problem in problems(options.data))
    fit_all([Problem(*fields) for fields in solved if fields])
    Path(str(FILE)).write_text(json.dumps(WEIGHTS, indent=2) + "\n")
    FEATURES_FILE.write_text(json.dumps(feature_means(), indent=2) + "\n")


if __name__ == "__main__":
    main()

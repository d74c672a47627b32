import pickle
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from skgmn.metrics import adjacency_score, kendall_score, kendall_scorer

PAIRS = st.lists(st.tuples(st.integers(0, 6), st.integers(0, 9)), min_size=2, max_size=12)


def slow_tau(times, places):
    signs = np.sign(
        [(times[i] - times[j], places[i] - places[j]) for i, j in combinations(range(len(times)), 2)]
    )
    untied = np.abs(signs).sum(axis=0).prod()
    return signs.prod(axis=1).sum() / np.sqrt(untied) if untied else 0.0


@given(PAIRS, st.booleans(), st.booleans())
def test_kendall_agrees_with_counting_pairs_at_every_rotation(pairs, cyclic, signed):
    times, places = np.array(pairs).T
    assume(np.ptp(times) > 0)
    taus = np.array([slow_tau(times, (places + shift) % 10) for shift in range(10 if cyclic else 1)])
    found = kendall_score(times, position=places, cyclic=cyclic, signed=signed)
    assert found == pytest.approx((taus if signed else np.abs(taus)).max())


@given(PAIRS, st.booleans())
def test_adjacency_agrees_with_its_definition(pairs, cyclic):
    times, keys = np.array(pairs).T
    assume(np.ptp(times) > 0)
    order = np.argsort(keys)
    visited = times[np.r_[order, order[:1]] if cyclic else order]
    true = []
    for low, high in np.sort(np.c_[visited[:-1], visited[1:]], axis=1):
        inside, outside = ((low < times) & (times < high)).any(), ((times < low) | (high < times)).any()
        true.append(not inside or (cyclic and not outside))
    assert adjacency_score(times, order=order, cyclic=cyclic) == pytest.approx(np.mean(true))


@pytest.mark.parametrize("score", [kendall_score, adjacency_score])
def test_order_and_position_are_inverses_and_unknown_times_are_skipped(score):
    rng = np.random.default_rng(0)
    times, order = rng.random(30), rng.permutation(30)
    position = np.argsort(order)
    assert score(times, order=order) == score(times, position=position[:, None] / 30)
    times[:10] = np.nan
    assert score(times, order=order) == score(times[10:], position=position[10:])


def test_each_sequence_is_scored_alone():
    times, labels = [0, 1, 2, 2, 1, 0, 5], list("aaabbbc")
    assert kendall_score(times, order=range(7), sequences=labels) == 1
    assert kendall_score(times, order=range(7), sequences=labels, signed=True) == 0
    assert adjacency_score(times, order=range(7), sequences=labels) == 1
    assert adjacency_score(times, order=range(7), sequences=labels, signed=True) == 0.5


@pytest.mark.parametrize(
    "times",
    [
        pd.to_datetime(["2020-03-01", "2019-01-01", None, "2020-01-01"]),
        pd.Categorical(["late", "early", None, "mid"], categories=["early", "mid", "late"], ordered=True),
    ],
)
def test_dates_and_ordered_categories_are_times(times):
    assert kendall_score(times, order=[1, 2, 3, 0], signed=True) == 1


@pytest.mark.parametrize(
    ("times", "arguments", "message"),
    [
        ([0, 1, 2], {}, "exactly one"),
        ([0, 1, 2], {"order": [0, 1, 2], "position": [0, 1, 2]}, "exactly one"),
        ([0, 1, 2], {"order": [0, 1, 1]}, "each row number"),
        ([0, 1, 2], {"order": [0.0, 0.5, 1.0]}, "position instead"),
        ([0, 1, 2], {"position": [0, np.nan, 1]}, "finite"),
        ([0, 1], {"order": [0, 1, 2]}, "times"),
        ([1, 1, np.nan], {"order": [0, 1, 2]}, "two different"),
    ],
)
def test_bad_arguments_are_refused(times, arguments, message):
    with pytest.raises(ValueError, match=message):
        kendall_score(times, **arguments)


class SortByColumn(BaseEstimator):
    def __init__(self, column=0, cyclic=False, output="permutation"):
        self.column, self.cyclic, self.output = column, cyclic, output

    def fit(self, X, y=None):
        return self

    def transform(self, X, sequences=None):
        return np.argsort(X[:, self.column]) if self.output == "permutation" else X[:, [self.column]]


@pytest.mark.parametrize("output", ["permutation", "position"])
def test_scorer_reads_cyclic_from_the_last_step(output):
    times = np.arange(12.0)
    X = np.c_[(times + 5) % 12]
    steps = [FunctionTransformer(np.negative), "passthrough"]
    assert kendall_scorer(make_pipeline(*steps, SortByColumn(cyclic=True, output=output)), X, times) == 1
    assert kendall_scorer(make_pipeline(*steps, SortByColumn(output=output)), X, times) < 0.5


def test_a_grid_search_routes_sequences_to_the_scorer():
    times, labels = np.tile(np.arange(10.0), 4), np.repeat(np.arange(4), 10)
    X = np.c_[np.random.default_rng(0).random(40), times + 10 * labels]
    search = GridSearchCV(SortByColumn(), {"column": [0, 1]}, scoring=kendall_scorer, cv=2)
    assert search.fit(X, times).best_score_ < 0.6
    with config_context(enable_metadata_routing=True):
        search.fit(X, times, sequences=labels)
    assert (search.best_params_, search.best_score_) == ({"column": 1}, 1)


def test_scorer_pickles_and_explains_misuse():
    assert pickle.loads(pickle.dumps(kendall_scorer)) is kendall_scorer
    with pytest.raises(ValueError, match="as y"):
        kendall_scorer(SortByColumn(), np.eye(3))
    with pytest.raises(TypeError, match="StandardScaler"):
        kendall_scorer(StandardScaler(), np.eye(3), [0, 1, 2])


def test_tied_positions_gain_nothing_from_sorted_input():
    assert adjacency_score(np.arange(40), position=np.zeros(40)) < 0.2

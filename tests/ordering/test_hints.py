"""Hints, several sequences, direction, confidence and generation."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shapes import helix, ring, snapshots, strokes
from skgmn import GenerativeMarkovOrderer
from skgmn.metrics import kendall_score


@st.composite
def hinted_rows(draw):
    """Rows with many copies, and hints that a hidden order satisfies."""
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    n = draw(st.integers(1, 22))
    X = rng.integers(0, draw(st.sampled_from([2, 3, 100])), (n, 2))
    sequences, hidden = rng.integers(0, draw(st.integers(1, 2)), n), rng.permutation(n)
    known = rng.random(n) < draw(st.sampled_from([0, 0.3, 1]))
    hints = {"sequences": sequences, "times": np.where(known, hidden // draw(st.integers(1, 4)), np.nan)}
    for name, extreme in (("start", np.argmin), ("end", np.argmax)):
        hints[name] = np.zeros(n, bool)
        for label in np.unique(sequences):
            rows = np.flatnonzero(sequences == label)
            if draw(st.booleans()):
                hints[name][rows] = rng.random(len(rows)) < draw(st.sampled_from([0, 0.3]))
                hints[name][rows[extreme(hidden[rows])]] = True
    return X, hints


def assert_obeys(order, sequences, times, start, end):
    np.testing.assert_array_equal(np.sort(order), np.arange(len(sequences)))
    assert (np.diff(sequences[order]) >= 0).all()
    for label in np.unique(sequences):
        rows = order[sequences[order] == label]
        assert (np.diff(times[rows][~np.isnan(times[rows])]) >= 0).all()
        assert start[rows[0]] or not start[rows].any()
        assert end[rows[-1]] or not end[rows].any()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("method", ["path", "curve", "paper"])
@pytest.mark.filterwarnings("ignore:The rows marked start lie in the middle")
@settings(max_examples=25)
@given(hinted_rows(), st.booleans())
def test_hints_are_never_violated(method, case, cyclic):
    X, hints = case
    model = GenerativeMarkovOrderer(
        method=method, cyclic=cyclic, max_iter=1, hidden_layer_sizes=2, random_state=0
    )
    assert_obeys(model.fit(X, **hints).order_, **hints)
    np.testing.assert_array_equal(model.transform(X, **hints), model.order_)
    assert model.log_likelihood_ == model.log_likelihood(X, model.order_, sequences=hints["sequences"])
    assert ((model.confidence_ >= 0) & (model.confidence_ <= 1)).all()


@pytest.mark.parametrize("method", ["path", "curve"])
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("hint", ["start", "end", "times"])
def test_a_hint_sets_the_direction(method, sign, hint):
    X, t = helix(30)
    t = sign * t
    given = {"start": t == t.min(), "end": t == t.max(), "times": np.where(t % 20 == 5, t, np.nan)}[hint]
    if hint == "times":
        given[t == 0] = 0
    order = GenerativeMarkovOrderer(method=method, random_state=0).fit_transform(X, **{hint: given})
    assert kendall_score(t, order=order, signed=True) == pytest.approx(1)


@pytest.mark.parametrize("method", ["path", "curve"])
def test_a_loop_begins_at_start_or_the_earliest_time(method):
    X, t = ring()
    model = GenerativeMarkovOrderer(method=method, cyclic=True, random_state=0)
    assert t[model.fit_transform(X, start=t == 17)[0]] == 17
    order = model.fit_transform(X, times=np.where(np.isin(t, [30, 20, 10]), -t, np.nan))
    np.testing.assert_array_equal(t[order], (30 - np.arange(40)) % 40)


def test_start_opens_a_closed_path_where_it_says():
    X, t = ring()
    order = GenerativeMarkovOrderer(random_state=0).fit_transform(X, start=t == 17, end=t == 16)
    np.testing.assert_array_equal(t[order], (17 + np.arange(40)) % 40)


def test_a_few_times_put_the_stretches_of_a_broken_path_in_place():
    X, t = helix(60)
    X, t = X[t % 20 > 1], t[t % 20 > 1]
    t = np.where(t < 20, t + 60, np.where(t < 40, 59 - t, t))
    times = np.where(t % 7 == 0, t, np.nan)
    order = GenerativeMarkovOrderer(method="path", random_state=0).fit_transform(X, times=times)
    assert kendall_score(t, order=order, signed=True) == pytest.approx(1)


def test_times_as_dates_or_categories_and_sequences_as_text():
    X, t = snapshots(40)
    stage = (t * 3).astype(int)
    model = GenerativeMarkovOrderer(random_state=0)
    expected = model.fit_transform(X, times=stage)
    dates = pd.Series(pd.Timestamp("2020-01-01", tz="UTC") + pd.to_timedelta(stage, "D"))
    names = pd.Categorical.from_codes(stage, ["zygote", "morula", "blastocyst"], ordered=True)
    for times in (dates, names, pd.Series(names)):
        np.testing.assert_array_equal(model.fit_transform(X, times=times, sequences=["a"] * 40), expected)


@pytest.mark.parametrize(
    ("hints", "error", "message"),
    [
        ({"start": 2}, TypeError, r"start=np.arange\(len\(X\)\) == 2"),
        ({"end": [0, 0, 0, 1]}, TypeError, "end must be a boolean mask"),
        ({"times": [1, 2]}, ValueError, "times must have one entry per row"),
        ({"times": list("abcd")}, TypeError, "times must hold numbers"),
        ({"times": pd.Categorical(list("abcd"))}, TypeError, "no order"),
        ({"sequences": ["a", None, "b", "b"]}, ValueError, "no label at row 1"),
        ({"times": [1, 0, 2, 3], "start": np.arange(4) == 0}, ValueError, "start contradicts times"),
        ({"times": [1, 0, 2, 3], "end": np.arange(4) == 0}, ValueError, "end contradicts times"),
        ({"start": np.arange(4) == 1, "end": np.arange(4) == 1}, ValueError, "start contradicts end"),
    ],
)
def test_bad_hints_are_refused(hints, error, message):
    with pytest.raises(error, match=message):
        GenerativeMarkovOrderer().fit(helix(4)[0], **hints)


def test_sequences_without_times_come_to_run_one_way():
    X, t, sequences = strokes(8)
    model = GenerativeMarkovOrderer(random_state=0).fit(X, sequences=sequences)
    X, t, sequences = strokes(10, seed=1)
    order = model.transform(X, sequences=sequences)
    assert abs(kendall_score(t, order=order, sequences=sequences, signed=True)) > 0.95


def test_many_short_sequences_are_ordered_and_each_comes_out_the_same_among_few():
    X, t, sequences = strokes(100, n=12)
    model = GenerativeMarkovOrderer(hidden_layer_sizes=(16,), random_state=0).fit(X, sequences=sequences)
    assert abs(kendall_score(t, order=model.order_, sequences=sequences, signed=True)) > 0.95
    few = np.flatnonzero(sequences >= 97)
    np.testing.assert_array_equal(few[model.transform(X[few], sequences=sequences[few])], model.order_[-36:])


@pytest.fixture(scope="module")
def spiral():
    """A chain with known dynamics: turn, shrink, and add noise."""
    rng, turn = np.random.default_rng(0), 0.97 * np.array([[0.8, 0.6], [-0.6, 0.8]])
    states = [rng.normal(size=(60, 2))]
    for _ in range(11):
        states.append(states[-1] @ turn + rng.normal(0, [0.05, 0.1], (60, 2)))
    clips = np.stack(states, axis=1)
    X = np.c_[clips.reshape(-1, 2), np.full(720, 7.0)]
    hints = {"sequences": np.repeat(np.arange(60), 12), "times": np.tile(np.arange(12), 60)}
    return (
        GenerativeMarkovOrderer(random_state=0).fit(X[:600], **{k: v[:600] for k, v in hints.items()}),
        turn,
        X,
    )


def test_the_transition_knows_which_way_time_runs(spiral):
    model, _, X = spiral
    t, sequences = np.tile(np.arange(12), 10), np.repeat(np.arange(10), 12)
    order = model.transform(X[600:], sequences=sequences)
    assert kendall_score(t, order=order, sequences=sequences, signed=True) > 0.8


@pytest.mark.parametrize("n_rows", [1, 2])
def test_samples_have_the_true_mean_and_spread(spiral, n_rows):
    model, turn, _ = spiral
    x = np.array([0.6, -0.5])
    past = np.c_[[x @ np.linalg.inv(turn), x], [7, 7]][-n_rows:].squeeze()
    draws = np.concatenate([model.sample(past, 1, random_state=seed) for seed in range(300)])
    np.testing.assert_allclose(draws.mean(axis=0), [*x @ turn, 7], atol=0.03)
    np.testing.assert_allclose(draws.std(axis=0), [0.05, 0.1, 0], rtol=0.3)
    np.testing.assert_array_equal(*(model.sample(past, 4, random_state=0) for _ in range(2)))


def test_walk_follows_time_and_agrees_with_the_densities(spiral):
    model, _, X = spiral
    rows = X[600:612]
    visited = [0, *model.walk(rows, 0, 11)]
    assert visited[:4] == [0, 1, 2, 3]
    for step in range(2, 12):
        before, current, following = visited[step - 2 : step + 1]
        densities = model.transition_log_proba(rows[[current]], rows, X_before=rows[[before]])[0]
        assert following == np.argmax(np.where(np.isin(np.arange(12), visited[:step]), -np.inf, densities))


@pytest.mark.parametrize("method", ["auto", "path"])
def test_confidence_is_low_without_an_order_and_high_with_one(method):
    model = GenerativeMarkovOrderer(method=method, random_state=0)
    assert model.fit(np.random.default_rng(0).normal(size=(200, 20))).confidence_.mean() < 0.3
    confidence = model.fit(helix()[0]).confidence_
    assert confidence[:-1].min() > 0.9
    assert confidence[-1] == 0


@pytest.mark.parametrize("last", [0, 29])
def test_the_paper_trains_on_a_line_with_a_known_end(last):
    X, t = helix(30)
    model = GenerativeMarkovOrderer(method="paper", random_state=0).fit(X, end=t == last)
    assert np.abs(t[model.order_] - last).tolist() == list(range(29, -1, -1))
    assert model.history_[-10:].mean() > model.history_[:10].mean()


def test_a_loop_begins_with_the_whole_of_its_first_stage():
    X, t = ring()
    order = GenerativeMarkovOrderer(cyclic=True, random_state=0).fit_transform(X, start=t < 10)
    assert set(t[order[:10]]) == set(range(10))


def test_a_link_between_copies_is_trusted_like_those_beside_it():
    for X, trusted in ((helix()[0], True), (np.random.default_rng(0).normal(size=(60, 20)), False)):
        confidence = GenerativeMarkovOrderer(random_state=0).fit(np.r_[X, X]).confidence_
        assert (confidence[::2].mean() > 0.5) == trusted


def test_long_sequences_of_different_shapes_get_no_shared_curve():
    rng = np.random.default_rng(0)
    X = np.concatenate(rng.normal(size=(3, 60, 5)).cumsum(axis=1) + 30 * rng.normal(size=(3, 1, 5)))
    model = GenerativeMarkovOrderer(hidden_layer_sizes=4, random_state=0).fit(
        X, sequences=np.arange(180) // 60
    )
    assert model.method_ == "path"

"""Times as ranges, in groups and modulo a period."""

import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import config_context
from sklearn.model_selection import cross_validate

from shapes import helix
from skgmn import GenerativeMarkovOrderer
from skgmn._common.topology import LINE, LOOP
from skgmn._data.hints import check_hints
from skgmn._ordering.hints.constraints import dictated, impose, keep_times, obeys

NAN = np.nan


@pytest.fixture(autouse=True, scope="module")
def quick():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("skgmn._transition.fitting.FEWEST_EXAMPLES", np.inf)
        yield


def orderer(**parameters):
    return GenerativeMarkovOrderer(hidden_layer_sizes=2, random_state=0, **parameters)


@st.composite
def partial_orders(draw):
    """Ranges and groups that a hidden order satisfies, and a generator."""
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    n = draw(st.integers(3, 18))
    hidden = rng.permutation(n)
    groups = rng.integers(draw(st.sampled_from([1, 2, 6])), size=n)
    times = hidden // draw(st.integers(1, 3)) + 7 * groups
    ranges = times[:, None] + rng.integers(draw(st.sampled_from([1, 4])), size=(n, 2)) * [-1.0, 1.0]
    ranges[rng.random((n, 2)) < draw(st.sampled_from([0, 0.2, 0.6]))] = NAN
    start = (hidden == 0) & draw(st.booleans())
    return {"times": ranges, "time_groups": groups, "start": start}, rng


def precedence(times, time_groups, start):
    """Whether each row must come before each other."""
    earliest, latest = times.T
    exact = earliest == latest
    touching = (latest[:, None] == earliest) & ~(exact[:, None] | exact)
    return ((latest[:, None] < earliest) | touching) & (time_groups[:, None] == time_groups)


def breaks_none(order, given):
    begins = given["start"][order[0]] or not given["start"].any()
    return begins and not np.tril(precedence(**given)[order][:, order]).any()


def with_possible_start(given):
    """Of two ranges that touch, the earlier comes first, which the hidden order need not know."""
    return given | {"start": given["start"] & ~precedence(**given).any(axis=0)}


@given(partial_orders(), st.sampled_from([LINE, LOOP]), st.booleans())
def test_imposing_breaks_no_precedence_and_moves_nothing_needlessly(case, topology, in_stretches):
    given = with_possible_start(case[0])
    rng = case[1]
    n = len(given["start"])
    hints = check_hints(n, **given)
    draft = rng.permutation(n)
    assert obeys(draft, hints) == breaks_none(draft, given)
    assert dictated(hints) == (precedence(**given).sum() == n * (n - 1) // 2)
    order = impose(draft, hints, topology, rng.normal(size=(n, 2)) if in_stretches else None)
    assert sorted(order) == list(range(n))
    assert breaks_none(order, given)
    places = np.argsort(order)[None]
    np.testing.assert_array_equal(keep_times(places.copy(), hints), places)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.filterwarnings("ignore:The rows marked start")
@pytest.mark.parametrize("method", ["path", "curve"])
@settings(max_examples=12)
@given(partial_orders(), st.booleans(), st.sampled_from([2, 100]))
def test_ranges_and_groups_bind_even_copies(method, case, cyclic, n_values):
    given = with_possible_start(case[0])
    X = case[1].integers(n_values, size=(len(given["start"]), 2))
    model = orderer(method=method, cyclic=cyclic, max_iter=1).fit(X, **given)
    assert breaks_none(model.order_, given)
    np.testing.assert_array_equal(model.transform(X, **given), model.order_)


def test_ranges_keep_their_type_and_their_open_ends():
    stages = pd.CategoricalDtype(["early", "middle", "late"], ordered=True)
    tables = [
        [(1200, 1300), (1300, None), (None, 1200), (None, None)],
        np.array([[1200, 1300], [1300, np.inf], [-np.inf, 1200], [NAN, NAN]]),
        pd.DataFrame({"from": ["2001", "2002", None, None], "to": ["2002", None, "2001", None]}).astype(
            "M8[s]"
        ),
        pd.DataFrame({0: ["middle", "late", None, None], 1: ["late", None, "middle", None]}, dtype=stages),
    ]
    for times in tables:
        hints = check_hints(4, times=times)
        assert impose(np.arange(4), hints, LINE, may_turn=False).tolist() == [2, 0, 1, 3]
        assert np.isnan(hints.time_ranges()).tolist() == [[0, 0], [0, 1], [1, 0], [1, 1]]


def test_corrected_stretches_bind_and_the_rest_of_a_path_stays_whole():
    X, t = helix(60)
    corrected = np.where((t >= 20) & (t < 40), 59 - t, t)  # the middle third runs backwards
    fixed = (t >= 18) & (t < 42)
    model = orderer(method="path").fit(X, times=np.where(fixed, corrected, NAN), start=t == 0)
    assert corrected[model.order_].tolist() == list(range(60))


def test_cross_validation_slices_ranges_and_groups():
    X, t = helix(20)
    hints = {"times": np.c_[-t, 2 - t] + 50 * (t[:, None] % 2), "time_groups": t % 2}
    with config_context(enable_metadata_routing=True):
        folds = cross_validate(orderer(), X, params=hints, cv=2, return_estimator=True, error_score="raise")
    assert (np.diff(t[10:][folds["estimator"][0].order_]) < 0).all()


def test_a_frame_of_ranges_is_aligned_by_its_labels():
    X = pd.DataFrame(helix(4)[0], index=list("abcd"))
    times = pd.DataFrame({"from": [1, 3, 5], "to": [2, 4, NAN]}, index=list("cab"))
    assert [row for row in orderer().fit(X, times=times).order_ if row < 3] == [2, 0, 1]


@pytest.mark.parametrize(
    ("hints", "message"),
    [
        ({"times": [[1, 2], [9, 3], [4, 5], [8, 7]]}, "at rows 1, 3: the earliest time, 9, is after"),
        (
            {"times": [[3, 4], [0, 9], [1, 2], [5, 6]], "start": np.arange(4) == 0},
            "marks row 0, but row 2 has",
        ),
        (
            {"times": [0, 9, 1, 2], "time_groups": list("aabb"), "end": np.arange(4) == 2},
            "row 2, but row 3 has",
        ),
        ({"time_groups": list("aabb")}, "there are no times"),
        ({"times": range(4), "time_groups": list("ab")}, "time_groups must have one entry per row"),
    ],
)
def test_contradictions_are_refused_with_their_rows(hints, message):
    with pytest.raises(ValueError, match=message):
        orderer().fit(helix(4)[0], **hints)


@pytest.mark.parametrize(
    ("times", "period", "phases"),
    [
        ([6, 30, -3, NAN], 24, [0.25, 0.25, 0.875, NAN]),
        ([[22, 2], [18, 24], [0, 30], [25, 29]], 24.0, [0, 0.875, NAN, 0.125]),
        (pd.to_datetime(["2024-03-01 06:00", "2024-05-09 18:00"]), pd.Timedelta("1D"), [0.25, 0.75]),
        (np.array([6, 36], "m8[h]"), datetime.timedelta(days=1), [0.25, 0.5]),
        (np.array(["1970-01-08", "1970-01-02"], "M8[D]"), np.timedelta64(1, "W"), [0, 1 / 7]),
    ],
)
def test_times_count_modulo_the_period(times, period, phases):
    np.testing.assert_allclose(check_hints(len(times), times=times, period=period).phases(), phases)


def test_rounding_does_not_part_equal_phases_and_units_must_agree():
    assert not check_hints(3, times=0.1 + 24 * np.arange(3), period=24).timed
    with pytest.raises(TypeError, match="does not suit these times"):
        check_hints(2, times=[1, 2], period=np.timedelta64(1, "D"))

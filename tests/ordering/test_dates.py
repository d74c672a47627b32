import datetime

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsRegressor

import skgmn
from shapes import helix, ring, snapshots
from skgmn import GenerativeMarkovOrderer
from skgmn._common.topology import LINE, LOOP
from skgmn._data.columns import aligned
from skgmn._data.hints import check_hints
from skgmn._data.times import Units, time_levels
from skgmn._geometry.novelty import NoAnalogueWarning
from skgmn._ordering.hints.regression import Features, GaussianProcess
from skgmn._ordering.hints.rough_dates import rejoin_by_dates
from skgmn.metrics import kendall_score


def orderer(**parameters):
    return GenerativeMarkovOrderer(hidden_layer_sizes=2, random_state=0, **parameters)


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr("skgmn._transition.fitting.FEWEST_EXAMPLES", np.inf)


def covered(interval, truth):
    return np.mean((interval[:, 0] <= truth) & (truth <= interval[:, 1]))


def collection_days(t, spread=0.12):
    return np.floor(5 * (t + np.random.default_rng(1).normal(0, spread, len(t))).clip(0, 0.999))


@pytest.mark.parametrize(("noise", "gain"), [(0.2, -0.01), (1.2, 0.05)])
def test_overlapping_days_help_snapshots(noise, gain):
    X, t = snapshots(noise=noise)
    days = collection_days(t)
    model = orderer(method="curve", strict_times=False).fit(X, times=days)
    alone = kendall_score(t, order=orderer(method="curve").fit(X).order_)
    assert kendall_score(t, order=model.order_, signed=True) > alone + gain
    assert (np.diff(days[model.order_]) < 0).any() or noise > 1
    np.testing.assert_array_equal(model.transform(X[::-1], times=days[::-1]), len(X) - 1 - model.order_)


def test_sharp_rough_dates_outweigh_very_noisy_rows():
    X, t = snapshots(300, noise=2.5)
    days = collection_days(t, 0.02)
    order = orderer(method="curve", strict_times=False).fit(X, times=days).order_
    assert kendall_score(t, order=order, signed=True) > 0.78


def test_dates_reveal_a_time_that_is_not_what_varies_most():
    rng = np.random.default_rng(0)
    wealth, t = rng.random((2, 120))
    X = np.c_[
        snapshots(120, noise=0.1)[0], np.outer(t, np.linspace(0.5, 1, 6)) + rng.normal(0, 0.1, (120, 6))
    ]
    blind = orderer(method="curve").fit(X)
    assert kendall_score(wealth, order=blind.order_) > 0.8
    asked = np.isin(np.arange(120), skgmn.suggest(blind, X, n_rows=25))
    model = orderer(method="curve").fit(X, times=np.where(asked, t, np.nan))
    tau = kendall_score(t, order=model.order_, signed=True)
    assert tau > 0.7
    assert model.reliability_ < tau + 0.1
    assert covered(model.position_interval_, np.argsort(np.argsort(t)) / 119) > 0.8


@pytest.mark.parametrize("strict", [True, False])
@pytest.mark.parametrize("known", ["two", "one stretch", "three cores"])
def test_dates_that_agree_leave_an_order_alone(known, strict):
    X, t = snapshots(120, noise=0.15)
    core = (3 * t).astype(int)
    hints = {
        "two": {"times": np.where(np.arange(120) < 2, t, np.nan)},
        "one stretch": {"times": np.where(t < 0.25, t, np.nan)},
        "three cores": {"times": t - core / 3, "time_groups": core},
    }[known]
    for method, rows in (("curve", X), ("path", snapshots(120, noise=0)[0])):
        order = orderer(method=method, strict_times=strict).fit(rows, **hints).order_
        assert kendall_score(t, order=order, signed=True) > 0.94


def test_rough_dates_move_the_rows_of_a_tree():
    X, t = snapshots(100, noise=0.6)
    start, days = t < 0.05, collection_days(t, 0.05)
    model = orderer(method="tree", strict_times=False).fit(X, times=days, start=start)
    assert kendall_score(t, order=model.order_) > kendall_score(t, order=model.transform(X, start=start))


@pytest.mark.parametrize("sign", [1, -1])
def test_rough_dates_turn_a_path_and_do_not_break_it(sign):
    X, t = helix(40)
    model = orderer(strict_times=False).fit(X, times=sign * collection_days(t / 40, 0.2))
    assert kendall_score(sign * t, order=model.order_, signed=True) == pytest.approx(1)


def test_rough_dates_cut_a_loop_and_yield_to_a_mark():
    X, t = ring(30)
    months = np.where(t == 12, 0, t // 5)
    assert t[orderer(cyclic=True, strict_times=False).fit(X, times=months).order_].tolist() == list(range(30))
    model = orderer(cyclic=True, strict_times=False).fit(X, times=months, start=t == 3)
    assert t[model.order_][:2].tolist() == [3, 4]


@pytest.mark.parametrize("topology", [LINE, LOOP])
def test_rough_dates_rejoin_the_stretches_of_a_path(topology):
    u = np.arange(240) / 240
    points = np.c_[np.sin(2 * np.pi * u), np.sin(4 * np.pi * u)] if topology.closed else np.c_[u, u**2]
    hints = check_hints(240, times=u + np.random.default_rng(0).normal(0, 0.06, 240), strict_times=False)
    wrong = np.r_[0:120, 239:119:-1] if topology.closed else np.r_[100:170, 99:-1:-1, 170:240]
    for order in (wrong, np.arange(240)):
        found = rejoin_by_dates(order, points, hints, topology)
        assert kendall_score(u, order=found, cyclic=topology.closed) > 0.98


def test_new_rows_are_dated_better_than_by_their_neighbours_and_within_the_interval():
    X, t = snapshots(500, noise=0.5)
    years = 1900 + 100 * t**2
    model = orderer(method="curve").fit(X[:200], times=np.where(np.arange(200) < 50, years[:200], np.nan))
    times, interval = model.predict_times(X[200:], return_interval=True)
    peer = KNeighborsRegressor().fit(X[:50], years[:50]).predict(X[200:])
    assert np.abs(times - years[200:]).mean() < np.abs(peer - years[200:]).mean()
    assert 0.8 < np.mean((interval[:, 0] <= years[200:]) & (years[200:] <= interval[:, 1])) < 0.98
    np.testing.assert_allclose(model.predict_times(X[200:201]), times[:1])


def test_left_out_rows_are_predicted_as_by_a_process_without_them():
    rng = np.random.default_rng(0)
    features, moved = (Features(rng.normal(size=(12, 1)), rng.normal(size=(12, 3))) for _ in range(2))
    process = GaussianProcess.fit(features, rng.normal(size=(12, 2)), rng.random(12))
    stage = np.arange(12) % 5
    means, deviations = process.held_out(moved, stage[:, None] == stage)
    for out in stage == np.arange(5)[:, None]:
        rest = GaussianProcess(
            *features.only(~out), process.targets[~out], process.blur[~out], process.weights
        )
        expected = rest.predict(moved.only(out), rest.precision())
        np.testing.assert_allclose(np.c_[means, deviations][out], np.c_[expected])


def test_rows_between_the_sampled_days_are_dated_between_them():
    rng = np.random.default_rng(0)
    t = np.r_[np.repeat(np.arange(6.0), 5), rng.uniform(0, 5, 40)]
    X = np.c_[t / 2, np.sin(t / 1.5)] @ rng.normal(size=(2, 40)) + rng.normal(0, 0.5, (70, 40))
    times, interval = orderer().fit(X[:30], times=t[:30]).predict_times(X[30:], return_interval=True)
    assert np.abs(times - t[30:]).mean() < 0.2  # the nearest day would miss by 0.25
    assert covered(interval, t[30:]) > 0.85


def test_pure_noise_gets_intervals_that_span_the_days():
    X = np.random.default_rng(0).normal(size=(60, 30))
    model = orderer().fit(X[:30], times=np.arange(30) % 5)
    assert np.ptp(model.predict_times(X[30:], return_interval=True)[1], axis=1).min() > 3


def test_intervals_of_skewed_times_are_narrow_where_those_lie_close():
    X, t = snapshots(150, noise=0.2)
    minutes = 1000**t
    model = orderer(method="curve").fit(X[:60], times=minutes[:60])
    interval = model.predict_times(X[60:], return_interval=True)[1]
    assert np.ptp(interval, axis=1)[t[60:] < 0.3].max() < 20
    assert covered(interval, minutes[60:]) > 0.8


def test_ranges_and_open_ends_date_new_rows():
    X, t = snapshots(160, noise=0.3)
    ranges = 100 * (np.floor(5 * t)[:, None] + [12, 13])
    ranges[::7, 1] = np.nan
    times = orderer(method="curve").fit(X[:80], times=ranges[:80]).predict_times(X[80:])
    assert np.abs(times - 1200 - 500 * t[80:]).mean() < 35


def test_only_rows_outside_the_groups_give_the_scale():
    X, t = helix(30)
    groups = np.where(t % 2, "core", None)
    model = orderer().fit(X, times=np.where(t % 2, 1000 + 7 * t, t), time_groups=groups)
    np.testing.assert_allclose(model.predict_times(X), t, atol=0.5)
    with pytest.raises(ValueError, match="only the rows that have no label"):
        orderer().fit(X, times=t, time_groups=t % 2).predict_times(X)


@pytest.mark.parametrize("loop", [{"cyclic": True}, {"period": 24}])
def test_dates_and_intervals_go_round_a_loop(loop):
    rng = np.random.default_rng(0)
    hour = rng.uniform(0, 24, 260)
    X = np.cos((hour[:, None] - np.arange(20)) * np.pi / 12) + rng.normal(0, 0.3, (260, 20))
    times, interval = orderer(**loop).fit(X[:60], times=hour[:60]).predict_times(X[60:], return_interval=True)
    assert LOOP.apart(times - hour[60:], 24).max() < 2.5
    low, high = interval.T
    assert (low > high).any()
    assert np.mean((hour[60:] - low) % 24 <= (high - low) % 24) > 0.8


@pytest.mark.parametrize("n_columns", [20, 400])
def test_a_row_like_no_fitted_one_is_scored_low_warned_of_and_not_pinned_down(n_columns):
    X, t = snapshots(100, noise=0.2)
    X = X @ np.random.default_rng(0).normal(size=(20, n_columns))
    model = orderer(method="curve").fit(X[:80], times=t[:80])
    rows = np.r_[X[80:], 5 * np.random.default_rng(1).normal(size=(1, n_columns))]
    assert (model.score_samples(rows) < -1).tolist() == [False] * 20 + [True]
    with pytest.warns(NoAnalogueWarning, match="like row 20 of X"):
        interval = model.predict_times(rows, return_interval=True)[1]
    assert covered(interval[-1:], t[:80]) == 1
    assert np.ptp(interval[:-1], axis=1).max() < 0.4


def test_dates_come_back_as_dates_through_save_and_load(tmp_path):
    X, t = helix(30)
    days = np.datetime64("2024-02-20") + t
    skgmn.save(orderer().fit(X, times=pd.Series(days).where(t % 3 == 1)), tmp_path / "model.skgmn")
    times, interval = skgmn.load(tmp_path / "model.skgmn").predict_times(X, return_interval=True)
    assert times.dtype.kind == interval.dtype.kind == "M"
    assert np.abs(times - days).max() < np.timedelta64(6, "h")


def test_a_sequence_without_two_times_is_not_dated():
    X, t = helix(16)
    times = np.r_[t, np.where(t == 0, 5, np.nan)]
    model = orderer(n_sequences=2).fit(np.r_[X, X + 30], times=times)
    np.testing.assert_allclose(model.predict_times(np.r_[X, X + 30]), np.r_[t, t * np.nan], atol=1e-3)
    with pytest.raises(ValueError, match="needs a fit with times"):
        orderer().fit(X).predict_times(X)


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        (pd.Categorical([10, 2, 7]), [2.0, 7.0, 10.0]),
        (pd.Categorical([10, 2, 7], [10, 7, 5, 2], ordered=True), [10.0, 7.0, 2.0]),
        (pd.Categorical(list("bca"), list("cba"), ordered=True), list("cba")),
        (pd.array([3, None, 1], "Int64"), [1.0, 3.0]),
        (
            [datetime.date(2020, 1, 2), None, datetime.date(2019, 1, 1)],
            np.array(["2019", "2020-01-02"], "M8"),
        ),
        (pd.Series(pd.to_datetime(["2020-01-01 01:00+01:00"] * 3)), np.array(["2020-01-01"], "M8")),
        (pd.to_timedelta([2, 1, None], "h"), np.array([1, 2], "m8[h]")),
    ],
)
def test_times_keep_their_units(times, expected):
    units, numbers = Units.of(time_levels(times, 3)[1])
    np.testing.assert_array_equal(units.restore(numbers), expected)
    assert pd.isna(units.restore(np.array([np.nan]))).all()


def test_a_series_is_aligned_by_its_labels():
    t = pd.Series(np.arange(30.0), index=[f"s{i}" for i in range(30)])
    X = pd.DataFrame({"a": -t, "b": 5 * np.sin(t / 5)})
    model = orderer().fit(X, times=t.where(t % 5 == 0).sort_index(), start=(t == 0)[::-1])
    assert model.order_.tolist() == list(range(30))
    np.testing.assert_allclose(model.predict_times(X), t, atol=0.5)
    assert model.transform(X, start=(t == 29)[-2:])[0] == 29


def test_labels_that_cannot_be_trusted():
    X = pd.DataFrame(np.eye(3), index=list("abc"))
    for index in (range(3), list("xyz"), list("abz")):
        assert aligned(pd.Series([3, 1, 2], index), X, "times").tolist() == [3, 1, 2]
    assert aligned(pd.Series(range(4), list("zcba")), X, "times").tolist() == [3, 2, 1]
    pairs = pd.MultiIndex.from_arrays([list("aab"), [1, 2, 1]])
    assert aligned(pd.Series([3, 1, 2], pairs[::-1]), X.set_axis(pairs), "times").tolist() == [2, 1, 3]
    for index, fault in ((list("baz"), "has 'z'"), (list("baa"), "repeats 'a'")):
        with pytest.raises(ValueError, match=f"times cannot be aligned.*{fault}"):
            aligned(pd.Series([3, 1, 2], index), X, "times")
    with pytest.warns(UserWarning, match="times has the index of X in another order") as caught:
        model = orderer().fit(X.reset_index(drop=True), times=pd.Series([3, 1, 2], [2, 1, 0]))
    assert (model.order_.tolist(), len(caught)) == ([1, 2, 0], 1)

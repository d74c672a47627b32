"""``progress_`` measures the way, and with a ``period`` it is the phase."""

import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.exceptions import NotFittedError

import skgmn
from shapes import fork
from skgmn import GenerativeMarkovOrderer
from skgmn._common.topology import LOOP
from skgmn._geometry.arc_length import in_step
from skgmn.metrics import kendall_scorer
from stored_models import FOLDER


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr("skgmn._transition.fitting.FEWEST_EXAMPLES", np.inf)


def orderer(method, **parameters):
    return GenerativeMarkovOrderer(method=method, hidden_layer_sizes=2, random_state=0, **parameters)


def arc(t, noise):
    """Run at an even pace."""
    clean = np.c_[np.cos(3 * t), np.sin(3 * t), t]
    return clean + np.random.default_rng(1).normal(0, noise, clean.shape)


def clock(hours, noise=0.2):
    """Most columns peak near dawn or dusk, so the loop is a long ellipse."""
    rng = np.random.default_rng(0)
    peaks = rng.normal(0, 0.5, 40) + np.pi * rng.integers(2, size=40)
    return np.cos(hours[:, None] * np.pi / 12 - peaks) + rng.normal(0, noise, (len(hours), 40))


def hours_off(phases, hours):
    return 24 * LOOP.apart(phases - hours / 24).mean()


@pytest.mark.filterwarnings("ignore:The rows fall into 2 groups")
@pytest.mark.parametrize(("method", "noise"), [("path", 0.002), ("curve", 0.02), ("tree", 0.02)])
def test_crowded_rows_lie_close_and_lost_rows_leave_a_hole(method, noise):
    t = np.r_[np.linspace(0, 0.1, 50), np.linspace(0.11, 0.5, 30), np.linspace(0.7, 1, 25)]
    X = arc(t, noise)
    model = orderer(method, output="progress").fit(X, start=t == 0)
    assert np.abs(model.progress_ - t).mean() < 0.04
    assert model.progress_[80:].min() - model.progress_[:80].max() > 0.12
    assert (np.diff(model.progress_[model.order_]) >= 0).all()
    np.testing.assert_allclose(model.transform(X)[:, 0], model.progress_, atol=0.02)
    assert list(model.get_feature_names_out()) == ["progress"]


@pytest.mark.parametrize(("method", "noise"), [("path", 0.001), ("curve", 0.02)])
def test_sequences_share_one_scale(method, noise):
    t = np.r_[np.linspace(0, 1, 50), np.linspace(0.3, 0.6, 30)]
    model = orderer(method).fit(
        arc(t, noise), sequences=np.arange(80) >= 50, start=np.isin(range(80), [0, 50])
    )
    assert np.abs(model.progress_ - t).max() < 0.07


def test_each_sequence_of_a_mixture_has_its_own_progress():
    t = np.linspace(0, 1, 30) ** 2
    X = np.r_[arc(t, 0), arc(t[:25], 0) + 9]
    model = orderer("path", n_sequences=2, output="progress")
    placed = model.fit_transform(X, start=np.isin(range(55), [0, 30]))
    np.testing.assert_allclose(placed[:, 0], np.r_[t, t[:25] / t[24]], atol=0.01)
    np.testing.assert_allclose(model.progress_, placed[:, 0], atol=1e-6)


def test_a_short_branch_ends_early():
    X, t, branch = fork(240)
    kept = (branch != 2) | (t < 1.5)
    model = orderer("tree").fit(X[kept], start=t[kept] < 0.1)
    assert model.progress_[branch[kept] == 2].max() == pytest.approx(0.75, abs=0.1)


@pytest.mark.parametrize("X", [np.ones((1, 2)), np.ones((5, 2)), np.eye(2)])
@pytest.mark.parametrize("period", [None, 24])
def test_the_least_tables_have_a_progress(X, period):
    progress = orderer("auto", period=period).fit(X).progress_
    assert progress.min() == 0
    assert progress.max() <= 1


@settings(derandomize=True, max_examples=30)
@given(st.lists(st.floats(0, 0.999), min_size=1, max_size=20, unique=True), st.integers(0, 20))
def test_phases_that_are_in_step_stay(phases, turn):
    phases = np.roll(np.sort(phases), turn)
    np.testing.assert_array_equal(in_step(phases, LOOP), phases)


@pytest.mark.parametrize(("method", "noise"), [("path", 0.01), ("curve", 0.2)])
def test_progress_is_the_phase_when_most_rows_are_from_the_daytime(method, noise):
    hours = np.r_[np.linspace(8, 18, 50), np.arange(20, 32, 2)]
    progress = orderer(method, period=24).fit(clock(hours, noise)).progress_
    assert 24 * np.abs(LOOP.moved(hours / 24, progress)).mean() < 0.6


@pytest.mark.parametrize(("method", "noise"), [("path", 0.01), ("curve", 0.2)])
def test_phase_zero_is_time_zero_over_two_days(method, noise):
    hours = np.arange(5.0, 53, 1.3)
    X = clock(hours, noise)
    model = orderer(method, period=24, output="progress")
    model.fit(X, times=np.where(np.arange(len(X)) % 4, np.nan, hours))
    assert hours_off(model.progress_, hours) < 0.5
    assert hours_off(model.transform(X)[:, 0], hours) < 0.5
    assert kendall_scorer(model, X, hours) > 0.9


@pytest.mark.parametrize("period", [np.timedelta64(1, "D"), datetime.timedelta(1), pd.Timedelta("24h")])
def test_dates_count_from_midnight_under_a_duration(period, tmp_path):
    hours = np.arange(7, 55, 5)
    model = orderer("path", period=period)
    model.fit(clock(hours, 0.01), times=np.datetime64("2024-03-01T00") + hours.astype("m8[h]"))
    assert hours_off(model.progress_, hours) < 0.3
    skgmn.save(model, tmp_path / "clock.skgmn")
    assert skgmn.load(tmp_path / "clock.skgmn").period == period


def test_two_days_that_drift_apart_share_one_loop():
    hours = np.arange(0.0, 48, 2)
    X = clock(hours, 0.05) + np.outer(hours / 48, np.random.default_rng(3).normal(size=40))
    progress = orderer("auto", period=24).fit(X).progress_
    assert 24 * np.abs(LOOP.moved(hours / 24 % 1, progress)).mean() < 0.5


def test_a_few_columns_that_keep_time_outweigh_many_loud_ones():
    hours = np.arange(0.0, 48, 1.5)
    X = np.c_[clock(hours, 0.3), np.random.default_rng(2).normal(0, 1.2, (32, 100))]
    free, timed = (orderer("curve", **loop).fit(X).progress_ for loop in ({"cyclic": True}, {"period": 24}))
    errors = [24 * np.abs(LOOP.moved(hours / 24, progress)).mean() for progress in (free, timed)]
    assert errors[1] < 0.7 * errors[0]


def test_columns_that_are_no_cosines_keep_a_free_curve():
    t = np.random.default_rng(0).random(300)
    turns = 2 * np.pi * t[:, None]
    X = np.c_[np.cos(turns), np.sin(2 * turns), np.cos(3 * turns + 1), np.sin(3 * turns + 1)]
    X += np.random.default_rng(0).normal(0, 0.05, X.shape)
    assert kendall_scorer(orderer("curve", period=1).fit(X), X, t) > 0.95


@pytest.mark.parametrize("period", [0, -1, np.inf, "24h", datetime.timedelta(0), np.timedelta64("NaT", "s")])
def test_a_bad_period_is_refused(period):
    with pytest.raises(ValueError, match="period"):
        orderer("path", period=period).fit(np.eye(4))


def test_a_tree_has_no_period():
    with pytest.raises(ValueError, match="period"):
        orderer("tree", period=24).fit(np.eye(4), start=np.arange(4) == 0)


@pytest.mark.parametrize("name", ["path", "curve"])
def test_an_older_model_asks_for_a_refit(name):
    model = skgmn.load(FOLDER / "2" / f"{name}.skgmn").set_params(output="progress")
    with pytest.raises(NotFittedError, match="Fit it again"):
        _ = model.progress_
    with pytest.raises(NotFittedError, match="Fit it again"):
        model.transform(np.ones((2, model.n_features_in_)))

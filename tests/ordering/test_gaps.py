"""NaN is a value that was not measured."""

import numpy as np
import pandas as pd
import pytest

import skgmn
from shapes import snapshots
from skgmn import GenerativeMarkovOrderer
from skgmn._data.missing import fit_filler
from skgmn.metrics import kendall_score


def orderer(**parameters):
    return GenerativeMarkovOrderer(hidden_layer_sizes=(2,), random_state=0, **parameters)


def holed(X, share=0.1):
    return np.where(np.random.default_rng(0).random(X.shape) < share, np.nan, X)


@pytest.fixture(scope="module")
def motion():
    t = np.random.default_rng(0).permutation(60)
    whole = np.sin(np.outer(t / 60, np.linspace(4, 16, 12)) + np.arange(12))
    X = holed(whole)
    X.flags.writeable = False
    return orderer().fit(X), X, whole, t


def test_a_path_with_gaps_is_ordered_and_filled_far_better_than_by_means(motion):
    model, X, whole, t = motion
    assert kendall_score(t, order=model.order_) == pytest.approx(1)
    filled, missing = fit_filler(X).fill(X), np.isnan(X)
    np.testing.assert_array_equal(filled[~missing], X[~missing])
    assert np.abs(filled - whole)[missing].mean() < 0.1 * np.abs(np.nanmean(X, 0) - whole)[missing].mean()


def test_later_calls_repeat_the_fit(motion, tmp_path):
    model, X, _, _ = motion
    skgmn.save(model, tmp_path / "model.skgmn")
    model = skgmn.load(tmp_path / "model.skgmn")
    np.testing.assert_array_equal(model.transform(X), model.order_)
    assert model.score(X) == pytest.approx(model.log_likelihood_ / 59)
    rows = X[model.order_[:12]]
    first = model.transition_log_proba(rows[:1], rows[1:2])
    later = model.transition_log_proba(rows[1:-1], rows[2:], X_before=rows[:-2])
    assert first.sum() + later.trace() == pytest.approx(model.log_likelihood(rows))
    assert abs(model.walk(rows, 5, 1)[0] - 5) == 1
    assert np.isfinite(model.sample(X[np.isnan(X).any(axis=1)][0], 2)).all()
    placed = model.set_params(output="position").transform(X[:5])
    np.testing.assert_allclose(placed[:, 0], model.position_[:5], atol=1e-4)


def test_shuffling_and_units_change_only_the_volume_of_what_was_measured(motion):
    model, X, _, _ = motion
    rows = np.random.default_rng(1).permutation(len(X))
    again = orderer().fit(pd.DataFrame(1e3 * X[rows] + 1e6).convert_dtypes())
    np.testing.assert_array_equal(rows[again.order_], model.order_)
    measured = np.isfinite(X[model.order_[1:]]).sum()
    assert again.log_likelihood_ == pytest.approx(model.log_likelihood_ - measured * np.log(1e3), abs=1)


def test_a_model_of_whole_rows_takes_rows_with_gaps():
    X, t = snapshots(80, noise=0.1)
    model = orderer(output="position").fit(X[:50])
    assert kendall_score(t[50:], position=model.transform(holed(X[50:], 0.3))) > 0.9


def test_counts_with_gaps_and_a_column_never_measured_take_a_metric_and_hints():
    t = np.random.default_rng(0).permutation(30)
    X = holed(np.rint(100 * np.exp(-(((t[:, None] - np.arange(30)) / 6) ** 2))))
    X[:, 7] = np.nan
    model = orderer(metric="hellinger").fit(X, times=np.where(t % 10, np.nan, -t))
    assert kendall_score(-t, order=model.order_, signed=True) > 0.97


@pytest.mark.parametrize("X", [[[1, np.nan]], [[1, np.nan], [np.nan, 2]], [[1, np.nan], [1, 2], [np.nan, 2]]])
def test_tiny_tables(X):
    model = orderer().fit(X)
    assert sorted(model.order_) == list(range(len(X)))
    assert np.isfinite(model.log_likelihood_)


def test_refusals(motion):
    model, X, _, _ = motion
    with pytest.raises(ValueError, match="method='paper' takes no NaN"):
        orderer(method="paper").fit(X)
    X = X.copy()
    X[7] = np.nan
    for call in (orderer().fit, model.transform):
        with pytest.raises(ValueError, match="Row 7 of X is all NaN"):
            call(X)

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from skgmn import trends
from skgmn._analysis.trends import CAUTION, PENALTIES, _fit


def table(n=300):
    rng = np.random.default_rng(0)
    t = rng.random(n)
    signal = np.c_[t, np.exp(-80 * (t - 0.3) ** 2), np.zeros(n), np.sin(np.pi * t)]
    return signal + rng.normal(0, 0.1, signal.shape), signal, t


def test_curves_shares_and_peaks_are_the_true_ones():
    X, signal, t = table()
    found = trends(pd.DataFrame(X, columns=["rise", "burst", "noise", "arch"]), t)
    np.testing.assert_allclose(found.explained, signal.var(axis=0) / (signal.var(axis=0) + 0.01), atol=0.03)
    np.testing.assert_allclose(found.peak[[0, 1, 3]], [1, 0.3, 0.5], atol=0.04)
    np.testing.assert_allclose(found.curves[:, 3], np.sin(np.pi * found.grid), atol=0.1)
    assert [name for name in found.names[found.column_order] if name != "noise"] == ["burst", "arch", "rise"]


def test_form_row_order_and_units_change_nothing():
    X, _, t = table(60)
    expected = trends(X, t)
    labelled = pd.DataFrame(X, index=[f"s{i}" for i in range(60)])
    for found in (
        trends(sparse.csr_array(X), t[:, None]),
        trends(1e6 + 1e3 * X[::-1], 5 * t[::-1]),
        trends(labelled, pd.Series(t, labelled.index).sort_index()),
        trends(np.r_[X, X[:5] + 9], np.r_[t, np.full(5, np.nan)]),
    ):
        np.testing.assert_allclose(found.explained, expected.explained, atol=1e-6)
        np.testing.assert_array_equal(found.column_order, expected.column_order)


def test_gaps_are_left_out_and_a_constant_column_has_no_peak():
    X, _, t = table()
    X = np.c_[np.full(len(t), 0.1), X, np.full(len(t), np.nan)]
    X[::3, 2] = np.nan
    found = trends(X, t)
    np.testing.assert_allclose(found.curves[:, 2], np.exp(-80 * (found.grid - 0.3) ** 2), atol=0.12)
    assert found.explained[[0, 5]].tolist() == [0, 0]
    assert np.isnan(found.peak[[0, 5]]).all()
    assert found.column_order[0] not in (0, 5)


def test_a_loops_curves_close():
    t = np.arange(40) / 40
    found = trends(np.cos(2 * np.pi * (t[:, None] - [0.98, 0.4])), t, cyclic=True)
    np.testing.assert_allclose(found.curves[0], found.curves[-1])
    np.testing.assert_allclose(found.peak, [0.98, 0.4])


def test_the_fit_is_the_best_of_the_penalised_regressions():
    rng = np.random.default_rng(0)
    basis = rng.dirichlet(np.ones(6), 40)
    y, bends = basis @ rng.normal(size=6) + rng.normal(0, 0.05, 40), np.diff(np.eye(6), 2, axis=0)
    solvers = [np.linalg.solve(basis.T @ basis + p * 40 / 6 * bends.T @ bends, basis.T) for p in PENALTIES]
    best = min(
        solvers, key=lambda s: np.sum((y - basis @ s @ y) ** 2) / (40 - CAUTION * np.trace(basis @ s)) ** 2
    )
    np.testing.assert_allclose(_fit(basis, bends, y[:, None], np.ones(len(y)))[0][:, 0], best @ y, atol=1e-6)


@pytest.mark.parametrize("position", [[0, 1], [1, 1, 1], [0, 1, np.inf], list("abc"), [0, 1, 2]])
def test_bad_positions_are_refused(position):
    with pytest.raises(ValueError, match="position must"):
        trends(np.eye(3), position, cyclic=True)


HOURS = np.arange(0, 48, 1.5)


@pytest.mark.parametrize(
    ("position", "period", "hour"),
    [
        (HOURS, 24, 1),
        (HOURS % 24 / 24, 24, 1),
        (HOURS % 24 / 48, 0.5, 1 / 48),
        (HOURS % 24 / 24, np.timedelta64(1, "D"), np.timedelta64(1, "h")),
        (
            pd.Timestamp("2024-03") + pd.to_timedelta(HOURS, "h"),
            pd.Timedelta("1D"),
            np.timedelta64(1, "h"),
        ),
    ],
)
def test_peaks_are_in_the_units_of_the_period(position, period, hour):
    X = 5 + np.cos((HOURS[:, None] - [23, 6]) * np.pi / 12) * [2, 0.5]
    found = trends(X, position, period=period)
    np.testing.assert_allclose(found.peak / hour, [23, 6], atol=0.25)
    np.testing.assert_allclose(found.amplitude, [2, 0.5], rtol=0.02)
    assert found.grid[-1] / hour == pytest.approx(24)


def test_positions_that_may_be_times_or_phases_are_refused():
    with pytest.raises(ValueError, match="times or phases"):
        trends(np.eye(32), HOURS / 48, period=0.5)

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from skgmn import plot


def names(labels):
    return [label.get_text() for label in labels]


def waves(n):
    rng = np.random.default_rng(0)
    t = rng.permutation(n) / n
    columns = {"late": t, "noise": rng.random(n), "$a_$": np.exp(-30 * (t - 0.5) ** 2), "early": -t}
    return pd.DataFrame(columns, index=[f"s{i}" for i in range(n)]), np.argsort(t)


def test_a_heatmap_shows_the_columns_that_change_under_their_own_names(ax):
    table, order = waves(30)
    table.iloc[order[3], 0] = np.nan
    values = plot.heatmap(table, order, n_columns=3, ax=ax).get_array()
    assert names(ax.get_yticklabels()) == ["early", "$a_$", "late"]
    assert names(ax.get_xticklabels()) == list(table.index[order])
    early = table["early"].to_numpy()[order]
    np.testing.assert_allclose(values[0], (early - early.mean()) / early.std())
    assert np.argwhere(values.mask).tolist() == [[2, 3]]


def test_many_rows_are_averaged_in_runs(ax):
    table, order = waves(900)
    values = plot.heatmap(sparse.csr_array(table.to_numpy()), order, n_columns=3, ax=ax).get_array()
    assert values.shape == (3, 300)
    assert values[2, 0] == pytest.approx((1 - 449.5) / np.arange(900).std())


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, pd.DataFrame])
def test_a_battleship_has_a_centred_bar_as_wide_as_each_share(ax, form):
    counts = np.array([[0, 12, 4, 0], [0, 0, 0, 0], [90, 0, 9, 1]])
    boxes = [
        p.get_extents() for p in plot.battleship(form(counts), [2, 1, 0], n_columns=3, ax=ax).get_paths()
    ]
    assert names(ax.get_xticklabels()) == ["0", "2", "1"]
    np.testing.assert_allclose([box.width for box in boxes], [0.9, 0.09, 0.25, 0.75])
    middles = np.array([box.get_points().mean(axis=0) for box in boxes])
    np.testing.assert_allclose(middles, np.c_[ax.get_xticks()[[0, 1, 1, 2]], [0, 0, 2, 2]], atol=1e-12)


def test_a_battleship_needs_counts(ax):
    with pytest.raises(ValueError, match="none negative"):
        plot.battleship([[1, -1], [2, 2]], [0, 1], ax=ax)

from functools import partial

import dask.array
import numpy as np
import pytest
from scipy import sparse

from skgmn._data.preparation import Recipe, are_distances, prepare_cells, prepare_table

RNG = np.random.default_rng(0)
T = np.linspace(0, 1, 60)[:, None]
PROFILE = np.exp(-((T - np.linspace(0, 1, 8)) ** 2) / 0.05)
COUNTS = RNG.poisson(20 * PROFILE * RNG.uniform(1, 10, T.shape)).astype(float)
READINGS = np.hstack([1000 + 300 * T, 20 + 5 * np.sin(4 * T), 0.01 * T**2])


@pytest.mark.parametrize(
    "X",
    [COUNTS, 100 * COUNTS / COUNTS.sum(1, keepdims=True), RNG.poisson(100 * (1 + PROFILE) * 10 ** T[::-1])],
    ids=["sparse counts", "percentages", "deep counts"],
)
def test_counts_become_roots_of_shares(X):
    np.testing.assert_allclose(prepare_table(X)[0] ** 2 * X.sum(1, keepdims=True), X)


@pytest.mark.parametrize("X", [READINGS, np.rint(READINGS * [1, 1, 900])], ids=["decimals", "whole"])
def test_readings_in_different_units_are_standardised(X):
    np.testing.assert_allclose(prepare_table(X)[0], (X - X.mean(0)) / X.std(0))


@pytest.mark.parametrize("X", [PROFILE, 1.0 * (COUNTS > 5), np.ones((5, 4)), T, np.log1p(COUNTS)])
def test_other_tables_are_left_alone(X):
    assert prepare_table(X) == (X, None)


@pytest.mark.parametrize("X", [COUNTS, READINGS])
def test_gaps_stay_gaps(X):
    gaps = RNG.random(X.shape) < 0.1
    prepared, done = prepare_table(np.where(gaps, np.nan, X))
    assert done == prepare_table(X)[1]
    np.testing.assert_array_equal(np.isnan(prepared), gaps)


@pytest.mark.parametrize("form", [np.array, sparse.csr_matrix, sparse.csc_array])
def test_cells_are_scaled_to_the_median_total_and_logged(form):
    totals, kept = COUNTS.sum(1, keepdims=True), np.arange(8) % 2 == 0
    prepared, genes, _ = prepare_cells(form(COUNTS.astype(int)), variable=kept)
    assert (genes.tolist(), sparse.issparse(prepared)) == ([0, 2, 4, 6], form is not np.array)
    expected = np.log1p(COUNTS / totals * np.median(totals))[:, kept]
    np.testing.assert_allclose(sparse.csr_array(prepared).toarray(), expected, rtol=1e-5)


def test_distances_are_told_from_other_square_tables():
    assert [are_distances(X) for X in (np.abs(T - T.T), T - T.T, T @ T.T)] == [True, False, False]


@pytest.mark.parametrize("how", ["auto", "none", "standardize"])
@pytest.mark.parametrize("form", [np.array, sparse.csr_matrix, partial(dask.array.from_array, chunks=7)])
def test_a_recipe_prepares_other_cells_alike_and_matches_columns_by_name(how, form):
    labels = list("abcdefgh")
    prepared, genes, _ = prepare_cells(COUNTS, how, np.arange(8) % 2 == 0)
    recipe = Recipe.of_cells(COUNTS, labels, how, genes)
    again = recipe.apply(form(COUNTS[5:, ::-1]), labels[::-1])
    np.testing.assert_allclose(again.toarray() if sparse.issparse(again) else again, prepared[5:], rtol=1e-5)
    with pytest.raises(ValueError, match="lack 1 of them, such as 'a'"):
        recipe.apply(COUNTS[:, 1:], labels[1:])

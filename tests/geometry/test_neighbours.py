import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.spatial.distance import cdist

from skgmn._geometry.neighbours import ALL_PAIRS_ROWS, nearest_rows
from skgmn._search.nearby import approximate_neighbours

MANY = ALL_PAIRS_ROWS + 500


def rng(seed=0):
    return np.random.default_rng(seed)


def recall(points, indices, distances):
    """Check the form of the lists, and return the share of entries that are truly among the nearest."""
    n, k = indices.shape
    assert distances.shape == (n, k)
    assert (np.diff(distances) >= 0).all()
    assert (np.diff(np.sort(np.column_stack([indices, np.arange(n)]))) > 0).all()
    assert indices.min() >= 0
    rows = np.arange(0, n, 1 + n // 300)
    points = points.astype(np.float32)
    true = cdist(points[rows], points)
    np.testing.assert_allclose(distances[rows], np.take_along_axis(true, indices[rows], 1), rtol=1e-5)
    return np.mean(distances[rows] <= np.sort(true)[:, [k]] * (1 + 1e-5))


@given(
    arrays(np.int8, array_shapes(min_dims=2, max_dims=2, min_side=2, max_side=30)),
    st.integers(1, 40),
    st.sampled_from([nearest_rows, approximate_neighbours]),
)
def test_few_rows_are_exact(points, k, search):
    assert recall(points, *search(points, min(k, len(points) - 1), rng())) == 1


@pytest.mark.parametrize("n", [0, 1, 4])
def test_k_is_lowered_to_the_rows_there_are(n):
    indices, distances = nearest_rows(rng().random((n, 3)), 10, rng())
    assert indices.shape == distances.shape == (n, max(0, n - 1))


def test_many_rows_near_a_curve_are_exact():
    points = np.sin(rng().random((MANY, 1)) * np.arange(5, 15))
    assert recall(points, *nearest_rows(points, 10, rng())) == 1


@pytest.mark.parametrize(("dimension", "columns"), [(10, 10), (8, 60)])
def test_many_dimensions_are_nearly_exact_and_repeatable(dimension, columns):
    points = rng().normal(size=(MANY, dimension)) @ rng(1).normal(size=(dimension, columns))
    indices, distances = nearest_rows(points, 10, rng())
    assert recall(points, indices, distances) > 0.98
    assert (nearest_rows(points, 10, rng())[0] == indices).all()


@pytest.mark.parametrize("columns", [2, 40])
@pytest.mark.parametrize("distinct", [1, 10, 600])
def test_copies_are_neighbours_of_each_other_and_not_of_themselves(distinct, columns):
    points = rng().normal(size=(distinct, columns))[np.arange(MANY) % distinct]
    indices, distances = nearest_rows(points, 5, rng())
    assert recall(points, indices, distances) == 1
    assert not distances.any()


def test_wild_outliers_get_full_lists():
    points = rng().standard_cauchy((MANY, 40)) ** 3
    assert recall(points, *nearest_rows(points, 5, rng())) > 0.5

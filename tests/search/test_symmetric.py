import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import cdist
from scipy.stats import kendalltau

from skgmn._geometry.neighbours import nearest_rows
from skgmn._search import symmetric
from skgmn._search.candidates import listed_pairs
from skgmn._search.jit import lean_kernel
from skgmn._search.links import link_costs, point_prices
from skgmn._search.symmetric import shortest_path, shortest_path_through
from skgmn._search.tour import exchange, make_tour, visiting_order

both_shapes = pytest.mark.parametrize("cyclic", [False, True])


def rng(seed=0):
    return np.random.default_rng(seed)


def length(costs, order, cyclic):
    assert sorted(order) == list(range(len(costs)))
    order = list(order)
    return sum(costs[a, b] for a, b in itertools.pairwise(order + order[:1] * (cyclic and len(order) > 1)))


def held_karp(costs, cyclic):
    n = len(costs)
    best = np.full((2**n, n), np.inf)
    for first in range(1 if cyclic else n):
        best[1 << first, first] = 0
    for visited in range(1, 2**n):
        onward = (best[visited][:, None] + costs).min(axis=0)
        for row in range(n):
            if not visited >> row & 1:
                best[visited | 1 << row, row] = onward[row]
    return (best[-1] + costs[:, 0] * cyclic).min()


def symmetric_costs(low, high):
    entries = st.integers(-3, 3).map(float) | st.floats(-1e6, 1e6)
    tables = st.integers(low, high).flatmap(lambda n: arrays(np.float64, (n, n), elements=entries))
    return tables.map(lambda table: table + table.T)


def winding(n, seed=0):
    """Shuffled rows of a trajectory, and their times."""
    random = rng(seed)
    times = random.permutation(n)
    points = np.sin(times[:, None] * random.uniform(0.005, 0.02, 10) + random.uniform(0, 6, 10))
    return points + random.normal(scale=0.002, size=points.shape), times


def through(points, k=8, **options):
    return shortest_path_through(points, nearest_rows(points, k, rng())[0], rng=rng(), **options)


@given(symmetric_costs(0, 8), st.booleans())
def test_up_to_eight_rows_the_search_equals_brute_force(costs, cyclic):
    best = min(length(costs, order, cyclic) for order in itertools.permutations(range(len(costs))))
    found = shortest_path(costs, cyclic=cyclic, rng=rng())
    assert found.dtype == np.int64
    assert length(costs, found, cyclic) == pytest.approx(best, abs=1e-6)


@both_shapes
@pytest.mark.parametrize("seed", range(6))
def test_the_heuristic_reaches_the_optimum_of_twelve_rows(seed, cyclic):
    points = rng(seed).normal(size=(12, 2 + 3 * seed))
    costs = cdist(points, points)
    best = pytest.approx(held_karp(costs, cyclic))
    assert length(costs, shortest_path(costs, cyclic=cyclic, rng=rng()), cyclic) == best
    assert length(costs, through(points, cyclic=cyclic), cyclic) == best


@given(symmetric_costs(9, 30), st.booleans(), st.sampled_from([0, 1]))
def test_a_start_never_gets_longer(costs, cyclic, effort):
    start = shortest_path(costs, cyclic=cyclic, rng=rng(1), effort=2 * effort)
    kept = start.copy()
    found = shortest_path(costs, cyclic=cyclic, rng=rng(), start=start, effort=effort)
    assert length(costs, found, cyclic) <= length(costs, start, cyclic) + 1e-5
    assert (start == kept).all()


@pytest.mark.parametrize("diagonal", [-1e9, np.inf, np.nan])
@pytest.mark.parametrize("n", [6, 40])
def test_the_diagonal_is_ignored(diagonal, n):
    points = rng().normal(size=(n, 3))
    costs = cdist(points, points)
    expected = shortest_path(costs, cyclic=False, rng=rng())
    np.fill_diagonal(costs, diagonal)
    costs.flags.writeable = False
    assert (shortest_path(costs, cyclic=False, rng=rng()) == expected).all()


@both_shapes
def test_a_planted_path_is_found_among_negative_costs(cyclic):
    order, costs = rng().permutation(300), rng(1).uniform(-1, 0, (300, 300))
    costs[order, np.roll(order, 1)] -= 2
    costs += costs.T
    found = shortest_path(costs, cyclic=cyclic, rng=rng())
    assert length(costs, found, True) == pytest.approx(length(costs, order, True))


def test_kicks_find_the_shortest_loop_of_a_grid():
    points = rng().permutation(np.indices((20, 20)).reshape(2, -1).T)
    costs = cdist(points, points)
    assert length(costs, shortest_path(costs, cyclic=True, rng=rng(), effort=0), True) > 400.1
    assert length(costs, shortest_path(costs, cyclic=True, rng=rng(), effort=5), True) == pytest.approx(400)


def test_reversals_agree_with_a_list():
    @lean_kernel
    def reverse(tour, a, b, c, d):
        exchange(tour, a, b, c, d, float(a + c), float(b + d))

    random, n = rng(), 60
    order = list(random.permutation(n))
    tour = make_tour(np.array(order), order + np.roll(order, -1).astype(float))
    for _ in range(400):  # enough to run out of blocks many times
        order = list(np.roll(order[:: random.choice([1, -1])], random.integers(n)))
        cut = random.integers(2, n)
        reverse(tour, order[-1], order[0], order[cut - 1], order[cut])
        order[:cut] = order[:cut][::-1]
        found = list(np.roll(visiting_order(tour), -list(visiting_order(tour)).index(order[0])))
        assert order in (found, found[:1] + found[:0:-1])
        assert (tour.lengths == tour.links + np.arange(n)[:, None]).all()


@both_shapes
def test_a_long_trajectory_comes_back_in_order(cyclic):
    points, times = winding(symmetric.CACHED_ROWS + 5000)
    steps = np.abs(np.diff(times[through(points, cyclic=cyclic)]))
    assert (steps != 1).sum() <= cyclic


def test_a_start_survives_renumbering():
    points = rng().random((symmetric.CACHED_ROWS + 1, 2))
    start = through(points, cyclic=False, effort=0.1)
    found = through(points, cyclic=False, start=start, effort=0)
    before, after = (np.linalg.norm(np.diff(points[o], axis=0), axis=1).sum() for o in (start, found))
    assert after <= before * (1 + 1e-7)


@pytest.mark.parametrize("k", [1, 5])
def test_the_pieces_of_a_neighbour_graph_are_joined_in_order(k):
    points, times = winding(12_000)
    kept = times % 20 < 10  # bursts, parted by gaps that no neighbour crosses
    points, times = points[kept], times[kept]
    order = through(points, k, cyclic=False)
    assert abs(kendalltau(times[order], np.arange(len(order))).statistic) > 0.999


def test_clusters_stay_whole():
    labels = rng().integers(40, size=3000)
    points = rng(1).normal(size=(40, 20))[labels] * 10 + rng(2).normal(size=(3000, 20))
    assert np.count_nonzero(np.diff(labels[through(points, cyclic=False)])) == 39


@both_shapes
@pytest.mark.parametrize("n", [0, 1, 2, 3, 9, 200])
def test_equal_rows_give_a_permutation(n, cyclic):
    assert sorted(through(np.ones((n, 3)), cyclic=cyclic)) == list(range(n))
    assert sorted(shortest_path(np.zeros((n, n)), cyclic=cyclic, rng=rng())) == list(range(n))


def test_listed_costs_replace_distance():
    points, order = rng().normal(size=(500, 4)), rng(1).permutation(500)
    near = nearest_rows(points, 6, rng())[0]
    costs = rng(2).uniform(-1, 0, near.shape)
    near[order[:-1], 0], costs[order[:-1], 0] = order[1:], -5  # listed one way only
    found = shortest_path_through(points, near, cyclic=False, rng=rng(), near_costs=costs)
    assert list(order) in (list(found), list(found[::-1]))


def test_an_unlisted_link_costs_more_than_every_listed_one_and_grows_with_distance():
    points = rng().normal(size=(30, 3))
    near, listed_costs = nearest_rows(points, 4, rng())[0], rng(1).normal(size=(30, 4))
    costs = link_costs(point_prices(points, near, listed_costs), *np.indices((30, 30)).reshape(2, -1))
    expected = np.full((30, 30), np.inf)
    np.put_along_axis(expected, near, listed_costs, axis=1)
    expected = np.minimum(expected, expected.T).ravel()
    listed = np.isfinite(expected)
    assert (costs[listed] == expected[listed]).all()
    assert costs[~listed].min() > listed_costs.max()
    assert (np.diff(costs[~listed][np.argsort(cdist(points, points).ravel()[~listed])]) > -1e-6).all()


@pytest.mark.parametrize(("name", "best_known"), [("mocap_cmu_climb", 1961.04), ("sc_kouno2013", 3023.92)])
def test_real_paths_are_as_short_as_those_of_lkh(data_folder, name, best_known):
    X = rng().permutation(np.load(data_folder / "order" / f"{name}.npz")["X"])
    costs = cdist(X, X)
    assert length(costs, shortest_path(costs, cyclic=False, rng=rng()), False) < 1.002 * best_known


def test_a_link_is_taken_once_however_often_it_is_listed():
    a, b = listed_pairs(np.array([[1, 1, 0], [0, 2, 2], [0, 0, 1]]))
    assert sorted(zip(a, b, strict=True)) == [(0, 1), (1, 2), (2, 0)]

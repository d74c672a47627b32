"""The searches under costs with a direction or with momentum, against slow and obvious twins."""

from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from skgmn._search.directed import directed_path
from skgmn._search.greedy import greedy_order
from skgmn._search.momentum import Costs, Rules, anneal

seeds = st.integers(0, 10**6)


def link_total(costs, order, cyclic):
    order = np.asarray(order)
    return costs[order, np.roll(order, -1, axis=-1)][..., : order.shape[-1] - (not cyclic)].sum(axis=-1)


def total(costs, order, cyclic):
    value = link_total(costs.links, order, cyclic) if costs.links.size else 0
    for way in (order, order[::-1]):
        steps = np.diff(costs.points[np.r_[way, way[:1]] if cyclic else way], axis=0)
        residuals = steps - costs.momentum * np.r_[steps[-1:] * cyclic, steps[:-1]]
        value += costs.weight * np.log((residuals**2).sum(axis=1) + costs.floor).sum() / 4
        value += 0 if cyclic else costs.weight * np.log(costs.ends[way[0]]) / 2
    return value


def random_costs(rng, n, directed):
    points = rng.normal(size=(n, 3))
    links = rng.normal(size=(n, n) if directed else (0, 0))
    costs = Costs(points, rng.uniform(0, 1), 0.05, rng.uniform(0.5, 3), links, rng.uniform(0.5, 2, n))
    return costs, np.argsort(cdist(points, points), axis=1)[:, 1:11]


@given(seeds, st.integers(2, 8), st.booleans())
def test_directed_path_is_the_cheapest_of_all(seed, n, cyclic):
    rng = np.random.default_rng(seed)
    costs = rng.normal(size=(n, n))
    found = link_total(costs, directed_path(costs, cyclic=cyclic, rng=rng), cyclic)
    assert found == pytest.approx(link_total(costs, list(permutations(range(n))), cyclic).min())


@pytest.mark.parametrize("cyclic", [False, True])
def test_directed_path_finds_a_planted_order_that_greed_misses(cyclic):
    rng = np.random.default_rng(0)
    planted, costs = rng.permutation(60), rng.uniform(3, 20, (60, 60))
    costs[planted, np.roll(planted, -1)] = 1
    costs[planted[::6], np.roll(planted, -3)[::6]] = 0.5
    best = link_total(costs, planted, cyclic)
    assert link_total(costs, greedy_order(costs, cyclic=cyclic), cyclic) > best
    assert link_total(costs, directed_path(costs, cyclic=cyclic, rng=rng), cyclic) <= best


@given(seeds, st.integers(1, 15), st.booleans())
def test_algorithm_1_agrees_with_a_naive_version(seed, n, cyclic):
    costs = np.random.default_rng(seed).normal(size=(n, n))
    walks = [[start] for start in range(n)]
    for walk in walks:
        while len(walk) < n:
            walk.append(min(set(range(n)) - set(walk), key=lambda row: costs[walk[-1], row]))
    found = greedy_order(costs, cyclic=cyclic)
    assert found.tolist() in walks
    assert link_total(costs, found, cyclic) == pytest.approx(link_total(costs, walks, cyclic).min())


def test_algorithm_1_keeps_a_better_incumbent():
    rng = np.random.default_rng(0)
    costs = rng.normal(size=(10, 10))
    best = directed_path(costs, cyclic=False, rng=rng)
    assert link_total(costs, greedy_order(costs), False) > link_total(costs, best, False)
    np.testing.assert_array_equal(greedy_order(costs, incumbent=best), best)


@given(seeds, st.integers(3, 40), st.booleans(), st.booleans())
def test_annealing_predicts_its_change_in_cost(seed, n, cyclic, directed):
    rng = np.random.default_rng(seed)
    (costs, near), start = random_costs(rng, n, directed), rng.permutation(n)
    order, change = anneal(costs, near, start, cyclic=cyclic, heat=1.0, n_moves=50 * n, rng=rng)
    np.testing.assert_array_equal(np.sort(order), np.arange(n))
    assert change == pytest.approx(total(costs, order, cyclic) - total(costs, start, cyclic), abs=1e-3)


@given(seeds, st.integers(3, 6), st.booleans(), st.booleans())
def test_annealing_finds_the_optimum_of_a_few_rows(seed, n, cyclic, directed):
    rng = np.random.default_rng(seed)
    costs, near = random_costs(rng, n, directed)
    runs = [
        anneal(costs, near, np.arange(n), cyclic=cyclic, heat=2.0, n_moves=5000, rng=rng) for _ in range(4)
    ]
    best = min(total(costs, np.array(order), cyclic) for order in permutations(range(n)))
    assert min(total(costs, order, cyclic) for order, _ in runs) == pytest.approx(best, abs=1e-4)


@given(seeds, st.booleans())
def test_annealing_obeys_its_rules(seed, cyclic):
    rng, n = np.random.default_rng(seed), 30
    costs, near = random_costs(rng, n, False)
    times = np.where(rng.random(n) < 0.4, np.arange(n) // 3, np.nan)
    slack = rng.choice([0, 2], n)
    groups = rng.integers(2, size=n)
    rules = Rules(times - slack, times + slack, groups, np.arange(n) % 9 == 0, np.arange(n) % 10 == 9)
    order, change = anneal(
        costs, near, np.arange(n), cyclic=cyclic, heat=0.5, n_moves=5000, rng=rng, rules=rules
    )
    assert change < 0
    assert rules.first[order[0]]
    assert rules.last[order[-1]]
    precedes = (rules.latest[:, None] < rules.earliest) & (groups[:, None] == groups)
    assert not np.tril(precedes[order][:, order]).any()

from itertools import islice

import numpy as np
import pytest
from scipy import sparse

from shapes import helix, strokes
from skgmn import GenerativeMarkovOrderer
from skgmn._ordering.methods import paper
from skgmn._search.greedy import greedy_order
from skgmn._transition.episodes import Schedule, draw_batches
from skgmn.datasets import load_cockatoo

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

CLOUD = np.random.default_rng(0).normal(size=(30, 4))


def orderer(**parameters):
    return GenerativeMarkovOrderer(**{"method": "paper", "random_state": 0, "device": "cpu", **parameters})


def test_an_overlap_of_the_whole_batch_still_draws_new_rows():
    batches = draw_batches([np.arange(20)], Schedule(5, 5, 1, 1), np.random.default_rng(0))
    drawn = np.array(list(islice(batches, 200)))
    assert set(drawn.ravel()) == set(range(20))
    assert all(len(set(rows)) == 5 for rows in drawn)


def test_algorithm_1_sees_the_same_costs_under_the_same_weights(monkeypatch):
    seen = []
    monkeypatch.setattr(
        paper, "greedy_order", lambda costs, **rest: greedy_order(seen.append(costs) or costs, **rest)
    )
    orderer(dropout=0.5, learning_rate=1e-30, max_iter=2).fit(CLOUD)
    np.testing.assert_array_equal(seen[0], seen[1])


@pytest.mark.parametrize("sequences", [None, np.arange(30) % 2], ids=["one", "two"])
def test_an_order_from_training_stays_unless_it_is_beaten(sequences, monkeypatch):
    """The search is made useless once training is over."""
    expected = orderer(max_iter=8).fit(CLOUD, sequences=sequences)
    at_rest = paper.at_rest

    def no_search(costs, **rest):
        return greedy_order(costs, **{**rest, "starts": np.zeros(0, int)})

    def end_training(network):
        monkeypatch.setattr(paper, "greedy_order", no_search)
        return at_rest(network)

    monkeypatch.setattr(paper, "at_rest", end_training)
    model = orderer(max_iter=8).fit(CLOUD, sequences=sequences)
    chance = model.log_likelihood(CLOUD, sequences=sequences)
    assert model.log_likelihood_ - chance > 0.8 * (expected.log_likelihood_ - chance) > 0
    np.testing.assert_array_equal(model.transform(CLOUD, sequences=sequences), model.order_)


@pytest.mark.parametrize("seed", range(3))
def test_no_rule_reverses_the_order_that_the_network_chose(seed):
    model = orderer(max_iter=3, random_state=seed).fit(CLOUD)
    for rows, order in [
        (CLOUD, model.order_),
        *((part, model.transform(part)) for part in np.split(CLOUD + 0.3, 5)),
    ]:
        chosen = greedy_order(-model.transition_log_proba(rows, rows))
        assert model.log_likelihood(rows, order) >= model.log_likelihood(rows, chosen) - 1e-6


@pytest.mark.parametrize("cyclic", [False, True])
def test_transform_repeats_the_order_of_fit(cyclic):
    X, _, sequences = strokes(3)
    model = orderer(cyclic=cyclic, max_iter=6).fit(X, sequences=sequences)
    np.testing.assert_array_equal(model.transform(X, sequences=sequences), model.order_)


@pytest.mark.parametrize("distribution", ["auto", "gaussian"])
def test_bytes_are_scaled_as_pixels(distribution):
    frames = load_cockatoo().images[:20, ::8, ::8]
    frames = np.rint(255.0 * frames / frames.max()).astype(np.uint8)
    model, pixels = (orderer(max_iter=3, distribution=distribution).fit(X) for X in (frames, frames / 255))
    np.testing.assert_array_equal(model.transform(frames), pixels.order_)
    n_values = 19 * np.count_nonzero(np.ptp(frames, axis=0))
    assert model.log_likelihood_ == pytest.approx(pixels.log_likelihood_ - n_values * np.log(255))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_large_values_do_not_overflow_the_network(form):
    X = helix(20)[0]
    small, large = (orderer(max_iter=3).fit(form(X * unit)) for unit in (1e2, 1e12))
    np.testing.assert_array_equal(large.order_, small.order_)
    assert large.log_likelihood_ == pytest.approx(small.log_likelihood_ - 19 * 3 * np.log(1e10), rel=1e-4)
    assert small.log_likelihood_ / X.size > -20


def test_sigma_is_in_the_units_of_the_rows():
    X = helix(20)[0]
    large = orderer(max_iter=3, sigma=0.5e6).fit(1e6 * X)
    steps = [large.sample(1e6 * X[0], 1, random_state=seed)[0] for seed in range(40)]
    assert 0.4e6 < np.std(steps, axis=0).mean() < 0.9e6

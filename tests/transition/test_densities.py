"""The transitions' densities, against scipy's and against their own integrals."""

from itertools import islice

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from shapes import helix
from skgmn import GenerativeMarkovOrderer
from skgmn._common.device import at_rest
from skgmn._common.topology import topology_of
from skgmn._ordering.methods.paper import PaperTuning
from skgmn._transition.episodes import Schedule, draw_batches, new_network
from skgmn._transition.evaluation import Likelihood
from skgmn._transition.heads import OUTSIDE_TAIL
from skgmn._transition.step import StepTransition


def random_transition(rng, d, k, distribution, n_modes):
    transition = at_rest(StepTransition(d, k, distribution, (5,), n_modes, 0.1))
    for value in [*transition.parameters(), transition.mean, transition.momentum]:
        value.copy_(torch.tensor(rng.normal(0, 0.5, value.shape)))
    transition.axes.copy_(torch.tensor(np.linalg.qr(rng.normal(size=(d, d)))[0][:, :k]))
    for head in transition.heads:
        head.factor.copy_(
            torch.tensor(np.tril(rng.normal(size=(k, k)), -1) + np.diag(rng.uniform(0.5, 2, k)))
        )
        head.outside_scale.fill_(rng.uniform(0.5, 2))
    return transition


@given(st.integers(0, 10**6), st.booleans())
def test_orders_that_share_steps_have_the_totals_that_each_has_alone(seed, cyclic):
    rng, topology = np.random.default_rng(seed), topology_of(cyclic)
    likelihood = Likelihood(random_transition(rng, 3, 2, "student", 2), rng.normal(size=(4, 3)))
    orders = [rng.permutation(4) for _ in range(12)]
    alone = [likelihood.totals([order], topology)[0] for order in orders]
    np.testing.assert_allclose(likelihood.totals(orders, topology, alike=True), alone)


def density(location, shape, tail):
    return (
        stats.multivariate_normal(location, shape)
        if tail is None
        else stats.multivariate_t(location, shape, tail)
    )


@given(
    st.integers(0, 10**6),
    st.integers(1, 3),
    st.integers(0, 3),
    st.integers(1, 3),
    st.booleans(),
    st.booleans(),
)
def test_heads_agree_with_scipy(seed, k, n_outside, n_modes, student, second_order):
    rng, d = np.random.default_rng(seed), k + n_outside
    transition = random_transition(rng, d, k, "student" if student else "gaussian", n_modes)
    x, before, y = (torch.tensor(rng.normal(size=(n, d))) for n in (1, 1, 4))
    before = before if second_order else None
    head, features, expected = transition.expect(x, before)
    offsets, log_scales, log_weights = (part[0].numpy() for part in head.modes(features))
    axes, factor = transition.axes.numpy(), head.factor.numpy()
    residuals, tail = (y - transition.mean - expected.whole()).numpy(), float(head.tail) if student else None
    modes = [
        density(factor @ offset, factor * np.exp(2 * log_scale) @ factor.T, tail).logpdf(residuals @ axes)
        for offset, log_scale in zip(offsets, log_scales, strict=True)
    ]
    truth = special.logsumexp(np.array(modes) + log_weights[:, None], axis=0)
    if n_outside:
        others = np.linalg.svd(axes)[0][:, k:]
        outside = density(
            np.zeros(n_outside), float(head.outside_scale) ** 2, OUTSIDE_TAIL if student else None
        )
        truth += outside.logpdf(residuals @ others)
    np.testing.assert_allclose(transition.pairwise(x, y, before)[0], truth, rtol=1e-7)
    paired = transition.log_prob(x.expand(4, -1), y, None if before is None else before.expand(4, -1))
    np.testing.assert_allclose(paired, truth, rtol=1e-7)


@pytest.mark.parametrize("method", ["path", "curve"])
@pytest.mark.parametrize("distribution", ["student", "gaussian"])
@pytest.mark.parametrize("width", [1, 2])
def test_densities_integrate_to_one(method, distribution, width):
    X = 30 * helix(60, noise=0.05)[0][:, -width:]
    model = GenerativeMarkovOrderer(method=method, distribution=distribution, n_components=1, random_state=0)
    rows = X[model.fit(X).order_]
    nodes = np.linspace(-7, 7, 4001 if width == 1 else 401)  # a sinh grid reaches far into the tails
    offsets = np.stack(np.meshgrid(*[0.5 * np.sinh(nodes)] * width), -1).reshape(-1, width)
    areas = np.sqrt(0.25 + offsets**2).prod(axis=1) * (nodes[1] - nodes[0]) ** width
    for before in (None, rows[19:20]):
        densities = np.exp(model.transition_log_proba(rows[20:21], rows[21] + offsets, X_before=before)[0])
        assert densities @ areas == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("distribution", ["student", "gaussian"])
def test_samples_follow_the_density(distribution):
    transition = random_transition(np.random.default_rng(0), 1, 1, distribution, 3)
    x, grid = torch.ones(1, 1, dtype=torch.float64), torch.linspace(-300, 300, 60001, dtype=torch.float64)
    cumulative = transition.pairwise(x, grid[:, None])[0].exp().cumsum(0) * 0.01
    draws = transition.sample(x.expand(4000, 1), None, torch.Generator().manual_seed(0))[:, 0]
    assert stats.kstest(draws, lambda at: np.interp(at, grid, cumulative)).pvalue > 0.01


@pytest.mark.parametrize("sigma", [None, 0.7])
def test_the_bound_is_equation_2(sigma):
    rng = np.random.default_rng(0)
    network = at_rest(new_network(6, (5, 4), 3, 0.2, sigma, rng))
    x, y = torch.tensor(rng.random((2, 6))), torch.tensor(1.0 * (rng.random((2, 6)) < 0.5))
    hidden = network.f1(x)
    code = torch.distributions.Normal(network.f21(hidden), (network.f22(hidden) / 2).exp())
    divergence = torch.distributions.kl_divergence(code, torch.distributions.Normal(0, 1)).sum(-1)
    means = network.location(x, network.noise, None)[0].numpy()
    each = stats.bernoulli(means).logpmf(y) if sigma is None else stats.norm(means, sigma).logpdf(y)
    np.testing.assert_allclose(network.log_prob(x, y), each.sum(-1).mean(0) - divergence.numpy())
    np.testing.assert_allclose(network.pairwise(x, y).diagonal(), network.log_prob(x, y))


def test_the_papers_deepest_layer_table_is_expressible():
    network = new_network(1600, (1024, 512, 256), 64, 0.2, 1.0, np.random.default_rng(0))
    shapes = [tuple(value.shape[::-1]) for value in network.parameters() if value.ndim == 2]
    encoder, decoder = [(1600, 1024), (1024, 512), (512, 256)], [(256, 512), (512, 1024), (1024, 1600)]
    assert shapes == [*encoder, (256, 64), (256, 64), (1664, 256), *decoder, *decoder]


def test_algorithm_2_overlaps_its_batches_and_repeats_no_row():
    batches = list(islice(draw_batches([np.arange(30)], Schedule(20, 8, 1, 1), np.random.default_rng(0)), 20))
    for last, batch in zip(batches, batches[1:], strict=False):  # noqa: RUF007
        assert len(set(batch)) == 20
        assert set(batch[:8]) <= set(last)
    assert len(set(np.concatenate(batches))) == 30


def test_the_paper_learns_and_orders_a_set_larger_than_its_batch(monkeypatch):
    monkeypatch.setattr("skgmn._ordering.methods.paper.TUNING", PaperTuning(whole_rows=0))
    X, t = helix(200)
    model = GenerativeMarkovOrderer(method="paper", batch_size=50, sigma=0.1, random_state=0).fit(X)
    np.testing.assert_array_equal(np.sort(model.order_), np.arange(200))
    assert model.history_[-10:].mean() > model.history_[:10].mean()
    assert np.median(np.abs(np.diff(t[model.order_]))) <= 3

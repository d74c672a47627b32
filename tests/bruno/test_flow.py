import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from skgmn._bruno.axes import Axes, turnable
from skgmn._bruno.flow import Flow, plan_levels
from skgmn._bruno.pixels import Pixels
from skgmn._bruno.table import _left_out_log_likelihood, fit_table
from skgmn._common.layers import make_generator

seeds = st.integers(0, 2**31 - 1)
shapes = st.one_of(
    st.tuples(st.integers(1, 9)),
    st.tuples(st.integers(1, 3), st.integers(1, 5), st.integers(1, 5)),
    st.sampled_from([(1, 8, 8), (2, 8, 10), (1, 16, 16), (1, 9, 8)]),
)


def random_flow(shape, n_couplings, seed):
    size, generator = math.prod(shape), make_generator(seed)
    flow = Flow(plan_levels(shape, n_couplings, 4), axes=Axes(size, (size + 1) // 2)).double()
    flow.axes.refit(torch.randn(9, 4, size, generator=generator) + 1)
    for weight in flow.requires_grad_(False).parameters():
        weight.normal_(0, 0.7 / math.sqrt(max(4, weight[0].numel())), generator=generator)
    return flow, torch.randn(3, math.prod(shape), generator=generator, dtype=torch.float64)


def jacobian(function, row):
    return torch.autograd.functional.jacobian(lambda x: function(x[None])[0], row, vectorize=True)


@given(shapes, st.integers(1, 10), seeds)
def test_the_flow_inverts(shape, n_couplings, seed):
    flow, x = random_flow(shape, n_couplings, seed)
    torch.testing.assert_close(flow.inverse(flow(x)[0]), x)


@given(shapes, st.integers(1, 10), seeds)
def test_the_log_determinant_equals_autograds(shape, n_couplings, seed):
    flow, x = random_flow(shape, n_couplings, seed)
    expected = jacobian(lambda rows: flow(rows)[0], x[0]).slogdet()[1]
    torch.testing.assert_close(flow(x)[1][0], expected)


def test_the_axes_recover_the_variance_between_sets_from_mixed_entries_and_again_from_their_own():
    generator, ratios = make_generator(0), torch.tensor([0.0, 0.5, 4.0, 1.0])
    x = torch.randn(3000, 1, 4, generator=generator) * ratios.sqrt() + torch.randn(
        3000, 3, 4, generator=generator
    )
    x = 5 + x @ torch.block_diag(torch.randn(3, 3, generator=generator), torch.tensor([[2.0]]))
    axes = Axes(4, 3)
    for _ in range(2):
        within, between = axes.refit(axes(one)[0] for one in x)
        np.testing.assert_allclose(within, [1, 1, 1, 4], rtol=0.1)
        np.testing.assert_allclose(between / within, ratios, rtol=0.1, atol=0.03)
        z = axes(x.flatten(0, 1))[0]
        np.testing.assert_allclose(z.mean(0), 0, atol=1e-3)
        np.testing.assert_allclose(z.T.cov(), (within + between).diag(), atol=0.15)


@pytest.mark.parametrize(
    ("sizes", "n_turned"), [([99] * 7, None), ([2] * 99 + [1] * 500, None), ([99] * 8, 2), ([3] * 999, 64)]
)
def test_axes_need_enough_sets_and_enough_rows_within_them(sizes, n_turned):
    assert turnable(64, sizes) == n_turned


@pytest.mark.parametrize("shape", [(2,), (7,), (1, 5, 5), (3, 8, 8), (1, 16, 16)])
def test_two_couplings_at_a_level_change_every_entry(shape):
    flow, _ = random_flow(shape, 10, 0)
    for level in flow.levels:
        assert torch.equal(level.couplings[0].kept, ~level.couplings[1].kept)
        assert all(0 < coupling.kept.sum() < coupling.kept.numel() for coupling in level.couplings)


@given(st.integers(1, 3), st.integers(2, 130), st.integers(2, 130), st.integers(1, 30))
def test_the_levels_share_out_the_couplings_asked_for(channels, height, width, n_couplings):
    counts = [plan[3] for plan in plan_levels((channels, height, width), n_couplings, 8)]
    assert sum(counts) == n_couplings
    assert min(counts) >= 1


def test_each_level_of_an_image_flow_passes_on_half():
    flow = Flow(plan_levels((1, 28, 28), 10, 8))
    assert [level.inner for level in flow.levels] == [(4, 14, 14), (8, 7, 7), (196,)]
    places = flow.levels[0](torch.arange(784.0)[None])[0][0, :392]
    assert torch.all((places // 28 + places % 28) % 2 == 0)


@pytest.mark.parametrize("shape", [(5,), (1, 8, 8)])
def test_an_untrained_flow_only_permutes(shape):
    flow = Flow(plan_levels(shape, 6, 8))
    flow.initialise(make_generator(0))
    x = torch.arange(float(math.prod(shape)))[None]
    z, log_det = flow(x)
    assert torch.equal(z.sort().values, x)
    assert log_det == 0


@pytest.mark.parametrize("white", [1, 255])
def test_the_pixel_map_inverts_and_knows_its_jacobian(white):
    pixels = Pixels((2, 3, 3), white, mean=-1.0, spread=2.0)
    x = torch.randint(1, 255, (2, 18), generator=make_generator(0)).double() * white / 255
    logits, rest, log_det = pixels.encode(x)
    torch.testing.assert_close(pixels.decode(logits, rest), x)
    torch.testing.assert_close(log_det[0], jacobian(lambda rows: pixels.encode(rows)[0], x[0]).slogdet()[1])


@given(st.integers(2, 30), st.integers(1, 12), st.integers(1, 2), seeds)
def test_the_table_map_inverts_and_knows_its_jacobian(n_rows, n_columns, n_sets, seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, n_columns)) @ rng.standard_normal((n_columns, n_columns))
    table, _ = fit_table(X, np.array_split(np.arange(n_rows), n_sets), seed)
    x = torch.tensor(rng.standard_normal((2, n_columns)))
    components, rest, log_det = table.encode(x)
    torch.testing.assert_close(table.decode(components, rest), x)
    expected = jacobian(lambda rows: torch.cat(table.encode(rows)[:2], 1), x[0]).slogdet()[1]
    torch.testing.assert_close(log_det[0], expected)


def test_the_table_map_whitens():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((2000, 6)) @ rng.standard_normal((6, 6)) + 5
    table, _ = fit_table(X, np.array_split(np.argsort(X[:, 0]), 3), 0)
    np.testing.assert_allclose(np.cov(table.encode(torch.tensor(X))[0].numpy().T), np.eye(6), atol=0.02)


@given(st.integers(3, 12), st.integers(1, 15), st.floats(0.01, 1), seeds)
def test_the_left_out_likelihood_equals_refitting_without_each_row(n_rows, n_columns, shrinkage, seed):
    X = np.random.default_rng(seed).standard_normal((n_rows, n_columns))
    expected = []
    for row in range(n_rows):
        others = np.delete(X, row, 0)
        covariance = (1 - shrinkage) * np.cov(others.T, bias=True) + shrinkage * np.eye(n_columns)
        expected.append(stats.multivariate_normal(others.mean(0), covariance).logpdf(X[row]))
    left, lengths, _ = np.linalg.svd(X - X.mean(0), full_matrices=False)
    twice = _left_out_log_likelihood(left * lengths, np.zeros(n_rows), n_columns, shrinkage)
    assert (twice - n_columns * math.log(2 * math.pi)) / 2 == pytest.approx(np.mean(expected))

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from skgmn._bruno import process as process_module
from skgmn._bruno.losses import LatentSets, class_loss, draw_sets, joint_loss
from skgmn._bruno.process import Process, Summary

N_DIMS = 3
seeds = st.integers(0, 2**31 - 1)


def random_process(student, seed):
    rng = np.random.default_rng(seed)
    process = Process(N_DIMS, student).double().requires_grad_(False)
    for parameter in process.parameters():
        parameter.copy_(torch.tensor(rng.uniform(-3, 3, N_DIMS)))
    return process, rng


def dense_log_density(process, z):
    """scipy's joint density of one set, from its whole covariance matrix."""
    total = 0.0
    for dim in range(N_DIMS if len(z) else 0):
        v = process.log_variance[dim].exp().item()
        rho = v * process.logit_correlation[dim].sigmoid().item()
        covariance = rho + (v - rho) * np.eye(len(z))
        if process.log_excess_degrees is None:
            total += stats.multivariate_normal(cov=covariance).logpdf(z[:, dim])
        else:
            nu = 2 + process.log_excess_degrees[dim].exp().item()
            total += stats.multivariate_t(shape=covariance * (nu - 2) / nu, df=nu).logpdf(z[:, dim].numpy())
    return total


def dense_conditional(process, row, context):
    return dense_log_density(process, torch.cat([context, row[None]])) - dense_log_density(process, context)


@given(st.booleans(), st.integers(1, 25), seeds)
def test_the_recurrences_equal_scipys_dense_densities(student, n_rows, seed):
    process, rng = random_process(student, seed)
    z = torch.tensor(rng.normal(1, 2, (n_rows, N_DIMS)))
    assert process(z).sum().item() == pytest.approx(dense_log_density(process, z), rel=1e-9)


@given(st.booleans(), st.permutations(range(9)), seeds)
def test_the_joint_likelihood_is_the_same_for_every_permutation(student, permutation, seed):
    process, rng = random_process(student, seed)
    z = torch.tensor(rng.normal(1, 2, (9, N_DIMS)))
    torch.testing.assert_close(process(z[permutation]).sum(), process(z).sum())


@given(st.booleans(), seeds)
def test_updating_row_by_row_equals_the_whole_sequence(student, seed):
    process, rng = random_process(student, seed)
    z = torch.tensor(rng.normal(1, 2, (6, N_DIMS)))
    seen = Summary.empty(1, N_DIMS)
    for row, expected in zip(z, process(z), strict=True):
        torch.testing.assert_close(process.predictive(seen).log_prob(row)[0], expected)
        seen = seen + Summary.of_each(row[None])


def test_a_long_float32_set_keeps_its_precision():
    process, rng = random_process(True, 0)
    process.logit_correlation.fill_(9)
    z = torch.tensor(rng.normal(3, 0.01, (1000, N_DIMS)), dtype=torch.float32)
    expected = dense_log_density(process, z.double())
    assert process.float()(z).sum().item() == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("student", [False, True])
def test_all_pairs_at_once_equal_each_pair_alone(student, monkeypatch):
    monkeypatch.setattr(process_module, "CPU_BLOCK", 20)
    process, rng = random_process(student, 0)
    z, queries = (torch.tensor(rng.normal(size=(n, N_DIMS))) for n in (6, 5))
    owners = torch.tensor([0, 2, 0, 1, 2, 0])
    predictive = process.predictive(Summary.empty(3, N_DIMS).add_rows_(z, owners))
    expected = [[dense_conditional(process, row, z[owners == k]) for k in range(3)] for row in queries]
    np.testing.assert_allclose(predictive.cross_log_prob(queries), expected)


@pytest.mark.parametrize("student", [False, True])
def test_samples_follow_the_predictive_density(student):
    process, rng = random_process(student, 1)
    predictive = process.predictive(Summary.of_each(torch.tensor(rng.normal(2, 1, (2, N_DIMS)))).pooled())
    standardised = ((predictive.sample(20_000, rng) - predictive.mean) / predictive.variance.sqrt()).numpy()
    for dim in range(N_DIMS):
        nu = predictive.degrees[0, dim].item() if student else None
        law = stats.t(nu, scale=np.sqrt(1 - 2 / nu)) if student else stats.norm()
        assert stats.kstest(standardised[:, dim], law.cdf).pvalue > 1e-3


@pytest.mark.parametrize("student", [False, True])
def test_both_losses_ignore_padding(student):
    process, rng = random_process(student, 2)
    sizes = [4, 2, 1]
    z, log_det = torch.tensor(rng.normal(size=(3, 4, N_DIMS))), torch.tensor(rng.normal(size=(3, 4)))
    batch = LatentSets(z, log_det, torch.arange(4) < torch.tensor(sizes)[:, None])
    joint = sum(dense_log_density(process, z[k, :n]) + log_det[k, :n].sum() for k, n in enumerate(sizes))
    assert joint_loss(process, batch).item() == pytest.approx(-joint.item() / sum(sizes) / N_DIMS)

    entropies = []
    for k, j in [(0, 0), (0, 1), (0, 2), (0, 3), (1, 0), (1, 1)]:  # the set of one has no support
        supports = [z[other, [i for i in range(n) if i != j]] for other, n in enumerate(sizes)]
        entropies.append(-special.log_softmax([dense_conditional(process, z[k, j], s) for s in supports])[k])
    assert class_loss(process, batch).item() == pytest.approx(np.mean(entropies))


@given(st.lists(st.integers(1, 9), min_size=1, max_size=6), st.booleans(), seeds)
def test_a_drawn_set_holds_different_rows_of_one_label(sizes, distinct, seed):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    sets = [np.flatnonzero(labels == k) for k in range(len(sizes))]
    drawn = draw_sets(sets, 4, 5, distinct, np.random.default_rng(seed))
    for line in drawn:
        rows = line[line >= 0]
        assert len(set(labels[rows])) == 1
        assert len(set(rows)) == len(rows) == min(5, sizes[labels[rows[0]]])
    assert len(set(labels[drawn[:, 0]])) == min(4, len(sizes)) if distinct else len(drawn) == 4

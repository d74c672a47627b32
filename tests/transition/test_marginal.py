"""Likelihoods over what was measured equal the full density, integrated over the rest."""

import numpy as np
import pytest
from scipy.special import logsumexp

from shapes import snapshots
from skgmn import GenerativeMarkovOrderer


@pytest.mark.parametrize("distribution", ["student", "gaussian"])
@pytest.mark.parametrize(("method", "n_components"), [("path", 2), ("path", 4), ("curve", 3)])
def test_missing_values_are_integrated_out(distribution, method, n_components):
    X = 3 * snapshots(40)[0][:, :4]
    model = GenerativeMarkovOrderer(
        method=method,
        n_components=n_components,
        distribution=distribution,
        hidden_layer_sizes=(2,),
        random_state=0,
    ).fit(X)
    X = X[model.order_]
    u = np.linspace(-5, 5, 101)
    offsets, log_widths = np.sinh(u), np.log(np.cosh(u) * (u[1] - u[0]))
    for columns in ([1], [0, 3]):
        at = np.indices([len(u)] * len(columns)).reshape(len(columns), -1).T
        grid, row = np.tile(X[12], (len(at), 1)), X[[12]]
        grid[:, columns] += offsets[at]
        row[0, columns] = np.nan
        densities = model.transition_log_proba(X[10:12], grid, X_before=X[9:11])
        np.testing.assert_allclose(
            model.transition_log_proba(X[10:12], row, X_before=X[9:11])[:, 0],
            logsumexp(densities + log_widths[at].sum(axis=1), axis=1),
            atol=1e-4,
        )


def test_a_missing_bit_is_summed_out():
    X = 1.0 * (snapshots(30)[0][:, :8] > 0)
    model = GenerativeMarkovOrderer(distribution="bernoulli", random_state=0).fit(X)
    rows = np.tile(X[0], (3, 1))
    rows[:, X.std(axis=0).argmax()] = 0, 1, np.nan
    densities = model.transition_log_proba(X[:5], rows)
    np.testing.assert_allclose(densities[:, 2], logsumexp(densities[:, :2], axis=1))

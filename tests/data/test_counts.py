import numpy as np
import pytest
from scipy import sparse

from skgmn._data.counts import are_counts, shares

RNG = np.random.default_rng(0)
COUNTS = RNG.poisson(RNG.lognormal(0.5, 1, 40) * RNG.uniform(1, 5, (60, 1)))
FORMS = [np.array, sparse.csr_matrix, sparse.csc_array]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("X", "expected"),
    [
        (COUNTS, True),
        (COUNTS[:, :8], True),
        (COUNTS * RNG.uniform(0.9, 1, COUNTS.shape), True),
        (COUNTS / COUNTS.sum(1, keepdims=True), True),
        (np.log2(1 + COUNTS), False),
        (COUNTS > 0, False),
        (COUNTS - 1, False),
        (0 * COUNTS, False),
        (RNG.normal([1000, 20, 300], 5, (60, 3)).round(), False),
    ],
)
def test_counts_are_told_from_logs_and_readings(X, expected, form):
    assert are_counts(form(X)) is expected


@pytest.mark.parametrize("form", FORMS)
def test_shares(form):
    X = form(np.array([[200, 0, 56], [0, 0, 0], [1, 3, 0]], "u1"))
    found = shares(X, 0.5)
    assert sparse.issparse(found) == sparse.issparse(X)
    expected = [[200 / 256, 0, 56 / 256], [0, 0, 0], [0.25, 0.75, 0]]
    np.testing.assert_allclose(sparse.csr_array(found).toarray() ** 2, expected)
    assert X[0, 0] == 200

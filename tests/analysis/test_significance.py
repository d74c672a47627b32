import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from shapes import helix, ring, snapshots
from skgmn import GenerativeMarkovOrderer, ImageEncoder, order_test
from skgmn._analysis.nulls import NULLS


def run(X, estimator=None, **options):
    options = {"n_permutations": 19, "random_state": 0, "verbose": 0} | options
    return order_test(GenerativeMarkovOrderer() if estimator is None else estimator, X, **options)


def gappy(rng):
    X = rng.normal(size=(25, 8))
    X[:10, 2:][rng.random((10, 6)) < 0.8] = np.nan
    return X


ORDERLESS = {
    "normal": lambda rng: rng.normal(size=(25, 5)),
    "skewed": lambda rng: rng.lognormal(0, 1.5, (25, 5)),
    "sparse": lambda rng: sparse.csr_array(rng.poisson(0.15, (25, 30))),
    "gaps": gappy,
}


@pytest.mark.parametrize("kind", ORDERLESS)
def test_independent_columns_give_even_p_values(kind):
    tables = [ORDERLESS[kind](np.random.default_rng(seed)) for seed in range(40)]
    pvalues = np.array([run(X, n_permutations=4, random_state=i).pvalue for i, X in enumerate(tables)])
    assert 0.45 < pvalues.mean() < 0.75
    assert (pvalues == 0.2).sum() <= 18  # 8 are expected, with a deviation of 2.5


def test_only_a_bend_counts_beside_correlations():
    rng = np.random.default_rng(0)
    straight = np.outer(rng.uniform(-2, 2, 80), rng.normal(size=6)) + rng.normal(0, 0.3, (80, 6))
    assert run(straight).pvalue == 0.05
    assert run(straight, null="correlated").pvalue > 0.1
    assert run(helix(noise=0.05)[0], null="correlated").pvalue == 0.05


@pytest.mark.parametrize("null", NULLS)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_shuffle_keeps_each_columns_values(null, form):
    X = np.exp(snapshots(80)[0][:, :6])
    drawn = sparse.csr_array(NULLS[null](form(X))(np.random.default_rng(0))).toarray()
    assert np.abs(np.sort(drawn, axis=0) - np.sort(X, axis=0)).mean() <= 0.1 * X.std() * (
        null == "correlated"
    )
    assert (drawn == X).mean() < 0.1
    assert (np.abs(np.corrcoef(drawn.T) - np.corrcoef(X.T)).max() < 0.1) == (null == "correlated")


def test_the_statistic_is_the_share_by_which_a_step_is_shorter():
    corners = [[0, 0], [3, 0], [0, 4], [3, 4]]
    assert run(corners).statistic == pytest.approx(1 - 10 / 3 / np.sqrt(50 / 3))
    loop = GenerativeMarkovOrderer(cyclic=True, metric="manhattan")
    assert run(corners, loop).statistic == pytest.approx(1 - 3.5 / np.sqrt(74 / 3))
    assert run(np.ones((6, 2))).pvalue == 1


def test_form_row_order_units_and_jobs_change_nothing():
    X = snapshots(30)[0]
    expected = run(X)
    others = run(X[::-1], n_jobs=2), run(7 + 1e3 * X), run(X.reshape(-1, 4, 5)), run(pd.DataFrame(X))
    for found in others:
        assert found.statistic == pytest.approx(expected.statistic)
        np.testing.assert_allclose(found.null_distribution, expected.null_distribution)
    assert expected.null_distribution.shape == (19,)


def test_a_pipelines_steps_see_each_shuffle_in_the_users_form():
    table = pd.DataFrame(ring(30)[0] * [1, 1e6, 1], columns=list("abc"))
    scaler = make_column_transformer((StandardScaler(), ["a", "b"]))
    assert run(table, make_pipeline(scaler, GenerativeMarkovOrderer())).statistic == pytest.approx(
        1 - 2**0.5 * np.sin(np.pi / 30), abs=0.005
    )
    assert not hasattr(scaler, "transformers_")
    frames = np.rint(50 * snapshots(20)[0] + 128).astype(np.uint8).reshape(-1, 4, 5)
    assert run(frames, make_pipeline(ImageEncoder(size=4), GenerativeMarkovOrderer())).pvalue == 0.05


def test_progress_is_shown(capsys):
    order_test(GenerativeMarkovOrderer(), ring(10)[0], n_permutations=3)
    assert "shuffles" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (np.eye(5), {"null": "other"}, "null must"),
        (np.eye(5), {"n_permutations": 0}, "n_permutations"),
        (np.eye(5), {"estimator": StandardScaler()}, "not StandardScaler"),
        (1 - np.eye(5), {"estimator": GenerativeMarkovOrderer(metric="precomputed")}, "precomputed"),
        (gappy(np.random.default_rng(0)), {"null": "correlated"}, "no NaN"),
        (["a.png"] * 5, {}, "ImageEncoder"),
    ],
)
def test_what_cannot_be_tested_is_refused_by_name(X, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        run(X, **options)

"""Precomputed distances, named metrics and functions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise_distances
from sklearn.model_selection import GridSearchCV, KFold

import skgmn
from shapes import helix
from skgmn import GenerativeMarkovOrderer
from skgmn._common.settings import Run
from skgmn._common.sklearn_private import METRIC_NAMES
from skgmn._geometry import metrics
from skgmn._geometry.embedding import embed_distances
from skgmn.metrics import kendall_score, kendall_scorer

pytestmark = pytest.mark.usefixtures("brief_training")


def orderer(metric, **parameters):
    return GenerativeMarkovOrderer(metric=metric, hidden_layer_sizes=(2,), random_state=0, **parameters)


def counts(n=24):
    """Species that come and go, in samples of very different sizes."""
    rng = np.random.default_rng(0)
    t = rng.permutation(n)
    rates = np.exp(-(((t[:, None] / n - np.linspace(0, 1, 30)) / 0.12) ** 2))
    return rng.poisson(rates * rng.uniform(200, 400, (n, 1))), t


@given(st.integers(2, 30), st.integers(1, 5), st.sampled_from(["euclidean", "sqeuclidean"]))
def test_coordinates_reproduce_distances_to_later_rows(n, width, name):
    X = np.random.default_rng(n).normal(size=(n + width + 5, width))
    landmarks = X[5:]
    embedding = embed_distances(cdist(landmarks, landmarks, name))
    points = embedding.project(cdist(X, landmarks, name))
    np.testing.assert_allclose(cdist(points, points), cdist(X, X), atol=1e-6)


def test_precomputed_distances_give_the_order_of_the_rows():
    X, t = helix(40, noise=0.01)
    model = orderer("precomputed").fit(pairwise_distances(X), start=t == 39)
    assert model.metric_ == "precomputed"
    np.testing.assert_array_equal(t[model.order_], np.arange(40)[::-1])
    later, when = helix(25, seed=1)
    distances = pairwise_distances(later, X)
    assert kendall_score(when, order=model.transform(distances)) == pytest.approx(1)
    assert model.log_likelihood(distances, np.argsort(-when)) > model.log_likelihood(distances)
    assert abs(when[model.walk(distances, 0, 1)[0]] - when[0]) == 1
    with pytest.raises(ValueError, match="metric='precomputed'"):
        model.sample(distances[0], 1)


def test_rounded_distances_gain_no_axes():
    X = 100 * helix()[0]
    assert embed_distances(cdist(X, X).round(1)).axes.shape[1] == 3


@pytest.mark.parametrize("metric", ["precomputed", "braycurtis", "jaccard", "cosine", "hellinger"])
def test_counts_are_ordered_whatever_their_shuffle_and_after_saving(metric, tmp_path):
    X, t = counts()
    rows = np.random.default_rng(1).permutation(len(X))
    X, other = (
        (cdist(X, X, "cosine"), cdist(X[rows], X[rows], "cosine"))
        if metric == "precomputed"
        else (X, X[rows])
    )
    skgmn.save(orderer(metric).fit(X), tmp_path / "model.skgmn")
    model = skgmn.load(tmp_path / "model.skgmn")
    assert kendall_score(t, order=model.order_) > 0.95
    np.testing.assert_array_equal(model.transform(X), model.order_)
    assert model.log_likelihood(X, model.order_) == pytest.approx(model.log_likelihood_)
    np.testing.assert_array_equal(orderer(metric).fit(other).position_, model.position_[rows])


@pytest.mark.parametrize("name", sorted(set(METRIC_NAMES) - {"haversine", "wminkowski"}))
def test_each_name_maps_a_row_by_itself(name):
    X = np.random.default_rng(0).poisson(1.5, (12, 5)) + np.eye(12, 5)
    fitted, table = metrics.Pairwise.fit(name, sparse.csr_array(X), Run())
    np.testing.assert_allclose(fitted.coordinates(X[3:4], Run()), table[3:4], atol=1e-6)
    np.testing.assert_allclose(metrics.Pairwise.fit(name, X, Run())[1], table, atol=1e-6)


def test_a_function_sees_floats_and_is_not_saved(tmp_path):
    X, t = counts()
    model = orderer(lambda a, b: np.abs(a - b).sum()).fit((X // 2).astype(np.uint8))
    assert kendall_score(t, order=model.order_) > 0.95
    with pytest.raises(TypeError, match="joblib"):
        skgmn.save(model, tmp_path / "model.skgmn")


def test_landmarks_stand_in_for_many_rows(monkeypatch):
    monkeypatch.setattr(metrics, "LANDMARKS", 8)
    X = helix()[0]
    for fitted, table in (
        metrics.Pairwise.fit("minkowski", X, Run()),
        metrics.Precomputed.fit(cdist(X, X), Run()),
    ):
        assert len(fitted.landmarks) == 8
        np.testing.assert_allclose(cdist(table, table), cdist(X, X), atol=1e-6)


def test_cross_validation_cuts_rows_and_columns():
    X, t = helix(40)
    search = GridSearchCV(orderer("precomputed"), {"method": ["path"]}, scoring=kendall_scorer, cv=KFold(2))
    assert search.set_params(error_score="raise").fit(pairwise_distances(X), t).best_score_ > 0.9


LINE = np.abs(np.subtract.outer(np.arange(5.0), np.arange(5.0)))


@pytest.mark.parametrize(
    ("parameters", "X", "message"),
    [
        ({"metric": "precomputed"}, LINE[:, :3], "square matrix.*\\(5, 3\\)"),
        ({"metric": "precomputed"}, np.triu(LINE), "not symmetric.*row 0 to row 1"),
        ({"metric": "precomputed"}, np.exp(-LINE), "from itself.*similarities"),
        ({"metric": "precomputed"}, -LINE, "Negative"),
        ({"metric": "precomputed"}, np.where(LINE == 4, np.nan, LINE), "row 0 that is NaN"),
        ({"metric": "precomputed"}, sparse.csr_array(LINE), "sparse"),
        ({"metric": "hellinger"}, LINE[:, :3] - 1, "row 0 has a negative"),
        ({"metric": "braycurtis"}, np.eye(4, 3), "row 3 that is NaN"),
        ({"metric": "mahalanobis"}, LINE[:3], "more distinct rows than columns"),
        ({"metric": np.dot}, LINE[:, :3], "metric function.*from itself"),
        ({"metric": "cosine", "method": "paper"}, LINE, "method='paper'.*metric='cosine'"),
        ({"metric": "jaccard", "distribution": "bernoulli"}, LINE > 1, "'bernoulli'.*metric='jaccard'"),
        ({"metric": "bray"}, LINE, "'metric' parameter"),
    ],
)
def test_refusals_say_why(parameters, X, message):
    with pytest.raises((ValueError, TypeError), match=message):
        GenerativeMarkovOrderer(**parameters).fit(X)


@pytest.mark.filterwarnings("error")
def test_distances_taken_for_features_get_a_warning():
    with pytest.warns(UserWarning, match='metric="precomputed"') as said:
        orderer("auto").fit(LINE)
    assert said[0].filename == __file__
    orderer("euclidean").fit(LINE)

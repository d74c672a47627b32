"""Forecasts, long samples and walks."""

import functools
import pickle

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.exceptions import NotFittedError

import skgmn
from shapes import fork
from skgmn import GenerativeMarkovOrderer
from skgmn._common.topology import LINE
from skgmn._transition import forecast as regression
from skgmn._transition import trail as trails
from skgmn._transition.evaluation import links_of
from skgmn._transition.trail import Trail
from skgmn.datasets import load_cockatoo
from stored_models import FOLDER

SMALL = {"hidden_layer_sizes": (4,), "random_state": 0}


def spiral(t):
    return np.c_[np.cos(t / 4), np.sin(t / 4), t / 30]


def circle(t):
    return np.c_[np.cos(t * np.pi / 20), np.sin(t * np.pi / 20)]


def trail_of(*sequences):
    X = np.concatenate(sequences)
    orders = np.split(np.arange(len(X)), np.cumsum([len(rows) for rows in sequences])[:-1])
    return Trail.of(X, links_of(orders, LINE), False, np.random.default_rng(0))


@functools.cache
def path():
    """Fitted on shuffled rows, of which the first is known."""
    t = np.random.default_rng(0).permutation(60)
    return GenerativeMarkovOrderer(method="path", **SMALL).fit(spiral(t), start=t == 0)


@functools.cache
def loop():
    t = np.arange(40)
    return GenerativeMarkovOrderer(method="path", cyclic=True, **SMALL).fit(circle(t), times=t)


@functools.cache
def clip():
    frames = load_cockatoo().images[40:130, ::2, ::2]
    return GenerativeMarkovOrderer(metric="euclidean", **SMALL).fit(frames, times=np.arange(90)), frames


def test_a_forecast_goes_on_beyond_the_fitted_rows():
    expected = path().forecast(spiral(np.arange(50, 60)), 15)
    np.testing.assert_allclose(expected, spiral(np.arange(60, 75)), atol=0.01)
    np.testing.assert_allclose(path().forecast(spiral(np.arange(60)), 3), expected[:3])


def test_a_forecast_goes_round_a_loop_from_one_row():
    np.testing.assert_allclose(
        loop().forecast(circle(np.array([35]))[0], 100), circle(np.arange(36, 136)), atol=0.02
    )


def test_a_forecast_knows_where_it_is():
    """Strokes run straight to a corner, which nothing in their last steps announces."""
    rng = np.random.default_rng(0)
    corner = np.c_[np.minimum(np.arange(16), 8), np.maximum(np.arange(16) - 8, 0)]
    trail = trail_of(*corner + rng.normal(0, 0.02, (12, 16, 2)))
    np.testing.assert_allclose(regression.forecast(trail, corner[5:9], 4), corner[9:13], atol=0.2)


def test_noise_is_forecast_by_its_mean():
    X = np.random.default_rng(0).normal(size=(150, 80))
    assert regression.forecast(trail_of(X[:140]), X[140:], 10).std(axis=1).max() < 0.45


def test_a_long_forecast_of_growth_stays_bounded():
    X = 1.2 ** np.arange(30.0)[:, None] * [1, -1]
    assert np.abs(regression.forecast(trail_of(X), X[-10:], 200)).max() <= 2 * X.max()


def test_held_out_errors_equal_those_of_refits(monkeypatch):
    monkeypatch.setattr(regression, "RIDGES", [0.3])
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(21, 4))
    moves = rng.normal(size=(20, 2, 3))
    folds = np.array_split(np.arange(20), 5)

    def predict(rows, queries):
        gram = inputs[rows].T @ inputs[rows] + 0.3 * np.eye(4)
        return np.einsum("qn,nhk->qhk", inputs[queries] @ np.linalg.solve(gram, inputs[rows].T), moves[rows])

    misses = np.concatenate([moves[fold] - predict(np.delete(np.arange(20), fold), fold) for fold in folds])
    found = regression._kernel_ridge(inputs @ inputs.T, moves, folds)
    np.testing.assert_allclose(found.errors, (misses**2).sum(axis=(0, 2)))
    np.testing.assert_allclose(found.moves, predict(np.arange(20), [20])[0])


def test_units_constant_columns_and_sparseness_do_not_change_a_forecast():
    t = np.arange(60)
    X = np.c_[1e6 * spiral(t) + 5e6, np.full(60, 7)]
    model = GenerativeMarkovOrderer(method="path", **SMALL).fit(sparse.csr_array(X), start=t == 0)
    expected = np.c_[1e6 * path().forecast(spiral(t), 5) + 5e6, np.full(5, 7)]
    np.testing.assert_allclose(model.forecast(sparse.csr_array(X), 5), expected, rtol=1e-4)


@pytest.mark.parametrize("method", ["curve", "paper"])
def test_other_methods_forecast(method):
    t = np.arange(40)
    X = np.c_[t / 10, np.sin(t / 10)]
    model = GenerativeMarkovOrderer(method=method, **SMALL).fit(X, times=t)
    np.testing.assert_allclose(model.forecast(X[:20], 5), X[20:25], atol=0.02)


def test_each_of_mixed_sequences_is_forecast_its_own_way():
    t = np.arange(40)
    parts = spiral(t), spiral(-t) + 20
    model = GenerativeMarkovOrderer(n_sequences=2, method="path", **SMALL)
    model.fit(np.concatenate(parts), times=np.r_[t, t])
    for rows in parts:
        np.testing.assert_allclose(model.forecast(rows[:20], 5), rows[20:25], atol=0.02)


def test_a_forecast_keeps_to_its_branch():
    X, t, branch = fork(150, noise=0.01)
    model = GenerativeMarkovOrderer(method="tree", **SMALL).fit(X, start=t == t.min())
    for label in (1, 2):
        rows = X[branch == label][np.argsort(t[branch == label])]
        ahead = model.forecast(rows[:20], 15)[-1:]
        assert branch[cdist(ahead, X).argmin()] == label
        assert cdist(ahead, rows).argmin() > 25


@pytest.mark.parametrize("X", [np.ones((6, 3)), [[1.0, 2]], [[1.0, 2], [0, 3]], np.eye(3)], ids=len)
@pytest.mark.parametrize("cyclic", [False, True])
def test_tiny_tables_are_forecast(X, cyclic):
    model = GenerativeMarkovOrderer(cyclic=cyclic, **SMALL).fit(X)
    assert np.isfinite(model.forecast(X, 3)).all()
    assert model.forecast(X, 0).shape == (0, len(X[0]))


def test_frames_are_forecast_in_their_shape_and_range():
    model, frames = clip()
    expected = model.forecast(frames[:30], 2)
    assert expected.shape == model.forecast(frames[29], 2).shape == (2, *frames.shape[1:])
    np.testing.assert_array_equal(model.forecast(frames[:30].reshape(30, -1), 2), expected.reshape(2, -1))
    assert frames.min() - 1e-6 <= expected.min() < expected.max() <= frames.max() + 1e-6


def test_a_forecast_refuses_what_it_cannot_do():
    X = spiral(np.arange(12))
    with pytest.raises(NotFittedError):
        GenerativeMarkovOrderer().forecast(X, 1)
    with pytest.raises(ValueError, match="n_steps"):
        path().forecast(X, -1)
    with pytest.raises(ValueError, match="Lower n_steps"):
        path().forecast(X, 10**13)
    with pytest.raises(ValueError, match="features"):
        path().forecast(X[:, :2], 1)
    with pytest.raises(ValueError, match=r"forecast cannot .* metric='cityblock'"):
        GenerativeMarkovOrderer(metric="cityblock", **SMALL).fit(X).forecast(X, 1)


def test_a_pickle_forecasts_and_samples_alike():
    twin = pickle.loads(pickle.dumps(path()))
    past = spiral(np.arange(5))
    np.testing.assert_array_equal(twin.forecast(past, 3), path().forecast(past, 3))
    np.testing.assert_array_equal(*(model.sample(past, 3, random_state=0) for model in (twin, path())))


@pytest.mark.parametrize("name", ["1/path", "1/curve", "2/path_loop", "2/mixed", "2/tree", "2/paper"])
def test_models_of_earlier_formats_forecast_and_sample(name):
    file = FOLDER / f"{name}.skgmn"
    model = skgmn.load(file)
    with np.load(file.with_name("answers.npz")) as stored:
        X = stored[f"{file.stem}.X"]
    rows = X[model.order_]
    expected = model.forecast(rows[:8], 4)
    assert np.linalg.norm(expected - rows[8:12]) < np.linalg.norm(rows[7] - rows[8:12])
    assert np.abs(model.sample(rows[:2], 20, random_state=0)).max() < 10 * np.abs(X).max()


def test_a_long_order_is_kept_in_stretches(monkeypatch):
    monkeypatch.setattr(trails, "MOST_LINKS", 300)
    X = circle(np.arange(2000) / 50)
    trail = trail_of(X)
    assert (len(trail.points), (trail.previous < 0).sum()) == (303, 3)
    assert trail.gap == pytest.approx(cdist(X, trail.restore(trail.points)).min(axis=1).max(), rel=0.05)
    np.testing.assert_allclose(regression.forecast(trail, X[490:500], 10), X[500:510], atol=0.003)


def test_samples_of_frames_stay_pictures_and_move_on():
    model, frames = clip()
    drawn = model.sample(frames[:2], 60, random_state=0)
    assert frames.min() - 1e-6 <= drawn.min() < drawn.max() <= frames.max() + 1e-6
    grain = np.abs(np.diff(drawn.reshape(-1, *frames.shape[1:]))).mean()
    assert grain < 1.2 * np.abs(np.diff(frames)).mean()
    assert len(set(cdist(drawn, frames.reshape(90, -1)).argmin(axis=1))) > 30


def test_a_long_sample_keeps_going_round():
    drawn = loop().sample(circle(np.arange(2)), 300, random_state=0)
    np.testing.assert_allclose(np.linalg.norm(drawn, axis=1), 1, atol=0.1)
    assert np.ptp(np.unwrap(np.arctan2(drawn[:, 1], drawn[:, 0]))) == pytest.approx(15 * np.pi, rel=0.1)


def test_a_sample_from_far_away_comes_back():
    drawn = loop().sample([6.0, 0], 40, random_state=0)
    np.testing.assert_allclose(np.linalg.norm(drawn[30:], axis=1), 1, atol=0.1)


def test_a_walk_visits_every_row_before_any_recurs():
    X = spiral(np.arange(20)) + np.random.default_rng(0).normal(0, 0.3, (20, 3))
    visited = [7, *path().walk(X, 7, 38)]
    assert sorted(visited[:20]) == sorted(visited[19:]) == list(range(20))
    np.testing.assert_array_equal(loop().walk(circle(np.arange(40)), 0, 100), np.arange(1, 101) % 40)


def test_the_papers_walk_excludes_the_current_row_alone():
    model = skgmn.load(FOLDER / "2/paper.skgmn")
    X = spiral(np.arange(8))
    likeliest = (model.transition_log_proba(X, X) + np.diag(np.full(8, -np.inf))).argmax(axis=1)
    visited = np.r_[0, model.walk(X, 0, 12)]
    np.testing.assert_array_equal(visited[1:], likeliest[visited[:-1]])

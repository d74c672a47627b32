"""What the two estimators promise: scikit-learn's interface, exact likelihoods, and their quality."""

import pickle
import runpy
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.utils.estimator_checks import parametrize_with_checks

from skgmn import Bruno, BrunoClassifier
from skgmn._data import validation

ROOT = Path(__file__).parents[2]
TINY = {"n_couplings": 2, "hidden_size": 8, "max_iter": 2, "random_state": 0}
X_WINE, Y_WINE = load_wine(return_X_y=True)
X_DIGITS, Y_DIGITS = load_digits(return_X_y=True)
X_DIGITS = (X_DIGITS * 15).astype(np.uint8)


@pytest.fixture(scope="module")
def wine():
    return Bruno(max_iter=20, random_state=0).fit(X_WINE, Y_WINE)


@pytest.fixture(scope="module")
def digits():
    small = {"n_couplings": 5, "hidden_size": 16, "max_iter": 80, "learning_rate": 0.01}
    return Bruno(image_shape=(8, 8), process="gaussian", random_state=0, **small).fit(
        X_DIGITS[:1000], Y_DIGITS[:1000]
    )


@pytest.fixture(params=["wine", "digits"])
def case(request):
    X, y = (X_WINE[::6], Y_WINE[::6]) if request.param == "wine" else (X_DIGITS[-30:], Y_DIGITS[-30:])
    return request.getfixturevalue(request.param), X, y


@parametrize_with_checks([Bruno(**TINY), BrunoClassifier(**TINY)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@given(permutation=st.permutations(range(12)))
def test_the_score_is_the_same_for_every_permutation(wine, digits, permutation):
    for bruno, X, y in [(wine, X_WINE[::15], Y_WINE[::15]), (digits, X_DIGITS[:12], Y_DIGITS[:12] % 2)]:
        assert bruno.score(X[permutation], y[permutation]) == pytest.approx(bruno.score(X, y), rel=1e-12)


def test_the_score_is_the_chain_rule_within_each_set(case, monkeypatch):
    bruno, X, y = case
    terms = [bruno.score_samples(X[[i]], context=X[:i][y[:i] == y[i]])[0] for i in range(len(X))]
    assert bruno.score(X, y) == pytest.approx(np.mean(terms))
    monkeypatch.setattr(validation, "BLOCK", 2 * X.shape[1])
    assert bruno.score(X, y) == pytest.approx(np.mean(terms))
    assert bruno.score(X) == pytest.approx(bruno.score(X, np.zeros(len(X))))


@pytest.mark.parametrize("n_seen", [0, 3])
def test_the_density_of_a_table_integrates_to_one(n_seen):
    X = X_WINE[:, [6, 12]]
    bruno = Bruno(max_iter=30, learning_rate=0.005, random_state=0).fit(X, Y_WINE)
    a, b = (np.linspace(m - 8 * s, m + 8 * s, 120) for m, s in zip(X.mean(0), X.std(0), strict=True))
    grid = np.stack(np.meshgrid(a, b, indexing="ij"), -1).reshape(-1, 2)
    density = np.exp(bruno.score_samples(grid, context=X[:n_seen])).reshape(120, 120)
    assert integrate.trapezoid(integrate.trapezoid(density, b), a) == pytest.approx(1, abs=0.01)


def test_the_density_of_an_image_sums_to_one_over_the_grey_levels():
    X = np.random.default_rng(0).binomial(255, 0.5, (100, 2))
    bruno = Bruno(image_shape=(1, 2), **TINY).fit(X)
    every_image = np.indices((128, 128)).reshape(2, -1).T + 64
    assert np.exp(bruno.score_samples(every_image)).sum() == pytest.approx(1, abs=1e-3)


def test_transform_inverts(case):
    bruno, X, _ = case
    np.testing.assert_allclose(bruno.inverse_transform(bruno.transform(X)), X)


def test_samples_resemble_their_context(digits):
    X, y = X_DIGITS[1000:], Y_DIGITS[1000:]
    centres = np.stack([X[y == digit].mean(0) for digit in range(10)])
    for digit in range(10):
        samples = digits.sample(40, context=X[y == digit][:20])
        assert np.linalg.norm(centres - samples.mean(0), axis=1).argmin() == digit
        assert set(np.unique(samples)) <= set(range(256))


def test_samples_follow_the_seed(wine):
    np.testing.assert_array_equal(wine.sample(3), wine.sample(3))
    assert not np.allclose(wine.sample(3, random_state=1), wine.sample(3, random_state=2))


@pytest.mark.parametrize(("load", "least"), [(load_wine, -1), (load_breast_cancer, 3)])
@pytest.mark.parametrize("labelled", [False, True])
def test_a_table_is_modelled_no_worse_than_by_one_gaussian(load, least, labelled):
    """The wines are nearly Gaussian, and too few to show a gain in one split. The tumours are neither."""
    X_train, X_test, y_train, _ = train_test_split(*load(return_X_y=True), random_state=0)
    bruno = Bruno(random_state=0).fit(X_train, y_train if labelled else None)
    scale = X_train.std(0)
    gaussian = stats.multivariate_normal((X_train / scale).mean(0), np.cov((X_train / scale).T))
    gains = bruno.score_samples(X_test) - gaussian.logpdf(X_test / scale) + np.log(scale).sum()
    assert gains.mean() > least


def test_one_set_leaves_the_correlation_where_it_started():
    bruno = Bruno(max_iter=10, random_state=0).fit(X_WINE)
    np.testing.assert_allclose(bruno._model.process.logit_correlation.sigmoid(), 0.1, rtol=1e-6)


def test_the_classifier_compares_the_classes_predictive_densities(case):
    bruno, X, y = case
    classifier = BrunoClassifier(pretrained=bruno).fit(X[::2], y[::2])
    densities = [bruno.score_samples(X, context=X[::2][y[::2] == label]) for label in classifier.classes_]
    np.testing.assert_allclose(
        classifier.predict_log_proba(X), special.log_softmax(densities, 0).T, atol=1e-8
    )


@pytest.mark.parametrize("objective", ["generative", "discriminative"])
def test_without_pretrained_it_is_an_ordinary_classifier(objective):
    classifier = BrunoClassifier(objective=objective, random_state=0).fit(X_WINE[::2], Y_WINE[::2])
    assert classifier.score(X_WINE[1::2], Y_WINE[1::2]) > 0.93


def test_fine_tuning_improves_one_shot_accuracy_and_leaves_pretrained_alone(digits):
    before = pickle.dumps(digits)
    tuned = Bruno(pretrained=digits, objective="discriminative", set_size=2, max_iter=150, random_state=0)
    tuned.fit(X_DIGITS[:1000], Y_DIGITS[:1000])
    assert pickle.dumps(digits) == before
    X, y = X_DIGITS[1000:], Y_DIGITS[1000:]
    supports = np.stack([np.flatnonzero(y == digit)[:50:10] for digit in range(10)], 1)
    plain, better = (
        np.mean(
            [
                BrunoClassifier(pretrained=model).fit(X[rows], y[rows]).score(X[::4], y[::4])
                for rows in supports
            ]
        )
        for model in (digits, tuned)
    )
    assert better > plain + 0.05


@pytest.mark.parametrize("process", ["gaussian", "student"])
def test_a_short_fit_to_many_sets_of_images_finds_what_tells_new_sets_apart(process):
    rng, y = np.random.default_rng(0), np.arange(1000) // 5
    telling, idle = rng.normal(size=(2, 4, 16))
    X = 0.5 + 0.01 * rng.normal(size=(200, 4))[y] @ telling + 0.03 * rng.normal(size=(1000, 4)) @ idle
    bruno = Bruno(image_shape=(4, 4), process=process, max_iter=2, random_state=0).fit(
        X[50:].clip(0, 1), y[50:]
    )
    assert BrunoClassifier(pretrained=bruno).fit(X[:50:5], y[:50:5]).score(X[:50], y[:50]) > 0.9


def test_training_goes_on_from_pretrained(digits):
    X, y = X_DIGITS[:1000], Y_DIGITS[:1000]
    still = Bruno(pretrained=digits, max_iter=1, learning_rate=1e-12).fit(X, y)
    further = Bruno(pretrained=digits, max_iter=30, random_state=0).fit(X, y)
    assert still.score(X, y) == pytest.approx(digits.score(X, y), abs=0.05)  # the axes saw other noise
    assert further.score(X, y) > digits.score(X, y)


def test_pretrained_survives_clone_and_a_grid_search(wine):
    assert clone(BrunoClassifier(pretrained=wine)).pretrained is wine
    search = GridSearchCV(
        BrunoClassifier(), {"pretrained": [FrozenEstimator(wine)]}, cv=2, error_score="raise"
    )
    assert search.fit(X_WINE, Y_WINE).best_score_ > 0.9
    with pytest.raises(ValueError, match="pretrained is never changed"):
        Bruno(pretrained=wine).set_params(pretrained__max_iter=3)


def test_pickles_are_plain_and_give_identical_results(case):
    bruno, X, y = case
    classifier = BrunoClassifier(pretrained=bruno).fit(X, y)
    stored = pickle.dumps(classifier)
    assert b"skgmn._" not in stored
    assert b"torch" not in stored
    loaded = pickle.loads(stored)
    np.testing.assert_array_equal(loaded.predict_log_proba(X), classifier.predict_log_proba(X))
    for call in (
        lambda m: m.score_samples(X, context=X[:3]),
        lambda m: m.sample(2),
        lambda m: m.transform(X),
    ):
        np.testing.assert_array_equal(call(loaded.pretrained), call(bruno))


def test_the_example_finds_most_intruders():
    example = runpy.run_path(ROOT / "examples" / "odd_one_out.py")
    assert example["n_found"] >= 0.75 * example["n_sets"]

"""The walk among the queries, and calibration on left-out rows."""

import dataclasses

import numpy as np
import pytest
from scipy import sparse, special
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from skgmn import GMNClassifier
from skgmn._fewshot.calibration import calibrate, fit_temperature
from skgmn._fewshot.transduction import Transduction, Walk, link, visits, whiten_steps
from skgmn.datasets import few_shot_episodes


def quick(**params):
    return GMNClassifier(hidden_layer_sizes=8, max_iter=20, transductive=True, random_state=0, **params)


def wide_classes(n_rows, noise, seed=0):
    rng = np.random.default_rng(seed)
    y = np.arange(n_rows) % 4
    return rng.normal(size=(4, 60))[y] + noise * rng.normal(size=(n_rows, 60)), y


def test_visits_solve_the_equations_of_label_spreading():
    points = np.random.default_rng(0).normal(size=(40, 3))
    walk = dataclasses.replace(Walk(), n_steps=300)
    ranks = np.linalg.norm(points[:, None] - points, axis=2).argsort(axis=1).argsort(axis=1)
    nearest = ((ranks > 0) & (ranks <= walk.n_neighbours)) / np.maximum(ranks, 1)
    links = walk.one_way * (nearest + nearest.T) / 2 + (1 - walk.one_way) * np.sqrt(nearest * nearest.T)
    moves = links / np.sqrt(np.outer(links.sum(axis=0), links.sum(axis=0)))
    start = np.zeros((40, 2))
    start[:3] = [[0.5, 0], [0.5, 0], [0, 1]]
    passed = np.linalg.solve(np.eye(40) - walk.onward * moves, start)
    found = visits(link(points, walk), np.eye(2)[[0, 0, 1]], walk)
    np.testing.assert_allclose(found, passed / np.sqrt(passed.sum(axis=0)), atol=1e-9)


def test_whitening_shrinks_the_direction_in_which_close_rows_differ():
    rng = np.random.default_rng(0)
    points = normalize(np.c_[np.eye(2)[np.arange(60) % 2], rng.normal(0, 0.3, 60)])
    whitened = whiten_steps(points, 5, 40.0)
    assert whitened[:, 2].std() < points[:, 2].std() / 3


def test_queries_show_what_a_few_labelled_rows_do_not_span():
    X, y = wide_classes(240, 1.8)
    alone = quick().set_params(transductive=False).fit(X[:4], y[:4]).score(X[4:], y[4:])
    assert quick().fit(X[:4], y[:4]).score(X[4:], y[4:]) > alone + 0.1


def test_one_cluster_of_queries_is_not_shared_out_among_the_classes():
    rng = np.random.default_rng(0)
    labelled = rng.normal(size=(5, 50))
    queries = 0.15 * labelled[0] + np.r_[6.0, np.zeros(49)] + rng.normal(size=(400, 50))

    def largest_share(walk):
        scores = Transduction(labelled, np.arange(5), np.ones(50), 0, walk).scores(
            queries, queries @ labelled.T
        )
        return np.bincount(scores.argmax(axis=1)).max()

    assert largest_share(Walk()) > largest_share(Walk(one_cluster=np.inf))


def test_the_order_and_form_of_the_queries_change_nothing():
    X, y = wide_classes(80, 2.0)
    model = quick().fit(X[:8], y[:8])
    expected = model.predict_proba(X[8:])
    np.testing.assert_allclose(model.predict_proba(X[:7:-1])[::-1], expected, atol=1e-8)
    np.testing.assert_allclose(model.predict_proba(sparse.csr_array(X[8:])), expected, atol=1e-6)


@pytest.mark.parametrize(
    "odd", [lambda X: np.tile(X[5], (30, 1)), lambda X: 1e9 * X[:1]], ids=["copies", "wild"]
)
def test_odd_queries_leave_the_others_their_classes(odd):
    X, y = wide_classes(80, 0.7)
    predicted = quick().fit(X[:4], y[:4]).predict(np.r_[X, odd(X)])
    np.testing.assert_array_equal(predicted[:80], y)


def test_unlabelled_photos_help(data_folder):
    with np.load(data_folder / "classes" / "grocery_dinov2.npz") as file:
        X = file["X"][file["split"] == 1].astype(float)
        y = file["y"][file["split"] == 1]
    gains = [
        quick().fit(X[s], y[s]).score(X[q], y[q]) - LogisticRegression().fit(X[s], y[s]).score(X[q], y[q])
        for s, q in few_shot_episodes(y, n_way=20, n_query=12, n_episodes=4, random_state=0)
    ]
    assert np.mean(gains) > 0.03


def test_the_temperature_of_simulated_scores_is_recovered():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, (4000, 3))
    truth = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    assert fit_temperature(5 * logits, truth) == pytest.approx(5, rel=0.1)


def test_rows_that_are_all_right_give_no_certainty():
    scores = 50 * np.eye(2)[np.arange(8) % 2]
    proba = special.softmax(scores / fit_temperature(scores, np.arange(8) % 2), axis=1)
    assert proba.max() == pytest.approx(0.9, abs=0.01)


@pytest.mark.parametrize("transductive", [False, True])
def test_calibration_takes_the_confidence_out_of_guesses(transductive):
    X, y = wide_classes(240, 100.0)
    model = quick().set_params(transductive=transductive).fit(X[:40], y[:40])
    right = calibrate(model, X[:40], y[:40], X[40:])
    assert len(right) == 40
    assert right.mean() < 0.5
    assert model.predict_proba(X[40:]).max(axis=1).mean() < 0.45


def test_copies_are_not_left_out_against_each_other():
    X, y = wide_classes(4, 1.0)
    X = np.tile(X, (3, 1))
    y = np.tile(y, 3)
    assert not len(calibrate(quick().fit(X, y), X, y, X))

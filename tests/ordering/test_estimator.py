"""One sequence: the order, the attributes and the likelihoods."""

import numpy as np
import pytest
import torch
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from shapes import helix, ring, snapshots
from skgmn import GenerativeMarkovOrderer
from skgmn._common.settings import Run, Settings
from skgmn._common.topology import LINE
from skgmn._data.hints import Hints
from skgmn._geometry import cloud
from skgmn._ordering.methods.paper import PaperChain
from skgmn._ordering.methods.path.linear import LinearTransition
from skgmn._ordering.methods.path.ranking import rank_orders
from skgmn._ordering.methods.path.tuning import TUNING
from skgmn.datasets import load_cockatoo, load_mri
from skgmn.metrics import kendall_score

METHODS = ["path", "curve", "paper"]


@pytest.fixture(scope="module", params=[(m, c) for m in METHODS for c in (False, True)], ids=str)
def fitted(request):
    method, cyclic = request.param
    X, t = ring() if cyclic else helix(40, noise=0.02)
    return GenerativeMarkovOrderer(method=method, cyclic=cyclic, random_state=0).fit(X), X, t


@pytest.mark.parametrize("load", [load_cockatoo, load_mri])
def test_orders_real_frames_without_warnings(load, recwarn):
    clip = load()
    rows = np.random.default_rng(0).permutation(len(clip.data))
    model = GenerativeMarkovOrderer(random_state=0).fit(clip.images[rows])
    assert model.method_ == "path"
    assert kendall_score(clip.times[rows], order=model.order_) > 0.99
    assert not recwarn.list


@pytest.mark.parametrize(
    ("name", "least"), [("mocap_cmu_walk", 0.98), ("pen_fda_script", 0.95), ("sc_yan2013", 0.8)]
)
def test_orders_real_tables(data_folder, name, least):
    data = np.load(data_folder / "order" / f"{name}.npz")
    groups = data.get("groups", np.zeros(len(data["t"])))
    rows = np.random.default_rng(0).permutation(np.flatnonzero(groups == groups[0]))
    order = GenerativeMarkovOrderer(random_state=0).fit_transform(data["X"][rows])
    assert kendall_score(data["t"][rows], order=order) > least


def test_auto_takes_snapshots_to_the_curve():
    X, t = snapshots()
    model = GenerativeMarkovOrderer(random_state=0).fit(X)
    assert model.method_ == "curve"
    assert kendall_score(t, order=model.order_) > 0.9
    assert model.confidence_.mean() < 0.3


def test_momentum_carries_a_path_through_its_crossings():
    t = np.random.default_rng(0).permutation(120)
    X = np.c_[np.sin(t / 9) + t / 100, np.sin(t / 4.3 + 1)]
    assert kendall_score(t, order=GenerativeMarkovOrderer(random_state=0).fit_transform(X)) > 0.95


@pytest.mark.parametrize("limits", [{"DENSE_ROWS": 50}, {"DENSE_ROWS": 50, "THOROUGH_ROWS": 60}], ids=str)
def test_sparse_forms_find_the_same_order(monkeypatch, limits):
    X, _ = helix(150, noise=0.003)
    dense = GenerativeMarkovOrderer(random_state=0).fit_transform(X)
    for name, value in limits.items():
        monkeypatch.setattr(cloud, name, value)
    np.testing.assert_array_equal(GenerativeMarkovOrderer(random_state=0).fit_transform(X), dense)


def test_attributes(fitted):
    model, X, _ = fitted
    n = len(X)
    np.testing.assert_array_equal(np.sort(model.order_), np.arange(n))
    np.testing.assert_allclose(model.position_[model.order_], np.arange(n) / (n - (not model.cyclic)))
    assert model.log_likelihood_ == model.log_likelihood(X, model.order_)
    assert model.log_likelihood_ == pytest.approx(model.log_likelihood(X[model.order_]))
    assert model.score(X) == pytest.approx(model.log_likelihood_ / (n - (not model.cyclic)))
    assert isinstance(model.transition_, torch.nn.Module)
    assert model.method_ == model.method
    assert model.n_iter_ == len(model.history_) > 0


def test_transform_repeats_fit_on_shuffled_rows(fitted):
    model, X, _ = fitted
    rows = np.random.default_rng(1).permutation(len(X))
    np.testing.assert_array_equal(rows[model.transform(X[rows])], model.order_)


@pytest.mark.parametrize("method", METHODS)
def test_transform_repeats_an_unseeded_fit_on_noise(method):
    X = np.random.default_rng(0).normal(size=(40, 5))
    model = GenerativeMarkovOrderer(method=method).fit(X)
    np.testing.assert_array_equal(model.transform(X), model.order_)


def test_positions_of_fitted_rows(fitted, monkeypatch):
    model, X, _ = fitted
    monkeypatch.setattr(model, "output", "position")
    np.testing.assert_allclose(model.transform(X)[:, 0], model.position_, atol=1e-5)


def test_where_the_search_enters_a_loop_does_not_move_its_cut(monkeypatch):
    X, _ = ring()
    loop = np.random.default_rng(0).permutation(len(X))  # many of its links are as weak as each other
    model = GenerativeMarkovOrderer(method="paper", cyclic=True, tol=1.0, random_state=0).fit(X)
    orders = set()
    for shift in range(0, len(X), 5):
        monkeypatch.setattr(PaperChain, "_search", lambda *_, shift=shift: np.roll(loop, shift))
        orders.add(tuple(model.transform(X)))
    assert len(orders) == 1


@pytest.mark.parametrize("method", ["path", "curve"])
def test_new_rows_fall_between_fitted_ones_and_run_the_same_way(method):
    X, t = helix(120)
    seen = t % 2 == 0
    model = GenerativeMarkovOrderer(method=method, random_state=0).fit(X[seen], end=t[seen] == 0)
    assert kendall_score(t[~seen], order=model.transform(X[~seen]), signed=True) == pytest.approx(-1)
    positions = model.set_params(output="position").transform(X[~seen])
    np.testing.assert_allclose(positions[:, 0], 1 - t[~seen] / 118, atol=0.01)


def test_transitions_sum_to_the_likelihood(fitted):
    model, X, _ = fitted
    order = np.random.default_rng(0).permutation(len(X))
    rows = X[order]
    later = model.transition_log_proba(rows, np.roll(rows, -1, 0), X_before=np.roll(rows, 1, 0)).diagonal()
    first = model.transition_log_proba(rows[:1], rows[1:2])[0, 0]
    expected = later.sum() if model.cyclic else first + later[1:-1].sum()
    assert model.log_likelihood(X, order) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("method", ["path", "curve"])
def test_loop_is_found_and_begins_after_its_weakest_link(method):
    X, t = ring(60)
    X, t = X[t < 54], t[t < 54]
    model = GenerativeMarkovOrderer(method=method, cyclic=True, random_state=0).fit(X)
    assert kendall_score(t, order=model.order_) == pytest.approx(1)
    assert model.confidence_.argmin() == len(X) - 1
    assert model.log_likelihood(X, np.roll(model.order_, 7)) == pytest.approx(model.log_likelihood_)


def test_likelihood_is_in_the_units_of_the_input():
    X, _ = helix(noise=0.02)
    small, large = (GenerativeMarkovOrderer(random_state=0).fit(X * unit) for unit in (1, 8))
    assert small.log_likelihood_ - large.log_likelihood_ == pytest.approx(59 * 3 * np.log(8))


@pytest.mark.parametrize("method", METHODS)
def test_bernoulli_probabilities_sum_to_one(method):
    patterns = (np.arange(32)[:, None] >> np.arange(5) & 1).astype(float)
    X = patterns[np.random.default_rng(0).permutation(32)[:20]]
    model = GenerativeMarkovOrderer(method=method, distribution="bernoulli", random_state=0).fit(X)
    totals = np.exp(model.transition_log_proba(X[:4], patterns, X_before=X[4:8])).sum(axis=1)
    if method == "paper":  # a lower bound
        assert ((totals > 0.5) & (totals <= 1)).all()
    else:
        np.testing.assert_allclose(totals, 1)
    assert set(np.unique(model.sample(X[0], 20, random_state=0))) == {0, 1}
    with pytest.raises(ValueError, match=r"0\.\.1"):
        model.score(2 * X)


@pytest.mark.parametrize("method", METHODS)
def test_max_iter_warns_while_the_order_changes(method):
    X = np.random.default_rng(0).normal(size=(80, 6))
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        model = GenerativeMarkovOrderer(method=method, max_iter=1, random_state=0).fit(X)
    assert model.n_iter_ == 1


def test_annealing_gains_on_every_proposal_and_the_history_says_how_much():
    X, hints = np.sin(np.outer(np.arange(80), [0.41, 0.67, 0.29])), Hints.none(80)
    found = rank_orders(X, hints, Settings(False, "student", 0), Run())
    linear = LinearTransition(found.cloud, LINE, hints, TUNING)
    assert found.history[-1] == pytest.approx(-linear.fit(found.ranked[0]).loss)
    assert found.history[-1] > max(-linear.fit(order).loss for order in found.proposals) + 0.01
    assert found.history == sorted(found.history)


@pytest.mark.parametrize(
    ("method", "name"), [("path", "sigma"), ("auto", "batch_size"), ("paper", "n_components")]
)
def test_an_unused_parameter_warns(method, name):
    with pytest.warns(UserWarning, match=f"{name} is set but unused"):
        GenerativeMarkovOrderer(method=method, **{name: 2}).fit(helix(10)[0])


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"method": "tsp"}, "method"),
        ({"hidden_layer_sizes": (4, 0)}, "hidden_layer_sizes"),
        ({"method": "paper", "distribution": "student"}, "no Student-t head"),
        ({"method": "paper", "batch_size": 4, "batch_overlap": 5}, "batch_overlap"),
        ({"distribution": "bernoulli"}, r"0\.\.1"),
        ({"device": "cuda:99"}, "device"),
        ({"hidden_layer_sizes": (10**7, 10**7)}, "GB.*hidden_layer_sizes"),
        ({"method": "paper", "hidden_layer_sizes": (10**7, 10**7)}, "GB.*hidden_layer_sizes"),
    ],
)
def test_bad_parameters_are_refused(parameters, message):
    model = GenerativeMarkovOrderer(**parameters)
    with pytest.raises(ValueError, match=message):
        model.fit(helix(10)[0])
    with pytest.raises(NotFittedError):
        model.transform(helix(10)[0])


def test_bad_arguments_are_refused(fitted):
    model, X, _ = fitted
    with pytest.raises(ValueError, match="permutation"):
        model.log_likelihood(X, np.zeros(len(X), int))
    with pytest.raises(ValueError, match="X_before has 2 rows"):
        model.transition_log_proba(X[:3], X, X_before=X[:2])
    with pytest.raises(ValueError, match="start"):
        model.walk(X, len(X), 3)
    with pytest.raises(ValueError, match="n_steps"):
        model.sample(X[0], -1)
    with pytest.raises(ValueError, match="features"):
        model.sample(X[0, :2], 1)

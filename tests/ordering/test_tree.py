import warnings

import numpy as np
import pytest
from scipy import sparse
from scipy.stats import kendalltau
from sklearn.metrics import adjusted_rand_score

import skgmn
from shapes import fork, helix, ring
from skgmn import GenerativeMarkovOrderer
from skgmn._common.settings import Settings
from skgmn._data.hints import check_hints
from skgmn._ordering.branches import places_before
from skgmn._ordering.methods.tree.evidence import Shape, shape_of
from skgmn._ordering.methods.tree.fitting import fit_tree


def fit(X, start, method="tree", hints=(), **parameters):
    model = GenerativeMarkovOrderer(method=method, random_state=0, **parameters)
    return model.fit(X, start=start, **dict(hints))


def tau(a, b):
    return kendalltau(np.ravel(a), b)[0]


def two_arms():
    rng = np.random.default_rng(0)
    u = rng.uniform(-1, 1, 300)
    return np.c_[u, u**2, np.zeros((300, 8))] + rng.normal(0, 0.08, (300, 10)), u


@pytest.fixture(scope="module")
def y_shape():
    X, t, branch = fork(300)
    return fit(X, t < 0.1, output="position"), X, t, branch


@pytest.mark.parametrize("parents", [(-1,), (-1, 0, 0, 0), (-1, 0, 0, 1, 1), (-1, 0, 0, 1, 1, 2, 2, 3, 3)])
def test_finds_the_branches_and_their_parents(parents):
    X, t, branch = fork(70 * len(parents), parents=parents)
    model = fit(X, t < 0.1)
    names = np.array([np.bincount(model.branch_[branch == b]).argmax() for b in range(len(parents))])
    assert len(set(names)) == len(model.branch_parents_) == len(parents)
    assert list(model.branch_parents_[names]) == [-1, *names[list(parents[1:])]]
    assert tau(model.position_, t) > 0.85
    for child in np.flatnonzero(model.branch_parents_ >= 0):
        earlier = model.position_[model.branch_ == model.branch_parents_[child]]
        assert model.position_[model.branch_ == child].min() > earlier.max()


def test_fates_are_open_before_the_fork_and_settled_after(y_shape):
    model, _, t, branch = y_shape
    np.testing.assert_allclose(model.fate_proba_.sum(axis=1), 1)
    np.testing.assert_allclose(model.fate_proba_[t < 0.7], 0.5, atol=0.1)
    late = t > 1.4
    assert model.fate_proba_[late, model.branch_[late] - 1].min() > 0.99
    assert adjusted_rand_score(branch[late], model.branch_[late]) == 1


def test_a_new_row_is_placed_by_itself(y_shape):
    model, X, *_ = y_shape
    new, t, _ = fork(100, seed=1)
    assert tau(model.transform(new), t) > 0.9
    np.testing.assert_allclose(model.transform(new[:1]), model.transform(new)[:1])
    np.testing.assert_allclose(model.transform(X)[:, 0], model.position_, atol=0.02)


def test_likelihoods_follow_each_rows_own_way(y_shape):
    model, X, t, _ = y_shape
    densities, last, total = model.transition_log_proba(X, X), {}, 0
    for row in model.order_:
        branch = model.branch_[row]
        total += densities[last.get(branch, last[0]), row] if last else 0
        last[branch] = row
    assert model.log_likelihood_ == pytest.approx(total)
    assert model.score(X, start=t < 0.1) == pytest.approx(total / 299)
    assert total > densities[model.order_[:-1], model.order_[1:]].sum() + 300


def test_places_before_agrees_with_a_walk_back():
    rng, parents = np.random.default_rng(0), np.array([-1, 0, 0, 2, 2])
    ways = [{0}, {0, 1}, {0, 2}, {0, 2, 3}, {0, 2, 4}]
    for labels in rng.integers(5, size=(30, 12)):
        slow = [max((j for j in range(i) if labels[j] in ways[labels[i]]), default=0) for i in range(1, 12)]
        assert list(places_before(labels, parents)) == [-1, *slow]


def test_no_link_leaves_a_tip_and_noise_lowers_confidence(y_shape):
    model = y_shape[0]
    tips = [np.flatnonzero(model.branch_[model.order_] == branch)[-1] for branch in (1, 2)]
    assert set(np.flatnonzero(model.confidence_ == 0)) == set(tips)
    X, t, _ = fork(45, noise=0.005)
    assert fit(X, t == t.min()).confidence_.mean() > 2 * model.confidence_.mean()


def test_samples_run_down_either_branch(y_shape):
    model, X, t, _ = y_shape
    x = X[np.abs(t - 0.8).argmin()]
    ends = np.array([model.sample(x, 150, random_state=seed)[-1, 1:3] for seed in range(8)])
    assert set(ends.argmax(axis=1)) == {0, 1}
    assert np.median(ends.max(axis=1)) > 0.5
    assert ends.min(axis=1).max() < 0.3


def test_shuffling_units_and_saving_change_nothing(y_shape, tmp_path):
    model, X, t, _ = y_shape
    rows = np.random.default_rng(0).permutation(len(X))
    other = fit(1e6 * X[rows] + 3, t[rows] < 0.1)
    np.testing.assert_array_equal(rows[other.order_], model.order_)
    skgmn.save(model, tmp_path / "tree.skgmn")
    loaded = skgmn.load(tmp_path / "tree.skgmn")
    np.testing.assert_array_equal(loaded.fate_proba_, model.fate_proba_)
    assert loaded.score(X) == model.score(X)


def test_the_other_hints_bind():
    X, t, _ = fork(200)
    days, batch, end = np.where(np.arange(200) % 4, np.nan, t.round()), np.arange(200) >= 100, t > 1.8
    model = fit(X, t < 0.15, hints={"times": days, "sequences": batch, "end": end})
    assert len(model.branch_parents_) == 3
    for order in np.split(model.order_, 2):
        assert t[order[0]] < 0.15
        assert end[order[-1]]
        assert (np.diff(days[order][np.isfinite(days[order])]) >= 0).all()
        assert tau(np.arange(100), t[order]) > 0.85


def test_a_marked_stage_is_no_branch():
    X, t, _ = fork(300)
    model = fit(X, t < 0.9)
    assert len(model.branch_parents_) == 3
    assert tau(model.position_, t) > 0.88


def test_sparse_counts_of_unequal_depth():
    X, t, branch = fork(240, noise=0)
    rng = np.random.default_rng(0)
    rates = np.exp(X @ rng.normal(size=(12, 80)) - 1) * rng.uniform(0.5, 5, (240, 1))
    model = fit(sparse.csr_array(rng.poisson(rates)), t < 0.1)
    assert tau(model.position_, t) > 0.75
    assert adjusted_rand_score(branch[t > 1.4], model.branch_[t > 1.4]) > 0.95


def test_a_broad_cell_type_is_not_split():
    X, t, branch = fork(600, noise=0.03)
    X[:, -1] += (branch == 1) * (t - 1) * np.random.default_rng(0).uniform(-0.4, 0.4, 600)
    assert len(fit(X, t < 0.1).branch_parents_) == 3


@pytest.mark.parametrize("n", [1, 3, 4, 7, 30])
def test_few_rows_of_one_column(n):
    model = fit(np.arange(n)[:, None], np.arange(n) == n - 1)
    assert list(model.order_) == list(range(n))[::-1]
    assert model.fate_proba_.shape == (n, 1)


def test_refusals():
    X, t, _ = fork(30)
    with pytest.raises(ValueError, match="needs start"):
        fit(X, None)
    with pytest.raises(ValueError, match="cyclic=True"):
        fit(X, t < 0.3, cyclic=True)


def test_a_cell_type_that_nothing_connects_is_announced():
    X, t, _ = fork(200)
    X[-40:] = np.random.default_rng(0).normal(0, 0.05, (40, 12)) + np.eye(12)[-1]
    with pytest.warns(UserWarning, match=r"2 groups \(80%, 20%\) that no rows connect"):
        fit(X, (t < 0.1) & (np.arange(200) < 160))


def test_auto_takes_a_tree_for_two_arms_from_the_start():
    X, u = two_arms()
    model = fit(X, abs(u) < 0.1, "auto")
    assert model.method_ == "tree"
    assert list(model.branch_parents_) == [-1, 0, 0]
    assert (model.branch_[abs(u) < 0.1] == 0).mean() > 0.8
    assert tau(model.position_, abs(u)) > 0.8


def test_a_curve_warns_of_a_start_in_its_middle():
    X, u = two_arms()
    with pytest.warns(UserWarning, match="middle of the curve"):
        fit(X, abs(u) < 0.1, "curve")


def test_auto_keeps_lines_and_paths():
    X, u = two_arms()
    with warnings.catch_warnings(action="error"):
        line = fit(X, u < -0.9, "auto")
    assert line.method_ == "curve"
    assert list(line.branch_parents_) == [-1]
    assert not line.branch_.any()
    np.testing.assert_array_equal(line.fate_proba_, np.ones((300, 1)))
    for X, t in (helix(60), ring(60)):
        assert fit(X, t == t.min(), "auto").method_ == "path"


def test_auto_takes_no_tree_for_a_thick_line():
    X, t, _ = fork(400, parents=(-1,), noise=0.03)
    X[:, 1:3] += np.random.default_rng(0).normal(0, 0.12, (400, 2))
    assert fit(X, t < 0.05, "auto").method_ == "curve"


def test_a_tree_must_agree_with_a_curve_that_takes_its_branches_for_noise():
    X, t, branch = fork(400, parents=(-1, 0, 0, 0))
    start = t < 0.1
    found = fit_tree(X, check_hints(400, start=start), Settings(False, "student", 0))
    rng = np.random.default_rng(0)
    curves = {
        "along time": (t, Shape.TREE),
        "through one branch after another": (t + 2 * branch, Shape.TREE),
        "from the start, at odds with the tree": (np.where(start, 0, rng.random(400)), Shape.DISPUTED),
    }
    for name, (keys, shape) in curves.items():
        assert shape_of(found, start, keys, rng) is shape, name


def test_a_tree_through_noise_is_not_trusted(y_shape):
    X = np.random.default_rng(0).normal(size=(200, 10))
    assert fit(X, np.arange(200) == 0).reliability_ < 0.6
    assert y_shape[0].reliability_ > 0.8

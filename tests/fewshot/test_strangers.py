"""score_samples, reject and unknown_label, in both classifiers."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_digits, load_wine
from sklearn.exceptions import NotFittedError
from sklearn.metrics import roc_auc_score

import skgmn
from skgmn import BrunoClassifier, GMNClassifier
from skgmn._data import exemplars
from skgmn._data.rejection import threshold
from stored_models import FOLDER

DIGITS, LABELS = load_digits(return_X_y=True)
SHUFFLED = np.random.default_rng(0).permutation(len(LABELS))
X, Y = DIGITS[SHUFFLED], LABELS[SHUFFLED]

MAKERS = {
    "gmn": lambda **given: GMNClassifier(hidden_layer_sizes=4, max_iter=2, random_state=0, **given),
    "paper": lambda **given: GMNClassifier(method="paper", hidden_layer_sizes=4, max_iter=1, **given),
    "bruno": lambda **given: BrunoClassifier(n_couplings=2, hidden_size=2, max_iter=1, **given),
}
each_kind = pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)


@each_kind
def test_reject_turns_away_its_share_of_known_rows_and_most_strangers(make):
    known, labels = X[Y < 5], Y[Y < 5]
    model = make(reject=0.1).fit(known[:300], labels[:300])
    assert 0.05 < np.mean(model.predict(known[300:]) == -1) < 0.15
    assert np.mean(model.predict(X[Y >= 5]) == -1) > 0.8
    assert (model.predict(np.random.default_rng(0).uniform(0, 16, (50, 64))) == -1).all()
    assert 0.4 < np.mean(model.set_params(reject=0.5).predict(known[300:]) == -1) < 0.6


@pytest.mark.parametrize(
    "base",
    [
        GMNClassifier(hidden_layer_sizes=16, max_iter=100, random_state=0),
        BrunoClassifier(n_couplings=2, hidden_size=2, max_iter=1, random_state=0),
        BrunoClassifier(image_shape=(8, 8), n_couplings=2, hidden_size=2, max_iter=1, random_state=0),
    ],
    ids=["gmn", "bruno", "bruno images"],
)
def test_five_rows_of_each_new_class_set_the_threshold(base):
    base.fit(X[Y < 6][:300] / 16, Y[Y < 6][:300])
    known, strangers = [X[label == Y] / 16 for label in (6, 7, 8)], X[Y == 9][:60] / 16
    queries, shares, areas = np.vstack([rows[-40:] for rows in known]), [], []
    for first in range(0, 125, 5):
        support = np.vstack([rows[first : first + 5] for rows in known])
        model = type(base)(pretrained=base, reject=0.2).fit(support, np.arange(15) // 5)
        shares.append(np.mean(model.predict(queries) == -1))
        areas.append(roc_auc_score(np.arange(180) < 120, model.score_samples(np.r_[queries, strangers])))
    assert 0.1 < np.mean(shares) < 0.3
    assert np.mean(areas) > 0.75


@pytest.mark.parametrize(("n", "share"), [(25, 0.1), (9, 0.05), (9, 0.5)])
def test_a_new_score_falls_below_the_threshold_as_often_as_asked(n, share):
    scores = np.random.default_rng(0).normal(size=(3000, n + 1))
    assert np.mean([row[0] < threshold(row[1:], share) for row in scores]) == pytest.approx(share, rel=0.25)


@each_kind
@pytest.mark.filterwarnings("ignore:Column 12 of X varies so much more")
def test_a_far_row_is_strange_whatever_the_units_of_the_columns(make):
    rows, y = load_wine(return_X_y=True)
    odd = rows[:10].copy()
    odd[:, 7] += 3  # a narrow column: the widest has 2,500 times its spread
    assert (make(reject=0.05).fit(rows, y).predict(odd) == -1).all()
    line = np.r_[np.linspace(0, 1, 10), np.linspace(5, 6, 10)][:, None]
    found = make(reject=0.05).fit(line, np.arange(20) // 10).predict([[0.5], [3], [60], [-60]])
    assert (found == -1).tolist() == [False, True, True, True]


def test_scores_ignore_order_units_copies_and_sparsity(monkeypatch):
    monkeypatch.setattr(exemplars, "MOST_ROWS", 40)
    rows, y, queries = X[:100], Y[:100], X[100:200]

    def found(rows, y, queries):
        model = MAKERS["gmn"](reject=0.3).fit(rows, y)
        assert len(model._exemplars.directions) <= 40
        return np.r_[model.score_samples(queries), model.predict(queries) == -1]

    expected = found(rows, y, queries)
    for other in [
        found(rows[::-1], y[::-1], queries),
        found(1e6 * rows - 5, y, 1e6 * queries - 5),
        found(np.r_[rows, rows], np.r_[y, y], queries),
        found(sparse.csr_array(rows), y, sparse.csr_array(queries)),
    ]:
        np.testing.assert_allclose(other, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("classes", "label", "expected"),
    [
        (np.array(["a", "b"]), "auto", "unknown"),
        (np.array([3, 200], np.uint8), "auto", -1),
        (np.array([3, 4]), "none of these", "none of these"),
        (np.array(["a", "b"]), -1, -1),
        (np.array([3, 4]), None, None),
    ],
)
def test_the_unknown_label_is_given_whole_and_changes_no_class(classes, label, expected):
    rows, y = X[Y < 2][:40], classes[Y[Y < 2][:40]]
    model = MAKERS["bruno"](reject=0.1, unknown_label=label).fit(rows, y)
    assert model.predict([rows[0], 16 - rows[0]]).tolist() == [y[0].item(), expected]


@each_kind
def test_refusals(make):
    with pytest.raises(ValueError, match="two different rows"):
        make(reject=0.1).fit(DIGITS[[0, 0, 1]], [0, 0, 1])
    with pytest.raises(ValueError, match="unknown_label=-1 is one of the classes"):
        make(reject=0.1).fit(X[:4], [-1, -1, 1, 1])
    with pytest.raises(ValueError, match="'reject' parameter"):
        make(reject=5).fit(X[:4], [0, 0, 1, 1])
    with pytest.raises(ValueError, match="fitted without it"):
        make().fit(X[:4], [0, 0, 1, 1]).set_params(reject=0.1).predict(X[:4])


@pytest.mark.parametrize("name", ["inductive", "bruno_classifier"])
def test_a_model_of_the_first_release_asks_for_a_refit(name):
    with pytest.raises(NotFittedError, match="earlier release"):
        skgmn.load(FOLDER / "1" / f"{name}.skgmn").score_samples(np.ones((1, 6)))


def test_a_model_of_the_first_release_serves_as_pretrained():
    base, rows = (
        skgmn.load(FOLDER / "1" / "inductive.skgmn"),
        np.load(FOLDER / "1" / "answers.npz")["inductive.X"],
    )
    known = np.arange(48) % 4 < 2
    model = GMNClassifier(pretrained=base, reject=0.1).fit(rows[known], np.arange(24) % 2)
    assert np.mean(model.predict(rows[~known]) == -1) > 0.8

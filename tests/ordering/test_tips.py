import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.model_selection import cross_validate

import skgmn
from shapes import fork
from skgmn import GenerativeMarkovOrderer
from skgmn._ordering.meta import chunked
from stored_models import FOLDER

NAMES = np.array([None, None, "red", "green", "blue"])
PARENTS = (-1, 0, 0, 1, 1)


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr("skgmn._transition.fitting.FEWEST_EXAMPLES", np.inf)


def orderer(**parameters):
    return GenerativeMarkovOrderer(hidden_layer_sizes=2, random_state=0, **parameters)


def cells(n=300, seed=0):
    """The rows, their marks, the true name of each row near a tip, and that of one row of each tip."""
    X, t, branch = fork(n, parents=PARENTS, seed=seed)
    late = t > np.array([9, 9, 1.5, 2.5, 2.5])[branch]
    truth = np.where(late, NAMES[branch], None)
    tips = np.full(n, None)
    for name in NAMES[2:]:
        tips[(truth == name).argmax()] = name
    return X, t < 0.15, truth, tips


def share_named_rightly(model, fates, truth):
    known = pd.notna(truth)
    return np.mean(model.tip_names_[fates.argmax(axis=1)][known] == truth[known])


def test_the_tree_has_the_named_tips_and_new_rows_get_their_fates():
    X, start, truth, tips = cells()
    model = orderer().fit(X, start=start, tips=tips)
    assert model.method_ == "tree"
    assert sorted(model.tip_names_) == ["blue", "green", "red"]
    assert share_named_rightly(model, model.fate_proba_, truth) == 1
    np.testing.assert_allclose(model.predict_fates(X), model.fate_proba_, atol=1e-6)
    new, _, truth, _ = cells(100, seed=1)
    assert share_named_rightly(model, model.predict_fates(new), truth) == 1
    np.testing.assert_allclose(model.predict_fates(new[:1]), model.predict_fates(new)[:1])


@pytest.mark.parametrize("kept", [["red"], ["blue", "red"]])
def test_an_end_that_is_not_named_is_no_tip(kept):
    X, start, _, tips = cells()
    model = orderer().fit(X, start=start, tips=np.where(np.isin(tips, kept), tips, None))
    assert sorted(model.tip_names_) == kept
    assert model.fate_proba_.shape == (300, len(kept))


@pytest.mark.parametrize("form", [list, pd.Categorical, lambda tips: pd.Series(tips, dtype="string")])
def test_names_come_in_any_container(form):
    X, start, _, tips = cells(100)
    model = orderer().fit(X, start=start, tips=form([name or np.nan for name in tips]))
    assert sorted(model.tip_names_) == ["blue", "green", "red"]


def test_fates_before_a_fork_are_the_shares_that_go_each_way():
    X, t, branch = fork(800, parents=(-1, 0, 0))
    kept = (branch != 2) | (np.arange(800) % 4 == 0)
    tips = np.where(t > 1.9, branch, np.nan)
    model = orderer().fit(X[kept], start=t[kept] < 0.1, tips=tips[kept])
    np.testing.assert_allclose(model.fate_proba_[t[kept] < 0.7] - [0.8, 0.2], 0, atol=0.07)


def test_three_rows_make_a_fork():
    model = orderer().fit([[0, 0], [1, 0], [0, 1]], start=[True, False, False], tips=[np.nan, 7, 5])
    assert list(model.tip_names_[model.fate_proba_[1:].argmax(axis=1)]) == [7, 5]


def test_tips_are_sliced_and_routed():
    X, start, truth, _ = cells(150)
    with sklearn.config_context(enable_metadata_routing=True):
        folds = cross_validate(
            orderer(), X, cv=2, params={"start": start, "tips": truth}, return_estimator=True
        )
    assert [sorted(model.tip_names_) for model in folds["estimator"]] == [["blue", "green", "red"]] * 2


def test_a_sample_of_chunks_keeps_every_named_row(monkeypatch):
    monkeypatch.setattr(chunked, "SAMPLE_ROWS", 200)
    monkeypatch.setattr(chunked, "FEWEST_ROWS", 200)
    X, start, truth, tips = cells(2000)
    chunks = pytest.importorskip("dask.array").from_array(X, chunks=700)
    model = orderer().fit(chunks, start=start, tips=tips)
    assert share_named_rightly(model, model.fate_proba_, truth) > 0.98
    np.testing.assert_allclose(model.predict_fates(chunks), model.fate_proba_, atol=1e-6)


def test_without_names_the_tips_go_by_their_branches():
    X, start, *_ = cells(100)
    line = orderer(method="curve").fit(X, start=start)
    assert list(line.tip_names_) == [0]
    np.testing.assert_array_equal(line.predict_fates(X[:2]), [[1], [1]])
    stored = skgmn.load(FOLDER / "2" / "tree.skgmn")
    assert list(stored.tip_names_) == [1, 2]
    np.testing.assert_allclose(stored.predict_fates(fork(90)[0]), stored.fate_proba_, atol=1e-6)


def test_refusals():
    X, start, truth, tips = cells(100)
    with pytest.raises(ValueError, match=r"tips asks for a tree.*needs start"):
        orderer().fit(X, tips=tips)
    with pytest.raises(ValueError, match=r"tips asks for a tree.*cyclic"):
        orderer(cyclic=True).fit(X, start=start, tips=tips)
    with pytest.raises(ValueError, match=f"row {start.argmax()} is marked as the root and named 'stem'"):
        orderer().fit(X, start=start, tips=np.where(start, "stem", tips))
    with pytest.raises(ValueError, match="names a row 'pink', and a copy of it otherwise"):
        orderer().fit(np.r_[X, X[tips == "red"]], start=np.r_[start, False], tips=np.r_[tips, ["pink"]])
    with pytest.raises(TypeError, match="not a mask"):
        orderer().fit(X, start=start, tips=truth == "red")
    with pytest.raises(ValueError, match="has 100 names"):
        orderer().fit(X, start=start, tips=np.arange(100))
    with pytest.raises(ValueError, match="one entry per row"):
        orderer().fit(X, start=start, tips=["red", "blue"])

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skgmn
from shapes import helix, snapshots
from skgmn import GenerativeMarkovOrderer
from skgmn._analysis.suggest import suggestions


def orderer(**parameters):
    return GenerativeMarkovOrderer(hidden_layer_sizes=2, random_state=0, **parameters)


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr("skgmn._transition.fitting.FEWEST_EXAMPLES", np.inf)


def early_dated(seed):
    X, t = snapshots(100, seed)
    return orderer(method="curve").fit(X, times=np.where(t < 0.4, t, np.nan)), X, t


def test_snapshots_are_asked_for_where_no_date_is():
    asked = [np.sort(t[skgmn.suggest(model, X, n_rows=3)]) for model, X, t in map(early_dated, range(7))]
    usual = np.median(asked, axis=0)
    assert usual[0] > 0.62  # the earliest of three at random is near 0.52
    assert np.diff(usual).min() > 0.05


def test_a_saved_model_asks_for_the_same_rows_in_any_form(tmp_path):
    model, X, _ = early_dated(0)
    rows = skgmn.suggest(model, X, n_rows=3)
    skgmn.save(model, tmp_path / "model.skgmn")
    for same in (X, sparse.coo_array(X), X.tolist(), pytest.importorskip("dask.array").from_array(X, 30)):
        np.testing.assert_array_equal(
            skgmn.suggest(skgmn.load(tmp_path / "model.skgmn"), same, n_rows=3), rows
        )
    first = suggestions(model, X, n_rows=1)[0]
    assert first.row == rows[0] in first.settles
    assert "rows most like it" in first.reason(range(100))


@pytest.mark.parametrize("method", ["path", "curve"])
def test_only_undated_rows_are_asked_for_and_each_once(method):
    X, t = helix(12)
    frame = pd.DataFrame(X, columns=list("xyz"))
    model = make_pipeline(StandardScaler(), orderer(method=method))
    model.fit(frame, generativemarkovorderer__times=np.where(t % 4, t, np.nan))
    assert sorted(t[skgmn.suggest(model, frame)]) == [0, 4, 8]
    assert not len(skgmn.suggest(orderer(method=method).fit(frame, times=t), frame))


def test_a_sequence_gets_two_dates_or_none():
    X, _ = snapshots(90)
    sequences = np.arange(90) % 3
    rows = skgmn.suggest(orderer(method="curve").fit(X, sequences=sequences), X, n_rows=4)
    assert 1 not in np.bincount(sequences[rows])


def test_bad_requests_are_refused():
    X, _ = helix(12)
    model = orderer().fit(X)
    for arguments, n_rows, error, message in [
        ((orderer(), X), 5, NotFittedError, "not fitted"),
        ((StandardScaler(), X), 5, TypeError, "needs a fitted GenerativeMarkovOrderer"),
        ((model, X[:9]), 5, ValueError, "fitted to 12"),
        ((model, X[:, :2]), 5, ValueError, "features"),
        ((model, X), 0, ValueError, "n_rows"),
    ]:
        with pytest.raises(error, match=message):
            skgmn.suggest(*arguments, n_rows=n_rows)

"""Suggestions for the sequences of a mixture, and for the cells that `pseudotime` prepared."""

import numpy as np
import pytest

import skgmn
from skgmn._analysis.suggest import suggestions


def waves(t, noise):
    rng = np.random.default_rng(1)
    clean = np.sin(t[:, None] * rng.uniform(1, 5, 12) + rng.uniform(0, 6, 12))
    return clean + noise * rng.normal(size=clean.shape)


def test_each_sequence_of_a_mixture_is_asked_by_its_own_rule(monkeypatch):
    monkeypatch.setattr("skgmn._transition.fitting.FEWEST_EXAMPLES", np.inf)
    X = np.r_[waves(np.linspace(0, 1, 70), 0.4), 5 + waves(np.linspace(0, 1, 30), 0)]
    model = skgmn.GenerativeMarkovOrderer(n_sequences=2, random_state=0).fit(X)
    alike = [one.row for one in suggestions(model, X, n_rows=100) if one.kind == "alike"]
    assert sorted(alike) == list(range(70))


@pytest.fixture
def cells():
    counts = np.random.default_rng(0).poisson(np.exp(2 + 2 * waves(np.linspace(0, 1, 40), 0)))
    return pytest.importorskip("anndata").AnnData(counts.astype(np.float32))


def test_cells_are_prepared_as_they_were_for_the_fit(cells):
    model = skgmn.pseudotime(cells, method="curve", prepare="counts", return_model=True)
    totals = cells.X.sum(axis=1, keepdims=True)
    logs = np.log1p(cells.X / totals * np.median(totals))
    assert skgmn.suggest(model, cells).tolist() == skgmn.suggest(model, logs).tolist()
    with pytest.warns(UserWarning, match="X seems to hold raw counts"):
        model.score_samples(cells.X)


def test_cells_are_read_from_the_embedding_that_was_fitted(cells):
    cells.obsm["X_own"] = embedding = waves(np.linspace(0, 1, 40), 0.2)
    model = skgmn.pseudotime(cells, method="curve", use_rep="X_own", return_model=True)
    assert skgmn.suggest(model, cells).tolist() == skgmn.suggest(model, embedding).tolist()

"""Batches share one order, and each keeps the stretch of it that it covers."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn.model_selection import GroupKFold, cross_val_score

from shapes import fork, helix
from skgmn import GenerativeMarkovOrderer
from skgmn._data.batches import check_batches
from skgmn._data.hints import check_hints
from skgmn._ordering.batches.confounding import ConfoundedBatchesWarning
from skgmn._ordering.batches.fitting import fit_batches
from skgmn._ordering.meta import chunked
from skgmn._ordering.space import Mapped
from skgmn.metrics import kendall_score, kendall_scorer

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

WHOLE = (0, 1)


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr("skgmn._transition.fitting.FEWEST_EXAMPLES", np.inf)


def orderer(method="curve", **parameters):
    return GenerativeMarkovOrderer(method=method, hidden_layer_sizes=2, random_state=0, **parameters)


def study(*stretches, n=60, noise=0.1, bend=3.0):
    """Rows of an arc that is run at an even pace, from batches that cover these stretches of it."""
    rng = np.random.default_rng(0)
    t = np.concatenate([rng.uniform(*stretch, n) for stretch in stretches])
    batches = np.repeat(np.arange(len(stretches)), n)
    axes = np.linalg.qr(rng.normal(size=(30, 2)))[0].T
    X = 10 / bend * np.c_[np.cos(bend * t), np.sin(bend * t)] @ axes + rng.normal(0, noise, (len(t), 30))
    return X + rng.normal(0, 0.5, (len(stretches), 30))[batches], t, batches


def adjusted(X, batches, **hints):
    labels = check_batches(batches, len(batches))
    found = fit_batches(X, labels, check_hints(len(batches), **hints), images=False)
    return found.correction.adjust(Mapped(X, X), labels).table


@pytest.fixture(scope="module")
def fitted():
    X, t, batches = study(WHOLE, (0, 0.4), (0.5, 1))
    seen = batches < 2
    model = GenerativeMarkovOrderer(method="curve", hidden_layer_sizes=2, random_state=0, output="progress")
    return model.fit(X[seen], batches=batches[seen], start=t[seen] == t.min()), X, t, batches


def test_a_mutant_that_stops_early_stays_there(fitted):
    model, _, t, batches = fitted
    assert np.abs(model.progress_ - t[batches < 2]).max() < 0.08
    assert model.reliability_ > 0.8


def test_a_mutant_stays_early_on_a_straight_route_too():
    X, t, batches = study(WHOLE, (0, 0.4), bend=0.01)
    assert kendall_score(t, order=orderer().fit(X, batches=batches).order_) > 0.8


def test_staggered_batches_are_joined_where_they_overlap():
    X, t, batches = study((0, 0.5), (0.25, 0.75), (0.5, 1), bend=5)
    assert kendall_score(t, order=orderer().fit(X, batches=batches).order_) > 0.9


def test_an_unseen_batch_is_adjusted_from_its_own_rows(fitted):
    model, X, t, batches = fitted
    assert np.abs(model.transform(X, batches=batches)[:, 0] - t).max() < 0.1


def test_a_row_of_a_fitted_batch_is_placed_by_itself_under_any_spelling_of_its_label(fitted):
    model, X, _, batches = fitted
    together = model.transform(X, batches=batches)
    np.testing.assert_allclose(model.transform(X[[70]], batches=[1.0]), together[[70]], atol=1e-6)


def test_rows_without_labels_take_the_batch_of_their_nearest_row(fitted):
    model, X, _, batches = fitted
    with pytest.warns(UserWarning, match="fitted with batches"):
        guessed = model.transform(X[:120])
    np.testing.assert_allclose(guessed, model.transform(X[:120], batches=batches[:120]))


def test_likelihoods_and_forecasts_know_the_offsets(fitted):
    model, X, t, batches = fitted
    assert model.log_likelihood(X[:120], model.order_, batches=batches[:120]) == model.log_likelihood_
    for batch in (0, 1):
        row = X[batches == batch][np.abs(t[batches == batch] - 0.2).argmin()]
        assert np.linalg.norm(model.forecast(row, 1) - row) < 1.5


def test_two_cameras_give_one_path():
    X, t = helix(120)
    cameras = np.random.default_rng(0).random(120) < 0.4
    model = orderer("auto").fit(X + np.outer(cameras, [1, -2, 0.5]), batches=cameras)
    assert model.method_ == "path"
    assert kendall_score(t, order=model.order_) > 0.995


def test_a_donor_that_lacks_a_branch_keeps_to_the_other():
    X, t, branch = fork(300)
    donor = (np.arange(300) % 2 == 0) & (branch != 2)
    model = orderer("tree").fit(X + np.outer(donor, np.linspace(-1, 1, 12)), start=t < 0.1, batches=donor)
    assert kendall_score(t, order=model.order_) > 0.85


def test_known_times_place_batches_too_small_to_match():
    rng = np.random.default_rng(0)
    batches = np.repeat(np.arange(20), 3)
    t = rng.random(20)[batches] + rng.uniform(0, 0.5, 60)
    clean = np.outer(t, rng.normal(size=8))
    X = clean + rng.normal(0, 3, (20, 8))[batches]
    assert (adjusted(X, batches, times=t) - clean).std(axis=0).max() < 0.3 * clean.std(axis=0).max()


@pytest.mark.parametrize("bend", [0.01, 6.0])
def test_batches_that_are_stages_are_not_called_right(bend):
    X, _, batches = study((0, 0.3), (0.35, 0.65), (0.7, 1), bend=bend, noise=0.05, n=40)
    with pytest.warns(ConfoundedBatchesWarning, match="cannot be told apart"):
        model = orderer().fit(X, batches=batches)
    assert model.reliability_ < 0.6


def test_a_short_batch_on_a_bare_line_is_not_called_right():
    _, t, batches = study(WHOLE, (0, 0.4), n=20)
    with pytest.warns(ConfoundedBatchesWarning):
        assert orderer("path").fit((t + batches)[:, None], batches=batches).reliability_ < 0.6


def test_batches_with_one_time_each_are_warned_of():
    X, _, batches = study(WHOLE, WHOLE, n=10)
    with pytest.warns(ConfoundedBatchesWarning, match="single time"):
        orderer().fit(X, batches=batches, times=batches)


def test_shuffling_units_names_and_copies_change_no_offset():
    X, _, batches = study(WHOLE, (0, 0.4))
    rows = np.r_[np.random.default_rng(0).permutation(120), np.zeros(30, int)]
    again = adjusted(1e-40 * (X[rows] + 5), np.array(["z", "a"])[batches[rows]])
    np.testing.assert_allclose(1e40 * again - 5, adjusted(X, batches)[rows], atol=1e-6)


def test_a_wild_row_moves_no_batch():
    X, _, batches = study(WHOLE, WHOLE)
    wild = X.copy()
    wild[-1] += 1e4
    assert np.ptp((adjusted(wild, batches) - adjusted(X, batches))[:-1], axis=0).max() < 0.2


def test_a_sparse_table_is_never_filled_in():
    X, t, batches = study(WHOLE, (0, 0.4), n=100)
    wide = sparse.hstack([sparse.csr_array(X), sparse.random_array((200, 10_000), density=1e-3, rng=0) / 99])
    tracemalloc.start()
    table = adjusted(wide.tocsr(), batches)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * 8 * np.prod(wide.shape)
    assert kendall_score(t, order=orderer().fit(table).order_) > 0.9


def test_a_sparse_table_is_continued_in_its_own_columns_and_batch():
    X, _, batches = study(WHOLE, WHOLE, n=30)
    rows = sparse.csr_array(X)
    assert np.linalg.norm(orderer().fit(rows, batches=batches).forecast(rows[-1:], 2)[0] - X[-1]) < 1.5


def test_chunks_get_the_offsets_of_the_whole_batch(monkeypatch):
    monkeypatch.setattr(chunked, "SAMPLE_ROWS", 150)
    monkeypatch.setattr(chunked, "FEWEST_ROWS", 150)
    X, t, batches = study(WHOLE, (0, 0.4), (0.5, 1), n=150)
    chunks = pytest.importorskip("dask.array").from_array(X, chunks=70)
    model = orderer(output="progress").fit(chunks[:300], batches=batches[:300], start=t[:300] < 0.02)
    assert np.abs(model.progress_ - t[:300]).max() < 0.1
    assert np.abs(model.transform(chunks, batches=batches)[:, 0] - t).max() < 0.1


def test_cross_validation_routes_and_slices_batches():
    X, t, batches = study(WHOLE, WHOLE, n=25)
    with config_context(enable_metadata_routing=True):
        params = {"batches": batches, "groups": batches}
        scores = cross_val_score(orderer(), X, t, cv=GroupKFold(2), scoring=kendall_scorer, params=params)
    assert scores.min() > 0.9


def test_a_series_is_aligned_by_its_labels():
    X, t, batches = study(WHOLE, WHOLE, n=20)
    frame = pd.DataFrame(X, [f"cell {row}" for row in range(40)])
    labels = pd.Series(batches, frame.index, "category").sample(frac=1, random_state=0)
    assert kendall_score(t, order=orderer().fit(frame, batches=labels).order_) > 0.9


@pytest.mark.parametrize(
    ("parameters", "batches", "message"),
    [
        ({}, [0] * 7 + [np.nan], "no label at row 7"),
        ({}, [0, 1], "one entry per row"),
        ({}, range(8), "label of its own"),
        ({"distribution": "bernoulli"}, [0, 1] * 4, "cannot be combined with batches"),
    ],
)
def test_bad_batches_are_refused(parameters, batches, message):
    with pytest.raises(ValueError, match=message):
        orderer(**parameters).fit(np.tri(8), batches=batches)


def test_later_batches_need_a_fit_with_batches():
    X = helix(10)[0]
    with pytest.raises(ValueError, match="fitted without batches"):
        orderer("path").fit(X).transform(X, batches=np.zeros(10))

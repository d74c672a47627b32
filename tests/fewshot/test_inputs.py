"""GMNClassifier on awkward input."""

import pickle
import random
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from joblib.externals.loky import ProcessPoolExecutor
from scipy import sparse
from sklearn.datasets import load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import scale

from skgmn import GMNClassifier
from skgmn._fewshot import forecast

pytestmark = pytest.mark.usefixtures("brief_training")

RNG = np.random.default_rng(0)
Y = np.repeat([0, 1, 2], 10)
X = (RNG.integers(0, 60, (3, 12))[Y] + RNG.integers(0, 20, (30, 12))).astype(np.float64)

both_methods = pytest.mark.parametrize("method", ["auto", "paper"])


def small(method="auto", **params):
    quick = {"max_iter": 10} if method == "auto" else {"max_iter": 1, "batch_steps": 2}
    return GMNClassifier(**{"method": method, "hidden_layer_sizes": 8, "random_state": 0} | quick | params)


def probabilities(rows, method="auto", y=Y, **params):
    return small(method, **params).fit(rows, y).predict_proba(rows)


def assert_valid(found):
    assert np.isfinite(found).all()
    np.testing.assert_allclose(found.sum(axis=1), 1)


@both_methods
@given(data=st.data(), transductive=st.booleans())
def test_any_finite_array_gives_probabilities_or_a_clear_error(method, data, transductive):
    values = st.floats(allow_nan=False, allow_infinity=False) | st.sampled_from([0.0, 1.0, 2.5])
    shape = data.draw(st.tuples(st.integers(1, 8), st.integers(1, 4)))
    rows, queries = (data.draw(arrays.arrays(np.float64, shape, elements=values)) for _ in range(2))
    y = data.draw(arrays.arrays(np.int64, shape[0], elements=st.integers(0, 3)))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        try:
            outcome = small(method, transductive=transductive).fit(rows, y).predict_proba(queries)
        except ValueError as error:
            outcome = str(error)
    if isinstance(outcome, str):
        assert "scale" in outcome.lower()
    else:
        assert_valid(outcome)


@both_methods
@pytest.mark.parametrize("transductive", [False, True])
@pytest.mark.parametrize(
    ("rows", "y"),
    [
        (X[:1], Y[:1]),
        (X[::10], Y[::10]),
        (X[:21], Y[:21]),
        (np.repeat(X[::10], 10, axis=0), Y),
        (np.array([[0.0], [0.1], [5.0], [5.1]]), np.array([0, 0, 1, 1])),
    ],
    ids=["one row", "one row per class", "unequal classes", "copies", "one column"],
)
def test_small_and_uneven_tables(method, transductive, rows, y):
    found = probabilities(rows, method, y, transductive=transductive)
    assert_valid(found)
    if method == "auto":
        np.testing.assert_array_equal(found.argmax(axis=1), y)


@both_methods
@pytest.mark.parametrize("table", [np.ones((30, 4)), sparse.csr_array((30, 4))])
def test_equal_rows_give_equal_chances(method, table):
    np.testing.assert_allclose(probabilities(table, method), 1 / 3, atol=0.05)


def test_many_classes_of_one_row_warn_of_nothing():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert small().fit(X, np.arange(30)).score(X, np.arange(30)) > 0.8


def read_only(rows):
    rows = rows.copy()
    rows.flags.writeable = False
    return rows


FORMS = {
    "float16": lambda rows: rows.astype(np.float16),
    "uint8": lambda rows: rows.astype(np.uint8),
    "int64": lambda rows: rows.astype(np.int64),
    "constant columns": lambda rows: np.c_[np.zeros(30), rows, np.full(30, 1e6)],
    "frames": lambda rows: rows.reshape(30, 2, 2, 3),
    "list of frames": lambda rows: list(rows.reshape(30, 3, 4)),
    "read-only": read_only,
    "Fortran": np.asfortranarray,
    "reversed": lambda rows: rows[::-1].copy()[::-1],
    "tensor": lambda rows: torch.tensor(rows, requires_grad=True),
    "nullable": lambda rows: pd.DataFrame(rows, index=np.arange(30)[::-1]).astype("Int64"),
    "sparse": sparse.csr_matrix,
}


@both_methods
@pytest.mark.parametrize("form", FORMS)
def test_the_form_of_a_table_changes_nothing(method, form):
    np.testing.assert_allclose(probabilities(FORMS[form](X), method), probabilities(X, method), atol=1e-3)


@both_methods
def test_booleans_and_memory_maps(method, tmp_path):
    np.save(tmp_path / "rows.npy", X > 40)
    mapped = np.load(tmp_path / "rows.npy", mmap_mode="r")
    np.testing.assert_allclose(probabilities(mapped, method), probabilities(1.0 * (X > 40), method))


@pytest.mark.parametrize("rows", [X * 1e-12, X * 1e12, X + 1e8])
def test_units_and_offsets_change_nothing(rows):
    np.testing.assert_allclose(probabilities(rows), probabilities(X), atol=1e-5)


@both_methods
def test_shuffled_rows_train_the_same_network(method):
    order = np.random.default_rng(1).permutation(30)
    shuffled = small(method, chain_length=0).fit(X[order], Y[order])
    np.testing.assert_allclose(shuffled.predict_proba(X), probabilities(X, method, chain_length=0), atol=1e-9)


def test_columns_in_different_units_do_as_well_as_standardised_ones():
    rows, y = load_wine(return_X_y=True)
    raw, standard = (
        cross_val_score(small(max_iter=50), table, y, cv=2).mean() for table in (rows, scale(rows))
    )
    assert raw > standard - 0.02 > 0.85


@both_methods
def test_raw_counts_name_the_step_to_put_in_front(method):
    counts = np.random.default_rng(0).poisson((X + 20) * np.geomspace(1, 20, 30)[:, None])
    with pytest.warns(UserWarning, match="Normalizer"):
        small(method).fit(counts, Y)


def test_a_wide_sparse_table_is_never_made_dense():
    table = sparse.random_array((200, 500_000), density=1e-5, rng=0, format="csr")
    tracemalloc.start()
    found = probabilities(table, y=np.arange(200) % 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_valid(found)
    assert peak < 100e6  # dense, it is 800 MB


def test_twenty_rows_of_half_a_million_columns():
    rows = np.random.default_rng(0).integers(0, 9, (20, 500_000), dtype=np.uint8)
    rows[10:, :100_000] += 3
    assert small().fit(rows, Y[:20]).score(rows, Y[:20]) == 1


@pytest.mark.parametrize("wrap", [list, np.array, pd.Series, pd.Categorical])
def test_string_labels_and_column_names(wrap):
    frame, names = pd.DataFrame(X, columns=list("abcdefghijkl")), np.array(["owl", "cat", "emu"])[Y]
    model = small().fit(frame, wrap(names.tolist()))
    assert list(model.predict(frame)) == list(names)
    assert list(model.feature_names_in_) == list(frame.columns)


def spoilt(value):
    frame = pd.DataFrame(X).astype(object if isinstance(value, str) else "Float64")
    frame.iloc[4, 2] = value
    return frame


@pytest.mark.parametrize(
    ("params", "rows", "y", "message"),
    [
        ({}, spoilt(pd.NA), Y, "row 4, column 2.*imputer"),
        ({}, spoilt(np.inf), Y, "infinity, first at row 4"),
        ({}, spoilt("text"), Y, "Column 2"),
        ({}, [np.zeros((2, 2)), np.zeros((2, 3))], [0, 1], r"X\[1\] has shape"),
        ({}, X, Y[1:], "29 labels"),
        ({}, X, Y + 0.5, "must hold classes"),
        ({}, X, ["a", None] * 15, "missing label, first at row 1"),
        ({}, X, pd.Series(["a", "b", pd.NA] * 10), "missing label, first at row 2"),
        ({"distribution": "bernoulli"}, X, Y, "0..1"),
        ({"method": "paper", "distribution": "bernoulli"}, X, Y, "0..1"),
        ({"method": "paper", "distribution": "student"}, X, Y, "'gaussian' or 'bernoulli'"),
        ({"method": "paper", "batch_overlap": 101}, X, Y, "batch_overlap"),
        ({"chain_length": -1}, X, Y, "chain_length"),
        ({"device": "cuda:99"}, X, Y, "not available"),
        ({"hidden_layer_sizes": (10**7, 10**7)}, X, Y, "GB.*hidden_layer_sizes"),
        ({"method": "paper", "hidden_layer_sizes": (10**7, 10**7)}, X, Y, "GB.*hidden_layer_sizes"),
        ({"pretrained": GMNClassifier()}, X, Y, "pretrained is not fitted"),
    ],
)
def test_refusals_name_their_cause_and_leave_nothing_behind(params, rows, y, message):
    model = GMNClassifier(**params)
    with pytest.raises(ValueError, match=message):
        model.fit(rows, y)
    assert vars(model).keys() == vars(GMNClassifier()).keys()


def test_a_pretrained_model_must_match():
    base = small().fit(X, Y)
    with pytest.raises(ValueError, match="12 features, but X has 5"):
        GMNClassifier(pretrained=base).fit(X[:, :5], Y)
    with pytest.raises(ValueError, match="taken from pretrained"):
        GMNClassifier(pretrained=base, method="paper").fit(X, Y)
    with pytest.raises(TypeError, match="fitted GMNClassifier"):
        GMNClassifier(pretrained="base").fit(X, Y)
    with pytest.warns(UserWarning, match="dropout is set but unused with pretrained"):
        GMNClassifier(pretrained=base, dropout=0.5).fit(X, Y)


@pytest.mark.parametrize(("method", "name"), [("auto", "sigma"), ("auto", "tol"), ("paper", "n_components")])
def test_an_unused_parameter_warns(method, name):
    with pytest.warns(UserWarning, match=f"{name} is set but unused"):
        small(method, **{name: 2}).fit(X, Y)


@both_methods
def test_a_loss_that_diverges_warns_and_still_gives_probabilities(method):
    with pytest.warns(ConvergenceWarning, match="last good"):
        assert_valid(probabilities(X, method, learning_rate=1e30))


def test_an_interrupted_fit_leaves_the_last_one(monkeypatch):
    def interrupt(*args, **kwargs):
        raise KeyboardInterrupt

    model = small().fit(X, Y)
    before = pickle.dumps(model)
    monkeypatch.setattr(forecast, "train", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X[:, :3], Y + 5)
    assert pickle.dumps(model) == before


@both_methods
@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_works_without_gradients_in_a_thread_and_touches_no_global_state(method, mode):
    def state():
        legacy = np.random.get_state()  # noqa: NPY002
        return pickle.dumps(
            (random.getstate(), legacy, torch.get_rng_state().numpy(), torch.get_num_threads())
        )

    def work():
        with mode():
            return probabilities(X, method, transductive=True)

    before = state()
    with ThreadPoolExecutor(1) as pool:
        found = pool.submit(work).result()
    small(method, random_state=None).fit(X, Y)
    assert state() == before
    np.testing.assert_allclose(found, probabilities(X, method, transductive=True), atol=1e-6)


@pytest.mark.usefixtures("unshifted_seeds")
def test_works_in_a_joblib_worker():
    with ProcessPoolExecutor(1) as pool:  # joblib's own, with one worker
        fitted = pool.submit(small().fit, X, Y).result()
    np.testing.assert_allclose(fitted.predict_proba(X), probabilities(X), atol=1e-5)

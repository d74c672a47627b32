"""Awkward input, and the right result for each."""

import random
import threading
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from shapes import helix, snapshots
from skgmn import GenerativeMarkovOrderer
from skgmn.datasets import load_cockatoo, load_mri, make_moving_digits
from skgmn.metrics import kendall_score

pytestmark = pytest.mark.usefixtures("brief_training")

METHODS = ["path", "curve", "paper"]


def fit(X, **parameters):
    return GenerativeMarkovOrderer(random_state=0, **parameters).fit(X)


@pytest.fixture(scope="module", params=["helix", "snapshots"])
def whole_numbers(request):
    """A table that every dtype holds exactly, and its order."""
    X = helix(40, noise=0.03)[0] if request.param == "helix" else snapshots(60)[0]
    X = np.rint((X - X.min(axis=0)) * 40)
    return X, fit(X).order_


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


FORMS = {
    "float16": lambda X: X.astype(np.float16),
    "uint8": lambda X: X.astype(np.uint8),
    "int64": lambda X: X.astype(np.int64),
    "tiny": lambda X: X * 1e-12,
    "huge": lambda X: X * 1e12,
    "offset": lambda X: X + 1e8,
    "constant columns": lambda X: np.c_[np.zeros(len(X)), X, np.full(len(X), 1e6)],
    "read-only": read_only,
    "Fortran": np.asfortranarray,
    "reversed": lambda X: X[::-1].copy()[::-1],
    "tensor": lambda X: torch.tensor(X, requires_grad=True),
    "frames": lambda X: X[:, None, :, None],
    "list of frames": lambda X: list(X[:, None]),
    "nullable": lambda X: pd.DataFrame(X, index=np.arange(len(X))[::-1]).astype("Int64"),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_form_of_a_table_changes_nothing(whole_numbers, form):
    X, order = whole_numbers
    np.testing.assert_array_equal(fit(FORMS[form](X)).order_, order)


def test_a_sparse_table_moves_no_row_by_a_step(whole_numbers):
    """It is centred in another way, and that rounding may swap two snapshots which all but coincide."""
    X, _ = whole_numbers
    np.testing.assert_allclose(fit(sparse.csc_matrix(X)).progress_, fit(X).progress_, atol=1 / len(X))


def test_bool_and_memory_mapped_tables(tmp_path):
    X = np.abs(np.random.default_rng(0).permutation(30)[:, None] - np.arange(30)) < 5
    np.save(tmp_path / "table.npy", X)
    np.testing.assert_array_equal(
        fit(np.load(tmp_path / "table.npy", mmap_mode="r")).order_, fit(1.0 * X).order_
    )


@pytest.mark.parametrize("method", METHODS)
def test_shuffling_and_copies_change_nothing(method):
    X = np.random.default_rng(0).normal(size=(30, 4))
    rows = np.random.default_rng(1).permutation(np.r_[:30, 3, 3, 3, 17])
    plain, copied = fit(X, method=method), fit(X[rows], method=method)
    np.testing.assert_array_equal(
        rows[copied.order_], np.repeat(plain.order_, np.bincount(rows)[plain.order_])
    )
    np.testing.assert_array_equal(copied.position_, plain.position_[rows])
    assert copied.log_likelihood_ == pytest.approx(plain.log_likelihood_)


@pytest.mark.parametrize("method", ["auto", *METHODS])
@pytest.mark.parametrize("cyclic", [False, True])
@pytest.mark.parametrize("X", [np.ones((6, 3)), [[1.0, 2]], [[1.0, 2], [0, 3]], np.eye(3)], ids=len)
def test_equal_rows_and_tiny_tables(X, method, cyclic):
    model = fit(X, method=method, cyclic=cyclic)
    np.testing.assert_array_equal(np.sort(model.order_), np.arange(len(X)))
    assert np.isfinite([model.score(X), model.log_likelihood_]).all()
    assert np.isfinite(model.sample(X[0], 2)).all()
    assert np.isfinite(model.set_params(output="position").transform(X)).all()


@pytest.mark.parametrize("method", ["auto", "path", "curve"])
@pytest.mark.parametrize("n", [2, 3, 5, 50])
def test_one_evenly_spaced_column_comes_out_sorted(method, n):
    values = np.random.default_rng(0).permutation(n)
    np.testing.assert_array_equal(values[fit(values[:, None], method=method).order_], np.arange(n))


def test_two_clips_meet_at_the_weakest_link():
    X = np.r_[load_cockatoo().images[:60, :45, :64], load_mri().images[30:90, :45]]
    rows = np.random.default_rng(0).permutation(120)
    model = fit(X[rows])
    for half in np.split(rows[model.order_], 2):
        assert (np.abs(np.diff(half)) == 1).all()
    assert model.confidence_[:-1].argmin() == 59


@pytest.mark.parametrize("fault", ["gap", "outlier"])
def test_a_gap_or_an_outlier_is_the_weakest_link(fault):
    X, t = helix(100, noise=0.005)
    if fault == "gap":
        X, t = X[(t < 40) | (t > 47)], t[(t < 40) | (t > 47)]
    else:
        X, t = np.r_[X, [[500, -900, 300]]], np.r_[t, np.nan]
    model = fit(X)
    assert kendall_score(t, order=model.order_) == pytest.approx(1)
    assert abs(np.diff(t[model.order_])[model.confidence_[:-1].argmin()]) != 1


@pytest.mark.parametrize(
    ("form", "value", "word"),
    [(form, np.inf, "infinity") for form in (np.asarray, sparse.csr_array, pd.DataFrame)]
    + [(sparse.csr_array, np.nan, "NaN")],
)
def test_refused_values_are_located(form, value, word):
    X = helix(10)[0]
    X[4, 2] = X[7, 0] = value
    with pytest.raises(ValueError, match=f"{word}, first at row 4, column 2.*dense table"):
        fit(form(X))


def test_dataframes():
    frame = pd.DataFrame(helix(10)[0], columns=list("xyz"))
    model = fit(frame)
    assert list(model.feature_names_in_) == list("xyz")
    assert model.sample(frame.iloc[3], 2).shape == (2, 3)
    with pytest.raises(ValueError, match="Column 'note'"):
        fit(frame.assign(note="a"))
    with pytest.raises(ValueError, match="row 0, column 'count'"):
        fit(frame.assign(count=pd.array([np.inf, pd.NA, *range(8)], "Float64")))


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.empty((0, 3)), "0 sample"),
        (np.empty((3, 0)), "0 feature"),
        (np.arange(5.0), "2D array"),
        ([np.ones((4, 4)), np.ones((4, 4)), np.ones((4, 5))], r"X\[2\] has shape \(4, 5\)"),
        (["a.png", "b.png"], "ImageEncoder"),
    ],
)
def test_wrong_shapes_are_refused(X, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fit(X)


def test_a_swamping_column_and_raw_counts_name_the_step_to_put_in_front():
    X, _ = snapshots(60)
    with pytest.warns(UserWarning, match="Column 3 .*StandardScaler"):
        fit(X * np.where(np.arange(20) == 3, 1000, 1))
    rng = np.random.default_rng(1)
    with pytest.warns(UserWarning, match="raw counts.*log"):
        fit(rng.poisson(10 * np.exp(X) * 10 ** rng.random((60, 1))))


@pytest.mark.parametrize("method", ["path", "curve"])
def test_a_wide_sparse_table_is_never_dense(method):
    t = np.random.default_rng(0).permutation(200)
    columns = (t[:, None] * 10 + np.arange(100)) * 200
    X = sparse.csr_array((np.ones(columns.size), columns.ravel(), np.arange(201) * 100), shape=(200, 500_000))
    fit(X[:20], method=method)  # compiling is not measured
    tracemalloc.start()
    order = fit(X, method=method).order_
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert kendall_score(t, order=order) > 0.98
    assert peak < 200 * 500_000


def test_twenty_rows_of_many_columns():
    walk = np.random.default_rng(0).normal(size=(20, 100_000)).cumsum(axis=0)
    t = np.random.default_rng(1).permutation(20)
    assert kendall_score(t, order=fit(walk[t]).order_) == pytest.approx(1)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("method", ["auto", *METHODS])
@given(
    X=arrays(float, array_shapes(min_dims=2, max_dims=2, max_side=12), elements=st.floats(-1e308, 1e308)),
    cyclic=st.booleans(),
)
@example(X=np.array([[0, 1, 1, 1, 0, 0], [1] * 6]) * 7e307, cyclic=False)
@example(X=np.array([[-1.0], [0], [1]]) * 1e308, cyclic=False)
def test_any_finite_table_is_ordered_or_refused(method, X, cyclic):
    try:
        model = fit(X, method=method, cyclic=cyclic, max_iter=2)
    except ValueError as error:
        assert "Rescale X" in str(error)  # noqa: PT017
        return
    np.testing.assert_array_equal(np.sort(model.order_), np.arange(len(X)))
    assert np.isfinite([model.score(X), *model.position_, *model.confidence_]).all()


@pytest.mark.parametrize("method", ["path", "paper"])
def test_a_diverging_loss_keeps_good_weights(method):
    X, t = helix()
    with pytest.warns(ConvergenceWarning, match="NaN"):
        model = GenerativeMarkovOrderer(method=method, learning_rate=1e30, random_state=0).fit(X, times=t)
    assert np.isfinite(model.log_likelihood_)


def test_an_interrupted_fit_leaves_the_model_as_it_was(monkeypatch):
    X, _ = helix(20)
    model = fit(X)
    score = model.score(X)

    def interrupt(*args):
        raise KeyboardInterrupt

    monkeypatch.setattr("skgmn._ordering.meta.model.fit_method", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.fit(np.eye(5))
    assert model.score(X) == score


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_fit_in_a_thread_without_gradients_touches_no_global_state(method, mode):
    def state():
        legacy = np.random.get_state()  # noqa: NPY002
        return (
            torch.get_rng_state().tolist(),
            legacy[1].tolist(),
            legacy[2],
            random.getstate(),
            torch.get_num_threads(),
        )

    def work():
        with mode():
            scores.append(fit(X, method=method).log_likelihood_)
            GenerativeMarkovOrderer(method=method).fit(X).sample(X[0], 2)

    X, scores, before = helix(30, noise=0.02)[0], [], state()
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
    assert state() == before
    assert scores == [fit(X, method=method).log_likelihood_]


@pytest.mark.parametrize("value", [-1e9, 1e8, 9.97e36])
def test_a_fill_value_leaves_the_other_rows_in_order(value):
    X, t = helix(100, noise=0.005)
    X[40, 1] = value
    model = fit(X)
    assert kendall_score(np.where(np.arange(100) == 40, np.nan, t), order=model.order_) == pytest.approx(1)
    assert np.isfinite(model.log_likelihood_)


@pytest.mark.parametrize(("n_wide", "unit"), [(4, 1000), (1, 5)])
def test_wide_columns_that_hide_an_order_warn_where_nothing_is_mended(n_wide, unit):
    X = snapshots(100, noise=0.01)[0][:, 10:]
    with pytest.warns(UserWarning, match="StandardScaler"):
        fit(np.c_[X, unit * np.random.default_rng(1).normal(size=(100, n_wide))], metric="euclidean")


def test_one_wide_column_of_noise_is_discounted():
    X, t = snapshots(100, noise=0.01)
    model = fit(np.c_[X[:, 10:], 5 * np.random.default_rng(1).normal(size=100)])
    assert kendall_score(t, order=model.order_) > 0.95


def test_narrow_columns_of_noise_do_not_warn(recwarn):
    fit(np.c_[helix()[0], np.random.default_rng(1).normal(0, 0.02, (60, 20))])
    assert not recwarn.list


def test_busy_and_quiet_pixels_do_not_warn(recwarn):
    fit(make_moving_digits(150, n_frames=2, random_state=0).data, method="curve")
    assert not recwarn.list


def test_masked_entries_are_missing():
    X, t = helix(30)
    masked = np.ma.masked_equal(X, X[2, 1])
    assert fit(masked).log_likelihood_ == fit(masked.filled(np.nan)).log_likelihood_ != fit(X).log_likelihood_
    times = np.ma.masked_equal(np.where(t % 10 == 0, t, -1), -1)
    np.testing.assert_array_equal(t[GenerativeMarkovOrderer().fit_transform(X, times=times)], np.arange(30))


def test_sample_takes_a_sparse_row_and_looks_past_a_frozen_one():
    X, _ = helix(30)
    model = fit(X)
    pairs = [(sparse.csr_array(X)[3], X[3]), (X[[9, 10, 10]], X[[9, 10]])]
    for pair in pairs:
        np.testing.assert_array_equal(*(model.sample(past, 3, random_state=0) for past in pair))

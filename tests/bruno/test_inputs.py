"""Awkward input to `Bruno` and `BrunoClassifier`, and the right result for each kind."""

import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from joblib import Parallel, delayed
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

import skgmn
from skgmn import Bruno, BrunoClassifier
from skgmn._bruno import learning
from skgmn._common import device

TINY = {"n_couplings": 2, "hidden_size": 4, "max_iter": 3, "random_state": 0}
Y = np.repeat([0, 1, 2], 8)
X = np.random.default_rng(0).integers(0, 60, (24, 6)) + 60.0 * Y[:, None] * [1, 0, 1, 0, 0, 1]
IMAGES = np.random.default_rng(0).integers(0, 256, (24, 4, 6, 3), dtype=np.uint8)

both = pytest.mark.parametrize("kind", [Bruno, BrunoClassifier])


def output(model, rows):
    return model.score_samples(rows) if isinstance(model, Bruno) else model.predict_log_proba(rows)


def result(kind, rows, y=Y, **params):
    return output(kind(**TINY | params).fit(rows, y), rows)


@both
@pytest.mark.parametrize("rows", [np.repeat(X[::8], 8, 0), np.ones((24, 4)), X[:, [0, 0, 1]], X[:, :1]])
@pytest.mark.parametrize("objective", ["generative", "discriminative"])
def test_copies_equal_rows_and_one_column_give_finite_scores(kind, rows, objective):
    assert np.isfinite(result(kind, rows, objective=objective)).all()


@both
def test_constant_columns_change_nothing(kind):
    np.testing.assert_allclose(result(kind, np.insert(X, [0, 3], [0, 7.7], 1)), result(kind, X), atol=1e-5)


def test_constant_columns_are_copied_into_samples_and_survive_a_round_trip():
    bruno = Bruno(**TINY).fit(np.insert(X, 2, 7.7, 1))
    assert np.all(bruno.sample(5)[:, 2] == 7.7)
    other = np.insert(X, 2, Y, 1)
    np.testing.assert_allclose(bruno.inverse_transform(bruno.transform(other)), other, atol=1e-9)


@both
@pytest.mark.parametrize("n_rows", [1, 2, 3])
@pytest.mark.parametrize("image_shape", [None, (2, 3)])
def test_one_two_or_three_rows(kind, n_rows, image_shape):
    rows, y = X[::8][:n_rows], np.arange(n_rows)
    assert np.isfinite(result(kind, rows, y, image_shape=image_shape, max_iter="auto")).all()


def test_one_wild_outlier_scores_lowest_and_spoils_no_other_score():
    wild = np.vstack([X, X[:1] * 1e9])
    assert np.isfinite(result(Bruno, wild, None, max_iter="auto")).all()
    bruno = Bruno(**TINY).fit(X, Y)
    scores = bruno.score_samples(wild)
    assert scores.argmin() == len(X)
    np.testing.assert_allclose(scores[:-1], bruno.score_samples(X))


@both
def test_a_row_that_overflows_is_named(kind):
    with pytest.raises(ValueError, match="Row 24 of X is so far"):
        output(kind(**TINY).fit(X, Y), np.vstack([X, X[:1] * 1e200]))


@both
@pytest.mark.parametrize("bad", [np.nan, np.inf, pd.NA])
def test_missing_values_are_refused_by_place(kind, bad):
    frame = pd.DataFrame(X, columns=list("abcdef"), dtype=object if bad is pd.NA else float, copy=True)
    frame.iloc[5, 2] = bad
    with pytest.raises(ValueError, match=r"row 5, column 'c'.*imputer"):
        kind(**TINY).fit(frame, Y)


def test_a_bad_context_is_named():
    bruno = Bruno(**TINY).fit(X, Y)
    with pytest.raises(ValueError, match="context contains NaN"):
        bruno.score_samples(X, context=X * np.nan)
    with pytest.raises(ValueError, match="context has 5 features"):
        bruno.sample(context=X[:, :5])
    np.testing.assert_array_equal(bruno.score_samples(X, context=[]), bruno.score_samples(X))


@both
@pytest.mark.parametrize("dtype", [np.float16, np.uint8, np.int64, bool])
@pytest.mark.parametrize("image_shape", [None, (2, 3)])
def test_every_dtype_gives_the_result_of_float64(kind, dtype, image_shape):
    rows = X > 40 if dtype is bool else X.astype(dtype)
    expected = result(kind, rows.astype(float), image_shape=image_shape)
    np.testing.assert_array_equal(result(kind, rows, image_shape=image_shape), expected)


@pytest.mark.parametrize(
    ("scale", "offset"), [(1e-12, 0), (1e12, 0), (1, 1e8), (10.0 ** np.arange(-9, 9, 3), 0)]
)
def test_units_and_offsets_change_only_the_jacobian(scale, offset):
    moved, jacobian = X * scale + offset, np.log(np.broadcast_to(scale, 6)).sum()
    np.testing.assert_allclose(result(Bruno, moved) + jacobian, result(Bruno, X), atol=1e-3)
    np.testing.assert_allclose(result(BrunoClassifier, moved), result(BrunoClassifier, X), atol=1e-3)


@both
@pytest.mark.parametrize("image_shape", [None, (2, 3)])
def test_shuffled_rows_give_the_same_model(kind, image_shape):
    order = np.random.default_rng(1).permutation(24)
    params = {"image_shape": image_shape, "max_iter": 3 if image_shape else "auto"}
    np.testing.assert_allclose(result(kind, X[order], Y[order], **params), result(kind, X, **params)[order])


@both
@pytest.mark.parametrize("image_shape", [None, (4, 6, 3)])
def test_frames_are_flattened(kind, image_shape):
    expected = result(kind, IMAGES.reshape(24, -1), image_shape=image_shape)
    for frames in (IMAGES, list(IMAGES)):
        np.testing.assert_array_equal(result(kind, frames, image_shape=image_shape), expected)
    with pytest.raises(ValueError, match=r"X\[1\] has shape"):
        kind().fit([IMAGES[0], IMAGES[1, :3]], [0, 1])


def test_pixels_may_come_in_either_unit():
    integers, floats = (Bruno(image_shape=(4, 6, 3), **TINY).fit(rows, Y) for rows in (IMAGES, IMAGES / 255))
    np.testing.assert_allclose(integers.score_samples(IMAGES / 255), integers.score_samples(IMAGES))
    assert floats.score(IMAGES / 255) == pytest.approx(integers.score(IMAGES) + 72 * np.log(255))
    np.testing.assert_allclose(floats.sample(4) * 255, integers.sample(4), atol=0.51)
    dark = np.concatenate([IMAGES[:1] % 2, IMAGES])
    assert integers.score_samples(dark[:1])[0] == pytest.approx(integers.score_samples(dark)[0])
    further = Bruno(pretrained=integers, max_iter=1).fit(IMAGES / 255, Y)
    assert further.sample(4).max() <= 1 < integers.sample(4).max()


@both
@pytest.mark.parametrize(
    ("rows", "image_shape", "message"),
    [
        (X - 1, (2, 3), "pixels must be integers in 0..255 or floats in 0..1"),
        (X * 2, (2, 3), "pixels must be"),
        (X / 7, (2, 3), "with fractions"),
        (X, (2, 2), "has 4 values, but a row of X has 6"),
        (X, (6,), "image_shape must be"),
        (X, (-2, -3), "image_shape must be"),
        (IMAGES.transpose(0, 3, 1, 2), (4, 6, 3), "height, width, channels"),
    ],
)
def test_what_is_not_an_image_of_that_shape_is_refused(kind, rows, image_shape, message):
    with pytest.raises(ValueError, match=message):
        kind(image_shape=image_shape).fit(rows, Y)


@both
@pytest.mark.parametrize("image_shape", [None, (2, 3)])
def test_containers_are_accepted_and_never_written_to(kind, image_shape, tmp_path):
    np.save(tmp_path / "X.npy", X)
    mapped, tensor = np.load(tmp_path / "X.npy", mmap_mode="r"), torch.tensor(X, requires_grad=True)
    frame = pd.DataFrame(X, index=np.arange(24)[::-1]).astype("Int64")
    expected = result(kind, X, image_shape=image_shape)
    for rows in (mapped, np.asfortranarray(X), X[::-1].copy()[::-1], tensor, frame, sparse.csc_matrix(X)):
        np.testing.assert_allclose(result(kind, rows, image_shape=image_shape), expected)
    np.testing.assert_array_equal(tensor.detach(), mapped)


def test_twenty_rows_of_half_a_million_columns():
    rows = sparse.random_array((20, 500_000), density=0.002, format="csr", rng=0)
    classifier = BrunoClassifier(**TINY).fit(rows, np.arange(20) % 2)
    assert np.isfinite(classifier.predict_log_proba(rows[:2])).all()


def test_a_sparse_table_is_never_dense_as_a_whole(monkeypatch):
    monkeypatch.setattr("skgmn._data.validation.BLOCK", 20_000)
    monkeypatch.setattr("skgmn._bruno.table.MAX_COMPONENTS", 8)
    rows = sparse.random_array((1000, 2000), density=0.005, format="csr", rng=0)
    result(Bruno, X)  # torch imports much on its first step
    tracemalloc.start()
    scores = result(Bruno, rows, None)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.isfinite(scores).all()
    assert peak < 1000 * 2000 * 8 / 4


def test_more_columns_than_rows_do_not_collapse_the_density():
    rows = np.random.default_rng(0).standard_normal((60, 600))
    bruno = Bruno(random_state=0).fit(rows[:40])
    ideal = -(np.log(2 * np.pi) + 1) / 2
    assert bruno.score_samples(rows[40:]).mean() / 600 == pytest.approx(ideal, abs=0.1)
    np.testing.assert_allclose(bruno.inverse_transform(bruno.transform(rows)), rows, atol=1e-9)


@both
def test_a_data_frame_keeps_its_names_and_text_is_refused(kind):
    frame = pd.DataFrame(X, columns=list("abcdef"))
    model = kind(**TINY).fit(frame, Y)
    assert list(model.feature_names_in_) == list("abcdef")
    with pytest.raises(ValueError, match="Column 'note'"):
        kind().fit(frame.assign(note="x"), Y)
    with pytest.raises(ValueError, match="other column names than pretrained"):
        kind(pretrained=model).fit(frame.iloc[:, ::-1], Y)


@both
def test_labels_may_be_strings_but_must_fit_the_rows(kind):
    np.testing.assert_array_equal(result(kind, X, np.array(["a", "b", "c"])[Y]), result(kind, X))
    with pytest.raises(ValueError, match="y has 23 labels, but X has 24 rows"):
        kind().fit(X, Y[1:])


@pytest.mark.parametrize("support", [[0, 8, 16], [0, 1, 2, 3, 4, 5, 8, 16, 17]])
def test_one_row_per_class_unequal_classes_and_queries_of_one_class(support):
    classifier = BrunoClassifier(pretrained=Bruno(**TINY).fit(X, Y)).fit(X[support], Y[support])
    assert classifier.predict(X[18:]).tolist() == [2] * 6
    for objective in ("generative", "discriminative"):
        alone = BrunoClassifier(objective=objective, random_state=0).fit(X[support], Y[support])
        assert alone.score(X[support], Y[support]) == 1


@pytest.mark.parametrize("y", [None, np.zeros(24), np.arange(24)])
def test_fine_tuning_needs_sets_to_tell_apart(y):
    with pytest.raises(ValueError, match="y must have two labels or more"):
        Bruno(objective="discriminative").fit(X, y)


@both
def test_a_pretrained_that_does_not_fit_is_refused(kind):
    table = Bruno(**TINY).fit(X, Y)
    with pytest.raises(ValueError, match="pretrained is not fitted"):
        kind(pretrained=Bruno()).fit(X, Y)
    with pytest.raises(ValueError, match="pretrained was fitted on 6 features"):
        kind(pretrained=table).fit(X[:, :5], Y)
    with pytest.raises(TypeError, match="pretrained must be a fitted Bruno"):
        kind(pretrained="bruno.skgmn").fit(X, Y)
    with pytest.raises(ValueError, match="pretrained models a table"):
        kind(pretrained=table, image_shape=(2, 3)).fit(X, Y)


@pytest.mark.parametrize(
    "params", [{"hidden_size": 9}, {"max_iter": 9}, {"process": "gaussian"}, {"objective": "discriminative"}]
)
def test_a_parameter_that_pretrained_overrides_warns(params):
    with pytest.warns(UserWarning, match=f"{next(iter(params))} is set but unused"):
        BrunoClassifier(pretrained=Bruno(**TINY).fit(X, Y), **params).fit(X, Y)


@both
@pytest.mark.parametrize("image_shape", [None, (2, 3)])
@pytest.mark.parametrize("max_iter", [1, 30])
def test_a_loss_that_turns_nan_keeps_the_last_good_weights(kind, image_shape, max_iter):
    with pytest.warns(ConvergenceWarning, match="last good weights"):
        assert np.isfinite(
            result(kind, X, image_shape=image_shape, learning_rate=1e30, max_iter=max_iter)
        ).all()


@both
@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without CUDA")
def test_an_absent_device_is_refused_for_training_only(kind):
    with pytest.raises(ValueError, match="device='cuda' is not available"):
        kind(device="cuda").fit(X, Y)
    moved = pickle.loads(pickle.dumps(kind(**TINY).fit(X, Y).set_params(device="cuda")))
    np.testing.assert_array_equal(output(moved, X), result(kind, X))


@both
def test_a_job_too_large_for_memory_is_refused(kind, monkeypatch):
    monkeypatch.setattr(device, "memory_limit", lambda device: 2e9)
    with pytest.raises(ValueError, match=r"limit on .* is 2.0 GB. Lower batch_size"):
        kind(hidden_size=100_000).fit(X, Y)
    with pytest.raises(ValueError, match="Lower n_samples"):
        Bruno(**TINY).fit(X).sample(10**9)


@both
def test_an_interrupted_fit_leaves_the_estimator_as_it_was(kind, monkeypatch):
    def interrupt(*args):
        raise KeyboardInterrupt

    model = kind(**TINY).fit(X, Y)
    before = output(model, X)
    monkeypatch.setattr(learning, "joint_loss", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X[:, :3], Y % 2)
    np.testing.assert_array_equal(output(model, X), before)


@both
@pytest.mark.parametrize("image_shape", [None, (2, 3)])
def test_fit_works_without_gradients_and_in_threads_and_touches_no_global_state(kind, image_shape):
    def state():
        return pickle.dumps((np.random.get_state(), torch.get_rng_state().numpy(), torch.get_num_threads()))  # noqa: NPY002

    def run(_=None):
        return result(kind, X, image_shape=image_shape)

    before, expected = state(), run()
    for context in (torch.no_grad, torch.inference_mode):
        with context():
            np.testing.assert_array_equal(run(), expected)
    with ThreadPoolExecutor(2) as pool:
        np.testing.assert_allclose(list(pool.map(run, range(2))), [expected] * 2, rtol=1e-3, atol=1e-3)
    result(kind, X, image_shape=image_shape, random_state=None)
    assert state() == before


@pytest.mark.usefixtures("unshifted_seeds")
def test_fit_works_in_a_joblib_worker():
    (fitted,) = Parallel(n_jobs=2)([delayed(Bruno(**TINY).fit)(X, Y)])
    np.testing.assert_allclose(fitted.score_samples(X), result(Bruno, X), atol=1e-4)


@pytest.mark.parametrize("image_shape", [None, (2, 3)])
def test_a_saved_classifier_and_its_pretrained_give_identical_results(image_shape, tmp_path):
    bruno = Bruno(image_shape=image_shape, **TINY).fit(X, Y)
    classifier = BrunoClassifier(pretrained=bruno).fit(X, Y.astype(str))
    skgmn.save(classifier, tmp_path / "model")
    loaded = skgmn.load(tmp_path / "model")
    np.testing.assert_array_equal(output(loaded, X), output(classifier, X))
    np.testing.assert_array_equal(loaded.pretrained.sample(2), bruno.sample(2))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@given(st.data(), array_shapes(min_dims=2, max_dims=2, max_side=8), st.sampled_from([1.0, 1e150, None]))
def test_any_finite_array_gives_a_finite_score_or_a_clear_error(data, shape, bound):
    values = st.floats(bound and -bound, bound, allow_nan=False, allow_infinity=False)
    rows, others = (data.draw(arrays(float, shape, elements=values)) for _ in range(2))
    y = np.arange(len(rows)) % 2
    outcome = None
    try:
        bruno = Bruno(**TINY).fit(rows, y)
        classifier = BrunoClassifier(pretrained=bruno).fit(rows, y)
        assert np.isfinite([bruno.score(rows, y), *bruno.sample(2).ravel()]).all()
        assert np.isfinite([bruno.score(others), *bruno.score_samples(rows, context=others)]).all()
        assert np.isfinite(classifier.predict_log_proba(others)).all()
    except ValueError as error:
        outcome = str(error)
    assert outcome is None or "overflows" in outcome or "too large" in outcome

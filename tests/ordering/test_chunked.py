"""Dask arrays: a curve or tree is fitted to a sample, and the other rows are placed a chunk at a time."""

import numpy as np
import pytest
from scipy import sparse
from scipy.stats import kendalltau
from sklearn.metrics import adjusted_rand_score

import skgmn
from shapes import fork, helix
from skgmn import GenerativeMarkovOrderer
from skgmn._ordering.meta import chunked

pytestmark = pytest.mark.usefixtures("brief_training")

da = pytest.importorskip("dask.array")


@pytest.fixture(autouse=True)
def small_sample(monkeypatch):
    monkeypatch.setattr(chunked, "SAMPLE_ROWS", 300)
    monkeypatch.setattr(chunked, "FEWEST_ROWS", 300)


def orderer(method, **parameters):
    return GenerativeMarkovOrderer(method=method, random_state=0, **parameters)


def tau(a, b):
    return kendalltau(np.ravel(a), b)[0]


def test_a_tree_from_zarr_on_two_workers(tmp_path):
    distributed = pytest.importorskip("distributed")
    pytest.importorskip("zarr")
    X, t, branch = fork(2000)
    da.from_array(X, chunks=(250, 5)).to_zarr(tmp_path / "X.zarr")
    stored = da.from_zarr(tmp_path / "X.zarr")
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "dashboard_address": None,
        "processes": False,
        "host": "tcp://127.0.0.1",
    }
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        model = orderer("tree").fit(stored, start=t < 0.05)
        assert min(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 0
    whole = orderer("tree").fit(X, start=t < 0.05)
    assert tau(model.position_, t) > tau(whole.position_, t) - 0.025
    np.testing.assert_array_equal(model.position_[model.order_], np.sort(model.position_))
    assert adjusted_rand_score(branch[t > 1.3], model.branch_[t > 1.3]) > 0.99
    np.testing.assert_allclose(model.fate_proba_.sum(axis=1), 1, rtol=1e-6)
    assert model.log_likelihood_ == pytest.approx(whole.log_likelihood_, rel=0.05)
    assert model.confidence_.mean() == pytest.approx(whole.confidence_.mean(), rel=0.5)
    low, high = model.position_interval_.T
    assert ((low <= model.position_) & (model.position_ <= high)).all()
    assert (high - low).mean() == pytest.approx(np.diff(whole.position_interval_).mean(), rel=0.5)

    np.testing.assert_array_equal(model.transform(stored, start=t < 0.05), model.order_)
    skgmn.save(model, tmp_path / "tree.skgmn")
    loaded = skgmn.load(tmp_path / "tree.skgmn").set_params(output="position")
    np.testing.assert_allclose(loaded.transform(stored), loaded.transform(X))


def test_hints_bind_every_row_of_sparse_chunks():
    X, t, _ = fork(900, parents=(-1,))
    days, batch = (
        np.where(np.arange(900) % 3, np.nan, (3 * t).round()),
        np.array(["b", "a"])[np.arange(900) % 2],
    )
    chunks = da.from_array(X, chunks=(200, -1)).map_blocks(sparse.csr_array)
    model = orderer("auto").fit(chunks, times=da.from_array(days), sequences=batch, end=t > 0.9)
    assert model.method_ == "curve"
    np.testing.assert_array_equal(model.labels_, batch == "b")
    np.testing.assert_allclose(model.predict_times(chunks), model.predict_times(X), atol=1e-9)
    for label, order in zip("ab", np.split(model.order_, 2), strict=True):
        assert (batch[order] == label).all()
        assert (np.diff(days[order][np.isfinite(days[order])]) >= 0).all()
        assert t[order[-1]] > 0.9
        assert tau(model.position_[order], t[order]) > 0.85


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_matrix])
def test_raw_counts_in_a_backed_anndata(layout, tmp_path, monkeypatch):
    monkeypatch.setattr("skgmn._files.backed.CHUNK_ROWS", 400)
    anndata = pytest.importorskip("anndata")
    X, t, branch = fork(900, noise=0)
    rng = np.random.default_rng(0)
    cells = anndata.AnnData(layout(rng.poisson(np.exp(X @ rng.normal(size=(12, 60)) + 1)).astype("f4")))
    cells.obs["root"], cells.var["highly_variable"] = t < 0.1, np.arange(60) < 50
    with anndata.settings.override(allow_write_nullable_strings=True):
        cells.write_h5ad(tmp_path / "cells.h5ad")
    backed = anndata.read_h5ad(tmp_path / "cells.h5ad", backed="r")
    skgmn.pseudotime(backed, start="root", method="tree")
    backed.file.close()
    assert backed.obsm["skgmn_fate_proba"].dtype == np.float32  # as only chunks give them
    assert "Raw counts" in backed.uns["skgmn"]["params"]["prepared"]
    assert tau(backed.obs["skgmn_pseudotime"], t) > 0.8
    assert adjusted_rand_score(branch[t > 1.4], backed.obs["skgmn_branch"][t > 1.4]) > 0.95


def test_a_loop():
    rng = np.random.default_rng(0)
    t = rng.random(900)
    X = np.c_[np.cos(2 * np.pi * t), np.sin(2 * np.pi * t)] + rng.normal(0, 0.05, (900, 2))
    model = orderer("curve", cyclic=True).fit(da.from_array(X, chunks=200), start=t == t.min())
    assert model.order_[0] == t.argmin()
    assert model.position_.max() < 1
    assert np.median(np.diff(model.position_interval_) % 1) < 0.2
    assert max(abs(np.exp(2j * np.pi * (model.position_ + sign * t)).mean()) for sign in (1, -1)) > 0.98


def test_a_path_that_fits_is_read_whole():
    X = helix(400)[0]
    model = orderer("auto").fit(da.from_array(X, chunks=100))
    np.testing.assert_array_equal(model.order_, orderer("auto").fit(X).order_)


def test_a_path_that_cannot_fit_is_refused_unread():
    def unreadable(chunk):
        raise AssertionError("read")

    X = da.zeros((10**7, 10**6), chunks=(10**6, -1)).map_blocks(unreadable, meta=np.zeros((0, 0)))
    with pytest.raises(ValueError, match=r"GB of memory.*method='curve' and method='tree'"):
        orderer("path").fit(X)


@pytest.mark.parametrize("n_bad", [1, 700], ids=["likely outside the sample", "inside it"])
def test_a_bad_chunk_is_named_and_leaves_the_model_unfitted(n_bad):
    X = fork(3000, parents=(-1,))[0]
    X[2207 : 2207 + n_bad, 3] = np.inf
    model = orderer("curve")
    with pytest.raises(ValueError, match=r"chunk that begins at row 2000.*row 207"):
        model.fit(da.from_array(X, chunks=(1000, -1)))
    assert not hasattr(model, "order_")
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        model.fit((chunks := da.from_array(X))[chunks[:, 0] > 0])

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.stats import kendalltau
from sklearn.metrics import adjusted_rand_score

import skgmn
from skgmn.cli import main


def plain(labels):
    """Text as pandas 2 holds it, which anndata writes by default."""
    return pd.Index(labels, dtype=object)


@pytest.fixture
def cells():
    """Raw counts of cells that go from one root to two fates."""
    rng = np.random.default_rng(0)
    t, fate = rng.random(240), rng.integers(2, size=240)
    late = np.maximum(t - 0.4, 0)
    state = np.c_[np.minimum(t, 0.4), late * fate, late * (1 - fate)]
    counts = rng.poisson(np.exp(2 + 2.5 * state @ rng.normal(size=(3, 60))) * rng.uniform(1, 5, (240, 1)))
    kind = np.select([t < 0.08, t < 0.6, fate == 0], ["HSC", "early", "red"], "white")
    obs = pd.DataFrame({"cell_type": pd.Categorical(kind, plain(np.unique(kind))), "t": t})
    obs.index = plain([f"c{i}" for i in range(240)])
    var = pd.DataFrame(index=plain([f"g{i}" for i in range(60)]))
    return anndata.AnnData(sparse.csr_matrix(counts), obs=obs, var=var, uns={"lab": "3"})


def test_a_root_gives_pseudotime_and_branches_and_the_command_gives_the_same(cells, tmp_path):
    cells.write_h5ad(tmp_path / "in.h5ad")
    counts = cells.X.copy()
    assert skgmn.pseudotime(cells, start=("cell_type", "HSC")) is None
    assert kendalltau(cells.obs["skgmn_pseudotime"], cells.obs["t"])[0] > 0.8
    tips = cells.obs[cells.obs["cell_type"].isin(["red", "white"])]
    assert adjusted_rand_score(tips["cell_type"], tips["skgmn_branch"]) > 0.9
    assert cells.obsm["skgmn_fate_proba"].shape == (240, len(cells.uns["skgmn"]["tips"])) == (240, 2)
    assert (counts != cells.X).nnz == 0

    outputs = ["-o", f"{tmp_path}/out.h5ad", "-o", f"{tmp_path}/out.csv", "--report", f"{tmp_path}/r.html"]
    assert main(["order", f"{tmp_path}/in.h5ad", "--start", "cell_type=HSC", *outputs]) == 0
    saved = anndata.read_h5ad(tmp_path / "out.h5ad")
    for label in cells.obs:
        assert saved.obs[label].tolist() == cells.obs[label].tolist()
    assert (saved.uns["lab"], saved.uns["skgmn"]["method"], (counts != saved.X).nnz) == ("3", "tree", 0)
    assert b"nullable" not in (tmp_path / "out.h5ad").read_bytes()
    assert {"branch", "cell_type"} < set(pd.read_csv(tmp_path / "out.csv"))
    assert "The tree has 2 tips" in (tmp_path / "r.html").read_text("utf-8")


def test_hints_by_column_an_embedding_and_a_copy(cells, tmp_path):
    t = cells.obs["t"].to_numpy()[:40]
    cells.obsm["X_pca"] = np.c_[np.cos(3 * cells.obs["t"]), np.sin(3 * cells.obs["t"])]
    cells.obs["day"] = pd.Categorical(
        np.where(np.arange(240) % 4, None, (20 * cells.obs["t"]).round(1).astype(str))
    )
    cells.obs["t_branch"] = "stale"
    found = skgmn.pseudotime(cells[:40], times="day", key_added="t", copy=True)
    assert "t_pseudotime" not in cells.obs
    assert "t_branch" not in found.obs
    np.testing.assert_allclose(found.obs["t_time"], 20 * t, atol=2.5)
    with anndata.settings.override(allow_write_nullable_strings=True):
        found.write_h5ad(tmp_path / "a.h5ad")
    assert anndata.read_h5ad(tmp_path / "a.h5ad").uns["t"]["params"]["use_rep"] == "obsm['X_pca']"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"start": ("cell_type", "hsc")}, "No row has 'hsc'.*'HSC'"),
        ({"times": "day"}, "times names the column 'day'.*'cell_type'"),
        ({"use_rep": "X_scvi"}, r"one of \['X'\]"),
        ({"layer": "counts"}, "layer="),
    ],
)
def test_mistakes_are_named(cells, options, message):
    with pytest.raises(ValueError, match=message):
        skgmn.pseudotime(cells, **options)


def shallow_cells(depths=0.0):
    rng = np.random.default_rng(1)
    age = rng.random(150)
    rates = np.exp(1.2 * np.outer(age, rng.normal(size=300)) - 1 + rng.normal(0, depths, (150, 1)))
    return rng.poisson(rates).astype("f4"), age


def test_few_shallow_cells_are_ordered_as_well_as_by_the_first_component():
    counts, age = shallow_cells()
    adata = anndata.AnnData(sparse.csr_matrix(counts))
    skgmn.pseudotime(adata, start=age < 0.1)
    assert kendalltau(adata.obs["skgmn_pseudotime"], age)[0] > 0.7


def test_small_fractional_counts_get_advice():
    counts, _ = shallow_cells(depths=0.8)
    with pytest.warns(UserWarning, match="prepare='counts'"):
        skgmn.pseudotime(anndata.AnnData(0.9 * counts.clip(0, 20)[:40]))


def test_fit_refuses_an_anndata(cells):
    with pytest.raises(TypeError, match=r"skgmn\.pseudotime"):
        skgmn.GenerativeMarkovOrderer().fit(cells)

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.stats import kendalltau
from sklearn.metrics import adjusted_rand_score

import skgmn
from skgmn import plot
from skgmn.cli import main


def plain(labels):
    """Text as pandas 2 holds it, which anndata writes by default."""
    return pd.Index(labels, dtype=object)


@pytest.fixture
def cells():
    return forked_cells()


@pytest.fixture(scope="module")
def named():
    """Cells that were ordered with named tips, and the model."""
    hints = {"start": ("cell_type", "HSC"), "tips": ("cell_type", ["white", "red"])}
    return skgmn.pseudotime(forked_cells(), **hints, hidden_layer_sizes=2, copy=True, return_model=True)


def forked_cells():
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
        ({"tips": ("cell_type", ["red", "blue"])}, "No row has 'blue'"),
        ({"batches": "donor"}, "batches names the column 'donor'"),
    ],
)
def test_mistakes_are_named(cells, options, message):
    with pytest.raises(ValueError, match=message):
        skgmn.pseudotime(cells, **options)


def test_named_tips_give_a_weight_for_each_lineage(named):
    cells = named[0].copy()
    assert list(cells.uns["skgmn"]["tip_names"]) == ["red", "white"]
    fates = cells.obs[["skgmn_fate_red", "skgmn_fate_white"]]
    np.testing.assert_array_equal(fates, cells.obsm["skgmn_fate_proba"])
    means = fates.groupby(cells.obs["cell_type"]).mean().loc[["HSC", "red", "white"]]
    np.testing.assert_allclose(means, [[0.5, 0.5], [1, 0], [0, 1]], atol=0.15)
    assert np.corrcoef(cells.obs["skgmn_progress"], cells.obs["t"])[0, 1] > 0.95
    skgmn.pseudotime(cells, method="curve", hidden_layer_sizes=2)
    assert not [label for label in [*cells.obs, *cells.obsm] if "fate" in label]


def test_a_saved_reference_places_cells_whose_genes_come_in_another_order(named, cells, tmp_path):
    fitted, model = named
    skgmn.save(model, tmp_path / "atlas.skgmn")
    others = cells[:50, ::-1].copy()
    others.X *= 3
    others.write_h5ad(tmp_path / "others.h5ad")
    for query in (others, anndata.read_h5ad(tmp_path / "others.h5ad", backed="r")):
        skgmn.pseudotime(query, reference=skgmn.load(tmp_path / "atlas.skgmn"))
        for label in ("skgmn_progress", "skgmn_fate_red"):
            np.testing.assert_allclose(query.obs[label], fitted.obs[label][:50], atol=1e-3)
        assert query.obs["skgmn_branch"].tolist() == fitted.obs["skgmn_branch"][:50].tolist()
        assert skgmn.trends(query, lineage="red").curves.shape == (101, 60)
    with pytest.raises(ValueError, match="lack 10 of them"):
        skgmn.pseudotime(cells[:, 10:], reference=model)
    with pytest.raises(ValueError, match="leave out 'start'"):
        skgmn.pseudotime(cells, reference=model, start=("cell_type", "HSC"))


def test_a_reference_on_components_is_not_applied_to_other_components(cells):
    cells.obsm["X_pca"] = np.c_[np.cos(3 * cells.obs["t"]), np.sin(3 * cells.obs["t"])]
    cells = cells[:30].copy()
    model = skgmn.pseudotime(cells, hidden_layer_sizes=2, return_model=True)
    with pytest.raises(ValueError, match="has other axes"):
        skgmn.pseudotime(cells, reference=model)
    skgmn.pseudotime(cells, reference=model, use_rep="X_pca", key_added="again")
    np.testing.assert_allclose(cells.obs["again_pseudotime"], cells.obs["skgmn_pseudotime"], atol=1e-3)


def test_batches_and_a_period_reach_the_orderer():
    rng = np.random.default_rng(0)
    hours = rng.uniform(0, 48, 60)
    donor = np.arange(60) % 2
    X = np.c_[np.cos(hours * np.pi / 12), np.sin(hours * np.pi / 12), donor] @ rng.normal(size=(3, 12))
    adata = anndata.AnnData(X + rng.normal(0, 0.1, X.shape))
    adata.obs["hour"] = hours
    adata.obs["donor"] = donor
    skgmn.pseudotime(
        adata, times="hour", batches="donor", period=24, strict_times=False, hidden_layer_sizes=2
    )
    assert np.abs((24 * adata.obs["skgmn_progress"] - hours + 12) % 24 - 12).mean() < 1
    curves = skgmn.trends(adata).curves
    np.testing.assert_allclose(curves[0], curves[-1], atol=1e-9)


def test_each_lineage_has_its_own_trends(named):
    cells, model = named
    cells = cells.copy()
    red = cells.obs["cell_type"] == "red"
    cells.layers["marker"] = np.outer(red * (cells.obs["t"] - 0.6), np.ones(60)) - 0.1
    own, other = (skgmn.trends(cells, lineage=tip, layer="marker") for tip in ("red", "white"))
    assert own.names[0] == "g0"
    assert own.amplitude[0] > 0.15 > 0.02 > other.amplitude[0]
    weighted = skgmn.trends(cells.layers["marker"], model.progress_, weights=model.fate_proba_[:, 0])
    np.testing.assert_allclose(weighted.curves, own.curves, atol=0.02)
    with pytest.raises(ValueError, match="lineage must be one of 'red'"):
        skgmn.trends(cells, lineage="blue")
    with pytest.raises(ValueError, match="holds no order under 'other'"):
        skgmn.trends(cells, key="other")
    with pytest.raises(TypeError, match="as weights"):
        skgmn.trends(cells.X, model.progress_, lineage="red")


def test_the_plots_draw_an_anndata_as_they_draw_its_model(named):
    cells, model = named
    figures = pytest.importorskip("matplotlib.figure")

    def axes():
        return {"ax": figures.Figure().subplots()}

    dots = plot.tree(cells, "cell_type", **axes())
    np.testing.assert_array_equal(dots.get_offsets(), plot.tree(model, **axes()).get_offsets())
    assert sorted(label.get_text() for label in dots.axes.get_yticklabels()) == ["red", "white"]
    logged = model._model.recipe.apply(cells.X, list(cells.var_names)).toarray()
    np.testing.assert_allclose(plot.tree(cells, "g7", **axes()).get_array(), logged[model.order_, 7])
    lines = (plot.confidence(source, **axes()).get_ydata() for source in (cells, model))
    np.testing.assert_array_equal(*lines)
    assert len(plot.intervals(cells, **axes()).get_paths()) == 240
    n_red = np.isin(model.branch_, [0, 1]).sum()
    image = plot.heatmap(cells, lineage="red", n_columns=5, **axes())
    assert image.get_array().shape == (5, n_red)
    assert image.axes.get_yticklabels()[0].get_text() in cells.var_names
    assert len(plot.path(cells, lineage="red", **axes()).get_segments()) == n_red - 1
    assert len(plot.battleship(cells, n_columns=1, **axes()).get_paths()) == 240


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

"""An order that is saved, and new rows that are placed on it."""

from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from skgmn import GenerativeMarkovOrderer, load, pseudotime, save

T = np.random.default_rng(0).permutation(24)
TABLE = pd.DataFrame({"x": 900 * np.cos(T / 8), "y": np.sin(T / 8), "z": np.sin(T / 5)})


def forked_cells(n, seed, genes=slice(None)):
    """Counts along a trunk that parts half way into Alpha and Beta."""
    rng = np.random.default_rng(seed)
    t = rng.random(n)
    is_alpha = rng.random(n) < 0.5
    past = np.maximum(t - 0.5, 0)
    loadings = np.random.default_rng(0).normal(size=(3, 60))
    counts = rng.poisson(np.exp(3 + 2 * np.c_[t - past, past * is_alpha, past * ~is_alpha] @ loadings))
    kinds = np.select([t < 0.1, t < 0.75, is_alpha], ["stem", "other", "Alpha"], "Beta")
    obs = pd.DataFrame({"kind": pd.Categorical(kinds), "t": t}).rename(index=str)
    return anndata.AnnData(
        counts[:, genes].astype("f4"), obs, pd.DataFrame(index=np.arange(60)[genes].astype(str))
    )


def write(adata, path):
    with anndata.settings.override(allow_write_nullable_strings=True):
        adata.write_h5ad(path)


def test_new_cells_get_positions_and_named_fates(skgmn):
    write(forked_cells(150, 1), "atlas.h5ad")
    new = forked_cells(50, 3, genes=slice(None, None, -1))
    new.obsm["X_pca"] = np.zeros((50, 2))
    write(new, "new.h5ad")
    run = skgmn("order atlas.h5ad --start kind=stem --tip kind=Alpha --tip kind=Beta --save atlas.skgmn")
    assert "2 tips (Alpha, Beta)" in run.said
    placed = skgmn("order new.h5ad --reference atlas.skgmn -o - -o placed.h5ad").table
    for table in (run.table, placed):
        assert table["progress"].corr(table["t"]) > 0.9
        np.testing.assert_allclose(table["fate_Alpha"] + table["fate_Beta"], 1, atol=1e-5)
        assert table["fate_Alpha"][table["kind"] == "Alpha"].mean() > 0.8
        assert table["fate_Beta"][table["kind"] == "Beta"].mean() > 0.8
    written = anndata.read_h5ad("placed.h5ad")
    placed = placed.sort_values("row")
    np.testing.assert_allclose(written.obs["skgmn_pseudotime"], placed["position"], atol=1e-5)
    np.testing.assert_allclose(written.obsm["skgmn_fate_proba"], placed.filter(like="fate_"), atol=1e-5)
    pseudotime(new, reference=load("atlas.skgmn"))
    np.testing.assert_allclose(new.obs["skgmn_progress"], placed["progress"], atol=1e-5)


def test_new_rows_are_prepared_as_the_reference_was_and_strangers_are_named(skgmn):
    TABLE.assign(year=np.where(T % 4, np.nan, T)).to_csv("in.csv", index=False)
    fitted = skgmn("order in.csv --times year --save a.skgmn").table.set_index("row")
    new = TABLE.iloc[:3, ::-1].assign(name=list("abc"), weight=[5.5, 1.5, 9.5])
    new.loc[2, "y"] = 50
    new.to_csv("new.csv", index=False)
    run = skgmn("order new.csv --reference a.skgmn -o - -o out.xlsx")
    placed = run.table.set_index("row")
    np.testing.assert_allclose(placed["position"][[0, 1]], fitted["position"][[0, 1]], atol=0.03)
    np.testing.assert_allclose(placed["time"][[0, 1]], T[:2], atol=1.5)
    assert "like nothing in the reference (likeness below -1): 'c'." in run.said
    assert "Warning" not in run.said
    assert list(skgmn("order out.xlsx --reference a.skgmn").table) == list(run.table)

    new.drop(columns="z").to_csv("less.csv", index=False)
    assert "has no column 'z'" in skgmn("order less.csv --reference a.skgmn", 1).said
    assert "made without --batches" in skgmn("order new.csv --reference a.skgmn --batches name", 1).said


def test_pictures_of_another_size_are_placed(skgmn):
    for folder, scale, times in (("in", 1, T[T % 2 == 0]), ("new", 2, [15, 3, 9])):
        Path(folder).mkdir()
        for t in times:
            line = 200 * np.exp(-((np.arange(40 * scale) / scale - 8 - t) ** 2) / 40)
            Image.fromarray(np.tile(line, (16 * scale, 1)).astype("u1")).save(f"{folder}/{t}.png")
    skgmn("order in --start 0.png --save a.skgmn")
    skgmn("order new --reference a.skgmn -o out/")
    assert [path.stem.split("_")[1] for path in sorted(Path("out").glob("*.png"))] == ["3", "9", "15"]
    TABLE.to_csv("in.csv", index=False)
    assert "was made from pictures" in skgmn("order in.csv --reference a.skgmn", 1).said


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--reference a.skgmn", "holds no fitted order"),
        ("--reference in.csv", "not a skgmn model file"),
        ("--reference a.skgmn --start 0", "--start needs a fit"),
        ("--reference a.skgmn --report a.html", "--report needs a fit"),
        ("--save a.skgmn", "a.skgmn exists"),
        ("--save b.pkl", "ends with .skgmn"),
        ("--save b.skgmn --reverse", "would not be turned"),
    ],
)
def test_what_a_reference_cannot_do_is_refused(skgmn, flags, message):
    TABLE.to_csv("in.csv", index=False)
    save(GenerativeMarkovOrderer(), "a.skgmn")
    assert message in skgmn(f"order in.csv {flags}", 1).said

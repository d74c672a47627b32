"""AnnData files and Cell Ranger's counts."""

import gzip
import io
import os
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
from scipy import sparse

from skgmn import GenerativeMarkovOrderer, read

RNG = np.random.default_rng(0)
AGE = RNG.random(20)
COUNTS = RNG.poisson(np.exp(2 + np.outer(AGE, RNG.normal(size=60)))).astype("f4")


def save(adata, **options):
    with anndata.settings.override(allow_write_nullable_strings=True):
        adata.write_h5ad("in.h5ad", **options)


def test_the_rows_that_are_chosen(skgmn):
    adata = anndata.AnnData(COUNTS, obsm={"X_pca": COUNTS[:, :3], "X_scVI": COUNTS[:, :4]})
    adata.raw = anndata.AnnData(np.tile(COUNTS, 2))
    save(adata)
    with pytest.warns(UserWarning, match="use_rep='X_scVI'"):
        assert read("in.h5ad").data.shape == (20, 3)
    assert read("in.h5ad", use_rep="raw").data.shape == (20, 120)
    adata.uns["neighbors"] = {"params": {"use_rep": "X_scVI"}}
    save(adata)
    assert read("in.h5ad").data.shape == (20, 4)


@pytest.mark.parametrize("is_old", [False, True])
def test_a_file_is_written_back_whole_and_no_larger(skgmn, is_old):
    adata = anndata.AnnData(
        COUNTS, layers={"spliced": np.zeros((20, 60))}, obsm={"wide": np.zeros((20, 9000))}
    )
    adata.obs["donor"] = pd.Categorical(["a", "b"] * 10)
    adata.obs["skgmn_branch"] = 1
    adata.var["highly_variable"] = pd.array([True, False, None] * 20, dtype="boolean")
    adata.raw = adata
    save(adata, compression="gzip")
    with h5py.File("in.h5ad", "r+") as file:
        file["raw/var"].attrs["column-order"] = ["_index"]
        if is_old:  # before 0.7, obs was one array of records
            del file["obs"]
            file["obs"] = np.array(
                [(row, "ab"[row % 2]) for row in range(20)], [("index", "S2"), ("donor", "S1")]
            )
    assert "Ordered by 20 columns" in skgmn("order in.h5ad -o out.h5ad").said
    assert os.path.getsize("out.h5ad") < os.path.getsize("in.h5ad") + 100_000 < adata.obsm["wide"].nbytes
    saved = anndata.read_h5ad("out.h5ad")
    results = ["pseudotime", "progress", "low", "high", "confidence"]
    assert list(saved.obs) == ["donor", *(f"skgmn_{name}" for name in results)]
    assert saved.obs["donor"].tolist() == ["a", "b"] * 10
    np.testing.assert_array_equal(saved.raw.X, COUNTS)


def test_a_table_gets_names_that_anndata_writes(skgmn):
    labels = {"mg/l": "x", "mg_l": "y", "_index": "z"}
    pd.DataFrame(COUNTS[:, :4]).add_prefix("g/").assign(**labels).to_csv("in.csv", index=False)
    skgmn("order in.csv -o out.h5ad")
    assert anndata.read_h5ad("out.h5ad").obs.iloc[0, :3].to_dict() == {
        "mg_l_": "x",
        "mg_l": "y",
        "_index_": "z",
    }


def test_a_write_that_must_fail_does_so_before_the_fit(skgmn, monkeypatch):
    monkeypatch.delattr(GenerativeMarkovOrderer, "fit")
    save(anndata.AnnData(COUNTS))
    assert "no slash" in skgmn("order in.h5ad -o out.h5ad --key-added a/b", 1).said
    np.save("in.npy", np.eye(3, 17_000))
    assert "Write a CSV" in skgmn("order in.npy -o out.xlsx", 1).said


@pytest.mark.parametrize("path", ["ranger", "ranger/GSM1_matrix.mtx.gz", "ranger.h5"])
def test_cell_rangers_counts(skgmn, path):
    counts = sparse.csc_matrix(np.pad(COUNTS, ((0, 1), (0, 0))).T.astype(int))
    barcodes = [f"AAC{row}-1" for row in range(21)]
    features = {"id": [f"E{row}" for row in range(60)], "name": ["NA", "NA", *map(str, range(58))]}
    features["feature_type"] = ["Gene Expression"] * 59 + ["Antibody Capture"]
    scipy.io.mmwrite(matrix := io.BytesIO(), counts)
    Path("ranger").mkdir()
    Path("ranger/GSM1_matrix.mtx.gz").write_bytes(gzip.compress(matrix.getvalue()))
    pd.DataFrame(features).to_csv("ranger/GSM1_features.tsv.gz", sep="\t", header=False, index=False)
    Path("ranger/GSM1_barcodes.tsv").write_text("\n".join(barcodes))
    with h5py.File("ranger.h5", "w") as file:
        file.update(
            {f"matrix/{name}": getattr(counts, name) for name in ("data", "indices", "indptr", "shape")}
        )
        file.update({f"matrix/features/{name}": values for name, values in features.items()})
        file["matrix/barcodes"] = barcodes
    found = read(path)
    np.testing.assert_array_equal(found.data.toarray(), COUNTS[:, :59])
    assert (found.names, found.feature_names[:3]) == (barcodes[:20], ["NA", "NA-1", "0"])
    if path == "ranger":
        assert "Antibody Capture" in skgmn("order ranger -o out.h5ad").said
        assert anndata.read_h5ad("out.h5ad").var["gene_ids"].tolist() == features["id"][:59]
        assert "replace the input" in skgmn("order ranger -o ranger/GSM1_barcodes.tsv --force", 1).said
        os.remove("ranger/GSM1_barcodes.tsv")
        assert "needs GSM1_barcodes" in skgmn("order ranger", 1).said

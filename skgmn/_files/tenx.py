"""Counts as 10x Genomics' Cell Ranger writes them: a folder of three files, or one .h5 file."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import io, sparse

from skgmn._files.errors import counted, decoding, listed, require
from skgmn._files.h5ad import as_samples
from skgmn._files.limits import MAX_ARRAY_BYTES, check_cells, check_limit
from skgmn._files.samples import Samples

MATRIX = re.compile(r"([^.].*)?matrix\.mtx(\.gz)?")
"""Archives such as GEO put a sample's name in front of all three files."""

EXPRESSION = "Gene Expression"

BYTES_PER_ENTRY = 16
"""A row, a column and a value."""


def is_tenx(path: Path) -> bool:
    return path.suffix.lower() == ".h5" or bool(_matrices(path))


def read_tenx(path: Path, use_rep: str | None = None, layer: str | None = None) -> Samples:
    anndata = require("anndata")
    parts = [path] if path.suffix.lower() == ".h5" and path.is_file() else _three_files(path)
    with decoding(path, "Cell Ranger's counts", "Save them as .h5ad."):
        counts, genes, barcodes = _read_h5(path) if len(parts) == 1 else _read_mtx(*parts)
        if counts.shape != (len(barcodes), len(genes)):
            raise ValueError(
                f"{len(barcodes):,} barcodes and {len(genes):,} features do not fit the shape {counts.shape}"
            )
    notes = []
    is_gene = (genes["feature_types"] == EXPRESSION).to_numpy()
    if is_gene.any() and not is_gene.all():
        notes.append(f"Left out the features of type {listed(genes['feature_types'][~is_gene].unique())}.")
        counts = counts[:, is_gene]
        genes = genes[is_gene]
    is_cell = counts.getnnz(axis=1) > 0
    if not is_cell.all():
        notes.append(
            f"Left out {counted(int((~is_cell).sum()), 'barcode')} with no counts. "
            "If this is Cell Ranger's raw matrix, give the filtered one."
        )
    genes.index = anndata.utils.make_index_unique(pd.Index(genes.index.tolist(), dtype=object))
    obs = pd.DataFrame(index=barcodes[is_cell])
    samples = as_samples(path, anndata.AnnData(counts[is_cell], obs=obs, var=genes), use_rep, layer)
    samples.parts = parts
    samples.notes = notes
    return samples


def _matrices(path: Path) -> list[Path]:
    return [
        file for file in (sorted(path.iterdir()) if path.is_dir() else [path]) if MATRIX.fullmatch(file.name)
    ]


def _three_files(path: Path) -> list[Path]:
    matrix, *others = _matrices(path)
    prefix = matrix.name.partition("matrix.mtx")[0]
    if any(other.name.partition("matrix.mtx")[0] != prefix for other in others):
        names = listed([file.name for file in (matrix, *others)])
        raise ValueError(f"{path} holds the matrices {names}. Give one of them.")
    parts = [matrix]
    for stems in (("features", "genes"), ("barcodes",)):
        files = [matrix.with_name(f"{prefix}{stem}.tsv{packed}") for stem in stems for packed in (".gz", "")]
        if not any(file.is_file() for file in files):
            raise ValueError(f"{matrix} needs {files[0].name} beside it. Put it there.")
        parts.append(next(file for file in files if file.is_file()))
    return parts


def _read_mtx(matrix: Path, features: Path, barcodes: Path) -> tuple[Any, pd.DataFrame, np.ndarray]:
    n_genes, n_cells, n_entries = io.mminfo(matrix)[:3]
    check_cells(max(n_genes, n_cells), "one side of it")
    check_limit(BYTES_PER_ENTRY * n_entries, MAX_ARRAY_BYTES, "bytes of entries", "it", "Filter it")
    genes, cells = (
        pd.read_csv(file, sep="\t", header=None, dtype=object, keep_default_na=False)
        for file in (features, barcodes)
    )
    counts = sparse.csr_matrix(io.mmread(matrix, spmatrix=True).T, dtype=np.float32)
    return counts, _genes(genes[0], genes.get(1, genes[0]), genes.get(2)), cells[0].to_numpy()


def _read_h5(path: Path) -> tuple[Any, pd.DataFrame, np.ndarray]:
    import h5py

    with h5py.File(path, "r") as file:
        group = file["matrix"]
        size = BYTES_PER_ENTRY * (group["data"].size + group["indptr"].size)
        check_limit(size, MAX_ARRAY_BYTES, "bytes of entries", "it", "Filter it")
        entries = tuple(group[name][:] for name in ("data", "indices", "indptr"))
        counts = sparse.csr_matrix(entries, shape=tuple(group["shape"][:][::-1]), dtype=np.float32)
        counts.check_format()
        features = (group["features"][name].asstr()[:] for name in ("id", "name", "feature_type"))
        return counts, _genes(*features), group["barcodes"].asstr()[:]


def _genes(ids: Any, symbols: Any, kinds: Any) -> pd.DataFrame:
    """With scanpy's labels."""
    columns = {"gene_ids": ids, "feature_types": EXPRESSION if kinds is None else kinds}
    return pd.DataFrame(columns).set_axis(list(symbols))

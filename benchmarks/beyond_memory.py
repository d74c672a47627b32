"""A tree of 10 million cells, from a Zarr store on a cluster of two workers: memory, time and τ.

The store takes 2 GB in the temporary folder, and is deleted afterwards. Linux only.
"""

import argparse
import resource
import tempfile
import time
from pathlib import Path

import dask.array as da
import numpy as np
import zarr
from distributed import Client
from scipy.stats import kendalltau

from cells import simulate_cells
from skgmn import GenerativeMarkovOrderer

CHUNK, COLUMNS, NOISE = 100_000, 50, 0.05


def write(path, n_chunks):
    """Each chunk holds the same simulated cells, with noise of its own. Returns those cells."""
    cells, rng = simulate_cells(10_001, 3, CHUNK, "plain", COLUMNS), np.random.default_rng(0)
    shape = n_chunks * CHUNK, COLUMNS
    store = zarr.create_array(path, shape=shape, chunks=(CHUNK, COLUMNS), dtype="f4", compressors=None)
    for first in range(0, shape[0], CHUNK):
        store[first : first + CHUNK] = cells.X + NOISE * rng.standard_normal(cells.X.shape, np.float32)
    return cells


def usage():
    """This process's peak memory in GB, and its CPU seconds."""
    peak = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
    return int(peak) * 1024 / 1e9, sum(resource.getrusage(resource.RUSAGE_SELF)[:2])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10**7)
    parser.add_argument("--method", default="tree", choices=["tree", "curve", "auto"])
    options = parser.parse_args()
    model, n_chunks = GenerativeMarkovOrderer(method=options.method, random_state=0), options.rows // CHUNK
    with tempfile.TemporaryDirectory() as folder:
        cells, X = write(folder, n_chunks), da.from_zarr(folder)
        part = kendalltau(model.fit(X[:CHUNK].compute(), start=cells.start).position_, cells.t)[0]
        with Client(n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
            began, before = time.perf_counter(), usage()[1]
            model.fit(X, start=np.tile(cells.start, n_chunks))
            wall, (peak, seconds) = time.perf_counter() - began, usage()
            workers = np.array(list(client.run(usage).values()))
    some = np.random.default_rng(0).choice(len(X), min(len(X), 10**6), replace=False)
    whole = kendalltau(model.position_[some], cells.t[some % CHUNK])[0]
    print(f"{len(X):,} × {COLUMNS}, as a {model.method_} with {model.fate_proba_.shape[1]} tips")
    print(f"τ {whole:.4f}; in memory on {CHUNK:,} rows, {part:.4f}")
    print(f"{seconds - before + workers[:, 1].sum():.0f} CPU seconds, {wall:.0f} by the clock")
    print(f"peak memory: caller {peak:.2f} GB, workers {workers[:, 0].max():.2f} GB")


if __name__ == "__main__":
    main()

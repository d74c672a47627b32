"""The report's size, and how long a browser takes to open it.

python benchmarks/report.py {frames,cells} [--rows N] [--keep FOLDER]
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from PIL import Image
from scipy import sparse
from sklearn.datasets import load_sample_image

from skgmn.cli import main

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from browsing import chromium

N_OPENINGS = 5


def save_frames(folder, n_rows, rng):
    """A camera that spirals over a detailed photo, in grainy colour frames of 480 × 270."""
    photo = np.asarray(Image.fromarray(load_sample_image("china.jpg")).resize((1920, 1281)))
    (folder / "frames").mkdir()
    for name, t in zip(rng.permutation(n_rows), np.linspace(0.3, 1, n_rows), strict=True):
        left = int(720 + 700 * t * np.cos(14 * t))
        top = int(505 + 490 * t * np.sin(14 * t))
        frame = photo[top : top + 270, left : left + 480] + rng.integers(-8, 9, (270, 480, 1), np.int16)
        Image.fromarray(frame.clip(0, 255).astype(np.uint8)).save(folder / "frames" / f"{name:05}.jpg")
    return [str(folder / "frames"), "--metric=euclidean"]


def save_cells(folder, n_rows, rng):
    """Logged counts of 200 genes, with barcodes, two columns of labels and ten components."""
    t = rng.random(n_rows)
    rates = 6 * np.exp(-(((t[:, None] - rng.random(200)) / 0.3) ** 2))
    logs = np.log1p(rng.poisson(rates) * rng.uniform(0.5, 2, (n_rows, 1))).astype(np.float32)
    names = ["sample_1_" + "".join(letters) + "-1" for letters in rng.choice(list("ACGT"), (n_rows, 16))]
    labels = {"stage": (8 * t).astype(int), "donor": rng.integers(12, size=n_rows)}
    obs = pd.DataFrame(
        {label: [f"{label} {code}" for code in codes] for label, codes in labels.items()}, names
    )
    cells = anndata.AnnData(sparse.csr_matrix(logs), obs=obs)
    centred = logs - logs.mean(axis=0)
    cells.obsm["X_pca"] = centred @ np.linalg.svd(centred[:2000], full_matrices=False)[2][:10].T
    with anndata.settings.override(allow_write_nullable_strings=True):
        cells.write_h5ad(folder / "cells.h5ad")
    return [str(folder / "cells.h5ad"), "--method=curve"]


def seconds_to_open(browser, path):
    """Until the scripts have run, and the browser has painted: by the clock, and in the page's CPU time."""
    page = browser.new_page()
    tools = page.context.new_cdp_session(page)
    tools.send("Performance.enable")
    start = time.perf_counter()
    page.goto(path.as_uri())
    page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
    seconds = time.perf_counter() - start
    metrics = {one["name"]: one["value"] for one in tools.send("Performance.getMetrics")["metrics"]}
    assert page.inner_text("#caption")
    page.context.close()
    return seconds, metrics["ProcessTime"]


def measure(report):
    """Beside a page with nothing but a caption, which shows how busy the machine is."""
    bare = report.with_name("bare.html")
    bare.write_text("<p id=caption>Nothing")
    with chromium() as browser:
        times = [[seconds_to_open(browser, path) for path in (report, bare)] for _ in range(N_OPENINGS)]
    print(f"The report has {report.stat().st_size / 1e6:.1f} MB.")
    for name, (clock, cpu) in zip(("It", "A bare page"), np.median(times, axis=0), strict=True):
        print(f"{name} opens in {clock:.2f} s, with {cpu:.2f} s of CPU.")


if __name__ == "__main__":
    inputs = {"frames": (save_frames, 3000), "cells": (save_cells, 100_000)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("input", choices=inputs)
    parser.add_argument("--rows", type=int)
    parser.add_argument("--keep", type=Path, help="a folder to work in; a report in it is only measured")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch)).resolve()
        folder.mkdir(exist_ok=True)
        report = folder / f"{options.input}.html"
        if not report.exists():
            save, n_rows = inputs[options.input]
            arguments = save(folder, options.rows or n_rows, np.random.default_rng(0))
            if main(["order", *arguments, "-o", f"{folder}/{options.input}.csv", "--report", str(report)]):
                sys.exit("The command failed.")
        measure(report)

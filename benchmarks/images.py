"""ImageEncoder before the orderer: which model orders frames best, and what a long clip costs in memory.

python benchmarks/images.py {ordering,memory} [--data FOLDER]
"""

import argparse
import resource
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from skgmn import GenerativeMarkovOrderer, ImageEncoder
from skgmn.datasets import load_cockatoo
from suite import DATA, evaluate, load_suite

N_SHUFFLES = 3


def order(X, cyclic, seed):
    return GenerativeMarkovOrderer(cyclic=cyclic, random_state=seed).fit(X).order_


def ordering(args):
    """|τ| on the suite's sets of frames, from pixels and from a Hugging Face model's features."""
    print(f"{'':24} {'pixels':>8} {args.model}")
    table = []
    for case in load_suite(args.data):
        if case.family != "frames":
            continue
        with np.load(args.data / "order" / f"{case.name}.npz") as file:
            images = case.X.reshape(-1, *file["shape"])
        encoded = [
            replace(case, X=ImageEncoder(model=m).fit_transform(images)) for m in ("pixels", args.model)
        ]
        table.append([np.mean([evaluate(order, c, seed)[0] for seed in range(N_SHUFFLES)]) for c in encoded])
        print(f"{case.name:24} {table[-1][0]:8.3f} {table[-1][1]:8.3f}", flush=True)
    print("{:24} {:8.3f} {:8.3f}".format("mean", *np.mean(table, axis=0)))


def memory(args):
    """The process's peak memory after encoding colour JPEG files of 1920 × 1080."""
    frames = load_cockatoo().images[:20]
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder) / f"{number}.jpg" for number in range(len(frames))]
        for path, frame in zip(paths, frames, strict=True):
            Image.fromarray(np.uint8(frame / frame.max() * 255)).convert("RGB").resize((1920, 1080)).save(
                path
            )
        rows = ImageEncoder().fit_transform([paths[number % len(paths)] for number in range(args.frames)])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024  # Linux counts in KiB
    print(f"{rows.shape} rows of {rows.nbytes / 1e9:.2f} GB; peak memory {peak / 1e9:.2f} GB")


if __name__ == "__main__":
    tasks = {"ordering": ordering, "memory": memory}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=tasks)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--model", default="facebook/dinov2-small")
    parser.add_argument("--frames", type=int, default=3000)
    arguments = parser.parse_args()
    tasks[arguments.task](arguments)

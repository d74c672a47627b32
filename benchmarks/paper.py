"""The paper's figures of orders and walks, for its own method, the path method and nearest neighbour.

    python benchmarks/paper.py [mnist horses faces moving] [--out FOLDER] [--budget 1] [--device cuda]

The batch settings are the paper's. Frey's faces stand in for SenseCam, which is not available. Each set
gives one picture and a line of figures. On MNIST the paper's method orders all 60,000 training rows.

Each finished fit is kept in the output folder. Run the same command again to go on with the others.
"""

import argparse
import time
from pathlib import Path

import joblib
import matplotlib.pyplot as plt
import numpy as np
from scipy.spatial.distance import cdist

from skgmn import GenerativeMarkovOrderer, plot
from skgmn._search.greedy import greedy_order
from skgmn.datasets import make_moving_digits
from skgmn.metrics import kendall_score
from suite import DATA

SHOWN = 20
"""Frames in a strip."""

PAPER = {
    "mnist": {"batch_overlap": 50, "batch_size": 500, "batch_steps": 600, "max_iter": 10},
    "horses": {"batch_overlap": 328, "batch_size": 328, "batch_steps": 1, "max_iter": 2000},
    "faces": {"batch_overlap": 362, "batch_size": 362, "batch_steps": 1, "max_iter": 2000},
    "moving": {"batch_overlap": 0, "batch_size": 20, "batch_steps": 10, "max_iter": 6000},
}
WIDE = {"hidden_layer_sizes": (1024,), "latent_dim": 256}
NETWORKS = {"faces": {**WIDE, "distribution": "gaussian"}, "moving": WIDE}


def load(name, data):
    """Training images with their sequences, the images to show, and those images' labels or times."""
    rng = np.random.default_rng(0)
    if name == "faces":
        file = np.load(data / "order" / "video_frey_faces.npz")
        rows = rng.permutation(362)
        images = file["X"][rows].reshape(-1, *file["shape"]) / 255
        return images, None, images, rows
    if name == "horses":
        images = np.load(data / "classes" / "horses.npz")["X"].reshape(-1, 30, 40) / 255
        return images, None, images, None
    file = np.load(data / "classes" / "mnist.npz")
    training = file["split"] == 0
    digits, labels = file["X"][training].reshape(-1, 28, 28) / np.float32(255), file["y"][training]
    if name == "mnist":
        rows = rng.permutation(len(digits))[:500]
        return digits, None, digits[rows], labels[rows]
    clips, rows = make_moving_digits(201, size=64, digits=digits, random_state=0), rng.permutation(20)
    return clips.images[20:], clips.sequences[20:], clips.images[rows], rows


def nearest(X):
    distances = cdist(X, X) + np.diag(np.full(len(X), np.inf))
    walk = [0]
    for _ in range(SHOWN - 1):
        walk.append(distances[walk[-1]].argmin())
    return greedy_order(np.nan_to_num(distances)), walk


def quality(name, truth, X, order):
    if name == "mnist":
        return f"{np.mean(np.diff(truth[order]) == 0):.1%} of links within a digit"
    if name == "horses":
        return f"mean step {np.linalg.norm(np.diff(X[order], axis=0), axis=1).mean():.2f}"
    return f"τ {kendall_score(truth, order=order):.2f}"


def fit_and_keep(model, training, sequences, path):
    clock = time.process_time if model.device == "cpu" else time.perf_counter
    began = clock()
    model.fit(training, sequences=sequences)
    if not np.array_equal(np.sort(model.order_), np.arange(len(training))):
        raise RuntimeError("The order is no permutation.")
    joblib.dump((model, clock() - began), path.with_suffix(".part"))
    path.with_suffix(".part").replace(path)


def run(name, options):
    training, sequences, images, truth = load(name, options.data)
    X, found, seconds = images.reshape(len(images), -1), {}, {}
    paper = PAPER[name] | NETWORKS.get(name, {})
    paper["max_iter"] = max(1, round(options.budget * paper["max_iter"]))
    for method, settings in {"paper": paper, "path": {}}.items():
        path = options.out / f"paper_{name}_{method}_{settings.get('max_iter', 'auto')}.joblib"
        if not path.exists():
            model = GenerativeMarkovOrderer(method=method, device=options.device, random_state=0, **settings)
            fit_and_keep(model, training, sequences, path)
        model, spent = joblib.load(path)
        seconds[method] = f"{spent:.0f} s on {len(training):,} rows"
        found[method] = model.transform(X), [0, *model.walk(X, 0, SHOWN - 1)]
    found["nearest neighbour"] = nearest(X)
    height = 6 * (0.3 + 0.55 * images.shape[1] / images.shape[2])
    figure, axes = plt.subplots(6, figsize=(11, height), layout="constrained")
    for number, (method, (order, walk)) in enumerate(found.items()):
        for ax, what, rows in zip(axes[number::3], ("order", "walk"), (order[:SHOWN], walk), strict=True):
            plot.filmstrip(images[rows], n_frames=SHOWN, ax=ax)
            ax.set_title(f"{what}: {method}", loc="left", fontsize=10)
            ax.set_axis_off()
        cells = name, method, quality(name, truth, X, order), len(set(walk)), seconds.get(method, "")
        print("|", " | ".join(map(str, cells)), "|", flush=True)
    figure.savefig(options.out / f"paper_{name}.png", dpi=80)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=list(PAPER))
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--out", type=Path, default=Path("results"))
    parser.add_argument("--budget", type=float, default=1.0, help="scales the episodes of the paper's method")
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    if unknown := set(options.sets) - set(PAPER):
        parser.error(f"no set is named {unknown.pop()}; choose from {', '.join(PAPER)}")
    options.out.mkdir(parents=True, exist_ok=True)
    print(f"| set | method | order | distinct rows in a walk of {SHOWN} | fit |\n|---|---|---|---|---|")
    for name in options.sets:
        run(name, options)


if __name__ == "__main__":
    main()

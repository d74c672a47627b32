"""What comes before the search: photos, distances and gaps, each beside its peer.

python benchmarks/spaces.py {photos,cost,tables,counts} [--data FOLDER]
"""

import argparse
import time
import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.datasets import load_sample_images
from sklearn.impute import SimpleImputer
from sklearn.metrics import pairwise_distances

from skgmn import GenerativeMarkovOrderer
from skgmn._common.settings import Run
from skgmn._geometry.overlap import SHORTLIST
from skgmn._ordering.space import fit_space
from skgmn._search.symmetric import shortest_path
from skgmn.metrics import kendall_score
from suite import DATA, Case, load_corpus, load_tables, shuffled


def tau(case, X, **parameters):
    model = GenerativeMarkovOrderer(cyclic=case.cyclic, random_state=0, **parameters).fit(X)
    return kendall_score(case.times, order=model.order_, cyclic=case.cyclic)


def report(cases, columns, measure):
    """Print ``measure`` of each shuffled case, and the means by variant."""
    print(f"{'':34}", *(f"{name:>13}" for name in columns))
    groups = defaultdict(list)
    for case in cases:
        scores = measure(shuffled(case))
        print(f"{case.name:34}", *(f"{score:13.3f}" for score in scores), flush=True)
        for group in (case.variant, "all"):
            groups[group].append(scores)
    for group, scores in sorted(groups.items()):
        print(f"{f'{group} ({len(scores)})':34}", *(f"{mean:13.3f}" for mean in np.mean(scores, axis=0)))


def snapped(scene, centres, widths, rng):
    """Photos of 128 x 96 pixels of parts of a scene, each a little turned, and with its own exposure."""
    photos = []
    for (x, y), width in zip(centres, widths, strict=True):
        around = scene.crop((x - width, y - width, x + width, y + width))
        turned = around.rotate(rng.normal(0, 4), Image.Resampling.BICUBIC)
        box = np.multiply(turned.size * 2, [1 / 4, 5 / 16, 3 / 4, 11 / 16])
        photo = np.asarray(turned.resize((128, 96), Image.Resampling.LANCZOS, tuple(box))) / 255
        photos.append((photo * rng.lognormal(0, 0.15) + rng.normal(0, 0.01, photo.shape)).clip(0, 1).ravel())
    return np.array(photos)


def simulated_photos():
    """A sweep round, and a zoom into, each of scikit-learn's two sample pictures."""
    rng = np.random.default_rng(0)
    for name, picture in zip(("temple", "flower"), load_sample_images().images, strict=True):
        scene, turn = Image.fromarray(picture).convert("L"), np.linspace(0, 5, 16)
        sweep = snapped(scene, np.c_[320 + 200 * np.cos(turn), 213 + 130 * np.sin(turn)], [160] * 16, rng)
        zoom = snapped(scene, rng.normal([300, 213], 12, (12, 2)), np.geomspace(480, 80, 12), rng)
        for kind, X in (("sweep", sweep), ("zoom", zoom)):
            yield Case(f"{name} {kind}", "photos", X, np.arange(len(X)), variant="simulated", shape=(96, 128))


def photos(args):
    """|τ| of the corpus's photos and of simulated ones."""
    cases = [case for case in load_corpus(args.data) if case.family == "photos"] + list(simulated_photos())
    report(cases, ["auto", "pixels"], lambda c: [tau(c, c.rows, metric=m) for m in ("auto", "euclidean")])


def cost(args):
    """What choosing the metric adds to a clip's fit, and the time for 500 photos of a long wall of tiles."""
    clips = [case for case in load_corpus(args.data) if case.family == "frames"]
    began = time.process_time()
    spaces = [fit_space("auto", case.X, case.shape, Run())[0] for case in clips]
    seconds = (time.process_time() - began) / len(clips)
    changed = [c.name for c, space in zip(clips, spaces, strict=True) if space.metric or space.mender]
    print(f"{len(clips)} clips: {seconds:.2f} s each to choose; not left as they are: {changed}")
    rng, wall = np.random.default_rng(0), np.full((320, 500 * 60 + 400), 128, np.uint8)
    for _ in range(wall.size // 40):
        (top, left), (height, width) = rng.integers(wall.shape), rng.integers(4, 20, 2)
        wall[top : top + height, left : left + width] = rng.integers(256)
    centres = np.c_[200 + 60 * np.arange(500), np.full(500, 160)] + rng.normal(0, 8, (500, 2))
    X = snapped(Image.fromarray(wall), centres, [160] * 500, rng)
    case, began = shuffled(Case("wall", "photos", X, np.arange(500), shape=(96, 128))), time.process_time()
    score, share = tau(case, case.rows), 2 * SHORTLIST / 499
    print(
        f"500 photos: |τ| {score:.3f} in {time.process_time() - began:.0f} s, under {share:.0%} of the pairs"
    )


def tables(args):
    """|τ| on the corpus as flat rows: whole, as Euclidean distances, and with a tenth of the values NaN."""

    def measure(case):
        missing = np.random.default_rng(1).random(case.X.shape) < 0.1
        missing[missing.all(axis=1), 0] = False
        holed, distances = np.where(missing, np.nan, case.X), pairwise_distances(case.X)
        path = shortest_path(distances, cyclic=case.cyclic, rng=np.random.default_rng(0), effort=0.25)
        return [
            tau(case, case.X),
            tau(case, distances, metric="precomputed"),
            kendall_score(case.times, order=path, cyclic=case.cyclic),
            tau(case, holed),
            tau(case, SimpleImputer().fit_transform(holed)),
        ]

    report(load_corpus(args.data), ["rows", "precomputed", "shortest path", "gaps", "mean imputer"], measure)


def counts(args):
    """|τ| on simulated 0/1 and count tables under each metric, and of the shortest path under Bray-Curtis."""
    names = ["auto", "hellinger", "braycurtis", "jaccard", "cosine"]

    def measure(case):
        distances = pairwise_distances(case.X, metric="braycurtis")
        path = shortest_path(distances, cyclic=False, rng=np.random.default_rng(0), effort=0.25)
        return [*(tau(case, case.X, metric=name) for name in names), kendall_score(case.times, order=path)]

    report([case for case in load_tables() if len(case.X) <= 100], [*names, "shortest path"], measure)


if __name__ == "__main__":
    tasks = {task.__name__: task for task in (photos, cost, tables, counts)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=tasks)
    parser.add_argument("--data", type=Path, default=DATA)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    tasks[arguments.task](arguments)

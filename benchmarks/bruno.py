"""Fit `Bruno` to Omniglot with its defaults, fine-tune it, and score both on characters that are new to them.

Each model and its figures are kept in the output folder, and the same command goes on from there.
"""

import argparse
import copy
import json
import math
import time
from pathlib import Path

import joblib
import numpy as np
import torch
from PIL import Image
from scipy.stats import multivariate_normal
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.metrics import pairwise_distances_argmin, roc_auc_score
from sklearn.model_selection import KFold

from skgmn import Bruno, BrunoClassifier
from skgmn._bruno.process import Summary
from skgmn.datasets import few_shot_episodes

SHAPE = (28, 28)
DRAWINGS = 20
TASKS = [(5, 1), (5, 5), (20, 1), (20, 5)]
N_QUERY = 5
N_GENUINE = 10  # drawings beside each intruder
N_RESAMPLES = 200  # for the interval of the AUROC
N_CHARACTERS = 8  # in the picture
N_GROUPS = 10  # of characters, among which samples are matched to their context


def load_split(folder, split):
    """Rows and labels, class by class. Each quarter turn is a new class."""
    with np.load(folder / "classes" / "omniglot.npz") as data:
        chosen = data["split"] == split
        images = data["X"][chosen][np.argsort(data["y"][chosen], kind="stable")].reshape(-1, *SHAPE)
    images = np.concatenate([np.rot90(images, turns, axes=(1, 2)) for turns in range(4)])
    return images.reshape(len(images), -1), np.arange(len(images)) // DRAWINGS


def fitted(objective, pretrained, max_iter, options):
    """A model and the core-minutes that its fit took, from the output folder if it is there."""
    path = options.out / f"{objective}.joblib"
    if not path.exists():
        X, y = load_split(options.data, 0)
        model = Bruno(
            image_shape=SHAPE,
            process=options.process,
            objective=objective,
            pretrained=pretrained,
            max_iter=max_iter,
            device=options.device,
            random_state=0,
        )
        start = time.process_time()
        model.fit(X, y)
        minutes = (time.process_time() - start) / 60
        joblib.dump((model.set_params(pretrained=None), minutes), path.with_suffix(".part"))
        path.with_suffix(".part").replace(path)
    return joblib.load(path)


def encode(bruno, X, generator=None):
    """Latents and log-determinants, a character at a time, with dequantisation noise from ``generator``.

    The flow runs in float32, which is several times faster than the estimator's float64.
    """
    front = bruno._model.front
    flow = copy.deepcopy(bruno._model.flow).float()
    for x in torch.tensor(X).split(DRAWINGS):
        noise = 0.5 if generator is None else torch.rand(x.shape, generator=generator)
        logits, _, log_det = front.encode(x.double(), noise)
        z, change = flow(logits.float())
        yield z.double(), log_det + change


def bits_per_dimension(bruno, X):
    """With no context, and within sets of a whole character.

    Pixels get uniform noise, which makes this a bound on the code length. `score` puts them at the
    middle of their grey level, where the density is higher.
    """
    process = bruno._model.process
    nats = np.zeros(2)
    for z, log_det in encode(bruno, X, torch.Generator().manual_seed(0)):
        nats -= [(process(z[:, None])[:, 0] + log_det).sum().item(), (process(z) + log_det).sum().item()]
    return list(nats / X.size / math.log(2))


def classify(process, z, y, support, query):
    classes, codes = np.unique(y[support], return_inverse=True)
    seen = Summary.empty(len(classes), z.shape[1]).add_rows_(z[support], torch.tensor(codes))
    return classes[process.predictive(seen).cross_log_prob(z[query]).argmax(1).numpy()]


def few_shot(process, z, y, n_way, n_shot, n_episodes):
    """Mean accuracy in percent, and its 95% interval. The latents ``z`` serve all episodes."""
    episodes = few_shot_episodes(
        y, n_way=n_way, n_shot=n_shot, n_query=N_QUERY, n_episodes=n_episodes, random_state=0
    )
    accuracies = [100 * np.mean(classify(process, z, y, *episode) == y[episode[1]]) for episode in episodes]
    return [np.mean(accuracies), 1.96 * np.std(accuracies, ddof=1) / math.sqrt(n_episodes)]


def intruder_auroc(bruno, z, n_sets):
    """The AUROC of each row's surprise given the rest of its set, over all sets, and its 95% interval."""
    rng = np.random.default_rng(0)
    process = bruno._model.process
    surprises = np.empty((n_sets, N_GENUINE + 1))
    for line in surprises:
        host, other = DRAWINGS * rng.choice(len(z) // DRAWINGS, 2, replace=False)
        rows = z[[*(host + rng.choice(DRAWINGS, N_GENUINE, replace=False)), other + rng.integers(DRAWINGS)]]
        each = Summary.of_each(rows)
        line[:] = (
            process(rows[:, None])[:, 0] - process.predictive(each.pooled() - each).log_prob(rows)
        ).numpy()
    truth = np.tile(np.arange(N_GENUINE + 1) == N_GENUINE, n_sets)
    resampled = [roc_auc_score(truth, rng.choice(surprises, n_sets).ravel()) for _ in range(N_RESAMPLES)]
    return [roc_auc_score(truth, surprises.ravel()), 1.96 * np.std(resampled)]


def evaluate(bruno, X, y, n_episodes):
    z = torch.cat([z for z, _ in encode(bruno, X)])
    process = bruno._model.process
    ((support, query),) = few_shot_episodes(y, n_query=N_QUERY, n_episodes=1, random_state=0)
    public = BrunoClassifier(pretrained=bruno).fit(X[support], y[support]).predict(X[query])
    np.testing.assert_array_equal(classify(process, z, y, support, query), public)
    return {
        "bits": bits_per_dimension(bruno, X[: len(X) // 4]),  # the upright characters
        "accuracy": [few_shot(process, z, y, *task, n_episodes) for task in TASKS],
        "auroc": intruder_auroc(bruno, z, n_episodes),
    }


def report(bruno, minutes, options):
    """Print a model's figures, and for a generative one draw samples."""
    path = options.out / f"{bruno.objective}_split{options.split}_episodes{options.episodes}.json"
    if not path.exists():
        X, y = load_split(options.data, options.split)
        result = evaluate(bruno, X, y, options.episodes)
        if bruno.objective == "generative":
            draw_samples(bruno, X, options.out / "samples.png")
            result["resemblance"] = resemblance(bruno, X)
        path.write_text(json.dumps(result))
    result = json.loads(path.read_text())
    print(f"{bruno.objective}: {bruno.n_iter_:,} steps in {minutes:.1f} core-minutes")
    for (n_way, n_shot), (mean, margin) in zip(TASKS, result["accuracy"], strict=True):
        print(f"  {n_way}-way {n_shot}-shot: {mean:.2f} ± {margin:.2f}")
    print("  bits alone: {:.3f}; in a set: {:.3f}".format(*result["bits"]))
    print("  AUROC of an intruder: {:.4f} ± {:.4f}".format(*result["auroc"]), flush=True)
    if "resemblance" in result:
        print(
            f"  {result['resemblance']:.0f}% of samples are nearest to their own of 20 characters", flush=True
        )


def draw_samples(bruno, X, path, n_shown=5, n_samples=10):
    """A line for each character: some of its drawings, a gap, and samples given all its drawings."""
    lines = []
    for character in np.random.default_rng(0).choice(len(X) // 4 // DRAWINGS, N_CHARACTERS, replace=False):
        context = X[character * DRAWINGS : (character + 1) * DRAWINGS]
        samples = bruno.sample(n_samples, context=context, random_state=int(character))
        gap = np.full((SHAPE[0], 6), 128)
        lines.append(np.hstack([*context[:n_shown].reshape(-1, *SHAPE), gap, *samples.reshape(-1, *SHAPE)]))
    Image.fromarray(255 - np.vstack(lines).astype(np.uint8)).save(path, optimize=True)


def resemblance(bruno, X, n_way=20, n_samples=5):
    """The percentage of samples nearer in pixels to their context's mean than to any other."""
    rng = np.random.default_rng(0)
    characters = X.reshape(-1, DRAWINGS, X.shape[1])
    hits = []
    for _ in range(N_GROUPS):
        group = rng.choice(characters, min(n_way, len(characters)), replace=False)
        for index, context in enumerate(group):
            samples = bruno.sample(n_samples, context=context, random_state=rng)
            hits.extend(pairwise_distances_argmin(samples, group.mean(1)) == index)
    return 100 * np.mean(hits)


def compare_tables():
    """Held-out log-likelihood per row, against one full-covariance Gaussian, over five folds."""
    print(
        "| table | Gaussian | gain without y | worst fold | gain with y | worst fold |\n" + "|---" * 6 + "|"
    )
    for load in (load_wine, load_breast_cancer):
        X, y = load(return_X_y=True)
        scores = []
        for fit, held in KFold(5, shuffle=True, random_state=0).split(X):
            scale = X[fit].std(0)
            gaussian = multivariate_normal(X[fit].mean(0) / scale, np.cov((X[fit] / scale).T))
            scores.append([gaussian.logpdf(X[held] / scale).mean() - np.log(scale).sum()])
            for labels in (None, y[fit]):
                scores[-1].append(Bruno(random_state=0).fit(X[fit], labels).score_samples(X[held]).mean())
        peer, *ours = np.transpose(scores)
        gains = " | ".join(f"{gain.mean():+.2f} | {gain.min():+.2f}" for gain in ours - peer)
        print(f"| `{load.__name__}` | {peer.mean():.2f} | {gains} |")


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--out", type=Path, default=Path("results/bruno"), help="checkpoints and pictures")
    parser.add_argument("--split", type=int, choices=(1, 2), default=2, help="1 to tune, 2 to report")
    parser.add_argument("--steps", type=int, help="generative steps, in place of the default")
    parser.add_argument("--tuning-steps", type=int, default=500, help="discriminative steps; 0 for none")
    parser.add_argument("--process", choices=["gaussian", "student"], default="gaussian")
    parser.add_argument("--episodes", type=int, default=1000)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--tables", action="store_true", help="score two small tables instead")
    options = parser.parse_args(arguments)
    if options.tables:
        compare_tables()
        return
    options.out.mkdir(parents=True, exist_ok=True)
    generative, minutes = fitted("generative", None, options.steps or "auto", options)
    report(generative, minutes, options)
    if options.tuning_steps:
        report(*fitted("discriminative", generative, options.tuning_steps, options), options)


if __name__ == "__main__":
    main()

"""Train `Bruno` on Omniglot within a budget, and score it on characters that it has not seen.

Training runs in rounds, each a `fit` that goes on from the last and is saved in the output folder.
With --generative it is one long run without fine-tuning, saved every few seconds.
Run the same command again to resume. With fewer --minutes than were spent, it only scores.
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

from bruno_generative import train_generative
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
N_PACE_STEPS = 20  # timed to plan a round, and thrown away

# Each round's objective, its peak rate, and the share of the budget that is spent when it ends.
ROUNDS = [
    ("generative", 2e-3, 0.015),
    ("generative", 2e-3, 0.07),
    ("generative", 2e-3, 0.27),
    ("discriminative", 2e-3, 0.28),
    ("discriminative", 2e-3, 0.79),
    ("discriminative", 7e-4, 1.0),
]


def load_split(folder, split, mirror=False):
    """Rows and labels, class by class. Each quarter turn is a new class, and so is each mirror image."""
    with np.load(folder / "classes" / "omniglot.npz") as data:
        chosen = data["split"] == split
        images = data["X"][chosen][np.argsort(data["y"][chosen], kind="stable")].reshape(-1, *SHAPE)
    images = np.concatenate([np.rot90(images, turns, axes=(1, 2)) for turns in range(4)])
    if mirror:
        images = np.concatenate([images, images[:, :, ::-1]])
    return images.reshape(len(images), -1), np.arange(len(images)) // DRAWINGS


def timed_fit(X, y, **params):
    """A fitted model, and the core-minutes that it took."""
    start = time.process_time()
    model = Bruno(image_shape=SHAPE, **params).fit(X, y)
    return model.set_params(pretrained=None), (time.process_time() - start) / 60


def train(options):
    """Run the rounds that have no checkpoint yet, and return all of them."""
    rounds = []
    X, y = load_split(options.data, 0, mirror=True)
    for index, (objective, rate, share) in enumerate(ROUNDS):
        path = options.out / f"round{index}.joblib"
        if not path.exists():
            last = rounds[-1] if rounds else {"model": None, "objective": None, "minutes": 0.0, "steps": 0}
            params = {"process": options.process, "device": options.device, "random_state": index}
            params |= {"objective": objective, "learning_rate": rate, "pretrained": last["model"]}
            if last["objective"] == objective:
                pace = last["pace"]
            else:
                few = slice(128 * DRAWINGS)
                pace = timed_fit(X[few], y[few], max_iter=N_PACE_STEPS, **params)[1] / N_PACE_STEPS
            steps = max(1, int((share * options.minutes - last["minutes"]) / pace))
            model, minutes = timed_fit(X, y, max_iter=steps, verbose=options.verbose, **params)
            record = {"model": model, "objective": objective, "pace": minutes / steps}
            record |= {"minutes": last["minutes"] + minutes, "steps": last["steps"] + model.n_iter_}
            joblib.dump(record, path.with_suffix(".part"))
            path.with_suffix(".part").replace(path)
            print(f"round {index}: {steps:,} {objective} steps in {minutes:.1f} core-minutes", flush=True)
        rounds.append(joblib.load(path))
    return rounds


def train_long(options):
    """The one round of the generative run."""
    X, _ = load_split(options.data, 0, mirror=True)
    characters, path = X.reshape(-1, DRAWINGS, X.shape[1]), options.out / "generative.pt"
    return [train_generative(characters, SHAPE, path, options.minutes, options.process)]


def encode(bruno, X, generator=None):
    """Latents and log-determinants, a character at a time, with dequantisation noise from ``generator``.

    The flow runs in float32, which is several times faster than the estimator's float64.
    """
    front, flow = bruno._model.front, copy.deepcopy(bruno._model.flow).float()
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
    process, nats = bruno._model.process, np.zeros(2)
    for z, log_det in encode(bruno, X, torch.Generator().manual_seed(0)):
        nats -= [(process(z[:, None])[:, 0] + log_det).sum().item(), (process(z) + log_det).sum().item()]
    return list(nats / X.size / math.log(2))


def few_shot(bruno, X, z, y, n_way, n_shot, n_episodes):
    """Mean accuracy in percent, and its 95% interval.

    Latents are computed once for all episodes. The first is run through `BrunoClassifier` too.
    """
    episodes = few_shot_episodes(
        y, n_way=n_way, n_shot=n_shot, n_query=N_QUERY, n_episodes=n_episodes, random_state=0
    )
    accuracies = []
    for support, query in episodes:
        classes, codes = np.unique(y[support], return_inverse=True)
        seen = Summary.empty(n_way, z.shape[1]).add_rows_(z[support], torch.tensor(codes))
        predicted = classes[bruno._model.process.predictive(seen).cross_log_prob(z[query]).argmax(1).numpy()]
        if not accuracies:
            classifier = BrunoClassifier(pretrained=bruno).fit(X[support], y[support])
            np.testing.assert_array_equal(predicted, classifier.predict(X[query]))
        accuracies.append(100 * np.mean(predicted == y[query]))
    return [np.mean(accuracies), 1.96 * np.std(accuracies, ddof=1) / math.sqrt(n_episodes)]


def intruder_auroc(bruno, z, n_sets):
    """The AUROC of each row's surprise given the rest of its set, over all sets, and its 95% interval."""
    rng, process = np.random.default_rng(0), bruno._model.process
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


def evaluate(record, X, y, n_episodes):
    bruno = record["model"]
    z = torch.cat([z for z, _ in encode(bruno, X)])
    return {
        **{name: record[name] for name in ("objective", "minutes", "steps")},
        "bits": bits_per_dimension(bruno, X[: len(X) // 4]),  # the upright characters
        "accuracy": [few_shot(bruno, X, z, y, *task, n_episodes) for task in TASKS],
        "auroc": intruder_auroc(bruno, z, n_episodes),
    }


def report(title, rounds, indices, split, options):
    """Print a table with a line for each of these rounds."""
    X, y = load_split(options.data, split)
    tasks = " | ".join(f"{n_way}-way {n_shot}-shot" for n_way, n_shot in TASKS)
    print(f"\n{title}\n\n| objective | core-minutes | steps | bits alone | bits in a set | {tasks} | AUROC |")
    print("|---" * (6 + len(TASKS)) + "|")
    for index in indices:
        path = options.out / f"steps{rounds[index]['steps']}_split{split}_episodes{options.episodes}.json"
        if not path.exists():
            path.write_text(json.dumps(evaluate(rounds[index], X, y, options.episodes)))
        result = json.loads(path.read_text())
        cells = [result["objective"], f"{result['minutes']:.1f}", f"{result['steps']:,}"]
        cells += [f"{bits:.3f}" for bits in result["bits"]]
        cells += [f"{mean:.2f} ± {margin:.2f}" for mean, margin in result["accuracy"]]
        print("|", " | ".join(cells), "| {:.4f} ± {:.4f} |".format(*result["auroc"]), flush=True)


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
    rng, characters = np.random.default_rng(0), X.reshape(-1, DRAWINGS, X.shape[1])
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
    parser.add_argument("--minutes", type=float, default=180, help="training time, summed over the cores")
    parser.add_argument("--process", choices=["gaussian", "student"], default="gaussian")
    parser.add_argument("--episodes", type=int, default=2000)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--generative", action="store_true", help="spend it all on the likelihood, on a CPU")
    parser.add_argument("--tables", action="store_true", help="score two small tables instead")
    parser.add_argument("--verbose", action="store_true")
    options = parser.parse_args(arguments)
    if options.tables:
        compare_tables()
        return
    options.out.mkdir(parents=True, exist_ok=True)

    rounds = train_long(options) if options.generative else train(options)
    final = {record["objective"]: index for index, record in enumerate(rounds)}
    report("Test characters", rounds, final.values(), 2, options)
    X, _ = load_split(options.data, 2)
    for objective, index in final.items():
        draw_samples(rounds[index]["model"], X, options.out / f"samples_{objective}.png")
        share = resemblance(rounds[index]["model"], X)
        print(f"{objective}: {share:.0f}% of samples are nearest to their own of 20 characters")
    report("Learning curve, on the validation characters", rounds, range(len(rounds)), 1, options)


if __name__ == "__main__":
    main()

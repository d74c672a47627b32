"""Few-shot accuracy, calibration and speed of GMNClassifier, beside its peers on the same episodes.

python benchmarks/few_shot.py {features,paper,strangers,grocery,pixels,omniglot,digits} [--split 1]
"""

import argparse
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from scipy.special import softmax
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import kneighbors_graph
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, normalize
from sklearn.semi_supervised import LabelSpreading

from skgmn import GMNClassifier, ImageEncoder
from skgmn._fewshot.calibration import calibrate
from skgmn.datasets import few_shot_episodes

N_QUERIES = 500
BINS = 15
KMEANS_SHARPNESS = 20
KMEANS_ROUNDS = 10


def class_means(rows, labels):
    return np.array([rows[labels == label].mean(axis=0) for label in np.unique(labels)])


def cosine(support, labels, queries):
    """Cosine to the class mean, which at one shot is the nearest neighbour."""
    return normalize(queries) @ normalize(class_means(normalize(support), labels)).T


def simple_shot(centre, support, labels, queries):
    return cosine(support - centre, labels, queries - centre)


def logistic(support, labels, queries):
    return LogisticRegression().fit(support, labels).predict_proba(queries)


def soft_kmeans(centre, support, labels, queries):
    """Spherical soft k-means from the support rows, after SimpleShot's centring."""
    support = normalize(support - centre)
    queries = normalize(queries - centre)
    means = totals = class_means(support, labels) * len(labels) / len(np.unique(labels))
    for _ in range(KMEANS_ROUNDS):
        members = softmax(KMEANS_SHARPNESS * queries @ normalize(means).T, axis=1)
        means = totals + members.T @ queries
    return queries @ normalize(means).T


def gmn(base, support, labels, queries, **params):
    return (
        GMNClassifier(pretrained=base, random_state=0, **params).fit(support, labels).predict_proba(queries)
    )


def uneven_episodes(y, n_episodes, shares):
    """One-shot episodes whose queries are split among five classes by ``shares(rng)``."""
    rng = np.random.default_rng(0)
    spare = np.unique(y, return_counts=True)[1].min() - 1
    for support, pool in few_shot_episodes(y, n_query=spare, n_episodes=n_episodes, random_state=0):
        counts = rng.multinomial(N_QUERIES, shares(rng))
        chosen = [pool[y[pool] == label][:count] for label, count in zip(y[support], counts, strict=True)]
        yield support, rng.permutation(np.concatenate(chosen))


def score(methods, X, y, episodes):
    """For each method and episode: accuracy, seconds, queries, and confidence less accuracy by bin."""
    results = np.empty((len(methods), len(episodes), 3 + BINS))
    for j, (support, queries) in enumerate(episodes):
        task = (X[support], y[support], X[queries])
        known = np.isin(y[queries], y[support])
        truth = np.searchsorted(np.unique(y[support]), y[queries][known])
        for i, method in enumerate(methods.values()):
            began = time.perf_counter()
            scores = method(*task)[known]
            seconds = time.perf_counter() - began
            right = scores.argmax(axis=1) == truth
            confidence = scores.max(axis=1)
            gaps = np.bincount((confidence * BINS).astype(int).clip(0, BINS - 1), confidence - right, BINS)
            results[i, j] = right.mean(), seconds, len(right), *gaps
    return results


def report(title, methods, X, y, episodes, n_jobs):
    episodes = list(episodes)
    parts = [part for job in range(n_jobs) if (part := episodes[job::n_jobs])]
    results = np.hstack(Parallel(n_jobs)(delayed(score)(methods, X, y, part) for part in parts))
    seconds = dict(zip(methods, np.median(results[..., 1], axis=1), strict=True))
    lines = [f"\n{title}, {len(episodes)} episodes"]
    for name, result in zip(methods, results, strict=True):
        accuracy = 100 * result[:, 0]
        line = f"  {name:28} {accuracy.mean():6.2f} ± {1.96 * accuracy.std() / len(accuracy) ** 0.5:.2f}"
        if name.startswith(("GMN", "logistic")):  # the others give no probabilities
            line += f"   ECE {np.abs(result[:, 3:].sum(axis=0)).sum() / result[:, 2].sum():.3f}"
        if name.startswith("GMN") and "logistic regression" in seconds:
            line += f"   {seconds[name] / seconds['logistic regression']:.1f} × its time"
        if name.startswith("GMN") and "logistic regression" in methods:
            gain = accuracy - 100 * results[list(methods).index("logistic regression"), :, 0]
            line += f"   gain {gain.mean():+.2f} ± {1.96 * gain.std() / len(gain) ** 0.5:.2f}"
        lines.append(line)
    print(*lines, sep="\n", flush=True)


def inductive_methods(base, centre):
    return {
        "cosine": cosine,
        "SimpleShot": partial(simple_shot, centre),
        "logistic regression": logistic,
        "GMN": partial(gmn, base, device="cpu"),
    }


def load_features(args):
    with np.load(args.data / "classes" / "miniimagenet_conv4.npz") as file:
        X, y, split = file["X"] * file["scale"], file["y"], file["split"]
    return X[split == 0], y[split == 0], X[split == args.split], y[split == args.split]


def features(args):
    """The default method on Conv-4 features of miniImageNet."""
    X_base, y_base, X, y = load_features(args)
    base = GMNClassifier(random_state=args.seed, device="cpu").fit(X_base, y_base)
    centre = X_base.mean(axis=0)
    episodes = partial(few_shot_episodes, y, n_query=N_QUERIES // 5, random_state=0)
    methods = inductive_methods(base, centre)
    if not args.logistic:
        del methods["logistic regression"]
    for n_shot in (1, 5):
        report(f"{n_shot}-shot", methods, X, y, episodes(n_shot=n_shot, n_episodes=args.episodes), args.jobs)
    methods["soft k-means"] = partial(soft_kmeans, centre)
    methods["GMN, transductive"] = partial(gmn, base, transductive=True, device="cpu")
    n = args.transductive_episodes
    for title, drawn in {
        "balanced": episodes(n_episodes=n),
        "Dirichlet(2) shares": uneven_episodes(y, n, lambda rng: rng.dirichlet([2] * 5)),
        "all queries of one class": uneven_episodes(y, n, lambda rng: np.eye(5)[0]),
    }.items():
        report(f"1-shot, {title}", methods, X, y, drawn, args.jobs)


def paper(args):
    """The paper's method on the same features, without and with fine-tuning."""
    X_base, y_base, X, y = load_features(args)
    base = GMNClassifier(method="paper", max_iter=args.max_iter, random_state=args.seed).fit(X_base, y_base)
    print(f"trained for {base.n_iter_} episodes", flush=True)
    report_paper(base, X, y, args)


def report_paper(base, X, y, args):
    episodes = few_shot_episodes(y, n_query=N_QUERIES // 5, n_episodes=args.episodes, random_state=0)
    methods = {"cosine": cosine, "GMN, paper": partial(gmn, base, device="cpu")}
    report("1-shot", methods, X, y, episodes, args.jobs)
    methods["GMN, paper, fine-tuned"] = partial(gmn, base, transductive=True)
    report("1-shot", methods, X, y, episodes[: args.tuned_episodes], 1)


def strangers(args):
    """Rows of five known classes against as many of the others, and against uniform noise."""
    X_base, y_base, X, y = load_features(args)
    base = GMNClassifier(random_state=args.seed, device="cpu").fit(X_base, y_base)
    report_strangers(base, X_base.mean(axis=0), X, y, args)


def report_strangers(base, centre, X, y, args):
    rng = np.random.default_rng(0)
    found = {}
    for support, known in few_shot_episodes(y, n_shot=5, n_episodes=args.episodes, random_state=0):
        others = rng.choice(np.flatnonzero(~np.isin(y, y[support])), len(known), replace=False)
        task, is_known = (
            (X[support], y[support], X[np.r_[known, others]]),
            np.repeat([True, False], len(known)),
        )
        model = GMNClassifier(pretrained=base, reject=0.1, device="cpu").fit(*task[:2])
        rejected = model.predict(np.r_[task[2], X.max() * rng.random((10, X.shape[1]))]) == -1
        for name, value in {
            "AUROC of cosine": roc_auc_score(is_known, cosine(*task).max(axis=1)),
            "AUROC of SimpleShot": roc_auc_score(is_known, simple_shot(centre, *task).max(axis=1)),
            "AUROC of GMN": roc_auc_score(is_known, model.score_samples(task[2])),
            "known rows rejected": rejected[: len(known)].mean(),
            "strangers rejected": rejected[len(known) : -10].mean(),
            "noise rejected": rejected[-10:].mean(),
        }.items():
            found.setdefault(name, []).append(value)
    for name, values in found.items():
        print(f"  {name:28} {np.mean(values):.3f} ± {1.96 * np.std(values) / len(values) ** 0.5:.3f}")


def photo_episodes(y, n_episodes, n_shot, sizes):
    """20-way episodes. ``sizes(rng)`` counts the queries of each class, and those past 20 are strangers."""
    rng = np.random.default_rng(0)
    for _ in range(n_episodes):
        counts = sizes(rng)
        classes = rng.choice(np.unique(y), len(counts), replace=False)
        groups = [rng.permutation(np.flatnonzero(y == label)) for label in classes]
        support = np.concatenate([rows[:n_shot] for rows in groups[:20]])
        queries = [rows[n_shot : n_shot + count] for rows, count in zip(groups, counts, strict=True)]
        yield support, np.concatenate(queries)


def spreading(support, labels, queries):
    """Label spreading on eight neighbours, with links in both directions."""

    def links(rows, _):
        nearest = kneighbors_graph(rows, 8).toarray()
        return nearest + nearest.T

    codes = np.r_[np.unique(labels, return_inverse=True)[1], np.full(len(queries), -1)]
    model = LabelSpreading(kernel=links, alpha=0.9, max_iter=200)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes")
        model.fit(normalize(np.r_[support, queries]), codes)
    return model.label_distributions_[len(labels) :]


def grocery(args):
    """DINOv2 features of phone photos, with no base classes, as the command has them."""
    with np.load(args.data / "classes" / "grocery_dinov2.npz") as file:
        chosen = file["split"] == args.split
        X = file["X"][chosen].astype(np.float32)
        y = file["y"][chosen]
    methods = {
        "logistic regression": logistic,
        "label spreading": spreading,
        "GMN, transductive": partial(gmn, None, transductive=True),
    }
    for title, n_shot, sizes in [
        ("1 to 24 photos to a class", 1, lambda rng: rng.integers(1, 25, 20)),
        ("the same, and 10 classes of strangers", 1, lambda rng: rng.integers(1, 25, 30)),
        ("24 photos of one class", 1, lambda rng: [24] + [0] * 19),
        ("one photo to a class", 1, lambda rng: [1] * 20),
        ("1 to 20 photos to a class", 5, lambda rng: rng.integers(1, 21, 20)),
    ]:
        episodes = photo_episodes(y, args.episodes, n_shot, sizes)
        report(f"20-way {n_shot}-shot, {title}", methods, X, y, episodes, args.jobs)


def calibrated(support, labels, queries):
    model = GMNClassifier(transductive=True, random_state=0).fit(support, labels)
    calibrate(model, support, labels, queries)
    return model.predict_proba(queries)


def pixels(args):
    """MNIST's test digits as pixels, with no base classes, before and after the command's calibration."""
    with np.load(args.data / "classes" / "mnist.npz") as file:
        chosen = file["split"] == args.split - 1
        X = file["X"][chosen].reshape(chosen.sum(), -1) / 255
        y = file["y"][chosen]
    methods = {"GMN, transductive": partial(gmn, None, transductive=True), "GMN, calibrated": calibrated}
    episodes = few_shot_episodes(y, n_way=10, n_shot=3, n_episodes=args.episodes, random_state=0)
    report("10-way 3-shot", methods, X, y, episodes, args.jobs)


def omniglot(args):
    """From pixels: Conv-4, then the classifier. Each quarter turn of a character is a class."""
    with np.load(args.data / "classes" / "omniglot.npz") as file:
        images, labels, split = file["X"].reshape(-1, 28, 28), file["y"], file["split"]

    def turned(which):
        kept = split == which
        turns = [np.rot90(images[kept], turn, axes=(1, 2)) for turn in range(4)]
        return np.concatenate(turns), np.concatenate([4 * labels[kept] + turn for turn in range(4)])

    (base_images, y_base), (new_images, y) = turned(0), turned(args.split)
    encoder = ImageEncoder(model="conv4", max_iter=args.max_iter, random_state=args.seed)
    X_base, X = encoder.fit_transform(base_images, y_base), encoder.transform(new_images)
    base = GMNClassifier(random_state=args.seed, device="cpu").fit(X_base, y_base)
    methods = inductive_methods(base, X_base.mean(axis=0))
    for n_way, n_shot in ((5, 1), (5, 5), (20, 1), (20, 5)):
        episodes = few_shot_episodes(y, n_way=n_way, n_shot=n_shot, n_episodes=args.episodes, random_state=0)
        report(f"{n_way}-way {n_shot}-shot", methods, X, y, episodes, args.jobs)


def digits(args):
    """As an ordinary classifier, in 5-fold shuffled cross-validation."""
    X, y = load_digits(return_X_y=True)
    for name, model in {
        "logistic regression": make_pipeline(StandardScaler(), LogisticRegression()),
        "GMN": GMNClassifier(random_state=args.seed),
    }.items():
        accuracy = cross_val_score(model, X, y, cv=KFold(5, shuffle=True, random_state=0)).mean()
        print(f"{name:28} {100 * accuracy:.2f}")


if __name__ == "__main__":
    tasks = {task.__name__: task for task in (features, paper, strangers, grocery, pixels, omniglot, digits)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=tasks, nargs="?", default="features")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--split", type=int, choices=(1, 2), default=2, help="1 to tune, 2 to report")
    parser.add_argument("--episodes", type=int, default=1000)
    parser.add_argument("--transductive-episodes", type=int, default=400)
    parser.add_argument("--tuned-episodes", type=int, default=200, help="for the paper's fine-tuning")
    parser.add_argument("--max-iter", type=int, help="shorten the training of the paper's network or Conv-4")
    parser.add_argument("--logistic", action="store_true", help="add logistic regression to features")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()
    arguments.max_iter = arguments.max_iter or "auto"
    tasks[arguments.task](arguments)

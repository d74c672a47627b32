"""Ordering sequences that were left out of training, beside a shortest path and nearest neighbour.

python benchmarks/sequences.py [--data FOLDER] [--sets NAME ...] [--columns NAME ...] [--jobs N]
"""

import argparse
import time
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from scipy.spatial.distance import cdist
from sklearn import config_context
from sklearn.model_selection import GridSearchCV, GroupKFold

from skgmn import GenerativeMarkovOrderer
from skgmn._search.greedy import greedy_order
from skgmn._search.symmetric import shortest_path
from skgmn.datasets import make_moving_digits
from skgmn.metrics import kendall_score, kendall_scorer
from suite import DATA, load_sequences

SPEEDS = {"moving_digits": 0.1, "moving_digits_fast": 0.128}
SETS = ("pen_digit2", "pen_fda_script", "mocap_bandai_raise_up_both_hands", "mocap_bandai_run", *SPEEDS)
MOVING_SEQUENCES = 500


def load(name, data, seed=0):
    """Shuffled (X, times, sequences) for the first 70% of the sequences, and for the rest."""
    if name in SPEEDS:
        digits = np.load(data / "classes" / "mnist.npz")["X"].reshape(-1, 28, 28)
        clips = make_moving_digits(MOVING_SEQUENCES, speed=SPEEDS[name], digits=digits, random_state=0)
        X, times, sequences = clips.data, clips.times, clips.sequences
    else:
        cases = load_sequences(name, "motion", data)
        X, times = np.concatenate([c.X for c in cases]), np.concatenate([c.times for c in cases])
        sequences = np.repeat(np.arange(len(cases)), [len(c.X) for c in cases])
    rows = np.random.default_rng(seed).permutation(len(X))
    training = sequences[rows] < round(0.7 * (sequences.max() + 1))
    return [(X[part], times[part], sequences[part]) for part in (rows[training], rows[~training])]


def signed_taus(times, order, sequences):
    """Kendall's τ of each sequence, with its sign."""
    place = np.argsort(order)
    masks = (sequences == label for label in np.unique(sequences))
    return np.array([kendall_score(times[mask], position=place[mask], signed=True) for mask in masks])


def by_distance(search):
    def run(train, test, options):
        X, _, sequences = test
        members = [np.flatnonzero(sequences == label) for label in np.unique(sequences)]
        return np.concatenate([rows[search(cdist(X[rows], X[rows]))] for rows in members])

    return run


def alone(train, test, options):
    """The control: the default on each test sequence by itself, with no training."""
    X, _, sequences = test
    model = GenerativeMarkovOrderer(random_state=options.seed, device=options.device)
    members = [np.flatnonzero(sequences == label) for label in np.unique(sequences)]
    return np.concatenate([rows[model.fit(X[rows]).order_] for rows in members])


def trained(timed, **parameters):
    def run(train, test, options):
        model = GenerativeMarkovOrderer(random_state=options.seed, device=options.device, **parameters)
        if model.method == "paper":
            model.set_params(batch_overlap=0, batch_steps=10, max_iter=options.episodes)
        model.fit(train[0], sequences=train[2], times=train[1] if timed else None)
        return model.transform(test[0], sequences=test[2])

    return run


COLUMNS = {
    "nearest": by_distance(greedy_order),
    "shortest": by_distance(lambda costs: shortest_path(costs, cyclic=False, rng=np.random.default_rng(0))),
    "alone": alone,
    "paper": trained(False, method="paper"),
    "untimed": trained(False),
    "timed": trained(True),
}


def cell(name, column, options):
    """Mean τ; the share of sequences that run the commoner way, or for timed training the signed τ."""
    train, test = load(name, options.data, options.seed)
    began = time.perf_counter()
    taus = signed_taus(test[1], COLUMNS[column](train, test, options), test[2])
    text = f"{np.abs(taus).mean():.3f}"
    if column == "untimed":
        text += (
            f" ({max((taus > 0).mean(), (taus < 0).mean()):.0%} one way; {time.perf_counter() - began:.0f} s)"
        )
    if column == "timed":
        text += f" ({taus.mean():.3f} signed; {time.perf_counter() - began:.0f} s)"
    return text


def walks(options):
    """How often one step of a walk lands on the true next row."""
    train, (X, times, sequences) = load("mocap_bandai_run", options.data, options.seed)
    model = GenerativeMarkovOrderer(random_state=options.seed, device=options.device)
    model.fit(train[0], sequences=train[2], times=train[1])
    hits = []
    for label in np.unique(sequences):
        rows = X[sequences == label][np.argsort(times[sequences == label])]
        nearest = cdist(rows, rows).argsort(axis=1)[:, 1]
        hits += [(model.walk(rows, i, 1)[0] == i + 1, nearest[i] == i + 1) for i in range(len(rows) - 1)]
    return "First step is the true next row: walk {:.1%}, nearest neighbour {:.1%}".format(
        *np.mean(hits, axis=0)
    )


def grid(options):
    """Whether the model size with the best score also orders well."""
    (X, times, sequences), _ = load("mocap_bandai_run", options.data, options.seed)
    search = GridSearchCV(
        GenerativeMarkovOrderer(method="path", random_state=options.seed, device=options.device),
        {"n_components": [2, 8, 30], "hidden_layer_sizes": [(8,), (128, 128)]},
        scoring={"score": _OwnScore(), "tau": kendall_scorer},
        cv=GroupKFold(2),
        refit=False,
    )
    with config_context(enable_metadata_routing=True):
        results = search.fit(X, times, groups=sequences, sequences=sequences).cv_results_
    picked, taus = results["mean_test_score"].argmax(), results["mean_test_tau"]
    return (
        f"score picks {results['params'][picked]} with τ {taus[picked]:.3f}; "
        f"the grid runs from {taus.min():.3f} to {taus.max():.3f}"
    )


class _OwnScore:
    """The estimator's own score, in a form that can stand beside another scorer."""

    get_metadata_routing = kendall_scorer.get_metadata_routing

    def __call__(self, estimator, X, y, sequences):
        return estimator.score(X, sequences=sequences)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--sets", nargs="*", default=SETS, choices=SETS)
    parser.add_argument("--columns", nargs="*", default=list(COLUMNS), choices=list(COLUMNS))
    parser.add_argument("--extras", nargs="*", default=["walks", "grid"], choices=["walks", "grid"])
    parser.add_argument("--episodes", type=int, default=600, help="for method='paper'")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    tasks = [delayed(cell)(name, column, options) for name in options.sets for column in options.columns]
    tasks += [delayed({"walks": walks, "grid": grid}[extra])(options) for extra in options.extras]
    results = Parallel(options.jobs, return_as="generator")(tasks)
    print("| set |", " | ".join(options.columns), "|\n|---|" + "---|" * len(options.columns))
    for name in options.sets:
        print(f"| {name} |", " | ".join(next(results) for _ in options.columns), "|", flush=True)
    print("", *results, sep="\n")


if __name__ == "__main__":
    main()

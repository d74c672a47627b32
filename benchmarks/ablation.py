"""What each rule or stage of the orderer adds: the change in |Kendall's tau| when it is switched off.

    python benchmarks/ablation.py [STAGE ...] [--data FOLDER] [--jobs N]

Rules are kept or deleted by these figures, so only the tuning sets, their excerpts and simulations are used.
The stage "choice" tells paths from snapshots among several sequences, and scores the share chosen rightly.
"""

import argparse
import ast
import contextlib
import dataclasses
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import simulate
import skgmn
import suite
from skgmn._common.settings import Run, Settings
from skgmn._data.hints import check_hints
from skgmn._data.table import Dataset, Scaling
from skgmn._ordering.meta import selection
from skgmn._ordering.methods.curve import fitting as curve_fitting
from skgmn._ordering.methods.curve import tuning as curve_tuning
from skgmn._ordering.methods.curve import vote
from skgmn._ordering.methods.path import ranking
from skgmn._ordering.methods.path import tuning as path_tuning
from skgmn._ordering.methods.path.chain import rank_each
from skgmn.datasets import make_moving_digits
from skgmn.metrics import kendall_score


def tuned(module, **fields):
    return lambda: mock.patch.dict(vars(module.TUNING), fields)


def replaced(module, **names):
    return lambda: mock.patch.multiple(module, **names)


def dataset(X, sequences=None):
    table = Scaling.fit(X, rescale=True).apply(X, np.float32)
    return Dataset.of(table, check_hints(len(X), sequences=sequences))


def real_problems(folder, families, n_excerpts):
    for case in suite.load_corpus(folder):
        if case.variant == "tuned" and case.family in families:
            yield from [("real", case)] * (len(case.X) <= 400)
            yield from (("real", suite.excerpt(case, seed)) for seed in range(n_excerpts))


def simulated_problems(**counts):
    return [("simulated", simulate.KINDS[kind](seed)) for kind, n in counts.items() for seed in range(n)]


class Curve:
    rules = {  # noqa: RUF012
        "winding starts": tuned(curve_tuning, stops=()),
        "loops as starts": replaced(vote, loop_orders=lambda *_: []),
        "routes as starts": tuned(curve_tuning, whitenings=()),
        "whitened neighbours": tuned(curve_tuning, whitening=0.0),
        "the evidence's vote": tuned(curve_tuning, gain_vote=0.0),
        "the neighbours' vote": tuned(curve_tuning, stretch_vote=0.0),
        "the columns' vote": tuned(curve_tuning, column_vote=0.0),
        "the vote of an even series": tuned(curve_tuning, few_vote=1.0, series_vote=0.0),
        "weights on rare columns": tuned(curve_tuning, rarity_power=0.0),
    }

    @staticmethod
    def problems(folder):
        return [*real_problems(folder, ["noisy"], 1), *simulated_problems(snapshots=30, shapes=27, plane=9)]

    @staticmethod
    def prepare(case):
        return case, dataset(case.X)

    @staticmethod
    def score(case, data):
        curve = curve_fitting.fit_curve(data.table, data.hints, Settings(case.cyclic, "student", 0)).curve
        return kendall_score(case.times, position=curve.project(data.table)[data.owner], cyclic=case.cyclic)


class Path_(Curve):
    rules = {  # noqa: RUF012
        "all costs but the Euclidean": tuned(path_tuning, n_costs=1),
        "partial correlations as costs": tuned(path_tuning, n_costs=3),
        "the second of those": tuned(path_tuning, n_costs=4),
        "partial correlations in the loss": tuned(path_tuning, affinity_weight=0.0),
        "annealing": tuned(path_tuning, rounds=0),
        "all but its first round": tuned(path_tuning, rounds=1),
        "two of the five momenta": tuned(path_tuning, momenta=(0.0, 0.6, 0.9)),
        "switching columns": replaced(ranking, switching_columns=lambda *_: np.zeros(1, bool)),
    }

    @staticmethod
    def problems(folder):
        real = [(origin, case) for origin, case in real_problems(folder, ["frames", "motion"], 1)]
        return [*real, *simulated_problems(motion=24, crossing=12)]

    @staticmethod
    def score(case, data):
        found = ranking.rank_orders(data.table, data.hints, Settings(case.cyclic, "student", 0), Run())
        return kendall_score(case.times, order=data.expand(found.ranked[:1]), cyclic=case.cyclic)


@dataclasses.dataclass
class Several:
    name: str
    X: np.ndarray
    sequences: np.ndarray
    is_path: bool


class Choice:
    rules = {  # noqa: RUF012
        "the rules for short sequences": replaced(selection, CLIP=0),
        "their count of recessions": replaced(selection, RECEDES_BY_CHANCE=1.0),
        "the odds of keeping apart": replaced(selection, APART=0.0),
    }

    @staticmethod
    def problems(folder):
        """Paths cut into stretches, real groups of paths, and snapshots dealt out to sequences."""
        rng = np.random.default_rng(0)
        digits = make_moving_digits(12, n_frames=48, random_state=0)
        for step in (1, 3, 8):
            yield "simulated", Several("digits", digits.data[::step], digits.sequences[::step], True)
        for name in ("pen_digit2", "pen_fda_script", "mocap_bandai_run"):
            cases = suite.load_sequences(name, "motion", folder)[:12]
            for length in (5, 8, 20, 60):
                parts = [case.X[:: max(1, len(case.X) // length)] for case in cases]
                labels = np.repeat(range(len(parts)), list(map(len, parts)))
                yield "real", Several(name, np.concatenate(parts), labels, True)
        sources = [
            *real_problems(folder, ["frames", "motion", "noisy"], 0),
            *simulated_problems(motion=15, snapshots=25),
        ]
        for number, (origin, case) in enumerate(sources):
            length = (5, 10, 25, 70)[number % 4]
            n = min(len(case.X), 12 * length, 210)
            labels = np.arange(n) // min(length, n // 2)
            if case.family in ("noisy", "tables"):
                yield origin, Several(case.name, rng.permutation(case.X)[:n], labels, False)
            else:
                yield origin, Several(case.name, case.X[:n], labels, True)

    @staticmethod
    def prepare(problem):
        data = dataset(problem.X, problem.sequences)
        return problem, data, rank_each(data, Settings(False, "student", 0), Run(), many=True)

    @staticmethod
    def score(problem, data, paths):
        return float((selection.pooled_odds(data.table, data.hints.sequences, paths) > 0) == problem.is_path)


STAGES = {"curve": Curve, "path": Path_, "choice": Choice}


def measure(name, origin, problem):
    stage = STAGES[name]
    prepared = stage.prepare(problem)
    scores = {}
    for rule, switch_off in {"all rules": contextlib.nullcontext, **stage.rules}.items():
        with switch_off(), warnings.catch_warnings(action="ignore"):
            scores[rule] = stage.score(*prepared)
    return {"origin": origin} | scores


def report(name, runs):
    scores = runs.set_index("origin")
    whole = scores.pop("all rules")
    losses = scores.sub(whole.to_numpy(), axis=0)
    table = losses.groupby("origin").mean().T
    table["all"] = losses.mean()
    table["standard error"] = losses.sem()
    table["worse by 0.1"] = (losses < -0.1).sum()
    table["better by 0.1"] = (losses > 0.1).sum()
    title = f"{name}: {whole.mean():.3f} on {runs.origin.value_counts().to_dict()}"
    suite.show(title, ["without", *table], table.itertuples())


def count_numbers(package):
    """The fields of tuning objects, and the other named constants that hold numbers."""
    fields = constants = 0
    for file in package.rglob("*.py"):
        for node in ast.parse(file.read_text()).body:
            if isinstance(node, ast.ClassDef) and node.name.endswith("Tuning"):
                fields += sum(isinstance(line, ast.AnnAssign) for line in node.body)
            elif isinstance(node, ast.Assign) and not isinstance(node.value, ast.Dict):
                values = [leaf.value for leaf in ast.walk(node.value) if isinstance(leaf, ast.Constant)]
                names = [leaf.id for leaf in ast.walk(node.targets[0]) if isinstance(leaf, ast.Name)]
                if values and all(type(value) in (int, float) for value in values):
                    constants += sum(name.isupper() for name in names)
    return fields, constants


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("stages", nargs="*", default=STAGES, help=", ".join(STAGES))
    parser.add_argument("--data", type=Path, default=suite.DATA)
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    for name in options.stages:
        tasks = [delayed(measure)(name, *problem) for problem in STAGES[name].problems(options.data)]
        report(name, pd.DataFrame(Parallel(options.jobs)(tasks)))
    print("\n{} tuning fields and {} constants".format(*count_numbers(Path(skgmn.__file__).parent)))


if __name__ == "__main__":
    main()

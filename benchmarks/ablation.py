"""What each stage of the default adds on the suite, as mean |Kendall's tau|.

python benchmarks/ablation.py [--data FOLDER] [--shuffles N] [--jobs N]
"""

import argparse
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

import suite
from skgmn import GenerativeMarkovOrderer
from skgmn._common.settings import Run, Settings
from skgmn._data.hints import Hints
from skgmn._data.table import Batch, Scaling
from skgmn._ordering.path import steering
from skgmn._ordering.path.chain import PathChain, survey_all
from skgmn._ordering.path.linear import Judge
from skgmn._transition.evaluation import Reader
from skgmn.metrics import kendall_score


def stages(case, seed):
    case = suite.shuffled(case, seed)
    settings = Settings(case.cyclic, "student", seed)
    batch = Batch.of(case.X, Scaling.fit(case.X, rescale=True), Hints.none(len(case.X)))
    (survey,) = survey_all(batch, settings, Run())
    judge, fit = Judge(survey.cloud, survey.hints), PathChain.fit(batch, settings, Run(), [survey])
    orders = {
        "the shortest Euclidean path": survey.proposals[0],
        "+ whitening by its steps": survey.proposals[1],
        "+ four more costs, chosen by momentum": min(
            survey.proposals, key=lambda order: judge.fit(order).loss
        ),
        "+ annealing": survey.ranked[0],
        "+ the network chooses among near ties": fit.ordered[0].order,
    }
    orders = {name: batch.expand([order]) for name, order in orders.items()}
    model = GenerativeMarkovOrderer(cyclic=case.cyclic, device="cpu", random_state=seed)
    orders["+ the curve for snapshots: the default"] = model.fit_transform(case.X)
    steered = steering.search(Reader(fit.chain.transition, batch.table), survey)
    orders["not used: the network steers one sequence's path"] = batch.expand([steered])
    return {
        name: kendall_score(case.times, order=order, cyclic=case.cyclic) for name, order in orders.items()
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=suite.DATA)
    parser.add_argument("--shuffles", type=int, default=3)
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    runs = [(case, seed) for case in suite.load_suite(options.data) for seed in range(options.shuffles)]
    results = Parallel(options.jobs)(delayed(stages)(*run) for run in runs)
    families = np.array([case.family for case, _ in runs])
    print("| stage |", " | ".join(suite.FAMILIES), "| all |\n|---|---|---|---|---|")
    for name in results[0]:
        taus = np.array([result[name] for result in results])
        means = [taus[families == family].mean() for family in suite.FAMILIES] + [taus.mean()]
        print(f"| {name} |", " | ".join(f"{mean:.3f}" for mean in means), "|")


if __name__ == "__main__":
    main()

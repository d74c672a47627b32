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
from skgmn._ordering.path.chain import PathChain, rank_each
from skgmn._ordering.path.linear import LinearTransition
from skgmn._ordering.path.steering import SteeredSearch
from skgmn._ordering.path.tuning import TUNING
from skgmn._transition.evaluation import Likelihood
from skgmn.metrics import kendall_score


def stages(case, seed):
    case = suite.shuffled(case, seed)
    settings = Settings(case.cyclic, "student", seed)
    batch = Batch.of(case.X, Scaling.fit(case.X, rescale=True), Hints.none(len(case.X)))
    (own,) = rank_each(batch, settings, Run())
    linear, fit = (
        LinearTransition(own.cloud, own.topology, own.hints, TUNING),
        PathChain.fit(batch, settings, Run(), [own]),
    )
    orders = {
        "the shortest Euclidean path": own.proposals[0],
        "+ whitening by its steps": own.proposals[1],
        "+ four more costs, chosen by momentum": min(own.proposals, key=lambda order: linear.fit(order).loss),
        "+ annealing": own.ranked[0],
    }
    orders = {name: batch.expand([order]) for name, order in orders.items()}
    model = GenerativeMarkovOrderer(cyclic=case.cyclic, device="cpu", random_state=seed)
    orders["+ the curve for snapshots: the default"] = model.fit_transform(case.X)
    steered = SteeredSearch(Likelihood(fit.chain.transition, batch.table), own, TUNING).search()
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

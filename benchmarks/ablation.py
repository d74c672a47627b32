"""What each stage of the path adds on the corpus's frames and motion, as mean |Kendall's tau|.

python benchmarks/ablation.py [--data FOLDER] [--jobs N]
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.special import expit

import suite
from skgmn._common.settings import Run, Settings
from skgmn._data.hints import Hints
from skgmn._data.table import Dataset, Scaling
from skgmn._geometry.components import supported_components
from skgmn._ordering.methods.path.linear import LinearTransition
from skgmn._ordering.methods.path.ranking import rank_orders
from skgmn._ordering.methods.path.steering import SteeredSearch
from skgmn._ordering.methods.path.tuning import TUNING
from skgmn._ordering.trust import weights
from skgmn._ordering.trust.evidence import log_odds
from skgmn._ordering.trust.joins import rejoinings
from skgmn._transition.evaluation import Likelihood
from skgmn._transition.fitting import ROUGH, TransitionFitter
from skgmn.metrics import kendall_score

DOUBTFUL, N_REJOININGS = 0.02, 40


def rejoined_by_network(table, own, settings):
    """Train on the sure stretches, run both ways, and let the network choose among the ways to join them."""
    order, odds = own.ranked[0], log_odds(own.evidence.features, weights.JUMP)
    doubtful = np.flatnonzero(expit(odds[: len(order) - 1]) > DOUBTFUL)
    stretches = [stretch for stretch in np.split(order, doubtful + 1) if len(stretch) > 2]
    if own.topology.closed or not len(doubtful) or not stretches:
        return order
    fitter = TransitionFitter(table, settings, supported_components(len(order)), Run())
    transition = fitter.fit([stretch[::step] for stretch in stretches for step in (1, -1)], ROUGH)
    sure = np.where(expit(odds) > DOUBTFUL, odds, -1e3)
    orders = [
        order,
        *rejoinings(own.evidence.whitened, order, sure, own.topology, N_REJOININGS, own.cloud.rng(9)),
    ]
    search = SteeredSearch(Likelihood(transition, table), [own], [TUNING])
    return orders[np.argmax(sum(search.totals({0: [one[::step] for one in orders]})[0] for step in (1, -1)))]


def stages(case):
    case, settings = suite.shuffled(case), Settings(case.cyclic, "student", 0)
    data = Dataset.of(case.X, Scaling.fit(case.X, rescale=True), Hints.none(len(case.X)))
    own = rank_orders(data.table, data.hints, settings, Run())
    linear = LinearTransition(own.cloud, own.topology, own.hints, TUNING)
    orders = {
        "the shortest Euclidean path": own.proposals[0],
        "+ whitening by its steps": own.proposals[1],
        "+ four more costs, chosen by the linear transition": min(
            own.proposals, key=lambda o: linear.fit(o).loss
        ),
        "+ annealing: the path": own.ranked[0],
        "not used: the network rates the joins that it never saw": rejoined_by_network(
            data.table, own, settings
        ),
    }
    taus = {
        name: kendall_score(case.times, order=data.expand([o]), cyclic=case.cyclic)
        for name, o in orders.items()
    }
    return {"sets": f"{case.family}, {case.variant}"} | taus


def report(results):
    means = pd.DataFrame(results).groupby("sets").mean().T
    suite.show("What each stage adds", ["stage", *means], means.itertuples())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=suite.DATA)
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    cases = [case for case in suite.load_corpus(options.data) if case.family in ("frames", "motion")]
    report(Parallel(options.jobs)(map(delayed(stages), cases)))

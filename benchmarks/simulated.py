"""The default on simulated problems that took no part in any choice: easy ones, seeds, and error bars.

    python benchmarks/simulated.py [--shapes N] [--jobs N]

A problem is easy if the first component, a spectral order or Isomap reaches τ = 0.9.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.decomposition import PCA
from sklearn.manifold import Isomap, SpectralEmbedding

import simulate
import suite
from skgmn import GenerativeMarkovOrderer
from skgmn.metrics import kendall_score

RESEEDED = 5
"""One easy problem in this many is ordered again, from another seed."""


def measure(kind, seed):
    case = suite.shuffled(simulate.KINDS[kind](simulate.FRESH + seed))
    near, peers = min(10, len(case.X) // 3), []
    if kind == "shapes":
        peers = [
            PCA(1),
            SpectralEmbedding(1, n_neighbors=near, random_state=0),
            Isomap(n_neighbors=near, n_components=1),
        ]
    with warnings.catch_warnings(action="ignore"):
        best = max(
            (kendall_score(case.times, position=peer.fit_transform(case.X)) for peer in peers), default=0
        )
        seeds = range(1 + (best >= 0.9 and seed % RESEEDED == 0))
        models = [GenerativeMarkovOrderer(device="cpu", random_state=state).fit(case.X) for state in seeds]
    taus, model = [kendall_score(case.times, order=model.order_) for model in models], models[0]
    covered, width, needed = suite.coverage(case.times, model.position_, model.position_interval_, False)
    return {
        "kind": kind,
        "name": case.name,
        "τ": taus[0],
        "reliability": model.reliability_,
        "error": abs(model.reliability_ - taus[0]),
        "covered": covered,
        "width": width,
        "needed": needed,
        "peer": best,
        "moved": np.ptp(taus) if len(taus) > 1 else np.nan,
    }


def report(runs):
    columns = ["τ", "reliability", "error", "covered", "width", "needed"]
    means = runs.groupby("kind", sort=False)[columns].mean()
    means.loc["all"] = runs[columns].mean()
    suite.show(str(runs.kind.value_counts().to_dict()), ["kind", *columns], means.itertuples())
    easy = runs[runs.peer >= 0.9]
    lost = easy[easy["τ"] < easy.peer - 0.1]
    print(f"\nOf {len(easy)} easy problems, {len(lost)} are lost by more than 0.1: {'; '.join(lost.name)}")
    print(f"Another seed moves τ by more than 0.05 on {(easy.moved > 0.05).sum()} of {easy.moved.count()}.")


def tasks(n_shapes):
    counts = {
        "shapes": n_shapes,
        "motion": n_shapes // 10,
        "snapshots": n_shapes // 10,
        "plane": n_shapes // 10,
        "none": n_shapes // 30,
    }
    return [(kind, seed) for kind, count in counts.items() for seed in range(count)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--shapes", type=int, default=450, help="other kinds get a tenth as many, or fewer")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    report(pd.DataFrame(Parallel(options.jobs)(delayed(measure)(*task) for task in tasks(options.shapes))))

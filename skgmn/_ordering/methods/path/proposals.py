"""Candidate orders of one sequence: short paths under several costs, none of which needs an order."""

import numpy as np

from skgmn._common.topology import Topology
from skgmn._geometry.cloud import N_NEAR, Cloud, Stream
from skgmn._geometry.neighbours import nearest_rows
from skgmn._geometry.vectors import TINY, distances, whiten
from skgmn._ordering.methods.path.tuning import PathTuning
from skgmn._search.symmetric import shortest_path, shortest_path_through


def propose(cloud: Cloud, topology: Topology, tuning: PathTuning, kind: int) -> list[np.ndarray]:
    """A short path under one ``kind`` of cost, and its refinement. Kind 0 is the Euclidean distance."""
    points = cloud.points
    near = cloud.near[0]
    rng = cloud.rng(Stream.PROPOSALS, kind)
    strong = points[:, : tuning.whitened_components]
    effort = 0 if cloud.huge else tuning.effort

    def search(
        view: np.ndarray, costs: np.ndarray | None = None, start: np.ndarray | None = None
    ) -> np.ndarray:
        if cloud.dense:
            costs = distances(view) if costs is None else costs
            return shortest_path(costs, cyclic=topology.closed, rng=rng, start=start, effort=effort)
        listed = near if view is points else nearest_rows(view, N_NEAR // 2, rng)[0]
        return shortest_path_through(
            view, listed, cyclic=topology.closed, rng=rng, start=start, effort=effort, near_costs=costs
        )

    if kind == 0:
        order = search(points)
    elif kind == 1:
        order = search(points / np.sqrt(points.std(axis=0) + TINY))
    elif kind == 2:
        order = search(
            whiten(points, np.concatenate(strong[near[:, :3]] - strong[:, None]), tuning.shrinkage)
        )
    else:
        order = search(points, -cloud.affinities[kind - 3])
    return [order, search(whiten(points, topology.steps(strong, order), tuning.shrinkage), start=order)]

"""A rooted tree of straight segments, and the changes that a search makes to one."""

import dataclasses
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from skgmn._geometry.polyline import project


class Stretch(NamedTuple):
    """The ``nodes`` from the root or a fork to the next fork or tip, and the stretch before it, or -1."""

    nodes: list[int]
    parent: int
    is_tip: bool


@dataclasses.dataclass
class Skeleton:
    """``nodes`` (g, k), each after its entry in ``parents``. Segment i ends at node i + 1."""

    nodes: np.ndarray
    parents: np.ndarray

    @classmethod
    def spanning(cls, nodes: np.ndarray, costs: np.ndarray) -> "Skeleton":
        """The cheapest tree from the first node, given the cost of a link between each two."""
        graph = csgraph.minimum_spanning_tree(costs + 1e-6)  # scipy takes a zero for no link
        order, before = csgraph.breadth_first_order(graph, 0, directed=False)
        return cls(nodes[order], np.r_[-1, np.argsort(order)[before[order[1:]]]])

    @property
    def origins(self) -> np.ndarray:
        return self.nodes[self.parents[1:]]

    @property
    def moves(self) -> np.ndarray:
        return self.nodes[1:] - self.origins

    @property
    def lengths(self) -> np.ndarray:
        return np.linalg.norm(self.moves, axis=1)

    def laplacian(self) -> np.ndarray:
        differences = np.eye(len(self.nodes))[1:] - np.eye(len(self.nodes))[self.parents[1:]]
        return differences.T @ differences

    def distances(self) -> np.ndarray:
        """Each node's distance from the root, along the tree."""
        distances = np.r_[0, self.lengths]
        for node in range(1, len(distances)):
            distances[node] += distances[self.parents[node]]
        return distances

    def stretches(self) -> list[Stretch]:
        """Parents come first."""
        children: list[list[int]] = [[] for _ in self.parents]
        for node, parent in enumerate(self.parents[1:].tolist(), 1):
            children[parent].append(node)
        found = []
        queue = [([0, child], -1) for child in children[0]]
        for number, (nodes, parent) in enumerate(queue):
            while len(onward := children[nodes[-1]]) == 1:
                nodes += onward
            queue += [([nodes[-1], child], number) for child in onward]
            found.append(Stretch(nodes, parent, not onward))
        return found

    def nearest(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each point: the end node of its nearest segment, its share along that, and its distance."""
        shares, misses = project(points, self.origins, self.moves)
        best = np.arange(len(points)), misses.argmin(axis=1)
        return best[1] + 1, shares[best], np.sqrt(np.maximum(misses[best] + np.vecdot(points, points), 0))

    def mapped(self, matrix: np.ndarray) -> "Skeleton":
        return Skeleton(self.nodes @ matrix, self.parents)

    def without(self, gone: list[int]) -> "Skeleton":
        """The children of a node that goes pass to its parent."""
        parents = self.parents.copy()
        kept = np.ones(len(self.nodes), bool)
        for node in gone:
            parents[parents == node] = parents[node]
            kept[node] = False
        return Skeleton(self.nodes[kept], np.r_[-1, (kept.cumsum() - 1)[parents[kept][1:]]])

    def fitted_to(self, points: np.ndarray) -> "Skeleton":
        """The same shape, moved to the points that are nearest to each segment."""
        return self.moved_to(points, *self.nearest(points)[:2])

    def moved_to(self, points: np.ndarray, ends: np.ndarray, shares: np.ndarray) -> "Skeleton":
        """The same shape through ``points``, given the segment and the share that `nearest` found for each.

        Each segment pulls its nodes together as one point would, which places a node that has no points.
        """
        shares = shares.clip(0, 1)
        pairs = np.repeat(np.arange(len(points)), 2), np.c_[self.parents[ends], ends].ravel()
        members = sparse.csr_array((np.c_[1 - shares, shares].ravel(), pairs), (len(points), len(self.nodes)))
        return Skeleton(
            np.linalg.solve(members.T @ members + self.laplacian(), members.T @ points), self.parents
        )

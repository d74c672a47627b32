"""A rooted tree of straight segments, and the changes that a search makes to one."""

import dataclasses
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.spatial.distance import cdist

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
    def spanning(cls, nodes: np.ndarray, whiten: np.ndarray) -> "Skeleton":
        """The shortest tree from the first node, as measured after ``whiten``."""
        lengths = cdist(nodes @ whiten, nodes @ whiten) + 1e-6  # scipy takes a zero for no edge
        return cls._along(nodes, csgraph.minimum_spanning_tree(lengths), 0)

    @classmethod
    def _along(cls, nodes: np.ndarray, graph: sparse.csr_array, root: int) -> "Skeleton":
        order, before = csgraph.breadth_first_order(graph, root, directed=False)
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

    def rooted_at(self, node: int) -> "Skeleton":
        return self._along(self.nodes, sparse.csr_array(self.laplacian()), node)

    def without(self, gone: list[int]) -> "Skeleton":
        """The children of a node that goes pass to its parent."""
        parents = self.parents.copy()
        kept = np.ones(len(self.nodes), bool)
        for node in gone:
            parents[parents == node] = parents[node]
            kept[node] = False
        return Skeleton(self.nodes[kept], np.r_[-1, (kept.cumsum() - 1)[parents[kept][1:]]])

    def respaced(self, spacing: float) -> "Skeleton":
        """The same shape, with evenly spaced nodes on each stretch."""
        lengths = self.lengths + 1e-12
        ends = {0: 0}
        nodes = [self.nodes[:1]]
        parents = [-1]
        for old, _, _ in self.stretches():
            along = np.r_[0, lengths[np.array(old[1:]) - 1].cumsum()]
            count = max(1, round(along[-1] / spacing))
            places = np.interp(np.arange(1, count + 1) * along[-1] / count, along, np.arange(len(old)))
            nodes.append(np.maximum(1 - np.abs(places[:, None] - np.arange(len(old))), 0) @ self.nodes[old])
            parents += [ends[old[0]], *range(len(parents), len(parents) + count - 1)]
            ends[old[-1]] = len(parents) - 1
        return Skeleton(np.concatenate(nodes), np.array(parents))

"""What a fitted transition says about rows in the user's units: likelihoods, samples and walks."""

import dataclasses
from typing import Any

import numpy as np
import torch

from skgmn._common.device import as_tensor, require_memory
from skgmn._common.layers import make_generator
from skgmn._common.topology import Topology
from skgmn._data.table import Scaling, identify
from skgmn._data.validation import Rows
from skgmn._transition.evaluation import Likelihood


@dataclasses.dataclass
class Dynamics:
    """A transition on its device, and the scaling of the rows that it was fitted to."""

    transition: Any
    scaling: Scaling
    topology: Topology

    def log_likelihood(self, X: Rows, order: np.ndarray, sequences: np.ndarray) -> tuple[float, int]:
        """The total over ``order`` and its number of transitions. Each row counts at its first copy only."""
        content = identify(self.scaling.apply(X, np.float32))
        _, first = np.unique(sequences[order] * (content.max() + 1) + content[order], return_index=True)
        order = order[np.sort(first)]
        order = order[np.argsort(sequences[order], kind="stable")]
        orders = np.split(order, np.flatnonzero(np.diff(sequences[order])) + 1)
        count = sum(self.topology.n_links(len(rows)) for rows in orders)
        return float(self._on(X).totals(orders, self.topology).sum() - count * self._log_volume()), count

    def pairwise(self, X_from: Rows, X_to: Rows, X_before: Rows | None) -> np.ndarray:
        """The log density of each row of ``X_to`` after each of ``X_from``."""
        n, m = X_from.shape[0], X_to.shape[0]
        require_memory(8.0 * n * m, f"A {n} x {m} matrix", "Pass X_from a block of rows at a time.")
        before = None if X_before is None else self._on(X_before)
        values = self._on(X_from).pairwise(self._on(X_to), before)
        values -= self._log_volume()
        return values

    def sample(self, past: Rows, n_steps: int, seed: int) -> np.ndarray:
        """Draw the rows that follow the last of ``past``. Columns that never varied are copied from it."""
        require_memory(16.0 * n_steps * past.shape[1], f"Sampling {n_steps} rows", "Lower n_steps.")
        content = identify(self.scaling.apply(past, np.float32))
        last = np.r_[np.flatnonzero(content != content[-1])[-1:], len(content) - 1]  # copies count once
        states = list(self._on(past).rows(last).split(1))
        generator = make_generator(seed)
        for _ in range(n_steps):
            states.append(
                self.transition.sample(states[-1], states[-2] if len(states) > 1 else None, generator)
            )
        rows = np.repeat(as_tensor(past[-1:]).numpy(), n_steps, axis=0)
        drawn = torch.cat(states)[len(states) - n_steps :].cpu().numpy()
        rows[:, self.scaling.columns] = self.scaling.low + self.scaling.span * drawn
        return rows

    def walk(self, X: Rows, start: int, n_steps: int) -> np.ndarray:
        """The rows visited after ``start``, each the likeliest to follow but for the current one."""
        visited, everything = [start], self._on(X)
        known: dict[tuple[int, ...], int] = {}  # a walk soon goes round in circles
        for _ in range(n_steps):
            state = tuple(visited[-2:])
            if state not in known:
                before = self._on(X[[state[0]]]) if len(state) > 1 else None
                densities = self._on(X[[state[-1]]]).pairwise(everything, before)[0]
                densities[state[-1]] = -np.inf
                known[state] = int(densities.argmax())
            visited.append(known[state])
        return np.array(visited[1:], np.int64)

    def _on(self, X: Rows) -> Likelihood:
        return Likelihood(self.transition, X, self.scaling.apply)

    def _log_volume(self) -> float:
        return len(self.scaling.columns) * float(np.log(self.scaling.span))

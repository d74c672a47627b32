"""What a fitted transition says about rows in the user's units: likelihoods, samples and walks."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from skgmn._common.device import as_tensor, require_memory
from skgmn._common.layers import make_generator
from skgmn._common.topology import Topology
from skgmn._data.table import Scaling, identify
from skgmn._data.validation import Rows
from skgmn._ordering.branches import Branches, links_along
from skgmn._ordering.space import Mapped
from skgmn._transition import marginal
from skgmn._transition.evaluation import Likelihood, links_of


@dataclasses.dataclass
class Dynamics:
    """A transition on its device, and the scaling of the rows that it was fitted to.

    In a tree, ``branches`` places scaled rows, and each row follows the one before it on its own way.
    """

    transition: Any
    scaling: Scaling
    topology: Topology
    branches: Callable[[Rows], Branches] | None = None

    def log_likelihood(self, X: Mapped, order: np.ndarray, sequences: np.ndarray) -> tuple[float, int]:
        """The total over ``order`` and its number of transitions. Each row counts at its first copy only."""
        content = identify(self.scaling.apply(X.values, np.float32))
        _, first = np.unique(sequences[order] * (content.max() + 1) + content[order], return_index=True)
        order = order[np.sort(first)]
        order = order[np.argsort(sequences[order], kind="stable")]
        orders = np.split(order, np.flatnonzero(np.diff(sequences[order])) + 1)
        if self.branches is None:
            links = links_of(orders, self.topology)
        else:
            links = links_along(orders, self.branches(self.scaling.apply(X.table, np.float32)))
        likelihood = self._on(X.values)
        missing = self._missing(X)
        gappy = np.asarray(missing.any(axis=1))[links.following]
        total = likelihood.log_probs(links.only(~gappy)).sum()
        if gappy.any():
            total += marginal.log_probs(likelihood, links.only(gappy), missing).sum()
        return float(total - self._log_volumes(missing)[links.following].sum()), len(links.following)

    def pairwise(self, X_from: Rows, X_to: Mapped, X_before: Rows | None) -> np.ndarray:
        """The log density of each row of ``X_to`` after each of ``X_from``."""
        n = X_from.shape[0]
        m = X_to.values.shape[0]
        require_memory(8.0 * n * m, f"A {n} x {m} matrix", "Pass X_from a block of rows at a time.")
        before = None if X_before is None else self._on(X_before)
        origins = self._on(X_from)
        missing = self._missing(X_to)
        values = origins.pairwise(self._on(X_to.values), before)
        if len(gappy := np.flatnonzero(missing.any(axis=1))):
            values[:, gappy] = marginal.pairwise(
                origins, self._on(X_to.values[gappy]), before, missing[gappy]
            )
        values -= self._log_volumes(missing)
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
        visited = [start]
        everything = self._on(X)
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

    def _missing(self, X: Mapped) -> np.ndarray:
        """For each row, which of the transition's columns were not measured; no columns, if all were."""
        return (
            np.zeros((X.values.shape[0], 0), bool)
            if X.missing is None
            else X.missing[:, self.scaling.columns]
        )

    def _log_volumes(self, missing: np.ndarray) -> np.ndarray:
        return (len(self.scaling.columns) - missing.sum(axis=1)) * np.log(self.scaling.span)

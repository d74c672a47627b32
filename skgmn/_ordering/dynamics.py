"""What a fitted model says of rows in the user's units: likelihoods, forecasts, samples, walks."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from skgmn._common.device import as_tensor, require_memory
from skgmn._common.topology import Topology
from skgmn._data.table import Scaling, identify
from skgmn._data.validation import BLOCK, Rows
from skgmn._ordering.branches import Branches, links_along
from skgmn._ordering.space import Mapped
from skgmn._transition import marginal
from skgmn._transition.evaluation import Likelihood, links_of
from skgmn._transition.forecast import N_LAGS, forecast
from skgmn._transition.sampling import follow_curve, sample, steps_of
from skgmn._transition.trail import Trail


@dataclasses.dataclass
class Dynamics:
    """A transition on its device, and the scaling of the rows that it was fitted to.

    ``trail_near`` gives the fitted rows that a scaled row may follow, if the model has any.
    In a tree, ``branches`` places scaled rows, and each row follows the one before it on its own way.
    """

    transition: Any
    scaling: Scaling
    topology: Topology
    trail_near: Callable[[np.ndarray], Trail | None]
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

    def forecast(self, past: Rows, n_steps: int) -> np.ndarray:
        """The rows expected after ``past``."""
        require_memory(32.0 * n_steps * past.shape[1], f"Forecasting {n_steps} rows", "Lower n_steps.")
        recent = as_tensor(self.scaling.apply(past[-N_LAGS:])).numpy()
        trail = self.trail_near(recent[-1])
        if trail is None:
            return self._unscaled(follow_curve(self.transition, recent[-1], n_steps), past)
        rows = self._unscaled(forecast(trail, recent, n_steps), past)
        if trail.pixels:
            known = self._unscaled(np.array(trail.bounds(recent)), past)
            rows = rows.clip(known.min(), known.max())
        return rows

    def sample(self, past: Rows, n_steps: int, seed: int) -> np.ndarray:
        """Draw the rows that follow the last of ``past``."""
        require_memory(16.0 * n_steps * past.shape[1], f"Sampling {n_steps} rows", "Lower n_steps.")
        content = identify(self.scaling.apply(past, np.float32))
        last = np.r_[np.flatnonzero(content != content[-1])[-1:], len(content) - 1]  # copies count once
        recent = as_tensor(self.scaling.apply(past[last])).numpy()
        drawn = sample(self.transition, self.trail_near(recent[-1]), recent, n_steps, seed)
        return self._unscaled(drawn, past)

    def walk(self, X: Rows, start: int, n_steps: int) -> np.ndarray:
        """The rows visited after ``start``, each the likeliest of those not yet visited in this round.

        The paper's network excludes the current row alone: that it goes on is the paper's claim to test.
        """
        remembers = bool(steps_of(self.transition))
        everything = self._on(X)

        @functools.lru_cache(maxsize=max(1, BLOCK // X.shape[0]))  # a long walk goes round in circles
        def densities(*state: int) -> np.ndarray:
            before = self._on(X[[state[0]]]) if len(state) > 1 else None
            return self._on(X[[state[-1]]]).pairwise(everything, before)[0]

        visited = [start]
        unvisited = np.ones(X.shape[0], bool)
        for _ in range(n_steps):
            unvisited[visited[-1]] = False
            if not remembers or not unvisited.any():
                unvisited = np.arange(X.shape[0]) != visited[-1]
            choices = np.flatnonzero(unvisited)
            visited.append(int(choices[densities(*visited[-2:])[choices].argmax()]))
        return np.array(visited[1:], np.int64)

    def _unscaled(self, scaled: np.ndarray, past: Rows) -> np.ndarray:
        """Rows in the user's units. Columns that never varied are copied from the last of ``past``."""
        rows = np.repeat(as_tensor(past[-1:]).numpy(), len(scaled), axis=0)
        rows[:, self.scaling.columns] = self.scaling.low + self.scaling.span * scaled
        return rows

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

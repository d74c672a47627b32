"""What an estimator hands to its model: the parameters, and where to run."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
import torch
from joblib import Parallel, delayed

from skgmn._common.progress import progress

T = TypeVar("T")


@dataclasses.dataclass(frozen=True)
class Settings:
    """The orderer's parameters as they were in ``fit``, with ``None`` for ``"auto"``."""

    cyclic: bool
    distribution: str
    seed: int
    n_components: int | None = None
    hidden_layer_sizes: tuple[int, ...] | None = None
    dropout: float | None = None
    learning_rate: float | None = None
    max_iter: int | None = None
    tol: float | None = None
    latent_dim: int | None = None
    sigma: float | None = None
    batch_size: int | None = None
    batch_overlap: int | None = None
    batch_steps: int | None = None

    def rng(self, purpose: str) -> np.random.Generator:
        """A fresh stream for one step, so that no step's draws depend on which others ran."""
        return np.random.default_rng([self.seed, *purpose.encode()])

    def in_units_of(self, span: float) -> "Settings":
        """The settings for rows that were divided by ``span``."""
        return self if self.sigma is None else dataclasses.replace(self, sigma=self.sigma / span)

    def get(self, name: str, default: T) -> T:
        """A parameter, or ``default`` where it was left at ``"auto"``."""
        value = getattr(self, name)
        return default if value is None else value


@dataclasses.dataclass(frozen=True)
class Run:
    """Where and how loudly to work. None of it changes an order."""

    device: torch.device = dataclasses.field(default_factory=lambda: torch.device("cpu"))
    n_jobs: int | None = 1
    verbose: int = 0

    def map(self, function: Callable[..., T], tasks: Sequence[tuple[Any, ...]], label: str) -> list[T]:
        """``function(*task)`` for each task, through joblib."""
        if self.n_jobs == 1 or len(tasks) <= 1:
            return [function(*task) for task in progress(tasks, label, self.verbose if len(tasks) > 1 else 0)]
        calls = (delayed(function)(*task) for task in progress(tasks, label, self.verbose))
        return Parallel(self.n_jobs, prefer="threads")(calls)

    def within(self, n_tasks: int) -> "Run":
        """The run for each of ``n_tasks`` tasks: quiet and serial, unless there is only one."""
        return self if n_tasks == 1 else Run(self.device)

"""What the orderer hands to a chain, and what it gets back."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

import numpy as np
import torch
from joblib import Parallel, delayed

from skgmn._chain.table import Batch
from skgmn._common.progress import progress
from skgmn._common.state import stored
from skgmn._common.validation import Rows

T = TypeVar("T")


@stored("chain settings")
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
        if self.n_jobs == 1 or len(tasks) == 1:
            return [function(*task) for task in progress(tasks, label, self.verbose if len(tasks) > 1 else 0)]
        calls = (delayed(function)(*task) for task in progress(tasks, label, self.verbose))
        return Parallel(self.n_jobs, prefer="threads")(calls)

    def within(self, n_tasks: int) -> "Run":
        """The run for each of ``n_tasks`` tasks: quiet and serial, unless there is only one."""
        return self if n_tasks == 1 else Run(self.device)


@dataclasses.dataclass
class Ordered:
    """One sequence's order, and the confidence in the link that leaves each of its places."""

    order: np.ndarray
    confidence: np.ndarray


class Chain(Protocol):
    """A fitted method."""

    transition: Any
    settings: Settings

    def order(self, batch: Batch, run: Run) -> list[Ordered]:
        """Order each sequence of ``batch``."""

    def place(self, rows: Rows) -> np.ndarray:
        """The position of each scaled row."""


@dataclasses.dataclass
class Fit:
    """A chain, what its `Chain.order` gives for the training batch, and how training went."""

    method: str
    chain: Chain
    ordered: list[Ordered]
    history: list[float]
    converged: bool
    as_shares: bool = False  # whether each row was divided by its total

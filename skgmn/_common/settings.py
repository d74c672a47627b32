"""What an estimator hands to its model: the parameters, and where to run."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
import torch
from joblib import Parallel, delayed
from joblib.parallel import ThreadingBackend, get_active_backend
from sklearn import config_context, get_config

from skgmn._common.progress import progress
from skgmn._common.threads import allowed_threads, serial_libraries, task_threads

T = TypeVar("T")

THREADED_ROWS = 80
"""Tasks on fewer rows spend their time in Python, where threads only wait for each other."""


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
    """Where and how loudly to work. None of it changes an order.

    With ``n_jobs=None``, tasks get the threads that joblib is set to, or else those that the libraries would
    have had.
    """

    device: torch.device = dataclasses.field(default_factory=lambda: torch.device("cpu"))
    n_jobs: int | None = 1
    verbose: int = 0

    def map(self, function: Callable[..., T], tasks: Sequence[tuple[Any, ...]], label: str) -> list[T]:
        """``function(*task)`` for each task: in threads, or on the joblib backend that the user chose."""
        if len(tasks) <= 1:
            return [function(*task) for task in tasks]
        with serial_libraries():
            backend = get_active_backend(prefer="threads")[0]
            errors = {**np.geterr(), "call": np.geterrcall()}
            as_here = functools.partial(_in_context, get_config(), errors, function)
            if self.n_jobs != 1 and not isinstance(backend, ThreadingBackend):
                calls = (delayed(_serially)(as_here, task) for task in progress(tasks, label, self.verbose))
                return Parallel(self.n_jobs)(calls)
            n_jobs = self.n_jobs or get_active_backend()[1]
            n_threads = backend.effective_n_jobs(n_jobs) if n_jobs else allowed_threads()
            if n_threads == 1:
                return [function(*task) for task in progress(tasks, label, self.verbose)]
            with task_threads(n_threads) as pool:
                futures = [pool.submit(as_here, *task) for task in tasks]
                return [future.result() for future in progress(futures, label, self.verbose)]

    def on_rows(self, n_rows: float) -> "Run":
        """The run for tasks on about ``n_rows`` rows each."""
        return dataclasses.replace(self, n_jobs=1) if self.n_jobs is None and n_rows < THREADED_ROWS else self

    def within(self, n_tasks: int) -> "Run":
        """The run for each of ``n_tasks`` tasks: quiet and serial, unless there is only one."""
        return self if n_tasks == 1 else Run(self.device)


def _in_context(config: dict[str, Any], errors: Any, function: Callable[..., T], *task: Any) -> T:
    """Call under the caller's scikit-learn ``config`` and numpy ``errors``, which no worker inherits."""
    with config_context(**config), np.errstate(**errors):
        return function(*task)


def _serially(function: Callable[..., T], task: tuple[Any, ...]) -> T:
    with serial_libraries():
        return function(*task)

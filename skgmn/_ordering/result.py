"""What a method is, and what it returns."""

import dataclasses
from typing import Any, Protocol

import numpy as np

from skgmn._common.settings import Run, Settings
from skgmn._data.table import Batch
from skgmn._data.validation import Rows
from skgmn._ordering.branches import Branches

N_PLAUSIBLE = 19
"""The true order falls within the range of this many others like it nine times in ten."""


@dataclasses.dataclass
class Ordered:
    """One sequence's order, and the confidence in the link that leaves each of its places.

    ``spread`` (s, n) holds each row's quantile in s other plausible orders, which run either way; with
    none, no other order is plausible. ``parents``
    holds the row before each row, or -1, where that is not the one before it in ``order``.
    """

    order: np.ndarray
    confidence: np.ndarray
    spread: np.ndarray | None = None
    parents: np.ndarray | None = None
    calibration: str = "curve"  # whose fitted numbers turn the spread into a reliability and intervals
    signs: dict[str, float] = dataclasses.field(default_factory=dict)  # what else that reliability reads


@dataclasses.dataclass
class Fit:
    """A chain, what its `Chain.order` gives for the training batch, and how training went."""

    method: str
    chain: "Chain"
    ordered: list[Ordered]
    history: list[float]
    converged: bool
    as_shares: bool = False  # whether each row was divided by its total
    branches: Branches | None = None  # of the batch's rows, where there may be several


class Chain(Protocol):
    """A fitted method, which the estimator stores."""

    settings: Settings

    @property
    def transition(self) -> Any:
        """The torch module behind likelihoods and samples."""

    def order(self, batch: Batch, run: Run) -> list[Ordered]:
        """Order each sequence of ``batch``."""

    def place(self, rows: Rows) -> np.ndarray:
        """The position of each scaled row."""


class Method(Protocol):
    """A way to order. Each is the class of its `Chain`."""

    def fit(self, batch: Batch, settings: Settings, run: Run) -> Fit:
        """Learn a chain, and order each sequence of ``batch``."""

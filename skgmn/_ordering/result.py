"""What a method returns."""

import dataclasses
from typing import Any, Protocol

import numpy as np

from skgmn._common.settings import Run, Settings
from skgmn._data.table import Batch
from skgmn._data.validation import Rows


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

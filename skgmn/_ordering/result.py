"""What a fit returns. Every fitted attribute of the orderer comes from a `Result`."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from skgmn._common.settings import Run, Settings
from skgmn._common.topology import topology_of
from skgmn._data.table import Dataset
from skgmn._data.validation import Rows
from skgmn._geometry.arc_length import in_step
from skgmn._ordering.branches import Branches
from skgmn._ordering.hints.dating import Dating
from skgmn._ordering.sequence import Breaks, SequenceOrder
from skgmn._ordering.trust.reliability import assess


class Location(NamedTuple):
    """Where rows lie on the fitted sequences, each by itself.

    Snapshots also have ``keys`` that rise with the ``positions``, and the ``variances`` of those. A chain
    from a release that kept no ``progress`` gives NaN for it.
    """

    positions: np.ndarray
    progress: np.ndarray
    branches: Branches
    keys: np.ndarray | None = None
    variances: np.ndarray | None = None

    @classmethod
    def on_a_line(cls, positions: np.ndarray, progress: np.ndarray) -> "Location":
        return cls(positions, progress, Branches.single(len(positions)))


class Chain(Protocol):
    """A fitted method, which the estimator stores."""

    settings: Settings

    @property
    def transition(self) -> Any:
        """The torch module behind likelihoods and samples."""

    def order(self, data: Dataset, run: Run) -> list[SequenceOrder]:
        """Order each sequence of ``data``."""

    def locate(self, rows: Rows) -> Location:
        """Place each scaled row."""


@dataclasses.dataclass
class Result:
    """A ``chain`` of the ``method`` named, and what it says of the rows that it was given.

    ``confidence`` follows ``order``. ``reliabilities`` has an entry for each sequence, NaN where it has one
    distinct row. The other arrays follow the rows.
    """

    method: str
    chain: Chain
    order: np.ndarray
    confidence: np.ndarray
    sequences: np.ndarray
    strays: np.ndarray
    positions: np.ndarray
    progress: np.ndarray
    intervals: np.ndarray
    branches: Branches
    reliabilities: np.ndarray
    breaks: Breaks
    history: list[float]
    converged: bool
    as_shares: bool = False  # whether each row was divided by its total
    tip_names: np.ndarray | None = None  # of the columns of the fates, where the user named them
    duplicate_of: np.ndarray | None = None
    dating: Dating | None = None
    log_likelihood: float = np.nan

    @classmethod
    def of(
        cls,
        method: str,
        chain: Chain,
        data: Dataset,
        found: Sequence[SequenceOrder],
        history: list[float],
        converged: bool,
        *,
        progress: np.ndarray,
        as_shares: bool = False,
        branches: Branches | None = None,
    ) -> "Result":
        """Assess the order ``found`` for each sequence, and extend it from the distinct rows to all."""
        topology = topology_of(chain.settings.cyclic)
        orders = [one.order for one in found]
        order = data.expand(orders)
        positions = data.positions(orders, topology)
        reliabilities, intervals = assess(found, positions, data.spans, topology)
        progress = progress.copy()
        for rows in data.join(orders):
            progress[rows] = in_step(progress[rows], topology)
        return cls(
            method=method,
            chain=chain,
            order=order,
            confidence=data.link_values(order, orders, [one.confidence for one in found]),
            sequences=data.given.sequences,
            strays=np.zeros(len(order), bool),
            positions=positions[data.owner],
            progress=progress[data.owner],
            intervals=intervals[data.owner],
            branches=Branches.single(len(order)) if branches is None else branches.only(data.owner),
            reliabilities=reliabilities,
            breaks=_among_copies(found, data, order),
            history=history,
            converged=converged,
            as_shares=as_shares,
        )

    @property
    def labels(self) -> np.ndarray:
        return np.where(self.strays, -1, self.sequences) if self.strays.any() else self.sequences

    @property
    def sequence_reliability(self) -> np.ndarray:
        """Without the strays, which come last."""
        return self.reliabilities[: self.labels.max() + 1]

    @property
    def reliability(self) -> float:
        """The mean over the sequences that have an order."""
        rated = self.reliabilities[~np.isnan(self.reliabilities)]
        return float(rated.mean()) if len(rated) else 0.0


def _among_copies(found: Sequence[SequenceOrder], data: Dataset, order: np.ndarray) -> Breaks:
    """The breaks of all sequences, each between those copies of its rows that are adjacent in ``order``."""
    spans = (np.arange(span.start, span.stop) for span in data.spans)
    breaks = Breaks.joined(one.breaks.renumbered(rows) for one, rows in zip(found, spans, strict=True))
    if not len(breaks.rows):
        return breaks
    _, first, counts = np.unique(data.owner[order], return_index=True, return_counts=True)
    early, late = np.sort(first[breaks.rows], axis=1).T
    after_early, after_late = np.sort((first + counts)[breaks.rows], axis=1).T
    closing = after_early != late
    places = np.where(closing, [after_late - 1, early], [after_early - 1, late])
    return dataclasses.replace(breaks, rows=order[places.T])

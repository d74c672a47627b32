"""A chain for each of several unrelated sequences. A row follows that of the fitted row nearest to it."""

import dataclasses
from functools import partial
from typing import Any

import numpy as np

from skgmn._common.settings import Run, Settings
from skgmn._data.hints import Hints, check_ends
from skgmn._data.table import Batch, Scaling
from skgmn._data.validation import Rows
from skgmn._geometry.landmarks import Landmarks
from skgmn._ordering.meta.auto import fit_chain
from skgmn._ordering.meta.separation import STRAY, separate
from skgmn._ordering.result import Chain, Fit, Ordered
from skgmn._transition.mixture import MixtureTransition


def check_mixture(n_sequences: int | str, sequences: Any, method: str) -> None:
    """Refuse to find sequences that the hint gives, or that are branches."""
    if n_sequences != 1 and method == "tree":
        raise ValueError(
            f"method='tree' cannot be combined with n_sequences={n_sequences!r}: a tree is one process. "
            "Part the rows first, by labels_, and fit a tree to each part."
        )
    if n_sequences != 1 and sequences is not None:
        raise ValueError(
            f"n_sequences={n_sequences!r} asks to find the sequences, which the sequences hint already "
            "gives. Leave out one of the two."
        )


def parted_batch(X: Rows, scaling: Scaling, hints: Hints, n_sequences: int | str, seed: int) -> Batch:
    """`Batch.of`, with the sequences found that ``n_sequences`` asks for."""
    if n_sequences != 1:
        codes = find_sequences(X, scaling, n_sequences, seed)
        hints = check_ends(dataclasses.replace(hints, sequences=codes), codes)
    return Batch.of(X, scaling, hints)


def find_sequences(X: Rows, scaling: Scaling, n_sequences: int | str, seed: int) -> np.ndarray:
    """A code for each row's sequence, the longest first. Each stray is then a sequence of its own."""
    batch = Batch.of(X, scaling, Hints.none(X.shape[0]))
    if not isinstance(n_sequences, str) and n_sequences > len(batch.content):
        raise ValueError(f"n_sequences={n_sequences} exceeds the {len(batch.content)} distinct rows of X.")
    labels = separate(batch.table, None if isinstance(n_sequences, str) else int(n_sequences), seed)
    strays = np.flatnonzero(labels == STRAY)
    labels[strays] = labels.max() + 1 + np.arange(len(strays))
    return labels[batch.owner]


def labels_of(batch: Batch, n_sequences: int | str) -> np.ndarray:
    """Each input row's sequence. Where their number was left open, a lone row beside others is a stray."""
    codes = batch.given.sequences
    if not isinstance(n_sequences, str):
        return codes
    return np.where(_lone(batch)[codes], STRAY, codes)


def fit_mixture(method: str, batch: Batch, settings: Settings, run: Run) -> Fit:
    """Fit each sequence as if it were alone. The first speaks for all, in the method and its history."""
    if len(batch.spans) == 1:
        return fit_chain(method, batch, settings, run, may_fork=False)
    spans = [span for span, lone in zip(batch.spans, _lone(batch), strict=True) if not lone]
    tasks = [(method, batch.only(span), settings, run.within(len(spans))) for span in spans]
    fits = run.map(partial(fit_chain, may_fork=False), tasks, "sequences")
    kept = slice(spans[-1].stop)
    landmarks = Landmarks.of(batch.table[kept], batch.hints.sequences[kept], settings.rng("landmarks"))
    return dataclasses.replace(
        fits[0],
        chain=MixtureChain([fit.chain for fit in fits], landmarks, settings),
        ordered=[fit.ordered[0] for fit in fits] + [_stray(span) for span in batch.spans[len(spans) :]],
        converged=all(fit.converged for fit in fits),
    )


def _lone(batch: Batch) -> np.ndarray:
    """The mask of sequences, after the first, that hold copies of one row. They come last."""
    return np.array([span.start > 0 and np.ptp(batch.content[span]) == 0 for span in batch.spans])


def _stray(span: slice) -> Ordered:
    return Ordered(np.arange(span.stop - span.start), np.zeros(span.stop - span.start))


@dataclasses.dataclass
class MixtureChain:
    """The ``chains``, and ``landmarks`` that are labelled with their numbers."""

    chains: list[Chain]
    landmarks: Landmarks
    settings: Settings

    @property
    def transition(self) -> MixtureTransition:
        return MixtureTransition([chain.transition for chain in self.chains], self.landmarks)

    def order(self, batch: Batch, run: Run) -> list[Ordered]:
        """Order each sequence under the chain that most of its rows are nearest to."""
        nearest = self.landmarks.label(self.landmarks.project(batch.table))
        inner = run.within(len(batch.spans))

        def order_one(span: slice) -> Ordered:
            return self.chains[np.bincount(nearest[span]).argmax()].order(batch.only(span), inner)[0]

        return run.map(order_one, [(span,) for span in batch.spans], "sequences")

    def place(self, rows: Rows) -> np.ndarray:
        nearest = self.landmarks.label(self.landmarks.project(rows))
        places = np.empty(rows.shape[0])
        for label in np.unique(nearest):
            members = np.flatnonzero(nearest == label)
            places[members] = self.chains[label].place(rows[members])
        return places

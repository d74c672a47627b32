"""A chain for each of several unrelated sequences. A row follows that of the fitted row nearest to it."""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np

from skgmn._common.settings import Run, Settings
from skgmn._data.hints import check_ends
from skgmn._data.table import Dataset, identify
from skgmn._data.validation import Rows
from skgmn._geometry.landmarks import Landmarks
from skgmn._ordering.branches import Branches
from skgmn._ordering.meta.clearance import gaps_between, sureness
from skgmn._ordering.meta.methods import fit_method
from skgmn._ordering.meta.separation import FEWEST_ROWS, STRAY, separate
from skgmn._ordering.methods.method import Method
from skgmn._ordering.result import Chain, Location, Result
from skgmn._ordering.sequence import Breaks, SequenceOrder
from skgmn._transition.mixture import MixtureTransition


def fit_mixture(
    method: Method,
    features: frozenset[str],
    n_sequences: int | str,
    data: Dataset,
    settings: Settings,
    run: Run,
) -> Result:
    """Find the sequences, and fit each as if it were alone. The first names the method and its history."""
    data = with_sequences(data, n_sequences, settings.seed)
    if len(data.spans) == 1:
        return fit_method(method, features - {"n_sequences"}, data, settings, run)
    members = data.given.members()
    n_chains = 1 + sum(np.ptp(data.content[span]) > 0 for span in data.spans[1:])  # single rows come last
    inner = run.within(n_chains)
    tasks = [(method, features, data.take(rows), settings, inner) for rows in members[:n_chains]]
    parts = run.on_rows(data.usual_length).map(fit_method, tasks, "sequences")

    if n_chains > 1:
        groups = [np.arange(span.start, span.stop) for span in data.spans[:n_chains]]
        for part, share in zip(parts, sureness(gaps_between(data.table, groups).clearance), strict=True):
            part.reliabilities *= share

    chained = slice(data.spans[n_chains - 1].stop)
    landmarks = Landmarks.of(data.table[chained], data.hints.sequences[chained], settings.rng("landmarks"))
    chain = MixtureChain([part.chain for part in parts], landmarks, settings)
    parts += [_single_row(parts[0], data.take(rows), n_sequences == "auto") for rows in members[n_chains:]]
    return dataclasses.replace(_merged(parts, members), chain=chain, sequences=data.given.sequences)


def with_sequences(data: Dataset, n_sequences: int | str, seed: int, fitted: Chain | None = None) -> Dataset:
    """``data``, parted into sequences with the longest first. Each stray is a sequence of its own.

    Rows that come after a fit need not mix all the sequences that were ``fitted``.
    """
    _, first, copy_of = np.unique(identify(data.table), return_index=True, return_inverse=True)
    table = data.table[first]
    count = None if isinstance(n_sequences, str) else int(n_sequences)
    if count and isinstance(fitted, MixtureChain):
        count = min(count, max(fitted.count_near(table), separate(table, None, seed).max() + 1))
    if count and count > len(first):
        raise ValueError(f"n_sequences={n_sequences} exceeds the {len(first)} distinct rows of X.")
    labels = separate(table, count, seed)
    strays = np.flatnonzero(labels == STRAY)
    labels[strays] = labels.max() + 1 + np.arange(len(strays))
    codes = labels[copy_of][data.owner]
    hints = check_ends(dataclasses.replace(data.given, sequences=codes), codes)
    return Dataset.of(data.table[data.owner], hints)


def _single_row(like: Result, data: Dataset, stray: bool) -> Result:
    """The result for copies of one row."""
    n = len(data.hints)
    found = [SequenceOrder(np.arange(n), np.zeros(n))]
    result = Result.of(like.method, like.chain, data, found, [], True, progress=np.zeros(n))
    if stray:
        result.strays[:] = True
        result.intervals[:] = 0, 1
    return result


def _merged(parts: Sequence[Result], members: Sequence[np.ndarray]) -> Result:
    """One result from those of the sequences, each of which has these rows of the whole."""
    back = np.argsort(np.concatenate(members))

    def by_row(column: Callable[[Result], np.ndarray]) -> np.ndarray:
        return np.concatenate([column(part) for part in parts])[back]

    return dataclasses.replace(
        parts[0],
        order=np.concatenate([rows[part.order] for part, rows in zip(parts, members, strict=True)]),
        confidence=np.concatenate([part.confidence for part in parts]),
        strays=by_row(lambda part: part.strays),
        positions=by_row(lambda part: part.positions),
        progress=by_row(lambda part: part.progress),
        intervals=by_row(lambda part: part.intervals),
        branches=Branches.single(len(back)),
        reliabilities=np.concatenate([part.reliabilities for part in parts]),
        breaks=Breaks.joined(part.breaks.renumbered(rows) for part, rows in zip(parts, members, strict=True)),
        converged=all(part.converged for part in parts),
    )


@dataclasses.dataclass
class MixtureChain:
    """The ``chains``, and ``landmarks`` that are labelled with their numbers."""

    chains: list[Chain]
    landmarks: Landmarks
    settings: Settings

    @property
    def transition(self) -> MixtureTransition:
        return MixtureTransition([chain.transition for chain in self.chains], self.landmarks)

    def order(self, data: Dataset, run: Run) -> list[SequenceOrder]:
        """Order each sequence under the chain that most of its rows are nearest to."""
        nearest = self._nearest(data.table)
        inner = run.within(len(data.spans))

        def order_one(span: slice) -> SequenceOrder:
            return self.chains[np.bincount(nearest[span]).argmax()].order(data.only(span), inner)[0]

        return run.on_rows(data.usual_length).map(order_one, [(span,) for span in data.spans], "sequences")

    def locate(self, rows: Rows) -> Location:
        nearest = self._nearest(rows)
        positions = np.empty(rows.shape[0])
        progress = np.empty(rows.shape[0])
        for label in np.unique(nearest):
            members = np.flatnonzero(nearest == label)
            found = self.chains[label].locate(rows[members])
            positions[members] = found.positions
            progress[members] = found.progress
        return Location.on_a_line(positions, progress)

    def count_near(self, rows: Rows) -> int:
        """How many of the fitted sequences these rows lie near. A few rows do not show a long one."""
        fitted = np.bincount(self.landmarks.labels)
        near = np.bincount(self._nearest(rows), minlength=len(fitted))
        return int((near >= np.minimum(fitted, FEWEST_ROWS)).sum())

    def _nearest(self, rows: Rows) -> np.ndarray:
        return self.landmarks.label(self.landmarks.project(rows))

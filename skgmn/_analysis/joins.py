"""What a fitted path says of its weak points: the joins that are guesses, and where rows are missing."""

from typing import Any, NamedTuple

import numpy as np

from skgmn._ordering.sequence import GUESS

STRETCH = 0.05
"""A guess matters if it has this share of its sequence on either side."""


class Gap(NamedTuple):
    """About ``n_lost`` rows are missing after ``order_[place]``."""

    place: int
    n_lost: int


def guessed_joins(model: Any) -> np.ndarray:
    """The ascending places in ``order_`` whose link is a guess that matters to the whole order."""
    places, kept, _ = _breaks(model)
    positions = model.position_[model.order_[places]]
    return places[(kept < GUESS) & (np.minimum(positions, 1 - positions) >= STRETCH)]


def likely_gaps(model: Any) -> list[Gap]:
    """In order. A join that is a guess may be no gap at all, and is left out."""
    places, kept, lost = _breaks(model)
    likely = (lost > 0) & (kept >= GUESS)
    return [Gap(int(place), int(count)) for place, count in zip(places[likely], lost[likely], strict=True)]


def _breaks(model: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The places of the breaks that are links of ``order_``, ascending, and what is known of each."""
    breaks = model._breaks
    early, late = np.sort(np.argsort(model.order_)[breaks.rows], axis=1).T
    linked = np.flatnonzero(late == early + 1)
    linked = linked[np.argsort(early[linked])]
    return early[linked], breaks.kept[linked], breaks.lost[linked]

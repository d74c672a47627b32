"""Setting the progress round a loop by known times, so that it is their phase."""

from collections.abc import Sequence

import numpy as np

from skgmn._common.topology import LOOP, even_times
from skgmn._data.hints import Hints
from skgmn._geometry.arc_length import in_step

REACH = 0.06
"""A known time corrects the phases within about this share of the loop."""

N_PLACES = 48
"""At which the correction is computed."""


def set_by_times(progress: np.ndarray, orders: Sequence[np.ndarray], hints: Hints) -> np.ndarray:
    """Turn the loop so that phase 0 is time 0, and stretch it where the times of many rows ask for that."""
    phases = hints.phases()
    known = ~np.isnan(phases)
    if not known.any():
        return progress
    errors = LOOP.encode(phases[known] - progress[known])
    places = even_times(N_PLACES)
    weights = np.exp(-0.5 * (LOOP.apart(places[:, None] - progress[known]) / REACH) ** 2)
    pulls = weights @ errors + errors.mean()  # the turn of the whole loop counts as one more row
    progress = LOOP.decode(LOOP.encode(progress) * np.interp(progress, places, pulls, period=1))
    for order in orders:
        progress[order] = in_step(progress[order], LOOP)
    return progress

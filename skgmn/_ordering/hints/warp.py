"""A scale on which skewed times run evenly, as in a course sampled at 1, 2, 5, 20 and 60 minutes."""

import dataclasses

import numpy as np
from scipy.interpolate import make_interp_spline

N_KNOTS = 6
"""More would follow the chance spacing of the times."""

CLEARLY = 0.5
"""Times are warped only if a line through the places then misses under this share of what it did."""


@dataclasses.dataclass
class Warp:
    """These ascending ``times`` become 0, 1, 2 and so on. Between and beyond them it is straight."""

    times: np.ndarray

    @classmethod
    def fit(cls, places: list[np.ndarray], times: list[np.ndarray]) -> "Warp | None":
        """From the dated rows of each sequence. ``None`` where the times serve as they are."""
        distinct = np.unique(np.concatenate(times))
        if len(distinct) < N_KNOTS:
            return None
        warp = cls(np.quantile(distinct, np.linspace(0, 1, N_KNOTS)))
        plain = sum(map(_unexplained, places, times))
        warped = sum(map(_unexplained, places, map(warp.apply, times)))
        return warp if warped < CLEARLY * plain - 1e-6 else None

    def apply(self, times: np.ndarray) -> np.ndarray:
        return make_interp_spline(self.times, np.arange(len(self.times)), k=1)(times)

    def undo(self, values: np.ndarray) -> np.ndarray:
        return make_interp_spline(np.arange(len(self.times)), self.times, k=1)(values)


def _unexplained(places: np.ndarray, times: np.ndarray) -> float:
    """The rows' number, times the share of the times' variance that a line through the places misses."""
    return len(times) * (1 - np.corrcoef(places, times)[0, 1] ** 2) if np.ptp(places) else len(times)

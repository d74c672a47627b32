"""Whether a table's later components are no more than what independent noise in its columns would give."""

from typing import NamedTuple

import numpy as np

from skgmn._data.validation import Rows
from skgmn._data.variances import column_variances

MOST_SIGNALS = 2
"""With more components than this, a curve finds its way among those of noise by itself."""

CLEAR = 1.5
"""In a small or very sparse table, weak components may be signal, unless the first has this many edges."""

WIDE = 15.0
"""A table is not small if what is left of its variance comes to so many edges,"""

FILLED = 30
"""and not very sparse if its median row has so many entries."""

BLURRED = 1.25
"""Noise reaches so many times its edge where it is stronger in some rows, as in shallow cells."""

DIFFUSE = 4.0
"""What is left counts as noise only if no one direction could hold more than one part in so many of it."""


LEAST_TRUTH = 0.02
"""The share of a component's variance that counts as signal where none can be shown, to stay finite."""


class Signal(NamedTuple):
    """How many components stand above the noise, and the scale of the ``noise`` in the first."""

    n_components: int
    noise: float


def weak_signal(table: Rows, scores: np.ndarray) -> Signal | None:
    """That of a table with these principal ``scores``, if it has very few components that are not noise."""
    n = len(scores)
    variances = scores.var(axis=0)
    left = column_variances(table)
    filled = np.median((table != 0).sum(axis=1)) >= FILLED
    for count in range(1, min(MOST_SIGNALS + 1, scores.shape[1], n - 1)):
        left = (left - (scores[:, count - 1] @ table / n) ** 2 / variances[count - 1]).clip(0)
        noise = left * (n - 1) / (n - 1 - count)
        if not noise.any():
            return None
        edge = noise_edge(noise, n)
        if variances[count] < BLURRED * edge:
            clear = variances[0] > CLEAR * edge and noise.sum() > DIFFUSE * edge
            clear |= filled and noise.sum() > WIDE * edge
            return Signal(count, _error(variances[0], noise, n)) if clear else None
    return None


def noise_edge(variances: np.ndarray, n_rows: int) -> float:
    """The most variance that a component can be expected to have, among independent columns.

    The law of Marchenko and Pastur gives it for unequal ``variances`` as the least value of a function, and
    that of Tracy and Widom says by how much a sample overshoots it.
    """
    trials = variances.max() * (1 + np.logspace(-3, 2.5, 40))
    edge = min(trial * (1 + (variances / (trial - variances)).sum() / n_rows) for trial in trials)
    roots = np.sqrt([n_rows, variances.sum() ** 2 / (variances @ variances)])
    return float(edge * (1 + 2 * (1 / roots).sum() ** (1 / 3) / roots.sum()))


def _error(variance: float, noise: np.ndarray, n_rows: int) -> float:
    """The noise that would blur a component of this ``variance`` as much as it differs from the true one.

    A component of a wide table leans towards the noise, the more the nearer it is to the edge.
    """
    level = noise @ noise / noise.sum()
    aspect = noise.sum() / level / n_rows
    excess = max(variance / level - 1 - aspect, 2 * np.sqrt(aspect))
    signal = (excess + np.sqrt(max(excess**2 - 4 * aspect, 0))) / 2
    truth = max((1 - aspect / signal**2) / (1 + 1 / signal), LEAST_TRUTH)
    return float(np.sqrt(variance * (1 / truth - 1)))

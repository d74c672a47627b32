"""What a link between two rows costs."""

from typing import Any, NamedTuple

import numpy as np

from skgmn._search.jit import lean_helper, lean_kernel, plain, summing_helper, wide


class Prices(NamedTuple):
    """The cost of any link: from ``matrix`` if it has rows, else from the lists, else by distance.

    Row ``n`` is the dummy that closes a path into a tour. Its links are free.
    """

    n: int
    matrix: np.ndarray  # (n, n) float64, or empty
    points: np.ndarray  # (n, d) float32, or empty
    listed: np.ndarray  # (n, k) int32; k may be 0
    listed_costs: np.ndarray  # (n, k) float64
    base: float  # an unlisted link costs base + slope * distance
    slope: float


def matrix_prices(costs: np.ndarray) -> Prices:
    """Prices read from a dense matrix."""
    none = np.empty((0, 0))
    matrix = plain(costs, np.float64)
    return Prices(len(costs), matrix, none.astype(np.float32), none.astype(np.int32), none, 0.0, 1.0)


def point_prices(points: np.ndarray, near: np.ndarray, near_costs: np.ndarray | None) -> Prices:
    """Euclidean prices, or ``near_costs`` for the links in ``near`` and more than those for the rest."""
    n = len(points)
    points = plain(points, np.float32)
    euclidean = Prices(n, np.empty((0, 0)), points, np.empty((n, 0), np.int32), np.empty((n, 0)), 0.0, 1.0)
    if near_costs is None or not near.size:
        return euclidean
    costs = plain(near_costs, np.float64)
    spread = float(np.ptp(costs)) or float(abs(costs.flat[0])) or 1.0
    reach = float(link_costs(euclidean, np.arange(n), near[:, -1]).mean()) or 1.0
    return euclidean._replace(
        listed=plain(near, np.int32),
        listed_costs=costs,
        base=float(costs.max()) + 1e-3 * spread,
        slope=spread / reach,
    )


@summing_helper
def squared_distance(points: np.ndarray, a: int, b: int, zero: Any) -> Any:
    """Summed in the type of ``zero``."""
    total = zero
    for column in range(points.shape[1]):
        step = points[a, column] - points[b, column]
        total += step * step
    return total


@lean_helper
def price(prices: Prices, a: int, b: int) -> float:
    if a == prices.n or b == prices.n:
        return 0.0
    a, b = min(a, b), max(a, b)  # rounding must not make a link's cost depend on its direction
    if len(prices.matrix):
        return prices.matrix[a, b]
    cost = np.inf
    for i in range(prices.listed.shape[1]):
        if prices.listed[a, i] == b:
            cost = min(cost, prices.listed_costs[a, i])
        if prices.listed[b, i] == a:
            cost = min(cost, prices.listed_costs[b, i])
    if cost < np.inf:
        return cost
    # In float32 the order of the sum would show, and the search could chase that as a gain for ever.
    return prices.base + prices.slope * np.sqrt(squared_distance(prices.points, a, b, 0.0))


def link_costs(prices: Prices, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The cost of each link ``a[i]``, ``b[i]``."""
    a = plain(a, np.int32)
    b = plain(b, np.int32)
    costs = np.empty(len(a))
    step = 2**26 // (prices.points.shape[1] + 64)
    for low in range(0, len(a), step):
        _link_costs(prices, a[low : low + step], b[low : low + step], costs[low : low + step])
    return costs


@lean_kernel
def _link_costs(prices: Prices, a: np.ndarray, b: np.ndarray, costs: np.ndarray) -> None:
    for i in range(len(a)):
        costs[i] = price(prices, wide(a[i]), wide(b[i]))

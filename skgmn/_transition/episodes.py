"""The paper's Algorithm 2: order a batch greedily, take a gradient step on that order, repeat."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from skgmn._common.device import as_tensor, require_memory
from skgmn._common.layers import make_generator
from skgmn._common.training import train
from skgmn._data.validation import Rows
from skgmn._search.greedy import greedy_order
from skgmn._transition.variational import VariationalTransition

LEARNING_RATE = 0.001
DROPOUT = 0.2

Arrange = Callable[[np.ndarray, np.ndarray, np.ndarray | None], np.ndarray]
"""From a batch's row numbers, its costs and its last order, to its next order."""


@dataclasses.dataclass(frozen=True)
class Schedule:
    """The paper's b, b_o and t, and how many batches to draw."""

    batch_size: int
    batch_overlap: int
    batch_steps: int
    n_episodes: int

    def __post_init__(self) -> None:
        if self.batch_overlap > self.batch_size:
            raise ValueError(
                f"batch_overlap={self.batch_overlap} exceeds batch_size={self.batch_size}. Lower it."
            )


def new_network(
    n_features: int,
    hidden: Sequence[int],
    latent_dim: int,
    dropout: float,
    sigma: float | None,
    rng: np.random.Generator,
) -> VariationalTransition:
    """The paper's network with fresh weights. ``sigma=None`` gives it the Bernoulli head."""
    if not hidden:
        raise ValueError("method='paper' needs at least one layer in hidden_layer_sizes.")
    n_weights = n_features * (3 * hidden[0] + hidden[-1]) + 3 * float(np.dot(hidden[:-1], hidden[1:]))
    require_memory(  # float32 weights, their gradients, Adam's two moments and a snapshot
        20 * n_weights, "The network of method='paper'", "Lower hidden_layer_sizes, or use method='auto'."
    )
    network = VariationalTransition(n_features, hidden, latent_dim, dropout, sigma)
    network.reset(make_generator(int(rng.integers(2**31))))
    return network


def draw_batches(
    groups: Sequence[np.ndarray], schedule: Schedule, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Endless batches of row numbers, each from one group, which overlap that group's last batch.

    The overlap leaves room for one new row at least, or a large group would never get past its first batch.
    """
    overlap = min(schedule.batch_overlap, schedule.batch_size - 1)
    last: dict[int, np.ndarray] = {}
    while True:
        which = int(rng.integers(len(groups)))
        rows = groups[which]
        if len(rows) > schedule.batch_size:
            held = rng.permutation(last.get(which, rows[:0]))[:overlap]
            drawn = rng.choice(rows, schedule.batch_size, replace=False)
            rows = last[which] = np.r_[held, drawn[~np.isin(drawn, held)]][: schedule.batch_size]
        yield rows


def train_episodes(
    network: VariationalTransition,
    X: Rows,
    groups: Sequence[np.ndarray],
    schedule: Schedule,
    *,
    learning_rate: float,
    device: torch.device,
    rng: np.random.Generator,
    cyclic: bool = False,
    arrange: Arrange | None = None,
    stop: Callable[[], bool] | None = None,
    verbose: int = 0,
) -> list[float]:
    """Train ``network`` in place, on ``device`` in float32, on batches from the row numbers in ``groups``.

    Returns the mean bound per transition in each episode. ``arrange`` replaces Algorithm 1, and gets costs
    without dropout or a drawn code. Without it, the order is greedy under the step's own noise.
    """
    groups = [rows for rows in groups if len(rows) > 1]
    if not groups:
        return []
    largest = min(schedule.batch_size, max(len(rows) for rows in groups))
    require_memory(32.0 * largest**2, f"Ordering a batch of {largest} rows", "Lower batch_size.")
    network.to(device, torch.float32).requires_grad_(True)
    generator = make_generator(int(rng.integers(2**31)), device)
    batches = draw_batches(groups, schedule, rng)
    rows = np.empty(0, np.int64)
    x = torch.empty(0)
    order = None

    def loss(step: int) -> Tensor:
        nonlocal rows, x, order
        if step % schedule.batch_steps == 0 and not np.array_equal(drawn := next(batches), rows):
            rows = drawn
            x = as_tensor(X[drawn], device, torch.float32)
            order = None
        bounds = network.crossed(network.natural(x, generator), x)
        if arrange is None:
            order = greedy_order(_costs(bounds), cyclic=cyclic, incumbent=order)
        else:
            with torch.no_grad():
                order = arrange(rows, _costs(network.crossed(network.central(x), x)), order)
        links = torch.from_numpy(np.r_[order, order[: int(cyclic)]]).to(device)
        return -bounds[links[:-1], links[1:]].mean()

    n_steps = schedule.n_episodes * schedule.batch_steps
    losses = train(
        network,
        loss,
        n_steps=n_steps,
        learning_rate=learning_rate,
        stop=stop,
        check_last=True,
        verbose=verbose,
    )
    steps = schedule.batch_steps
    return [-float(np.mean(losses[first : first + steps])) for first in range(0, len(losses), steps)]


def _costs(bounds: Tensor) -> np.ndarray:
    return np.nan_to_num(-bounds.detach().cpu().numpy())

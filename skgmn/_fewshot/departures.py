"""Training the paper's network on wide features, where Algorithm 2 as written does no better than cosine.

In the greedy order a row is followed by its nearest neighbour, so the network learns to keep the very details
that differ within a class. Here the bound is averaged over all orders of a class. It is linear in the next
row, so that is the bound for a step to the mean of the others.
"""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from skgmn._common.device import as_tensor
from skgmn._common.layers import make_generator, normal_like
from skgmn._common.training import train
from skgmn._transition.episodes import Schedule, draw_batches
from skgmn._transition.variational import VariationalTransition


@dataclasses.dataclass(frozen=True)
class Regularisation:
    """Chosen on miniImageNet's validation classes."""

    jitter: float = 0.7
    """The noise added to a row in training, beside columns of unit variance."""
    weight_decay: float = 0.3
    support_weight: float = 20.0
    """In fine-tuning, how many queries the pretrained forecast from one support row counts for."""


def train_on_all_orders(
    network: VariationalTransition,
    X: np.ndarray,
    groups: Sequence[np.ndarray],
    schedule: Schedule,
    *,
    learning_rate: float,
    device: torch.device,
    rng: np.random.Generator,
    verbose: int,
) -> list[float]:
    """Train in place on Algorithm 2's batches. Returns each episode's first bound, up to a constant."""
    groups = [rows for rows in groups if len(rows) > 1]
    if not groups:
        return []
    batches = draw_batches(groups, schedule, rng)
    x = torch.empty(0)

    def draw(step: int) -> tuple[Tensor, Tensor]:
        nonlocal x
        if step % schedule.batch_steps == 0:
            x = as_tensor(X[next(batches)], device, torch.float32)
        return x, (x.sum(0) - x) / (len(x) - 1)

    return _train(network, draw, schedule, Regularisation(), learning_rate, device, rng, verbose)


def self_train(
    network: VariationalTransition,
    support: np.ndarray,
    codes: np.ndarray,
    queries: np.ndarray,
    schedule: Schedule,
    rule: Regularisation,
    *,
    temperature: float,
    learning_rate: float,
    device: torch.device,
    rng: np.random.Generator,
) -> None:
    """Fine-tune in place. Each episode shares the queries among the classes, and trains on those classes.

    A batch holds ``batch_overlap`` support rows, and queries for the rest.
    """
    network.to(device, torch.float32)
    rows = as_tensor(np.vstack([support, queries]), device, torch.float32)
    known = rows[: len(codes)]
    unknown = rows[len(codes) :]
    members = labels = as_tensor(codes[:, None] == np.arange(codes.max() + 1), device, torch.float32)
    counts = labels.sum(0)[:, None]

    @torch.no_grad()
    def forecasts() -> Tensor:
        return labels.T @ network.location(known, network.noise, None)[0].mean(0) / counts

    means = prior = forecasts()

    def draw(step: int) -> tuple[Tensor, Tensor]:
        nonlocal members, means
        if step % schedule.batch_steps == 0:
            variance = temperature * (network.sigma or 1.0) ** 2
            weights = rule.support_weight * counts
            shares = (-torch.cdist(unknown, forecasts()).square() / (2 * variance)).softmax(1)
            members = torch.cat([labels, shares])
            means = (weights * prior + shares.T @ unknown) / (weights + shares.sum(0)[:, None])
        drawn = np.r_[
            rng.integers(len(known), size=schedule.batch_overlap),
            rng.integers(len(known), len(rows), schedule.batch_size - schedule.batch_overlap),
        ]
        return rows[drawn], members[drawn] @ means

    _train(network, draw, schedule, rule, learning_rate, device, rng, 0)


def _train(
    network: VariationalTransition,
    draw: Callable[[int], tuple[Tensor, Tensor]],
    schedule: Schedule,
    rule: Regularisation,
    learning_rate: float,
    device: torch.device,
    rng: np.random.Generator,
    verbose: int,
) -> list[float]:
    """Raise the bound for the steps from some rows to others, which ``draw(step)`` gives."""
    network.to(device, torch.float32).requires_grad_(True)
    generator = make_generator(int(rng.integers(2**31)), device)

    def loss(step: int) -> Tensor:
        x, following = draw(step)
        slopes, offsets = network.natural(x + rule.jitter * normal_like(x, generator), generator)
        return -((slopes * following).sum(1) + offsets).mean()

    losses = train(
        network,
        loss,
        n_steps=schedule.n_episodes * schedule.batch_steps,
        learning_rate=learning_rate,
        weight_decay=rule.weight_decay,
        anneal=True,
        check_last=True,
        verbose=verbose,
    )
    return [-loss for loss in losses[:: schedule.batch_steps]]

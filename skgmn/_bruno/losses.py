"""Batches of sets, and the two objectives on them."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from skgmn._bruno.process import Process, Summary


class LatentSets(NamedTuple):
    """Sets of latents, padded to one size."""

    z: Tensor  # (n_sets, set_size, n_dims)
    log_det: Tensor  # (n_sets, set_size)
    present: Tensor  # (n_sets, set_size), false for padding


def pad(sets: list[np.ndarray]) -> np.ndarray:
    """Row numbers as a table with a line for each set, filled up with −1."""
    table = np.full((len(sets), max(map(len, sets))), -1)
    for line, members in zip(table, sets, strict=True):
        line[: len(members)] = members
    return table


def draw_sets(
    sets: list[np.ndarray], n_sets: int, set_size: int, distinct: bool, rng: np.random.Generator
) -> np.ndarray:
    """Up to ``set_size`` rows from each of ``n_sets`` sets, as padded row numbers.

    With ``distinct`` no set comes twice, and all sets are equally likely. Otherwise all rows are.
    """
    if distinct:
        chosen = rng.choice(len(sets), min(n_sets, len(sets)), replace=False)
    else:
        weights = np.maximum(np.fromiter(map(len, sets), int), set_size)
        chosen = rng.choice(len(sets), n_sets, p=weights / weights.sum())
    return pad([rng.choice(sets[i], min(set_size, len(sets[i])), replace=False) for i in chosen])


def joint_loss(process: Process, batch: LatentSets) -> Tensor:
    """Minus the joint log-likelihood of the sets, per row and dimension."""
    z, log_det, present = batch
    return -(process(z, present) + log_det * present).sum() / (present.sum() * z.shape[-1])


def class_loss(process: Process, batch: LatentSets) -> Tensor:
    """The cross-entropy of telling each row's set from the others, by their predictive densities.

    The j-th rows of all sets are queries together, and the remaining rows are their support.
    """
    z = batch.z.transpose(0, 1)
    present = batch.present.T
    each = Summary.of_each(z, present)
    support = each.pooled() - each
    logits = process.predictive(support).cross_log_prob(z)
    asked = present & (support.count[..., 0] > 0)
    own = torch.log_softmax(logits, -1).diagonal(dim1=-2, dim2=-1)
    return -(own * asked).sum() / asked.sum().clamp_min(1)


def held_out_loss(process: Process, queries: LatentSets, contexts: LatentSets) -> tuple[Tensor, Tensor]:
    """Both losses for rows that were not trained on, given other rows of their sets.

    The first is the mean of the losses with and without that context, since users ask for both.
    """
    seen = Summary.of_each(contexts.z, contexts.present).pooled(1)
    z = queries.z[queries.present]
    owner = queries.present.nonzero()[:, 0]
    given = process.predictive(
        Summary(seen.count[:, 0], seen.total[:, 0], seen.squares[:, 0])
    ).cross_log_prob(z)
    own = given.gather(1, owner[:, None])[:, 0]
    log_prob = (own + process(z[:, None])[:, 0]) / 2 + queries.log_det[queries.present]
    return -log_prob.mean() / z.shape[-1], (given.logsumexp(1) - own).mean()

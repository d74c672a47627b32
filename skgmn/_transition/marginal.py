"""The density of the measured part of a row: a step's density, with the other values integrated out.

A Student-t step is Gaussian given its precision, and a step has two: one inside the components and one
outside. Given both, the missing values integrate out in closed form. So does the precisions' common
scale, which leaves their ratio to a sum over a grid.
"""

import math
from itertools import product

import numpy as np
import torch
from torch import Tensor, nn

from skgmn._data.validation import row_blocks
from skgmn._transition.evaluation import Likelihood, Links
from skgmn._transition.heads import BernoulliHead, ContinuousHead, Split
from skgmn._transition.mixture import MixtureTransition
from skgmn._transition.sampling import steps_of
from skgmn._transition.step import StepTransition

N_RATIOS = 161
"""Log ratios about the likeliest, in steps no longer than the peak is wide, which makes the sum exact."""


def log_probs(likelihood: Likelihood, links: Links, missing: np.ndarray) -> np.ndarray:
    """The log density of each link. ``missing`` has a row for each of the table's."""
    values = np.empty(len(links.current))
    for block in _blocks(likelihood, len(values)):
        part = links.only(np.arange(block.start, block.stop))
        for numbers, (x, y, before) in likelihood.triples(part):
            unknown = torch.from_numpy(missing[part.following[numbers]]).to(y.device)
            values[block][numbers] = _log_prob(likelihood.transition, x, y, before, unknown).cpu().numpy()
    return values


def pairwise(
    origins: Likelihood, targets: Likelihood, before: Likelihood | None, missing: np.ndarray
) -> np.ndarray:
    """The log density of each of ``targets``, whose ``missing`` is given, after each of ``origins``."""
    values = np.empty((origins.X.shape[0], len(missing)))
    for j, block in product(range(len(missing)), _blocks(origins, len(values))):
        y = targets.rows(slice(j, j + 1))
        earlier = None if before is None else before.rows(block)
        unknown = torch.from_numpy(missing[[j]]).to(y.device)
        values[block, j] = (
            _log_prob(origins.transition, origins.rows(block), y, earlier, unknown).cpu().numpy()
        )
    return values


def _blocks(likelihood: Likelihood, n_rows: int) -> list[slice]:
    steps = steps_of(likelihood.transition)
    return row_blocks(n_rows, max(step.axes.numel() + N_RATIOS * step.pair_width for step in steps))


def _log_prob(
    transition: StepTransition | MixtureTransition,
    x: Tensor,
    y: Tensor,
    before: Tensor | None,
    missing: Tensor,
) -> Tensor:
    """The (n,) log densities of what is not ``missing`` in ``y[i]``, or in a lone ``y``, after ``x[i]``.

    ``y`` holds any plausible value where it is missing.
    """
    if isinstance(transition, MixtureTransition):
        y = y.expand_as(x)
        missing = missing.expand_as(x)
        return transition.by_part(
            x, before, lambda part, i, past: _log_prob(part, x[i], y[i], past, missing[i])
        )
    head, features, expected = transition.expect(x, before)
    if isinstance(head, BernoulliHead):
        logits = head.logits(features, expected.whole())
        return (
            (logits * (y - transition.mean + head.centre) - nn.functional.softplus(logits)) * ~missing
        ).sum(-1)
    return _continuous(head, features, expected, transition.split(y), missing)


def _continuous(
    head: ContinuousHead, features: Tensor, expected: Split, target: Split, missing: Tensor
) -> Tensor:
    offset, log_scale, log_weight = head.modes(features)
    k = head.k
    log_volume = head.factor.diagonal().log().sum()
    unit = head.outside_scale if head.n_outside else (log_volume / k).exp()
    # Each mode's residual inside, whitened, and what a unit along each component adds to it.
    inside = (head.whiten(target.inside - expected.inside)[:, None] - offset) * (-log_scale).exp()
    whitener = (
        unit
        * head.whiten(torch.eye(k, dtype=offset.dtype, device=offset.device))
        * (-log_scale).exp()[..., None, :]
    )
    outside = (target.outside - expected.outside) / unit * bool(head.n_outside)

    # The missing values act on the components through k combinations of them, and outside through the rest.
    shares, basis = torch.linalg.eigh((target.axes.T * missing[:, None]) @ target.axes)
    shares = torch.where(shares > 1e-12, shares.clamp(max=1), 0)
    along = (((outside * missing) @ target.axes)[:, None] @ basis)[:, 0] * torch.where(
        shares > 0, shares**-0.5, 0
    )
    beyond = ((outside * ~missing).square().sum(-1) + along.square().sum(-1))[:, None, None]
    effect = (basis * shares.sqrt()[:, None]).mT[:, None] @ whitener

    # In the basis that is diagonal for both, combination i has the precision 1 - pull[i] + ratio * pull[i].
    root = torch.linalg.cholesky(effect @ effect.mT + torch.diag_embed(1 - shares)[:, None])
    effect = torch.linalg.solve_triangular(root, effect, upper=False)
    pull, turn = torch.linalg.eigh(effect @ effect.mT)
    pull = pull.clamp(0, 1)[..., None]
    inner = turn.mT @ effect @ inside[..., None]
    outer = turn.mT @ torch.linalg.solve_triangular(root, along[:, None, :, None], upper=False)

    within = inside.square().sum(-1, keepdim=True)
    tail = head.tail
    n_missing = missing.sum(-1)
    n_measured = (missing.shape[1] - n_missing).to(offset)[:, None, None]
    log_ratio = torch.zeros_like(within)
    if tail is not None:
        spacing = (2 / (k + tail)).sqrt().clamp(max=0.4)
        likeliest = (
            (k + tail) / (tail + within) * (head.outside_tail + beyond) / (head.outside_tail + head.n_outside)
        )
        log_ratio = likeliest.log() + spacing * (torch.arange(N_RATIOS).to(offset) - N_RATIOS // 2)
    ratio = log_ratio.exp()
    precision = 1 - pull + ratio[..., None, :] * pull
    explained = ((ratio[..., None, :] * inner + outer).square() / precision).sum(-2)
    squares = (ratio * within + beyond - explained).clamp(min=0)
    density = (k * log_ratio - precision.log().sum(-2) - n_measured * math.log(2 * math.pi)) / 2
    if tail is None:
        density = density - squares / 2
    else:
        a = tail / 2
        b = tail.new_tensor(head.outside_tail / 2)
        power = n_measured / 2 + a + b
        priors = a * (a.log() + log_ratio) - a.lgamma() + b * b.log() - b.lgamma() + spacing.log()
        density = density + priors + power.lgamma() - power * (squares / 2 + a * ratio + b).log()
    modes = density.logsumexp(-1) + log_weight - log_scale.sum(-1) - root.diagonal(0, -2, -1).log().sum(-1)
    return modes.logsumexp(-1) - log_volume + (n_missing - head.n_outside) * unit.log()

"""Densities of the next row about an expected one, which a gated network corrects.

Each head trains on its ``examples``: tensors with a row per transition, worked out once in float64.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from skgmn._common.layers import Linear, initialise, normal_like, ones, zeros
from skgmn._transition.gated import Layers, gate

SCALE_RANGE = 4.0
"""The network may widen or narrow a scale by this many e-folds."""

OUTSIDE_TAIL = 4.0
"""Degrees of freedom outside the components: heavy, since one scale must serve still and fast stretches."""

CERTAINTY = 1e-3
"""Before the network has its say, the chance of a bit stays this far from 0 and 1."""


class Split(NamedTuple):
    """Centred rows as coordinates along orthonormal ``axes``, and the full-width remainder."""

    inside: Tensor
    outside: Tensor
    axes: Tensor

    def whole(self) -> Tensor:
        return self.inside @ self.axes.T + self.outside


def radial(squares: Tensor, n_dims: int, tail: Tensor | None) -> Tensor:
    """The standard Student-t log density at these squared lengths; Gaussian where ``tail`` is ``None``."""
    if tail is None:
        return -(squares + n_dims * math.log(2 * math.pi)) / 2
    power = (tail + n_dims) / 2
    constant = power.lgamma() - (tail / 2).lgamma() - n_dims * (tail * math.pi).log() / 2
    return constant - power * (squares / tail).log1p()


class Network(nn.Module):
    """Hidden layers, and an output layer that also sees the input and starts at zero."""

    def __init__(self, n_in: int, hidden: Sequence[int], n_out: int, dropout: float) -> None:
        super().__init__()
        self.hidden = Layers((n_in, *hidden), dropout)
        self.output = Linear(n_in + (hidden[-1] if hidden else n_in), n_out)

    def forward(self, features: Tensor, generator: torch.Generator | None = None) -> Tensor:
        return self.output(torch.cat([features, self.hidden(features, generator)], -1))


class ContinuousHead(nn.Module):
    """A mixture of Student-t or Gaussian steps inside the components, times an isotropic one outside."""

    factor: Tensor
    outside_scale: Tensor

    def __init__(
        self,
        n_in: int,
        k: int,
        n_outside: int,
        hidden: Sequence[int],
        n_modes: int,
        dropout: float,
        student: bool,
        scale_range: float,
        outside_tail: float,
    ) -> None:
        super().__init__()
        self.k = k
        self.n_outside = n_outside
        self.n_modes = n_modes
        self.student = student
        self.scale_range = scale_range
        self.outside_tail = outside_tail
        self.network = Network(n_in, hidden, n_modes * (3 * k + 1), dropout)
        self.log_tail = nn.Parameter(zeros())
        self.register_buffer("factor", zeros(k, k).fill_diagonal_(1))  # torch.eye would slow `load`
        self.register_buffer("outside_scale", ones())

    @property
    def tail(self) -> Tensor | None:
        """Degrees of freedom inside the components: above two, so that a step has a variance."""
        return 2 + self.log_tail.exp() if self.student else None

    def reset(self, generator: torch.Generator) -> None:
        """Draw the hidden layers. Modes start slightly apart, or they would never part."""
        initialise(self.network.hidden, generator)
        if self.n_modes > 1:
            bias = self.network.output.bias
            bias.data.copy_(0.3 * normal_like(bias, generator))

    def whiten(self, vectors: Tensor) -> Tensor:
        """Vectors inside the components, in units of the scatter of a step."""
        return torch.linalg.solve_triangular(self.factor.T, vectors, upper=True, left=False)

    def modes(
        self, features: Tensor, generator: torch.Generator | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Whitened offsets and log scales, both (n, modes, k), and the (n, modes) log weights."""
        output = self.network(features, generator).unflatten(-1, (self.n_modes, 3 * self.k + 1))
        update, opening, scale, weight = output.split([self.k] * 3 + [1], -1)
        offset = gate(update.new_zeros(()), 2 * update, opening)
        return offset, self.scale_range * (scale / self.scale_range).tanh(), weight[..., 0].log_softmax(-1)

    def examples(self, features: Tensor, expected: Split, target: Split) -> tuple[Tensor, ...]:
        return features, self.whiten(target.inside - expected.inside)

    def objective(self, examples: Sequence[Tensor], generator: torch.Generator | None = None) -> Tensor:
        """The part of each transition's log density that the network decides."""
        return self._mixture(examples[1], *self.modes(examples[0], generator))

    def log_prob(self, features: Tensor, expected: Split, target: Split, outside_weight: float) -> Tensor:
        outside = self._outside((target.outside - expected.outside).square().sum(-1))
        return (
            self.objective(self.examples(features, expected, target))
            - self._log_volume()
            + outside_weight * outside
        )

    def pairwise(self, features: Tensor, expected: Split, target: Split, outside_weight: float) -> Tensor:
        residuals = self.whiten(target.inside) - self.whiten(expected.inside)[:, None]
        inside = self._mixture(residuals, *(part[:, None] for part in self.modes(features)))
        outside = self._outside(torch.cdist(expected.outside, target.outside).square())
        return inside - self._log_volume() + outside_weight * outside

    def sample(self, features: Tensor, expected: Split, generator: torch.Generator) -> Tensor:
        offset, log_scale, log_weight = self.modes(features)
        uniform = torch.special.ndtr(normal_like(log_weight, generator))
        drawn = torch.arange(len(features)), (log_weight - (-uniform.log()).log()).argmax(-1)
        step = offset[drawn] + log_scale[drawn].exp() * _draw(expected.inside, self.tail, generator)
        row = expected.whole() + step @ self.factor.T @ expected.axes.T
        if not self.n_outside:
            return row
        noise = self.outside_scale * _draw(expected.outside, self._outside_tail(), generator)
        return row + noise - noise @ expected.axes @ expected.axes.T

    def _mixture(self, residuals: Tensor, offset: Tensor, log_scale: Tensor, log_weight: Tensor) -> Tensor:
        squares = ((residuals.unsqueeze(-2) - offset) * (-log_scale).exp()).square().sum(-1)
        return (radial(squares, self.k, self.tail) + (log_weight - log_scale.sum(-1))).logsumexp(-1)

    def _log_volume(self) -> Tensor:
        return self.factor.diagonal().log().sum()

    def _outside_tail(self) -> Tensor | None:
        return self.factor.new_tensor(self.outside_tail) if self.student else None

    def _outside(self, squares: Tensor) -> Tensor:
        if not self.n_outside:
            return torch.zeros_like(squares)
        density = radial(squares / self.outside_scale**2, self.n_outside, self._outside_tail())
        return density - self.n_outside * self.outside_scale.log()


def _draw(like: Tensor, tail: Tensor | None, generator: torch.Generator) -> Tensor:
    """Standard Student-t or Gaussian rows."""
    noise = normal_like(like, generator)
    if tail is None:
        return noise
    rng = np.random.default_rng(int(torch.randint(2**62, (), generator=generator, device=generator.device)))
    return noise * (tail / like.new_tensor(rng.chisquare(float(tail), (len(like), 1)))).sqrt()


class BernoulliHead(nn.Module):
    """Independent bits, whose log odds follow the expected row and the network's gated update."""

    centre: Tensor
    gain: Tensor

    def __init__(
        self, n_in: int, n_features: int, hidden: Sequence[int], dropout: float, certainty: float
    ) -> None:
        super().__init__()
        self.certainty = certainty
        self.network = Network(n_in, hidden, 2 * n_features, dropout)
        self.register_buffer("centre", ones(n_features) / 2)
        self.register_buffer("gain", ones())

    def reset(self, generator: torch.Generator) -> None:
        initialise(self.network.hidden, generator)

    def logits(self, features: Tensor, expected: Tensor, generator: torch.Generator | None = None) -> Tensor:
        """Untrained, the odds of a row ``gain`` of the way from the mean to the centred ``expected``."""
        linear = (self.centre + self.gain * expected).clamp(self.certainty, 1 - self.certainty).logit()
        update, opening = self.network(features, generator).chunk(2, -1)
        return gate(linear, linear + 2 * update, opening)

    def examples(self, features: Tensor, expected: Split, target: Split) -> tuple[Tensor, ...]:
        return features, expected.whole(), target.whole() + self.centre

    def objective(self, examples: Sequence[Tensor], generator: torch.Generator | None = None) -> Tensor:
        logits = self.logits(examples[0], examples[1], generator)
        return (logits * examples[2] - nn.functional.softplus(logits)).sum(-1)

    def log_prob(self, features: Tensor, expected: Split, target: Split, outside_weight: float) -> Tensor:
        return self.objective(self.examples(features, expected, target))

    def pairwise(self, features: Tensor, expected: Split, target: Split, outside_weight: float) -> Tensor:
        logits = self.logits(features, expected.whole())
        return logits @ (target.whole() + self.centre).T - nn.functional.softplus(logits).sum(
            -1, keepdim=True
        )

    def sample(self, features: Tensor, expected: Split, generator: torch.Generator) -> Tensor:
        chance = self.logits(features, expected.whole()).sigmoid()
        return (torch.special.ndtr(normal_like(chance, generator)) < chance).to(chance.dtype) - self.centre

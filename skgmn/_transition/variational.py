"""The paper's transition: a gated network with a stochastic code, scored by the bound of its equation 2."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from skgmn._common.layers import Linear, initialise, normal_like, zeros
from skgmn._transition.gated import Layers, gate

N_DRAWS = 4
"""Fixed draws of the code, in opposite pairs, that stand in for the bound's expectation."""

CERTAINTY = 1e-6
"""A Bernoulli mean stays this far from 0 and 1, so that every row has a finite likelihood."""


class VariationalTransition(nn.Module):
    """``T(next | current)`` with a Bernoulli head, or a Gaussian one of fixed ``sigma``.

    The encoder f1 runs through ``hidden``, and f21 and f22 give the code. f3 reads the row and its
    code; f41 (the gate) and f42 (the update) each run back through ``hidden`` to the row's width.
    Methods that take a ``generator`` draw dropout and the code from it; without one they are exact
    functions of their input.
    """

    noise: Tensor
    pair_width = 1  # numbers that `pairwise` holds for each pair

    def __init__(
        self,
        n_features: int,
        hidden: Sequence[int],
        latent_dim: int,
        dropout: float,
        sigma: float | None,
        n_draws: int = N_DRAWS,
        certainty: float = CERTAINTY,
    ) -> None:
        super().__init__()
        self.config = {
            "n_features": n_features,
            "hidden": tuple(hidden),
            "latent_dim": latent_dim,
            "dropout": dropout,
            "sigma": sigma,
            "n_draws": n_draws,
            "certainty": certainty,
        }
        self.sigma = sigma
        self.certainty = certainty
        back = tuple(reversed(hidden))
        self.f1 = Layers((n_features, *hidden), dropout)
        self.f21 = Linear(back[0], latent_dim)
        self.f22 = Linear(back[0], latent_dim)
        self.f3 = Layers((n_features + latent_dim, back[0]), dropout)
        self.f41 = Layers(back, dropout)
        self.opening = Linear(back[-1], n_features)
        self.f42 = Layers(back, dropout)
        self.update = Linear(back[-1], n_features)
        self.register_buffer("noise", zeros(n_draws, 1, latent_dim))

    def reset(self, generator: torch.Generator) -> None:
        """Draw the starting weights, and the noise that evaluation will use."""
        initialise(self, generator)
        half = normal_like(self.noise[: len(self.noise) // 2], generator)
        self.noise.copy_(torch.cat([half, -half]))

    def location(self, x: Tensor, noise: Tensor, generator: torch.Generator | None) -> tuple[Tensor, Tensor]:
        """The (draws, n, d) means of the next row under (draws, n or 1, z) ``noise``, and the (n,) KL."""
        hidden = self.f1(x, generator)
        mean = self.f21(hidden)
        log_variance = self.f22(hidden)
        divergence = (mean**2 + log_variance.exp() - 1 - log_variance).sum(-1) / 2
        code = mean + (log_variance / 2).exp() * noise
        hidden = self.f3(torch.cat([x.expand(len(noise), -1, -1), code], -1), generator)
        update = self.update(self.f42(hidden, generator))
        opening = self.opening(self.f41(hidden, generator))
        return gate(x, update.sigmoid() if self.sigma is None else update, opening), divergence

    def natural(self, x: Tensor, generator: torch.Generator | None = None) -> tuple[Tensor, Tensor]:
        """``(a, b)``, such that the bound for a next ``y`` is ``a @ y + b`` plus a term in ``y`` alone."""
        noise = self.noise if generator is None else self._fresh_noise(x, generator)
        return self._natural(*self.location(x, noise, generator))

    def central(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """`natural` at the code's mean: as free of noise, for the work of one draw."""
        return self._natural(*self.location(x, torch.zeros_like(self.noise[:1]), None))

    def _natural(self, means: Tensor, divergence: Tensor) -> tuple[Tensor, Tensor]:
        if self.sigma is None:
            means = means.clamp(self.certainty, 1 - self.certainty)
            return means.logit().mean(0), (-means).log1p().mean(0).sum(-1) - divergence
        variance = self.sigma**2
        return means.mean(0) / variance, -(means**2).mean(0).sum(-1) / (2 * variance) - divergence

    def paired(self, natural: tuple[Tensor, Tensor], y: Tensor) -> Tensor:
        """The (n,) bounds for each row of ``y`` after the row in the same place of `natural`."""
        return (natural[0] * y).sum(-1) + natural[1] + self._base(y)

    def crossed(self, natural: tuple[Tensor, Tensor], y: Tensor) -> Tensor:
        """The (n, m) bounds for every row of ``y`` after every row of `natural`."""
        return natural[0] @ y.T + natural[1][:, None] + self._base(y)

    def log_prob(self, x: Tensor, y: Tensor, before: Tensor | None = None) -> Tensor:
        """The (n,) bounds for ``y[i]`` after ``x[i]``. The chain is first order, so ``before`` is ignored."""
        return self.paired(self.natural(x), y)

    def pairwise(self, x: Tensor, y: Tensor, before: Tensor | None = None) -> Tensor:
        """The (n, m) bounds for ``y[j]`` after ``x[i]``."""
        return self.crossed(self.natural(x), y)

    def sample(self, x: Tensor, before: Tensor | None, generator: torch.Generator) -> Tensor:
        """Draw a next row for each row of ``x``."""
        mean = self.location(x, self._fresh_noise(x, generator), None)[0][0]
        if self.sigma is None:
            return (torch.special.ndtr(normal_like(mean, generator)) < mean).to(mean.dtype)
        return mean + self.sigma * normal_like(mean, generator)

    def _fresh_noise(self, x: Tensor, generator: torch.Generator) -> Tensor:
        return normal_like(self.noise[:1].expand(1, len(x), -1), generator)

    def _base(self, y: Tensor) -> Tensor | float:
        if self.sigma is None:
            return 0.0
        variance = self.sigma**2
        return -(y**2).sum(-1) / (2 * variance) - y.shape[-1] * math.log(2 * math.pi * variance) / 2

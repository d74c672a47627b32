"""Exchangeable Gaussian and Student-t processes, one for each latent dimension.

Over the rows of a set a dimension has variance v and covariance ρ, with 0 ≤ ρ < v. What the rows
say about the next one is all in their count, their sum and their sum of squares.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

START_CORRELATION = 0.1
"""ρ / v before training, as in the BRUNO paper."""

START_DEGREES = 1000.0
"""ν before training, as in the BRUNO paper: all but Gaussian."""

CPU_BLOCK = 2**18
"""Entries of a (rows, sets, dimensions) array to work on at once, so that they stay within the cache."""

GPU_BLOCK = 2**24
"""The same on a GPU, where each block costs a launch."""


@dataclass(frozen=True)
class Summary:
    """The sufficient statistics of sets. ``count`` is (..., 1), and the others are (..., n_dims)."""

    count: Tensor
    total: Tensor
    squares: Tensor

    @classmethod
    def of_each(cls, z: Tensor, present: Tensor | None = None) -> "Summary":
        """Each row of ``z`` as a set of its own: an empty one where ``present`` is false.

        Sums are kept in float64, since the Student-t's β is a small difference of two of them.
        """
        z = z.double()
        count = z.new_ones(*z.shape[:-1], 1) if present is None else present[..., None].double()
        return cls(count, count * z, count * z**2)

    @classmethod
    def empty(cls, n_sets: int, n_dims: int) -> "Summary":
        """Sets with no rows yet."""
        return cls(*(torch.zeros(n_sets, width, dtype=torch.float64) for width in (1, n_dims, n_dims)))

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> "Summary":
        return cls(*(torch.tensor(arrays[name]) for name in ("count", "total", "squares")))

    def to_arrays(self) -> dict[str, np.ndarray]:
        """The form that estimators store."""
        return {"count": self.count.numpy(), "total": self.total.numpy(), "squares": self.squares.numpy()}

    def add_rows_(self, z: Tensor, owners: Tensor) -> "Summary":
        """Let each row of ``z`` join the set that ``owners`` names, in place."""
        for sums, terms in zip(vars(self).values(), vars(self.of_each(z)).values(), strict=True):
            sums.index_add_(0, owners, terms)
        return self

    def __add__(self, other: "Summary") -> "Summary":
        return Summary(self.count + other.count, self.total + other.total, self.squares + other.squares)

    def __sub__(self, other: "Summary") -> "Summary":
        return Summary(self.count - other.count, self.total - other.total, self.squares - other.squares)

    def pooled(self, dim: int = 0) -> "Summary":
        """The union of the sets along ``dim``, which keeps a length of one."""
        return Summary(*(part.sum(dim, keepdim=True) for part in vars(self).values()))

    def before(self, dim: int = 0) -> "Summary":
        """For each set along ``dim``, the union of those ahead of it."""
        shifted = (  # not the running sum less the row itself, which one wild row would wipe out
            torch.cat(
                [torch.zeros_like(part.narrow(dim, 0, 1)), part.narrow(dim, 0, part.shape[dim] - 1)], dim
            )
            for part in vars(self).values()
        )
        return Summary(*(part.cumsum(dim) for part in shifted))


@dataclass(frozen=True)
class Predictive:
    """The distribution of a set's next latent: Gaussian if ``degrees`` is ``None``, else Student-t."""

    mean: Tensor
    variance: Tensor
    degrees: Tensor | None

    def log_prob(self, z: Tensor) -> Tensor:
        """The log density of each latent under its own set, with broadcasting."""
        squares = (z - self.mean) ** 2 / self.variance
        if self.degrees is None:
            return self._log_peak() - squares.sum(-1) / 2
        return self._log_peak() - ((self.degrees + 1) / 2 * torch.log1p(squares / (self.degrees - 2))).sum(-1)

    def cross_log_prob(self, z: Tensor) -> Tensor:
        """The log density of every latent under every set, as (..., n_rows, n_sets), in the type of ``z``."""
        peak = self._log_peak().to(z.dtype).unsqueeze(-2)
        if self.degrees is None:
            mean = self.mean.to(z.dtype)
            precision = 1 / self.variance.to(z.dtype)
            offset = (mean**2 * precision).sum(-1).unsqueeze(-2)
            return peak + z @ (mean * precision).mT - (z**2 @ precision.mT + offset) / 2
        mean, weight, power = (
            part.to(z.dtype).unsqueeze(-3)
            for part in (self.mean, 1 / (self.variance * (self.degrees - 2)), (self.degrees + 1) / 2)
        )
        entries = CPU_BLOCK if z.device.type == "cpu" else GPU_BLOCK
        blocks = z.unsqueeze(-2).split(max(1, entries // max(1, mean.numel())), -3)
        return peak - torch.cat([(power * torch.log1p((b - mean) ** 2 * weight)).sum(-1) for b in blocks], -2)

    def sample(self, n_samples: int, rng: np.random.Generator) -> Tensor:
        """(n_samples, n_dims) independent draws for one set."""
        shape = (n_samples, self.mean.shape[-1])
        if self.degrees is None:
            noise = rng.standard_normal(shape)
        else:
            degrees = self.degrees.cpu().numpy()
            noise = rng.standard_t(degrees, shape) * np.sqrt(1 - 2 / degrees)
        return self.mean + self.variance.sqrt() * torch.from_numpy(noise).to(self.mean)

    def _log_peak(self) -> Tensor:
        if self.degrees is None:
            return -torch.log(2 * math.pi * self.variance).sum(-1) / 2
        ratio = torch.lgamma((self.degrees + 1) / 2) - torch.lgamma(self.degrees / 2)
        return (ratio - torch.log(math.pi * self.variance * (self.degrees - 2)) / 2).sum(-1)


class Process(nn.Module):
    """Independent exchangeable processes with mean zero, and v, ρ and ν to learn for each dimension."""

    def __init__(self, n_dims: int, student: bool) -> None:
        super().__init__()
        start = math.log(START_CORRELATION / (1 - START_CORRELATION))
        self.log_variance = nn.Parameter(torch.zeros(n_dims, dtype=torch.float32))
        self.logit_correlation = nn.Parameter(torch.full_like(self.log_variance, start))
        self.log_excess_degrees = (
            nn.Parameter(torch.full_like(self.log_variance, math.log(START_DEGREES - 2))) if student else None
        )

    def start_from(self, correlations: np.ndarray | None, degrees: float) -> None:
        """Replace the starting values of ν and, if they are given, of ρ / v."""
        if correlations is not None:
            self.logit_correlation.data.copy_(torch.tensor(correlations).logit())
        if self.log_excess_degrees is not None:
            self.log_excess_degrees.data.fill_(math.log(degrees - 2))

    def predictive(self, seen: Summary) -> Predictive:
        """The distribution of the next latent of each set in ``seen``."""
        variance = self.log_variance.double().exp()
        shared = variance * self.logit_correlation.double().sigmoid()  # ρ
        own = variance * (-self.logit_correlation.double()).sigmoid()  # v − ρ, without cancellation
        gain = shared / (own + seen.count * shared)
        mean = gain * seen.total
        spread = own * (1 + gain)
        if self.log_excess_degrees is None:
            return Predictive(mean, spread, None)
        excess = self.log_excess_degrees.double().exp()  # ν − 2
        beta = (seen.squares - mean * seen.total).clamp_min(0) / own
        return Predictive(mean, spread * (excess + beta) / (excess + seen.count), excess + 2 + seen.count)

    def forward(self, z: Tensor, present: Tensor | None = None) -> Tensor:
        """log p(z_i | the rows ahead of it) for sets of shape (..., n_rows, n_dims); 0 for absent rows."""
        log_prob = self.predictive(Summary.of_each(z, present).before(-2)).log_prob(z)
        return log_prob if present is None else log_prob * present

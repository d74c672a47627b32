"""The last step of an image flow: a linear map onto the axes along which sets differ.

The process gives each latent a mean of zero and a correlation of its own. Gradient descent is slow to suit
the latents to that, and meanwhile passes their offsets off as correlation. The likeliest map has a closed
form, that of probabilistic linear discriminant analysis (Ioffe, 2006).
"""

from collections.abc import Iterable, Sequence

import torch
from scipy import linalg
from torch import Tensor, nn

from skgmn._common.layers import zeros

LEAST_RATIO = 1e-4
"""The least variance between sets, over that within them. Its estimate can fall below zero."""

MOST_TURNED = 400
"""Entries past the coarsest few hundred say next to nothing about the set."""

SETS_PER_AXIS = 4
"""With fewer sets for each turned entry, the axes fit the noise in the sets' means."""

FEWEST_FREE = 500
"""Degrees of freedom within sets. With fewer, a pixel that was never inked gets too small a variance."""


def turnable(n_dims: int, sizes: Sequence[int]) -> int | None:
    """How many entries sets of these ``sizes`` can turn, or ``None`` if they are too few for axes."""
    n_turned = min(MOST_TURNED, sum(size > 1 for size in sizes) // SETS_PER_AXIS)
    return min(n_dims, n_turned) if n_turned > 1 and sum(sizes) - len(sizes) >= FEWEST_FREE else None


class Axes(nn.Module):
    """Centre all ``n_dims`` entries, and turn and scale the first ``n_turned``, which are the coarse ones."""

    centre: Tensor
    matrix: Tensor
    log_det: Tensor

    def __init__(self, n_dims: int, n_turned: int) -> None:
        super().__init__()
        self.register_buffer("centre", zeros(n_dims))
        self.register_buffer("matrix", zeros(n_turned, n_turned).fill_diagonal_(1))
        self.register_buffer("log_det", zeros())

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        turned, rest = (x - self.centre).tensor_split([len(self.matrix)], 1)
        with torch.autocast("cpu", enabled=False):
            return torch.cat([turned @ self.matrix, rest], 1), self.log_det

    def inverse(self, z: Tensor) -> Tensor:
        turned, rest = z.tensor_split([len(self.matrix)], 1)
        return torch.cat([torch.linalg.solve(self.matrix, turned, left=False), rest], 1) + self.centre

    def refit(self, sets: Iterable[Tensor]) -> tuple[Tensor, Tensor]:
        """Suit the map to ``sets`` of its outputs. Returns the new variances within and between sets."""
        k = len(self.matrix)
        means = []
        sizes = []
        scatter = zeros(k, k).double()
        squares = zeros(len(self.centre)).double()
        for z in sets:
            z = z.cpu().double()
            offsets = z - z.mean(0)
            scatter.addmm_(offsets[:, :k].T, offsets[:, :k])
            squares += offsets.square().sum(0)
            means.append(z.mean(0))
            sizes.append(len(z))
        centres = torch.stack(means)
        n_free = sum(sizes) - len(sizes)
        middle = centres.mean(0)
        leak = sum(1 / size for size in sizes) / len(sizes)
        within = squares / n_free
        apart = centres.var(0)
        ratios, turn = map(
            torch.from_numpy,
            linalg.eigh(
                _shrunk(centres[:, :k].T.cov().view(k, k), len(sizes) - 1), _shrunk(scatter / n_free, n_free)
            ),
        )
        within[:k] = 1
        apart[:k] = ratios
        self.centre.copy_(self.inverse(middle[None].to(self.centre))[0])
        self.matrix.copy_(self.matrix.cpu().double() @ turn)
        self.log_det.copy_(self.matrix.double().slogdet()[1])
        return within, (apart - leak * within).clamp_min(LEAST_RATIO * within)


def _shrunk(covariance: Tensor, n_free: int) -> Tensor:
    """Towards its diagonal, the more the fewer degrees of freedom each dimension has."""
    return covariance.lerp(covariance.diag().diag(), len(covariance) / (len(covariance) + n_free))

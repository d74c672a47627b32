"""The default classifier's transition: a gated network that forecasts the next row of a class."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from skgmn._common.layers import Linear, initialise, zeros
from skgmn._transition.gated import Layers, gate

INPUT_GAIN = 4.0
"""Points have unit length. The layers learn best from inputs this much longer."""

OPENING = 3.0
"""The gate starts nearly open, since a row itself is a poor forecast of the next."""

FORECAST_SOFTNESS = 0.5
"""Forecasts shorter than this, in standard deviations of the class means, keep their length."""


def soft_unit(x: Tensor, softness: float) -> Tensor:
    """Rows much longer than ``softness`` scaled to unit length. Unlike their directions, it is one to one."""
    return x / (x.square().sum(-1, keepdim=True) + softness**2).sqrt()


class WithinClassTransition(nn.Module):
    """Maps a point, which is a row in principal components, to the state that chains step between.

    A state is the point joined to its forecast: where the next row of its class is expected, in
    coordinates that even out the spread of the class means in ``n_directions``.
    """

    whiten: Tensor
    colour: Tensor

    def __init__(
        self,
        n_components: int,
        n_directions: int,
        hidden: Sequence[int],
        dropout: float,
        input_gain: float = INPUT_GAIN,
        opening_bias: float = OPENING,
        softness: float = FORECAST_SOFTNESS,
    ) -> None:
        super().__init__()
        self.config = {
            "n_components": n_components,
            "n_directions": n_directions,
            "hidden": tuple(hidden),
            "dropout": dropout,
            "input_gain": input_gain,
            "opening_bias": opening_bias,
            "softness": softness,
        }
        self.input_gain = input_gain
        self.opening_bias = opening_bias
        self.softness = softness
        sizes = (n_components, *hidden)
        self.layers = Layers(sizes, dropout)
        self.update = Linear(sizes[-1], n_directions)
        self.opening = Linear(sizes[-1], 1)
        self.register_buffer("whiten", zeros(n_components, n_directions))
        self.register_buffer("colour", zeros(n_directions, n_components))

    def reset(self, axes: Tensor, spread: Tensor, unit: Tensor, generator: torch.Generator) -> None:
        """Draw the starting weights, for class means with this ``spread`` along the rows of ``axes``.

        The network's output along each axis is in that axis's ``unit``.
        """
        initialise(self, generator)
        self.whiten.copy_(axes.T / spread)
        self.colour.copy_(axes * unit[:, None])

    def relative_spread(self) -> np.ndarray:
        """For each column of a state, the class means' spread over the average. A point's columns have 1."""
        spread = 1 / self.whiten.norm(dim=0).numpy()
        return np.r_[np.ones(len(self.whiten)), spread / spread.mean()]

    def location(self, points: Tensor, generator: torch.Generator | None = None) -> Tensor:
        """The expected next point after each of ``points``."""
        hidden = self.layers(self.input_gain * points, generator)
        return gate(points, self.update(hidden) @ self.colour, self.opening(hidden) + self.opening_bias)

    def forward(self, points: Tensor, length: int = 0) -> Tensor:
        """The mean state along the likeliest ``length`` steps from each of ``points``."""
        total = points.new_zeros(len(points), sum(self.whiten.shape))
        for _ in range(length + 1):
            following = self.location(points)
            total += torch.cat([points, soft_unit(following @ self.whiten, self.softness)], -1)
            points = following
        return total / (length + 1)

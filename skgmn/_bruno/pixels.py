"""The fixed first step for images: dequantisation and a logit."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from skgmn._common.device import as_tensor
from skgmn._data.validation import Rows, row_blocks

TOP = 255
"""The brightest of the 256 grey levels."""

MARGIN = 0.05
"""How far from 0 and 1 the pixels are kept before the logit, as in Real NVP."""

ROUNDING = 1e-3
"""How far outside 0..1 a float pixel may lie, as resampling or half precision leaves it."""

SAMPLE_SIZE = 1000
"""Images that the logits' mean and spread are estimated on; two numbers need no more."""

MIN_SPREAD = 0.1
"""A floor under that spread, for blank images: about that of the dequantisation noise."""


@dataclass(frozen=True)
class Pixels:
    """Maps flat (height, width, channels) images to standardised logits, channels first.

    ``white`` is 1 or 255: the unit of densities and samples. Rows passed in are in that unit.
    """

    image_shape: tuple[int, int, int]
    white: int
    margin: float = MARGIN
    mean: float = 0.0
    spread: float = 1.0

    @classmethod
    def fit(cls, X: Rows, rows: np.ndarray, image_shape: tuple[int, int, int]) -> "Pixels":
        """The map for the images ``X[rows]``."""
        plain = cls(image_shape, white_level(X, 1))
        logits = plain.encode(as_tensor(X[rows[:: math.ceil(len(rows) / SAMPLE_SIZE)]]))[0].numpy()
        return replace(plain, mean=float(logits.mean()), spread=max(float(logits.std()), MIN_SPREAD))

    @property
    def flow_shape(self) -> tuple[int, ...]:
        height, width, channels = self.image_shape
        return channels, height, width

    def unit(self, X: Rows, name: str) -> float:
        """The factor that takes ``X`` to this map's unit. What is not pixels is refused."""
        return self.white / white_level(X, self.white if X.dtype.kind in "iu" else 1, name)

    def encode(self, x: Tensor, noise: Tensor | float = 0.5) -> tuple[Tensor, Tensor, Tensor]:
        """The flow's input, the entries that bypass the flow (none), and log |Jacobian|.

        ``noise``, in 0..1, says where in its grey level each pixel is put.
        """
        slope = (1 - 2 * self.margin) / (TOP + 1)
        inside = self.margin + slope * ((x * (TOP / self.white)).clamp(0, TOP) + noise)
        low = inside.log()
        high = torch.log1p(-inside)
        log_det = x.shape[1] * math.log(slope * TOP / self.white / self.spread) - (low + high).sum(1)
        logits = ((low - high - self.mean) / self.spread).unflatten(1, self.image_shape)
        return logits.permute(0, 3, 1, 2).flatten(1), x[:, :0], log_det

    def decode(self, logits: Tensor, rest: Tensor) -> Tensor:
        """The nearest valid images: within 0..white, and whole numbers if that is 255."""
        logits = logits.unflatten(1, self.flow_shape).permute(0, 2, 3, 1).flatten(1)
        inside = torch.sigmoid(logits * self.spread + self.mean)
        levels = ((inside - self.margin) / (1 - 2 * self.margin) * (TOP + 1) - 0.5).clamp(0, TOP)
        return levels.round() if self.white == TOP else levels / TOP

    def rest_log_prob(self, rest: Tensor) -> Tensor:
        return rest.new_zeros(len(rest))

    def sample_rest(self, n_samples: int, rng: np.random.Generator) -> Tensor:
        return torch.zeros(n_samples, 0, dtype=torch.float64)


def white_level(X: Rows, default: int, name: str = "X") -> int:
    """255 for whole numbers that exceed 1, 1 for fractions, and ``default`` for nothing but 0 and 1."""
    low = float(X.min())
    high = float(X.max())
    whole = X.dtype.kind != "f" or all(
        np.array_equal(part, np.rint(part))
        for part in ([X.data] if sparse.issparse(X) else (X[block] for block in row_blocks(*X.shape)))
    )
    if whole and low >= 0 and high <= TOP:
        return TOP if high > 1 else default
    if low >= -ROUNDING and high <= 1 + ROUNDING:
        return 1
    raise ValueError(
        f"With image_shape, pixels must be integers in 0..255 or floats in 0..1, but {name} runs from "
        f"{low:g} to {high:g}{'' if whole else ' with fractions'}. Scale it, or leave image_shape out "
        "to model a table."
    )


def check_frame_shape(frames: Any, image_shape: tuple[int, ...] | None, name: str = "X") -> None:
    """Refuse images of the right size in another layout, which flattening would scramble."""
    if image_shape is None or not isinstance(frames, np.ndarray) or frames.ndim < 3:
        return
    if [side for side in frames.shape[1:] if side > 1] != [side for side in image_shape if side > 1]:
        raise ValueError(
            f"The images in {name} have shape {frames.shape[1:]}, but image_shape is {image_shape}. "
            "Put the axes in the order height, width, channels."
        )

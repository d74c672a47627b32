"""Real NVP: affine couplings, dense for tables and multi-scale convolutional for images."""

import math
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from skgmn._bruno.axes import Axes
from skgmn._common.layers import Conv2d, Linear, initialise

Plan = tuple[tuple[int, ...], bool, bool, int, int]
"""The first arguments of one `Level`."""

MAX_LOG_SCALE = 1.0
"""The logarithm of a coupling's greatest stretch, which keeps far rows finite."""

SMALLEST_SIDE = 4
"""Images are halved while they stay this large: a 3 × 3 kernel needs something to slide over."""

DENSE_SHARE = 0.2
"""The share of an image flow's couplings that are dense. They join distant parts of the picture."""

DENSE_WIDTH = 4
"""How many times wider than the convolutions those are; a dense unit costs far less."""

MAX_DENSE = 2048
"""The most entries that the dense couplings take in, so that their weights do not grow with the image."""


class Coupling(nn.Module):
    """Shift and scale the entries where ``kept`` is false, by a function of those where it is true."""

    kept: Tensor

    def __init__(self, kept: Tensor, width: int, max_log_scale: float) -> None:
        super().__init__()
        self.max_log_scale = max_log_scale
        self.register_buffer("kept", kept[None].clone())
        n = len(kept)
        if kept.ndim == 1:
            layers: list[nn.Module] = [Linear(n, width), Linear(width, width), Linear(width, 2 * n)]
        else:
            layers = [Conv2d(a, b, 3, padding=1) for a, b in [(n, width), (width, width), (width, 2 * n)]]
        self.hidden = nn.Sequential(layers[0], nn.ReLU(inplace=True), layers[1], nn.ReLU(inplace=True))
        self.head = layers[2]  # left at zero, so that a coupling starts as the identity

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        shift, log_scale = self._affine(x)
        return (x + shift) * log_scale.exp(), log_scale.flatten(1).sum(1)

    def inverse(self, z: Tensor) -> Tensor:
        shift, log_scale = self._affine(z)
        return z * (-log_scale).exp() - shift

    def _affine(self, x: Tensor) -> tuple[Tensor, Tensor]:
        kept = self.kept.to(x.dtype)
        shift, raw = self.head(self.hidden(x * kept)).to(x.dtype).chunk(2, 1)
        return shift * (1 - kept), raw.contiguous().tanh() * (self.max_log_scale * (1 - kept))


class Level(nn.Module):
    """The couplings at one scale. The entries of a row past ``shape`` were factored out, and pass by.

    With ``squeeze``, each 2 × 2 patch of the image first becomes one pixel with four times the channels.
    With ``checker``, the patches' diagonals lead the output, so that the next level gets a checkerboard.
    """

    order: Tensor

    def __init__(
        self,
        shape: tuple[int, ...],
        squeeze: bool,
        checker: bool,
        n_couplings: int,
        width: int,
        max_log_scale: float,
    ) -> None:
        super().__init__()
        self.shape = shape
        self.squeeze = squeeze
        self.size = math.prod(shape)
        self.inner = (4 * shape[0], shape[1] // 2, shape[2] // 2) if squeeze else shape
        channels = torch.arange(self.inner[0])
        self.register_buffer("order", channels.view(-1, 4).T[[0, 3, 1, 2]].flatten() if checker else channels)
        self.couplings = nn.ModuleList(
            Coupling(_mask(self.inner, index, squeeze), width, max_log_scale) for index in range(n_couplings)
        )

    def forward(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        x = rows[:, : self.size].unflatten(1, self.shape)
        if self.squeeze:
            x = functional.pixel_unshuffle(x, 2)
        if x.ndim == 4:
            x = x.contiguous(memory_format=torch.channels_last)  # the layout that convolutions run in
        log_det = rows.new_zeros(len(rows))
        for coupling in self.couplings:
            x, change = coupling(x)
            log_det = log_det + change
        return torch.cat([x[:, self.order].flatten(1), rows[:, self.size :]], 1), log_det

    def inverse(self, rows: Tensor) -> Tensor:
        z = rows[:, : self.size].unflatten(1, self.inner)[:, self.order.argsort()]
        for coupling in reversed(self.couplings):
            z = cast(Any, coupling).inverse(z)
        if self.squeeze:
            z = functional.pixel_shuffle(z, 2)
        return torch.cat([z.flatten(1), rows[:, self.size :]], 1)


class Flow(nn.Module):
    """A bijection of flat rows. Images come channels first."""

    def __init__(
        self, plans: list[Plan], max_log_scale: float = MAX_LOG_SCALE, axes: Axes | None = None
    ) -> None:
        super().__init__()
        self.levels = nn.ModuleList(Level(*plan, max_log_scale) for plan in plans)
        self.axes = axes

    def initialise(self, generator: torch.Generator) -> None:
        """Draw the hidden weights. The flow is still the identity, up to a permutation."""
        for module in self.modules():
            if isinstance(module, Coupling):
                initialise(module.hidden, generator)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The latents (n_rows, n_dims), and the log-determinant of each row's Jacobian."""
        log_det = x.new_zeros(len(x))
        for step in self._steps():
            x, change = step(x)
            log_det = log_det + change
        return x, log_det

    def inverse(self, z: Tensor) -> Tensor:
        for step in reversed(self._steps()):
            z = step.inverse(z)
        return z

    def _steps(self) -> list[Any]:
        return [*self.levels, *([] if self.axes is None else [self.axes])]


def plan_levels(shape: tuple[int, ...], n_couplings: int, width: int) -> list[Plan]:
    """The levels for a table of ``shape`` (n_dims,), or for images of (channels, height, width).

    Images pass through ever coarser convolutional levels, the last of which is the deepest and has
    the full width, and then a dense one. Each level factors out half its entries: the fine
    detail, which says least about the set.
    """
    if len(shape) == 1:  # one column has nothing to be coupled to
        return [(shape, False, False, n_couplings, width)] if shape[0] > 1 else []
    n_dense = int(DENSE_SHARE * n_couplings)
    left = n_couplings - n_dense
    n_halvings = 0
    while n_halvings < left // 2 and all(
        side % 2 ** (n_halvings + 1) == 0 and side >> (n_halvings + 1) >= SMALLEST_SIDE for side in shape[1:]
    ):
        n_halvings += 1
    plans: list[Plan] = []
    for remaining in range(n_halvings, 1, -1):
        count = max(2, (left - 1) // remaining)
        plans.append((shape, True, True, count, max(1, width // 2)))
        shape = (2 * shape[0], shape[1] // 2, shape[2] // 2)
        left = left - count
    plans.append((shape, n_halvings > 0, False, left, width))
    size = min(math.prod(shape) // 2, MAX_DENSE)
    if n_dense and size > 1:
        plans.append(((size,), False, False, n_dense, DENSE_WIDTH * width))
    return plans


def _mask(shape: tuple[int, ...], index: int, squeezed: bool) -> Tensor:
    """The entries that coupling number ``index`` keeps. Two in a row are complements; pairs differ."""
    pair, flip = divmod(index, 2)
    if len(shape) == 3 and not squeezed:
        channel, row, column = torch.meshgrid(*(torch.arange(n) for n in shape), indexing="ij")
        return (row + column + pair * channel) % 2 != flip
    place = torch.arange(shape[0]).view(-1, *[1] * (len(shape) - 1))
    bit = pair % (shape[0] - 1).bit_length()
    if squeezed and bit == 0:
        place = place ^ (place >> 1) ^ 1  # the diagonals of each patch: a checkerboard before the squeeze
    return (place >> bit) % 2 == flip

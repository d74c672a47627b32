"""A whole BRUNO model, and its exact evaluation in float64."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from skgmn._bruno.axes import Axes
from skgmn._bruno.flow import MAX_LOG_SCALE, Flow, Plan
from skgmn._bruno.pixels import Pixels
from skgmn._bruno.process import Process, Summary
from skgmn._bruno.table import WhitenedTable
from skgmn._common.device import CPU, as_tensor, on_device
from skgmn._data.validation import Rows, row_blocks

CPU_IMAGE_COST = 256
"""How many table entries a pixel counts as, in sizing blocks. Within a CPU's cache they run twice as fast."""

GPU_IMAGE_COST = 16
"""The same on a GPU, which gains from larger blocks."""


class Model(nn.Module):
    """A fixed map (``front``), a flow, and a process over the flow's output.

    The flow ends in `Axes`, unless ``n_turned`` is ``None``.
    """

    def __init__(
        self,
        front: Pixels | WhitenedTable,
        levels: list[Plan],
        student: bool,
        max_log_scale: float = MAX_LOG_SCALE,
        n_turned: int | None = None,
    ) -> None:
        super().__init__()
        self.config: dict[str, Any] = {
            "front": front,
            "levels": levels,
            "student": student,
            "max_log_scale": max_log_scale,
            "n_turned": n_turned,
        }
        self.n_dims = math.prod(front.flow_shape)
        self.flow = Flow(levels, max_log_scale, None if n_turned is None else Axes(self.n_dims, n_turned))
        self.process = Process(self.n_dims, student)

    @property
    def front(self) -> Pixels | WhitenedTable:
        return self.config["front"]

    @torch.no_grad()
    def refit_axes(self, sets: Iterable[Tensor]) -> None:
        """Set the axes, v and ρ to the likeliest for ``sets`` of latents."""
        assert self.flow.axes is not None
        within, between = self.flow.axes.refit(sets)
        self.process.log_variance.copy_((within + between).log())
        self.process.logit_correlation.copy_((between / within).log())

    def latents(
        self, X: Rows, device: torch.device, name: str = "X"
    ) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """For each block of rows: the latents, the entries that bypass the flow, and log p(x) − log p(z)."""
        unit = self.front.unit(X, name)
        flow = on_device(self.flow, device)
        for block in self._blocks(X, device):
            x, rest, log_det = self.front.encode(as_tensor(X[block]) * unit)
            z, change = (part.cpu() for part in flow(x.to(device)))
            offset = log_det + change + self.front.rest_log_prob(rest)
            finite(offset + z.square().sum(1) + rest.sum(1), name, block.start)
            yield z, rest, offset

    def encode(self, X: Rows, device: torch.device, name: str = "X") -> tuple[Tensor, Tensor]:
        """The latents that the process models, and log p(x) − log p(z)."""
        z, offset = zip(*((z, offset) for z, _, offset in self.latents(X, device, name)), strict=True)
        return torch.cat(z), torch.cat(offset)

    def decode(self, latents: Rows, device: torch.device) -> np.ndarray:
        """The rows whose latents, followed by the entries that bypass the flow, are ``latents``."""
        flow = on_device(self.flow, device)
        rows = []
        for block in self._blocks(latents, device):
            z = as_tensor(latents[block])
            x = flow.inverse(z[:, : self.n_dims].to(device)).to(CPU)
            rows.append(self.front.decode(x, z[:, self.n_dims :]))
        return torch.cat(rows).numpy()

    def summarise(self, X: Rows, device: torch.device, name: str, owners: np.ndarray) -> Summary:
        """The sets that the rows of ``X`` form, where ``owners`` numbers each row's set from 0."""
        seen = Summary.empty(owners.max() + 1, self.n_dims)
        left = torch.tensor(owners)
        for z, _, _ in self.latents(X, device, name):
            seen.add_rows_(z, left[: len(z)])
            left = left[len(z) :]
        return seen

    def sequence_log_prob(self, z: Tensor, members: np.ndarray) -> Tensor:
        """log p(z_i | the members ahead of it) for one set of any size."""
        seen = Summary.empty(1, self.n_dims)
        parts = []
        for block in row_blocks(len(members), self.n_dims):
            rows = z[members[block]]
            each = Summary.of_each(rows)
            parts.append(self.process.predictive(seen + each.before()).log_prob(rows))
            seen = seen + each.pooled()
        return torch.cat(parts)

    def _blocks(self, X: Rows, device: torch.device) -> list[slice]:
        cost = CPU_IMAGE_COST if device.type == "cpu" else GPU_IMAGE_COST
        return row_blocks(X.shape[0], X.shape[1] * (cost if isinstance(self.front, Pixels) else 1))


def finite(values: Tensor | np.ndarray, name: str = "X", first_row: int = 0) -> np.ndarray:
    """``values`` as an array, with one or more for each row of ``name``. An overflow is refused."""
    array = values.numpy() if isinstance(values, Tensor) else values
    if not np.isfinite(array).all():
        row = first_row + np.nonzero(~np.isfinite(array))[0][0]
        raise ValueError(
            f"Row {row} of {name} is so far from the rows given to fit that the result overflows. "
            "Check its units, or drop it."
        )
    return array

"""The transition of several unrelated sequences."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from skgmn._geometry.landmarks import Landmarks


class MixtureTransition(nn.Module):
    """``T(next | current, before)`` of one of the ``parts``: that of the landmark nearest the current row."""

    def __init__(self, parts: Sequence[Any], landmarks: Landmarks) -> None:
        super().__init__()
        self.parts = nn.ModuleList(parts)
        self.landmarks = landmarks
        self.pair_width = max(part.pair_width for part in parts)

    def log_prob(self, x: Tensor, y: Tensor, before: Tensor | None = None) -> Tensor:
        return self.by_part(x, before, lambda part, rows, past: part.log_prob(x[rows], y[rows], past))

    def pairwise(self, x: Tensor, y: Tensor, before: Tensor | None = None) -> Tensor:
        return self.by_part(x, before, lambda part, rows, past: part.pairwise(x[rows], y, past))

    def sample(self, x: Tensor, before: Tensor | None, generator: torch.Generator) -> Tensor:
        return self.by_part(x, before, lambda part, rows, past: part.sample(x[rows], past, generator))

    def part_at(self, x: Tensor) -> Any:
        """The part that the first row of ``x`` follows."""
        return self.parts[int(self._nearest(x)[0])]

    def by_part(self, x: Tensor, before: Tensor | None, call: Callable[..., Tensor]) -> Tensor:
        """``call(part, row numbers, their rows before)`` for each part, put back in the order of ``x``."""
        nearest = self._nearest(x)
        groups = {label: torch.nonzero(nearest == label)[:, 0] for label in nearest.unique().tolist()}
        values = [
            call(self.parts[label], rows, None if before is None else before[rows])
            for label, rows in groups.items()
        ]
        return torch.cat(values)[torch.cat(list(groups.values())).argsort()]

    def _nearest(self, x: Tensor) -> Tensor:
        return torch.as_tensor(self.landmarks.label(self.landmarks.project(x.detach().cpu().numpy())))

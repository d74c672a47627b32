"""The paper's gate, and the layers around it."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from skgmn._common.layers import Linear, drop


class Layers(nn.Module):
    """Dense layers through ``sizes``, each followed by ReLU and dropout. One size gives the identity."""

    def __init__(self, sizes: Sequence[int], dropout: float) -> None:
        super().__init__()
        self.dropout = dropout
        self.layers = nn.ModuleList(Linear(a, b) for a, b in pairwise(sizes))

    def forward(self, x: Tensor, generator: torch.Generator | None = None) -> Tensor:
        for layer in self.layers:
            x = drop(layer(x).relu(), self.dropout, generator)
        return x


def gate(state: Tensor, update: Tensor, opening: Tensor) -> Tensor:
    """``U * update + (1 - U) * state``, with ``U = sigmoid(opening)``."""
    return state + opening.sigmoid() * (update - state)

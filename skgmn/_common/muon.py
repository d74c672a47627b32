"""Muon (Jordan et al., 2024): momentum made orthogonal, for the matrices and kernels of a network."""

import math

import torch
from torch import Tensor

MOMENTUM = 0.9

ADAM_STEP = 0.2
"""The root mean square of a typical step of Adam, over its rate. Muon's steps are scaled to match."""

QUINTIC = (3.4445, -4.775, 2.0315)
"""Jordan's odd polynomial, which drives a singular value in 0..1 to between about 0.7 and 1.2."""

N_ITERATIONS = 5
"""Enough to lift a singular value of a five-hundredth."""


class Muon:
    """An optimiser for `train`. ``torch.optim.Muon`` takes no kernels."""

    def __init__(self, parameters: list[Tensor], rate: float, weight_decay: float) -> None:
        self.rate = rate
        self.weight_decay = weight_decay
        self.states = [(weight, weight.new_zeros(weight.shape).flatten(1)) for weight in parameters]

    @torch.no_grad()
    def step(self, decay: float, warmth: float) -> None:
        rate = self.rate * decay * warmth
        for weight, momentum in self.states:
            assert weight.grad is not None
            gradient = weight.grad.flatten(1)
            momentum.lerp_(gradient, 1 - MOMENTUM)
            update = orthogonalise(gradient.lerp(momentum, MOMENTUM))
            weight.mul_(1 - rate * self.weight_decay)
            weight.sub_(update.reshape_as(weight), alpha=rate * ADAM_STEP * math.sqrt(max(update.shape)))

    def flush(self, negligible: float) -> None:
        for _, momentum in self.states:
            momentum.masked_fill_(momentum.abs() < negligible, 0)


def orthogonalise(matrix: Tensor) -> Tensor:
    """Keep the singular vectors and bring the singular values near 1, by Newton–Schulz iteration."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    linear, cubic, quintic = QUINTIC
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(N_ITERATIONS):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(gram.addmm(gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear)
    return matrix

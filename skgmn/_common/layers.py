"""Layers and noise that draw from a local generator, never from torch's global one."""

import math
from typing import Any

import torch
from torch import Tensor, nn


class Linear(nn.Linear):
    """A float32 ``nn.Linear`` that starts at zero, until `initialise` draws its weights."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **{"dtype": torch.float32, **kwargs})

    def reset_parameters(self) -> None:
        for parameter in self.parameters():
            nn.init.zeros_(parameter)


class Conv2d(nn.Conv2d):
    """A float32 ``nn.Conv2d`` that starts at zero, until `initialise` draws its weights."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **{"dtype": torch.float32, **kwargs})

    def reset_parameters(self) -> None:
        for parameter in self.parameters():
            nn.init.zeros_(parameter)


def zeros(*shape: int) -> Tensor:
    """Float32 zeros, whatever torch's default dtype is."""
    return torch.zeros(shape, dtype=torch.float32)


def ones(*shape: int) -> Tensor:
    """Float32 ones, whatever torch's default dtype is."""
    return torch.ones(shape, dtype=torch.float32)


def make_generator(seed: int, device: torch.device | str = "cpu") -> torch.Generator:
    """A seeded generator on ``device``."""
    return torch.Generator(device).manual_seed(int(seed))


def initialise(module: nn.Module, generator: torch.Generator) -> None:
    """Draw the weights of every `Linear` and `Conv2d` in ``module``, by torch's default rule."""
    for layer in module.modules():
        if isinstance(layer, Linear | Conv2d):
            bound = 1 / math.sqrt(max(1, math.prod(layer.weight.shape[1:])))
            for parameter in layer.parameters():
                nn.init.uniform_(parameter, -bound, bound, generator=generator)


def drop(x: Tensor, rate: float, generator: torch.Generator | None) -> Tensor:
    """Dropout. Without a generator, which is how modules are evaluated, it does nothing."""
    if generator is None or rate == 0:
        return x
    keep = torch.rand(x.shape, generator=generator, device=x.device, dtype=torch.float32) >= rate
    return x * keep / (1 - rate)


def normal_like(x: Tensor, generator: torch.Generator) -> Tensor:
    """Standard normal noise in the shape, type and place of ``x``."""
    return torch.randn(x.shape, generator=generator, device=generator.device, dtype=x.dtype).to(x.device)

"""A network that the user trained."""

import copy

from torch import nn

SIDE = 224
"""The size that most such networks were trained at."""


def frozen_copy(module: nn.Module) -> nn.Module:
    """A float32 copy in evaluation mode, so that the user's own module is never touched."""
    return copy.deepcopy(module).float().eval().requires_grad_(False)


def expected_channels(module: nn.Module) -> int | None:
    """1 or 3, where the module's first convolution says so."""
    first = next((layer for layer in module.modules() if isinstance(layer, nn.Conv2d)), None)
    return first.in_channels if first is not None and first.in_channels in (1, 3) else None

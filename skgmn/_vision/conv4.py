"""The paper's feature extractor, and its training by softmax regression."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from skgmn._common.layers import Conv2d, Linear, initialise, make_generator
from skgmn._common.training import train

FILTERS = 64
SIDE = 84
"""The paper's image size."""
SHORTEST = 16
"""Four poolings leave one pixel of this."""

BATCH_SIZE = 128
LEARNING_RATE = 0.003
WEIGHT_DECAY = 0.05
EPOCHS = 10
"""The default length of training."""

FEWEST_STEPS = 200
"""Few images still get so many steps."""

SHIFT = 0.08
"""Training images move by up to this share of their sides."""

SMOOTHING = 0.1
"""Label smoothing, which stops features from growing without bound once the classes are apart."""


class Conv4(nn.Module):
    """Four blocks of 3 × 3 convolution, batch normalisation, ReLU and 2 × 2 pooling."""

    def __init__(self, channels: int, filters: int = FILTERS) -> None:
        super().__init__()
        self.config = {"channels": channels, "filters": filters}
        self.blocks = nn.ModuleList(
            nn.Sequential(Conv2d(a, b, 3, padding=1, bias=False), nn.BatchNorm2d(b, dtype=torch.float32))
            for a, b in pairwise([channels] + 4 * [filters])
        )

    def forward(self, images: Tensor) -> Tensor:
        images = images.contiguous(memory_format=torch.channels_last)
        for block in self.blocks:
            images = functional.max_pool2d(block(images), 2).relu()  # the same as ReLU first, for less work
        return images.flatten(1)


def train_conv4(
    images: Tensor, codes: Tensor, n_steps: int | None, device: torch.device, seed: int, verbose: int
) -> Conv4:
    """Train on (n, channels, height, width) images and their classes. The result is on the CPU."""
    n, channels, height, width = images.shape
    network = Conv4(channels)
    head = Linear(FILTERS * (height // SHORTEST) * (width // SHORTEST), int(codes.max()) + 1)
    both = nn.Sequential(network, head)
    initialise(both, make_generator(seed))
    both.to(device)
    images = images.to(device)
    codes = codes.to(device)
    generator = make_generator(seed + 1, device)

    def loss(step: int) -> Tensor:
        batch = torch.randint(n, (min(BATCH_SIZE, max(n, 2)),), generator=generator, device=device)
        logits = both(_shifted(images[batch], generator))
        return functional.cross_entropy(logits, codes[batch], label_smoothing=SMOOTHING)

    train(
        both,
        loss,
        n_steps=n_steps or max(EPOCHS * n // BATCH_SIZE, FEWEST_STEPS),
        learning_rate=LEARNING_RATE,
        weight_decay=WEIGHT_DECAY,
        anneal=True,
        verbose=verbose,
    )
    network.zero_grad()
    return network.cpu().requires_grad_(False)


def _shifted(images: Tensor, generator: torch.Generator) -> Tensor:
    """Each image moved by its own whole number of pixels, with its edges repeated."""
    for axis in (2, 3):
        length = images.shape[axis]
        reach = round(SHIFT * length)
        moves = torch.randint(-reach, reach + 1, (len(images), 1), generator=generator, device=images.device)
        sources = (torch.arange(length, device=images.device) + moves).clamp(0, length - 1)
        sources = sources[:, None, :, None] if axis == 2 else sources[:, None, None, :]
        images = images.gather(axis, sources.expand_as(images))
    return images

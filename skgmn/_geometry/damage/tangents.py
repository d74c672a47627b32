"""The directions in which damage moves a frame, and distances that leave those directions out.

Each frame is shifted, turned, exposed and blurred a little. The changes are its *tangents*, and the tangent
distance of Simard and others is what remains of a difference once they have explained all they can.
"""

import dataclasses
from collections.abc import Collection

import numpy as np
import torch

from skgmn._geometry.vectors import TINY

FAMILIES = ("shift", "turn", "exposure", "tone", "focus", "learnt")
"""The kinds of tangents. The first two move the picture, and the last is the same for all frames."""

MOVES = FAMILIES[:2]


@dataclasses.dataclass(frozen=True)
class Optics:
    """How frames are compared and corrected. A model keeps these numbers, as its answers depend on them."""

    sigma: float = 1.0  # pixels of blur, which hides grain and compression and makes damage nearly linear
    stride: int = 2  # blurred frames are compared at every so many pixels
    focus: tuple[float, ...] = (0.9, 1.7)  # the blurs whose changes are the tangents of focus
    ridge: float = 1e-4  # added to each tangent's energy, as a share of it: some are nearly parallel
    faintest: float = 1e-8  # a tangent with less energy, as of a blank frame, explains nothing
    rounds: int = 3  # tangents are straight and damage is not, so each family is removed so many times
    levels: tuple[float, float] = (-1.0, 2.0)  # unbounded, the powers of a wrongly toned frame would overflow


OPTICS = Optics()


def blur(frames: torch.Tensor, sigma: float, stride: int = 1) -> torch.Tensor:
    """A Gaussian blur of (n, channels, height, width) frames, at every ``stride``-th pixel."""

    def matrix(side: int) -> torch.Tensor:
        pixels = torch.arange(side, dtype=frames.dtype, device=frames.device)
        weights = torch.exp(-(((pixels[::stride, None] - pixels) / sigma) ** 2) / 2) + TINY
        return weights / weights.sum(dim=1, keepdim=True)

    return matrix(frames.shape[2]) @ (frames @ matrix(frames.shape[3]).T)


def warp(frames: torch.Tensor, moves: torch.Tensor) -> torch.Tensor:
    """Undo each frame's (n, 4) amounts of the tangents of `MOVES`."""
    height, width = frames.shape[2:]
    down, across = _places(frames)
    right, lower, zoom, turn = moves.T[:, :, None, None]
    x = across - right - zoom * across - turn * down
    y = down - lower - zoom * down + turn * across
    grid = torch.stack([2 * x / width, 2 * y / height], dim=-1)
    return torch.nn.functional.grid_sample(frames, grid, "bicubic", "border", align_corners=False)


def tangents_of(
    frames: torch.Tensor, family: str, learnt: torch.Tensor, optics: Optics, margin: int = 0, stride: int = 1
) -> torch.Tensor:
    """The (n, tangents, channels, height, width) tangents of one ``family``, within the ``margin``."""

    def seen(pictures: torch.Tensor) -> torch.Tensor:
        return interior(pictures, margin, stride)

    if family == "learnt":
        return seen(learnt).expand(len(frames), -1, -1, -1, -1)
    if family == "focus":
        softer = [seen(frames), *(seen(blur(frames, sigma)) for sigma in optics.focus)]
        return torch.stack(softer, dim=1).diff(dim=1)
    if family == "tone":
        return torch.stack([seen(frames) ** 2, seen(frames) ** 3], dim=1)
    if family == "exposure":
        levels = seen(frames)[:, None]
        channels = torch.eye(frames.shape[1], dtype=frames.dtype, device=frames.device)[:, :, None, None]
        offsets = channels.expand(len(frames), -1, *levels.shape[2:])
        return torch.cat([offsets, channels * levels], dim=1)
    # Rolling wraps round, which is right within a margin.
    dy, dx = ((seen(frames.roll(-1, axis)) - seen(frames.roll(1, axis))) / 2 for axis in (2, 3))
    if family == "shift":
        return torch.stack([dx, dy], dim=1)
    down, across = map(seen, _places(frames))
    return torch.stack([dx * across + dy * down, dx * down - dy * across], dim=1)


def interior(pictures: torch.Tensor, margin: int, stride: int) -> torch.Tensor:
    height, width = pictures.shape[-2:]
    return pictures[..., margin : height - margin : stride, margin : width - margin : stride]


def _places(frames: torch.Tensor) -> list[torch.Tensor]:
    """Each pixel's distance below and to the right of the centre."""
    sides = (torch.arange(side).to(frames) - (side - 1) / 2 for side in frames.shape[2:])
    return list(torch.meshgrid(*sides, indexing="ij"))


@dataclasses.dataclass
class Comparison:
    """Each frame against each of some others, along the frame's own tangents, whose families are ``names``.

    ``squares`` (n, m) holds the plain squared distances, ``inner`` (n, tangents, m) the products of the
    tangents with the differences, and ``gram`` (n, tangents, tangents) those with each other.
    """

    names: np.ndarray
    squares: torch.Tensor
    inner: torch.Tensor
    gram: torch.Tensor

    @classmethod
    def of(
        cls,
        frames: torch.Tensor,
        others: torch.Tensor,
        families: Collection[str],
        learnt: torch.Tensor,
        margin: int,
        optics: Optics,
    ) -> "Comparison":
        stride = optics.stride
        blocks = {name: tangents_of(frames, name, learnt, optics, margin, stride) for name in families}
        names = np.repeat(list(blocks), [block.shape[1] for block in blocks.values()])
        tangents = torch.cat(list(blocks.values()), dim=1).flatten(2)
        targets = interior(others, margin, stride).flatten(1)
        centre = targets.mean(dim=0)
        targets = targets - centre
        own = interior(frames, margin, stride).flatten(1) - centre
        squares = (own**2).sum(dim=1)[:, None] + (targets**2).sum(dim=1) - 2 * own @ targets.T
        gram = tangents @ tangents.mT
        ridge = optics.ridge * gram.diagonal(dim1=1, dim2=2) + optics.faintest
        inner = (tangents @ targets.T).sub_(tangents @ own[:, :, None])
        return cls(names, squares, inner, gram + torch.diag_embed(ridge))

    def remainders(self, families: Collection[str]) -> np.ndarray:
        """The squared distances that these families leave unexplained."""
        chosen = np.flatnonzero(np.isin(self.names, list(families)))
        factor = torch.linalg.cholesky(self.gram[:, chosen][:, :, chosen])
        whitening = factor.new_zeros(len(factor), len(chosen), len(self.names))
        whitening[:, :, chosen] = torch.linalg.inv(factor)
        return (self.squares - (whitening @ self.inner).square_().sum(dim=1)).clamp(min=TINY).cpu().numpy()

    def amounts(self) -> torch.Tensor:
        """The (n, tangents, m) amounts of the tangents that lead to each of the others."""
        return torch.linalg.inv(self.gram) @ self.inner

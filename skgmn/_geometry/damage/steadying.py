"""Frames held steady: each is brought to the place, tone and focus of the frames around it.

Neighbours are found by tangent distance, which damage does not mislead. Only what changes from one
neighbour to the next is removed, so a pan or a fade stays. Frames are steadied only on the
evidence that the path is clearly longer otherwise. They are then blurred a little, and brought to one focus.
"""

import dataclasses
from collections.abc import Collection

import numpy as np
import torch

from skgmn._common.device import as_tensor
from skgmn._data.validation import row_blocks
from skgmn._geometry.damage.learning import learn_directions
from skgmn._geometry.damage.tangents import (
    FAMILIES,
    MOVES,
    OPTICS,
    Comparison,
    Optics,
    blur,
    interior,
    tangents_of,
    warp,
)
from skgmn._geometry.paths import along, excess, quick_path, squared_distances
from skgmn._geometry.vectors import TINY

EVIDENCE = 0.025
"""The log of how much longer a typical step must be for damage to count. Learnt tangents need twice this."""

DISAGREEMENT = 0.065
"""The same, summed over both ways, between the path of the pixels and that of all tangents."""

STAND_INS = {"exposure": "tone"}
"""A family whose tangents could do another's work is left out with it."""

JUMP = 0.25
"""Damage jumps somewhere along the pixels' own path, by this share of its usual jump. A fade never does."""

FAR_SHORTER = 0.5
"""False neighbours cannot be registered so well that a typical step shrinks to this share."""

N_NEIGHBOURS = 4

KEEP = 0.2
"""How strongly a frame keeps its own place and tone, beside a neighbour that is as unlike it as damage is."""

MARGIN = 2
"""The pixels at each edge that are never compared. Shake widens this, to an eighth of the frame at most."""


@dataclasses.dataclass
class Steadier:
    """The ``families`` that were removed from the ``references``, the ``learnt`` one's tangents included."""

    families: list[str]
    learnt: np.ndarray
    references: np.ndarray
    margin: int
    optics: Optics = OPTICS

    @property
    def moves_frames(self) -> bool:
        return bool(set(self.families) & set(MOVES))

    def steady(self, frames: np.ndarray, device: torch.device) -> np.ndarray:
        """Bring each frame to the place, tone and focus of its likest reference."""
        references = as_tensor(self.references, device)
        steadied = []
        for block in row_blocks(len(frames), 16 * max(len(references), references[0].numel())):
            clip = _Clip(
                as_tensor(frames[block], device), as_tensor(self.learnt, device), self.margin, self.optics
            )
            for _ in range(self.optics.rounds + 1):
                comparison = clip.compare(self.families, references)
                likest = comparison.remainders(self.families).argmin(axis=1)
                amounts = comparison.amounts()[np.arange(len(likest)), :, likest]
                clip.remove(-amounts, comparison.names)
            steadied.append(clip.frames.cpu().numpy())
        return self.framed(np.concatenate(steadied))

    def framed(self, frames: np.ndarray) -> np.ndarray:
        """The frames with one and the same margin, where shake has left each a different one."""
        if not self.moves_frames:
            return frames
        inside = np.zeros(frames.shape[2:], bool)
        inside[self.margin : -self.margin, self.margin : -self.margin] = True
        return np.where(inside, frames, self.references.mean(axis=0, dtype=np.float64))


class _Clip:
    """Blurred frames from which damage is being removed."""

    def __init__(self, frames: torch.Tensor, learnt: torch.Tensor, margin: int, optics: Optics) -> None:
        self.optics = optics
        self.unmoved = self.frames = blur(frames, optics.sigma)
        self.moves = frames.new_zeros(len(frames), 4)
        self.added = frames.new_zeros(())
        self.learnt = learnt
        self.margin = margin

    def compare(self, families: Collection[str], others: torch.Tensor | None = None) -> Comparison:
        others = self.frames if others is None else others
        return Comparison.of(self.frames, others, families, self.learnt, self.margin, self.optics)

    def remove(self, amounts: torch.Tensor, names: np.ndarray) -> None:
        """Remove these (n, tangents) amounts. Frames are moved from where they began, so only once."""
        for family in dict.fromkeys(names.tolist()):
            own = amounts[:, names == family]
            if family in MOVES:
                self.moves.unflatten(1, (2, 2))[:, MOVES.index(family)] += own
            elif family == "learnt":
                self.added = self.added - torch.tensordot(own, self.learnt, 1)
            else:
                tangents = tangents_of(self.unmoved, family, self.learnt, self.optics)
                change = (own[:, None] @ tangents.flatten(2)).reshape_as(self.unmoved)
                self.unmoved = (self.unmoved - change).clamp(*self.optics.levels)
        self.frames = (warp(self.unmoved, self.moves) if self.moves.any() else self.unmoved) + self.added

    def settle(self, families: list[str]) -> None:
        """Remove what these families explain of the differences between neighbours."""
        for _ in range(self.optics.rounds):
            comparison = self.compare(families)
            self.remove(_jitter(comparison), comparison.names)
            sides = self.frames.shape[2:]
            reach = self.moves[:, :2].abs().amax(dim=1) + self.moves[:, 2:].abs().amax(dim=1) * max(sides) / 2
            self.margin = max(MARGIN, min(round(float(reach.quantile(0.9))) + 1, min(sides) // 8))


def steady_frames(
    frames: np.ndarray, device: torch.device, allowed: Collection[str] = FAMILIES
) -> tuple[Steadier | None, np.ndarray]:
    """How to steady frames like these distinct ones, if there is evidence of damage; and them steadied."""
    clip = _Clip(as_tensor(frames, device), as_tensor(frames[:0], device), MARGIN, OPTICS)
    foreseen = [family for family in FAMILIES[:-1] if family in allowed]
    found, matters = _harmful(clip, foreseen, squared_distances(frames)) if foreseen else ([], False)
    families: list[str] = []
    while set(found) - set(families):
        families = [family for family in foreseen if family in (*families, *found, "focus")]
        clip.settle(families)
        found = _harmful(clip, foreseen, None)[0] if set(families) != set(foreseen) else []
    if set(families) & set(MOVES) == {"shift"} and not _better_registered(frames, clip):
        return steady_frames(frames, device, set(allowed) - set(MOVES))
    if "learnt" in allowed:
        clip.learnt = learn_directions(clip.frames, clip.margin)
        if len(clip.learnt) and _harmful(clip, ["learnt"], None, 2 * EVIDENCE)[0]:
            families = [*(families or ["focus"]), "learnt"]
            clip.settle(["learnt"])
    if not families and not matters:
        return None, frames
    steadied = clip.frames.cpu().numpy()
    learnt = clip.learnt.cpu().numpy()
    steadier = Steadier(families or ["focus"], learnt, steadied.astype(np.float32), clip.margin)
    return steadier, steadier.framed(steadied)


def _better_registered(frames: np.ndarray, clip: _Clip) -> bool:
    """Whether the steps are far shorter, or the path is among amplitude spectra, which no shift changes.

    Where the camera moves farther than tangents reach, frames are registered to false neighbours.
    """
    views = blur(as_tensor(frames), OPTICS.sigma), clip.frames.cpu()
    plain, registered = (squared_distances(interior(view, clip.margin, 1).numpy()) for view in views)
    before = quick_path(plain)
    after = quick_path(registered)
    if np.median(along(registered, after)) < FAR_SHORTER**2 * np.median(along(plain, before)):
        return True
    grey = frames.mean(axis=1)
    window = np.sqrt(np.outer(*map(np.hanning, grey.shape[1:])))
    spectra = np.abs(np.fft.rfft2(window * (grey - grey.mean(axis=(1, 2), keepdims=True))))
    return excess(squared_distances(np.sqrt(spectra)), before, after) > EVIDENCE / 2


def _mutual(comparison: Comparison, families: Collection[str]) -> np.ndarray:
    """Squared tangent distances among the frames, the same both ways."""
    squares = comparison.remainders(families)
    squares = (squares + squares.T) / 2
    np.fill_diagonal(squares, np.inf)
    return squares


def _harmful(
    clip: _Clip, families: list[str], pixels: np.ndarray | None, evidence: float = EVIDENCE
) -> tuple[list[str], bool]:
    """The families without which the path is longer; and whether that of the ``pixels`` is another."""
    if pixels is None:
        comparison = clip.compare(families)
    else:  # most clips are clean, and end here: half the size is enough to tell
        small = blur(clip.frames, OPTICS.sigma, OPTICS.stride)
        comparison = Comparison.of(
            small, small, families, clip.learnt, 1, dataclasses.replace(OPTICS, stride=1)
        )
    squares = _mutual(comparison, families)
    best = quick_path(squares)
    if pixels is not None:
        plain = quick_path(pixels)
        if excess(squares, plain, best) + excess(pixels, best, plain) < DISAGREEMENT:
            return [], False
    found = []
    for family in families:
        others = _mutual(comparison, set(families) - {family, STAND_INS.get(family)})
        without = quick_path(others)
        if excess(squares, without, best) > evidence:
            if _jump(others, squares, without, best) < JUMP:
                return [], False
            found.append(family)
    return found, True


def _jump(others: np.ndarray, squares: np.ndarray, path: np.ndarray, best: np.ndarray) -> float:
    """The most that a family explains of a step of ``path``, over much of one of the ``best`` path.

    What it explains is the difference between the squared distances of the ``others``, and of all.
    """
    greatest = (along(others, path) - along(squares, path)).max()
    usual = np.quantile(along(others, best) - along(squares, best), 0.75)
    return float(np.sqrt(max(greatest, 0) / max(usual, TINY)))


def _jitter(comparison: Comparison) -> torch.Tensor:
    """Each frame's amounts of damage: the least that account for its differences from its neighbours."""
    squares = _mutual(comparison, set(comparison.names))
    path = quick_path(squares)
    linked = np.zeros(squares.shape, bool)
    np.put_along_axis(linked, np.argsort(squares, axis=1, kind="stable")[:, :N_NEIGHBOURS], True, axis=1)
    linked[path[:-1], path[1:]] = True
    linked |= linked.T
    damage = np.quantile((comparison.squares.cpu().numpy() - squares)[linked], 0.6).clip(1e-20)
    weights = as_tensor(np.where(linked, 1 / (squares / damage + 0.01), 0), comparison.squares.device)
    amounts = comparison.amounts()
    above = torch.einsum("ij,jti->it", weights, amounts) - torch.einsum("ij,itj->it", weights, amounts)
    return torch.linalg.solve(torch.diag(weights.sum(dim=1) + KEEP) - weights, above / 2)

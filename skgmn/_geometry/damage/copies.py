"""Which frames are thumbnails or re-saved versions of others.

A copy differs from its original in fine detail, and in no direction in which the scene moves. A frame that
is merely near another, as in a still scene, lies some way towards that one's neighbours.
"""

from typing import NamedTuple

import numpy as np
from scipy.fft import dctn

from skgmn._geometry.paths import squared_distances
from skgmn._geometry.vectors import TINY

BANDS = (0.03, 0.06, 0.09, 0.12, 0.16, 0.2)
"""In cycles a pixel. Between two of these a copy may be fainter. Beyond the last is the fine detail."""

SMOOTHING = 45.0
"""Coarse detail is weighted by exp(-this × frequency²), as a blur of 1.5 pixels would."""

FINEST = 0.45
"""From this frequency on, nearly every way of saving a picture again loses something."""

FINEST_WEIGHT = 0.1
"""That loss tells the worse version only where the neighbours are too unlike to confirm any detail."""

SMOOTH = 0.02
"""Fine detail of less than this share of the contrast is too faint to compare."""

SHARPER = 0.25
"""A frame with less fine detail than another, by this log ratio, may be its thumbnail."""

FINE = 0.6
"""Otherwise, the coarse part of a copy's difference must be under this share of what a step's is."""

FAINT_LOSS = 0.08
"""Or it lies right beside the other, off the way, with this much less of the finest: a large preview."""

CLOSE = 0.25
"""A copy's coarse detail differs by less than this share of the contrast; twice that, if mostly fine."""

N_STEPS = 3
"""The steps from an original that show where the scene moves."""

LEAN = 0.2
"""A copy leans less than this share of the way along any step, but for what `CHANCE` adds."""

CHANCE = 0.08
"""The cosine that damage has with a step by chance."""

TELLING = 2.0
"""Suspects within this many steps of their original vote on whether the suspects are copies."""

QUORUM = 0.02
"""The least share of the frames that must vote."""

MANY = 0.15
"""Where too few can, but this share of the frames are suspects, all of those vote."""

TYPICAL = 0.75
"""They are copies if the median voter has under this share of the lean allowed."""

ORPHAN = 1.5
"""Among copies, a suspect that leans this many times too far has lost its original."""

ALONE = 0.25
"""With no other copies about, a suspect must lie within this share of a step, and of the lean allowed."""


class Match(NamedTuple):
    """How each frame differs from a candidate original, in the steps from that one to its neighbours.

    The difference has a ``length``, and a ``lean`` along those steps. A ``suspect`` is close, and worse.
    """

    length: np.ndarray
    lean: np.ndarray
    suspect: np.ndarray


class Spectra:
    """Distinct grey frames, as their coarse and their fine detail."""

    def __init__(self, frames: np.ndarray) -> None:
        n, height, width = frames.shape
        spectra = dctn(frames, axes=(1, 2), norm="ortho").reshape(n, -1)
        frequency = np.hypot(np.arange(height)[:, None] / height, np.arange(width) / width).ravel() / 2
        band = np.digitize(frequency, BANDS)
        coarse = band < len(BANDS)
        self.band = band[coarse]
        self.coarse = spectra[:, coarse] * np.exp(-SMOOTHING * frequency[coarse] ** 2)
        self.fine = spectra[:, ~coarse]
        self.contrast = np.linalg.norm(self.coarse[:, 1:], axis=1)
        self.sharpness = np.log(np.hypot(np.linalg.norm(self.fine, axis=1), SMOOTH * self.contrast) + TINY)
        self.finest = np.log((spectra[:, frequency > FINEST] ** 2).sum(axis=1) + TINY) / 2
        self.squares = squared_distances(frames)

        energies = self.coarse**2 @ (self.band[:, None] == np.arange(len(BANDS)))
        self.levels = np.sqrt(energies + 1e-6 * np.median(energies, axis=0) + TINY)[:, self.band]
        self.levels[:, self.band == 0] = 1
        self.patterns = self.coarse / self.levels
        weights = self.levels**2
        faded = weights @ self.patterns.T**2 - 2 * (weights * self.patterns) @ self.patterns.T
        self.faded = faded + np.vecdot(self.coarse, self.coarse)[:, None]
        """Squared distances from each frame to the others, once their bands are brought to its levels."""
        np.fill_diagonal(self.faded, np.inf)

    def match(self, original: np.ndarray) -> Match:
        """Compare each frame with its candidate ``original``."""
        frame = np.arange(len(original))
        lost = self.sharpness[original] - self.sharpness
        sound = self.sharpness > (self.sharpness + (lost - SHARPER) / 2)[:, None]
        reach = np.where(sound, self.faded[original], 1 / TINY)
        reach[frame, frame] = reach[frame, original] = np.inf
        steps = np.argpartition(reach, range(N_STEPS), axis=1)[:, :N_STEPS]

        difference = self.levels * (self.patterns - self.patterns[original])
        moves = self.levels[:, None] * (self.patterns[steps] - self.patterns[original, None])
        length = np.linalg.norm(difference, axis=1) + TINY
        strides = np.linalg.norm(moves, axis=2) + TINY
        lean = np.abs(np.vecdot(moves, difference[:, None]) / strides**2).max(axis=1)

        coarse_share = length / np.sqrt(self.squares[frame, original])
        usual_share = np.median(strides / np.sqrt(self.squares[original[:, None], steps]), axis=1)
        close = length < CLOSE * self.contrast * (1 + (coarse_share < usual_share))
        worse = (lost > SHARPER) | ((lost > -SHARPER) & (coarse_share < FINE * usual_share))
        aside = (length < ALONE * strides[:, 0]) & (lean < ALONE * length / strides[:, 0])
        worse |= aside & (self.finest[original] - self.finest > FAINT_LOSS)
        suspect = close & worse & (original != frame)
        suspect[suspect] = self.is_worse(frame[suspect], original[suspect], steps[suspect])
        return Match(length / strides[:, 0], lean, suspect)

    def is_worse(self, frames: np.ndarray, original: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """Whether these frames have less of the fine detail that the neighbours confirm than the original."""
        around = self.fine[steps].sum(axis=1)
        best = self.fine[original]
        scale = np.linalg.norm(around, axis=1) * np.linalg.norm(best, axis=1) + TINY
        confirmed = np.vecdot(best - self.fine[frames], around) / scale
        return confirmed + FINEST_WEIGHT * (self.finest[original] - self.finest[frames]) > 0


def best_versions(frames: np.ndarray) -> np.ndarray:
    """For each of some distinct grey ``frames``, the number of its best version, which may be its own."""
    best = np.arange(len(frames))
    if len(frames) < N_STEPS + 2:
        return best
    spectra = Spectra(frames)
    sharper = spectra.sharpness > spectra.sharpness[:, None] + SHARPER
    for eligible in (sharper, True):
        original = np.where(eligible, spectra.faded, np.inf).argmin(axis=1)
        copies = _copies(spectra.match(original))
        for copy in np.flatnonzero(copies & (best == np.arange(len(best)))):
            if best[original[copy]] != copy:
                best[best == copy] = best[original[copy]]
    return best


def _copies(match: Match) -> np.ndarray:
    """Where a copy's own damage is larger than a step, only the suspects together can tell."""
    suspect = match.suspect
    leaning = match.lean / (LEAN + CHANCE * match.length)
    voters = leaning[suspect & (match.length < TELLING)]
    if len(voters) < max(N_STEPS, QUORUM * len(suspect)) and suspect.mean() >= MANY:
        voters = leaning[suspect]
    if len(voters) >= max(N_STEPS, QUORUM * len(suspect)) and np.median(voters) < TYPICAL:
        return suspect & (leaning < ORPHAN)
    return suspect & (leaning < ALONE) & (match.length < ALONE)

"""Keeping a long sample among the rows that a transition was fitted on.

A transition is right about one step, but nothing in it leads back once its noise has added up. So a guide
moves along the fitted links, always taking the one that best suits its own last steps and the draw, and the
draw is held near the guide. Where links are many, one ends close to the draw, which then stands as it is.
"""

from collections import deque

import numpy as np

from skgmn._transition.trail import Trail

SLACK = 0.5
"""A draw lands within this share of the guide's step of the guide. With more, frames show double."""

FADING = 0.8
"""A sample that begins away from the trail comes nearer by at least this factor at each step."""

N_SPENT = 10
"""The guide does not go back to its last so many links, or it would linger before every sudden move."""


class Tether:
    """Holds one sample, which follows the one or two scaled rows of ``past``, near a trail that has links."""

    def __init__(self, trail: Trail, past: np.ndarray) -> None:
        self.trail = trail
        histories = trail.histories(3)
        histories = histories[histories[:, 1] >= 0]
        self.following, self.current, before = histories.T
        self.ends = trail.points[self.following]
        self.origins = trail.points[self.current]
        self.befores = trail.points[np.where(before < 0, self.current, before)]
        self.radii = SLACK * np.linalg.norm(self.ends - self.origins, axis=1) + trail.gap
        points, remainders = trail.split(past)
        self.guide = list(points)
        self.taken: deque[int] = deque(maxlen=N_SPENT)
        self.point = points[-1]
        self.remainder = remainders[-1]

    def hold(self, drawn: np.ndarray) -> np.ndarray:
        """The next row: ``drawn``, brought within reach of the guide.

        Noise outside the components would be speckle in a picture, and is dropped.
        """
        offsets = self.trail.components.project(drawn[None]) - self.ends
        link = self._move_guide(_squares(offsets))
        radius = max(self.radii[link], FADING * np.linalg.norm(self.point - self.origins[link]))
        length = np.linalg.norm(offsets[link])
        self.point = self.ends[link] + offsets[link] * (radius / length if length > radius else 1)
        self.remainder = FADING * self.remainder
        return self.trail.restore(self.point) + self.remainder

    def _move_guide(self, misses: np.ndarray) -> int:
        """Take the next link, given the squared distance of each link's end from the draw."""
        mismatch = misses + _squares(self.origins - self.guide[-1])
        if len(self.guide) > 1:  # where the trail crosses itself, the row before tells the ways apart
            mismatch += _squares(self.befores - self.guide[-2])
        if self.taken and len(onward := np.flatnonzero(self.current == self.following[self.taken[-1]])):
            mismatch[np.setdiff1d(self.taken, onward)] = np.inf
        link = int(mismatch.argmin())
        self.taken.append(link)
        self.guide = [self.guide[-1], self.ends[link]]
        return link


def _squares(vectors: np.ndarray) -> np.ndarray:
    return np.vecdot(vectors, vectors)

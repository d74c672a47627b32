"""The transition of the path and curve methods: an expected next row, and a head about it."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from skgmn._common.layers import ones, zeros
from skgmn._geometry.polyline import project
from skgmn._transition.heads import CERTAINTY, OUTSIDE_TAIL, SCALE_RANGE, BernoulliHead, ContinuousHead, Split

SOFT_LIMIT = 8.0
"""Features grow as a log beyond this many times the spread of the rows, or of the steps."""

TIE = 1e-10
"""Squared distances are equal within this share of the squared lengths that they were computed from."""


class StepTransition(nn.Module):
    """``T(next | current, before)``, on ``n_components`` principal components and the space outside them.

    On a path the expected row is the current one, plus ``momentum`` times the last step if there is
    one, plus a linear drift; each of these two forms has its own head.
    On a curve, which has ``n_knots``, it is the point
    ``lead`` of a segment beyond the current row's projection, and the row before is ignored.
    """

    paired = False  # whether the knots are the two ends of each segment
    mean: Tensor
    axes: Tensor
    reach: Tensor
    stride: Tensor
    momentum: Tensor
    first_drift: Tensor
    drift: Tensor
    knots: Tensor
    lead: Tensor

    def __init__(
        self,
        n_features: int,
        n_components: int,
        distribution: str,
        hidden: Sequence[int],
        n_modes: int,
        dropout: float,
        n_knots: int = 0,
        soft_limit: float = SOFT_LIMIT,
        scale_range: float = SCALE_RANGE,
        outside_tail: float = OUTSIDE_TAIL,
        certainty: float = CERTAINTY,
        tie: float = TIE,
    ) -> None:
        super().__init__()
        self.config = {
            "n_features": n_features,
            "n_components": n_components,
            "distribution": distribution,
            "hidden": tuple(hidden),
            "n_modes": n_modes,
            "dropout": dropout,
            "n_knots": n_knots,
            "soft_limit": soft_limit,
            "scale_range": scale_range,
            "outside_tail": outside_tail,
            "certainty": certainty,
            "tie": tie,
        }
        self.soft_limit = soft_limit
        self.tie = tie
        k = n_components
        student = distribution == "student"
        self.pair_width = 1 + 2 * n_modes * k  # numbers that `pairwise` holds for each pair
        self.heads: Any = nn.ModuleList(
            BernoulliHead(n_rows * k, n_features, hidden, dropout, certainty)
            if distribution == "bernoulli"
            else ContinuousHead(
                n_rows * k, k, n_features - k, hidden, n_modes, dropout, student, scale_range, outside_tail
            )
            for n_rows in ((1,) if n_knots else (1, 2))
        )
        self.register_buffer("mean", zeros(n_features))
        self.register_buffer("axes", zeros(n_features, k))
        self.register_buffer("reach", ones(k))  # the network reads rows in these units
        self.register_buffer("stride", zeros(k, k).fill_diagonal_(1))  # and steps times this matrix
        self.register_buffer("momentum", zeros(2))  # inside the components, and outside
        self.register_buffer("first_drift", zeros(1 + k, k))  # an intercept, then slopes
        self.register_buffer("drift", zeros(1 + 2 * k, k))
        self.register_buffer("knots", zeros(n_knots, k))
        self.register_buffer("lead", zeros(n_knots // 2) if self.paired else zeros())

    def split(self, x: Tensor) -> Split:
        centred = x - self.mean
        inside = centred @ self.axes
        return Split(inside, centred - inside @ self.axes.T, self.axes)

    def embed(self, x: Tensor) -> Tensor:
        """Coordinates in which a step is about equally long in every direction."""
        return (x - self.mean) @ self.axes @ self.stride

    def bending(self, x: Tensor) -> tuple[Tensor, float]:
        """The two-row form's linear part: coordinates in which its scatter is round, and its momentum."""
        head = self.heads[-1]
        points = (
            head.whiten((x - self.mean) @ self.axes) if isinstance(head, ContinuousHead) else self.embed(x)
        )
        return points, float(self.momentum[0])

    def features(self, inside: Tensor, step: Tensor | None = None) -> Tensor:
        """What the network reads: about linear in the row and the last step, but tame far away."""
        scaled = [inside / self.reach] if step is None else [inside / self.reach, step @ self.stride]
        return self.soft_limit * (torch.cat(scaled, -1) / self.soft_limit).asinh()

    def expect(self, x: Tensor, before: Tensor | None) -> tuple[Any, Tensor, Split]:
        """The head that applies, what its network reads, and the expected next rows."""
        inside, outside, axes = self.split(x)
        if len(self.knots):
            return self.heads[0], self.features(inside), Split(self.ahead(inside), 0 * outside, axes)
        if before is None:
            head = self.heads[0]
            drift = self.first_drift
            features = self.features(inside)
        else:
            past = self.split(before)
            step = inside - past.inside
            head = self.heads[1]
            drift = self.drift
            features = self.features(inside, step)
            inside = inside + self.momentum[0] * step
            outside = outside + self.momentum[1] * (outside - past.outside)
        return head, features, Split(inside + features @ drift[1:] + drift[0], outside, axes)

    def log_prob(
        self, x: Tensor, y: Tensor, before: Tensor | None = None, outside_weight: float = 1.0
    ) -> Tensor:
        """The (n,) log densities of ``y[i]`` after ``x[i]``."""
        head, features, expected = self.expect(x, before)
        return head.log_prob(features, expected, self.split(y), outside_weight)

    def pairwise(
        self, x: Tensor, y: Tensor, before: Tensor | None = None, outside_weight: float = 1.0
    ) -> Tensor:
        """The (n, m) log densities of ``y[j]`` after ``x[i]``."""
        head, features, expected = self.expect(x, before)
        return head.pairwise(features, expected, self.split(y), outside_weight)

    def sample(self, x: Tensor, before: Tensor | None, generator: torch.Generator) -> Tensor:
        """Draw a next row for each row of ``x``."""
        head, features, expected = self.expect(x, before)
        return self.mean + head.sample(features, expected, generator)

    def ahead(self, inside: Tensor) -> Tensor:
        """The point of the curve one step beyond the projection of each row.

        A row outside a bend is equally near to both its segments. It takes the first, whatever the rounding.
        """
        origins, segments, leads = self.segments()
        shares, misses = project(inside, origins, segments)
        slack = self.tie * (inside.square().sum(-1, keepdim=True) + self.knots.square().sum(-1).max())
        nearest = misses.clamp(min=misses.amin(-1, keepdim=True) + slack).argmin(-1)
        share = shares.gather(1, nearest[:, None]).clamp(0, 1)
        return origins[nearest] + (share + leads[nearest, None]) * segments[nearest]

    def segments(self) -> tuple[Tensor, Tensor, Tensor]:
        """Where each segment begins, where it goes, and the share of it that one step covers."""
        return self.knots[:-1], self.knots.diff(dim=0), self.lead.expand(len(self.knots) - 1)


class BranchingTransition(StepTransition):
    """The same on a tree: each pair of knots is a segment, with a ``lead`` of its own.

    At a fork, the noise of the last step decides which branch is nearest, and so which is taken.
    """

    paired = True

    def segments(self) -> tuple[Tensor, Tensor, Tensor]:
        return self.knots[::2], self.knots[1::2] - self.knots[::2], self.lead

"""Projecting points on segments."""

from typing import Any


def project(points: Any, origins: Any, moves: Any) -> tuple[Any, Any]:
    """Project (..., n, k) points on each of the (..., g, k) segments, for arrays and tensors alike.

    Returns two (..., n, g) values: how far along each segment's line a point lies, as a share of the segment,
    and its squared distance from the segment, less its own squared length.
    """
    squares = (moves * moves).sum(-1)[..., None, :] + 1e-200
    along = points @ moves.mT - (origins * moves).sum(-1)[..., None, :]
    shares = along / squares
    inside = shares.clip(0, 1)
    corners = (origins * origins).sum(-1)[..., None, :] - 2 * points @ origins.mT
    return shares, corners - inside * (2 * along - inside * squares)

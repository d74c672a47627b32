"""What stands in for the trail in models of formats 1 and 2, which kept none."""

from typing import Any

import numpy as np

from skgmn._geometry.components import Components
from skgmn._transition.trail import AXIS_ROWS, Trail, evenly


def trail_from_anchors(chain: Any, row: np.ndarray) -> Trail | None:
    """The rows by which ``chain``, or its part that the scaled ``row`` follows, places others.

    A curve or a tree kept no rows.
    """
    if hasattr(chain, "chains"):
        chain = chain.chains[chain.landmarks.label(chain.landmarks.project(row[None]))[0]]
    if not hasattr(chain, "anchors"):
        return None
    points = chain.anchors.points
    if hasattr(chain, "components"):
        components = chain.components
    else:
        transition = chain.transition
        points = points @ np.linalg.inv(transition.stride.numpy())
        components = Components(transition.mean.numpy(), transition.axes.numpy(), points.std(axis=0))
    numbers = np.arange(len(points))
    moving = chain.anchors.following != numbers
    previous = np.full(len(points), -1)
    previous[chain.anchors.following[moving]] = numbers[moving]
    rows = components.mean + evenly(points, AXIS_ROWS) @ components.axes.T
    bits = chain.settings.distribution == "bernoulli"
    if bits:
        rows = rows.clip(0, 1)
    return Trail(components, points, previous, rows.min(axis=0), rows.max(axis=0), pixels=bits)

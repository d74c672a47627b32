"""Running a transition forward from given rows, all on the transition's scale."""

from typing import Any

import numpy as np
from torch import Tensor

from skgmn._common.device import as_tensor
from skgmn._common.layers import make_generator
from skgmn._transition.mixture import MixtureTransition
from skgmn._transition.step import StepTransition
from skgmn._transition.tether import Tether
from skgmn._transition.trail import Trail


def steps_of(transition: Any) -> list[StepTransition]:
    """The transition itself, or the parts of a mixture; none for the paper's network."""
    return [part for part in transition.modules() if isinstance(part, StepTransition)]


def sample(transition: Any, trail: Trail | None, past: np.ndarray, n_steps: int, seed: int) -> np.ndarray:
    """Draw the rows that follow the one or two of ``past``.

    Bits, and the paper's network's draws, stand as they are. Other draws keep to each column's range. A curve
    leads them back by itself, and needs a tether only against speckle in frames.
    """
    steps = steps_of(transition)
    bounds = None
    tether = None
    if trail is not None and steps and steps[0].config["distribution"] != "bernoulli":
        bounds = trail.bounds(past)
        if trail.moves and (trail.pixels or not all(len(step.knots) for step in steps)):
            tether = Tether(trail, past)
    generator = make_generator(seed)
    rows = list(past)
    for _ in range(n_steps):
        before = _on_device_of(transition, rows[-2]) if len(rows) > 1 else None
        row = transition.sample(_on_device_of(transition, rows[-1]), before, generator)[0].cpu().numpy()
        if tether is not None:
            row = tether.hold(row)
        rows.append(row if bounds is None else row.clip(*bounds))
    return np.array(rows)[len(past) :]


def follow_curve(transition: StepTransition | MixtureTransition, row: np.ndarray, n_steps: int) -> np.ndarray:
    """The rows after ``row`` on a transition's curve or tree, without noise."""
    x = _on_device_of(transition, row)
    step = transition.part_at(x) if isinstance(transition, MixtureTransition) else transition
    rows = np.empty((n_steps, len(row)))
    for i in range(n_steps):
        x = step.mean + step.expect(x, None)[2].whole()
        rows[i] = x[0].cpu().numpy()
    return rows


def _on_device_of(transition: Any, row: np.ndarray) -> Tensor:
    return as_tensor(row[None], next(transition.buffers()).device)

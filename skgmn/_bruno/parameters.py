"""The parameters that `Bruno` and `BrunoClassifier` share, and what ``"auto"`` means for each."""

import math
import warnings
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import torch

from skgmn._bruno.model import Model
from skgmn._bruno.pixels import Pixels
from skgmn._common.device import resolve_device
from skgmn._common.estimator import AUTO, COUNT, POSITIVE, RUN_CONSTRAINTS
from skgmn._common.sklearn_private import Interval, StrOptions
from skgmn._data.validation import auto, draw_seed, warn_unused

CONSTRAINTS: dict[str, list[Any]] = {
    "image_shape": [None, "array-like"],
    "process": [StrOptions({"student", "gaussian"})],
    "objective": [StrOptions({"generative", "discriminative"})],
    "pretrained": [object],  # checked in fit, with a fuller message
    "n_couplings": [AUTO, COUNT],
    "hidden_size": [AUTO, COUNT],
    "set_size": [AUTO, Interval(Integral, 2, None, closed="left")],
    "batch_size": [AUTO, COUNT],
    "learning_rate": [AUTO, POSITIVE],
    "max_iter": [AUTO, COUNT],
    **RUN_CONSTRAINTS,
}

TRAINING_ONLY = ("set_size", "batch_size", "learning_rate", "max_iter")

IMAGE_COUPLINGS = 10
"""The depth of an image flow: a few couplings at each scale, and two dense ones."""

TABLE_COUPLINGS = 6
"""A table is whitened first, which leaves the couplings less to do."""

IMAGE_WIDTH = 64
"""Channels at the coarsest scale. Half of them, at the finer ones, still fill a CPU's vector lanes."""

TABLE_WIDTH = 32
"""Hidden units. More would overfit the usual small table sooner."""

SET_SIZE = 20
"""Rows of a set in one batch, as in the BRUNO paper."""

ONE_SHOT_SET_SIZE = 2
"""A pair of rows is enough when telling many sets apart."""

BATCH_ROWS = 128
"""About how many rows a batch holds. On a CPU more rows cost in proportion and buy less than more steps."""

GENERATIVE_IMAGE_ROWS = 64
"""The same for the likelihood of images, where every pixel gives a gradient."""

IMAGE_RATE = 2e-3
"""Adam's peak rate for images."""

TABLE_RATE = 1e-3
"""A small table is overfitted within tens of steps, so it takes shorter ones."""


@dataclass(frozen=True)
class Hyperparameters:
    """An estimator's parameters, with every ``"auto"`` settled but that of ``n_steps``, which is ``None``."""

    image_shape: tuple[int, int, int] | None
    student: bool
    discriminative: bool
    n_couplings: int
    width: int
    set_size: int
    n_sets: int
    learning_rate: float
    n_steps: int | None
    device: torch.device
    seed: int
    verbose: int


def resolve_parameters(
    estimator: Any, n_features: int, n_labels: int, start: Model | None
) -> Hyperparameters:
    """Check the parameters against each other, the rows and the pretrained model."""
    shape = _image_shape(estimator.image_shape, n_features)
    student = estimator.process == "student"
    discriminative = estimator.objective == "discriminative"
    if start is not None:
        inherited = start.front.image_shape if isinstance(start.front, Pixels) else None
        if shape not in (None, inherited):
            raise ValueError(
                f"image_shape is {estimator.image_shape}, but pretrained models "
                f"{f'images of shape {inherited}' if inherited else 'a table'}. Leave image_shape out."
            )
        warn_unused(estimator, ("n_couplings", "hidden_size"), "with pretrained, whose flow is kept")
        if not student and start.config["student"]:
            warnings.warn("process is set but unused with pretrained, whose process is kept.", stacklevel=4)
        shape = inherited
        student = start.config["student"]
    fill = min(SET_SIZE, max(ONE_SHOT_SET_SIZE, BATCH_ROWS // n_labels))
    set_size = auto(estimator.set_size, fill if discriminative else SET_SIZE)
    n_rows = GENERATIVE_IMAGE_ROWS if shape and not discriminative else BATCH_ROWS
    n_sets = auto(estimator.batch_size, max(2, n_rows // set_size))
    if discriminative and n_sets < 2:
        raise ValueError(
            "objective='discriminative' tells the sets of a batch apart: batch_size must be 2 or more."
        )
    return Hyperparameters(
        image_shape=shape,
        student=student,
        discriminative=discriminative,
        n_couplings=int(auto(estimator.n_couplings, IMAGE_COUPLINGS if shape else TABLE_COUPLINGS)),
        width=int(auto(estimator.hidden_size, IMAGE_WIDTH if shape else TABLE_WIDTH)),
        set_size=int(set_size),
        n_sets=int(n_sets),
        learning_rate=float(auto(estimator.learning_rate, IMAGE_RATE if shape else TABLE_RATE)),
        n_steps=auto(estimator.max_iter, None),
        device=resolve_device(estimator.device),
        seed=draw_seed(estimator.random_state),
        verbose=estimator.verbose,
    )


def _image_shape(given: Any, n_features: int) -> tuple[int, int, int] | None:
    if given is None:
        return None
    sides = list(given)
    if len(sides) not in (2, 3) or not all(isinstance(side, int | np.integer) and side > 0 for side in sides):
        raise ValueError(
            "image_shape must be (height, width) or (height, width, channels), "
            f"in positive integers, got {given!r}."
        )
    height, width, channels = (int(side) for side in [*sides, 1][:3])
    if height * width * channels != n_features:
        raise ValueError(
            f"image_shape={given!r} has {math.prod(sides)} values, but a row of X has {n_features}. "
            "Give the shape of one image, with its channels last."
        )
    return height, width, channels

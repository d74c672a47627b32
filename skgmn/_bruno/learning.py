"""Building a model for some sets of rows, and training it."""

import copy
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from sklearn.utils import gen_batches
from torch import Tensor

from skgmn._bruno.axes import turnable
from skgmn._bruno.flow import plan_levels
from skgmn._bruno.losses import LatentSets, class_loss, draw_sets, held_out_loss, joint_loss, pad
from skgmn._bruno.model import Model
from skgmn._bruno.parameters import Hyperparameters
from skgmn._bruno.pixels import Pixels, white_level
from skgmn._bruno.table import MAX_COMPONENTS, WhitenedTable, column_range, fit_table
from skgmn._common.device import as_tensor, at_rest, require_memory
from skgmn._common.layers import make_generator
from skgmn._common.training import train
from skgmn._data.validation import Rows, row_blocks

PROCESS_RATE = 10.0
"""How much faster v, ρ and ν learn than the flow: they are logarithms, and have far to go."""

WEIGHT_DECAY = 0.01
"""On the flow alone, which it pulls towards the identity."""

WARM_UP = 0.05
"""The share of the steps over which the rate rises, so that a fresh Adam does not undo a pretrained flow."""

MAX_NORM = 1.0
"""The gradient's greatest length. One odd row can give a flow a huge one."""

DENSITY_WEIGHT = 0.2
"""The weight of the joint log-likelihood per dimension in the discriminative loss.

On Omniglot's validation characters, 1 costs a point of accuracy against 0.1, and saves a bit per pixel.
"""

CORRELATION_RANGE = (0.02, 0.98)
"""The bounds on ρ / v where a table's sets give its starting value. Near 0 or 1 it would barely learn."""

TABLE_DEGREES = 12.0
"""ν before training, for a table. New rows have heavier tails than those that the whitening was fitted on."""

MUON_RATE = 2.5
"""How much faster an image flow's kernels and matrices learn than its biases. Muon's steps are safer."""

IMAGE_EPOCHS = 30
"""``max_iter="auto"`` for images makes so many passes over the rows."""

IMAGE_STEP_RANGE = (20, 1000)
"""The bounds on those steps. The most takes a few minutes on small images, and more classify no better."""

MOST_TABLE_STEPS = 2000
"""The length of the trial run that ``max_iter="auto"`` makes on a table, unless it stops gaining."""

CHECK_EVERY = 10
"""Steps between readings of that trial's held-out loss. A small table is overfitted within tens."""

PATIENCE = 6
"""Readings without a gain that end the trial."""

HELD_OUT_SHARE = 0.2
"""The share of the rows kept back for those readings."""

MAX_HELD_OUT = 500
"""More rows would slow each reading, and barely steady it."""

MIN_HELD_OUT = 5
"""With fewer rows no reading can be believed, and the model stays Gaussian."""

AXES_IMAGES = 66_000
"""About the most images that a flow's axes are fitted to. On Omniglot, a third as many lose two points."""

EARLY_AXES_IMAGES = 6000
"""Enough for the first fit, which only shows the flow where to go."""

AXES_ROW_RANGE = (5, 100)
"""The bounds on the images taken from each set for that."""

EARLY_AXES = 0.25
"""The axes are first fitted after this share of the steps, so that the flow can go on to suit them."""

Encoder = Callable[[np.ndarray], tuple[Tensor, Tensor]]
"""From row numbers to the flow's input and the log-determinant so far."""


def learn(
    X: Rows, sets: list[np.ndarray], start: Model | None, settings: Hyperparameters
) -> tuple[Model, int]:
    """A model trained on sets of rows of ``X``, afresh or from a copy of ``start``, and the steps run."""
    _require_memory(X, sets, start, settings)
    sets = in_canonical_order(X, sets)
    n_steps = settings.n_steps
    n_tried = 0
    if n_steps is None and settings.image_shape is not None:
        passes = IMAGE_EPOCHS * X.shape[0] / (settings.n_sets * settings.set_size)
        n_steps = int(np.clip(passes, *IMAGE_STEP_RANGE))
    if n_steps is None:
        n_steps, n_tried = _best_length(X, sets, start, settings)
    model = _starting_model(X, sets, start, settings)
    n_run = _train(model, X, sets, n_steps, settings)
    if n_run and _fits_axes(model, sets, settings):
        _fit_axes(model, X, sets, settings, AXES_IMAGES)
    return at_rest(model.to(memory_format=torch.contiguous_format)), n_tried + n_run  # type: ignore[call-overload]


def in_canonical_order(X: Rows, sets: list[np.ndarray]) -> list[np.ndarray]:
    """Sort each set by its rows' values, so that their order, units and offsets do not change the draws."""
    low, span = column_range(X)
    varying = span > 0
    direction = np.random.default_rng(0).standard_normal(varying.sum())
    keys = np.concatenate(
        [
            (as_tensor(X[block]).numpy() - low)[:, varying] / span[varying] @ direction
            for block in row_blocks(*X.shape)
        ]
    )
    return [members[np.argsort(keys[members], kind="stable")] for members in sets]


def _starting_model(X: Rows, sets: list[np.ndarray], start: Model | None, settings: Hyperparameters) -> Model:
    if start is not None:
        model = copy.deepcopy(start)
        if isinstance(model.front, Pixels):  # densities and samples follow the unit of the new rows
            white = white_level(X, model.front.white if X.dtype.kind in "iu" else 1)
            model.config["front"] = replace(model.front, white=white)
    else:
        shape = settings.image_shape
        front, shares = (
            fit_table(X, sets, settings.seed)
            if shape is None
            else (Pixels.fit(X, np.concatenate(sets), shape), None)
        )
        levels = plan_levels(front.flow_shape, settings.n_couplings, settings.width)
        model = Model(front, levels, settings.student, n_turned=_turnable(front, sets, settings))
        model.flow.initialise(make_generator(settings.seed))
        if shares is not None:
            known = determine_correlation(sets)
            model.process.start_from(shares.clip(*CORRELATION_RANGE) if known else None, TABLE_DEGREES)
    return model


def _turnable(front: Pixels | WhitenedTable, sets: list[np.ndarray], settings: Hyperparameters) -> int | None:
    """A table's front already has such axes, and the likeliest would undo a discriminative fit."""
    if isinstance(front, WhitenedTable) or settings.discriminative:
        return None
    return turnable(math.prod(front.flow_shape), [len(members) for members in sets])


def _fits_axes(model: Model, sets: list[np.ndarray], settings: Hyperparameters) -> bool:
    """Whether the flow ends in axes, and these sets are enough to fit them."""
    return 0 < (model.config["n_turned"] or 0) <= (_turnable(model.front, sets, settings) or 0)


def _fit_axes(
    model: Model, X: Rows, sets: list[np.ndarray], settings: Hyperparameters, n_images: int
) -> None:
    encode = _encoder(model, X, settings)
    rng = np.random.default_rng(settings.seed)
    several = [members for members in sets if len(members) > 1]
    set_size = int(np.clip(n_images // len(several), *AXES_ROW_RANGE))
    drawn = draw_sets(several, n_images // set_size, set_size, True, rng)

    def latents() -> Iterator[Tensor]:
        for part in gen_batches(len(drawn), max(1, settings.n_sets * settings.set_size // set_size)):
            batch = _through_flow(model, encode, drawn[part])
            yield from (z[present] for z, present in zip(batch.z, batch.present, strict=True))

    model.refit_axes(latents())


def determine_correlation(sets: list[np.ndarray]) -> bool:
    """Whether the sets say anything about ρ. If not, it keeps its starting value."""
    return len(sets) > 1 and any(len(members) > 1 for members in sets)


def _best_length(
    X: Rows, sets: list[np.ndarray], start: Model | None, settings: Hyperparameters
) -> tuple[int, int]:
    """The number of steps that suits rows held out of a trial run, and the steps that the trial took."""
    rng = np.random.default_rng(settings.seed)
    spare = np.concatenate([rng.permutation(members)[1:] for members in sets])  # no set is left empty
    held = rng.permutation(spare)[: min(int(HELD_OUT_SHARE * X.shape[0]), MAX_HELD_OUT)]
    if len(held) < MIN_HELD_OUT:
        return 0, 0
    is_held = np.isin(np.arange(X.shape[0]), held)
    kept = [members[~is_held[members]] for members in sets]
    model = _starting_model(X, kept, start, settings)
    encode = _encoder(model, X, settings)
    tested = [index for index, members in enumerate(sets) if len(members) > len(kept[index])]
    queries = pad([sets[index][is_held[sets[index]]] for index in tested])
    contexts = pad([rng.permutation(kept[index])[: settings.set_size - 1] for index in tested])
    readings: list[float] = []

    def read() -> float:
        batches = (_through_flow(model, encode, rows) for rows in (queries, contexts))
        density, confusion = held_out_loss(model.process, *batches)
        readings.append(float(confusion + DENSITY_WEIGHT * density if settings.discriminative else density))
        return readings[-1]

    n_tried = _train(model, X, kept, MOST_TABLE_STEPS, settings, read)
    best = int(np.argmin(np.nan_to_num(readings, nan=np.inf))) if readings else 0
    return 2 * CHECK_EVERY * best, n_tried  # twice, since the real run anneals and so has half the mean rate


def _train(
    model: Model,
    X: Rows,
    sets: list[np.ndarray],
    n_steps: int,
    settings: Hyperparameters,
    held_out: Callable[[], float] | None = None,
) -> int:
    if n_steps == 0 or model.n_dims == 0:
        return 0
    encode = _encoder(model, X, settings)
    rng = np.random.default_rng(settings.seed)
    model.to(settings.device, torch.float32, memory_format=torch.channels_last)  # type: ignore[call-overload]
    model.requires_grad_(True)
    fits_axes = _fits_axes(model, sets, settings)  # then so is ρ, which a gradient would fit to the drift
    model.process.logit_correlation.requires_grad_(determine_correlation(sets) and not fits_axes)
    halved = isinstance(model.front, Pixels) and _has_bfloat16(settings.device)

    def loss(step: int) -> Tensor:
        if fits_axes and step == int(EARLY_AXES * n_steps) > 0:
            _fit_axes(model, X, sets, settings, EARLY_AXES_IMAGES)
        drawn = draw_sets(sets, settings.n_sets, settings.set_size, settings.discriminative, rng)
        batch = _through_flow(model, encode, drawn, halved)
        density = joint_loss(model.process, batch)
        if not settings.discriminative:
            return density
        return class_loss(model.process, batch) + DENSITY_WEIGHT * density

    losses = train(
        model,
        loss,
        n_steps=n_steps,
        learning_rate=settings.learning_rate,
        groups=_parameter_groups(model, settings.learning_rate),
        weight_decay=WEIGHT_DECAY,
        anneal=held_out is None,
        warm_up=int(WARM_UP * n_steps) if held_out is None else 0,
        max_norm=MAX_NORM,
        held_out=held_out,
        check_every=CHECK_EVERY,
        patience=PATIENCE,
        check_last=True,
        verbose=settings.verbose,
    )
    return len(losses)


def _parameter_groups(model: Model, rate: float) -> list[dict[str, Any]]:
    """An image flow's weights follow Muon. A table's would only be overfitted sooner."""
    process = {"params": list(model.process.parameters()), "lr": PROCESS_RATE * rate, "weight_decay": 0.0}
    flow = list(model.flow.parameters())
    if isinstance(model.front, WhitenedTable):
        return [process, {"params": flow}]
    biases = [weight for weight in flow if weight.ndim == 1]
    matrices = [weight for weight in flow if weight.ndim > 1]
    return [process, {"params": biases}, {"params": matrices, "lr": MUON_RATE * rate, "muon": True}]


def _encoder(model: Model, X: Rows, settings: Hyperparameters) -> Encoder:
    """A table is whitened once. Images get fresh dequantisation noise each time they are drawn."""
    front = model.front
    device = settings.device
    if isinstance(front, Pixels):
        generator = make_generator(settings.seed, device)

        def dequantise(rows: np.ndarray) -> tuple[Tensor, Tensor]:
            x = as_tensor(X[rows], device, torch.float32)
            noise = torch.rand(x.shape, generator=generator, device=device, dtype=x.dtype)
            logits, _, log_det = front.encode(x, noise)
            return logits, log_det

        return dequantise
    blocks = row_blocks(*X.shape)
    whitened = torch.cat([front.encode(as_tensor(X[block]))[0].float() for block in blocks]).to(device)
    return lambda rows: (whitened[rows], whitened.new_zeros(len(rows)))  # its log-determinant is constant


def _through_flow(model: Model, encode: Encoder, rows: np.ndarray, halved: bool = False) -> LatentSets:
    x, log_det = encode(rows[rows >= 0])
    # Inside a caller's own autocast, the cache would keep the first step's weights for all the steps.
    with torch.autocast("cpu", torch.bfloat16, enabled=halved, cache_enabled=False):
        z, change = model.flow(x)
    present = torch.from_numpy(rows >= 0).to(z.device)
    place = (present.flatten().cumsum(0) - 1).view_as(present)  # padding repeats a row, and is masked
    return LatentSets(z[place], (log_det + change)[place], present)


def _has_bfloat16(device: torch.device) -> bool:
    """Whether this is a CPU with bfloat16 arithmetic, on which convolutions train half as fast again."""
    capabilities: dict[str, bool] = getattr(torch.cpu, "get_capabilities", dict)()
    return device.type == "cpu" and bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))


def _require_memory(X: Rows, sets: list[np.ndarray], start: Model | None, settings: Hyperparameters) -> None:
    if start is not None:
        n_dims = start.n_dims
        plans = start.config["levels"]
    else:
        image = settings.image_shape
        shape = (min(X.shape[1], MAX_COMPONENTS),) if image is None else (image[2], *image[:2])
        n_dims = math.prod(shape)
        plans = plan_levels(shape, settings.n_couplings, settings.width)
    n_sets = min(settings.n_sets, len(sets)) if settings.discriminative else settings.n_sets
    n_rows = n_sets * min(settings.set_size, max(map(len, sets)))
    floats = n_rows * n_dims * (40 + (4 * n_sets if settings.discriminative and settings.student else 0))
    for shape, squeeze, _, count, width in plans:
        places = math.prod(shape[1:]) / (4 if squeeze else 1)
        weights = width * (width + 3 * shape[0]) * (9 if len(shape) == 3 else 1)
        floats += count * (n_rows * (2 * places * width + 8 * math.prod(shape)) + 6 * weights)
    require_memory(
        4 * floats,
        f"Training on batches of {n_rows:,} rows",
        "Lower batch_size, set_size, hidden_size or n_couplings, or shrink the images.",
        settings.device,
    )

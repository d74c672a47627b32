"""One long, resumable generative run on Omniglot, for `bruno.py --generative`.

The model and the loss are those of `Bruno`. The loop is not its `fit`, which cannot stop and go on:
the rate is constant until the last part of the budget, the matrices follow Muon, not Adam, and the
flow's axes are refitted on the way, not only at the end.
"""

import math
import time
from dataclasses import replace

import numpy as np
import torch
from torch.optim.swa_utils import AveragedModel

from skgmn import Bruno
from skgmn._bruno.axes import turnable
from skgmn._bruno.flow import plan_levels
from skgmn._bruno.learning import MAX_NORM, has_bfloat16
from skgmn._bruno.losses import Batch, joint_loss
from skgmn._bruno.model import Model
from skgmn._bruno.parameters import IMAGE_COUPLINGS, IMAGE_WIDTH
from skgmn._bruno.pixels import TOP, Pixels
from skgmn._common.device import CPU, at_rest
from skgmn._common.layers import make_generator

MARGIN = 0.3  # before the logit, which it keeps nearly straight
N_SETS = 4  # characters in a step, each with all its drawings
MATRIX_RATE, BIAS_RATE, PROCESS_RATE = 5e-3, 2e-3, 1e-2
WEIGHT_DECAY = 0.02
WARM_UP = 30  # steps
DECAY_SHARE = 0.15  # of the budget, over which the rate falls to zero
MEMORY = 20  # the weights that are scored average about the last twentieth of the steps
FIRST_REFITS, REFIT_EVERY, REFIT_SETS = (200, 800), 2000, 1600  # steps, steps, and characters
SAVE_EVERY = 15  # core-seconds
HALVED = has_bfloat16(CPU)


class Muon(torch.optim.Optimizer):
    """Momentum, made orthogonal. `torch.optim.Muon` takes no kernels."""

    def __init__(self, matrices, lr):
        super().__init__(matrices, {"lr": lr})

    @torch.no_grad()
    def step(self):
        (group,) = self.param_groups
        for weight in group["params"]:
            gradient = weight.grad.flatten(1)
            momentum = self.state[weight].setdefault("momentum", torch.zeros_like(gradient))
            update = orthogonalise(gradient.lerp(momentum.lerp_(gradient, 0.1), 0.9))
            size = 0.2 * math.sqrt(max(update.shape))  # that of a typical step of Adam
            weight.mul_(1 - group["lr"] * WEIGHT_DECAY).sub_(
                update.reshape_as(weight), alpha=group["lr"] * size
            )


def orthogonalise(matrix):
    """Bring the singular values near 1, by Jordan's five Newton-Schulz steps."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    matrix = (matrix / (matrix.norm() + 1e-12)).to(torch.bfloat16 if HALVED else torch.float32)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(gram.addmm(gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445)
    return matrix


def untrained(characters, shape, student):
    front, first = Pixels((*shape, 1), TOP, MARGIN), characters[:, 0].float()
    logits = front.encode(first, torch.rand(first.shape, generator=make_generator(0)))[0]
    front = replace(front, mean=logits.mean().item(), spread=logits.std().item())
    levels = plan_levels(front.flow_shape, IMAGE_COUPLINGS, IMAGE_WIDTH)
    model = Model(
        front, levels, student, n_turned=turnable(math.prod(shape), [len(one) for one in characters])
    )
    model.process.logit_correlation.requires_grad_(False)  # it would soak up the latents' drift
    model.flow.initialise(make_generator(0))
    return model.to(memory_format=torch.channels_last)


def through_flow(model, sets, generator):
    x = sets.flatten(0, 1).float()
    logits, _, log_det = model.front.encode(x, torch.rand(x.shape, generator=generator))
    with torch.autocast("cpu", torch.bfloat16, enabled=HALVED):
        z, change = model.flow(logits)
    present = torch.ones(sets.shape[:2], dtype=torch.bool)
    return Batch(z.view_as(sets), (log_det + change).view_as(present), present)


def refit_axes(model, characters, n_sets, step):
    generator = make_generator(step)
    batches = torch.randperm(len(characters), generator=generator)[:n_sets].split(N_SETS)
    model.refit_axes(z for some in batches for z in through_flow(model, characters[some], generator).z)


def step_loss(model, characters, step):
    """The step's number seeds its draws, so that a resumed run sees what an unbroken one would."""
    generator = make_generator(step)
    sets = characters[torch.randint(len(characters), (N_SETS,), generator=generator)]
    return joint_loss(model.process, through_flow(model, sets, generator))


def train_generative(characters, shape, path, minutes, process):
    """Go on from ``path`` until ``minutes`` of CPU are spent on (n_characters, n_drawings, n_pixels)."""
    torch.set_flush_denormal(True)
    characters = torch.from_numpy(characters)
    model = untrained(characters, shape, process == "student")
    average = AveragedModel(model, avg_fn=lambda old, new, n: old.lerp(new, MEMORY / (n + MEMORY)))
    biases = [weight for weight in model.flow.parameters() if weight.ndim == 1]
    muon = Muon([weight for weight in model.flow.parameters() if weight.ndim > 1], MATRIX_RATE)
    adam = torch.optim.Adam([{"params": biases}, {"params": model.process.parameters()}], fused=True)
    parts = {"model": model, "average": average, "muon": muon, "adam": adam}
    seconds, losses = 0.0, []
    if path.exists():
        saved = torch.load(path)
        seconds, losses = saved["seconds"], saved["losses"]
        for name, part in parts.items():
            part.load_state_dict(saved[name])

    start, last_saved = time.process_time() - seconds, seconds
    while seconds < 60 * minutes:
        share = min(1, (len(losses) + 1) / WARM_UP, (1 - seconds / 60 / minutes) / DECAY_SHARE)
        groups = [*muon.param_groups, *adam.param_groups]
        for group, rate in zip(groups, (MATRIX_RATE, BIAS_RATE, PROCESS_RATE), strict=True):
            group["lr"] = rate * share
        loss = step_loss(model, characters, len(losses))
        model.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), MAX_NORM, error_if_nonfinite=True)
        muon.step()
        adam.step()
        average.update_parameters(model)
        losses.append(loss.item())
        if len(losses) in FIRST_REFITS or len(losses) % REFIT_EVERY == 0:
            refit_axes(model, characters, REFIT_SETS, len(losses))
        seconds = time.process_time() - start
        if seconds >= min(last_saved + SAVE_EVERY, 60 * minutes):
            states = {name: part.state_dict() for name, part in parts.items()}
            torch.save({**states, "seconds": seconds, "losses": losses}, path.with_suffix(".part"))
            path.with_suffix(".part").replace(path)
            last_saved, bits = seconds, np.mean(losses[-50:]) / math.log(2)
            print(f"{seconds / 60:.1f} core-minutes, {len(losses):,} steps, {bits:.3f} bits", flush=True)

    refit_axes(average.module, characters, len(characters), 0)
    bruno = Bruno(image_shape=shape, process=process, max_iter=1).fit(characters[0].numpy())
    bruno._model, bruno.n_iter_ = (
        at_rest(average.module.to(memory_format=torch.contiguous_format)),
        len(losses),
    )
    return {"model": bruno, "objective": "generative", "minutes": seconds / 60, "steps": len(losses)}

"""The one gradient loop."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import torch
from sklearn.exceptions import ConvergenceWarning
from torch import Tensor, nn
from torch.optim.adamw import adamw

from skgmn._common.muon import Muon
from skgmn._common.precision import full_precision
from skgmn._common.progress import progress

FLUSH_EVERY = 100
"""Steps between flushes: Adam's moments of a dead unit decay into subnormals, which slow CPUs threefold."""

NEGLIGIBLE = 1e-30
"""A moment below this could get there before the next flush, and becomes 0."""


@full_precision()
def train(
    module: nn.Module,
    loss: Callable[[int], Tensor],
    *,
    n_steps: int,
    learning_rate: float,
    groups: list[dict[str, Any]] | None = None,
    weight_decay: float = 0.0,
    anneal: bool = False,
    warm_up: int = 0,
    max_norm: float | None = None,
    held_out: Callable[[], float] | None = None,
    check_every: int = 25,
    patience: int = 4,
    stop: Callable[[], bool] | None = None,
    check_last: bool = False,
    verbose: int = 0,
) -> list[float]:
    """Minimise ``loss(step)`` over the parameters of ``module`` with Adam, and return each step's loss.

    A loss that is not finite ends training with a warning, on the last weights known to be good.

    Parameters
    ----------
    groups : torch parameter groups, where some parameters need their own rate. One whose ``"muon"``
        is true holds matrices, which follow `Muon`.
    anneal : let the rate fall to zero along a cosine.
    warm_up : steps over which the rate first rises from zero.
    max_norm : clip the gradient to this length.
    held_out : a loss on rows that are not trained on, read every ``check_every`` steps. Training
        ends after ``patience`` readings without a new low, on the weights of the lowest. The
        starting weights compete too.
    stop : asked after each step whether to end early.
    check_last : try the final weights on one more loss, since finite weights can still overflow.
    """
    optimisers = [
        (Muon if group.get("muon") else _AdamW)(
            list(group["params"]), group.get("lr", learning_rate), group.get("weight_decay", weight_decay)
        )
        for group in groups or [{"params": module.parameters()}]
    ]
    losses: list[float] = []
    kept = _snapshot(module)
    lowest = _read(module, held_out)
    stale = 0
    diverged = False
    for step in progress(range(n_steps), "training", verbose):
        if not module.training:
            module.train()
        with torch.enable_grad():
            value = loss(step)
            if diverged := not math.isfinite(value.item()):
                break
            if held_out is None and step % check_every == 0:
                kept = _snapshot(module)  # these weights have just given a finite loss
            module.zero_grad()
            value.backward()
        if max_norm is not None:
            nn.utils.clip_grad_norm_(module.parameters(), max_norm)
        decay = (1 + math.cos(math.pi * step / n_steps)) / 2 if anneal else 1.0
        for optimiser in optimisers:
            optimiser.step(decay, min(1.0, (step + 1) / (warm_up + 1)))
            if (step + 1) % FLUSH_EVERY == 0:
                optimiser.flush(NEGLIGIBLE)
        losses.append(value.item())
        last = step == n_steps - 1 or (stop is not None and stop())
        if held_out is not None and (last or (step + 1) % check_every == 0):
            reading = _read(module, held_out)
            stale = stale + 1
            if reading < lowest:
                kept = _snapshot(module)
                lowest = reading
                stale = 0
        if last or stale >= patience:
            break
    if check_last and losses and not diverged and held_out is None:
        with torch.no_grad():
            diverged = not math.isfinite(loss(len(losses) - 1).item())
    diverged = diverged or not all(p.isfinite().all() for p in module.parameters())
    if diverged:
        warnings.warn(
            f"The training loss turned NaN or infinite after {len(losses)} steps, so the last good "
            "weights were kept. Lower learning_rate, or scale the columns.",
            ConvergenceWarning,
            stacklevel=3,
        )
    if diverged or held_out is not None:
        module.load_state_dict(kept)
    module.eval()
    return losses


class _AdamW:
    """torch's fused AdamW without its class, whose first use imports the compiler and takes seconds."""

    def __init__(self, parameters: list[Tensor], rate: float, weight_decay: float) -> None:
        self.rate = rate
        self.weight_decay = weight_decay
        self.states = [
            (p, torch.zeros_like(p), torch.zeros_like(p), p.new_zeros((), dtype=torch.float32))
            for p in parameters
        ]

    @torch.no_grad()
    def step(self, decay: float, warmth: float) -> None:
        moved = [(p, p.grad, *state) for p, *state in self.states if p.grad is not None]
        if moved:
            parameters, gradients, means, squares, counts = map(list, zip(*moved, strict=True))
            adamw(
                parameters,
                gradients,
                means,
                squares,
                [],
                counts,
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=self.rate * decay * warmth,
                weight_decay=self.weight_decay,
                eps=1e-8,
                maximize=False,
            )

    def flush(self, negligible: float) -> None:
        for _, mean, square, _ in self.states:
            for moment in (mean, square):
                moment.masked_fill_(moment.abs() < negligible, 0)


def _snapshot(module: nn.Module) -> dict[str, Tensor]:
    return {name: value.clone() for name, value in module.state_dict().items()}


def _read(module: nn.Module, held_out: Callable[[], float] | None) -> float:
    if held_out is None:
        return math.inf
    module.eval()
    with torch.no_grad():
        return held_out()

"""Fitting a `StepTransition` to given orders: its linear part in closed form, then its network."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from scipy import special

from skgmn._chain.components import fit_components
from skgmn._chain.likelihood import Links, Reader, links_of
from skgmn._chain.linear import default_components
from skgmn._chain.proposals import TINY, typical
from skgmn._chain.settings import Run, Settings
from skgmn._common.device import as_tensor, at_rest, require_memory
from skgmn._common.layers import make_generator
from skgmn._common.training import train
from skgmn._common.validation import Rows, row_blocks
from skgmn._transition.heads import OUTSIDE_TAIL, BernoulliHead
from skgmn._transition.step import StepTransition

SCALE_FLOOR = 1e-3
"""No scale, inside the components or outside, falls below this share of a typical step per column."""

MOMENTA = np.linspace(-0.5, 1, 16)
TAILS = (2.5, 4.0, 8.0, 30.0, 100.0)

MOST_KNOTS = 200
"""Points that trace a curve."""

HELD_OUT = 5
"""One sequence in this many is not trained on; with few sequences, one stretch in this many."""

FEWEST_LESSONS = 10
"""With fewer transitions the network stays the identity."""

MOST_LESSONS, MOST_ENTRIES = 40_000, 2**26
"""Transitions, and entries of their rows, that fitting reads."""

BATCH = 256


@dataclasses.dataclass(frozen=True)
class Size:
    """Defaults for the network, and how long it may train."""

    hidden: tuple[int, ...]
    n_modes: int
    dropout: float
    learning_rate: float
    n_steps: int
    check_every: int
    patience: int


SMALL = Size((32,), 1, 0.1, 0.005, 100, 10, 2)
"""For one sequence whose order is itself a guess: there is little to learn."""

LARGE = Size((128, 128), 4, 0.1, 0.003, 2000, 50, 5)
"""For several sequences, or known times. The modes let a path fork."""


def learn(
    table: Rows,
    orders: Sequence[np.ndarray],
    settings: Settings,
    size: Size,
    run: Run,
    *,
    curve: bool = False,
) -> StepTransition:
    """A transition at rest, fitted to ``orders`` of the rows of ``table``."""
    rng, (n, d) = settings.rng("learn"), table.shape
    components = fit_components(table, settings.n_components or default_components(n), rng)
    points, k = components.project(table), len(components.spread)
    hidden = settings.get("hidden_layer_sizes", size.hidden)
    require_memory(
        40.0 * np.dot((2 * k, *hidden), (*hidden, 2 * d)), "The network", "Lower hidden_layer_sizes."
    )
    knots = _trace(points, orders, settings.cyclic) if curve else np.zeros((0, k))
    dropout = settings.get("dropout", size.dropout)
    transition = at_rest(
        StepTransition(d, k, settings.distribution, hidden, size.n_modes, dropout, len(knots))
    )
    reach = np.sqrt(components.spread * components.spread[:1]) if k else components.spread
    _assign(transition, mean=components.mean, axes=components.axes, reach=reach, knots=knots)
    _assign(transition, lead=max(len(knots) - 1, 0) * len(orders) / n)
    links = links_of(orders, settings.cyclic)
    held = _held_out(links, rng)
    most = min(MOST_LESSONS, max(100, MOST_ENTRIES // max(d, 1)))
    if len(held) > most:
        some = np.sort(rng.choice(len(held), most, replace=False))
        links, held = links.only(some), held[some]
    if not len(held) or not k:
        return transition
    _fit_linear(transition, table, points, links, held, rng)
    generator = make_generator(int(rng.integers(2**31)))
    for head in transition.heads:
        head.reset(generator)
    reader = Reader(transition, table)
    for head, (kept, form) in zip(transition.heads, _forms(links), strict=False):
        lesson = _lesson(reader, form)
        if isinstance(head, BernoulliHead):
            _fit_gain(head, lesson)
        if min(held[kept].sum(), (~held[kept]).sum() - FEWEST_LESSONS) > 0:
            rate = settings.get("learning_rate", size.learning_rate)
            _train_head(head, lesson, held[kept], dataclasses.replace(size, learning_rate=rate), run, rng)
    return transition


def _assign(module: torch.nn.Module, **values: Any) -> None:
    for name, value in values.items():
        getattr(module, name).data = as_tensor(value)


def _forms(links: Links) -> list[tuple[np.ndarray, Links]]:
    """The links that teach each form, with their mask: all as first steps, and those with a row before."""
    later = links.before >= 0
    return [
        (np.ones_like(later), links._replace(before=np.full_like(links.before, -1))),
        (later, links.only(later)),
    ]


def _held_out(links: Links, rng: np.random.Generator) -> np.ndarray:
    owners, parts = np.unique(links.owner, return_inverse=True)
    if len(owners) >= HELD_OUT:
        return rng.permutation(len(owners))[parts] % HELD_OUT == 0
    stretch = max(1, len(parts) // HELD_OUT**2)
    return np.arange(len(parts)) // stretch % HELD_OUT == HELD_OUT // 2


def _trace(points: np.ndarray, orders: Sequence[np.ndarray], cyclic: bool) -> np.ndarray:
    """Knots at even ranks, each a weighted mean of the rows about it; a loop repeats its first."""
    n = sum(map(len, orders))
    n_segments = int(np.clip(n / len(orders) - 1, 1, MOST_KNOTS))
    bins = np.concatenate([np.rint(np.linspace(0, n_segments, len(o), endpoint=not cyclic)) for o in orders])
    sums = np.zeros((n_segments + 1, points.shape[1] + 1))
    np.add.at(sums, bins.astype(int), np.c_[points[np.concatenate(orders)], np.ones(n)])
    apart = np.abs(np.subtract.outer(*[np.linspace(0, 1, n_segments + 1)] * 2))
    bandwidth = 0.2 * n ** (-1 / 4)  # some 3% of the length at 2,000 rows
    sums = np.exp(-0.5 * ((np.minimum(apart, 1 - apart) if cyclic else apart) / bandwidth) ** 2) @ sums
    return sums[:, :-1] / (sums[:, -1:] + TINY)


def _fit_linear(
    transition: StepTransition,
    table: Rows,
    points: np.ndarray,
    links: Links,
    held: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Set the momentum, and each head's scales."""
    (d, k), student = transition.axes.shape, transition.config["distribution"] != "gaussian"
    moves, later = points[links.following] - points[links.current], links.before >= 0
    floor = SCALE_FLOOR * typical(np.linalg.norm(moves, axis=1)) / np.sqrt(d)
    scatters = [_fit_scatter(moves, floor, student)]
    _assign(transition, stride=np.linalg.inv(scatters[0][0]).T)
    momentum = 0.0
    if len(transition.knots):
        ahead = [
            transition.ahead(as_tensor(points[links.current[b]])) for b in row_blocks(len(held), MOST_KNOTS)
        ]
        scatters = [_fit_scatter(points[links.following] - torch.cat(ahead).numpy(), floor, student)]
    elif later.any():
        past = (points[links.current] - points[links.before])[later]
        whitened = (steps @ transition.stride.numpy() for steps in (moves[later], past))
        momentum = _fit_momentum(_products(*whitened), SCALE_FLOOR)[0]
        scatters.append(_fit_scatter(moves[later] - momentum * past, floor, student))
    else:
        scatters.append(scatters[0])
    outside_momentum, outside_scales = 0.0, [floor, floor]
    if d > k:
        outside_momentum, squares = _outside(table, links, held, k, bool(len(transition.knots)), floor, rng)
        outside_scales = [max(floor, _fit_scale(part, d - k, student)) for part in squares]
    _assign(transition, momentum=[momentum, outside_momentum])
    for head, (factor, tail), scale in zip(transition.heads, scatters, outside_scales, strict=False):
        if isinstance(head, BernoulliHead):
            _assign(head, centre=transition.mean.numpy())
        else:
            _assign(head, factor=factor, log_tail=np.log(tail - 2), outside_scale=scale)


def _products(moves: np.ndarray, past: np.ndarray) -> np.ndarray:
    return np.array([np.einsum("ij,ij->i", a, b) for a, b in ((moves, moves), (moves, past), (past, past))])


def _fit_momentum(products: np.ndarray, floor: float) -> tuple[float, np.ndarray]:
    """The momentum with the shortest residuals on a log scale, and their squared lengths."""
    squares = np.abs(np.c_[np.ones_like(MOMENTA), -2 * MOMENTA, MOMENTA**2] @ products)
    best = np.log(squares + floor**2).mean(axis=1).argmin()
    return float(MOMENTA[best]), squares[best]


def _fit_scatter(residuals: np.ndarray, floor: float, student: bool) -> tuple[np.ndarray, float]:
    """The Cholesky factor of a shrunk scatter matrix, and the likeliest of `TAILS`, by EM."""
    n, k = residuals.shape
    shrunk = 1 - k / (k + n) * (1 - np.eye(k))
    lengths = np.einsum("ij,ij->i", residuals, residuals)
    weights, tail = 1 / (lengths + typical(lengths)) if student else np.ones(n), TAILS[-1]
    for _ in range(10 if student else 1):
        scatter = shrunk * ((residuals.T * weights) @ residuals) / weights.sum()
        factor = np.linalg.cholesky(scatter + (floor**2 + 1e-14 * np.trace(scatter)) * np.eye(k))
        squares = ((residuals @ np.linalg.inv(factor).T) ** 2).sum(axis=1)
        tails = np.array(TAILS)
        constants = special.gammaln((tails + k) / 2) - special.gammaln(tails / 2) - k * np.log(tails) / 2
        tail = TAILS[np.argmax(constants - (tails + k) / 2 * np.log1p(squares[:, None] / tails).mean(axis=0))]
        weights = 1 / (tail + squares)
    return factor, tail


def _fit_scale(squares: np.ndarray, n_dims: int, student: bool) -> float:
    """The scale of an isotropic density, from squared lengths."""
    variance = squares.mean() / n_dims
    for _ in range(20 * student):
        variance = np.average(squares, weights=1 / (OUTSIDE_TAIL * variance + squares + TINY)) / n_dims
    return float(np.sqrt(variance))


def _outside(
    table: Rows, links: Links, held: np.ndarray, k: int, curve: bool, floor: float, rng: np.random.Generator
) -> tuple[float, list[np.ndarray]]:
    """The momentum outside the components, and each form's squared residuals there.

    Components fit their own rows too well, so these come from rows that a second projection left out.
    """
    tested = links.only(held if held.any() else ~held)
    seen = np.setdiff1d(np.arange(table.shape[0]), tested.following)
    components = fit_components(table[seen if len(seen) else [0]], k, rng)
    parts = []
    for block in row_blocks(len(tested.current), 4 * table.shape[1]):
        before, current, following = (as_tensor(table[rows[block]]).numpy() for rows in tested[:3])
        vectors = following - (components.mean if curve else current), current - before
        parts.append(_products(*(v - v @ components.axes @ components.axes.T for v in vectors)))
    products, later = np.concatenate(parts, axis=1), tested.before >= 0
    if curve or not later.any():
        return 0.0, [products[0]] * 2
    momentum, squares = _fit_momentum(products[:, later], floor)
    return momentum, [products[0], squares]


def _lesson(reader: Reader, links: Links) -> list[torch.Tensor]:
    parts = []
    for _, (x, y, before) in reader.triples(links):
        head, features, expected = reader.transition.expect(x, before)
        parts.append([part.float() for part in head.lesson(features, expected, reader.transition.split(y))])
    return [torch.cat(column) for column in zip(*parts, strict=True)]


def _fit_gain(head: BernoulliHead, lesson: list[torch.Tensor]) -> None:
    """Regress the next row on the expected one."""
    if lesson:
        expected, target = lesson[1].double(), lesson[2] - head.centre
        _assign(
            head, gain=((expected * target).sum() / (expected.square().sum() + TINY)).clamp(0, 0.98).item()
        )


def _train_head(
    head: Any, lesson: list[torch.Tensor], held: np.ndarray, size: Size, run: Run, rng: np.random.Generator
) -> None:
    """Train in float32 until the held-out transitions stop getting likelier."""
    exact = {name: buffer.clone() for name, buffer in head.named_buffers()}
    head.to(run.device, torch.float32).requires_grad_(True)
    mask = torch.from_numpy(held)
    taught, tested = ([part[rows].to(run.device) for part in lesson] for rows in (~mask, mask))
    generator, n = make_generator(int(rng.integers(2**31)), run.device), len(taught[0])

    def loss(step: int) -> torch.Tensor:
        if n <= BATCH:
            return -head.grade(taught, generator).mean()
        rows = torch.randint(n, (BATCH,), generator=generator, device=run.device)
        return -head.grade([part[rows] for part in taught], generator).mean()

    train(
        head,
        loss,
        n_steps=size.n_steps,
        learning_rate=size.learning_rate,
        anneal=True,
        max_norm=10.0,
        held_out=lambda: -head.grade(tested).mean().item(),
        check_every=size.check_every,
        patience=size.patience,
        verbose=run.verbose,
    )
    at_rest(head).load_state_dict(exact, strict=False)

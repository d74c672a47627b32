"""Fitting a `StepTransition` to given orders: its linear part in closed form, then its network."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from skgmn._common.device import as_tensor, at_rest, require_memory
from skgmn._common.layers import make_generator
from skgmn._common.settings import Run, Settings
from skgmn._common.topology import Topology, topology_of
from skgmn._common.training import train
from skgmn._data.validation import Rows, row_blocks
from skgmn._geometry.components import fit_components
from skgmn._geometry.vectors import TINY, fit_momentum, products, typical
from skgmn._transition.evaluation import Likelihood, Links, links_of
from skgmn._transition.heads import BernoulliHead
from skgmn._transition.scales import fit_drift, fit_scale, fit_scatter
from skgmn._transition.step import StepTransition

SCALE_FLOOR = 1e-3
"""No scale, inside the components or outside, falls below this share of a typical step per column."""

MOMENTA = np.linspace(-0.5, 1, 16)
"""Negative ones average the last two rows, as suits noise."""

MOST_KNOTS = 200
"""Points that trace a curve."""

HELD_OUT = 5
"""One sequence in this many is not trained on; with few sequences, one stretch in this many."""

FEWEST_EXAMPLES = 10
"""With fewer transitions the network stays the identity."""

MOST_EXAMPLES = 40_000
"""Transitions that fitting reads. Training would pass over more only a few times."""

MOST_ENTRIES = 2**26
"""Entries of those transitions' rows, which bounds the time that wide rows take."""

FEWEST_STEPS = 50
"""Gradient steps that even a handful of transitions get."""

STEPS_PER_EXAMPLE = 1.5
"""Further steps for each transition: a few transitions are soon learnt."""

BATCH = 256
"""Transitions in one gradient step."""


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
    drift: bool = False


SMALL = Size((32,), 1, 0.1, 0.01, 50, 5, 2)
"""For one sequence whose order is itself a guess: there is little to learn."""

ROUGH = Size((64, 64), 1, 0.1, 0.01, 200, 50, 4)
"""For the rounds that bring several guessed orders to agree. With one mode it follows the majority."""

LARGE = Size((128, 128), 4, 0.1, 0.003, 1200, 50, 4, drift=True)
"""For several sequences, or known times. The modes let a path fork."""


class TransitionFitter:
    """Fits transitions to orders of the rows of one table. ``n_components`` is the default."""

    def __init__(self, table: Rows, settings: Settings, n_components: int, run: Run) -> None:
        self.table = table
        self.settings = settings
        self.run = run
        self.rng = settings.rng("teach")
        self.components = fit_components(table, settings.get("n_components", n_components), self.rng)
        self.points = self.components.project(table)

    def fit(self, orders: Sequence[np.ndarray], size: Size, *, curve: bool = False) -> StepTransition:
        """A new transition, at rest."""
        topology = topology_of(self.settings.cyclic)
        knots = _trace(self.points, orders, topology) if curve else np.zeros((0, self.points.shape[1]))
        lead = max(len(knots) - 1, 0) * len(orders) / len(self.points)
        return self.fit_links(links_of(orders, topology), size, knots, lead)

    def fit_links(
        self,
        links: Links,
        size: Size,
        knots: np.ndarray,
        lead: float | np.ndarray,
        kind: type[StepTransition] = StepTransition,
    ) -> StepTransition:
        """A new transition of this ``kind``, which follows the ``knots`` if there are any."""
        settings = self.settings
        rng = self.rng
        d = self.table.shape[1]
        k = self.points.shape[1]
        size = dataclasses.replace(
            size,
            hidden=settings.get("hidden_layer_sizes", size.hidden),
            dropout=settings.get("dropout", size.dropout),
            learning_rate=settings.get("learning_rate", size.learning_rate),
        )
        n_weights = np.dot((2.0 * k, *size.hidden), (*size.hidden, 2 * d))
        require_memory(40 * n_weights, "The network", "Lower hidden_layer_sizes.")
        transition = at_rest(
            kind(d, k, settings.distribution, size.hidden, size.n_modes, size.dropout, len(knots))
        )
        spread = self.components.spread
        _assign(transition, mean=self.components.mean, axes=self.components.axes, knots=knots)
        _assign(transition, reach=np.sqrt(spread * spread[:1]), lead=lead)
        held = _held_out(links, rng)
        some = np.sort(rng.permutation(len(held))[: min(MOST_EXAMPLES, max(100, MOST_ENTRIES // max(d, 1)))])
        if len(held) and k:
            self._fit_linear(transition, links.only(some), held[some], size.drift)
            self._fit_heads(transition, links.only(some), held[some], size)
        return transition

    def _fit_linear(self, transition: StepTransition, links: Links, held: np.ndarray, drift: bool) -> None:
        """Set the momentum, the drift if one is wanted, and each head's scales."""
        points = self.points
        student = self.settings.distribution != "gaussian"
        later = links.before >= 0
        d, k = transition.axes.shape
        curve = len(transition.knots) > 0
        now = points[links.current]
        moves = points[links.following] - now
        past = (now - points[links.before])[later]
        floor = SCALE_FLOOR * typical(np.linalg.norm(moves, axis=1)) / np.sqrt(d)
        stride = np.linalg.inv(fit_scatter(moves, floor, student)[0]).T
        _assign(transition, stride=stride)
        residuals = [moves, moves]
        momentum = 0.0
        if curve:
            ahead = [transition.ahead(as_tensor(now[block])) for block in row_blocks(len(now), MOST_KNOTS)]
            residuals = [points[links.following] - torch.cat(ahead).numpy()]
        elif later.any():
            momentum = MOMENTA[
                fit_momentum(products(moves[later] @ stride, past @ stride), MOMENTA, SCALE_FLOOR)[0]
            ]
            residuals[1] = moves[later] - momentum * past
            forms = ("first_drift", [now], held), ("drift", [now[later], past], held[later])
            for form, (name, rows, tested) in enumerate(forms if drift else ()):
                features = transition.features(*map(as_tensor, rows)).numpy()
                slopes = fit_drift(features, residuals[form] @ stride, tested) @ np.linalg.inv(stride)
                residuals[form] = residuals[form] - features @ slopes[1:] - slopes[0]
                _assign(transition, **{name: slopes})
        scatters = [fit_scatter(part, floor, student) for part in residuals]
        outside_momentum = 0.0
        scales = [floor, floor]
        if d > k:
            outside_momentum, squares = self._outside(links.only(held if held.any() else ~held), curve, floor)
            scales = [max(floor, fit_scale(part, d - k, student)) for part in squares]
        _assign(transition, momentum=[momentum, outside_momentum])
        for head, (factor, tail), scale in zip(transition.heads, scatters, scales, strict=False):
            if isinstance(head, BernoulliHead):
                _assign(head, centre=self.components.mean)
            else:
                _assign(head, factor=factor, log_tail=np.log(tail - 2), outside_scale=scale)

    def _outside(self, tested: Links, curve: bool, floor: float) -> tuple[float, list[np.ndarray]]:
        """The momentum outside the components, and each form's squared residuals there.

        Components fit their own rows too well, so these come from a second projection without them.
        """
        table = self.table
        parts = []
        seen = np.setdiff1d(np.arange(table.shape[0]), tested.following)
        other = fit_components(table[seen if len(seen) else [0]], self.points.shape[1], self.rng)
        for block in row_blocks(len(tested.current), 4 * table.shape[1]):
            before, current, following = (as_tensor(table[rows[block]]).numpy() for rows in tested[:3])
            moves = following - (other.mean if curve else current), current - before
            parts.append(products(*(move - move @ other.axes @ other.axes.T for move in moves)))
        inner = np.concatenate(parts, axis=1)
        later = tested.before >= 0
        if curve or not later.any():
            return 0.0, [inner[0]] * 2
        best, _, squares = fit_momentum(inner[:, later], MOMENTA, floor)
        return MOMENTA[best], [inner[0], squares]

    def _fit_heads(self, transition: StepTransition, links: Links, held: np.ndarray, size: Size) -> None:
        """Every link trains the one-row form, and those with a row before them the two-row form."""
        generator = make_generator(int(self.rng.integers(2**31)))
        later = links.before >= 0
        forms = [
            (links._replace(before=np.full_like(links.before, -1)), held),
            (links.only(later), held[later]),
        ]
        for head, (form, tested) in zip(transition.heads, forms, strict=False):
            examples = _examples(Likelihood(transition, self.table), form)
            if isinstance(head, BernoulliHead):
                _fit_gain(head, examples)
            if tested.any() and (~tested).sum() >= FEWEST_EXAMPLES:
                head.reset(generator)
                _train_head(head, examples, tested, size, self.run, self.rng)


def _assign(module: torch.nn.Module, **values: Any) -> None:
    for name, value in values.items():
        getattr(module, name).data = as_tensor(value)


def _held_out(links: Links, rng: np.random.Generator) -> np.ndarray:
    owners, parts = np.unique(links.owner, return_inverse=True)
    if len(owners) >= HELD_OUT:
        return rng.permutation(len(owners))[parts] % HELD_OUT == 0
    stretch = max(1, len(parts) // HELD_OUT**2)
    return np.arange(len(parts)) // stretch % HELD_OUT == HELD_OUT // 2


def _trace(points: np.ndarray, orders: Sequence[np.ndarray], topology: Topology) -> np.ndarray:
    """Knots at even ranks, each a weighted mean of the rows about it; a loop repeats its first."""
    n = sum(map(len, orders))
    n_segments = int(np.clip(n / len(orders) - 1, 1, MOST_KNOTS))
    bins = np.concatenate(
        [np.rint(np.linspace(0, n_segments, len(o), endpoint=not topology.closed)) for o in orders]
    )
    sums = np.zeros((n_segments + 1, points.shape[1] + 1))
    np.add.at(sums, bins.astype(int), np.c_[points[np.concatenate(orders)], np.ones(n)])
    apart = topology.apart(np.subtract.outer(*[np.linspace(0, 1, n_segments + 1)] * 2))
    bandwidth = 0.2 * n ** (-1 / 4)  # some 3% of the length at 2,000 rows
    sums = np.exp(-0.5 * (apart / bandwidth) ** 2) @ sums
    return sums[:, :-1] / (sums[:, -1:] + TINY)


def _examples(likelihood: Likelihood, links: Links) -> list[torch.Tensor]:
    parts = []
    for _, (x, y, before) in likelihood.triples(links):
        head, features, expected = likelihood.transition.expect(x, before)
        parts.append(
            [part.float() for part in head.examples(features, expected, likelihood.transition.split(y))]
        )
    return [torch.cat(column) for column in zip(*parts, strict=True)]


def _fit_gain(head: BernoulliHead, examples: list[torch.Tensor]) -> None:
    """Regress the next row on the expected one."""
    if examples:
        expected = examples[1].double()
        target = examples[2] - head.centre
        _assign(
            head, gain=((expected * target).sum() / (expected.square().sum() + TINY)).clamp(0, 0.98).item()
        )


def _train_head(
    head: Any, examples: list[torch.Tensor], held: np.ndarray, size: Size, run: Run, rng: np.random.Generator
) -> None:
    """Train in float32 until the held-out transitions stop getting likelier."""
    exact = {name: buffer.clone() for name, buffer in head.named_buffers()}
    head.to(run.device, torch.float32).requires_grad_(True)
    mask = torch.from_numpy(held)
    trained, tested = ([part[rows].to(run.device) for part in examples] for rows in (~mask, mask))
    generator = make_generator(int(rng.integers(2**31)), run.device)
    n = len(trained[0])

    def loss(step: int) -> torch.Tensor:
        if n <= BATCH:
            return -head.objective(trained, generator).mean()
        rows = torch.randint(n, (BATCH,), generator=generator, device=run.device)
        return -head.objective([part[rows] for part in trained], generator).mean()

    train(
        head,
        loss,
        n_steps=min(size.n_steps, int(FEWEST_STEPS + STEPS_PER_EXAMPLE * n)),
        learning_rate=size.learning_rate,
        anneal=True,
        max_norm=10.0,
        held_out=lambda: -head.objective(tested).mean().item(),
        check_every=size.check_every,
        patience=size.patience,
        verbose=run.verbose,
    )
    at_rest(head).load_state_dict(exact, strict=False)

"""The default few-shot method: learn where a class's next row falls, and score queries by that step."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import torch
from scipy import special
from torch import Tensor

from skgmn._common.device import CPU, as_tensor, at_rest, on_device, require_memory
from skgmn._common.layers import make_generator, normal_like
from skgmn._common.settings import Run, Settings
from skgmn._common.training import train
from skgmn._data.labels import rows_by_class
from skgmn._data.validation import Rows
from skgmn._fewshot.background import Background
from skgmn._fewshot.coordinates import Coordinates, fit_coordinates
from skgmn._fewshot.gaussian import EPISODE_SHOTS, N_HELD_OUT, Episode, GaussianStep, draw_episodes, fit_step
from skgmn._fewshot.stored_adaptation import Adaptation, adapt
from skgmn._fewshot.task import Task
from skgmn._fewshot.transduction import Transduction, Walk
from skgmn._geometry.neighbours import nearest_rows
from skgmn._transition.within_class import WithinClassTransition

# Chosen on miniImageNet's validation classes, where accuracy is flat around each.
N_COMPONENTS = 256
HIDDEN = (512,)
DROPOUT = 0.1
LEARNING_RATE = 0.002
WEIGHT_DECAY = 1.0
BATCH_SIZE = 128
CHAIN_LENGTH = 1

LONGEST_FITTED = 3
"""A step is fitted for each length of chain up to this. Longer chains have settled, and share the last."""

JITTER = 0.7
"""Training noise, as a share of the distance between neighbours. It keeps forecasts smooth."""

ROWS_PER_STEP = 5
"""Makes about 25 passes over the rows."""

FEWEST_STEPS = 300
"""What the network needs to settle, however few the rows."""

MOST_STEPS = 2000
"""Keeps a fit to seconds."""

WEAKEST_DIRECTION = 0.02
"""The class means' spread is floored at this share of its largest, so that noise is not stretched."""

TRAINING_WHITENING = 0.5
"""The power of that spread by which errors are divided. At 1 the network chases the weakest directions."""

FEWEST_CLASSES = 6
"""With fewer base classes none can be spared, and the step in new classes is fitted on the base classes."""

HALF_TRUST = 64
"""In new classes a forecast with this many directions has half the point's precision. Fewer say less."""

HELD_CLASSES = 4
"""One class in this many is held out, to fit the step in new classes."""

HELD_ROWS = 5
"""One row in this many of the other classes is held out, to fit the step in them."""

SAMPLE = 2000
"""Rows enough to measure a typical distance, or the fit of a step."""


@dataclasses.dataclass
class ClassMeans:
    """Each class's mean state over its chains, the number of chains, and the step that leaves them.

    ``adaptation`` is ``None`` unless the queries are to help each other. ``row_means`` leave out the chains.
    The classes' scores are divided by ``temperature``.
    """

    means: np.ndarray
    counts: np.ndarray
    step: GaussianStep
    adaptation: Transduction | Adaptation | None
    row_means: np.ndarray
    temperature: float = 1.0


@dataclasses.dataclass
class ForecastModel:
    """What the base classes taught: a transition, its step in them, and in new ones by length of chain."""

    coordinates: Coordinates
    transition: WithinClassTransition
    own_step: GaussianStep
    new_steps: list[GaussianStep]
    background: Background | None

    def grow(
        self, X: Rows, codes: np.ndarray, task: Task, settings: Settings, device: torch.device
    ) -> ClassMeans:
        """Grow a chain from each row by the likeliest steps, and pool the chains of each class."""
        length = task.length(CHAIN_LENGTH)
        network = on_device(self.transition, device)
        points = self.coordinates(X)
        groups = rows_by_class(codes)
        step = self.new_steps[: length + 1][-1] if task.new_classes else self.own_step
        chains = step.standardise(_chain_states(network, points, length, device))
        rows = step.standardise(_chain_states(network, points, 0, device))
        adaptation = None
        if task.transductive:
            n_added = N_COMPONENTS if self.coordinates.spans(X) else 0
            weights = np.ones(chains.shape[1])
            if not task.new_classes:  # a network learns nothing of a class's steps from its first row
                weights[step.n_components :] = np.sqrt(1 - len(groups) / len(codes))
            adaptation = Transduction(chains, codes, weights, n_added, Walk())
        return ClassMeans(
            _pooled(chains, groups), np.bincount(codes), step, adaptation, _pooled(rows, groups)
        )

    def log_proba(self, classes: ClassMeans, X: Rows, device: torch.device) -> np.ndarray:
        """The (n_queries, n_classes) log-probabilities of the classes."""
        states = self._states(classes, X, device)
        step = classes.step
        adaptation = classes.adaptation
        if isinstance(adaptation, Adaptation):
            return adapt(states, classes.means, classes.counts, step, adaptation)
        scores = step.log_likelihood(states, classes.means, classes.counts)
        if adaptation is not None:
            if adaptation.n_added:
                points = self.coordinates.widened(X, adaptation.n_added)(X).numpy()
                points *= step.point_precision**0.5
                k = step.n_components
                states = np.c_[points[:, :k], states[:, k:], points[:, k:]]
            scores = adaptation.scores(states, scores)
        return special.log_softmax(scores / classes.temperature, axis=1)

    def log_odds(self, classes: ClassMeans, X: Rows, device: torch.device) -> np.ndarray:
        """How much likelier each row is under one of the classes than under some other."""
        states = self._states(classes, X, device)
        step = classes.step
        ratios = step.log_likelihood(states, classes.row_means, classes.counts)
        odds = special.logsumexp(ratios, axis=1) - np.log(len(classes.means))
        return odds if self.background is None else odds - self.background.log_ratio(states, step)

    def _states(self, classes: ClassMeans, X: Rows, device: torch.device) -> np.ndarray:
        network = on_device(self.transition, device)
        return classes.step.standardise(_chain_states(network, self.coordinates(X), 0, device))


def _chain_states(
    transition: WithinClassTransition, points: Tensor, length: int, device: torch.device
) -> np.ndarray:
    """The mean state along the likeliest chain from each point: all that equation 3 needs of a Gaussian."""
    return np.vstack([transition(part.to(device), length).cpu().numpy() for part in points.split(SAMPLE)])


def _pooled(states: np.ndarray, groups: Sequence[np.ndarray]) -> np.ndarray:
    return np.array([states[rows].mean(axis=0) for rows in groups])


def learn(X: Rows, codes: np.ndarray, task: Task, settings: Settings, run: Run) -> tuple[ForecastModel, int]:
    """Fit the model to base classes. Also returns the number of gradient steps."""
    rng = settings.rng("learn")
    hidden = settings.get("hidden_layer_sizes", HIDDEN)
    n_components = min(settings.get("n_components", N_COMPONENTS), *X.shape)
    sizes = np.array([n_components, *hidden, n_components], dtype=float)
    require_memory(
        20 * sizes[:-1] @ sizes[1:] + 8.0 * n_components * (X.shape[1] + 4 * X.shape[0]),
        "This model",
        "Lower n_components or hidden_layer_sizes.",
    )
    coordinates, order = fit_coordinates(X, codes, n_components, rng)
    points = coordinates(X)[order].float().double()
    groups = rows_by_class(codes[order])

    def fitted(groups: Sequence[np.ndarray]) -> tuple[WithinClassTransition, int]:
        return _train(points, groups, hidden, settings, run, rng)

    transition, n_steps = fitted(groups)
    new, kept, held = _hold_out(groups, rng)
    n_new = sum(map(len, new))
    n_held = sum(map(len, held))
    # The steps are fitted under a second network, since the first has seen every row.
    second = fitted(kept)[0] if n_new or n_held else transition
    states = _chain_states(second, points, 0, CPU)
    k = points.shape[1]
    chains = _chain_states(second, points, task.length(CHAIN_LENGTH), CPU)
    trust = transition.whiten.shape[1] / (transition.whiten.shape[1] + HALF_TRUST)

    def fitted_step(episodes: list[Episode], n_rows: int, trust: float | None) -> GaussianStep:
        step = fit_step(episodes, k, second.relative_spread(), n_rows, trust)
        return dataclasses.replace(step, relative_spread=transition.relative_spread())

    own_step = fitted_step(_own_episodes(states, chains, kept, held, rng), n_held, None if n_held else trust)
    splits = list(draw_episodes(new or groups, N_HELD_OUT, EPISODE_SHOTS, rng))
    new_steps = []
    for length in range(LONGEST_FITTED + 1):
        chains = _chain_states(second, points, length, CPU)
        episodes = [Episode.of(states[queries], truth, chains, support) for support, queries, truth in splits]
        new_steps.append(fitted_step(episodes, n_new or len(points), trust))
    means = _pooled(_chain_states(transition, points, CHAIN_LENGTH, CPU), groups)
    background = Background.fit(means, np.bincount(codes), points.numpy())
    return ForecastModel(coordinates, transition, own_step, new_steps, background), n_steps


def _hold_out(groups: Sequence[np.ndarray], rng: np.random.Generator) -> tuple[list[np.ndarray], ...]:
    """The rows of held-out classes; and of each other class, those to train on and those held out."""
    spare = [which for which in rng.permutation(len(groups)) if len(groups[which]) > 1]
    new = (
        spare[: max(FEWEST_CLASSES // 2, len(spare) // HELD_CLASSES)] if len(spare) >= FEWEST_CLASSES else []
    )
    rest = [rng.permutation(groups[which]) for which in np.setdiff1d(np.arange(len(groups)), new)]
    cuts = [max(len(rows) // HELD_ROWS, len(rows) > 1) for rows in rest]
    kept = [rows[cut:] for rows, cut in zip(rest, cuts, strict=True)]
    return [groups[which] for which in new], kept, [rows[:cut] for rows, cut in zip(rest, cuts, strict=True)]


def _own_episodes(
    states: np.ndarray,
    chains: np.ndarray,
    kept: list[np.ndarray],
    held: list[np.ndarray],
    rng: np.random.Generator,
) -> list[Episode]:
    """Held-out rows against the classes that the network was trained on."""
    truth = np.repeat(np.arange(len(held)), [len(rows) for rows in held])
    chosen = rng.permutation(len(truth))[: min(SAMPLE, max(100, 100 * SAMPLE // len(kept)))]
    return (
        [Episode.of(states[np.concatenate(held)[chosen]], truth[chosen], chains, kept)] if len(truth) else []
    )


def _train(
    points: Tensor,
    groups: Sequence[np.ndarray],
    hidden: tuple[int, ...],
    settings: Settings,
    run: Run,
    rng: np.random.Generator,
) -> tuple[WithinClassTransition, int]:
    """Train on every order of each class at once: averaged over orders, the next row is the class's mean."""
    rows = np.concatenate(groups)
    device = run.device
    means = torch.stack([points[group].mean(0) for group in groups])
    _, spread, axes = torch.linalg.svd((means - means.mean(0)) / len(means) ** 0.5, full_matrices=False)
    n_directions = max(1, min(len(groups) - 1, points.shape[1]))
    spread = spread[:n_directions].clamp(min=max(WEAKEST_DIRECTION * float(spread[0]), 1e-6))
    error_scale = spread**TRAINING_WHITENING * spread.mean() ** (1 - TRAINING_WHITENING)
    network = WithinClassTransition(points.shape[1], n_directions, hidden, settings.get("dropout", DROPOUT))
    network.reset(axes[:n_directions], spread, error_scale, make_generator(int(rng.integers(2**31))))
    network.to(device, torch.float32)

    distances = nearest_rows(points[rng.permutation(rows)[:SAMPLE]].numpy(), 1, rng)[1]
    jitter = JITTER * float(np.median(distances)) / points.shape[1] ** 0.5 if distances.size else 0.0
    inputs = as_tensor(points[rows].numpy(), device, torch.float32)
    targets = means.to(device, torch.float32)
    weights = (axes[:n_directions].T / error_scale).to(device, torch.float32)
    classes = torch.from_numpy(np.repeat(np.arange(len(groups)), list(map(len, groups)))).to(device)
    generator = make_generator(int(rng.integers(2**31)), device)

    def loss(step: int) -> Tensor:
        batch = torch.randint(len(rows), (BATCH_SIZE,), generator=generator, device=device)
        noisy = inputs[batch] + jitter * normal_like(inputs[batch], generator)
        errors = network.location(noisy, generator) - targets[classes[batch]]
        return (errors @ weights).square().mean()

    losses = train(
        network,
        loss,
        n_steps=settings.get("max_iter", min(max(len(rows) // ROWS_PER_STEP, FEWEST_STEPS), MOST_STEPS)),
        learning_rate=settings.get("learning_rate", LEARNING_RATE),
        weight_decay=WEIGHT_DECAY,
        anneal=True,
        verbose=run.verbose,
    )
    return at_rest(network), len(losses)

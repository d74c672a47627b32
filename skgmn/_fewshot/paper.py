"""Section 4.2 of the paper: Algorithm 2 within classes, sampled chains, and equations 3 and 4."""

import copy
import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from scipy import optimize, sparse, special
from sklearn.utils import gen_batches

from skgmn._common.device import CPU, as_tensor, at_rest, on_device, require_memory
from skgmn._common.layers import make_generator, normal_like
from skgmn._common.settings import Run, Settings
from skgmn._data.labels import rows_by_class
from skgmn._data.table import Scaling, identify
from skgmn._data.validation import Rows, check_unit_interval, row_blocks
from skgmn._data.variances import column_variances
from skgmn._fewshot.coordinates import Coordinates, advise, fit_coordinates
from skgmn._fewshot.departures import Regularisation, self_train, train_on_all_orders
from skgmn._fewshot.gaussian import draw_episodes
from skgmn._fewshot.task import Task
from skgmn._transition.episodes import (
    DROPOUT,
    LEARNING_RATE,
    Schedule,
    new_network,
    train_episodes,
)
from skgmn._transition.variational import VariationalTransition

# The paper's values.
BATCH_SIZE = 100
BATCH_OVERLAP = 20
BATCH_STEPS = 10
EPISODES = 3000
WIDEST = 1024
CHAIN_LENGTH = 1
TUNED_CHAIN_LENGTH = 5

EPISODES_PER_CLASS = 50
"""The paper's 3,000 episodes serve 64 classes. Fewer classes get fewer."""

NARROWEST = 64
"""The first layer shrinks with the rows' width, down to this."""

N_COMPONENTS = 128
"""Wider rows are projected on so many principal components, and get the `departures`."""

HIDDEN = (256,)
"""The layers for such rows, which are far narrower than the paper's."""

PROJECTED_ROWS = 512
"""The principal components of fewer rows would leave out too much of a new class."""

TUNING_EPISODES = 6
"""The paper does not say how long it fine-tunes."""

N_HELD_OUT = 20
"""Episodes among the base classes to fit one temperature on."""


@dataclasses.dataclass
class Chains:
    """Equation 3 for each support row, as ``slopes @ query + offsets`` plus a term in the query alone."""

    slopes: np.ndarray
    offsets: np.ndarray
    codes: np.ndarray

    def log_likelihood(self, queries: Rows) -> np.ndarray:
        """The (n_queries, n_classes) log-mean-exp over each class's chains."""
        groups = rows_by_class(self.codes)
        pooled = np.empty((queries.shape[0], len(groups)))
        for block in row_blocks(len(pooled), len(self.codes)):
            scores = queries[block] @ self.slopes.T + self.offsets
            for code, rows in enumerate(groups):
                pooled[block, code] = special.logsumexp(scores[:, rows], axis=1) - np.log(len(rows))
        return pooled


@dataclasses.dataclass
class FineTuning:
    """The support rows, and how to fine-tune on them and the queries."""

    support: np.ndarray
    codes: np.ndarray
    chain_length: int
    schedule: Schedule
    learning_rate: float
    seed: int
    self_training: Regularisation | None


@dataclasses.dataclass
class PaperModel:
    """The paper's network, and the temperature that turns its bounds into probabilities.

    Rows pass through ``coordinates``, if there are any, and then ``scaling``.
    """

    scaling: Scaling
    transition: VariationalTransition
    temperature: float
    coordinates: Coordinates | None

    def grow(
        self, X: Rows, codes: np.ndarray, task: Task, settings: Settings, device: torch.device
    ) -> Chains | FineTuning:
        """Draw a chain from each row, unless that must wait for fine-tuning."""
        require_memory(16.0 * X.shape[0] * X.shape[1], "A chain for each row", "Use method='auto'.")
        support = self._table(X)
        if not task.transductive:
            network = on_device(self.transition, device)
            return _draw_chains(network, support, codes, task.length(CHAIN_LENGTH), settings.seed, device)
        if not task.new_classes:  # there, max_iter was the length of training
            settings = dataclasses.replace(settings, max_iter=None)
        length = task.length(TUNED_CHAIN_LENGTH)
        schedule = _schedule(settings, TUNING_EPISODES)
        rate = settings.get("learning_rate", LEARNING_RATE)
        rule = Regularisation() if self.coordinates else None
        return FineTuning(as_tensor(support).numpy(), codes, length, schedule, rate, settings.seed, rule)

    def log_proba(self, classes: Chains | FineTuning, X: Rows, device: torch.device) -> np.ndarray:
        """The (n_queries, n_classes) log-probabilities of the classes."""
        queries = self._table(X)
        chains = self._tune(classes, queries, device) if isinstance(classes, FineTuning) else classes
        return special.log_softmax(chains.log_likelihood(queries) / self.temperature, axis=1)

    def _table(self, X: Rows) -> Rows:
        if self.transition.sigma is None:
            check_unit_interval(X)
        return self.scaling.apply(_project(X, self.coordinates))

    def _tune(self, tuning: FineTuning, queries: Rows, device: torch.device) -> Chains:
        rng = np.random.default_rng([tuning.seed, *b"episodes"])
        how: dict[str, Any] = {"learning_rate": tuning.learning_rate, "device": device, "rng": rng}
        with torch.inference_mode(False):
            network = copy.deepcopy(self.transition)
            if tuning.self_training is not None:
                queries = queries[_by_content(queries)]
                self_train(
                    network,
                    tuning.support,
                    tuning.codes,
                    queries,
                    tuning.schedule,
                    tuning.self_training,
                    temperature=self.temperature,
                    **how,
                )
            else:
                rows = _stack(tuning.support, queries)
                train_episodes(network, rows, [_by_content(rows)], tuning.schedule, **how)
        network.double().requires_grad_(False)
        return _draw_chains(network, tuning.support, tuning.codes, tuning.chain_length, tuning.seed, device)


def _stack(dense: np.ndarray, rows: Rows) -> Rows:
    if sparse.issparse(rows):
        return sparse.vstack([sparse.csr_array(dense), rows], format="csr")
    return np.vstack([dense, rows])


def _by_content(rows: Rows) -> np.ndarray:
    """An order of the rows, whatever order they came in."""
    return np.argsort(identify(rows.astype(np.float32)))


def _project(X: Rows, coordinates: Coordinates | None) -> Rows:
    """Rows of one length, at which a column has about unit variance."""
    if coordinates is None:
        return X
    points = coordinates(X).numpy()
    return points * np.sqrt(points.shape[1])


def _draw_chains(
    network: VariationalTransition, X: Rows, codes: np.ndarray, length: int, seed: int, device: torch.device
) -> Chains:
    """Each step draws the code and takes the head's mean: the head's own noise would only bury the row."""
    generator = make_generator(seed)
    slopes = np.zeros(X.shape)
    offsets = np.zeros(X.shape[0])
    for block in gen_batches(X.shape[0], max(1, 2**19 // max(X.shape[1], 1024))):
        state = as_tensor(X[block], device)
        for step in range(length + 1):
            if step:
                noise = normal_like(network.noise[:1].expand(1, len(state), -1), generator)
                state = network.location(state, noise, None)[0][0]
            slope, offset = network.natural(state)
            slopes[block] += slope.cpu().numpy() / (length + 1)
            offsets[block] += offset.cpu().numpy() / (length + 1)
    if not (np.isfinite(slopes).all() and np.isfinite(offsets).all()):
        raise ValueError("X is too large for the network of method='paper'. Scale it to about unit size.")
    return Chains(slopes, offsets, codes)


def _schedule(settings: Settings, n_episodes: int) -> Schedule:
    size = settings.get("batch_size", BATCH_SIZE)
    overlap = settings.get("batch_overlap", size * BATCH_OVERLAP // BATCH_SIZE)
    return Schedule(
        size, overlap, settings.get("batch_steps", BATCH_STEPS), settings.get("max_iter", n_episodes)
    )


def learn(X: Rows, codes: np.ndarray, task: Task, settings: Settings, run: Run) -> tuple[PaperModel, int]:
    """Fit the paper's network to base classes. Also returns the number of episodes."""
    if settings.distribution == "student":
        raise ValueError("method='paper' has no distribution='student'. Use 'gaussian' or 'bernoulli'.")
    values = X.data if sparse.issparse(X) else X
    binary = settings.distribution == "auto" and bool(((values == 0) | (values == 1)).all())
    binary = binary or settings.distribution == "bernoulli"
    rng = settings.rng("learn")
    coordinates = None
    n_components = settings.get("n_components", N_COMPONENTS)
    if not binary and X.shape[0] >= PROJECTED_ROWS and n_components < X.shape[1]:
        coordinates = fit_coordinates(X, codes, n_components, rng)[0]
    X = _project(X, coordinates)
    scaling = Scaling.fit(X, rescale=False)
    if not len(scaling.columns):  # a network needs a column, even a constant one
        scaling = Scaling(np.zeros(1, np.int64), np.zeros(1), 1.0)
    if coordinates is None:
        advise(X, scaling)
    table = scaling.apply(X)
    variances = column_variances(table)
    # The code's variance is an exponential of the row, and would overflow on values like 255.
    scaling.span = max(1.0, float(np.sqrt(np.mean(variances + table.mean(axis=0) ** 2))))
    table = scaling.apply(X, np.float32)
    spread = settings.get("sigma", float(np.sqrt(variances.mean())) or 1.0)
    sigma = None if binary else spread / scaling.span
    width = min(max(2 ** int(np.ceil(np.log2(table.shape[1]))), NARROWEST), WIDEST)
    network = new_network(
        table.shape[1],
        settings.get("hidden_layer_sizes", HIDDEN if coordinates else (width, width // 2, width // 4)),
        settings.get("latent_dim", width // 16),
        settings.get("dropout", DROPOUT),
        sigma,
        rng,
    )
    content = identify(table)
    groups = [rows[np.argsort(content[rows])] for rows in rows_by_class(codes)]
    schedule = _schedule(settings, min(EPISODES, EPISODES_PER_CLASS * len(groups)))
    train: Callable[..., list[float]] = train_on_all_orders if coordinates else train_episodes
    bounds = train(
        network,
        table,
        groups,
        schedule,
        learning_rate=settings.get("learning_rate", LEARNING_RATE),
        device=run.device,
        rng=settings.rng("episodes"),
        verbose=run.verbose,
    )
    temperature = _fit_temperature(at_rest(network), table, groups, rng)
    return PaperModel(scaling, network, temperature, coordinates), len(bounds)


def _fit_temperature(
    network: VariationalTransition, table: Rows, groups: list[np.ndarray], rng: np.random.Generator
) -> float:
    """Bounds summed over many columns differ by far more than the odds that they stand for."""
    margins = []
    for support, queries, truth in draw_episodes(groups, N_HELD_OUT, 1, rng):
        rows = table[np.concatenate(support)]
        codes = np.arange(len(support))
        scores = _draw_chains(network, rows, codes, CHAIN_LENGTH, 0, CPU).log_likelihood(table[queries])
        margins.append(scores - scores[np.arange(len(truth)), truth, None])
    if not margins or not (typical := np.abs(stacked := np.vstack(margins)).mean()) > 0:
        return 1.0
    best = optimize.minimize_scalar(
        lambda log: special.logsumexp(stacked / (typical * np.exp(log)), axis=1).mean(), bounds=(-3, 3)
    )
    return float(typical * np.exp(best.x))

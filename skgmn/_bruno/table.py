"""The fixed first step for tables: whitening, so that the untrained model is the best Gaussian."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from skgmn._common.device import as_tensor, require_memory
from skgmn._data.validation import Rows, row_blocks

MAX_COMPONENTS = 512
"""The most principal components that the flow and the process model. The rest is Gaussian noise."""

POWER_ROUNDS = 3
"""Rounds of subspace iteration, for a table with more columns than components."""

SHRINKAGES = np.logspace(-8, 0, 33)
"""The weights of the identity in the covariance that are tried. The least is the floor under a variance."""

NEGLIGIBLE = 1e-10
"""A variance of standardised columns below which a component is rounding error."""

TIE_BREAK = 1e-4
"""Among directions that separate the sets equally, prefer the principal components, in their order."""

MIN_RANGE = 1e-300
"""A column that varies by less counts as constant, since its scale could not be inverted."""


@dataclass(frozen=True)
class WhitenedTable:
    """Standardises the columns, turns the principal components to the front, and whitens them.

    The turn is a product of Householder reflections, so there is no columns × columns matrix.
    What follows the components bypasses the flow: first the other directions, as unit Gaussian
    noise, then the constant columns, which have no density.
    """

    centre: np.ndarray  # (n_features,)
    scale: np.ndarray  # (n_features,), and 0 for a constant column
    reflectors: np.ndarray  # (n_varying, n_components), in LAPACK's form
    reflector_scales: np.ndarray  # (n_components,)
    whitening: np.ndarray  # (n_components, n_components)
    rest_scale: float

    @property
    def flow_shape(self) -> tuple[int, ...]:
        return (len(self.whitening),)

    def unit(self, X: Rows, name: str) -> float:
        return 1.0

    def encode(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The flow's input, the entries that bypass the flow, and log |Jacobian|."""
        varying = torch.from_numpy(self.scale > 0)
        k = len(self.whitening)
        scale = as_tensor(self.scale)[varying]
        x = x - as_tensor(self.centre)
        turned = self._turn(x[:, varying] / scale, back=False)
        log_det = (
            np.linalg.slogdet(self.whitening)[1]
            - scale.log().sum().item()
            - self._n_noise * math.log(self.rest_scale)
        )
        rest = torch.cat([turned[:, k:] / self.rest_scale, x[:, ~varying]], 1)
        return turned[:, :k] @ as_tensor(self.whitening), rest, x.new_full((len(x),), log_det)

    def decode(self, components: Tensor, rest: Tensor) -> Tensor:
        varying = torch.from_numpy(self.scale > 0)
        components = torch.linalg.solve(as_tensor(self.whitening), components, left=False)
        turned = torch.cat([components, rest[:, : self._n_noise] * self.rest_scale], 1)
        x = rest.new_empty(len(rest), len(varying))
        x[:, varying] = self._turn(turned, back=True) * as_tensor(self.scale)[varying]
        x[:, ~varying] = rest[:, self._n_noise :]
        return x + as_tensor(self.centre)

    def rest_log_prob(self, rest: Tensor) -> Tensor:
        return -(rest[:, : self._n_noise] ** 2 + math.log(2 * math.pi)).sum(1) / 2

    def sample_rest(self, n_samples: int, rng: np.random.Generator) -> Tensor:
        noise = rng.standard_normal((n_samples, self._n_noise))
        return as_tensor(np.pad(noise, [(0, 0), (0, len(self.scale) - len(self.reflectors))]))

    @property
    def _n_noise(self) -> int:
        return len(self.reflectors) - len(self.whitening)

    def _turn(self, x: Tensor, back: bool) -> Tensor:
        if not len(self.whitening):
            return x
        reflectors = as_tensor(self.reflectors)
        scales = as_tensor(self.reflector_scales)
        return torch.ormqr(reflectors, scales, x, left=False, transpose=back)


def fit_table(X: Rows, sets: list[np.ndarray], seed: int) -> tuple[WhitenedTable, np.ndarray]:
    """The map for the rows of ``X`` in ``sets``, and each component's share of variance between the sets.

    The components are turned so that those shares are independent, as in probabilistic LDA.
    """
    rows = np.concatenate(sets)
    n = len(rows)
    rng = np.random.default_rng(seed)
    centre, scale = _moments(X, rows)
    varying = scale > 0
    d = int(varying.sum())
    if d == 0:
        return WhitenedTable(centre, scale, np.zeros((0, 0)), np.zeros(0), np.zeros((0, 0)), 1.0), np.zeros(0)
    k = d if d <= MAX_COMPONENTS else min(n - 1, MAX_COMPONENTS)
    require_memory(
        5 * 8 * (d + n) * k,
        f"Whitening {n:,} rows of {d:,} columns",
        "Reduce the columns first, for example with sklearn.decomposition.TruncatedSVD.",
    )

    def standardised(block: slice) -> np.ndarray:
        return (as_tensor(X[rows[block]]).numpy() - centre)[:, varying] / scale[varying]

    blocks = row_blocks(n, X.shape[1])
    basis = np.eye(d) if k == d else rng.standard_normal((d, k))
    for _ in range(0 if k == d else POWER_ROUNDS):
        basis = np.linalg.qr(sum(part.T @ (part @ basis) for part in map(standardised, blocks)))[0]
    scores = np.vstack([standardised(block) @ basis for block in blocks])
    variances, axes = np.linalg.eigh(scores.T @ scores / n)
    keep = np.flatnonzero(variances > NEGLIGIBLE)[::-1]
    variances = variances[keep]
    basis = basis @ axes[:, keep]
    scores = scores @ axes[:, keep]
    k = len(keep)
    lengths = np.concatenate([(standardised(block) ** 2).sum(1) for block in blocks])
    outside = np.maximum(lengths - (scores**2).sum(1), 0)
    shrinkage = max(SHRINKAGES, key=lambda weight: _left_out_log_likelihood(scores, outside, d, weight))
    spreads = np.sqrt((1 - shrinkage) * variances + shrinkage)
    rest_scale = math.sqrt((1 - shrinkage) * outside.mean() / max(1, d - k) + shrinkage)

    reflectors, reflector_scales = (part.numpy() for part in torch.geqrf(as_tensor(basis)))
    signs = np.sign(np.diag(reflectors))  # the reflections reach the basis up to these
    turn, shares = _between_sets(scores * signs / spreads, [len(members) for members in sets])
    turn = turn * np.where(rng.standard_normal(k) @ turn < 0, -1, 1)  # rounding must not decide the signs
    return WhitenedTable(
        centre, scale, reflectors, reflector_scales, turn / spreads[:, None], rest_scale
    ), shares


def column_range(X: Rows) -> tuple[np.ndarray, np.ndarray]:
    """Each column's least value and its range, which is 0 for a constant one."""
    low, high = (
        (part.toarray() if sparse.issparse(part) else np.asarray(part)).ravel().astype(np.float64)
        for part in (X.min(axis=0), X.max(axis=0))
    )
    if max(-low.min(), high.max()) > 1 / MIN_RANGE:
        raise ValueError(f"X holds values beyond ±{1 / MIN_RANGE:g}, too large to work with. Scale it down.")
    return low, np.where(high - low < MIN_RANGE, 0, high - low)


def _moments(X: Rows, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The columns' means and standard deviations over ``rows``, safe from overflow and large offsets."""
    low, span = column_range(X if len(rows) == X.shape[0] else X[rows])
    blocks = row_blocks(len(rows), X.shape[1])

    def scaled(block: slice) -> np.ndarray:
        return (as_tensor(X[rows[block]]).numpy() - low) / np.where(span > 0, span, 1)

    mean = sum(scaled(block).sum(0) for block in blocks) / len(rows)
    variance = sum(((scaled(block) - mean) ** 2).sum(0) for block in blocks) / len(rows)
    return low + mean * span, np.sqrt(variance) * span


def _left_out_log_likelihood(scores: np.ndarray, outside: np.ndarray, d: int, shrinkage: float) -> float:
    """Twice the mean log density of each row under the shrunk Gaussian of the others, up to a constant.

    Leaving a row out changes the covariance by rank one, so its leverage gives the answer.
    """
    n, k = scores.shape
    weight = (1 - shrinkage) / (n - 1)
    inflation = n / (n - 1)
    variances = weight * (scores**2).sum(0) + shrinkage
    rest = weight * outside.sum() / max(1, d - k) + shrinkage
    distance = scores**2 @ (1 / variances) + outside / rest
    left = np.maximum(1 - weight * inflation * distance, np.finfo(float).eps)
    log_det = np.log(variances).sum() + (d - k) * math.log(rest) + np.log(left)
    return -float(np.mean(log_det + inflation**2 * distance / left))


def _between_sets(whitened: np.ndarray, sizes: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """The axes of the covariance between sets (consecutive rows), and its share along each."""
    n, k = whitened.shape
    sums = np.add.reduceat(whitened, np.cumsum([0, *sizes[:-1]]))
    between = sums.T @ (sums / np.array(sizes)[:, None]) / n
    shares, turn = np.linalg.eigh(between + np.diag(np.linspace(TIE_BREAK, 0, k)))
    chance = (len(sizes) - 1) / n  # what sets drawn at random would show
    return turn[:, ::-1], (shares[::-1] - chance) / (1 - chance)

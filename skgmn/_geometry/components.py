"""Principal components of dense, sparse, wide and tall tables."""

import dataclasses

import numpy as np
from scipy import linalg, sparse
from sklearn.decomposition import PCA

from skgmn._data.validation import Rows, row_blocks

EXACT_SIDE = 1200
"""Up to this many rows or columns, decomposing their Gram matrix beats an iterative solver."""

SAMPLE_ROWS = 10_000
"""More rows than this hardly move the leading axes."""

STEP_COMPONENTS = 30
"""In more components, noise outvotes the motion."""

ROWS_PER_COMPONENT = 3
"""With fewer rows to a component, a scatter matrix fits any order."""

WEAKEST = 1e-6
"""Axes with less spread than this share of the first are float32 rounding."""


@dataclasses.dataclass
class Components:
    """The ``mean`` (d,), orthonormal ``axes`` (d, k) and the standard deviation along each, ``spread``."""

    mean: np.ndarray
    axes: np.ndarray
    spread: np.ndarray

    def project(self, X: Rows) -> np.ndarray:
        """The (n, k) float64 coordinates of the rows of ``X``."""
        if sparse.issparse(X):
            return X @ self.axes - self.mean @ self.axes
        scores = np.empty((X.shape[0], self.axes.shape[1]))
        for block in row_blocks(*X.shape):
            scores[block] = (X[block] - self.mean) @ self.axes
        return scores


def supported_components(n_rows: int) -> int:
    """How many components the steps of ``n_rows`` rows can support."""
    return min(STEP_COMPONENTS, max(2, n_rows // ROWS_PER_COMPONENT))


def principal_scores(points: np.ndarray) -> np.ndarray:
    """A few dense points, centred and turned to their own axes."""
    return fit_components(points, points.shape[1], np.random.default_rng(0)).project(points)


def fit_components(X: Rows, n_components: int, rng: np.random.Generator) -> Components:
    """At most ``n_components`` leading axes; fewer where the table has a lower rank."""
    if X.shape[0] > SAMPLE_ROWS:
        X = X[np.sort(rng.choice(X.shape[0], SAMPLE_ROWS, replace=False))]
    n, d = X.shape
    X = X.astype(np.float64)
    mean = np.asarray(X.mean(axis=0)).ravel()
    k = min(n_components, n - 1, d)
    if k < 1:
        return Components(mean, np.zeros((d, 0)), np.zeros(0))
    if min(n, d) > EXACT_SIDE and k < min(n, d) // 2:
        solver = "arpack" if sparse.issparse(X) else "randomized"
        pca = PCA(k, svd_solver=solver, iterated_power=3, random_state=rng.integers(2**31)).fit(X)
        axes = pca.components_.T
        spread = pca.singular_values_ / np.sqrt(n)
    else:
        axes, spread = _exact_axes(X, mean, k)
    kept = spread > WEAKEST * spread[0]
    axes = axes[:, kept]
    axes *= np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])])
    return Components(mean, np.ascontiguousarray(axes), spread[kept])


def _exact_axes(X: Rows, mean: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Decompose the smaller of the two Gram matrices. A sparse table is centred only implicitly."""
    n, d = X.shape
    if not sparse.issparse(X):
        X -= mean
        gram = X.T @ X if d <= n else X @ X.T
    elif d <= n:
        gram = (X.T @ X).toarray() - n * np.outer(mean, mean)
    else:
        along = X @ mean
        gram = (X @ X.T).toarray() - along - along[:, None] + mean @ mean
    values, vectors = linalg.eigh(gram, driver="evd", check_finite=False)
    lengths = np.sqrt(np.maximum(values[::-1][:k], 0))
    vectors = vectors[:, ::-1][:, :k]
    if d > n:  # these vectors sum to zero, which centres the product
        vectors = X.T @ (vectors - vectors.mean(axis=0)) / np.maximum(lengths, np.finfo(float).tiny ** 0.25)
    return vectors, lengths / np.sqrt(n)

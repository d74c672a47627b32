"""Whether a table has any order: its shortest path, against those of tables made to have none."""

import dataclasses
from collections.abc import Callable
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import check_scalar
from sklearn.utils.sparsefuncs import mean_variance_axis

from skgmn._analysis.nulls import NULLS
from skgmn._common.settings import Run
from skgmn._common.topology import topology_of
from skgmn._data.period import is_cyclic
from skgmn._data.table import Scaling, identify
from skgmn._data.validation import Rows, as_dense, as_frames, check_rows, draw_seed, has_gaps
from skgmn._geometry.metrics import Hellinger, distances_among
from skgmn._geometry.vectors import distances
from skgmn._ordering.estimator import GenerativeMarkovOrderer
from skgmn._ordering.space import EUCLIDEAN
from skgmn._search.symmetric import shortest_path

MOST_ROWS = 500
"""The test looks at so many random rows."""

MOST_COLUMNS = 2000
"""It looks at so many of the most variable columns. No shuffle changes which those are."""


@dataclasses.dataclass(frozen=True)
class OrderTestResult:
    """The ``statistic`` of the data, its ``pvalue``, and the ``null_distribution`` of the shuffles'."""

    statistic: float
    pvalue: float
    null_distribution: np.ndarray = dataclasses.field(repr=False)


def order_test(
    estimator: Any,
    X: Any,
    *,
    null: str = "independent",
    n_permutations: int = 99,
    n_jobs: int | None = None,
    random_state: Any = None,
    verbose: int = 1,
) -> OrderTestResult:
    """Test whether the rows have any order, by ordering shuffled tables too.

    The statistic is how much shorter a step of the shortest path is than the distance between any two rows,
    as a share of that distance. The data and each shuffle get the same quick search, on at most 500 rows.

    Parameters
    ----------
    estimator : GenerativeMarkovOrderer, or a Pipeline that ends in one
        It is not fitted. Its ``metric``, ``cyclic`` and ``period`` are used, and the steps before it are
        fitted afresh to each shuffle.
    X : array-like or sparse matrix of shape (n_samples, ...)
        Rows or frames. Under ``"independent"``, NaN stays where it is.
    null : {"independent", "correlated"}, default="independent"
        ``"independent"`` shuffles each column by itself, so whatever ties columns together counts: a trend,
        but clusters too. ``"correlated"`` keeps the columns' correlations, so only a bend counts.
    n_permutations : int, default=99
        The smallest p-value is ``1 / (n_permutations + 1)``.
    n_jobs : int, default=None
        Threads over shuffles, as in `GenerativeMarkovOrderer`. It never changes the result.
    random_state : int, RandomState or Generator, default=None
    verbose : int, default=1
        Show a progress bar.

    Returns
    -------
    result : object
        With ``statistic``, ``pvalue`` and ``null_distribution``, as from ``scipy.stats.permutation_test``.

    Examples
    --------
    >>> import numpy as np
    >>> from skgmn import GenerativeMarkovOrderer, order_test
    >>> t = np.linspace(0, 3, 40)
    >>> order_test(GenerativeMarkovOrderer(), np.c_[np.cos(t), np.sin(t)], verbose=0).pvalue
    0.01
    """
    if null not in NULLS:
        raise ValueError(f"null must be 'independent' or 'correlated', got {null!r}.")
    check_scalar(n_permutations, "n_permutations", Integral, min_val=1)
    steps, orderer = _split(estimator)
    X = as_frames(X)
    seed = draw_seed(random_state)
    table = _some_rows(check_rows(None, X, min_rows=4, gaps=True), np.random.default_rng(seed))
    prepare = partial(_transformed, steps, X) if steps else None
    table = table if steps else _variable_columns(table)
    resample = NULLS[null](table)

    def measure(number: int) -> float:
        rng = np.random.default_rng([seed, number])
        return _statistic(resample(rng) if number else table, prepare, orderer, rng)

    statistic = measure(0)
    tasks = [(number + 1,) for number in range(n_permutations)]
    run = Run(n_jobs=n_jobs, verbose=verbose).on_rows(table.shape[0])
    others = np.array(run.map(measure, tasks, "shuffles"))
    pvalue = (1 + np.count_nonzero(others >= statistic - 1e-9)) / (1 + n_permutations)
    return OrderTestResult(statistic, float(pvalue), others)


def _split(estimator: Any) -> tuple[list[Any], GenerativeMarkovOrderer]:
    """The transformers in front, and the orderer."""
    steps = []
    while isinstance(estimator, Pipeline):
        steps += [step for _, step in estimator.steps[:-1] if step not in (None, "passthrough")]
        estimator = estimator[-1]
    if not isinstance(estimator, GenerativeMarkovOrderer):
        raise TypeError(
            f"estimator must be a GenerativeMarkovOrderer, or a Pipeline that ends in one, not "
            f"{type(estimator).__name__}. Of a grid search, pass best_estimator_."
        )
    estimator._validate_params()
    if estimator.metric in ("precomputed", "overlap"):
        raise ValueError(
            f"order_test shuffles columns, which makes no sense under metric={estimator.metric!r}. "
            "Pass the rows themselves, with a metric that compares them column by column."
        )
    return steps, estimator


def _some_rows(table: Rows, rng: np.random.Generator) -> Rows:
    """Rows in a random order that depends on their values alone, and not on the order given."""
    filled = _filled(table)
    canonical = np.argsort(identify(Scaling.fit(filled, rescale=True).apply(filled, np.float32)))
    return table[rng.permutation(canonical)[:MOST_ROWS]].astype(np.float64)


def _filled(table: Rows) -> Rows:
    """The table with each NaN replaced by the mean of its column."""
    if not has_gaps(table):
        return table
    return np.where(np.isnan(table), np.ma.masked_invalid(table).mean(axis=0).filled(0), table)


def _variable_columns(table: Rows) -> np.ndarray:
    if table.shape[1] > MOST_COLUMNS:
        filled = _filled(table)
        variances = mean_variance_axis(filled, 0)[1] if sparse.issparse(table) else filled.var(axis=0)
        table = table[:, np.sort(np.argsort(-variances, kind="stable")[:MOST_COLUMNS])]
    return as_dense(table)


def _transformed(steps: list[Any], like: Any, table: Rows) -> Rows:
    """What the steps make of ``table``, when it has the form of the user's own input."""
    if hasattr(like, "iloc"):
        table = type(like)(table, columns=like.columns)
    elif np.ndim(like) > 2:
        table = table.reshape(-1, *like.shape[1:]).astype(like.dtype)
    for step in steps:
        table = clone(step).fit_transform(table)
    return _variable_columns(check_rows(None, table, gaps=True).astype(np.float64))


def _statistic(
    table: Rows,
    prepare: Callable[[Rows], Rows] | None,
    orderer: GenerativeMarkovOrderer,
    rng: np.random.Generator,
) -> float:
    table = _filled(table if prepare is None else prepare(table))
    apart = _distances(table, orderer.metric)
    if not apart.any():
        return 0.0
    order = shortest_path(apart, cyclic=is_cyclic(orderer), rng=rng, effort=0)
    steps = apart[topology_of(is_cyclic(orderer)).links(order)]
    return float(1 - steps.mean() / np.sqrt((apart**2).sum() / (apart.size - len(apart))))


def _distances(table: np.ndarray, metric: Any) -> np.ndarray:
    if metric not in ("auto", "hellinger", *EUCLIDEAN):
        return distances_among(metric, table)
    table = Hellinger().coordinates(table, Run()) if metric == "hellinger" else table
    return distances(table - table.mean(axis=0))

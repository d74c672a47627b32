"""The estimator that orders rows."""

import dataclasses
import datetime
from collections.abc import Callable, Sequence
from functools import partial
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import InputTags, Tags, check_scalar
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from skgmn._common.device import evaluation_device, resolve_device
from skgmn._common.estimator import AUTO, CHAIN_CONSTRAINTS, COUNT, POSITIVE, Estimator, fitting, refit_needed
from skgmn._common.messages import warn
from skgmn._common.settings import Run, Settings
from skgmn._common.sklearn_private import METRIC_NAMES, StrOptions, check_feature_names_in
from skgmn._common.threads import serial_if_small
from skgmn._data import validation
from skgmn._data.batches import Batches, check_batches
from skgmn._data.chunks import count_rows, is_chunked, read_whole
from skgmn._data.columns import aligned, aligned_hints
from skgmn._data.hints import Hints, check_hints
from skgmn._data.period import check_period, is_cyclic
from skgmn._data.validation import Rows, check_rows
from skgmn._geometry.novelty import warn_of_strangers
from skgmn._ordering.branches import tips_of
from skgmn._ordering.dynamics import Dynamics
from skgmn._ordering.meta import chunked
from skgmn._ordering.meta.methods import METHODS
from skgmn._ordering.meta.model import Model, Request, fit_model
from skgmn._ordering.result import Result
from skgmn._ordering.space import Mapped

HINTS = {
    "sequences": True,
    "times": True,
    "time_groups": True,
    "start": True,
    "end": True,
    "tips": True,
    "batches": True,
}

FAR_LONGER = 1.5
"""Rows that outnumber the longest fitted sequence so many times are probably several sequences."""


class GenerativeMarkovOrderer(TransformerMixin, Estimator):
    """Learn the Markov chain that produced a set of rows, and the order in which it did.

    Parameters
    ----------
    method : {"auto", "path", "curve", "tree", "paper"}, default="auto"
        ``"path"``: each row follows from those before it, as frames and poses do. ``"curve"``: rows are
        noisy snapshots of a smooth process, as cells are. ``"tree"``: snapshots of a process that branches,
        from the root that ``start`` marks. ``"auto"`` picks one of the three from the data.
        ``"paper"``: the algorithms and network of the Generative Markov Networks paper.
    metric : str or callable, default="auto"
        ``"euclidean"``; ``"overlap"``, for images that show the same things in other places; ``"hellinger"``,
        for counts; ``"precomputed"``; or what ``sklearn.metrics.pairwise_distances`` takes. ``"auto"`` is
        Euclidean for tables. For images it chooses overlap or pixels. In both it sees through damage.
    cyclic : bool, default=False
        Whether the chain closes into a loop.
    period : number or duration, default=None
        The rows lie on a loop of this length in time, whatever ``cyclic`` says. ``times`` count modulo it.
    n_sequences : int or "auto", default=1
        How many unrelated sequences the rows mix. They are told apart, and each is ordered as if alone.
        ``"auto"`` finds their number, and sets strays aside. Not with the ``sequences`` hint.
    strict_times : bool, default=True
        With ``False``, ``times`` are evidence and no constraint, as rough dates and collection days are.
    output : {"permutation", "position", "progress"}, default="permutation"
        What `transform` returns.
    distribution : {"auto", "student", "gaussian", "bernoulli"}, default="auto"
        The density of a step. ``"auto"`` is ``"student"``; under ``"paper"``, which has no Student-t head,
        it is ``"bernoulli"`` for bytes or values in 0..1, else ``"gaussian"``.
    n_components : int or "auto", default="auto"
        The principal components that the search and the network work in. Not for ``"paper"``.
    hidden_layer_sizes : sequence of int or "auto", default="auto"
        The widths of the network's hidden layers.
    dropout, learning_rate : float or "auto", default="auto"
        For training the network with Adam.
    max_iter : int or "auto", default="auto"
        The most rounds of ordering and training; under ``"paper"``, episodes. Reaching a number that you
        set while the order still changes gives a ``ConvergenceWarning``.
    tol : float or "auto", default="auto"
        Rounds end when one gains no more than this; with several sequences under ``"path"``, when one
        changes no more than this share of the links.
    latent_dim, sigma, batch_size, batch_overlap, batch_steps : number or "auto", default="auto"
        For ``"paper"``: the size of z, the Gaussian head's fixed σ, and the paper's b, b_o and t.
    device : str or torch.device, default="auto"
        Where the network runs. ``"auto"`` is CUDA when available, else the CPU.
    n_jobs : int, default=None
        Threads over sequences, or over one sequence's candidate orders. ``None`` is as many as OpenMP
        may use, where they pay. It never changes the result.
    random_state : int, RandomState or Generator, default=None
        Seeds the search and the network.
    verbose : int, default=0
        Show progress bars.

    Attributes
    ----------
    order_ : ndarray of shape (n_samples,)
        The permutation: ``X[order_]`` is in order. Sequences are listed in sorted label order.
    position_ : ndarray of shape (n_samples,)
        Each input row's rank in its sequence, scaled to 0..1 (below 1 in a loop). Copies share one.
        In a tree, it ranks the distance from the root.
    progress_ : ndarray of shape (n_samples,)
        Each row's distance along the way, from 0 to 1 on one scale for all sequences and batches. Crowded
        rows lie close, and lost rows leave a hole. On a loop it is the phase: with a ``period`` and
        ``times``, 0 is time 0.
    duplicate_of_ : ndarray of shape (n_samples,)
        For a copy of a row, and for a thumbnail or a re-saved version of a frame, the row number of its best
        version, which it follows in ``order_``; else -1. All -1 for a Dask array that is fitted in chunks.
    labels_ : ndarray of shape (n_samples,)
        Each row's sequence, counted from 0 as ``order_`` lists them: under ``n_sequences``, the longest
        first. Under ``"auto"`` a stray is -1. Strays come last, and each counts as a sequence of one.
    position_interval_ : ndarray of shape (n_samples, 2)
        A 90% interval about each ``position_``, given the direction. In a loop, low above high wraps round.
    reliability_ : float
        An estimate of the absolute Kendall τ between ``order_`` and the true order, from 0 to 1. With several
        sequences, the mean of ``sequence_reliability_``.
    sequence_reliability_ : ndarray of shape (n_sequences,)
        The same for each sequence of ``labels_``, and NaN for one of a single distinct row. Under
        ``n_sequences`` it counts the doubt about which rows belong together.
    confidence_ : ndarray of shape (n_samples,)
        The probability that the link leaving ``order_[i]`` joins true neighbours. A sequence's last entry
        is its closing link in a loop, else 0. In a tree, the link leads to the next row on a way to a tip.
    branch_ : ndarray of shape (n_samples,)
        Each row's branch, a stretch between forks. A line or a loop is one branch, 0.
    branch_parents_ : ndarray of shape (n_branches,)
        The branch before each branch, and -1 for the root's.
    fate_proba_ : ndarray of shape (n_samples, n_tips)
        The probability that a row leads to each tip, in the order of their branch numbers.
    tip_names_ : ndarray of shape (n_tips,)
        A name for each column of ``fate_proba_``: those of ``tips``, or else the branch numbers.
    log_likelihood_ : float
        ``log_likelihood(X, order_)``, with the same ``sequences``.
    transition_ : torch.nn.Module
        The source of every likelihood and walk, and of each step of a sample.
    method_ : str
        The method used.
    metric_ : str or callable
        The metric used. Unless it is Euclidean, likelihoods are of coordinates that reproduce it.
    n_iter_ : int
        The rounds run.
    history_ : ndarray of shape (n_rounds,)
        The method's objective after each round; higher is better.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only where ``X`` has column names.

    Examples
    --------
    >>> import numpy as np
    >>> from skgmn import GenerativeMarkovOrderer
    >>> t = np.random.default_rng(0).permutation(50)
    >>> X = np.c_[t, 20 * np.sin(t / 5)]
    >>> t[GenerativeMarkovOrderer().fit(X).order_][:6]
    array([0, 1, 2, 3, 4, 5])
    """

    __metadata_request__fit: ClassVar = HINTS
    __metadata_request__transform: ClassVar = HINTS
    __metadata_request__score: ClassVar = {**HINTS, "sample_weight": None}

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "method": [StrOptions(set(METHODS))],
        "metric": [StrOptions({"auto", "overlap", "hellinger", "precomputed", *METRIC_NAMES}), callable],
        "cyclic": ["boolean"],
        "period": [np.timedelta64, datetime.timedelta, POSITIVE, None],
        "n_sequences": [AUTO, COUNT],
        "strict_times": ["boolean"],
        "output": [StrOptions({"permutation", "position", "progress"})],
        "n_jobs": [Integral, None],
        **CHAIN_CONSTRAINTS,
    }

    def __init__(
        self,
        *,
        method: str = "auto",
        metric: str | Callable[..., float] = "auto",
        cyclic: bool = False,
        period: float | datetime.timedelta | np.timedelta64 | None = None,
        n_sequences: int | str = 1,
        strict_times: bool = True,
        output: str = "permutation",
        distribution: str = "auto",
        n_components: int | str = "auto",
        hidden_layer_sizes: Sequence[int] | str = "auto",
        dropout: float | str = "auto",
        learning_rate: float | str = "auto",
        max_iter: int | str = "auto",
        tol: float | str = "auto",
        latent_dim: int | str = "auto",
        sigma: float | str = "auto",
        batch_size: int | str = "auto",
        batch_overlap: int | str = "auto",
        batch_steps: int | str = "auto",
        device: str | torch.device = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.method = method
        self.metric = metric
        self.cyclic = cyclic
        self.period = period
        self.n_sequences = n_sequences
        self.strict_times = strict_times
        self.output = output
        self.distribution = distribution
        self.n_components = n_components
        self.hidden_layer_sizes = hidden_layer_sizes
        self.dropout = dropout
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.tol = tol
        self.latent_dim = latent_dim
        self.sigma = sigma
        self.batch_size = batch_size
        self.batch_overlap = batch_overlap
        self.batch_steps = batch_steps
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @serial_if_small
    @fitting
    def fit(
        self,
        X: ArrayLike,
        y: Any = None,
        *,
        sequences: ArrayLike | None = None,
        times: ArrayLike | None = None,
        time_groups: ArrayLike | None = None,
        start: ArrayLike | None = None,
        end: ArrayLike | None = None,
        tips: ArrayLike | None = None,
        batches: ArrayLike | None = None,
    ) -> Self:
        """Learn the chain and the order of ``X``. A Series hint is aligned with ``X`` by non-integer labels.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, ...)
            Rows, or images. NaN is a value that was not measured. With ``metric="precomputed"``, the
            distances among the rows here, and in later calls those to the fitted rows.
            Of a Dask array, a curve or a tree fits a sample, and places the rest a chunk at a time.
        y : ignored
        sequences : array-like of shape (n_samples,), optional
            Labels. Each sequence is ordered on its own, and all share one transition.
        times : array-like of shape (n_samples,) or (n_samples, 2), optional
            What is known, NaN elsewhere. Within a sequence, rows with different known times keep that order.
            Two columns hold the earliest and the latest time, and NaN in one leaves that end open.
        time_groups : array-like of shape (n_samples,), optional
            Labels. Times compare only within a group, as depths do within a core. Rows without a label
            form one more group, and `predict_times` gives times on its scale.
        start, end : boolean array-like of shape (n_samples,), optional
            One of a sequence's marked rows comes first, or last. A tree's root is where ``start`` marks.
        tips : array-like of shape (n_samples,), optional
            A name on one or more rows of each known end state, ``None`` or NaN elsewhere. With ``start`` it
            gives a tree with exactly those tips. Later calls keep the fitted tips.
        batches : array-like of shape (n_samples,), optional
            Labels, such as donors or cameras. Batches share one order, and differ by an offset that is not
            time. In later calls, an unseen batch is adjusted from its own rows.
        """
        given = aligned_hints(
            X, sequences=sequences, times=times, time_groups=time_groups, start=start, end=end, tips=tips
        )
        if is_chunked(X):
            hints = self._check_hints(self._check_chunks(X, reset=True), given)
            labels = check_batches(aligned(batches, X, "batches"), len(hints))
            model, result = chunked.fit_in_chunks(X, hints, self._request(), labels)
        else:
            X = validation.as_frames(X)
            rows = check_rows(self, X, reset=True, gaps=True)
            hints = self._check_hints(rows.shape[0], given)
            shape = X.shape[1:] if isinstance(X, np.ndarray) else ()
            labels = check_batches(aligned(batches, X, "batches"), len(hints))
            model, result = fit_model(rows, shape, hints, self._request(), labels)
        if not result.converged and not validation.is_auto(self.max_iter):
            warn(
                f"The order still changed in round max_iter={self.max_iter}; the best so far was kept. "
                "Raise max_iter, or leave it at 'auto'.",
                ConvergenceWarning,
            )
        self._publish(model, result, hints)
        return self

    @serial_if_small
    def transform(
        self,
        X: ArrayLike,
        *,
        sequences: ArrayLike | None = None,
        times: ArrayLike | None = None,
        time_groups: ArrayLike | None = None,
        start: ArrayLike | None = None,
        end: ArrayLike | None = None,
        tips: ArrayLike | None = None,
        batches: ArrayLike | None = None,
    ) -> np.ndarray:
        """Order new rows under the fitted chain, or place each on it. The hints are those of `fit`.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, 1)
            A permutation ``p`` with ``X[p]`` in order. With ``output="position"`` or ``"progress"``, that
            of each row on the fitted sequences. It depends on that row and its batch alone: the other hints
            are then ignored.
        """
        check_is_fitted(self)
        if self.output != "permutation":
            return self._place(X, batches)[:, None]
        given = aligned_hints(
            X, sequences=sequences, times=times, time_groups=time_groups, start=start, end=end, tips=tips
        )
        if is_chunked(X):
            if self.n_sequences == 1 and chunked.can_order_in_chunks(self._model, X):
                hints = self._check_later_hints(self._check_chunks(X), given)
                labels = self._check_later_batches(X, batches, len(hints))
                return chunked.order_in_chunks(self._model, X, hints, labels, self._run())
            X = chunked.read_to_order(X)
        return self._order(X, given, batches)[1]

    def fit_transform(
        self,
        X: ArrayLike,
        y: Any = None,
        *,
        sequences: ArrayLike | None = None,
        times: ArrayLike | None = None,
        time_groups: ArrayLike | None = None,
        start: ArrayLike | None = None,
        end: ArrayLike | None = None,
        tips: ArrayLike | None = None,
        batches: ArrayLike | None = None,
    ) -> np.ndarray:
        """`fit`, and return what `transform` would for the same rows and hints, with one search."""
        self.fit(
            X,
            sequences=sequences,
            times=times,
            time_groups=time_groups,
            start=start,
            end=end,
            tips=tips,
            batches=batches,
        )
        return self.order_.copy() if self.output == "permutation" else self.transform(X, batches=batches)

    @serial_if_small
    def score(
        self,
        X: ArrayLike,
        y: Any = None,
        *,
        sequences: ArrayLike | None = None,
        times: ArrayLike | None = None,
        time_groups: ArrayLike | None = None,
        start: ArrayLike | None = None,
        end: ArrayLike | None = None,
        tips: ArrayLike | None = None,
        batches: ArrayLike | None = None,
    ) -> float:
        """The mean log-likelihood per transition of the order that the chain finds; 0 with none.

        It compares model sizes under one ``method``, ``metric`` and ``distribution``, on the same table.
        """
        given = aligned_hints(
            X, sequences=sequences, times=times, time_groups=time_groups, start=start, end=end, tips=tips
        )
        total, count = self._dynamics().log_likelihood(*self._order(X, given, batches))
        return total / max(count, 1)

    @serial_if_small
    def predict_times(
        self, X: ArrayLike, *, batches: ArrayLike | None = None, return_interval: bool = False
    ) -> Any:
        """Date each row by itself, in the units of the ``times`` that `fit` was given.

        Returns
        -------
        times : ndarray of shape (n_samples,)
            Numbers, dates, durations or categories. Unknown for a row of a sequence without two times.
        interval : ndarray of shape (n_samples, 2)
            With ``return_interval``: a 90% interval. In a loop, low above high wraps round. It grows towards
            all times for a row that is like no fitted one, of which there is a warning.
        """
        check_is_fitted(self)
        if self._dating is None:
            raise ValueError(
                "predict_times needs a fit with times, of which two in one sequence differ. Among several "
                "time_groups, it reads only the rows that have no label."
            )
        times, interval, strangeness = self._measure(X, batches, partial(self._model.date, self._dating))
        warn_of_strangers(strangeness)
        return (times, interval) if return_interval else times

    @serial_if_small
    def score_samples(self, X: ArrayLike, *, batches: ArrayLike | None = None) -> np.ndarray:
        """How like the fitted rows each row is: minus its distance from the nearest of them.

        The unit is the greatest distance that is usual among those, so a row below -1 has no analogue.
        """
        check_is_fitted(self)
        novelty = self._model.novelty
        if novelty is None:
            raise refit_needed("the rows to compare with")
        return -self._measure(X, batches, lambda table: [novelty.strangeness(table)])[0]

    @serial_if_small
    def predict_fates(self, X: ArrayLike, *, batches: ArrayLike | None = None) -> np.ndarray:
        """``fate_proba_`` for new rows, each by itself: a column for each of ``tip_names_``."""
        check_is_fitted(self)
        chain = self._model.chain
        dtype = np.float32 if is_chunked(X) else np.float64
        return self._measure(X, batches, lambda table: [chain.locate(table).branches.fates.astype(dtype)])[0]

    @serial_if_small
    def log_likelihood(
        self,
        X: ArrayLike,
        order: ArrayLike | None = None,
        *,
        sequences: ArrayLike | None = None,
        batches: ArrayLike | None = None,
    ) -> float:
        """The total log-likelihood of ``X[order]``, or of the rows as they stand.

        It is in nats and the units of ``X``, over the values that were measured. ``sequences`` and
        ``batches`` label the rows as they stand. Copies of a row count once.
        """
        rows = self._check_rows(X)
        n = rows.shape[0]
        places = np.arange(n) if order is None else validation.check_permutation(order, n)
        labels = check_hints(n, **aligned_hints(X, sequences=sequences)).sequences
        mapped = self._model.map(rows, self._run(), self._check_later_batches(X, batches, n))
        return self._dynamics().log_likelihood(mapped, places, labels)[0]

    @serial_if_small
    def transition_log_proba(
        self, X_from: ArrayLike, X_to: ArrayLike, *, X_before: ArrayLike | None = None
    ) -> np.ndarray:
        """The ``(len(X_from), len(X_to))`` matrix of log T(to | from).

        ``X_before`` holds the row before each of ``X_from``. Without it, each step is a first step.
        """
        origins = self._check_rows(X_from, "X_from")
        targets = self._check_rows(X_to, "X_to")
        before = None if X_before is None else self._check_rows(X_before, "X_before")
        if before is not None and before.shape[0] != origins.shape[0]:
            raise ValueError(
                f"X_before has {before.shape[0]} rows and X_from has {origins.shape[0]}. Give one for each."
            )
        before = None if before is None else self._map(before).values
        return self._dynamics().pairwise(self._map(origins).values, self._map(targets), before)

    @serial_if_small
    def forecast(self, X: ArrayLike, n_steps: int) -> np.ndarray:
        """The ``n_steps`` rows expected after ``X``: a sequence's last rows in order, or one row.

        The last ten rows are read. Frames come back in the shape that they have in ``X``.
        """
        X = validation.as_frames(X)
        past = self._check_past(X, "X", n_steps, "forecast")
        expected = self._dynamics().forecast(self._map(past).values, n_steps)
        rows = self._model.unmap(expected, past, self._run())
        return rows.reshape(n_steps, *_row_shape(np.shape(X), self.n_features_in_))

    @serial_if_small
    def sample(self, x: ArrayLike, n_steps: int, *, random_state: Any = None) -> np.ndarray:
        """Draw ``(n_steps, n_features)`` rows that follow ``x``: one row, or a sequence's last rows."""
        past = self._check_past(x, "x", n_steps, "sample")
        drawn = self._dynamics().sample(self._map(past).values, n_steps, validation.draw_seed(random_state))
        return self._model.unmap(drawn, past, self._run())

    @serial_if_small
    def walk(self, X: ArrayLike, start: int, n_steps: int) -> np.ndarray:
        """The numbers of the ``n_steps`` rows visited after row ``start``, always taking the likeliest.

        No row recurs until all have been visited. Under ``"paper"`` only the current row is excluded.
        """
        rows = self._check_rows(X, min_rows=2)
        check_scalar(start, "start", Integral, min_val=-rows.shape[0], max_val=rows.shape[0] - 1)
        check_scalar(n_steps, "n_steps", Integral, min_val=0)
        return self._dynamics().walk(self._map(rows).values, int(start) % rows.shape[0], n_steps)

    @property
    def transition_(self) -> torch.nn.Module:
        check_is_fitted(self)
        return self._model.chain.transition

    @available_if(lambda self: self.output != "permutation")
    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """The name of the one column of ``output="position"`` or ``"progress"``."""
        check_is_fitted(self)
        check_feature_names_in(self, input_features)
        return np.array([self.output], dtype=object)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Choose the container of a position or a progress. A permutation is always a plain array."""
        if transform is not None:
            self._sklearn_output_config = {"transform": transform}
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.three_d_array = True
        tags.input_tags.allow_nan = self.method not in METHODS or "gaps" in METHODS[self.method].supports
        if self.metric == "precomputed":
            tags.input_tags = InputTags(pairwise=True, positive_only=True)
        tags.transformer_tags.preserves_dtype = [] if self.output == "permutation" else ["float64"]
        return tags

    def _request(self) -> Request:
        optional = [field.name for field in dataclasses.fields(Settings) if field.default is None]
        given = {name: getattr(self, name) for name in optional}
        given = {name: _plain(value) for name, value in given.items() if not validation.is_auto(value)}
        if "hidden_layer_sizes" in given:
            given["hidden_layer_sizes"] = validation.check_layer_sizes(self.hidden_layer_sizes)
        settings = Settings(
            is_cyclic(self), self.distribution, validation.draw_seed(self.random_state), **given
        )
        run = Run(resolve_device(self.device), self.n_jobs, self.verbose)
        return Request(METHODS[self.method], self.metric, self.n_sequences, settings, run)

    def _publish(self, model: Model, result: Result, hints: Hints) -> None:
        self._model = model
        self._dated = ~np.isnan(hints.any_times)
        self._dating = result.dating
        lengths = np.bincount(result.sequences)
        self._longest = int(lengths.max()) if len(lengths) > 1 and self.n_sequences == 1 else None
        self.method_ = result.method
        self.metric_ = model.space.name
        self.order_ = result.order
        self.labels_ = result.labels
        self.position_ = result.positions
        self.progress_ = result.progress
        self.duplicate_of_ = result.duplicate_of
        self.position_interval_ = result.intervals
        self.confidence_ = result.confidence
        self.reliability_ = result.reliability
        self.sequence_reliability_ = result.sequence_reliability
        self._breaks = result.breaks
        self.branch_, self.branch_parents_, self.fate_proba_ = result.branches
        self.tip_names_ = tips_of(self.branch_parents_) if result.tip_names is None else result.tip_names
        self.log_likelihood_ = result.log_likelihood
        self.history_ = np.array(result.history)
        self.n_iter_ = len(result.history)

    def _check_rows(self, X: Any, name: str = "X", min_rows: int = 1) -> Rows:
        check_is_fitted(self)
        if is_chunked(X):
            X = read_whole(X, f"Reading {name} all at once", "Pass a part of it.")
        gaps = "gaps" in self._model.declared.supports
        return self._model.check(check_rows(self, X, name=name, min_rows=min_rows, gaps=gaps), name)

    def _check_past(self, X: Any, name: str, n_steps: int, job: str) -> Rows:
        """The rows that ``job`` is to continue."""
        check_is_fitted(self)
        self._model.space.check_leads_back(job)
        check_scalar(n_steps, "n_steps", Integral, min_val=0)
        return self._check_rows(validation.as_last_rows(X, self.n_features_in_), name)

    def _check_chunks(self, X: Any, reset: bool = False) -> int:
        """Record or check the width of a Dask array without reading it. Returns its length."""
        n_rows = count_rows(X)
        validate_data(
            self, np.broadcast_to(0, (1, int(np.prod(X.shape[1:])))), reset=reset, skip_check_array=True
        )
        return n_rows

    def _check_hints(self, n_rows: int, given: dict[str, Any]) -> Hints:
        if self.n_sequences != 1 and given["sequences"] is not None:
            raise ValueError(
                f"n_sequences={self.n_sequences!r} asks to find the sequences, which the sequences hint "
                "already gives. Leave out one of the two."
            )
        return check_hints(
            n_rows,
            **given,
            period=check_period(self.period),
            strict_times=self.strict_times,
            labelled=self.n_sequences == 1,
        )

    def _check_later_hints(self, n_rows: int, given: dict[str, Any]) -> Hints:
        """The hints of rows that are ordered after the fit."""
        hints = self._check_hints(n_rows, given)
        if given["sequences"] is None and self._longest is not None and n_rows > FAR_LONGER * self._longest:
            warn(
                f"X has {n_rows} rows and no sequences, but fit saw at most {self._longest} in one. "
                "Pass sequences; a grid search does so only under "
                "sklearn.set_config(enable_metadata_routing=True)."
            )
        return hints

    def _check_later_batches(self, X: Any, batches: Any, n_rows: int) -> Batches | None:
        correction = self._model.correction
        if batches is not None and correction is None:
            raise ValueError(
                "This model was fitted without batches, and has nothing to adjust them to. Give batches to "
                "fit too, with one label for all rows if they are of one batch."
            )
        if batches is None and correction is not None and len(correction.names) > 1:
            warn(
                "This model was fitted with batches, but X has none, so each row is taken to be in the batch "
                "of its nearest fitted row. Pass batches; a pipeline or a grid search does so only under "
                "sklearn.set_config(enable_metadata_routing=True)."
            )
        return check_batches(aligned(batches, X, "batches"), n_rows)

    def _run(self) -> Run:
        return Run(evaluation_device(self.device), self.n_jobs, self.verbose)

    def _map(self, rows: Rows) -> Mapped:
        return self._model.map(rows, self._run())

    def _measure(self, X: Any, batches: Any, measure: chunked.Measure) -> Sequence[np.ndarray]:
        """What ``measure`` says of each row of ``X``, which may be a Dask array."""
        if is_chunked(X):
            labels = self._check_later_batches(X, batches, self._check_chunks(X))
            return chunked.measure_in_chunks(self._model, X, labels, self._run(), measure)
        rows = self._check_rows(X)
        labels = self._check_later_batches(X, batches, rows.shape[0])
        return measure(self._model.table(rows, self._run(), labels))

    def _place(self, X: Any, batches: Any) -> np.ndarray:
        chain = self._model.chain
        if self.output == "position":
            return self._measure(X, batches, lambda table: [chain.locate(table).positions])[0]
        progress = self._measure(X, batches, lambda table: [chain.locate(table).progress])[0]
        if np.isnan(progress).any():
            raise refit_needed("each row's progress")
        return progress

    def _order(self, X: Any, given: dict[str, Any], batches: Any) -> tuple[Mapped, np.ndarray, np.ndarray]:
        """The rows in the model's space, their permutation, and the sequence of each."""
        rows = self._check_rows(X)
        hints = self._check_later_hints(rows.shape[0], given)
        labels = self._check_later_batches(X, batches, len(hints))
        mapped = self._model.map(rows, self._run(), labels, to_order=True)
        return mapped, *self._model.order(mapped, hints, self.n_sequences, self._run())

    def _dynamics(self) -> Dynamics:
        check_is_fitted(self)
        return self._model.dynamics(evaluation_device(self.device))


def _row_shape(shape: tuple[int, ...], n_features: int) -> tuple[int, ...]:
    """The shape of one row, in an array of several or of one."""
    if len(shape) < 2:
        return (n_features,)
    return shape[1:] if np.prod(shape[1:]) == n_features else shape


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value

"""Classify by the likelihood of a chain."""

from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import torch
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skgmn._common.device import evaluation_device, resolve_device
from skgmn._common.estimator import AUTO, CHAIN_CONSTRAINTS, PAPER_ONLY, Estimator, PretrainedMixin, fitting
from skgmn._common.settings import Run, Settings
from skgmn._common.sklearn_private import Interval, StrOptions
from skgmn._data.exemplars import Exemplars
from skgmn._data.labels import check_labels
from skgmn._data.rejection import REJECT_CONSTRAINTS, RejectMixin
from skgmn._data.validation import (
    auto,
    check_layer_sizes,
    check_rows,
    check_unit_interval,
    draw_seed,
    is_auto,
    warn_unused,
)
from skgmn._fewshot import forecast, paper
from skgmn._fewshot.task import Task

_METHODS = {"auto": forecast.learn, "paper": paper.learn}
_LAYERS = ("n_components", "hidden_layer_sizes", "dropout", "latent_dim", "sigma")
_TRAINING = ("learning_rate", "max_iter", "batch_size", "batch_overlap", "batch_steps")


class GMNClassifier(PretrainedMixin, RejectMixin, Estimator):
    """Classify from as little as one row per class.

    The model learns how rows of one class follow each other. It grows a chain from each labelled
    row, and gives a query to the class whose chains would most likely step to it. Fit one on many
    base classes, and pass it as ``pretrained`` to classify new ones. Without ``pretrained`` it is
    an ordinary classifier.

    Parameters
    ----------
    method : {"auto", "paper"}, default="auto"
        ``"auto"`` is the more accurate and far faster. ``"paper"`` follows section 4.2 of the
        Generative Markov Networks paper.
    pretrained : GMNClassifier, default=None
        A fitted model, or a ``FrozenEstimator`` around one. It supplies the method and the
        transition, and is never changed.
    chain_length : int or "auto", default="auto"
        Steps grown from each labelled row. ``"auto"`` is 1, or 5 for the paper's fine-tuning.
    transductive : bool, default=False
        Walk among all the rows given to one ``predict``, so that each result depends on the others.
        The classes need not have equally many queries. ``"paper"`` fine-tunes a copy of its network.
    reject : float or None, default=None
        With 0.05, `predict` gives ``unknown_label`` to rows stranger, by `score_samples`, than all but 5% of
        the known classes' own. Some class must have two rows or more.
    unknown_label : str, number, None or "auto", default="auto"
        ``"auto"`` is ``"unknown"`` where the classes are strings, and else -1.
    distribution : {"auto", "gaussian", "bernoulli", "student"}, default="auto"
        For ``"paper"``, the network's head, which cannot be ``"student"``. There ``"auto"`` is
        Bernoulli for rows of 0 and 1, else Gaussian. The default method is always Gaussian.
    n_components : int or "auto", default="auto"
        Principal components that the default method works in; at most 256 under ``"auto"``. For
        ``"paper"``, 128, given 512 rows or more; at least the rows' width keeps the paper's own training.
    hidden_layer_sizes : int, sequence of int or "auto", default="auto"
        ``"auto"`` is (512,), or for ``"paper"`` (256,) on components, and else (1024, 512, 256), narrowed
        for narrow rows.
    dropout, learning_rate : float or "auto", default="auto"
    max_iter : int or "auto", default="auto"
        Gradient steps. For ``"paper"``, episodes of training, or with ``pretrained`` of fine-tuning.
    tol : float or "auto", default="auto"
        Unused, since both methods run a schedule of fixed length. Setting it warns.
    latent_dim, sigma : int, float or "auto", default="auto"
        For ``"paper"``: the size of the code, and the Gaussian head's fixed standard deviation.
    batch_size, batch_overlap, batch_steps : int or "auto", default="auto"
        For ``"paper"``: b, b_o and t in Algorithm 2; 100, 20 and 10 under ``"auto"``.
    device : str or torch.device, default="auto"
        ``"auto"`` is CUDA where there is one, else the CPU.
    random_state : int, RandomState, Generator or None, default=None
        Used in ``fit`` alone: a fitted model always predicts the same.
    verbose : int, default=0
        Show a progress bar.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    transition_ : torch.nn.Module
        The trained network. Nothing more about it is public.
    method_ : str
        The method used, which is that of ``pretrained`` if there is one.
    n_iter_ : int
        Steps or episodes trained; 0 with ``pretrained``.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only where ``X`` has string column names.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from skgmn import GMNClassifier
    >>> X, y = load_digits(return_X_y=True)
    >>> base = GMNClassifier(random_state=0).fit(X[y < 7], y[y < 7])
    >>> new = GMNClassifier(pretrained=base).fit(X[7:10], y[7:10])  # one 7, one 8 and one 9
    >>> new.predict_proba(X[y >= 7]).shape
    (533, 3)
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "method": [StrOptions(set(_METHODS))],
        "pretrained": "no_validation",
        "chain_length": [AUTO, Interval(Integral, 0, None, closed="left")],
        "transductive": ["boolean"],
        **REJECT_CONSTRAINTS,
        **CHAIN_CONSTRAINTS,
    }

    def __init__(
        self,
        *,
        method: str = "auto",
        pretrained: Any = None,
        chain_length: int | str = "auto",
        transductive: bool = False,
        reject: float | None = None,
        unknown_label: Any = "auto",
        distribution: str = "auto",
        n_components: int | str = "auto",
        hidden_layer_sizes: Any = "auto",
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
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.method = method
        self.pretrained = pretrained
        self.chain_length = chain_length
        self.transductive = transductive
        self.reject = reject
        self.unknown_label = unknown_label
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
        self.random_state = random_state
        self.verbose = verbose

    @fitting
    def fit(self, X: Any, y: Any) -> Self:
        """Learn the transition, unless it is ``pretrained``, and grow a chain from each row.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)
            Frames of shape (n_rows, height, width, ...) are flattened.
        y : array-like of shape (n_rows,)

        Returns
        -------
        self
        """
        run = Run(resolve_device(self.device), verbose=self.verbose)
        X = check_rows(self, X, reset=True)
        self.classes_, codes = check_labels(self, y, X.shape[0])
        base = self._check_pretrained(GMNClassifier, "GMNClassifier", X.shape[1])
        self.method_: str = self.method if base is None else base.method_
        if self.method not in ("auto", self.method_):
            raise ValueError(
                f"method={self.method!r}, but pretrained was fitted with method={self.method_!r}. "
                "Leave method out: it is taken from pretrained."
            )
        if self.distribution == "bernoulli":
            check_unit_interval(X)
        warn_unused(self, *self._unused(X.shape[0]))
        settings = self._settings()
        task = Task(auto(self.chain_length, None), bool(self.transductive), new_classes=base is not None)
        self._model: Any
        if base is None:
            self._model, self.n_iter_ = _METHODS[self.method](X, codes, task, settings, run)
        else:
            self._model = base._model
            self.n_iter_ = 0
        device = evaluation_device(run.device)
        self._chains = self._model.grow(X, codes, task, settings, device)
        # Only a model of other classes knows what else there is.
        self._exemplars = None if task.new_classes and self.method_ == "auto" else Exemplars.fit(X, codes)

        def score(kept: np.ndarray, held: np.ndarray) -> np.ndarray:
            if self._exemplars is not None:
                return Exemplars.fit(X[kept], codes[kept]).score(X[held])
            chains = self._model.grow(X[kept], codes[kept], task, settings, device)
            return self._model.log_odds(chains, X[held], device)

        self._calibrate(X, codes, score)
        return self

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The log-probability of each class. All classes are equally likely beforehand.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features)

        Returns
        -------
        ndarray of shape (n_queries, n_classes)
            The columns follow ``classes_``.
        """
        check_is_fitted(self)
        return self._model.log_proba(self._chains, check_rows(self, X), evaluation_device(self.device))

    def score_samples(self, X: Any) -> np.ndarray:
        """How like some known class each row is: the higher, the more. Each row is scored on its own.

        With ``pretrained`` and the default method, it is the log odds of the known classes against others.
        Otherwise it is a cosine to the nearest labelled row.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)

        Returns
        -------
        ndarray of shape (n_queries,)
        """
        check_is_fitted(self)
        if self._exemplars is not None:
            return self._exemplars.score(check_rows(self, X))
        return self._model.log_odds(self._chains, check_rows(self, X), evaluation_device(self.device))

    @property
    def transition_(self) -> torch.nn.Module:
        """The trained network."""
        check_is_fitted(self)
        return self._model.transition

    def _unused(self, n_rows: int) -> tuple[tuple[str, ...], str]:
        """The parameters that do nothing in this fit, and why."""
        if self.pretrained is not None:
            tunes = self.method_ == "paper" and self.transductive
            return ("tol", "distribution", *_LAYERS, *(() if tunes else _TRAINING)), "with pretrained"
        if self.method == "paper":
            return (
                "tol",
                *(["n_components"] if n_rows < paper.PROJECTED_ROWS else []),
            ), "by method='paper'"
        head = () if self.distribution == "gaussian" else ("distribution",)
        return ("tol", *head, *PAPER_ONLY), "by method='auto'"

    def _settings(self) -> Settings:
        given = {name: value for name in _LAYERS + _TRAINING if not is_auto(value := getattr(self, name))}
        if "hidden_layer_sizes" in given:
            given["hidden_layer_sizes"] = check_layer_sizes(given["hidden_layer_sizes"])
        return Settings(False, self.distribution, draw_seed(self.random_state), **given)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

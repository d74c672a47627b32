"""Estimators for sets of rows that have no order."""

from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import torch
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_scalar
from sklearn.utils.validation import check_is_fitted

from skgmn._bruno.learning import determine_correlation, learn
from skgmn._bruno.model import Model, finite
from skgmn._bruno.parameters import CONSTRAINTS, resolve_parameters
from skgmn._bruno.pixels import check_frame_shape
from skgmn._bruno.process import Summary
from skgmn._common.device import evaluation_device, require_memory
from skgmn._common.estimator import Estimator, PretrainedMixin, fitting
from skgmn._data.labels import check_labels, rows_by_class
from skgmn._data.validation import Rows, as_frames, check_rows, draw_seed


class Exchangeable(PretrainedMixin, Estimator):
    """The parameters and input checks of both estimators."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = CONSTRAINTS
    _model: Model

    def __init__(
        self,
        *,
        image_shape: tuple[int, ...] | None = None,
        process: str = "student",
        objective: str = "generative",
        pretrained: Any = None,
        n_couplings: int | str = "auto",
        hidden_size: int | str = "auto",
        set_size: int | str = "auto",
        batch_size: int | str = "auto",
        learning_rate: float | str = "auto",
        max_iter: int | str = "auto",
        device: str | torch.device = "auto",
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.image_shape = image_shape
        self.process = process
        self.objective = objective
        self.pretrained = pretrained
        self.n_couplings = n_couplings
        self.hidden_size = hidden_size
        self.set_size = set_size
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _start(self) -> Model | None:
        pretrained = self._check_pretrained(Exchangeable, "Bruno or BrunoClassifier", self.n_features_in_)
        if pretrained is None:
            return None
        ours, theirs = (getattr(model, "feature_names_in_", None) for model in (self, pretrained))
        if ours is not None and theirs is not None and list(ours) != list(theirs):
            raise ValueError(
                "X has other column names than pretrained was fitted on. Give the same, in order."
            )
        return pretrained._model

    def _check(self, X: Any, name: str = "X") -> Rows:
        check_is_fitted(self)
        frames = as_frames(X, name)
        try:
            rows = check_rows(self, frames, name=name)
        except ValueError as error:  # scikit-learn calls every argument X
            raise ValueError(str(error).replace("X has ", f"{name} has ", 1)) from None
        check_frame_shape(frames, getattr(self._model.front, "image_shape", None), name)
        return rows

    @property
    def _device(self) -> torch.device:
        return evaluation_device(self.device)


class Bruno(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Exchangeable):
    """An exact likelihood for sets of rows, the same in whatever order they come.

    A Real NVP flow maps each row to a latent vector, and each latent dimension is an exchangeable
    process over the rows of a set (BRUNO, Korshunova et al. 2018). Seeing some rows of a set
    sharpens the density of the next.

    Parameters
    ----------
    image_shape : (height, width) or (height, width, channels), default=None
        Model the rows as images, whose pixels are integers 0..255 or floats 0..1. With ``None``
        they are rows of a table, in any units.
    process : {"student", "gaussian"}, default="student"
        The Student-t process also learns from a set how widely it scatters.
    objective : {"generative", "discriminative"}, default="generative"
        The joint likelihood of the sets, or the cross-entropy of telling them apart by their
        predictive densities. The second keeps a share of the first.
    pretrained : fitted Bruno or BrunoClassifier, default=None
        Go on from a copy of this model, with its image shape, flow and process.
    n_couplings : int or "auto", default="auto"
        Coupling layers in the flow: 10 for images, 6 for tables.
    hidden_size : int or "auto", default="auto"
        Channels at the coarsest scale of an image (64), or hidden units of a coupling for a table (32).
    set_size : int or "auto", default="auto"
        Rows drawn from each set for a step: 20, or under the discriminative objective as few as 2
        where there are many sets.
    batch_size : int or "auto", default="auto"
        Sets in a step: enough for about 128 rows, or 64 images under the generative objective.
    learning_rate : float or "auto", default="auto"
        Adam's peak rate: 0.002 for images, 0.001 for tables. It rises to that, then falls to zero.
        An image flow's weights follow Muon, at 2.5 times the rate.
    max_iter : int or "auto", default="auto"
        Training steps. For tables, "auto" finds the number that suits held-out rows. For images
        it is 30 passes over the rows and at most 1,000 steps; large collections gain from more.
    device : str or torch.device, default="auto"
        CUDA when available, else the CPU.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the weights, the batches and the dequantisation noise.
    verbose : int, default=0
        Show a progress bar.

    Attributes
    ----------
    n_iter_ : int
        Training steps run, with those of the trial run that ``max_iter="auto"`` makes on a table.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only when ``X`` has column names.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from skgmn import Bruno
    >>> X, y = load_wine(return_X_y=True)
    >>> bruno = Bruno(random_state=0).fit(X, y)
    >>> scores = bruno.score_samples(X[[10, 170]], context=X[:5])
    >>> bool(scores[0] > scores[1])  # row 10 is of the same cultivar as the context
    True
    >>> bruno.sample(4, context=X[:5], random_state=0).shape
    (4, 13)
    """

    @fitting
    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the flow and the process.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features) or (n_rows, height, width, ...)
        y : array-like of shape (n_rows,), default=None
            Rows with one label form one set. With ``None`` all rows do, which cannot determine
            how alike the rows of a set are: their correlation stays at 0.1, or as in ``pretrained``.

        Returns
        -------
        self
        """
        frames = as_frames(X)
        rows = check_rows(self, frames, reset=True)
        sets = self._sets(y, rows.shape[0])
        start = self._start()
        settings = resolve_parameters(self, rows.shape[1], len(sets), start)
        check_frame_shape(frames, settings.image_shape)
        if settings.discriminative and not determine_correlation(sets):
            raise ValueError(
                "objective='discriminative' learns to tell sets apart, so y must have two labels or more, "
                "and one of them on several rows; 1 sample of each, or 1 class, is too few. "
                "Pass such a y, or use objective='generative'."
            )
        self._model, self.n_iter_ = learn(rows, sets, start, settings)
        return self

    def score_samples(self, X: Any, *, context: Any = None) -> np.ndarray:
        """The log density of each row as the next one of a set, in nats and the units given to `fit`.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            Each row is scored on its own.
        context : array-like of shape (n_seen, n_features), default=None
            The rows of the set so far. With none, the density is the prior.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        rows = self._check(X)
        predictive = self._model.process.predictive(self._summarise(context))
        blocks = self._model.latents(rows, self._device)
        return finite(torch.cat([predictive.log_prob(z) + offset for z, _, offset in blocks]))

    def score(self, X: Any, y: Any = None) -> float:
        """The joint log-likelihood of the sets, per row, in nats and the units given to `fit`.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
        y : array-like of shape (n_rows,), default=None
            Rows with one label form one set. With ``None`` all rows do.

        Returns
        -------
        float
        """
        rows = self._check(X)
        sets = self._sets(y, rows.shape[0])
        z, log_prob = self._model.encode(rows, self._device)
        for members in sets:
            log_prob[members] += self._model.sequence_log_prob(z, members)
        return float((finite(log_prob) / len(z)).sum())

    def sample(self, n_samples: int = 1, *, context: Any = None, random_state: Any = None) -> np.ndarray:
        """Draw rows, each independently as the next one of a set.

        Parameters
        ----------
        n_samples : int, default=1
        context : array-like of shape (n_seen, n_features), default=None
            The rows of the set so far. With none, the draws are from the prior.
        random_state : int, RandomState, Generator or None, default=None
            With ``None``, the estimator's own ``random_state``.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
        """
        check_is_fitted(self)
        check_scalar(n_samples, "n_samples", Integral, min_val=1)
        self._require_dense(n_samples, "Lower n_samples.")
        rng = np.random.default_rng(draw_seed(self.random_state if random_state is None else random_state))
        z = self._model.process.predictive(self._summarise(context)).sample(n_samples, rng)
        latents = torch.cat([z, self._model.front.sample_rest(n_samples, rng)], 1)
        return finite(self._model.decode(latents.numpy(), self._device), "the sample")

    def transform(self, X: Any) -> np.ndarray:
        """Map rows to their latent vectors. Pixels are taken at the middle of their grey level.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, n_features)
        """
        rows = self._check(X)
        self._require_dense(rows.shape[0], "Transform fewer rows at a time.")
        return np.vstack([np.hstack([z, rest]) for z, rest, _ in self._model.latents(rows, self._device)])

    def inverse_transform(self, X: Any) -> np.ndarray:
        """Map latent vectors back to rows. Images are clipped, and rounded if `fit` had integers 0..255.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, n_features)
        """
        check_is_fitted(self)
        latents = check_rows(None, X)
        if latents.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {latents.shape[1]} features, but Bruno is expecting {self.n_features_in_} "
                "features as input: the output of transform."
            )
        self._require_dense(latents.shape[0], "Transform fewer rows at a time.")
        return finite(self._model.decode(latents, self._device))

    @property
    def _n_features_out(self) -> int:
        return self.n_features_in_

    def _sets(self, y: Any, n_rows: int) -> list[np.ndarray]:
        return [np.arange(n_rows)] if y is None else rows_by_class(check_labels(self, y, n_rows)[1])

    def _summarise(self, context: Any) -> Summary:
        shape = (len(context),) if isinstance(context, list | tuple) else getattr(context, "shape", ())
        if context is None or shape[:1] == (0,):
            return Summary.empty(1, self._model.n_dims)
        rows = self._check(context, "context")
        return self._model.summarise(rows, self._device, "context", np.zeros(rows.shape[0], int))

    def _require_dense(self, n_rows: int, way_out: str) -> None:
        job = f"A result of {n_rows:,} rows and {self.n_features_in_:,} columns"
        require_memory(3 * 8 * int(n_rows) * self.n_features_in_, job, way_out)

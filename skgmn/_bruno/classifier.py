"""Classify by the predictive density of each class's rows."""

import warnings
from typing import Any, ClassVar, Self

import numpy as np
import torch

from skgmn._bruno.estimator import Exchangeable
from skgmn._bruno.learning import learn
from skgmn._bruno.model import finite
from skgmn._bruno.parameters import CONSTRAINTS, TRAINING_ONLY, resolve_parameters
from skgmn._bruno.pixels import Pixels, check_frame_shape
from skgmn._bruno.process import Summary
from skgmn._common.estimator import fitting
from skgmn._data.exemplars import Exemplars
from skgmn._data.labels import check_labels, rows_by_class
from skgmn._data.rejection import REJECT_CONSTRAINTS, RejectMixin
from skgmn._data.validation import Rows, as_frames, check_rows, warn_unused


class BrunoClassifier(RejectMixin, Exchangeable):
    """Gives a row to the class whose rows, as a set, predict it best. One row per class is enough.

    All classes are equally likely beforehand, however many rows each has.

    Parameters
    ----------
    pretrained : fitted Bruno or BrunoClassifier, default=None
        Use this model as it is: `fit` then trains nothing, and only sums up each class. With
        ``None``, a model is trained on the classes given to `fit`.
    reject : float or None, default=None
        With 0.05, `predict` gives ``unknown_label`` to rows stranger, by `score_samples`, than all but 5% of
        the known classes' own. Some class must have two rows or more.
    unknown_label : str, number, None or "auto", default="auto"
        ``"auto"`` is ``"unknown"`` where the classes are strings, and else -1.
    image_shape, process, objective, n_couplings, hidden_size, set_size, batch_size, learning_rate, max_iter
        As in `Bruno`, for the model that is trained without ``pretrained``.
    device, random_state, verbose
        As in `Bruno`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    n_iter_ : int
        Training steps run; 0 with ``pretrained``.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only when ``X`` has column names.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from skgmn import Bruno, BrunoClassifier
    >>> X, y = load_wine(return_X_y=True)
    >>> bruno = Bruno(random_state=0).fit(X, y)
    >>> classifier = BrunoClassifier(pretrained=bruno).fit(X[[0, 170]], ["first", "last"])
    >>> classifier.predict(X[[1, 171]]).tolist()
    ['first', 'last']
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = CONSTRAINTS | REJECT_CONSTRAINTS

    def __init__(
        self,
        *,
        image_shape: tuple[int, ...] | None = None,
        process: str = "student",
        objective: str = "generative",
        pretrained: Any = None,
        reject: float | None = None,
        unknown_label: Any = "auto",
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
        super().__init__(
            image_shape=image_shape,
            process=process,
            objective=objective,
            pretrained=pretrained,
            n_couplings=n_couplings,
            hidden_size=hidden_size,
            set_size=set_size,
            batch_size=batch_size,
            learning_rate=learning_rate,
            max_iter=max_iter,
            device=device,
            random_state=random_state,
            verbose=verbose,
        )
        self.reject = reject
        self.unknown_label = unknown_label

    @fitting
    def fit(self, X: Any, y: Any) -> Self:
        """Learn the classes.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features) or (n_rows, height, width, ...)
        y : array-like of shape (n_rows,)

        Returns
        -------
        self
        """
        frames = as_frames(X)
        rows = check_rows(self, frames, reset=True)
        self.classes_, codes = check_labels(self, y, rows.shape[0])
        sets = rows_by_class(codes)
        start = self._start()
        settings = resolve_parameters(self, rows.shape[1], len(sets), start)
        check_frame_shape(frames, settings.image_shape)
        if start is None:
            self._model, self.n_iter_ = learn(rows, sets, None, settings)
        else:
            warn_unused(self, TRAINING_ONLY, "with pretrained, which is not trained further")
            if settings.discriminative and self.pretrained.objective != self.objective:
                warnings.warn(
                    "objective is set but unused with pretrained. Fine-tune with Bruno first.", stacklevel=3
                )
            # shared, since nothing changes a fitted model
            self._model = start
            self.n_iter_ = 0
        self._class_sums = self._model.summarise(rows, self._device, "X", codes).to_arrays()
        self._keep_exemplars(rows, codes, new_classes=start is not None)
        return self

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The log-probability of each class.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)

        Returns
        -------
        ndarray of shape (n_queries, n_classes)
        """
        rows = self._check(X)
        predictive = self._model.process.predictive(Summary.from_arrays(self._class_sums))
        logits = torch.cat(
            [predictive.cross_log_prob(z) for z, _, _ in self._model.latents(rows, self._device)]
        )
        return finite(torch.log_softmax(logits, 1))

    def score_samples(self, X: Any) -> np.ndarray:
        """How like some known class each row is: the higher, the more. Each row is scored on its own.

        It is a cosine to the nearest labelled row: between their latents, for images with ``pretrained``.
        The density itself says more about how plain a row is than about its class.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)

        Returns
        -------
        ndarray of shape (n_queries,)
        """
        rows = self._check(X)
        return self._exemplars.score(self._features(rows))

    def _features(self, rows: Rows) -> Rows:
        """What strangers are told by. A latent counts as far as the rows of a set agree on it."""
        if not isinstance(self._model.front, Pixels):
            return rows
        if not self._in_latents:
            return rows * self._model.front.unit(rows, "X")
        weights = self._model.process.logit_correlation.sigmoid().sqrt()
        return (self._model.encode(rows, self._device)[0] * weights).numpy()

    def _keep_exemplars(self, rows: Rows, codes: np.ndarray, new_classes: bool) -> None:
        front = self._model.front
        centre = None
        if new_classes:
            centre = np.zeros(rows.shape[1]) if isinstance(front, Pixels) else front.centre
        self._in_latents = new_classes and isinstance(front, Pixels)
        features = self._features(rows)
        self._exemplars = Exemplars.fit(features, codes, centre)
        self._calibrate(
            rows,
            codes,
            lambda kept, held: Exemplars.fit(features[kept], codes[kept], centre).score(features[held]),
        )

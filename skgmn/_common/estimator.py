"""What all estimators inherit: plain pickles, shared parameter rules, and an all-or-nothing ``fit``."""

import functools
import sys
from collections.abc import Callable
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar, cast

import numpy as np
import torch
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from skgmn._common.precision import full_precision
from skgmn._common.sklearn_private import Interval, StrOptions
from skgmn._persist import state

F = TypeVar("F", bound=Callable[..., Any])

AUTO = StrOptions({"auto"})
COUNT = Interval(Integral, 1, None, closed="left")
POSITIVE = Interval(Real, 0, None, closed="neither")

RUN_CONSTRAINTS: dict[str, list[Any]] = {
    "device": [str, torch.device],
    "random_state": ["random_state", np.random.Generator],
    "verbose": ["verbose"],
}

CHAIN_CONSTRAINTS: dict[str, list[Any]] = {
    "distribution": [StrOptions({"auto", "student", "gaussian", "bernoulli"})],
    "n_components": [AUTO, COUNT],
    "hidden_layer_sizes": [AUTO, COUNT, "array-like"],
    "dropout": [AUTO, Interval(Real, 0, 1, closed="left")],
    "learning_rate": [AUTO, POSITIVE],
    "max_iter": [AUTO, COUNT],
    "tol": [AUTO, Interval(Real, 0, None, closed="left")],
    "latent_dim": [AUTO, COUNT],
    "sigma": [AUTO, POSITIVE],
    "batch_size": [AUTO, Interval(Integral, 2, None, closed="left")],
    "batch_overlap": [AUTO, Interval(Integral, 0, None, closed="left")],
    "batch_steps": [AUTO, COUNT],
    **RUN_CONSTRAINTS,
}
"""The parameters that the orderer and `GMNClassifier` share."""

PAPER_ONLY = ("latent_dim", "sigma", "batch_size", "batch_overlap", "batch_steps")


def refit_needed(what: str) -> NotFittedError:
    """The error for a model from an earlier release that lacks ``what``."""
    return NotFittedError(
        f"This model was fitted by an earlier release of skgmn, which did not keep {what}. Fit it again."
    )


class _PublicName:
    """Stands for an estimator's class in a pickle, as a look-up of ``skgmn.X``, so that its code can move."""

    def __init__(self, cls: type) -> None:
        self.cls = cls

    def __call__(self) -> Any:
        return self.cls()

    def __reduce__(self) -> tuple[Any, ...]:
        return sys.modules["skgmn"].__getattr__, (self.cls.__name__,)


class Estimator(BaseEstimator):
    """An estimator that pickles as settings and arrays, under its public name."""

    _unsaved: ClassVar[tuple[str, ...]] = ()
    """Attributes that are rebuilt on demand, and so left out of pickles and files."""

    if not TYPE_CHECKING:  # a type checker would take any name for an attribute

        def __getattr__(self, name: str) -> Any:
            """A fitted attribute that the release which stored this model did not have asks for a refit."""
            outdated = "_outdated" in vars(self) and name != "feature_names_in_"
            if outdated and name in state.estimator_record(self).field_names(to_code=False):
                raise refit_needed("what this needs" if name.startswith("_") else name)
            return object.__getattribute__(self, name)

    def __reduce_ex__(self, protocol: Any) -> Any:
        if state.record_of(type(self)) is None:  # a user's subclass
            return super().__reduce_ex__(protocol)
        return _PublicName(type(self)), (), self.__getstate__()

    def __getstate__(self) -> dict[str, Any]:
        kept = {name: value for name, value in vars(self).items() if name not in self._unsaved}
        if requests := kept.pop("_metadata_request", None):
            methods = [name for name, value in vars(requests).items() if hasattr(value, "requests")]
            kept["_requests"] = {method: dict(getattr(requests, method).requests) for method in methods}
        return state.dump(state.estimator_record(self), kept)

    def __setstate__(self, stored: dict[str, Any]) -> None:
        attributes = state.restore(state.estimator_record(self), stored)
        requested = attributes.pop("_requests", None)
        self.__dict__.update(attributes)
        if requested:
            self._metadata_request = self._get_metadata_request()
            for method, aliases in requested.items():
                for name, alias in aliases.items():
                    getattr(self._metadata_request, method).add_request(param=name, alias=alias)


class PretrainedMixin:
    """For an estimator whose ``pretrained`` parameter is a fitted model that nothing may change."""

    pretrained: Any

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters of this estimator. Those of ``pretrained`` are not among them."""
        return BaseEstimator.get_params(self, deep=False)

    def set_params(self, **params: Any) -> Self:
        """Set parameters of this estimator. Those of ``pretrained`` are refused."""
        for name in params:
            if name.startswith("pretrained__"):
                raise ValueError(
                    f"{name} cannot be set, since pretrained is never changed. Fit another model "
                    "and pass it as pretrained, in a grid as FrozenEstimator(model)."
                )
        return BaseEstimator.set_params(self, **params)

    def __sklearn_clone__(self) -> Self:
        bare = object.__new__(type(self))
        vars(bare).update(vars(self), pretrained=None)
        twin = BaseEstimator.__sklearn_clone__(bare)
        twin.pretrained = self.pretrained
        return twin

    def _check_pretrained(self, kind: type, names: str, n_features: int) -> Any:
        """The fitted model in ``pretrained``, unwrapped, or ``None``."""
        model = self.pretrained
        while isinstance(model, FrozenEstimator):
            model = model.estimator
        if model is None:
            return None
        if not isinstance(model, kind):
            raise TypeError(f"pretrained must be a fitted {names}, got {type(model).__name__}.")
        fitted: Any = model
        try:
            check_is_fitted(fitted)
        except NotFittedError:
            raise ValueError(
                "pretrained is not fitted. Fit it first; in a parameter grid, wrap it in FrozenEstimator."
            ) from None
        if fitted.n_features_in_ != n_features:
            raise ValueError(
                f"pretrained was fitted on {fitted.n_features_in_} features, but X has {n_features}. "
                "Prepare both sets of rows in the same way."
            )
        return fitted


def fitting(fit: F) -> F:
    """Wrap ``fit``: check the parameters, allow gradients at full precision, and undo it all if it fails."""

    @functools.wraps(fit)
    def wrapped(self: BaseEstimator, *args: Any, **kwargs: Any) -> Any:
        self._validate_params()
        before = dict(vars(self))
        vars(self).pop("_outdated", None)
        try:
            with torch.inference_mode(False), full_precision():
                return fit(self, *args, **kwargs)
        except BaseException:
            vars(self).clear()
            vars(self).update(before)
            raise

    return cast(F, wrapped)

"""Find the order hidden in an unordered data set."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from skgmn._analysis.significance import order_test
    from skgmn._analysis.suggest import suggest
    from skgmn._analysis.trends import trends
    from skgmn._bruno.classifier import BrunoClassifier
    from skgmn._bruno.estimator import Bruno
    from skgmn._fewshot.estimator import GMNClassifier
    from skgmn._files.reading import read
    from skgmn._ordering.estimator import GenerativeMarkovOrderer
    from skgmn._persist.archive import load, save
    from skgmn._pseudotime import pseudotime
    from skgmn._vision.estimator import ImageEncoder

__all__ = [
    "Bruno",
    "BrunoClassifier",
    "GMNClassifier",
    "GenerativeMarkovOrderer",
    "ImageEncoder",
    "load",
    "order_test",
    "pseudotime",
    "read",
    "save",
    "suggest",
    "trends",
]

__version__ = "0.3.0"

_HOMES = {
    "Bruno": "_bruno.estimator",
    "BrunoClassifier": "_bruno.classifier",
    "GMNClassifier": "_fewshot.estimator",
    "GenerativeMarkovOrderer": "_ordering.estimator",
    "ImageEncoder": "_vision.estimator",
    "load": "_persist.archive",
    "pseudotime": "_pseudotime",
    "read": "_files.reading",
    "save": "_persist.archive",
    "order_test": "_analysis.significance",
    "suggest": "_analysis.suggest",
    "trends": "_analysis.trends",
}
"""Each public name is imported on first use, since torch takes seconds."""


def __getattr__(name: str) -> Any:
    """Import a public name. Pickles call this to find their class."""
    if name not in _HOMES:
        raise AttributeError(f"module 'skgmn' has no attribute {name!r}")
    return getattr(import_module(f"skgmn.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})

"""What a method declares of itself, and the check of a request against that."""

import dataclasses
from collections.abc import Callable, Mapping

from skgmn._common.estimator import PAPER_ONLY
from skgmn._common.messages import InputError
from skgmn._common.settings import Run, Settings
from skgmn._data.table import Dataset, Scaling
from skgmn._data.validation import Rows
from skgmn._ordering.result import Result

Fit = Callable[[Dataset, Settings, Run], Result]

FEATURES = {
    "sequences": "the sequences hint",
    "times": "times",
    "rough times": "strict_times=False",
    "ranges": "ranges of times",
    "time_groups": "time_groups",
    "start": "start",
    "end": "end",
    "tips": "tips",
    "batches": "batches",
    "cyclic": "cyclic=True or a period",
    "n_sequences": "n_sequences",
    "gaps": "NaN",
    "metric": "a metric other than 'euclidean'",
    "student": "distribution='student'",
}
"""All that a user can ask of a method, with its name in a message."""

COMMON_HINTS = frozenset({"sequences", "times", "rough times", "ranges", "time_groups", "start", "end"})
"""The hints that `hints.apply` imposes on any method's draft."""


def _student_by_default(settings: Settings, rows: Rows) -> Settings:
    return (
        dataclasses.replace(settings, distribution="student") if settings.distribution == "auto" else settings
    )


def _to_unit_range(rows: Rows, settings: Settings) -> Scaling:
    return Scaling.fit(rows, rescale=settings.distribution != "bernoulli")


@dataclasses.dataclass(frozen=True)
class Method:
    """A way to order, and which of the `FEATURES` it ``supports``. Any other is refused.

    ``refusals`` words that for some of them. ``needs`` holds those that it cannot do without, each with its
    message.
    """

    name: str
    fit: Fit
    supports: frozenset[str]
    refusals: Mapping[str, str] = dataclasses.field(default_factory=dict)
    needs: Mapping[str, str] = dataclasses.field(default_factory=dict)
    snapshots: bool = False  # whether each row is placed by itself, so that chunks can be
    branching: bool = False  # whether a row follows the one before it on its own branch
    unused: Callable[[Settings], tuple[str, ...]] = lambda settings: PAPER_ONLY  # parameters, to warn of
    complete: Callable[[Settings, Rows], Settings] = _student_by_default  # settles distribution="auto"
    scaling: Callable[[Rows, Settings], Scaling] = _to_unit_range

    def accepts(self, features: frozenset[str]) -> bool:
        return self.needs.keys() <= features <= self.supports

    def check(self, features: frozenset[str], metric: object = "auto") -> None:
        """Refuse a request that this method cannot honour. A refusal may name the ``metric``."""
        for feature in sorted(features - self.supports):
            named = f"`{feature}`" if FEATURES[feature] == feature else FEATURES[feature]
            plain = f"cannot be combined with {named}. Drop one of the two."
            raise InputError(
                f"method={self.name!r} {self.refusals.get(feature, plain).format(metric=metric)}"
            )
        for feature in sorted(self.needs.keys() - features):
            raise ValueError(f"method={self.name!r} {self.needs[feature]}")

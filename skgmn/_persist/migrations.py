"""From each released format to the next, on plain dictionaries.

Everything here is under its stored name, and every number is written out: it is what that release used,
whatever the code uses today.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

FORMAT = 3

KIND = "__skgmn__"
"""The key that marks a stored record, beside its ``"fields"`` and a module's ``"weights"``."""

Fields = dict[str, Any]


def upgrade(name: str, attributes: Fields, version: int) -> Fields:
    """The ``attributes`` of the estimator ``name``, stored in format ``version``, in the current format."""
    check_format(version)
    for migration in _MIGRATIONS[version - 1 :]:
        attributes = migration.apply(name, attributes)
    return attributes


def check_format(version: int) -> None:
    """Refuse what a later release wrote."""
    if version > FORMAT:
        raise ValueError(
            f"This model was stored in format {version}, which is newer than format {FORMAT}, "
            "the latest that this skgmn reads. Upgrade skgmn."
        )


def record(name: str, /, **fields: Any) -> Fields:
    """The stored form of a dataclass."""
    return {KIND: name, "fields": fields}


class Migration(NamedTuple):
    """By a record's or an estimator's name: the values of fields that were ``added``, and what ``changed``.

    An estimator's new attribute that gets no value asks for a refit when read. A change edits the fields in
    place, after the records inside them.
    """

    added: dict[str, Fields]
    changed: dict[str, Callable[[Fields], None]]

    def apply(self, name: str, fields: Fields) -> Fields:
        if name[0].isupper() and not any(key.endswith("_") for key in fields):  # an estimator, not fitted
            return fields
        fields = self.added.get(name, {}) | {key: self._value(value) for key, value in fields.items()}
        if name in self.changed:
            self.changed[name](fields)
        return fields

    def _value(self, value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(self._value, value))
        if type(value) is not dict or KIND not in value:
            return value
        fields = value["fields"] if "fields" in value else value["config"]  # format 1's word for a module's
        weights = {"weights": value["weights"]} if "weights" in value else {}
        return record(value[KIND], **self.apply(value[KIND], fields)) | weights


# ---- Format 1 to 2

ADDED_IN_2: dict[str, Fields] = {
    "step transition": {
        "soft_limit": 8.0,
        "scale_range": 4.0,
        "outside_tail": 4.0,
        "certainty": 1e-3,
        "tie": 0.0,
    },
    "variational transition": {"n_draws": 4, "certainty": 1e-6},
    "within-class transition": {"input_gain": 4.0, "opening_bias": 3.0, "softness": 0.5},
    "paper class model": {"coordinates": None},
    "paper tuning": {"self_training": None},
    "forecast model": {"background": None},
    "bruno.model": {"max_log_scale": 1.0, "n_turned": None},
    "path chain": {"crowd": False},
    "curve": {"overshoot": 0.01},
    "conv4": {"filters": 64},
    "BrunoClassifier": {"_known_scores": None},
    "ImageEncoder": {"_checksum": None, "_own_processor": False, "_own_size": False},
}


def _gmn_classifier(fields: Fields) -> None:
    fields["_known_scores"] = None
    if fields["pretrained"] is not None and fields["method_"] == "auto":
        fields["_exemplars"] = None


def _class_means(fields: Fields) -> None:
    adaptation = record(
        "adaptation",
        n_neighbours=10,
        n_walk_steps=3,
        n_rounds=5,
        onward=0.7,
        queries_per_class=20,
        query_weight=0.08,
        share_power=0.2,
        share_prior=5.0,
        doubt=0.2,
        one_cluster=5.0,
    )
    fields["row_means"] = fields["means"]
    fields["adaptation"] = adaptation if fields.pop("transductive") else None


def _paper_tuning(fields: Fields) -> None:
    given = {name: value for name, value in fields.pop("settings")["fields"].items() if value is not None}
    size = given.get("batch_size", 100)
    fields["schedule"] = record(
        "schedule",
        batch_size=size,
        batch_overlap=given.get("batch_overlap", size // 5),
        batch_steps=given.get("batch_steps", 10),
        n_episodes=given.get("max_iter", 5),
    )
    fields.update(learning_rate=given.get("learning_rate", 0.001), seed=given["seed"])


def _orderer(fields: Fields) -> None:
    n_rows = len(fields["order_"])
    fields.update(
        branch_=np.zeros(n_rows, np.int64), branch_parents_=np.array([-1]), fate_proba_=np.ones((n_rows, 1))
    )
    fields["metric_"] = "euclidean"
    fields["_space"] = record("space", name="euclidean", filler=None, metric=None, flicker=None)
    # A sequence begins where the position falls to 0, or stays there across a link with no confidence.
    position = fields["position_"][fields["order_"]]
    unlinked = fields["confidence_"][:-1] == 0
    begins = (position[1:] == 0) & ((position[:-1] > 0) | unlinked)
    fields["labels_"] = np.r_[0, np.cumsum(begins)][np.argsort(fields["order_"])]


CHANGED_IN_2: dict[str, Callable[[Fields], None]] = {
    "GMNClassifier": _gmn_classifier,
    "GenerativeMarkovOrderer": _orderer,
    "class means": _class_means,
    "paper tuning": _paper_tuning,
}


# ---- Format 2 to 3

ADDED_IN_3: dict[str, Fields] = {
    "class means": {"temperature": 1.0},
    "class step": {"relative_spread": 1.0},
    "anchors": {"all_links": 5000, "n_corners": 8},
    "space": {"shape": None, "mender": None},
}


def _orderer_model(fields: Fields) -> None:
    parts = {name: fields.pop(f"_{name}") for name in ("space", "scaling", "chain")}
    fields["_model"] = record(
        "model", method=fields["method_"], trail=None, correction=None, novelty=None, recipe=None, **parts
    )
    if fields.get("_calendar") is None:
        fields["_dated"] = np.zeros(len(fields["order_"]), bool)
    parents = fields["branch_parents_"]
    fields["tip_names_"] = np.setdiff1d(np.arange(len(parents)), parents)


def _unknown_progress(fields: Fields) -> None:
    fields["progress"] = np.full(len(fields["positions"]), np.nan)


CHANGED_IN_3: dict[str, Callable[[Fields], None]] = {
    "anchors": _unknown_progress,
    "curve chain": _unknown_progress,
    "GenerativeMarkovOrderer": _orderer_model,
}

_MIGRATIONS = [Migration(ADDED_IN_2, CHANGED_IN_2), Migration(ADDED_IN_3, CHANGED_IN_3)]

"""The stored form of fitted state: dicts, lists, numbers, strings and arrays.

A private class is stored under the name given to `stored`, so its code can move. That name, its
fields or constructor arguments, and the names of its weights are part of the format.
"""

import dataclasses
from collections.abc import Callable
from typing import Any, TypeVar

import torch

T = TypeVar("T", bound=type)

FORMAT = 1

_KIND = "__skgmn__"
_CLASSES: dict[str, type] = {}
_NAMES: dict[type, str] = {}


def stored(name: str) -> Callable[[T], T]:
    """Register a dataclass, or a torch module whose ``config`` dict holds its constructor's arguments."""

    def register(cls: T) -> T:
        _CLASSES[name], _NAMES[cls] = cls, name
        return cls

    return register


def check_format(version: int) -> None:
    """Refuse state that a later release wrote."""
    if version > FORMAT:
        raise ValueError(
            f"This model was stored in format {version}, which is newer than format {FORMAT}, "
            "the latest that this skgmn reads. Upgrade skgmn."
        )


def flatten(value: Any) -> Any:
    """``value`` with every registered object replaced by plain data."""
    if type(value) in (list, tuple):
        return type(value)(flatten(item) for item in value)
    if type(value) is dict:
        return {key: flatten(item) for key, item in value.items()}
    if type(value) not in _NAMES:
        return value
    name = _NAMES[type(value)]
    if isinstance(value, torch.nn.Module):
        weights = {key: tensor.detach().cpu().numpy() for key, tensor in value.state_dict().items()}
        return {_KIND: name, "config": flatten(value.config), "weights": weights}
    fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return {_KIND: name, "fields": flatten(fields)}


def rebuild(value: Any) -> Any:
    """The inverse of `flatten`."""
    if type(value) in (list, tuple):
        return type(value)(rebuild(item) for item in value)
    if type(value) is not dict:
        return value
    if _KIND not in value:
        return {key: rebuild(item) for key, item in value.items()}
    cls = _CLASSES[value[_KIND]]
    if "fields" in value:
        return cls(**rebuild(value["fields"]))
    with torch.inference_mode(False):
        module = cls(**rebuild(value["config"]))
        weights = {key: torch.tensor(array) for key, array in value["weights"].items()}
        module.load_state_dict(weights, assign=True)
    return module.eval().requires_grad_(False)

"""Between an estimator and its stored form: plain data and arrays, under the schema's names."""

from typing import Any

import torch

from skgmn._persist.migrations import FORMAT, KIND, Fields, upgrade
from skgmn._persist.record import Record
from skgmn._persist.schemas import RECORDS

_BY_HOME = {f"skgmn.{record.home}": record for record in RECORDS.values()}


def record_of(cls: type) -> Record | None:
    """The schema's entry for exactly this class."""
    return _BY_HOME.get(f"{cls.__module__}.{cls.__qualname__}")


def estimator_record(estimator: Any) -> Record:
    """The entry of an estimator, or of the one that it derives from."""
    return next(filter(None, map(record_of, type(estimator).__mro__)))


def dump(record: Record, attributes: Fields) -> Fields:
    """An estimator's stored form. Parameters, and whatever a user or a subclass added, keep their names."""
    names = record.field_names(to_code=False)
    return {"format": FORMAT, "attributes": {names.get(k, k): flatten(v) for k, v in attributes.items()}}


def restore(record: Record, stored: Fields) -> Fields:
    """The attributes that `dump` was given in any release. Parameters added since take their defaults."""
    names = record.field_names(to_code=True)
    attributes = upgrade(record.name, stored["attributes"], stored["format"])
    if stored["format"] < FORMAT and names.keys() & attributes.keys():
        attributes = attributes | {"_outdated": True}
    return vars(record.cls()) | {names.get(key, key): rebuild(value) for key, value in attributes.items()}


def flatten(value: Any) -> Any:
    """``value`` with plain data in place of each object that the schema knows, estimators aside."""
    if type(value) in (list, tuple):
        return type(value)(map(flatten, value))
    if type(value) is dict:
        return {key: flatten(item) for key, item in value.items()}
    record = record_of(type(value))
    if record is None or hasattr(value, "get_params"):
        return value
    is_module = isinstance(value, torch.nn.Module)
    names = record.field_names(to_code=False)
    fields = value.config if is_module else {name: getattr(value, name) for name in names}
    stored = {KIND: record.name, "fields": {names[name]: flatten(item) for name, item in fields.items()}}
    if is_module:
        stored["weights"] = {
            record.weight_path(path, to_code=False): tensor.detach().cpu().numpy()
            for path, tensor in value.state_dict().items()
        }
    return stored


def rebuild(value: Any) -> Any:
    """The inverse of `flatten`."""
    if type(value) in (list, tuple):
        return type(value)(map(rebuild, value))
    if type(value) is not dict:
        return value
    if KIND not in value:
        return {key: rebuild(item) for key, item in value.items()}
    record = RECORDS[value[KIND]]
    cls = record.cls
    names = record.field_names(to_code=True)
    fields = {code: rebuild(value["fields"][name]) for name, code in names.items()}
    if "weights" not in value:
        return cls(**fields)
    with torch.inference_mode(False):
        with torch.device("meta"):  # sizes that the weights do not bear out must take no memory
            module = cls(**fields)
        weights = {record.weight_path(k, to_code=True): torch.tensor(v) for k, v in value["weights"].items()}
        module.load_state_dict(weights, assign=True)
    return module.eval().requires_grad_(False)

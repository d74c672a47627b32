"""One entry of a schema: how a class in the code is named in a stored model."""

import dataclasses
import pkgutil
import re
from typing import Any


@dataclasses.dataclass(frozen=True)
class Record:
    """A stored ``name``, the class that is its ``home`` under ``skgmn``, and what is kept of it.

    ``fields`` lists a dataclass's fields, the constructor's arguments that a torch module keeps in its
    ``config`` dict, or an estimator's fitted attributes. ``weights`` lists a module's paths to its layers and
    buffers, with ``#`` for a number. An entry is one word, or ``stored=code`` once the two differ.
    """

    name: str
    home: str
    fields: str
    weights: str = ""

    @property
    def cls(self) -> Any:
        return pkgutil.resolve_name(f"skgmn.{self.home}")

    def field_names(self, to_code: bool) -> dict[str, str]:
        """The code's name for each stored field, or the other way round."""
        return _names(self.fields, to_code)

    def weight_path(self, path: str, to_code: bool) -> str:
        """The code's path for a stored weight, or the other way round."""
        for old, new in _names(self.weights, to_code).items():
            if found := re.fullmatch(re.escape(old).replace(r"\#", r"(\d+)") + r"(\.\w+|)", path):
                return (new.replace("#", "{}") + "{}").format(*found.groups())
        raise KeyError(f"The schema of {self.name!r} lacks the weight {path!r}.")


def _names(entries: str, to_code: bool) -> dict[str, str]:
    pairs = [(entry.split("=")[0], entry.split("=")[-1]) for entry in entries.split()]
    return dict(pairs) if to_code else {code: stored for stored, code in pairs}

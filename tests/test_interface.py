"""A call written against a release keeps its meaning."""

import inspect
import json
import pkgutil
from pathlib import Path

import pytest

import skgmn

RELEASED = json.loads((Path(__file__).parent / "formats" / "signatures.json").read_text())
"""Each released callable's positional parameters, then its keyword-only ones, with their defaults."""


def describe(function):
    """The positional and the other parameters, as text."""
    parameters = inspect.signature(function).parameters.values()
    texts = {str(p.replace(annotation=p.empty)): p.kind <= p.VAR_POSITIONAL for p in parameters}
    return [[text for text in texts if texts[text] == positional] for positional in (True, False)]


@pytest.mark.parametrize("name", RELEASED)
def test_a_released_signature_gains_only_optional_keywords(name):
    positional, keywords = describe(pkgutil.resolve_name(name))
    was_positional, were_keywords = (part.split("; ") if part else [] for part in RELEASED[name])
    assert len(positional) == len(was_positional)
    assert all(
        was in (text, text.split("=")[0]) for text, was in zip(positional, was_positional, strict=True)
    )
    assert set(were_keywords) <= set(keywords)
    assert all("=" in text or text.startswith("**") for text in set(keywords) - set(were_keywords))


@pytest.mark.parametrize("name", [name for name in skgmn.__all__ if name[0].isupper()])
def test_the_source_of_an_estimator_can_be_shown(name):
    assert "def fit" in inspect.getsource(getattr(skgmn, name))

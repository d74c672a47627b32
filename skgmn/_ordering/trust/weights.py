"""The fitted logistic models. ``benchmarks/calibrate.py`` writes them, and says what each predicts."""

import json
from collections.abc import Mapping
from importlib import resources
from typing import Any

import numpy as np

FILE = resources.files(__package__) / "weights.json"

WEIGHTS: dict[str, dict[str, float]] = json.loads(FILE.read_text())
"""For each model, what each of its features adds to the log odds."""


def log_odds(features: Mapping[str, Any], weights: dict[str, float]) -> np.ndarray:
    return np.asarray(sum(weight * features[name] for name, weight in weights.items()))

"""The slow modes of a random walk, against a whole decomposition."""

import numpy as np
import pytest
from scipy.linalg import subspace_angles

from skgmn._geometry import diffusion
from skgmn._ordering.methods.curve.starts import affinities


@pytest.mark.parametrize("shape", ["noisy line", "even ring", "two pieces"])
def test_iteration_finds_the_exact_modes(shape, monkeypatch):
    t = np.arange(300) / 300
    points = np.c_[np.cos(2 * np.pi * t), np.sin(2 * np.pi * t)]  # its two slowest modes are equally slow
    if shape != "even ring":
        points = np.c_[t + (t > 0.6) * (shape == "two pieces"), np.random.default_rng(0).normal(0, 0.02, 300)]
    graph = affinities(points, 4)
    values, modes = diffusion.slow_modes(graph, 2)
    monkeypatch.setattr(diffusion, "EXACT_ROWS", 300)
    exact_values, exact_modes = diffusion.slow_modes(graph, 2)
    np.testing.assert_allclose(values, exact_values, atol=1e-8)
    assert subspace_angles(modes, exact_modes).max() < 1e-3

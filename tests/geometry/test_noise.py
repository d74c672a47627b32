import numpy as np
import pytest

from skgmn._geometry.components import principal_scores
from skgmn._geometry.noise import noise_edge, weak_signal

SCALES = np.linspace(0.3, 1.5, 150)


def noise(seed):
    return np.random.default_rng(seed).normal(size=(100, 150)) * SCALES


def test_the_edge_is_just_above_the_first_component_of_unequal_noise():
    firsts = [np.linalg.norm(noise(seed), 2) ** 2 / 100 for seed in range(10)]
    assert np.mean(firsts) < noise_edge(SCALES**2, 100) < 1.15 * np.mean(firsts)


@pytest.mark.parametrize(("rank", "expected"), [(1, 1), (2, 2), (3, None)])
def test_few_components_are_counted(rank, expected):
    rng = np.random.default_rng(9)
    table = noise(0) + rng.normal(size=(100, rank)) @ rng.normal(0, 0.3, (rank, 150))
    signal = weak_signal(table, principal_scores(table))
    assert (signal and signal.n_components) == expected


def test_the_first_component_of_noise_is_all_noise():
    scores = principal_scores(noise(0))
    assert weak_signal(noise(0), scores).noise > scores[:, 0].std()

"""Problems that a simple method solves, and spoilt ones whose clean form is easy, come out in order."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.preprocessing import scale

from shapes import snapshots
from skgmn import GenerativeMarkovOrderer
from skgmn.datasets import load_cockatoo, load_mri
from skgmn.metrics import kendall_score

pytestmark = pytest.mark.usefixtures("brief_training")

CURVES = {
    "arc": lambda t: np.c_[np.cos(4.7 * t), np.sin(4.7 * t)],
    "s": lambda t: np.c_[np.sin(9.4 * t - 4.7), np.sign(t - 0.5) * (np.cos(9.4 * t - 4.7) - 1)],
    "helix": lambda t: np.c_[np.cos(12.5 * t), np.sin(12.5 * t), 4.2 * t],
}


def order_of(X, seed=0, **parameters):
    return GenerativeMarkovOrderer(random_state=seed, hidden_layer_sizes=2, **parameters).fit(X).order_


@pytest.mark.parametrize("curve", CURVES)
def test_a_clean_curve_at_random_times_is_in_order_whatever_the_seed(curve):
    for seed in range(4):
        t = np.random.default_rng(seed).random(40)
        assert kendall_score(t, order=order_of(CURVES[curve](t), seed)) > 0.98


@pytest.mark.parametrize("seed", range(3))
def test_a_short_wide_line_is_ordered_as_well_as_by_its_first_component(seed):
    rng = np.random.default_rng(seed)
    t = rng.random(20)
    X = np.outer(t, rng.normal(size=200)) + 0.2 * rng.normal(size=(20, 200))
    first = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)[0][:, 0]
    assert kendall_score(t, order=order_of(X, seed)) >= kendall_score(t, position=first)


@pytest.mark.parametrize(("level", "slope", "form"), [(-1, 1.2, sparse.csr_array), (1, 0.3, np.asarray)])
def test_few_shallow_cells_are_ordered_as_well_as_by_their_first_component(level, slope, form):
    rng = np.random.default_rng(0)
    t = rng.random(200)
    X = np.log1p(rng.poisson(np.exp(level + slope * np.outer(t, rng.normal(size=300)))))
    first = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)[0][:, 0]
    assert kendall_score(t, order=order_of(form(X))) >= kendall_score(t, position=first) - 1e-3


def test_a_noisy_spiral_with_clear_gaps_is_unwound():
    rng = np.random.default_rng(1)
    t = rng.uniform(6, 19, 300)
    X = t[:, None] * np.c_[np.cos(t), np.sin(t)] + 0.5 * rng.normal(size=(300, 2))
    assert kendall_score(t, order=order_of(X)) > 0.97


@pytest.mark.parametrize(
    "switches",
    [lambda t: t > 40, lambda t: np.eye(4)[t // 30], lambda t: t // 20, lambda t: np.c_[t // 25 % 2, t > 90]],
    ids=["flag", "dummies", "staircase", "valves"],
)
@pytest.mark.parametrize("prepare", [scale, lambda X: X], ids=["standardised", "raw"])
@pytest.mark.filterwarnings("ignore:Column")
def test_columns_that_switch_leave_a_path_in_order(switches, prepare):
    t = np.arange(120)
    X = np.c_[np.cos(t / 7), np.sin(t / 7), t / 200, 3 * switches(t)]
    assert kendall_score(t, order=order_of(prepare(X))) == pytest.approx(1)


def test_a_column_that_switches_leaves_snapshots_in_order():
    X, t = snapshots(noise=0.5)
    plain, flagged = (kendall_score(t, order=order_of(table)) for table in (X, np.c_[X, 8 * (t > 0.4)]))
    assert flagged > plain - 0.02


def test_a_switch_still_tells_two_passes_apart():
    t = np.arange(80)
    X = np.c_[np.cos(t / 5), np.sin(t / 5), t // 20 / 4] + np.random.default_rng(0).normal(
        0, [0.03, 0.03, 0], (80, 3)
    )
    assert kendall_score(t, order=order_of(X)) > 0.98


def test_strays_leave_a_clip_in_order_and_their_links_are_doubted():
    clip = load_cockatoo().images[:80] * 1.0
    slices = load_mri().images[[90], : clip.shape[1]] * clip.max() / load_mri().images.max()
    strays = np.r_[
        np.pad(slices, [(0, 0), (0, 0), (8, 8)]),
        np.random.default_rng(0).random((3, *clip.shape[1:])) * clip.max(),
    ]
    model = GenerativeMarkovOrderer(random_state=0).fit(np.r_[clip, strays])
    stray = model.order_ >= 80
    assert kendall_score(np.arange(80), order=model.order_[~stray]) > 0.99
    assert model.confidence_[:-1][stray[:-1] | stray[1:]].max() < 0.2

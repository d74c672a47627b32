"""Rival orders of a path, its guessed joins and gaps, and the weights behind them."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import calibrate
from shapes import helix, ring
from skgmn import GenerativeMarkovOrderer
from skgmn._analysis.joins import guessed_joins, likely_gaps
from skgmn._common.topology import LINE, LOOP
from skgmn._geometry.cloud import Cloud
from skgmn._ordering.trust.ends import DEPTH, Ends
from skgmn._ordering.trust.evidence import weigh_links
from skgmn._ordering.trust.joins import Jumps, Stretches
from skgmn.datasets import load_cockatoo, load_mri
from skgmn.metrics import kendall_score

pytestmark = pytest.mark.usefixtures("brief_training")


def fitted(X, **parameters):
    return GenerativeMarkovOrderer(random_state=0, hidden_layer_sizes=2, **parameters).fit(X)


def without(X, t, first, count):
    kept = (t < first) | (t >= first + count)
    return X[kept], t[kept]


def test_the_features_are_those_that_the_weights_were_fitted_to():
    stored = json.loads(calibrate.FEATURES_FILE.read_text())
    assert calibrate.feature_means() == pytest.approx(stored, abs=1e-3), "run benchmarks/calibrate.py"


def test_a_clean_path_has_no_guess_and_no_gap():
    model = fitted(helix(80, noise=0.003)[0])
    assert not len(guessed_joins(model))
    assert not likely_gaps(model)


@pytest.mark.parametrize("count", [3, 8])
def test_a_gap_is_named_with_the_rows_lost_between_the_nearest_copies(count):
    X, t = without(*helix(120), 50, count)
    model = fitted(np.repeat(X, 2, axis=0))
    (gap,) = likely_gaps(model)
    assert sorted(np.repeat(t, 2)[model.order_[gap.place : gap.place + 2]]) == [49, 50 + count]
    assert gap.n_lost == pytest.approx(count, abs=1)


def test_a_gap_in_a_loop_is_named_wherever_the_loop_begins():
    X, t = without(*ring(80), 30, 5)
    model = GenerativeMarkovOrderer(cyclic=True, random_state=0).fit(X, start=t == 0)
    (gap,) = likely_gaps(model)
    assert sorted(t[model.order_[gap.place : gap.place + 2]]) == [29, 35]


def test_lost_slices_are_bridged_or_doubted():
    kept = np.r_[:70, 76:181]
    model = fitted(load_mri().images[kept])
    if kendall_score(kept, order=model.order_) < 0.95:
        assert model.reliability_ < 0.7
        (place,) = np.flatnonzero(np.abs(np.diff(kept[model.order_])) > 20)
        assert place in guessed_joins(model)


def test_the_join_between_unrelated_clips_is_a_guess():
    clip = load_cockatoo().images[:40, :40, :40]
    slices = load_mri().images[60:100, 4:44, 4:44]
    X = np.r_[clip / clip.max(), slices / slices.max()]
    models = [GenerativeMarkovOrderer(hidden_layer_sizes=2, random_state=seed).fit(X) for seed in range(5)]
    assert sum(39 in guessed_joins(model) for model in models) >= 3
    assert np.median([model.reliability_ for model in models]) < 0.75


def test_a_clip_that_is_forced_apart_is_rated_below_clips_that_lie_apart():
    X = helix(80, noise=0.003)[0]
    forced = fitted(X, n_sequences=2)
    apart = fitted(np.r_[X, X[::2] + 20, [[90, 0, 0]]], n_sequences="auto")
    assert apart.sequence_reliability_.shape == (2,)
    assert apart.reliability_ == pytest.approx(apart.sequence_reliability_.mean())
    assert forced.sequence_reliability_.max() < 0.7
    assert apart.sequence_reliability_[0] > 0.9


def test_parts_that_lie_a_mere_step_apart_are_one_clip(monkeypatch):
    X = helix(60)[0]
    monkeypatch.setattr(
        "skgmn._ordering.meta.separation._parts",
        lambda table, rows, seed: np.split(np.argsort(table[:, 2]), 2),
    )
    assert not fitted(X, n_sequences="auto").labels_.any()


@given(st.integers(4, 60), st.sampled_from([LINE, LOOP]), st.integers(0, 99))
def test_rejoinings_are_permutations_that_keep_every_link_that_is_not_cut(n, topology, seed):
    rng = np.random.default_rng(seed)
    cloud = Cloud(rng.normal(size=(n, 3)), 0)
    order = rng.permutation(n)
    evidence = weigh_links(cloud, topology, order)
    stretches = Stretches.of(
        order, Jumps.of(cloud, topology, order, evidence, np.ones(topology.n_links(n))), topology
    )
    for other in stretches.rejoinings(3, rng):
        assert sorted(other) == list(range(n))
        assert np.delete(topology.shared_links(order, other), stretches.cuts).all()


@given(st.integers(2 * DEPTH + 4, 40), st.integers(0, 99))
def test_the_evidence_on_a_join_agrees_with_its_definition_and_ignores_sides_and_units(n, seed):
    points = np.random.default_rng(seed).normal(size=(n, 3))

    def measure(points, first, second):
        ends = Ends(Cloud(points, 0), points, np.arange(n), np.arange(n - 1), LINE)
        return ends.measure(
            ends.windows(np.array([first[0]]), first[1]), ends.windows(np.array([second[0]]), second[1])
        )

    features = measure(points, (DEPTH, -1), (n - 1, -1))
    apart = np.linalg.norm(points[:, None] - points, axis=2)
    nearer = [np.flatnonzero(apart[end] < apart[DEPTH, n - 1] - 1e-9) for end in (DEPTH, n - 1)]
    rivals = [
        np.setdiff1d(rows, end - np.arange(DEPTH + 1))
        for rows, end in zip(nearer, (DEPTH, n - 1), strict=True)
    ]
    assert features["plain rank"] == pytest.approx(np.mean([np.log(len(rows)) for rows in nearer]))
    assert features["plain rivals"] == pytest.approx(np.mean([np.log1p(len(rows)) for rows in rivals]))
    for name, value in measure(1024 * points, (n - 1, -1), (DEPTH, -1)).items():
        assert "length" in name or value == pytest.approx(features[name], abs=1e-6), name


def test_a_long_path_is_examined_at_its_weakest_links(monkeypatch):
    monkeypatch.setattr("skgmn._geometry.cloud.DENSE_ROWS", 100)
    X, t = without(*helix(900), 400, 12)
    model = fitted(X, method="path")
    assert kendall_score(t, order=model.order_) == 1
    assert [gap.n_lost for gap in likely_gaps(model)] == [pytest.approx(12, abs=1)]
    assert model.reliability_ > 0.8

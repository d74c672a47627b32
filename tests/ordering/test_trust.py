"""`reliability_`, `position_interval_` and the plausible orders behind them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import kendalltau, rankdata

from shapes import fork, helix, ring, snapshots, strokes
from skgmn import GenerativeMarkovOrderer
from skgmn._common.topology import LINE, LOOP, even_times
from skgmn._ordering.sequence import SequenceOrder
from skgmn._ordering.trust import reliability as trust
from skgmn.metrics import kendall_score

pytestmark = pytest.mark.usefixtures("brief_training")


def fitted(X, hints=(), **parameters):
    return GenerativeMarkovOrderer(random_state=0, **parameters).fit(X, **dict(hints))


def widths(model):
    return np.diff(model.position_interval_)[:, 0]


@pytest.mark.parametrize("method", ["auto", "path", "curve"])
def test_a_clean_order_is_believed_and_noise_is_not(method):
    clean = fitted(helix()[0], method=method)
    noise = fitted(np.random.default_rng(0).normal(size=(100, 20)), method=method)
    assert clean.reliability_ > 0.85
    assert widths(clean).mean() < 0.1
    assert noise.reliability_ < 0.4
    assert widths(noise).mean() > 0.5


def test_reliability_falls_with_the_order_and_intervals_cover_the_truth():
    rated = []
    for noise in (0.2, 0.8, 2.0):
        X, t = snapshots(noise=noise)
        model = fitted(X)
        true = (rankdata(t * np.sign(np.corrcoef(t, model.position_)[0, 1])) - 1) / (len(t) - 1)
        low, high = model.position_interval_.T
        assert np.mean((low <= true) & (true <= high)) > 0.8
        assert (high - low).mean() < 3 * 2 * np.quantile(np.abs(true - model.position_), 0.9)
        assert model.reliability_ == pytest.approx(kendall_score(t, order=model.order_), abs=0.25)
        rated.append(model.reliability_)
    assert rated == sorted(rated, reverse=True)


@pytest.mark.filterwarnings("ignore:Column 0 of X varies so much more")
def test_a_doubtful_join_widens_the_whole_stretch_beyond_it():
    """Both ends of the short stretch are equally far from the end of the long one."""
    t, u = np.arange(60.0), np.arange(20.0)
    X = np.r_[np.c_[t, np.sin(t / 9)], np.c_[np.full(20, 120), u - 9.5 + np.sin(59 / 9)]]
    model = fitted(X, method="path")
    assert widths(model)[[60, 61, 62, 77, 78, 79]].min() > 0.15
    assert model.reliability_ < fitted(X[:60], method="path").reliability_


@pytest.mark.parametrize(
    ("X", "hints", "parameters"),
    [
        (helix(20)[0], {}, {"method": "paper", "max_iter": 30}),
        (fork(90)[0], {"start": fork(90)[1] < 0.1}, {"method": "tree"}),
        (strokes(3)[0], {"sequences": strokes(3)[2]}, {"hidden_layer_sizes": 4}),
        (np.r_[helix(30)[0], helix(20)[0] + 9, [[50, 0, 0]]], {}, {"n_sequences": "auto"}),
        (np.repeat(snapshots(20)[0], 2, axis=0), {"end": np.arange(40) == 3}, {}),
        (np.ones((5, 2)), {}, {}),
        (helix(2)[0], {}, {}),
        (helix(3)[0], {}, {}),
    ],
    ids=["paper", "tree", "sequences", "mixture", "copies", "equal", "two", "three"],
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning", "ignore::UserWarning")
def test_every_fit_has_a_reliability_and_intervals_about_its_positions(X, hints, parameters):
    model = fitted(X, hints, **parameters)
    low, high = model.position_interval_.T
    assert isinstance(model.reliability_, float)
    assert 0 <= model.reliability_ <= 1
    assert ((low >= 0) & (low <= model.position_) & (model.position_ <= high) & (high <= 1)).all()


@pytest.mark.parametrize("method", ["path", "curve"])
def test_known_times_leave_less_doubt_and_all_of_them_none(method):
    X, t = snapshots(60, noise=1.5)
    free, staged, timed = (fitted(X, {"times": times}, method=method) for times in (None, t // 0.2, t))
    assert free.reliability_ < staged.reliability_ < timed.reliability_ == 1
    assert widths(free).mean() > widths(staged).mean() > widths(timed).max() == 0


def test_intervals_wrap_round_a_loop():
    X = ring(120)[0] + np.random.default_rng(0).normal(0, 0.2, (120, 3))
    model = fitted(X, cyclic=True)
    low, high = model.position_interval_.T
    assert low[model.order_[0]] > high[model.order_[0]]
    assert ((model.position_ - low) % 1 <= (high - low) % 1 + 1e-9).all()
    assert np.median((high - low) % 1) < 0.25
    assert model.reliability_ == pytest.approx(
        kendall_score(ring(120)[1], order=model.order_, cyclic=True), abs=0.25
    )


@given(st.integers(3, 40), st.integers(0, 99))
def test_agreement_is_the_mean_kendall_tau(n, seed):
    rng = np.random.default_rng(seed)
    order, spread = rng.permutation(n), np.array([rng.permutation(even_times(n)) for _ in range(3)])
    moved = trust.deviations(SequenceOrder(order, np.zeros(n), spread), LINE)
    expected = np.mean([abs(kendalltau(np.argsort(order), other)[0]) for other in spread])
    assert trust.agreement(order, moved, LINE) == pytest.approx(expected)


@given(st.integers(3, 40), st.integers(0, 39), st.booleans())
def test_a_loop_turned_or_cut_elsewhere_moves_no_row(n, shift, backwards):
    others = np.roll(even_times(n), shift)[:: -1 if backwards else 1]
    np.testing.assert_allclose(LOOP.moved(even_times(n), others), 0, atol=1e-5)

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats

from skgmn import GenerativeMarkovOrderer
from skgmn._common.settings import Settings
from skgmn._common.topology import LINE, even_times, quantiles
from skgmn._data.hints import check_hints
from skgmn._ordering.methods.curve.fitting import Curve, fit_curve
from skgmn._ordering.methods.curve.hints import mend
from skgmn._ordering.methods.curve.model import (
    NOISE_SHARES,
    REACHES,
    em_round,
    log_window,
    series_evidence,
    smooth_basis,
)
from skgmn._ordering.methods.curve.tuning import TUNING, CurveTuning
from skgmn._ordering.methods.snapshots import holds_abundances
from skgmn._persist import state
from skgmn.metrics import kendall_score


def canonical(X):
    X = X - X.min(axis=0)
    return (X[:, X.any(axis=0)] / X.max()).astype(np.float32)


def fit(X, *, cyclic=False, n_components=None, max_iter=None, tol=None, tuning=TUNING, **hints):
    settings = Settings(cyclic, "student", 1234, n_components, max_iter=max_iter, tol=tol)
    return fit_curve(X, check_hints(X.shape[0], **hints), settings, tuning=tuning)[:3]


def places(X, **options):
    return fit(X, **options)[0].project(X)


def waves(times, n_columns=12, cyclic=False, fastest=9):
    rng = np.random.default_rng(1)
    speeds = 2 * np.pi * rng.integers(1, 3, n_columns) if cyclic else rng.uniform(1, fastest, n_columns)
    return np.sin(times[:, None] * speeds + rng.uniform(0, 7, n_columns))


def snapshots_of_waves(n, noise=0.25, seed=0, **options):
    rng = np.random.default_rng(seed)
    times = rng.random(n)
    clean = waves(times, **options)
    return clean + noise * rng.normal(size=clean.shape), times


def unimodal(seed, counts, width=0.1):
    rng = np.random.default_rng(seed)
    times = rng.random(80)
    response = np.exp(-0.5 * ((times[:, None] - rng.random(80)) / rng.uniform(0.5, 1.5, 80) / width) ** 2)
    X = (
        rng.poisson(6 * response * rng.lognormal(0, 0.3, (80, 1)))
        if counts
        else rng.binomial(1, 0.7 * response)
    )
    return canonical(X), times


@pytest.mark.parametrize("cyclic", [False, True])
@pytest.mark.parametrize("n", [30, 200])
def test_snapshots_come_back_in_order(n, cyclic):
    taus = []
    for seed in range(7 if n < 100 else 1):  # among few rows, about one draw in twenty is folded
        X, times = snapshots_of_waves(n, seed=seed, cyclic=cyclic)
        curve, history, converged = fit(X := canonical(X), cyclic=cyclic)
        found = curve.project(X)
        taus.append(kendall_score(times, position=found, cyclic=cyclic))
    assert np.median(taus) > 0.92
    assert converged
    assert history[-1] >= history[0]
    assert len(np.unique(found)) == n
    assert not cyclic or 0 <= found.min() <= found.max() < 1


def test_a_nuisance_larger_than_the_signal_is_ignored():
    X, times = snapshots_of_waves(300, noise=0.2, n_columns=30)
    rng = np.random.default_rng(2)
    X = canonical(X + np.outer(rng.normal(size=300), rng.normal(size=30)))
    first_component = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)[0][:, 0]
    assert kendall_score(times, position=first_component) < 0.3
    assert kendall_score(times, position=places(X)) > 0.93


def test_a_noisy_spiral_is_unwound():
    rng = np.random.default_rng(0)
    times = rng.random(400)
    spiral = (0.5 + 1.5 * times[:, None]) * np.c_[np.cos(9 * times), np.sin(9 * times)]
    assert kendall_score(times, position=places(canonical(spiral + rng.normal(0, 0.07, (400, 2))))) > 0.95


def test_a_short_course_of_two_damped_cycles_is_not_folded():
    rng, times = np.random.default_rng(0), np.linspace(0, 1, 20)
    cycles = np.exp(-times[:, None] / 2) * np.sin(12 * times[:, None] + rng.uniform(0, 7, 200))
    X = cycles + 0.7 * waves(times, 200, fastest=3) + rng.normal(0, 0.2, cycles.shape)
    assert kendall_score(times, position=places(canonical(X[::-1]))) > 0.95


@pytest.mark.parametrize("counts", [False, True])
def test_unimodal_tables_are_ordered_as_well_as_by_correspondence_analysis(counts):
    leads = []
    for seed in range(4):
        X, times = unimodal(seed, counts)
        rows, columns = np.sqrt(X.sum(axis=1)), np.sqrt(X.sum(axis=0))
        axis = np.linalg.svd(X / np.outer(rows, columns))[0][:, 1] / rows
        leads.append(kendall_score(times, position=places(X)) - kendall_score(times, position=axis))
    assert np.mean(leads) >= 0


def test_abundances_are_told_from_measurements():
    assert holds_abundances(unimodal(0, counts=False)[0])
    assert holds_abundances(wide := unimodal(0, counts=True, width=0.3)[0])
    assert not holds_abundances(np.log1p(10 * wide))
    assert not holds_abundances(canonical(snapshots_of_waves(50)[0]))


@pytest.mark.parametrize("kind", ["counts", "measurements", "signed"])
def test_sparse_and_dense_tables_give_one_order(kind):
    X, times = unimodal(0, counts=True) if kind != "measurements" else snapshots_of_waves(80)
    X = canonical(X) * (np.resize([1, -1], X.shape[1]).astype(np.float32) if kind == "signed" else 1)
    found = places(sparse.csr_array(X))
    assert kendall_score(places(X), position=found) > 0.98
    assert kendall_score(times, position=found) > 0.9


@pytest.mark.parametrize("size", [30.0, -1e4])
def test_one_wild_row_does_no_harm(size):
    X, times = snapshots_of_waves(60)
    wild = size * np.random.default_rng(3).random((1, X.shape[1]))
    assert kendall_score(times, position=places(canonical(np.r_[X, wild]))[:-1]) > 0.92


def test_a_sample_of_many_rows_does_as_well_as_the_true_curve():
    tuning = CurveTuning(voting_rows=300, fitted_rows=2000)
    X, times = snapshots_of_waves(5000, noise=0.6, n_columns=30, fastest=20)
    truth = waves(np.linspace(0, 1, 500), 30, fastest=20)
    best = kendall_score(times, position=(X @ truth.T - (truth**2).sum(axis=1) / 2).argmax(axis=1))
    assert kendall_score(times, position=places(canonical(X), tuning=tuning)) > best - 0.01


@given(st.integers(4, 9), st.integers(1, 12), st.sampled_from([2, 3, 100]), st.booleans(), st.integers(0, 99))
def test_any_small_table_gets_finite_places(n, width, levels, cyclic, seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(levels, size=(n, width))
    X[:4, 0] = range(4)
    X = canonical(np.unique(X, axis=0))
    times = np.where(rng.random(len(X)) < 0.5, rng.integers(3, size=len(X)), np.nan)
    hints = [{}, {"times": times}, {"start": np.arange(len(X)) == 1, "end": np.arange(len(X)) == 2}][seed % 3]
    curve, history, converged = fit(X, cyclic=cyclic, **hints)
    found = curve.project(np.r_[X, 1e6 * rng.normal(size=X.shape), 0 * X].astype(np.float32))
    assert np.isfinite(found).all()
    assert np.isfinite(history).all()
    assert converged
    assert not cyclic or 0 <= found.min() <= found.max() < 1


@pytest.mark.parametrize("cyclic", [False, True])
def test_one_column_comes_out_sorted(cyclic):
    column = np.random.default_rng(0).random(20)
    assert kendall_score(column, position=places(canonical(column[:, None]), cyclic=cyclic)) == 1


def test_projection_follows_a_polyline_and_goes_on_past_its_ends():
    corners = 100 * np.array([[0.0, 0], [1, 0], [1, 2]])
    curve = Curve(None, np.eye(2), np.zeros(2), corners, False)
    found = curve.project(np.array([[-9.0, 0], [-2, 0], [50, 7], [93, 50], [100, 203], [100, 240]]))
    assert found[2:4] == pytest.approx([0.25, 0.625])
    assert (np.diff(found) > 0).all()


@pytest.mark.parametrize("counts", [False, True])
def test_a_place_depends_on_its_row_alone_and_survives_storage(counts):
    X = unimodal(0, counts=True)[0] if counts else canonical(snapshots_of_waves(50)[0])
    curve = fit(X)[0]
    restored = state.rebuild(state.flatten(curve))
    assert np.concatenate([restored.project(row[None]) for row in X]) == pytest.approx(curve.project(X))


def test_max_iter_and_n_components_are_obeyed():
    X = canonical(snapshots_of_waves(50)[0])
    curve, history, converged = fit(X, max_iter=2, tol=0, n_components=3)
    assert (len(history), converged, curve.nodes.shape[1]) == (2, False, 3)


def closed_up():
    """A line whose ends meet, so that the rows alone cannot say where it begins."""
    X, times = snapshots_of_waves(150, cyclic=True)
    return canonical(X), times


def test_known_times_say_where_a_closed_curve_begins():
    X, times = closed_up()
    known = np.arange(len(X)) % 10 == 0
    truths, untold = [(times + cut) % 1 for cut in (0, 0.25, 0.5, 0.75)], places(X)
    model = GenerativeMarkovOrderer(method="curve", hidden_layer_sizes=2, random_state=0)
    told = [
        kendall_score(t, order=model.fit(X, times=np.where(known, t, np.nan)).order_, signed=True)
        for t in truths
    ]
    assert np.mean(told) > 0.7
    assert np.mean([kendall_score(t, position=untold) for t in truths]) < 0.55


def test_a_marked_start_roots_a_tree():
    rng = np.random.default_rng(0)
    times, side = rng.random(300), rng.choice([-1, 1], 300)
    trunk, late = np.minimum(times, 0.3), np.maximum(times - 0.3, 0)
    X = np.c_[trunk, late * (side > 0), late * (side < 0)] @ rng.normal(size=(3, 20))
    X = canonical(X + rng.normal(0, 0.1, X.shape))
    assert kendall_score(times, position=places(X, start=times == times.min()), signed=True) > 0.8


@given(
    st.lists(st.tuples(st.integers(0, 2), st.integers(-1, 4)), min_size=4, max_size=20), st.integers(0, 99)
)
def test_mending_puts_known_times_in_order_within_each_sequence(rows, seed):
    labels, times = np.array(rows).T
    before = quantiles(np.random.default_rng(seed).random(len(rows)))
    hints = check_hints(len(rows), sequences=labels, times=np.where(times < 0, np.nan, times))
    after = mend(before, hints, LINE)
    assert np.sort(after) == pytest.approx(np.sort(before))
    assert (after == before)[times < 0].all()
    earlier = (labels[:, None] == labels) & (times[:, None] >= 0) & (times[:, None] < times)
    assert (after[:, None] < after)[earlier].all()


def test_a_batch_of_curves_is_fitted_like_each_alone():
    X, times = snapshots_of_waves(60)
    left, lengths, _ = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    members = np.exp(log_window(quantiles(np.array([times, X[:, 0]])), 0.04, 32, LINE))
    basis = smooth_basis(32, 10, LINE)
    together = em_round(left * lengths, members, basis)
    for i in range(2):
        alone = em_round(left * lengths, members[[i]], basis)
        assert alone.members[0] == pytest.approx(together.members[i])
        assert alone.gain[0] == pytest.approx(together.gain[i])
    assert together.gain[0] > together.gain[1]


def test_series_evidence_differs_between_orders_as_scipys_matrix_normal_does():
    rng, n = np.random.default_rng(0), 6
    scores = waves(even_times(n), 3) + 0.1 * rng.normal(size=(n, 3))
    orders = np.array([np.arange(n), rng.permutation(n)])

    def slow(series):
        likelihoods = []
        for reach in REACHES:
            r = np.sqrt(5) * np.abs(even_times(n)[:, None] - even_times(n)) / reach
            for share in NOISE_SHARES:
                smooth = (1 + r + r**2 / 3) * np.exp(-r) + share * np.eye(n)
                difference = np.diff(np.eye(n), axis=0)  # removes the unknown mean
                rows, steps = difference @ smooth @ difference.T, difference @ series
                columns = steps.T @ np.linalg.solve(rows, steps) / (n - 1)
                likelihoods.append(stats.matrix_normal(rowcov=rows, colcov=columns).logpdf(steps))
        return max(likelihoods) / n / np.sqrt(3)

    expected = np.diff([slow(scores[order]) for order in orders])
    assert np.diff(series_evidence(scores, orders, LINE)) == pytest.approx(expected, rel=0.01)
    assert expected < 0


@pytest.mark.parametrize(
    ("name", "least"),
    [
        ("bulk_celegans_embryo", 0.93),
        ("bulk_liver_circadian", 0.85),
        ("arch_munsingen", 0.8),
        ("sc_yan2013", 0.83),
    ],
)
def test_real_snapshots(data_folder, name, least):
    with np.load(data_folder / "order" / f"{name}.npz") as file:
        X, times, cyclic = file["X"], file["t"], bool(file["cyclic"])
    X, rows = np.unique(canonical(X), axis=0, return_index=True)
    assert kendall_score(times[rows], position=places(X, cyclic=cyclic), cyclic=cyclic) > least

"""Every hint works with every method and wrapper, or is refused, as the method declares."""

import itertools

import numpy as np
import pytest
from scipy.stats import kendalltau
from sklearn.model_selection import GridSearchCV, GroupKFold

from shapes import fork, helix, snapshots, strokes
from skgmn import GenerativeMarkovOrderer
from skgmn._data.hints import check_hints
from skgmn._ordering.meta import chunked
from skgmn._ordering.meta.methods import METHODS
from skgmn._ordering.methods.method import COMMON_HINTS, FEATURES
from skgmn.metrics import kendall_score, kendall_scorer

pytestmark = pytest.mark.usefixtures("brief_training")

N = 40
T = np.random.default_rng(0).permutation(N)
ARC = np.c_[-np.cos(T / 12), np.sin(T / 12), T / 30] + np.random.default_rng(1).normal(0, 0.01, (N, 3))
"""Left to itself, this runs with ``T``. So each hint asks for the opposite, or for something else."""


def runs_backwards(order):
    return kendalltau(T[order], np.arange(len(order)))[0] < 0


def keeps_times(order):
    return (np.diff(T[order][T[order] % 5 == 0]) < 0).all()


def keeps_groups(order):
    return all((np.diff(T[order][T[order] % 10 == last]) < 0).all() for last in (0, 5))


HINTS = {
    "sequences": ({"sequences": T % 2}, lambda order: (np.diff(T[order] % 2) >= 0).all()),
    "times": ({"times": np.where(T % 5, np.nan, -T)}, keeps_times),
    "rough times": ({"times": -(T // 10)}, runs_backwards),
    "ranges": (
        {"times": np.c_[np.where(T % 5, np.nan, -T - 2), np.where(T % 5, np.nan, 2 - T)]},
        keeps_times,
    ),
    "time_groups": (
        {"times": np.where(T % 5, np.nan, 100 * (T % 2) - T), "time_groups": T % 2},
        keeps_groups,
    ),
    "start": ({"start": T == N - 1}, lambda order: T[order[0]] == N - 1),
    "end": ({"end": T == 0}, lambda order: T[order[-1]] == 0),
    "tips": ({"tips": np.where(T == 0, "last", None), "start": T == N - 1}, runs_backwards),
}
"""What to pass for each hint, and whether an order of `ARC` honours it."""

OPTIONS = {"cyclic", "n_sequences", "gaps", "metric", "student"}


def orderer(method="auto", **parameters):
    return GenerativeMarkovOrderer(method=method, hidden_layer_sizes=2, random_state=0, **parameters)


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr("skgmn._transition.fitting.FEWEST_EXAMPLES", np.inf)
    monkeypatch.setattr(chunked, "SAMPLE_ROWS", 30)
    monkeypatch.setattr(chunked, "FEWEST_ROWS", 30)


def test_every_feature_is_a_hint_that_is_tried_here_or_an_option():
    assert FEATURES.keys() == HINTS.keys() | OPTIONS | {"batches"}
    assert HINTS.keys() >= COMMON_HINTS
    for name, (given, _) in HINTS.items():
        assert name in check_hints(N, **given, strict_times=name != "rough times").names()


@pytest.mark.parametrize(
    ("method", "wrapper", "hint"), list(itertools.product(METHODS, ("alone", "mixture", "chunks"), HINTS))
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_hint_is_honoured_or_refused(method, wrapper, hint):
    declared = METHODS[method]
    given, honoured = HINTS[hint]
    given = given | {name: HINTS[name][0][name] for name in declared.needs}
    model = orderer(method, strict_times=hint != "rough times", max_iter=3)
    X = ARC
    asked = {hint, *declared.needs}
    if wrapper == "chunks":
        X = pytest.importorskip("dask.array").from_array(X, chunks=15)
    if wrapper == "mixture":
        X = np.r_[X, X[:20] + 50]
        given = {name: np.concatenate([value, value[:20]]) for name, value in given.items()}
        asked.add("n_sequences")
        model.set_params(n_sequences=2)
    if not declared.accepts(frozenset(asked)) or ("n_sequences" in asked and hint in ("sequences", "tips")):
        with pytest.raises(ValueError, match=r"cannot be combined|already gives"):
            model.fit(X, **given)
        return
    for order in (model.fit(X, **given).order_, model.transform(X, **given)):
        assert honoured(order[order < N])
        if hint == "time_groups" and method != "paper":  # which, untrained, scatters the rows without times
            assert runs_backwards(order[order < N])


@pytest.mark.parametrize("wrapper", ["alone", "mixture", "chunks"])
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning", "ignore:Column 1")
def test_batches_are_honoured_or_refused(method, wrapper):
    """They change the rows and constrain no order, so they need rows of their own."""
    X = np.r_[ARC, ARC + 50 * np.eye(3)[1]] if wrapper == "mixture" else ARC
    t = np.resize(T, len(X))
    X = X + np.outer(t % 2, [0.5, -1, 2])
    given = {"batches": t % 2} | dict.fromkeys(METHODS[method].needs, t == 0)
    model = orderer(method, n_sequences=1 + (wrapper == "mixture"), max_iter=3)
    if wrapper == "chunks":
        X = pytest.importorskip("dask.array").from_array(X, chunks=15)
    if not METHODS[method].accepts(frozenset(given.keys() | ({"n_sequences"} if len(t) > N else set()))):
        with pytest.raises(ValueError, match="cannot be combined"):
            model.fit(X, **given)
        return
    for order in (model.fit(X, **given).order_, model.transform(X, **given)):
        assert kendall_score(T, order=order[order < N]) > 0.9


def test_the_hints_above_ask_for_what_would_not_happen_anyway():
    model = orderer().fit(ARC)
    assert not any(honoured(model.order_) for _, honoured in HINTS.values())


def test_finding_one_sequence_leaves_room_for_a_tree():
    X, t, _ = fork(240)
    assert orderer(n_sequences="auto").fit(X, start=t < 0.1).method_ == "tree"


def test_a_fork_within_a_mixture_is_warned_of():
    X, t, _ = fork(240)
    with pytest.warns(UserWarning, match="seem to branch.*n_sequences") as caught:
        model = orderer(n_sequences=2).fit(np.r_[X, X[:60] + 30], start=np.r_[t < 0.1, np.zeros(60, bool)])
    assert model.method_ == "curve"
    assert caught[0].filename == __file__


def test_rough_dates_rejoin_the_stretches_of_the_papers_method():
    t = np.arange(60)
    X = np.c_[t % 20, np.array([0, 60, 30])[t // 20]] / 60  # the last stretch lies between the others
    dates = t + np.random.default_rng(0).normal(0, 3, 60)
    model = orderer("paper", strict_times=False, distribution="gaussian").fit(X, times=dates)
    assert kendall_score(t, order=model.order_, signed=True) > 0.85


def test_rough_dates_count_in_chunks(monkeypatch):
    monkeypatch.setattr(chunked, "SAMPLE_ROWS", 300)
    X, t = snapshots(900, noise=2.0)
    days = np.floor(5 * np.random.default_rng(1).normal(t, 0.05))
    chunks = pytest.importorskip("dask.array").from_array(X, chunks=300)
    dated = orderer("curve", strict_times=False).fit(chunks, times=days)
    plain = orderer("curve").fit(chunks)
    assert kendall_score(t, order=dated.order_) > kendall_score(t, order=plain.order_) + 0.1


def test_one_clip_stays_whole_under_a_fitted_mixture():
    X, t = helix(60)
    model = orderer(n_sequences=2).fit(np.r_[X, 2 * X[t < 50] + 20])
    assert kendall_score(t, order=model.transform(X + 0.001)) == 1


def test_small_sequences_leave_the_choice_to_a_large_one():
    X, t = snapshots(220, noise=0.4)
    model = orderer().fit(X, sequences=np.repeat(range(3), [200, 10, 10]))
    assert kendall_score(t[:200], position=model.position_[:200]) > 0.8


def test_a_scorer_that_gets_no_sequences_warns():
    X, t, sequences = strokes(4)
    search = GridSearchCV(
        orderer(), {"method": ["path"]}, scoring=kendall_scorer, cv=GroupKFold(2), refit=False
    )
    with pytest.warns(UserWarning, match="enable_metadata_routing"):
        search.fit(X, t, groups=sequences, sequences=sequences)

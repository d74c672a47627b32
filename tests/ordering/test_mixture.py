import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score, pairwise_distances
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skgmn
from shapes import helix, ring, snapshots, strokes
from skgmn import GenerativeMarkovOrderer, datasets
from skgmn._ordering.meta import separation
from skgmn._ordering.meta.separation import separate
from skgmn.metrics import kendall_score

pytestmark = pytest.mark.usefixtures("brief_training")


def orderer(**parameters):
    return GenerativeMarkovOrderer(**{"n_sequences": "auto", "random_state": 0} | parameters)


def mix(*parts, strays=()):
    """Shuffled rows, their times and their labels, from pairs of rows and times."""
    labels = np.concatenate([np.full(len(t), i) for i, (_, t) in enumerate(parts)] + [[-1] * len(strays)])
    X = np.concatenate([rows for rows, _ in parts] + [[stray] for stray in strays])
    times = np.concatenate([t for _, t in parts] + [[0] * len(strays)])
    rows = np.random.default_rng(0).permutation(len(X))
    return X[rows], times[rows], labels[rows].astype(int)


def helices(**options):
    (a, s), (b, t) = helix(40, noise=0.01), helix(25, seed=1, noise=0.01)
    return mix((a, s), (b[:, ::-1] + 12, t), **options)


def table(X):
    return X.reshape(len(X), -1).astype(np.float32)


@pytest.fixture(scope="module")
def clips():
    return datasets.load_cockatoo().images[:, :44:2, :64:2], datasets.load_mri().images[:, :44:2, :64:2]


@pytest.fixture(scope="module")
def mixed():
    X, t, labels = helices(strays=[[60, 0, 0], [0, -70, 0]])
    return X, t, labels, orderer().fit(X)


def test_clips_are_parted_and_ordered_and_strays_come_last(clips):
    bird, head = clips
    noise = np.random.default_rng(0).random((2, *bird.shape[1:]))
    X, t, labels = mix((bird[:50], np.arange(50)), (head[40:70], np.arange(30)), strays=noise)
    model = orderer().fit(X)
    np.testing.assert_array_equal(model.labels_, labels)
    assert model.labels_[model.order_].tolist() == [0] * 50 + [1] * 30 + [-1] * 2
    assert kendall_score(t, position=model.position_, sequences=labels) == pytest.approx(1)
    assert model.confidence_[[49, 79, 80, 81]].tolist() == [0] * 4
    assert model.position_interval_[labels < 0].tolist() == [[0, 1]] * 2
    assert model.reliability_ > 0.8


def test_two_stretches_of_a_scene_are_parted_and_one_stays_whole(clips):
    bird = table(clips[0])
    assert separate(np.r_[bird[:80], bird[-60:]], None, 0).tolist() == [0] * 80 + [1] * 60
    frozen = bird[30] + np.random.default_rng(0).normal(0, 1e-4, (20, bird.shape[1]))
    for X in (bird[:100], np.r_[bird[:100], frozen], clips[1], snapshots()[0], helix()[0], np.eye(3)):
        assert not separate(table(X), None, 0).any()


@pytest.mark.parametrize(("approaches", "n_parts"), [(True, 1), (False, 2)])
def test_a_fast_part_joins_a_slow_one_only_if_it_comes_towards_it(approaches, n_parts):
    slow = np.outer(np.linspace(-1, 0, 30), np.eye(21)[0])
    fast = np.outer(np.arange(1, 21), np.eye(21)[1]) if approaches else np.eye(21)[1:]
    parts = separation._without_slight_gaps(np.r_[slow, fast], [np.arange(30), np.arange(30, 50)])
    assert len(parts) == n_parts


def test_one_sequence_is_fitted_as_without_the_search():
    X = helix(30, noise=0.02)[0]
    alone = orderer(n_sequences=1).fit(X)
    np.testing.assert_array_equal(orderer().fit(X).order_, alone.order_)
    assert alone.labels_.tolist() == [0] * 30


def test_labels_count_the_hinted_sequences():
    X, _, sequences = strokes(2, n=6)
    model = orderer(n_sequences=1, hidden_layer_sizes=2).fit(X, sequences=np.array(["z", "a"])[sequences])
    np.testing.assert_array_equal(model.labels_, 1 - sequences)


@pytest.mark.parametrize("count", [2, 3, 4, 30])
def test_a_given_number_is_met_without_strays(count):
    X, _, labels = helices()
    X, labels = np.r_[X, X[labels == 1][:, ::-1] + 90, [[0, 9, 0]]], np.r_[labels, [2] * 25, 0]
    found = separate(table(X), count, 0)
    assert np.unique(found).tolist() == list(range(count))
    assert len(set(zip(found, labels, strict=True))) == max(count, 3)
    assert count != 2 or len(set(found[labels < 2])) == 1


def test_many_rows_are_parted_by_exemplars(monkeypatch):
    monkeypatch.setattr(separation, "EXEMPLARS", 60)
    fast, slow = helix(300)[0], ring(100)[0] / 500 + 9
    X, labels = table(np.r_[fast, slow, slow + 0.1]), np.repeat([0, 1, 2], [300, 100, 100])
    assert adjusted_rand_score(labels, separate(sparse.csr_array(X), None, 0)) == 1
    assert adjusted_rand_score(labels > 0, separate(X, 2, 0)) == 1


def test_a_links_cost_counts_the_cheapest_pair_across_it():
    costs = np.random.default_rng(0).normal(size=(9, 9))
    expected = [0.75 * costs[i - 1, i] + 0.25 * costs[:i, i:].min() for i in range(1, 9)]
    np.testing.assert_allclose(separation._link_costs(costs), expected)


def test_a_spoilt_frame_does_not_cut_its_clip_and_a_heap_of_strays_is_no_clip(clips):
    rng, bird = np.random.default_rng(0), table(clips[0][:60])
    bird[30] += rng.normal(0, 1, bird.shape[1])
    labels = separate(np.r_[bird, rng.random((8, bird.shape[1])), table(clips[1][50:70])], None, 0)
    assert labels.tolist() == [0] * 30 + [-1] + [0] * 29 + [-1] * 8 + [1] * 20


def test_transform_and_score_part_a_batch_afresh(mixed):
    X, t, labels, model = mixed
    np.testing.assert_array_equal(model.transform(X), model.order_)
    assert model.score(X) == pytest.approx(model.log_likelihood_ / (39 + 24))
    kept = labels >= 0
    order = np.argsort(np.argsort(model.order_)[kept])
    assert model.log_likelihood(X[kept], order, sequences=labels[kept]) == pytest.approx(
        model.log_likelihood_
    )
    short = X[labels == 1] + 0.003
    assert kendall_score(t[labels == 1], order=model.transform(short)) == pytest.approx(1)


def test_each_row_follows_its_own_sequences_chain(mixed):
    X, _, _, model = mixed
    for label in (0, 1):
        rows = X[model.order_][model.labels_[model.order_] == label]
        assert np.linalg.norm(model.sample(rows[:2], 1, random_state=0) - rows[2]) < 1.5
        assert model.walk(rows, 0, 3).tolist() == [1, 2, 3]
    both = model.transition_log_proba(X[:10], X[:4])
    np.testing.assert_allclose(both, np.vstack([model.transition_log_proba(x[None], X[:4]) for x in X[:10]]))


def test_shuffling_and_saving_change_nothing(mixed, tmp_path):
    X, _, labels, model = mixed
    np.testing.assert_array_equal(X[::-1][orderer(n_jobs=2).fit(X[::-1]).order_], X[model.order_])
    skgmn.save(model, tmp_path / "model.skgmn")
    loaded = skgmn.load(tmp_path / "model.skgmn").set_params(output="position")
    np.testing.assert_array_equal(loaded.labels_, labels)
    np.testing.assert_allclose(loaded.transform(X)[labels >= 0, 0], model.position_[labels >= 0], atol=1e-6)


def test_hints_hold_within_each_sequence():
    """In one sequence, the later clip's start would contradict the earlier clip's times."""
    X, t, labels = helices()
    times = np.where(t % 4 == 0, 1000 * labels - t, np.nan)
    start = (labels == 1) & (t == 24)
    model = make_pipeline(StandardScaler(), orderer(n_sequences=2))
    model.fit(X, generativemarkovorderer__times=times, generativemarkovorderer__start=start)
    assert kendall_score(-t, order=model[-1].order_, sequences=labels, signed=True) == pytest.approx(1)
    np.testing.assert_allclose(model[-1].predict_times(model[0].transform(X)), 1000 * labels - t, atol=1)


def test_likelihoods_of_rows_with_gaps_are_those_of_their_own_sequence(mixed):
    X, _, labels, model = mixed
    origins, target = X[labels >= 0][:6], X[labels == 1][:1] * [1, np.nan, 1]
    each = [model.transition_log_proba(x[None], target)[0] for x in origins]
    np.testing.assert_allclose(model.transition_log_proba(origins, target), each)
    assert labels[labels >= 0][np.argmax(each)] == 1


def test_loops_distances_and_grid_search():
    X, t, labels = mix(ring(24), (ring(16)[0] + 20, ring(16)[1]))
    model = orderer(cyclic=True, metric="precomputed").fit(pairwise_distances(X))
    assert kendall_score(t, order=model.order_, sequences=labels, cyclic=True) == pytest.approx(1)
    split = [(np.arange(65), np.arange(65))]
    search = GridSearchCV(orderer(), {"n_sequences": [1, 2]}, cv=split, refit=False).fit(helices()[0])
    assert search.best_params_ == {"n_sequences": 2}


@pytest.mark.parametrize(
    ("parameters", "hints", "message"),
    [
        ({}, {"sequences": [0, 0, 1]}, "n_sequences='auto'.*sequences hint"),
        ({"n_sequences": 4}, {}, "exceeds the 3 distinct rows"),
        ({"method": "tree"}, {}, "method='tree' cannot be combined with n_sequences"),
        ({"n_sequences": 0}, {}, "n_sequences"),
    ],
)
def test_nonsense_is_refused_by_name(parameters, hints, message):
    with pytest.raises(ValueError, match=message):
        orderer(**parameters).fit(np.eye(3), **hints)


@pytest.mark.parametrize(("count", "labels"), [("auto", [0, 0, 0, 0]), (3, [0, 1, 1, 2])])
def test_few_rows(count, labels):
    X = np.array([[0.0], [1], [1], [5]])
    model = orderer(n_sequences=count).fit(X)
    assert adjusted_rand_score(model.labels_, labels) == 1
    assert np.isfinite(model.score(X))

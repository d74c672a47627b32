import numpy as np
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier

from skgmn.datasets import few_shot_episodes

Y = np.random.default_rng(0).permutation(np.repeat(list("abcdef"), [9, 9, 9, 12, 30, 2]))


def test_each_episode_has_its_ways_shots_and_queries():
    episodes = few_shot_episodes(Y, n_way=3, n_shot=2, n_query=4, n_episodes=50, random_state=0)
    assert len(episodes) == 50
    for support, query in episodes:
        assert len(set(support) | set(query)) == 18
        assert sorted(Y[query]) == sorted(2 * list(Y[support]))
        assert np.unique(Y[support], return_counts=True)[1].tolist() == [2, 2, 2]


def test_classes_are_equally_likely_unless_too_small():
    episodes = few_shot_episodes(Y, n_way=2, n_query=2, n_episodes=1000, random_state=0)
    classes, counts = np.unique([Y[support] for support, _ in episodes], return_counts=True)
    assert classes.tolist() == list("abcde")
    np.testing.assert_allclose(counts, 400, rtol=0.15)


def test_the_seed_fixes_the_episodes():
    first, again, other = (
        np.array([query for _, query in few_shot_episodes(Y, n_query=3, random_state=seed)])
        for seed in (0, 0, 1)
    )
    assert (first == again).all()
    assert (first != other).any()


def test_episodes_serve_as_folds():
    X = np.unique(Y, return_inverse=True)[1][:, None]
    episodes = few_shot_episodes(Y, n_query=3, n_episodes=4)
    assert cross_val_score(KNeighborsClassifier(1), X, Y, cv=episodes).tolist() == [1] * 4


@pytest.mark.parametrize(
    ("params", "message"),
    [({"n_query": 9}, "y has 2. Lower"), ({"n_shot": 0}, "n_shot"), ({"n_way": 2.0}, "n_way")],
)
def test_impossible_episodes_are_refused(params, message):
    with pytest.raises((ValueError, TypeError), match=message):
        few_shot_episodes(Y, **params)

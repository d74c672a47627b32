"""Few-shot episodes."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from skgmn._data.labels import encode_labels, rows_by_class
from skgmn._data.validation import draw_seed


def few_shot_episodes(
    y: Any,
    *,
    n_way: int = 5,
    n_shot: int = 1,
    n_query: int = 15,
    n_episodes: int = 100,
    random_state: Any = None,
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Draw few-shot tasks: a few classes, a few labelled rows of each, and other rows to classify.

    Parameters
    ----------
    y : array-like of shape (n_rows,)
        Each row's class. Classes with fewer than ``n_shot + n_query`` rows are never drawn.
    n_way : int, default=5
        Classes in an episode.
    n_shot : int, default=1
        Support rows of each class.
    n_query : int, default=15
        Query rows of each class.
    n_episodes : int, default=100
    random_state : int, RandomState, Generator or None, default=None

    Returns
    -------
    list of (support, query) pairs
        Row numbers, of shapes (n_way * n_shot,) and (n_way * n_query,). The queries are shuffled.
        The list serves as ``cv=`` in scikit-learn.

    Examples
    --------
    >>> from skgmn.datasets import few_shot_episodes
    >>> [(support, query)] = few_shot_episodes(list("aaabbbccc"), n_way=2, n_query=2, n_episodes=1)
    >>> len(support), len(query)
    (2, 4)
    """
    for name, value in {
        "n_way": n_way,
        "n_shot": n_shot,
        "n_query": n_query,
        "n_episodes": n_episodes,
    }.items():
        check_scalar(value, name, Integral, min_val=1)
    groups = [rows for rows in rows_by_class(encode_labels(y)[1]) if len(rows) >= n_shot + n_query]
    if len(groups) < n_way:
        raise ValueError(
            f"n_way={n_way} needs that many classes with n_shot + n_query = {n_shot + n_query} rows, and y "
            f"has {len(groups)}. Lower n_way, n_shot or n_query, which counts the queries of each class."
        )
    rng = np.random.default_rng(draw_seed(random_state))
    episodes = []
    for _ in range(n_episodes):
        classes = rng.choice(len(groups), n_way, replace=False)
        rows = np.array([rng.choice(groups[which], n_shot + n_query, replace=False) for which in classes])
        episodes.append((rows[:, :n_shot].flatten(), rng.permutation(rows[:, n_shot:].ravel())))
    return episodes

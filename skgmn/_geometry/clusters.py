"""Clusters of points."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning


def k_means(
    points: np.ndarray, n_clusters: int, n_rounds: int, rng: np.random.Generator, spread_out: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The centres, and each point's number among them, after some rounds from randomly drawn points.

    Those follow the points' density, or are ``spread_out``, so that a rare kind of point gets a centre too.
    """
    from sklearn.cluster import KMeans, kmeans_plusplus  # a path does not wait for this import

    if spread_out:
        drawn = kmeans_plusplus(points, n_clusters, random_state=rng.integers(2**31))[1]
    else:
        drawn = rng.choice(len(points), n_clusters, replace=False)
    seeds = np.unique(points[drawn], axis=0)
    model = KMeans(len(seeds), init=seeds, n_init=1, max_iter=n_rounds, tol=0, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # of an empty cluster
        used, labels = np.unique(model.fit_predict(points), return_inverse=True)
    return model.cluster_centers_[used], labels

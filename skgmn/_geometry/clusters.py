"""Clusters of points."""

import numpy as np
from sklearn.cluster import KMeans


def k_means(
    points: np.ndarray, n_clusters: int, n_rounds: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The centres, and each point's number among them, after some rounds from randomly drawn points."""
    seeds = np.unique(points[rng.choice(len(points), n_clusters, replace=False)], axis=0)
    model = KMeans(len(seeds), init=seeds, n_init=1, max_iter=n_rounds, tol=0, random_state=0).fit(points)
    return model.cluster_centers_, model.labels_

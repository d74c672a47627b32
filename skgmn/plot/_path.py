"""An order as a line through its rows."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from skgmn._analysis.annotations import Annotations, is_anndata
from skgmn._data.hints import check_hints
from skgmn._data.validation import check_rows
from skgmn._geometry.components import fit_components
from skgmn.plot._canvas import check_given, check_order, new_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.collections import LineCollection


def path(
    X: Any,
    order: ArrayLike | None = None,
    *,
    sequences: ArrayLike | None = None,
    cyclic: bool = False,
    lineage: Any = None,
    key: str = "skgmn",
    ax: "Axes | None" = None,
) -> "LineCollection":
    """Draw an order as a line through the rows, coloured from its beginning to its end.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n, ...), or AnnData
        Rows or frames. Two columns are drawn as they are, so you can pass an embedding of your own. More are
        projected on their two leading principal components. One is drawn against its place in the order.
        An AnnData is drawn in its ``X_umap``, or else its ``X_pca``, or else by its genes.
    order : array-like of int
        Row numbers, such as ``order_`` or the result of ``walk``. An AnnData has its own.
    sequences : array-like of shape (n,), default=None
        A label for each row of ``X``. Each sequence gets a line of its own.
    cyclic : bool, default=False
        Whether to join each sequence's last row to its first.
    lineage, key : optional
        For an AnnData, as in `skgmn.trends`.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. By default, in a new figure.

    Returns
    -------
    links : matplotlib.collections.LineCollection
        A segment for each link, with a value in 0..1. Pass it to ``colorbar`` for a key.

    Examples
    --------
    >>> from skgmn import plot
    >>> from skgmn.datasets import load_mri
    >>> links = plot.path(load_mri().data, range(181))
    >>> len(links.get_segments())
    180
    """
    if is_anndata(X):
        stored = Annotations(X, key)
        cells = stored.cells_of(lineage) if order is None else check_order(order, X.n_obs)
        groups = stored.labels_ if sequences is None else check_hints(X.n_obs, sequences=sequences).sequences
        embeddings = [np.asarray(X.obsm[name])[cells] for name in ("X_umap", "X_pca") if name in X.obsm]
        X = embeddings[0] if embeddings else stored.expression(cells, None)[0]
        return path(X, range(len(cells)), sequences=groups[cells], cyclic=cyclic or stored.cyclic, ax=ax)
    check_given(order, lineage)
    X = check_rows(None, X)
    n, width = X.shape
    order = check_order(order, n)
    visits = check_hints(n, sequences=sequences)[order].members()
    ax = new_axes(ax)
    from matplotlib.collections import LineCollection

    points = np.zeros((len(order), 2))
    if width > 2:
        coordinates = fit_components(X, 2, np.random.default_rng(0)).project(X)
        labels = ("principal component 1", "principal component 2")
    else:
        coordinates = X.toarray() if sparse.issparse(X) else X
        labels = ("column 0", "column 1" if width == 2 else "place in the order")
    points[:, : coordinates.shape[1]] = coordinates[order]
    segments = []
    shades = []
    for places in visits:
        if width == 1:
            points[places, 1] = np.arange(len(places))
        line = points[np.append(places, places[0]) if cyclic else places]
        segments.append(np.stack([line[:-1], line[1:]], axis=1))
        shades.append(np.linspace(0, 1, len(line) - 1))
    links = LineCollection(list(np.concatenate(segments)), array=np.concatenate(shades), clim=(0, 1))
    ax.scatter(points[:, 0], points[:, 1], s=np.clip(3000 / len(points), 0.2, 12), color="0.35", linewidths=0)
    ax.add_collection(links)
    ax.set(xlabel=labels[0], ylabel=labels[1])
    return links

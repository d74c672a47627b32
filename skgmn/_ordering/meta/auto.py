"""``method="auto"``: whichever of path, curve and tree suits the rows and supports the request."""

import numpy as np

from skgmn._common.messages import warn
from skgmn._common.settings import Run, Settings
from skgmn._data.table import Dataset
from skgmn._ordering.hints.constraints import dictated
from skgmn._ordering.meta import selection
from skgmn._ordering.methods.curve.chain import CURVE, CurveChain
from skgmn._ordering.methods.curve.fitting import fit_curve
from skgmn._ordering.methods.method import FEATURES, Method
from skgmn._ordering.methods.path.chain import PATH, PathChain, rank_each
from skgmn._ordering.methods.path.ranking import CandidateOrders, rank_orders
from skgmn._ordering.methods.tree.chain import TREE, TreeChain, forking_tree
from skgmn._ordering.result import Result


def choose(data: Dataset, settings: Settings, run: Run, features: frozenset[str] = frozenset()) -> Result:
    """Fit the method that suits ``data``, spending no more on the others than it takes to choose."""
    if not (CURVE.accepts(features) or TREE.accepts(features)):
        return PATH.fit(data, settings, run)
    paths = _best_paths(data, settings, run)
    odds = selection.pooled_odds(data.table, data.hints.sequences, paths) if paths else -np.inf
    if odds > 0 and PATH.accepts(features):
        return PathChain.fit(data, settings, run, paths)
    if TREE.needs.keys() <= features and not settings.cyclic and (tree := forking_tree(data, settings)):
        if TREE.accepts(features):
            return TreeChain.fit(data, settings, run, tree)
        _warn_of_fork(features - TREE.supports)
    curve = fit_curve(data.table, data.hints, settings, paths[0].ranked[0] if len(paths) == 1 else None)
    return CurveChain.fit(data, settings, run, curve, [path.cloud for path in paths])


def narrowed(method: Method, features: frozenset[str]) -> Method:
    """The method to fit. Named tips leave ``"auto"`` no choice."""
    if method is not AUTO or "tips" not in features:
        return method
    try:
        TREE.check(features)
    except ValueError as error:
        raise ValueError(f"tips asks for a tree, and {error}") from None
    return TREE


def _best_paths(data: Dataset, settings: Settings, run: Run) -> list[CandidateOrders]:
    """Those of each sequence. One long sequence that is snapshots wherever one looks gets none."""
    if len(data.spans) > 1 or dictated(data.hints):
        return rank_each(data, settings, run)
    if selection.patches_are_snapshots(data.table, settings):
        return []
    return [rank_orders(data.table, data.hints, settings, run, give_up=selection.surely_snapshots)]


def _warn_of_fork(obstacles: frozenset[str]) -> None:
    named = " or ".join(FEATURES[feature] for feature in sorted(obstacles))
    warn(
        f"The rows seem to branch after start, but a tree cannot be combined with {named}, so they are "
        "ordered along one line. For the tree, fit these rows by themselves, without that."
    )


AUTO = Method("auto", choose, PATH.supports | CURVE.supports | TREE.supports, snapshots=True)

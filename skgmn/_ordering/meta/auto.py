"""``method="auto"``: whichever of path, curve and tree suits the rows and supports the request."""

import numpy as np

from skgmn._common.messages import warn
from skgmn._common.settings import Run, Settings
from skgmn._data.table import Dataset
from skgmn._ordering.hints.constraints import dictated
from skgmn._ordering.meta import selection
from skgmn._ordering.methods.curve.chain import CURVE, CurveChain
from skgmn._ordering.methods.curve.fitting import CurveFit, fit_curve
from skgmn._ordering.methods.method import FEATURES, Method
from skgmn._ordering.methods.path.chain import PATH, PathChain, rank_each
from skgmn._ordering.methods.path.ranking import CandidateOrders, rank_orders
from skgmn._ordering.methods.tree.chain import TREE, TreeChain
from skgmn._ordering.methods.tree.evidence import Shape, shape_of
from skgmn._ordering.methods.tree.fitting import TreeFit, fit_tree
from skgmn._ordering.result import Result

LOOP_ODDS = 0.5
"""A curve that closes has no ends to misplace, so on a loop a path needs these odds."""

CLOCK_ODDS = 2.0
"""Under a period the curve knows its shape, so a path needs these odds. Sampled clocks stay below them."""


def choose(data: Dataset, settings: Settings, run: Run, features: frozenset[str] = frozenset()) -> Result:
    """Fit the method that suits ``data``, spending no more on the others than it takes to choose."""
    paths = _best_paths(data, settings, run)
    if data.hints.period is not None and any(map(_goes_round_again, paths)):
        paths = []
    odds = selection.pooled_odds(data.table, data.hints.sequences, paths) if paths else -np.inf
    if odds > (LOOP_ODDS * settings.cyclic if data.hints.period is None else CLOCK_ODDS):
        return PathChain.fit(data, settings, run, paths)
    curve = fit_curve(data.table, data.hints, settings, paths[0].ranked[0] if len(paths) == 1 else None)
    if TREE.needs.keys() <= features and (tree := _better_tree(data, curve, settings)):
        if TREE.accepts(features):
            return TreeChain.fit(data, settings, run, tree)
        _warn_of_fork(features - TREE.supports)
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


def _better_tree(data: Dataset, curve: CurveFit, settings: Settings) -> TreeFit | None:
    """The tree from the marked start, if the rows fork or grow both ways from there."""
    if settings.cyclic or not data.hints.start.any() or all(dictated(data.hints[s]) for s in data.spans):
        return None
    tree = fit_tree(data.table, data.hints, settings)
    keys = curve.curve.project(data.table[tree.rows])
    shape = shape_of(tree, data.hints.start[tree.rows], keys, settings.rng("shape"))
    if shape is Shape.DISPUTED:
        warn(
            "The rows fall into branches, but these may be sites or batches, so the rows are ordered along "
            "one line from start. If the branches are lineages, use method='tree', or name their tips."
        )
    return tree if shape is Shape.TREE else None


def _goes_round_again(path: CandidateOrders) -> bool:
    """Whether a path takes several periods in turn, as it does where the rows drift from one to the next."""
    spectrum = np.fft.rfft(path.cloud.points[path.ranked[0]], axis=0)[1:]
    return len(spectrum) > 1 and (np.abs(spectrum) ** 2).sum(axis=1).argmax() > 0


def _warn_of_fork(obstacles: frozenset[str]) -> None:
    named = " or ".join(FEATURES[feature] for feature in sorted(obstacles))
    warn(
        f"The rows seem to branch after start, but a tree cannot be combined with {named}, so they are "
        "ordered along one line. For the tree, fit these rows by themselves, without that."
    )


AUTO = Method("auto", choose, PATH.supports | CURVE.supports | TREE.supports, snapshots=True)

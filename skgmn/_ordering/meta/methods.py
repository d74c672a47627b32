"""The table of methods."""

from skgmn._common.settings import Run, Settings
from skgmn._data.table import Dataset
from skgmn._ordering.meta.auto import AUTO, choose
from skgmn._ordering.methods.curve.chain import CURVE
from skgmn._ordering.methods.method import Method
from skgmn._ordering.methods.paper import PAPER
from skgmn._ordering.methods.path.chain import PATH
from skgmn._ordering.methods.snapshots import too_few
from skgmn._ordering.methods.tree.chain import TREE
from skgmn._ordering.result import Result

METHODS = {method.name: method for method in (AUTO, PATH, CURVE, TREE, PAPER)}


def fit_method(
    method: Method, features: frozenset[str], data: Dataset, settings: Settings, run: Run
) -> Result:
    """Fit ``method``, which was checked against the ``features`` asked of it.

    Too few rows are their own curve, which is the path.
    """
    if method.snapshots and "tips" not in features and too_few(data.table):
        return PATH.fit(data, settings, run)
    if method is AUTO:
        return choose(data, settings, run, features)
    return method.fit(data, settings, run)

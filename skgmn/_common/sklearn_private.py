"""Every private name of scikit-learn that the package imports, so that an upgrade breaks one file."""

from sklearn.metrics.pairwise import _VALID_METRICS as METRIC_NAMES
from sklearn.metrics.pairwise import PAIRWISE_BOOLEAN_FUNCTIONS as BOOLEAN_METRICS
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import _check_feature_names_in as check_feature_names_in

__all__ = ["BOOLEAN_METRICS", "METRIC_NAMES", "Interval", "StrOptions", "check_feature_names_in"]

"""Every private name of scikit-learn that the package imports, so that an upgrade breaks one file."""

from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import _check_feature_names_in as check_feature_names_in

__all__ = ["Interval", "StrOptions", "check_feature_names_in"]

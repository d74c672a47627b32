"""The orderer under scikit-learn's rules."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from shapes import helix, strokes
from skgmn import GenerativeMarkovOrderer
from skgmn.metrics import kendall_score, kendall_scorer

pytestmark = pytest.mark.usefixtures("brief_training")


def expected_failures(orderer):
    if orderer.output == "position":
        return {}
    reason = "a permutation depends on the whole batch"
    return {"check_methods_sample_order_invariance": reason, "check_methods_subset_invariance": reason}


@parametrize_with_checks(
    [
        GenerativeMarkovOrderer(),
        GenerativeMarkovOrderer(method="path", output="position"),
        GenerativeMarkovOrderer(method="curve", output="position", cyclic=True),
        GenerativeMarkovOrderer(method="paper", distribution="gaussian", hidden_layer_sizes=(8,), tol=1.0),
    ],
    expected_failed_checks=expected_failures,
)
@pytest.mark.filterwarnings("ignore:n_components is set but unused")
def test_estimator_checks(estimator, check):
    check(estimator)


def test_last_in_a_pipeline():
    X, t = helix()
    pipeline = make_pipeline(StandardScaler(), GenerativeMarkovOrderer(random_state=0))
    order = pipeline.fit_transform(X)
    assert kendall_score(t, order=order) == pytest.approx(1)
    np.testing.assert_array_equal(pipeline.transform(X), order)
    assert np.isfinite(pipeline.score(X))


def test_in_the_middle_of_a_pipeline():
    X, t = helix(120)
    pipeline = make_pipeline(
        PCA(3), GenerativeMarkovOrderer(output="position", random_state=0), LinearRegression()
    )
    assert pipeline.fit(X[:90], t[:90]).score(X[90:], t[90:]) > 0.98


def test_only_positions_become_a_dataframe():
    X = pd.DataFrame(helix(30)[0], columns=list("xyz"), index=np.arange(30) + 100)
    with config_context(transform_output="pandas"):
        order = GenerativeMarkovOrderer().set_output(transform="pandas").fit_transform(X)
        positions = GenerativeMarkovOrderer(output="position").fit_transform(X)
    assert type(order) is np.ndarray
    assert list(positions.columns) == ["position"]
    assert positions.index.equals(X.index)
    assert not hasattr(GenerativeMarkovOrderer(), "get_feature_names_out")


@pytest.mark.parametrize("scoring", [None, kendall_scorer], ids=["score", "kendall"])
@pytest.mark.parametrize("output", ["permutation", "position"])
def test_grid_search_rejects_a_bad_setting(scoring, output):
    X, t = helix(150, rise=0.3)
    orderer = GenerativeMarkovOrderer(method="path", output=output, random_state=0)
    search = GridSearchCV(orderer, {"n_components": [1, 3]}, scoring=scoring, cv=KFold(2), refit=False)
    assert search.fit(X, t).best_params_ == {"n_components": 3}


@pytest.mark.parametrize("routing", [False, True])
def test_hints_pass_through_a_pipeline(routing):
    X, t, sequences = strokes(3)
    hints = {"sequences": sequences, "times": np.where(t % 4 == 1, -t, np.nan), "end": t == 0}
    pipeline = make_pipeline(StandardScaler(), GenerativeMarkovOrderer(hidden_layer_sizes=4, random_state=0))
    with config_context(enable_metadata_routing=routing):
        named = {
            ("" if routing else "generativemarkovorderer__") + name: value for name, value in hints.items()
        }
        order = pipeline.fit_transform(X, **named)
        if routing:
            np.testing.assert_array_equal(pipeline.transform(X, **hints), order)
            assert pipeline.score(X, **hints) == pytest.approx(pipeline[-1].log_likelihood_ / (len(X) - 3))
    assert kendall_score(t, order=order, sequences=sequences, signed=True) < -0.95


def test_grid_search_by_sequence_with_routing():
    X, t, sequences = strokes(6)
    orderer = GenerativeMarkovOrderer(method="path", hidden_layer_sizes=4, random_state=0)
    scoring = {"tau": kendall_scorer}
    search = GridSearchCV(orderer, {"n_components": [1, 2]}, scoring=scoring, cv=GroupKFold(2), refit=False)
    with config_context(enable_metadata_routing=True):
        search.fit(X, t, groups=sequences, sequences=sequences, start=t == 0)
    worse, better = search.cv_results_["mean_test_tau"]
    assert better > max(worse, 0.95)


def test_score_warns_when_a_grid_search_withholds_sequences():
    X, t, sequences = strokes(6)
    orderer = GenerativeMarkovOrderer(method="path", hidden_layer_sizes=4, random_state=0)
    search = GridSearchCV(orderer, {"n_components": [2]}, cv=GroupKFold(2), refit=False)
    with pytest.warns(UserWarning, match="enable_metadata_routing"):
        search.fit(X, groups=sequences, sequences=sequences, times=t)
    with warnings.catch_warnings(action="error"), config_context(enable_metadata_routing=True):
        routed = clone(search).fit(X, groups=sequences, sequences=sequences, times=t)
    assert routed.best_score_ > search.best_score_

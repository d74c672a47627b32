"""GMNClassifier: its results, its mathematics, and scikit-learn's rules."""

import itertools
import pickle

import numpy as np
import pytest
import torch
from scipy import special, stats
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, cross_val_score, train_test_split
from sklearn.utils.estimator_checks import parametrize_with_checks

from skgmn import GMNClassifier
from skgmn._fewshot.gaussian import Episode, GaussianStep, fit_step
from skgmn.datasets import few_shot_episodes

PAPER = {"method": "paper", "max_iter": 2, "batch_steps": 2, "hidden_layer_sizes": 8}


def classes(n_classes, n_rows, seed):
    """Classes that differ in 8 columns, under noise that is twice as strong in the other 24."""
    rng = np.random.default_rng(seed)
    y = np.repeat(np.arange(n_classes), n_rows)
    means = np.c_[rng.normal(size=(n_classes, 8)), np.zeros((n_classes, 24))]
    return means[y] + rng.normal(size=(len(y), 32)) * np.r_[np.full(8, 0.5), np.ones(24)], y


@pytest.fixture(scope="module")
def base():
    return GMNClassifier(hidden_layer_sizes=64, random_state=0).fit(*classes(60, 20, 0))


@pytest.fixture(scope="module")
def paper():
    return GMNClassifier(**PAPER, random_state=0).fit(*classes(6, 10, 0))


@pytest.fixture(scope="module")
def new():
    return classes(20, 60, 1)


def accuracy(model, X, y, episodes):
    return np.mean([clone(model).fit(X[s], y[s]).score(X[q], y[q]) for s, q in episodes])


@parametrize_with_checks(
    [
        GMNClassifier(hidden_layer_sizes=16, max_iter=10, learning_rate=0.03),
        GMNClassifier(method="paper", max_iter=5, batch_steps=1, hidden_layer_sizes=8, learning_rate=0.03),
    ]
)
@pytest.mark.filterwarnings("ignore:n_components is set but unused")
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@parametrize_with_checks(
    [GMNClassifier(hidden_layer_sizes=16, max_iter=10, learning_rate=0.03, transductive=True)],
    expected_failed_checks=lambda _: {"check_methods_subset_invariance": "each query depends on the others"},
)
def test_scikit_learn_checks_when_transductive(estimator, check):
    check(estimator)


def test_defaults_classify_digits():
    X, X_test, y, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
    assert GMNClassifier(random_state=0).fit(X, y).score(X_test, y_test) > 0.97


def test_base_classes_help_with_new_ones(base, new):
    X, y = new
    episodes = few_shot_episodes(y, n_episodes=40, random_state=0)
    unit = X / np.linalg.norm(X, axis=1, keepdims=True)
    cosine = np.mean([y[s][(unit[q] @ unit[s].T).argmax(axis=1)] == y[q] for s, q in episodes])
    assert cross_val_score(GMNClassifier(pretrained=base), X, y, cv=episodes).mean() > cosine + 0.1


@pytest.mark.parametrize(("n_shot", "chain_length"), [(1, "auto"), (5, "auto"), (1, 0), (1, 6)])
def test_confidence_matches_accuracy(base, new, n_shot, chain_length):
    X, y = new
    gaps = []
    for s, q in few_shot_episodes(y, n_shot=n_shot, n_episodes=60, random_state=0):
        model = GMNClassifier(pretrained=base, chain_length=chain_length).fit(X[s], y[s])
        gaps.append(model.predict_proba(X[q]).max(axis=1).mean() - model.score(X[q], y[q]))
    assert abs(np.mean(gaps)) < 0.06


def test_a_class_with_more_shots_does_not_take_the_others_queries(base, new):
    X, y = new
    shares = []
    for s, q in few_shot_episodes(y, n_way=2, n_shot=30, n_episodes=40, random_state=0):
        shares.append(
            np.mean(GMNClassifier(pretrained=base).fit(X[s[:31]], y[s[:31]]).predict(X[q]) == y[s[0]])
        )
    assert abs(np.mean(shares) - 0.5) < 0.08


@pytest.mark.parametrize(
    ("counts", "gain"),
    [([40] * 5, 0.03), ([55, 30, 10, 5, 0], 0.02), ([55, 0, 0, 0, 0], 0), ([1] * 5, -0.02)],
)
def test_transduction_needs_no_balance(base, new, counts, gain):
    X, y = new
    episodes = [
        (s, np.concatenate([q[y[q] == label][:count] for label, count in zip(y[s], counts, strict=True)]))
        for s, q in few_shot_episodes(y, n_query=55, n_episodes=30, random_state=0)
    ]
    alone, together = (
        accuracy(GMNClassifier(pretrained=base, transductive=flag), X, y, episodes) for flag in (False, True)
    )
    assert together > alone + gain


def test_a_lone_query_is_classified_as_without_transduction(base, new):
    X, y = new
    alone, together = (
        GMNClassifier(pretrained=base, transductive=flag).fit(X[::60], y[::60]) for flag in (False, True)
    )
    np.testing.assert_allclose(together.predict_proba(X[1:2]), alone.predict_proba(X[1:2]))


def test_quality_on_mini_imagenet(data_folder):
    with np.load(data_folder / "classes" / "miniimagenet_conv4.npz") as file:
        X, y, split = file["X"], file["y"], file["split"]
    base = GMNClassifier(max_iter=300, random_state=0).fit(X[split == 0], y[split == 0])
    X, y = X[split == 1], y[split == 1]
    episodes = few_shot_episodes(y, n_episodes=150, random_state=0)
    assert accuracy(GMNClassifier(pretrained=base), X, y, episodes) > 0.49  # SimpleShot: 0.465


@pytest.mark.parametrize("length", [0, 2])
def test_default_scores_are_those_of_an_exchangeable_gaussian_over_chain_states(base, new, length):
    """Worked out afresh from the stored numbers, for classes of one, two and three rows."""
    X, y = new
    rows, queries = [0, 60, 61, 120, 121, 122], X[5:300:40]
    scaling, components = base._model.coordinates.scaling, base._model.coordinates.components
    weights = {name: value.numpy() for name, value in base.transition_.state_dict().items()}
    step = base._model.new_steps[length]
    spread = 1 / np.linalg.norm(weights["whiten"], axis=0)

    def layer(name, x):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def unit(x, softness):
        return x / np.hypot(np.linalg.norm(x, axis=1, keepdims=True), softness)

    def states(X):
        point = unit(
            ((X - scaling.low) / scaling.span - components.mean) @ components.axes, components.spread[0]
        )
        while True:
            hidden = np.maximum(layer("layers.layers.0", 4 * point), 0)
            gate = special.expit(layer("opening", hidden) + 3)
            following = gate * (layer("update", hidden) @ weights["colour"]) + (1 - gate) * point
            forecast = unit(following @ weights["whiten"], 0.5)
            yield np.c_[point * step.point_precision**0.5, forecast * step.forecast_precision**0.5]
            point = following

    chains, scores = np.mean(list(itertools.islice(states(X[rows]), length + 1)), axis=0), []
    for label in range(3):
        seen = chains[y[rows] == label]
        expected = [
            np.full(len(seen), shared)
            @ np.linalg.solve(shared + (1 - step.correlation) * np.eye(len(seen)), column)
            for shared, column in zip(
                step.correlation * np.r_[np.ones(32), spread / spread.mean()], seen.T, strict=True
            )
        ]
        scores.append(stats.multivariate_normal(expected).logpdf(next(states(queries))))
    model = GMNClassifier(pretrained=base, chain_length=length).fit(X[rows], y[rows])
    np.testing.assert_allclose(
        model.predict_log_proba(queries), special.log_softmax(scores, axis=0).T, atol=1e-9
    )


@pytest.mark.usefixtures("unshifted_seeds")
def test_paper_scores_are_the_log_mean_exp_of_equation_3(paper, new):
    support, labels, queries = new[0][:5], np.array([0, 1, 0, 1, 1]), new[0][5:12]
    model = GMNClassifier(pretrained=paper, chain_length=1, random_state=0).fit(support, labels)
    network = paper.transition_
    first, to = (torch.tensor(rows / paper._model.scaling.span) for rows in (support, queries))
    generator = torch.Generator().manual_seed(int(np.random.RandomState(0).randint(2**31 - 1)))
    noise = torch.randn(1, 5, network.config["latent_dim"], generator=generator, dtype=torch.float64)
    scores = (
        network.pairwise(first, to) + network.pairwise(network.location(first, noise, None)[0][0], to)
    ) / 2
    pooled = [
        special.logsumexp(scores.numpy()[labels == c], axis=0, b=1 / (labels == c).sum()) for c in (0, 1)
    ]
    expected = special.log_softmax(np.transpose(pooled) / paper._model.temperature, axis=1)
    np.testing.assert_allclose(model.predict_log_proba(queries), expected, atol=1e-9)


def test_pooled_rows_give_the_mean_of_an_exchangeable_gaussian():
    values, covariance = np.array([0.3, -1.0, 2.0]), 0.4 + 0.6 * np.eye(4)
    expected = covariance[3, :3] @ np.linalg.solve(covariance[:3, :3], values)
    assert GaussianStep(1, 1.0, 1.0, 0.4, 1.0).shrinkage(np.array(3)) * values.mean() == pytest.approx(
        expected
    )


def test_fit_step_recovers_the_precisions_of_simulated_steps():
    rng = np.random.default_rng(0)
    means, truth = rng.normal(scale=0.3, size=(5, 8)), rng.integers(5, size=5000)
    queries = means[truth] + rng.normal(size=(5000, 8)) / np.sqrt([4] * 4 + [16] * 4)
    step = fit_step([Episode(queries, truth, means, np.full(5, 10**6))], 4, np.ones(8), 5000, None)
    assert (step.point_precision, step.forecast_precision) == pytest.approx((4, 16), rel=0.15)


def test_paper_network_is_the_layer_table_for_mini_imagenet():
    X = np.random.default_rng(0).random((2, 1600))
    network = GMNClassifier(method="paper").fit(X, [0, 1]).transition_
    shapes = [(m.in_features, m.out_features) for m in network.modules() if isinstance(m, torch.nn.Linear)]
    back = [(256, 512), (512, 1024), (1024, 1600)]
    assert shapes == [(1600, 1024), (1024, 512), (512, 256), (256, 64), (256, 64), (1664, 256), *back, *back]


def test_paper_training_raises_the_bound_within_classes():
    X, y = classes(4, 30, 0)
    rows, bounds = torch.tensor(X), []
    for max_iter in (1, 30):
        model = GMNClassifier(method="paper", max_iter=max_iter, random_state=0).fit(X, y)
        bounds.append(
            model.transition_.pairwise(rows, rows)[(y[:, None] == y) & ~np.eye(120, dtype=bool)].mean()
        )
        assert model.n_iter_ == max_iter
    assert bounds[1] > bounds[0] + 1


@pytest.fixture(scope="module")
def projected():
    model = GMNClassifier(method="paper", n_components=24, hidden_layer_sizes=32, max_iter=300, batch_steps=1)
    return model.set_params(learning_rate=0.01, random_state=0).fit(*classes(60, 20, 0))


def test_paper_on_components_beats_cosine_and_gains_from_fine_tuning(projected, new):
    X, y = new
    episodes = few_shot_episodes(y, n_query=50, n_episodes=20, random_state=0)
    unit = X / np.linalg.norm(X, axis=1, keepdims=True)
    cosine = np.mean([y[s][(unit[q] @ unit[s].T).argmax(axis=1)] == y[q] for s, q in episodes])
    plain = accuracy(GMNClassifier(pretrained=projected, random_state=0), X, y, episodes)
    tuned = GMNClassifier(pretrained=projected, transductive=True, learning_rate=0.02, random_state=0)
    assert plain > cosine + 0.05
    assert accuracy(tuned, X, y, episodes) > plain + 0.01  # the mean gain is 0.04


@pytest.mark.parametrize("name", ["paper", "projected"])
def test_paper_fine_tuning_uses_the_queries_but_not_their_order(request, name, new):
    (X, y), paper = new, request.getfixturevalue(name)
    model = GMNClassifier(pretrained=paper, transductive=True, max_iter=1).fit(X[:180:60], y[:180:60])
    together = model.predict_proba(X[:30])
    np.testing.assert_allclose(model.predict_proba(X[29::-1])[::-1], together)
    assert not np.allclose(model.predict_proba(X[:10]), together[:10], rtol=1e-9)


@pytest.mark.parametrize("transductive", [False, True])
@pytest.mark.parametrize("name", ["base", "paper"])
def test_predictions_repeat_survive_pickling_and_change_nothing(request, new, name, transductive):
    X, y = new
    pretrained = request.getfixturevalue(name)
    before = pickle.dumps(pretrained)
    model = GMNClassifier(pretrained=pretrained, transductive=transductive).fit(X[:180:60], y[:180:60])
    first = model.predict_log_proba(X[:20])
    np.testing.assert_array_equal(model.predict_log_proba(X[:20]), first)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict_log_proba(X[:20]), first)
    assert pickle.dumps(pretrained) == before
    assert b"skgmn._" not in pickle.dumps(model)
    assert (model.method_, model.n_iter_) == (pretrained.method, 0)


def test_pretrained_survives_cloning_and_grids(base, new):
    X, y = new
    assert clone(GMNClassifier(pretrained=base)).pretrained is base
    grid = {"pretrained": [FrozenEstimator(base)], "chain_length": [0, 1]}
    search = GridSearchCV(GMNClassifier(), grid, cv=few_shot_episodes(y, n_episodes=5, random_state=0))
    assert search.fit(X, y).best_score_ > 0.6
    with pytest.raises(ValueError, match="never changed"):
        GMNClassifier(pretrained=base).set_params(pretrained__max_iter=1)


@pytest.mark.cuda
@pytest.mark.parametrize("params", [{"max_iter": 100}, PAPER, PAPER | {"transductive": True}])
def test_a_model_fitted_on_cuda_predicts_without_it(params):
    X, y = classes(6, 20, 0)
    model = GMNClassifier(**params, device="cuda", random_state=0).fit(X, y)
    assert model.score(X, y) > 0.7
    assert not any(value.is_cuda for value in model.transition_.state_dict().values())
    elsewhere = pickle.loads(pickle.dumps(model)).set_params(device="cuda:99")
    tolerance = 0.1 if model.transductive else 1e-8  # fine-tuning draws its noise on the device
    np.testing.assert_allclose(elsewhere.predict_proba(X), model.predict_proba(X), atol=tolerance)

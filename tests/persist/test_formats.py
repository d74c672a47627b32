"""Models of every format open whole, and the schema holds all that their answers depend on."""

import copy
import dataclasses
import functools
import inspect
import pickle
import pickletools
import sys

import numpy as np
import pytest
import torch
from sklearn.exceptions import NotFittedError

import skgmn
from skgmn import GenerativeMarkovOrderer, GMNClassifier
from skgmn._geometry.polyline import project
from skgmn._persist import state
from skgmn._persist.record import Record
from skgmn._persist.schemas import RECORDS
from stored_models import FOLDER, MODELS, answers, unseen

pytestmark = pytest.mark.filterwarnings(
    "ignore:This model was fitted with batches", "ignore:No fitted row is like", "ignore:Column 0 of X varies"
)

FILES = sorted(path for ending in ("skgmn", "pickle") for path in FOLDER.glob(f"*/*.{ending}"))
ESTIMATORS = [name for name in MODELS if name != "pipeline"]

DEFINITIONS = {"FORMAT", "TOP", "LUMA"}
"""Numbers that are facts, and so are never retuned."""


@functools.cache
def fitted(name):
    return MODELS[name]()


def opened(path):
    return skgmn.load(path) if path.suffix == ".skgmn" else pickle.loads(path.read_bytes())


def label(path):
    return f"{path.parent.name}/{path.name}"


def left_to_rounding(model, X):
    """The rows outside a bend of a format 1 curve, whose next step depends on the CPU."""
    transition = getattr(model, "transition_", None)
    if not len(getattr(transition, "knots", ())) or transition.tie:
        return np.zeros(len(X), bool)
    inside = transition.split(torch.tensor(model._model.scaling.apply(X))).inside
    misses = np.sort(project(inside, *transition.segments()[:2])[1].numpy())
    return np.isclose(misses[:, 0], misses[:, 1], rtol=1e-9, atol=1e-12)


def assert_answers_as_stored(model, path):
    with np.load(path.with_name("answers.npz")) as stored:
        X = stored[f"{path.stem}.X"]
        loose = {"seen": left_to_rounding(model, X), "unseen": left_to_rounding(model, unseen(X))}
        for key, value in answers(model, X).items():
            expected = stored[f"{path.stem}.{key}"]
            if key in loose and loose[key].any():
                assert loose[key].mean() < 0.5
                expected[loose[key], :-1] = value[loose[key], :-1]  # the position must hold even there
            rtol = 1e-2 if key == "log_likelihood" and loose["seen"].any() else 1e-5
            np.testing.assert_allclose(value, expected, rtol=rtol, atol=1e-6, err_msg=key)


@pytest.mark.parametrize("name", ["curve", "curve_loop", "counts", "cityblock", "tree"])
def test_rounding_decides_no_answer(name):
    model, X = fitted(name)
    expected = answers(model, X)
    for nudge in (1e-14, -1e-14, 3e-14):
        for key, value in answers(model, X * (1 + nudge)).items():
            np.testing.assert_allclose(value, expected[key], rtol=1e-5, atol=1e-6, err_msg=key)


@pytest.mark.parametrize("path", FILES, ids=label)
def test_every_format_still_opens_and_can_be_stored_again(path):
    model = opened(path)
    assert_answers_as_stored(model, path)
    if path.suffix == ".pickle" and path.with_suffix(".skgmn").exists():
        return  # the same model, which goes on below
    assert_answers_as_stored(pickle.loads(pickle.dumps(model)), path)
    if isinstance(model, GenerativeMarkovOrderer) and not hasattr(model, "feature_names_in_"):
        assert np.isfinite(model.score(np.load(path.with_name("answers.npz"))[f"{path.stem}.X"][:12]))


def retuned(value):
    if type(value) in (int, float):
        return value + 2 if type(value) is int else 0.7 * value
    if type(value) is tuple:
        return tuple(map(retuned, value))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.replace(value, **{k: retuned(v) for k, v in vars(value).items()})
    return value


def test_retuning_every_constant_leaves_stored_answers_alone(monkeypatch):
    paths = [path for path in FILES if path.suffix == ".skgmn"]
    for record in RECORDS.values():
        if defaults := record.cls.__init__.__defaults__:
            monkeypatch.setattr(record.cls.__init__, "__defaults__", retuned(defaults))
    for name, module in list(sys.modules.items()):
        if name.startswith("skgmn._") and not name.startswith("skgmn._search"):  # numba would cache them
            for key in filter(str.isupper, vars(module).keys() - DEFINITIONS):
                monkeypatch.setattr(module, key, retuned(getattr(module, key)))
    for path in paths:
        assert_answers_as_stored(skgmn.load(path), path)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_stored_model_gives_identical_results(name, tmp_path):
    model, X = fitted(name)
    skgmn.save(model, tmp_path / "model.skgmn")
    pickled = pickle.dumps(model)
    for twin in (skgmn.load(tmp_path / "model.skgmn"), pickle.loads(pickled)):
        assert vars(twin).keys() == vars(model).keys() - set(model._unsaved)
        np.testing.assert_equal(answers(twin, X), answers(model, X))
        if isinstance(model, GenerativeMarkovOrderer):
            hints = {"sequences": model.labels_} if model.n_sequences == 1 else {}
            np.testing.assert_array_equal(twin.transform(X, **hints), model.transform(X, **hints))
    words = [word for _, word, _ in pickletools.genops(pickled) if isinstance(word, str)]
    assert {"skgmn", type(model).__name__} <= set(words)
    assert not [word for word in words if word.startswith(("skgmn.", "torch", "sklearn"))]


@pytest.mark.parametrize("name", ESTIMATORS)
def test_the_schema_lists_every_fitted_attribute(name):
    model = fitted(name)[0]
    listed = state.estimator_record(model).field_names(to_code=False)
    assert not vars(model).keys() - {*model.get_params(deep=False), *model._unsaved, *listed}


@pytest.mark.parametrize(
    "record", [r for r in RECORDS.values() if r.name not in skgmn.__all__], ids=lambda r: r.name
)
def test_the_schema_lists_every_field(record):
    assert state.record_of(record.cls) is record
    assert record.field_names(to_code=False).keys() == inspect.signature(record.cls).parameters.keys()


class Renamed(torch.nn.Module):
    def __init__(self, depth):
        super().__init__()
        self.config = {"depth": depth}
        self.stack = torch.nn.ModuleList(torch.nn.Linear(1, 1) for _ in range(depth))


def test_a_rename_in_the_code_changes_nothing_that_is_stored(monkeypatch):
    record = Record("net", "Renamed", "n_layers=depth", weights="layers.#=stack.#")
    monkeypatch.setattr(skgmn, "Renamed", Renamed, raising=False)
    monkeypatch.setitem(RECORDS, "net", record)
    monkeypatch.setattr(state, "record_of", {Renamed: record}.get)
    module = Renamed(2)
    stored = state.flatten(module)
    assert stored["fields"] == {"n_layers": 2}
    assert list(stored["weights"]) == [f"layers.{n}.{part}" for n in (0, 1) for part in ("weight", "bias")]
    assert state.rebuild(stored).stack[1].bias == module.stack[1].bias


def test_a_parameter_that_the_file_lacks_takes_its_default():
    stored = GMNClassifier(chain_length=3, verbose=1).__getstate__()
    del stored["attributes"]["chain_length"]
    model = object.__new__(GMNClassifier)
    model.__setstate__(stored)
    assert model.get_params() == GMNClassifier(verbose=1).get_params()


def test_an_old_model_asks_for_a_refit_where_it_lacks_something():
    model = skgmn.load(FOLDER / "1" / "path.skgmn")
    del model.history_  # as if that release had not had it
    for twin in (model, pickle.loads(pickle.dumps(model))):
        with pytest.raises(NotFittedError, match=r"earlier release.*history_. Fit it again"):
            twin.history_  # noqa: B018
    with pytest.raises(AttributeError, match="no attribute 'histroy_'"):
        model.histroy_  # noqa: B018
    assert "_outdated" not in vars(model.fit(np.arange(5.0)[:, None]))


class Subclass(GMNClassifier):
    def __init__(self, note):
        super().__init__(max_iter=2, hidden_layer_sizes=2)
        self.note = note


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))]
)
def test_a_subclass_keeps_its_type_and_its_own_attributes(duplicate):
    model = Subclass("mine").fit(np.eye(4), [0, 0, 1, 1])
    twin = duplicate(model)
    assert (type(twin), twin.note) == (Subclass, "mine")
    np.testing.assert_array_equal(twin.predict_proba(np.eye(4)), model.predict_proba(np.eye(4)))

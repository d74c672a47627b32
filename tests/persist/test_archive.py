"""Saved files and pickles."""

import io
import json
import tracemalloc
import zipfile

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn import config_context
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline

import skgmn
from shapes import helix
from skgmn import GenerativeMarkovOrderer, GMNClassifier, ImageEncoder
from skgmn._persist.migrations import FORMAT
from stored_models import FOLDER, MODELS


def through_a_file(model, folder):
    skgmn.save(model, folder / "model.skgmn")
    return skgmn.load(folder / "model.skgmn")


@pytest.mark.parametrize("make", [np.random.RandomState, np.random.default_rng])
def test_unusual_settings_survive(tmp_path, make):
    X = pd.DataFrame(helix(12)[0], columns=list("xyz"))
    model = GenerativeMarkovOrderer(
        output="position", random_state=make(0), device=torch.device("cpu"), n_components=np.int64(2)
    )
    with config_context(enable_metadata_routing=True):
        model.set_fit_request(times="stage").set_output(transform="pandas").fit(X)
        twin = through_a_file(model, tmp_path)
        assert twin.get_metadata_routing().fit.requests["times"] == "stage"
    pd.testing.assert_frame_equal(twin.transform(X), model.transform(X))
    assert list(twin.feature_names_in_) == list("xyz")
    assert twin.random_state.random() == model.random_state.random()


def test_an_unfitted_model_with_a_frozen_base_survives(tmp_path):
    base, X = MODELS["paper_classifier"]()
    twin = through_a_file(GMNClassifier(pretrained=FrozenEstimator(base)), tmp_path)
    np.testing.assert_array_equal(twin.pretrained.predict(X), base.predict(X))


@pytest.mark.parametrize(
    "model", [make_pipeline(GenerativeMarkovOrderer()), ImageEncoder(model=torch.nn.Flatten()), [1]], ids=type
)
def test_what_cannot_be_saved_points_to_joblib(tmp_path, model):
    with pytest.raises(TypeError, match="joblib"):
        skgmn.save(model, tmp_path / "model.skgmn")
    assert not list(tmp_path.iterdir())


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    model, _ = MODELS["paper"]()
    skgmn.save(model, tmp_path / "model.skgmn")
    good = (tmp_path / "model.skgmn").read_bytes()

    def full(*args, **kwargs):
        raise OSError("No space left on device")

    monkeypatch.setattr(np.lib.format, "write_array", full)
    with pytest.raises(OSError, match="No space"):
        skgmn.save(model, tmp_path / "model.skgmn")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [good]


def test_bad_files_are_refused_saying_which(tmp_path):
    good, path = (FOLDER / "1" / "path.skgmn").read_bytes(), tmp_path / "bad"
    at = good.index(b"\x93NUMPY") + 130
    for content, message in [
        (b"", "truncated"),
        (good[: len(good) // 2], "truncated"),
        (good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :], "damaged"),
        ((FOLDER / "1" / "path.pickle").read_bytes(), "not a skgmn model"),
        ((FOLDER / "1" / "expected.npz").read_bytes(), "not a skgmn model"),
    ]:
        path.write_bytes(content)
        with pytest.raises(ValueError, match=message):
            skgmn.load(path)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("skgmn.json", json.dumps({"format": FORMAT + 1, "model": None}))
    with pytest.raises(ValueError, match=r"newer.*Upgrade"):
        skgmn.load(path)


def test_a_pickle_inside_a_file_is_never_opened(tmp_path):
    class Marker:
        def __reduce__(self):
            return (tmp_path / "opened").touch, ()

    with zipfile.ZipFile(tmp_path / "bad", "w") as archive:
        archive.writestr("skgmn.json", json.dumps({"format": 1, "model": {"array": 0}}))
        with archive.open("0.npy", "w") as member:
            np.save(member, np.array([Marker()]))
    with pytest.raises(ValueError, match="damaged"):
        skgmn.load(tmp_path / "bad")
    assert not (tmp_path / "opened").exists()


def repacked(path, changes, compression=zipfile.ZIP_DEFLATED):
    """A good file, with ``changes[name](content)`` in place of some members."""
    with zipfile.ZipFile(FOLDER / "1" / "path.skgmn") as good, zipfile.ZipFile(path, "w", compression) as bad:
        for name in good.namelist():
            bad.writestr(name, changes.get(name, bytes)(good.read(name)))
    return path


def false_shape(content):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (10**8,)})
    return header.getvalue()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"0.npy": false_shape}, "damaged"),
        ({"skgmn.json": lambda text: text + b" " * 10**8}, "the limit is"),
        ({"skgmn.json": lambda text: text.replace(b'{"array": 1}', b'{"array": 0}')}, "damaged"),
        (
            {"skgmn.json": lambda text: text.replace(b'"n_features", 3', b'"n_features", 3000000000000')},
            "damaged",
        ),
    ],
    ids=["shape", "padding", "one array twice", "network"],
)
def test_false_sizes_are_refused_before_the_memory_is_taken(tmp_path, changes, message):
    assert skgmn.load(repacked(tmp_path / "good", {})).n_features_in_ == 3
    path = repacked(tmp_path / "bad", changes)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=message) as refusal:
            skgmn.load(path)
        assert tracemalloc.get_traced_memory()[1] < 10**7
        assert "alloc" not in str(refusal.value.__cause__)
    finally:
        tracemalloc.stop()

"""A small model of each kind. `make fixtures` stores them in the current format, until its release."""

import contextlib
import copy
import pickle
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.metrics import pairwise_distances
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

import skgmn
from shapes import fork, helix, pan, ring, snapshots, strokes
from skgmn import Bruno, BrunoClassifier, GenerativeMarkovOrderer, GMNClassifier, ImageEncoder
from skgmn._persist.migrations import FORMAT
from skgmn.cli import main

FOLDER = Path(__file__).parent / "formats"
SMALL = {"random_state": 0, "device": "cpu"}
PAPER = {"method": "paper", "hidden_layer_sizes": (4,), "latent_dim": 2, "max_iter": 2}


def _orderer(X, hints=(), **parameters):
    return GenerativeMarkovOrderer(hidden_layer_sizes=(4,), **SMALL, **parameters).fit(X, **dict(hints)), X


def _classes(shape):
    rng = np.random.default_rng(0)
    y = np.arange(48) % 4
    return (rng.random((4, *shape))[y] * 0.7 + rng.random((48, *shape)) * 0.3), np.array(list("abcd"))[y]


def _fitted(estimator, shape):
    X, y = _classes(shape)
    return estimator.set_params(**SMALL).fit(X, y), X


def _few_shot(base, **parameters):
    base, X = _fitted(base, (6,))
    return GMNClassifier(pretrained=base, **SMALL, **parameters).fit(X[:3], [5, 6, 7]), X


def _bruno(**parameters):
    return Bruno(n_couplings=2, hidden_size=4, max_iter=5, **parameters)


def _many_sets():
    X = np.random.default_rng(0).random((540, 16))
    return _bruno(image_shape=(4, 4), **SMALL).fit(X, np.arange(540) % 12), X[:20]


def _timed():
    X, t, sequences = strokes(3)
    return _orderer(X, {"sequences": sequences, "times": np.where(t % 5, np.nan, t)}, method="path")


def _mixed():
    X, t = helix(20, noise=0.02)
    days = np.datetime64("2020-01-01") + (t // 4).astype("m8[D]")
    return _orderer(
        np.r_[X, X + 30],
        {"times": np.r_[days, days + np.timedelta64(100, "D")]},
        n_sequences="auto",
        strict_times=False,
    )


def _ranged():
    X, t = snapshots(40)
    years = 1000 ** t[:, None] * [0.8, 1.2]
    return _orderer(X[:, :8], {"times": years}, method="curve", strict_times=False)


def _wild():
    X = helix(30, noise=0.02)[0]
    X[3, 1] = 1e12
    return _orderer(X, method="path")


def _counts():
    rng = np.random.default_rng(0)
    rates = np.exp(-(((rng.random((40, 1)) - np.linspace(0, 1, 14)) / 0.15) ** 2))
    return _orderer(1.0 * rng.poisson(rates * rng.uniform(20, 200, (40, 1))), method="curve")


def _tree():
    X, t, _ = fork(90)
    return _orderer(X, {"start": t < 0.1}, method="tree")


def _named_tips():
    X, t, branch = fork(90)
    tips = np.where(t > 1.8, np.array([None, "left", "right"])[branch], None)
    return _orderer(X, {"start": t < 0.1, "tips": tips})


def _batches():
    X = snapshots(40, noise=0.1)[0]
    donors = np.array(["a", "b"])[np.arange(40) % 2]
    return _orderer(X[:, :6] + 3 * (donors == "b")[:, None], {"batches": donors}, output="progress")


def _clock():
    hours = np.arange(40).astype("m8[h]")
    X = np.cos(np.arange(40)[:, None] * np.pi / 12 + np.arange(5))
    X += np.random.default_rng(0).normal(0, 0.2, X.shape)
    return _orderer(X, {"times": hours}, method="curve", period=np.timedelta64(1, "D"), output="progress")


def _cells():
    import anndata

    X, t, _ = fork(60, parents=(-1,))
    counts = anndata.AnnData(np.random.default_rng(0).poisson(20 * np.exp(3 * X)))
    model = skgmn.pseudotime(counts, start=t < 0.1, hidden_layer_sizes=(4,), return_model=True, **SMALL)
    return model, model._model.recipe.apply(counts.X, list(counts.var_names))


def _noisy_ring():
    return ring(40)[0] + np.random.default_rng(0).normal(0, 0.1, (40, 3))


def _flicker():
    waves = np.sin(np.add.outer(np.arange(16) / 4, np.arange(256) / 9)).reshape(16, 16, 16)
    return _orderer((2 + waves) * np.random.default_rng(0).normal(1, 0.05, (16, 1, 1)))


def _faulty():
    X = np.sin(np.outer(np.linspace(0, 1, 60), np.linspace(3, 12, 6)) + np.arange(6))
    X[[20, 40], [0, 3]] += 5
    return _orderer(np.c_[X, np.random.default_rng(0).normal(0, 0.7, 60)])


def _pipeline():
    X = helix(20, noise=0.02)[0] * [1, 10, 100]
    orderer = GenerativeMarkovOrderer(output="position", hidden_layer_sizes=(4,), **SMALL)
    return make_pipeline(StandardScaler(), orderer).fit(X), X


def _overlapping():
    """Classes that overlap, so that the probabilities are far from 0 and 1."""
    rng, y = np.random.default_rng(0), np.arange(96) % 8
    X = rng.normal(size=(8, 6))[y] + rng.normal(size=(96, 6))
    base = GMNClassifier(hidden_layer_sizes=(4,), max_iter=20, **SMALL).fit(X, y)
    return GMNClassifier(pretrained=base, transductive=True, **SMALL).fit(X[:16], y[:16]), X


def _projected():
    rng, y = np.random.default_rng(0), np.arange(512) % 8
    X = rng.normal(size=(8, 6))[y] + rng.normal(size=(512, 6))
    base = GMNClassifier(**PAPER, **SMALL, n_components=4).fit(X, y)
    return GMNClassifier(pretrained=base, transductive=True, max_iter=1, **SMALL).fit(X[:3], y[:3]), X[:40]


MODELS = {
    "path": lambda: _orderer(helix(30, noise=0.02)[0], method="path"),
    "path_loop": lambda: _orderer(ring(30)[0], method="path", cyclic=True),
    "path_wide": lambda: _orderer(snapshots(20, noise=0.02)[0], method="path", n_components=3),
    "sequences": lambda: _orderer(strokes(3)[0], {"sequences": strokes(3)[2]}, method="path"),
    "timed": _timed,
    "mixed": _mixed,
    "ranged": _ranged,
    "wild": _wild,
    "bernoulli": lambda: _orderer(
        1.0 * (snapshots(20)[0][:, :8] > 0), method="path", distribution="bernoulli"
    ),
    "curve": lambda: _orderer(snapshots(30)[0][:, :5], method="curve", output="position"),
    "curve_loop": lambda: _orderer(_noisy_ring(), method="curve", cyclic=True),
    "counts": _counts,
    "batches": _batches,
    "clock": _clock,
    "tree": _tree,
    "cells": _cells,
    "named_tips": _named_tips,
    "data_frame": lambda: _orderer(pd.DataFrame(helix(20, noise=0.02)[0], columns=list("xyz"))),
    "pipeline": _pipeline,
    "photos": lambda: _orderer(pan(4)[0][:, :40, :48], metric="overlap"),
    "flicker": _flicker,
    "faulty": _faulty,
    "hellinger": lambda: _orderer(np.exp(helix(20)[0]), metric="hellinger"),
    "cityblock": lambda: _orderer(helix(20)[0], metric="cityblock"),
    "precomputed": lambda: _orderer(pairwise_distances(helix(20)[0]), metric="precomputed"),
    "gaps": lambda: _orderer(np.where(np.eye(20, 3), np.nan, helix(20, noise=0.02)[0])),
    "paper": lambda: _orderer(helix(20)[0], method="paper"),
    "paper_bits": lambda: _orderer(1.0 * (snapshots(20)[0][:, :8] > 0), method="paper"),
    "classifier": lambda: _few_shot(GMNClassifier(hidden_layer_sizes=(4,)), transductive=True),
    "inductive": lambda: _fitted(GMNClassifier(hidden_layer_sizes=(4,), max_iter=20), (6,)),
    "transductive": _overlapping,
    "widened": lambda: _fitted(GMNClassifier(hidden_layer_sizes=(4,), max_iter=2, transductive=True), (60,)),
    "rejecting": lambda: _fitted(GMNClassifier(hidden_layer_sizes=(4,), max_iter=2, reject=0.3), (6,)),
    "paper_classifier": lambda: _fitted(GMNClassifier(**PAPER), (6,)),
    "fine_tuned": lambda: _few_shot(GMNClassifier(**PAPER), transductive=True),
    "self_trained": _projected,
    "pixels": lambda: _fitted(ImageEncoder(size=4), (8, 8)),
    "conv4": lambda: _fitted(ImageEncoder(model="conv4", max_iter=2), (16, 16)),
    "bruno_table": lambda: _fitted(_bruno(), (6,)),
    "bruno_images": lambda: _fitted(_bruno(image_shape=(4, 4)), (16,)),
    "bruno_axes": _many_sets,
    "bruno_classifier": lambda: _fitted(BrunoClassifier(n_couplings=2, hidden_size=4, max_iter=5), (6,)),
}


def unseen(X):
    """Rows that no fit saw: each lies between two rows of ``X``."""
    return 0.8 * np.asarray(X) + 0.2 * np.roll(X, 1, axis=0)


def results(model, X):
    """What the model says about ``X``, apart from searches, which may improve between releases."""
    if isinstance(model, Pipeline):
        return results(model[-1], model[:-1].transform(X))
    if hasattr(model, "feature_names_in_"):
        X = pd.DataFrame(X, columns=model.feature_names_in_)
    if isinstance(model, GenerativeMarkovOrderer):
        return np.c_[
            model.transition_log_proba(X, X[:3]),
            model.transition_log_proba(X, X[:3], X_before=X[::-1]),
            copy.copy(model).set_params(output="position").transform(X),
        ]
    if isinstance(model, Bruno):
        return model.score_samples(X, context=X[:2])
    return model.predict_proba(X) if hasattr(model, "predict_proba") else model.transform(X[:4])


def answers(model, X):
    """All that a stored model must repeat, by name."""
    found = {"seen": results(model, X), "unseen": results(model, unseen(X))}
    if isinstance(model, GenerativeMarkovOrderer):
        rows = pd.DataFrame(X, columns=model.feature_names_in_) if hasattr(model, "feature_names_in_") else X
        found["log_likelihood"] = model.log_likelihood(rows, model.order_)
        found |= {name: getattr(model, name) for name in ("order_", "position_", "confidence_")}
        if model.output == "progress":
            found["progress"] = model.transform(unseen(X))
        if not model.strict_times:
            found["times"] = np.c_[model.predict_times(unseen(X), return_interval=True)].astype(float)
    if hasattr(model, "predict_log_proba"):
        found["log_proba"] = model.predict_log_proba(unseen(X))
    if getattr(model, "reject", None):
        found["scores"] = model.score_samples(unseen(X))
        found["known"] = np.isin(model.predict(unseen(X)), model.classes_)
    return found


def store(name, model, folder):
    if not isinstance(model, Pipeline):
        skgmn.save(model, folder / f"{name}.skgmn")
    (folder / f"{name}.pickle").write_bytes(pickle.dumps(model, protocol=5))


def save_photos(photos, folder):
    folder.mkdir(parents=True)
    for number, photo in enumerate(photos):
        Image.fromarray(photo).save(folder / f"{number:02}.png")


def store_photo_classifier(folder):
    """A file from ``skgmn classify --save``, with some photos and the table that it gives for them."""
    rng = np.random.default_rng(0)
    kinds = rng.normal(128, 30, (4, 1, 4, 4))
    drawn = np.clip(kinds + rng.normal(0, 20, (4, 8, 4, 4)), 0, 255).astype("u1")
    photos = np.concatenate(drawn[:, 4:])
    folder = folder.resolve()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        save_photos(photos, Path("photos"))
        for label, examples in zip("abc", drawn[:, :4], strict=False):
            save_photos(examples, Path("examples", label))
        assert not main(
            ["classify", "examples", "photos", "--save=a.skgmn", "-o", "a.csv", "--device=cpu", "-q"]
        )
        shutil.copy("a.skgmn", folder / "photo_classifier.bin")
        shutil.copy("a.csv", folder / "photo_classifier.csv")
    np.save(folder / "photo_classifier.npy", photos)


if __name__ == "__main__":
    folder, expected = FOLDER / str(FORMAT), {}
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for name, make in MODELS.items():
        model, X = make()
        store(name, model, folder)
        expected |= {f"{name}.{key}": value for key, value in {"X": X, **answers(model, X)}.items()}
    np.savez_compressed(folder / "answers.npz", **expected)
    store_photo_classifier(folder)

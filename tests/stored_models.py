"""A small model of each kind. Run this file to write the fixtures of a new format; old ones never change."""

import pickle
from pathlib import Path

import numpy as np

import skgmn
from shapes import helix, snapshots, strokes
from skgmn import Bruno, BrunoClassifier, GenerativeMarkovOrderer, GMNClassifier, ImageEncoder
from skgmn._common.state import FORMAT

FOLDER = Path(__file__).parent / "formats"
SMALL = {"random_state": 0, "device": "cpu"}


def _orderer(X, hints=(), **parameters):
    return GenerativeMarkovOrderer(hidden_layer_sizes=(4,), **SMALL, **parameters).fit(X, **dict(hints)), X


def _classes(shape):
    rng = np.random.default_rng(0)
    y = np.arange(48) % 4
    return (rng.random((4, *shape))[y] * 0.7 + rng.random((48, *shape)) * 0.3), np.array(list("abcd"))[y]


def _fitted(estimator, shape):
    X, y = _classes(shape)
    return estimator.set_params(**SMALL).fit(X, y), X


def _few_shot():
    base, X = _fitted(GMNClassifier(hidden_layer_sizes=(4,)), (6,))
    return GMNClassifier(pretrained=base, transductive=True, **SMALL).fit(X[:3], [5, 6, 7]), X


def _bruno(**parameters):
    return Bruno(n_couplings=2, hidden_size=4, max_iter=5, **parameters)


MODELS = {
    "path": lambda: _orderer(helix(30, noise=0.02)[0], method="path"),
    "sequences": lambda: _orderer(strokes(3)[0], {"sequences": strokes(3)[2]}, method="path"),
    "bernoulli": lambda: _orderer(
        1.0 * (snapshots(20)[0][:, :8] > 0), method="path", distribution="bernoulli"
    ),
    "curve": lambda: _orderer(snapshots(30)[0][:, :5], method="curve", output="position"),
    "paper": lambda: _orderer(helix(20)[0], method="paper"),
    "classifier": _few_shot,
    "paper_classifier": lambda: _fitted(
        GMNClassifier(method="paper", hidden_layer_sizes=(4,), latent_dim=2, max_iter=2), (6,)
    ),
    "pixels": lambda: _fitted(ImageEncoder(size=4), (8, 8)),
    "conv4": lambda: _fitted(ImageEncoder(model="conv4", max_iter=2), (16, 16)),
    "bruno_table": lambda: _fitted(_bruno(), (6,)),
    "bruno_images": lambda: _fitted(_bruno(image_shape=(4, 4)), (16,)),
    "bruno_classifier": lambda: _fitted(BrunoClassifier(n_couplings=2, hidden_size=4, max_iter=5), (6,)),
}


def results(model, X):
    """What the model says about ``X``, apart from searches, which may improve between releases."""
    if isinstance(model, GenerativeMarkovOrderer):
        placed = pickle.loads(pickle.dumps(model)).set_params(output="position").transform(X)
        return np.c_[
            model.transition_log_proba(X, X[:3]),
            model.transition_log_proba(X, X[:3], X_before=X[::-1]),
            placed,
        ]
    if isinstance(model, Bruno):
        return model.score_samples(X, context=X[:2])
    return model.predict_proba(X) if hasattr(model, "predict_proba") else model.transform(X[:4])


if __name__ == "__main__":
    folder = FOLDER / str(FORMAT)
    folder.mkdir(parents=True)
    expected = {}
    for name, make in MODELS.items():
        model, X = make()
        skgmn.save(model, folder / f"{name}.skgmn")
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(model, protocol=5))
        expected |= {f"{name}_X": X, name: results(model, X)}
    np.savez_compressed(folder / "expected.npz", **expected)

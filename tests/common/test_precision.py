import contextlib
import threading

import numpy as np
import pytest
import torch
from sklearn.base import clone

from skgmn import Bruno, BrunoClassifier, GenerativeMarkovOrderer, GMNClassifier, ImageEncoder
from skgmn._common.precision import full_precision

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

RNG = np.random.default_rng(0)
TIMES = RNG.random(48)
FRAMES = np.sin(3 * TIMES[:, None, None] + RNG.random((4, 4)) * 6) * 0.4 + 0.45 + 0.1 * RNG.random((48, 4, 4))
ROWS, Y = FRAMES.reshape(48, -1), np.arange(48) % 8
SMALL = {"hidden_layer_sizes": (8,), "max_iter": 2}
MODULE = torch.nn.Conv2d(1, 2, 3)

ESTIMATORS = {
    "path": GenerativeMarkovOrderer(method="path", **SMALL),
    "bits": GenerativeMarkovOrderer(method="path", distribution="bernoulli", **SMALL),
    "curve": GenerativeMarkovOrderer(method="curve", **SMALL),
    "paper": GenerativeMarkovOrderer(method="paper", **SMALL),
    "classifier": GMNClassifier(max_iter=2),
    "tuned classifier": GMNClassifier(method="paper", transductive=True, batch_steps=1, **SMALL),
    "table": Bruno(max_iter=2),
    "images": BrunoClassifier(image_shape=(4, 4), hidden_size=4, n_couplings=2, max_iter=2),
    "conv4": ImageEncoder(model="conv4", size=16, max_iter=1),
    "module": ImageEncoder(model=MODULE),
}


@contextlib.contextmanager
def lax_torch():
    torch.set_default_dtype(torch.float64)
    torch.set_float32_matmul_precision("medium")
    try:
        with torch.autocast("cpu", torch.bfloat16):
            yield
            assert torch.is_autocast_enabled("cpu")
        assert torch.get_float32_matmul_precision() == "medium"
    finally:
        torch.set_default_dtype(torch.float32)
        torch.set_float32_matmul_precision("highest")


def results(estimator):
    model = clone(estimator).set_params(random_state=0, device="cpu")
    if isinstance(model, ImageEncoder):
        return [model.fit(FRAMES, Y).transform(FRAMES)]
    model.fit(ROWS, Y)
    if isinstance(model, GenerativeMarkovOrderer):
        return [
            model.order_,
            model.log_likelihood_,
            model.transform(ROWS),
            model.sample(ROWS[0], 2, random_state=0),
        ]
    if isinstance(model, Bruno):
        return [model.score_samples(ROWS), model.sample(2)]
    return [model.predict_log_proba(ROWS)]


@pytest.mark.parametrize("name", ESTIMATORS)
def test_torchs_settings_change_no_result(name):
    with lax_torch():
        found = results(ESTIMATORS[name])
    for ours, usual in zip(found, results(ESTIMATORS[name]), strict=True):
        np.testing.assert_array_equal(ours, usual, strict=True)


def rounds_products():
    matmul = torch.backends.cuda.matmul
    return matmul.fp32_precision == "tf32" if hasattr(torch.backends, "fp32_precision") else matmul.allow_tf32


def test_tf32_stays_off_until_the_last_thread_is_done():
    inside, leave = threading.Event(), threading.Event()

    def work():
        with full_precision():
            inside.set()
            leave.wait()

    with lax_torch():
        other = threading.Thread(target=work, daemon=True)
        with full_precision():
            other.start()
            inside.wait()
        still_off = not rounds_products()
        leave.set()
        other.join()
        assert still_off
        assert rounds_products()

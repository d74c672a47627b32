import pickle

import numpy as np
import pytest
from sklearn.datasets import load_digits

from skgmn import Bruno, BrunoClassifier

pytestmark = pytest.mark.cuda


@pytest.mark.parametrize("process", ["student", "gaussian"])
@pytest.mark.parametrize("image_shape", [None, (8, 8)])
def test_a_model_trained_on_cuda_gives_the_same_results_on_the_cpu(image_shape, process):
    X, y = load_digits(return_X_y=True)
    X, y = X[:400] / 16, y[:400]
    base = Bruno(image_shape=image_shape, process=process, device="cuda", random_state=0).fit(X, y)
    tuned = Bruno(pretrained=base, objective="discriminative", max_iter=50, device="cuda", random_state=0)
    tuned.fit(X, y)
    assert {weight.device.type for weight in tuned._model.parameters()} == {"cpu"}
    on_cpu = pickle.loads(pickle.dumps(tuned)).set_params(device="cpu")
    np.testing.assert_allclose(
        tuned.score_samples(X, context=X[:3]), on_cpu.score_samples(X, context=X[:3]), rtol=1e-8, atol=1e-6
    )
    np.testing.assert_allclose(tuned.sample(3, context=X[:3]), on_cpu.sample(3, context=X[:3]), atol=1e-6)
    classifier = BrunoClassifier(pretrained=tuned, device="cuda").fit(X[:200], y[:200])
    assert classifier.score(X[200:], y[200:]) > 0.8

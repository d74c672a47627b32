"""Other devices are imitated here. The tests marked ``cuda`` use a real one."""

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode

from skgmn import Bruno, GenerativeMarkovOrderer, GMNClassifier
from skgmn._common.device import resolve_device
from skgmn.metrics import kendall_score

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X, Y = np.random.default_rng(0).normal(size=(24, 3)).cumsum(0), np.arange(24) % 2


class Imitation(TorchFunctionMode):
    """Makes on the CPU what is asked for on another device, and records the calls."""

    def __init__(self):
        self.calls = []

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        self.calls.append(function)
        device = str(kwargs.get("device"))
        if device == "mps" and kwargs.get("dtype") == torch.float64:
            raise TypeError("Cannot convert a MPS Tensor to float64 dtype")
        if device in ("mps", "cuda"):
            del kwargs["device"]
        return function(*args, **kwargs)


class Remote(torch.Tensor):
    """Like a tensor on a GPU, it must come to the CPU before numpy can read it."""

    def __array__(self, *args, **kwargs):
        raise TypeError("Use Tensor.cpu() to copy the tensor to host memory first.")

    numpy = __array__

    def cpu(self):
        return self.as_subclass(torch.Tensor)


@pytest.mark.parametrize(
    "model",
    [GenerativeMarkovOrderer(method="paper"), GMNClassifier(), Bruno()],
    ids=lambda model: type(model).__name__,
)
def test_the_cpu_stands_in_for_a_device_without_float64(model):
    expected = model.set_params(device="cpu", max_iter=2, random_state=0).fit(X, Y).score(X, Y)
    with Imitation():
        assert model.set_params(device="mps").fit(X, Y).score(X, Y) == expected


def test_work_in_float32_stays_on_such_a_device():
    with Imitation():
        assert resolve_device("mps", float64=False).type == "mps"


def test_cudas_linear_algebra_is_loaded_before_any_job_starts(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    with Imitation() as imitation:
        assert resolve_device("auto").type == "cuda"
    assert torch.linalg.cholesky in imitation.calls


@pytest.mark.parametrize(
    "move",
    [
        lambda values: torch.tensor(values).as_subclass(Remote),
        pytest.param(lambda values: torch.tensor(values, device="cuda"), marks=pytest.mark.cuda),
    ],
    ids=["imitated", "cuda"],
)
@pytest.mark.filterwarnings("ignore:The rows marked start lie in the middle")
def test_hints_and_orders_may_be_tensors_on_a_device(move):
    rows = np.arange(24)
    hints = {"sequences": rows // 12, "times": -(rows // 4.0), "start": rows == 11, "end": rows == 0}
    expected = GenerativeMarkovOrderer(random_state=0, device="cpu").fit(X, **hints)
    moved = {name: move(values) for name, values in hints.items()}
    model = GenerativeMarkovOrderer(random_state=0, device="cpu").fit(move(X), **moved)
    np.testing.assert_array_equal(model.order_, expected.order_)
    found = model.log_likelihood(X, move(model.order_), sequences=moved["sequences"])
    assert found == pytest.approx(expected.log_likelihood_)
    tau = kendall_score(hints["times"], sequences=hints["sequences"], order=model.order_)
    for given in ({"order": move(model.order_)}, {"position": move(model.position_)}):
        assert kendall_score(moved["times"], sequences=moved["sequences"], **given) == tau

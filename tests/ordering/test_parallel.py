"""Jobs, Dask, CUDA and progress bars: none changes what the model means."""

import pickle

import joblib
import numpy as np
import pytest
import torch
from sklearn import config_context
from sklearn.model_selection import GridSearchCV, GroupKFold

from shapes import helix, snapshots, strokes
from skgmn import GenerativeMarkovOrderer
from skgmn.metrics import kendall_score, kendall_scorer


def orderer(**parameters):
    return GenerativeMarkovOrderer(
        **{"method": "path", "hidden_layer_sizes": 4, "random_state": 0} | parameters
    )


@pytest.mark.parametrize("n_sequences", [1, 4])
@pytest.mark.usefixtures("brief_training")
def test_any_number_of_jobs_gives_the_same_result(n_sequences):
    X, sequences = np.random.default_rng(0).normal(size=(60, 4)), np.arange(60) % n_sequences
    serial, parallel = (orderer(n_jobs=n_jobs).fit(X, sequences=sequences) for n_jobs in (None, 3))
    np.testing.assert_array_equal(parallel.order_, serial.order_)
    assert parallel.log_likelihood_ == serial.log_likelihood_


@pytest.mark.usefixtures("brief_training")
def test_sequences_and_a_grid_search_on_dask():
    distributed = pytest.importorskip("distributed")
    X, t, sequences = strokes(4)
    serial = orderer().fit(X, sequences=sequences)
    search = GridSearchCV(
        orderer(), {"n_components": [1, 2]}, scoring=kendall_scorer, cv=GroupKFold(2), n_jobs=-1, refit=False
    )
    with (
        distributed.LocalCluster(
            n_workers=1,
            threads_per_worker=2,
            processes=False,
            protocol="tcp",
            host="127.0.0.1",
            dashboard_address=None,
        ) as cluster,
        distributed.Client(cluster) as client,
        joblib.parallel_config(backend="dask"),
        config_context(enable_metadata_routing=True),
    ):
        spread = orderer(n_jobs=-1).fit(X, sequences=sequences)
        tasks_run = sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
        search.fit(X, t, groups=sequences, sequences=sequences)
    assert tasks_run > 0
    np.testing.assert_array_equal(spread.order_, serial.order_)
    assert search.best_params_ == {"n_components": 2}


@pytest.mark.parametrize("method", ["path", "curve", "paper"])
def test_only_verbose_shows_progress(capsys, method):
    X, _ = helix(30)
    orderer(method=method).fit(X)
    assert capsys.readouterr() == ("", "")
    orderer(method=method, verbose=1).fit(X)
    assert "training" in capsys.readouterr().err


def test_a_model_set_for_cuda_predicts_without_one(monkeypatch):
    X, _ = helix(30)
    model = orderer(device="cpu").fit(X)
    np.testing.assert_array_equal(model.set_params(device="cuda:99").transform(X), model.order_)


@pytest.mark.cuda
@pytest.mark.parametrize(("fitted_on", "loaded_on"), [("cuda", "cpu"), ("cpu", "cuda")])
@pytest.mark.parametrize(
    "parameters", [{}, {"method": "curve"}, {"method": "paper"}, {"distribution": "bernoulli"}], ids=str
)
def test_cpu_and_cuda_agree_on_one_model(parameters, fitted_on, loaded_on):
    X = snapshots(80)[0]
    X = (X - X.min()) / np.ptp(X)
    model = orderer(device=fitted_on, **parameters).fit(X)
    assert {value.device.type for value in model.transition_.state_dict().values()} == {"cpu"}
    other = pickle.loads(pickle.dumps(model)).set_params(device=loaded_on)
    np.testing.assert_array_equal(other.transform(X), model.order_)
    np.testing.assert_array_equal(other.walk(X, 0, 5), model.walk(X, 0, 5))
    np.testing.assert_allclose(other.transition_log_proba(X, X), model.transition_log_proba(X, X), atol=1e-7)
    np.testing.assert_allclose(*(m.sample(X[:2], 3, random_state=0) for m in (model, other)), atol=1e-7)
    assert other.score(X) == pytest.approx(model.score(X))


@pytest.mark.cuda
def test_cuda_learns_several_sequences_and_leaves_its_generator_alone():
    X, t, sequences = strokes(8)
    state = torch.cuda.get_rng_state()
    torch.cuda.reset_peak_memory_stats()
    held = torch.cuda.memory_allocated()
    model = GenerativeMarkovOrderer(n_jobs=2, random_state=0).fit(X, sequences=sequences)
    assert torch.cuda.max_memory_allocated() > held
    assert torch.equal(torch.cuda.get_rng_state(), state)
    assert abs(kendall_score(t, order=model.order_, sequences=sequences, signed=True)) > 0.95

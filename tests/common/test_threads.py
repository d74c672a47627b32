"""Calls on small tables hold the libraries to one thread, and put them back."""

import threading

import numpy as np
import pytest
import torch
from threadpoolctl import threadpool_limits

from shapes import helix
from skgmn import GenerativeMarkovOrderer
from skgmn._common import threads
from skgmn._common.settings import Run


def counts():
    return {pool["num_threads"] for pool in threads._pools("blas").info()} | {torch.get_num_threads()}


@pytest.fixture(autouse=True)
def two_threads():
    torch.get_num_threads()
    with threadpool_limits(2):
        if counts() != {2}:
            pytest.skip("these libraries cannot be given two threads")
        yield


@pytest.mark.parametrize(("large", "expected"), [(10**6, {1}), (10, {2})])
def test_only_a_small_table_is_fitted_on_one_thread(large, expected, monkeypatch):
    monkeypatch.setattr(threads, "LARGE", large)
    seen = set()
    monkeypatch.setattr(GenerativeMarkovOrderer, "_publish", lambda *_: seen.update(counts()))
    GenerativeMarkovOrderer().fit(helix(20)[0])
    assert seen == expected
    assert counts() == {2}


def test_an_error_puts_the_threads_back():
    with pytest.raises(ValueError, match="infinity"):
        GenerativeMarkovOrderer().fit(np.full((5, 2), np.inf))
    assert counts() == {2}


def test_tasks_get_the_threads_that_the_libraries_gave_up():
    both = threading.Barrier(2)

    def task():
        both.wait(timeout=60)
        return counts(), threads.allowed_threads()

    with threads.serial_libraries():
        assert Run(n_jobs=None).map(task, [(), ()], "") == [({1}, 1)] * 2
    assert counts() == {2}


@pytest.mark.parametrize("run", [Run(n_jobs=1), Run(n_jobs=None).on_rows(5)])
def test_one_job_and_short_tasks_start_no_thread(run):
    assert run.map(threading.get_ident, [(), ()], "") == [threading.get_ident()] * 2


def test_threads_leave_a_long_sequence_its_order():
    X = np.random.default_rng(0).normal(size=(120, 6)).cumsum(axis=0) % 3
    one, two = (GenerativeMarkovOrderer(n_jobs=n_jobs, random_state=0).fit(X) for n_jobs in (1, None))
    np.testing.assert_array_equal(one.order_, two.order_)
    assert one.reliability_ == two.reliability_

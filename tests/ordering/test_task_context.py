"""Tasks in threads work as the caller would, and leave nothing behind."""

import contextlib
import os
import threading
import warnings

import joblib
import numpy as np
import pytest
import sklearn

from skgmn._common import threads
from skgmn._common.settings import Run


def test_tasks_see_the_callers_settings():
    def settings():
        return sklearn.get_config()["working_memory"], np.geterr()["divide"]

    with sklearn.config_context(working_memory=7), np.errstate(divide="ignore"):
        assert Run(n_jobs=2).map(settings, [(), ()], "") == [(7, "ignore")] * 2


def test_tasks_that_overlap_leave_no_warning_filter_behind():
    first_in, second_in, first_out = (threading.Event() for _ in range(3))

    def first():
        with warnings.catch_warnings(action="ignore"):
            first_in.set()
            second_in.wait(60)
        first_out.set()

    def second():
        first_in.wait(60)
        with warnings.catch_warnings():
            second_in.set()
            first_out.wait(60)

    before = list(warnings.filters)
    Run(n_jobs=2).map(lambda task: task(), [(first,), (second,)], "")
    assert warnings.filters == before


def test_joblibs_number_of_jobs_is_the_default(monkeypatch):
    monkeypatch.setattr("skgmn._common.settings.allowed_threads", lambda: 2)
    with joblib.parallel_config(n_jobs=1):
        assert Run(n_jobs=None).map(threading.get_ident, [(), ()], "") == [threading.get_ident()] * 2


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_undoes_what_another_thread_has_set():
    undone = []
    setting = threads.SharedSetting(lambda undo: undo.callback(undone.append, True))
    inside = threading.Thread(target=contextlib.ExitStack().enter_context, args=(setting,))
    inside.start()
    inside.join()
    if not (child := os.fork()):
        os._exit(len(undone))
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 1
    assert not undone

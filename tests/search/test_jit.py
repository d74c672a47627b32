import importlib
import sys

import pytest

FILES = {
    "numbers": "STEP = 1",
    "helpers": """
from skgmn._search.jit import lean_helper
from upgraded.numbers import STEP

@lean_helper
def advance(x):
    return x + STEP
""",
    "kernels": """
from skgmn._search.jit import kernel
from upgraded import helpers

@kernel
def run(x):
    return helpers.advance(x)
""",
}


@pytest.fixture
def package(tmp_path, monkeypatch):
    (tmp_path / "upgraded").mkdir()
    for name, source in FILES.items():
        (tmp_path / "upgraded" / f"{name}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    return tmp_path / "upgraded"


def run_afresh():
    """The kernel's answer as a new process would get it, and whether it came from the cache."""
    jit = importlib.import_module("skgmn._search.jit")
    jit._sources_digest.cache_clear()
    try:
        run = importlib.import_module("upgraded.kernels").run
        return run(10), bool(run.stats.cache_hits)
    finally:
        for name in [name for name in sys.modules if name.startswith("upgraded")]:
            del sys.modules[name]


def test_a_kernel_is_compiled_again_when_a_file_that_it_draws_on_changes(package):
    assert run_afresh() == (11, False)
    (package / "unrelated.py").write_text("STEP = 5")
    assert run_afresh() == (11, True)
    (package / "helpers.py").write_text(FILES["helpers"].replace("x + STEP", "2 * x + STEP"))
    assert run_afresh() == (21, False)
    (package / "numbers.py").write_text("STEP = 100")
    assert run_afresh() == (120, False)

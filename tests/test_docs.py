"""The manual, the docstrings' examples and the example scripts all run."""

import doctest
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from sklearn import config_context

import skgmn
from skgmn import datasets, metrics, plot

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    if BLOCK.search(page.read_text("utf-8"))
]
PUBLIC = [getattr(module, name) for module in (skgmn, datasets, metrics, plot) for name in module.__all__]


@pytest.fixture(autouse=True)
def sandbox(tmp_path, monkeypatch):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    pyplot.switch_backend("Agg")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["example"])
    with config_context():
        yield
    pyplot.close("all")


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_page(page):
    exec(compile("\n".join(BLOCK.findall(page.read_text("utf-8"))), str(page), "exec"), {})


@pytest.mark.parametrize(
    "public", [p for p in PUBLIC if ">>>" in p.__doc__], ids=lambda p: getattr(p, "__name__", "scorer")
)
def test_docstring(public):
    example = doctest.DocTestParser().get_doctest(public.__doc__, {}, repr(public), None, 0)
    assert doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example).failed == 0


# The tests of Bruno run its example, and check what it finds.
@pytest.mark.usefixtures("brief_training")
@pytest.mark.parametrize(
    "script",
    sorted(set(ROOT.glob("examples/*.py")) - {ROOT / "examples/odd_one_out.py"}),
    ids=lambda script: script.stem,
)
def test_example(script, capsys):
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out


def test_the_manual_builds_without_warnings(tmp_path):
    pytest.importorskip("sphinx")
    command = [sys.executable, "-m", "sphinx", "-W", "-q", ROOT / "docs", tmp_path]
    built = subprocess.run(command, capture_output=True, text=True, check=False)
    assert built.returncode == 0, built.stderr

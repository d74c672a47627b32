"""The Omniglot benchmarks start, resume and report, on six tiny characters."""

import numpy as np
import pytest
import torch

import bruno
import bruno_published


@pytest.fixture
def arguments(tmp_path, monkeypatch):
    y = np.repeat(np.arange(6), 20)
    X = np.random.default_rng(0).integers(0, 256, (6, 64), dtype=np.uint8)[y]
    (tmp_path / "classes").mkdir()
    np.savez(tmp_path / "classes" / "omniglot.npz", X=X, y=y, split=y // 2)
    for module in (bruno, bruno_published):
        monkeypatch.setattr(module, "SHAPE", (8, 8))
        monkeypatch.setattr(module, "TASKS", [(5, 1)])
    for name in ("N_CHARACTERS", "N_RESAMPLES", "N_GROUPS"):
        monkeypatch.setattr(bruno, name, 2)
    for name in ("FILTERS", "UNITS", "N_BLOCKS", "WARM_UP"):
        monkeypatch.setattr(bruno_published, name, 1 if name == "N_BLOCKS" else 2)
    with torch.random.fork_rng():
        yield ["--data", str(tmp_path), "--episodes", "2", "--device", "cpu"]


def test_the_default_fit_is_scored_and_kept(arguments, tmp_path, capsys):
    arguments += ["--out", str(tmp_path), "--steps", "1", "--tuning-steps", "1"]
    bruno.main(arguments)
    first = capsys.readouterr().out
    assert first.count("100.00 ± 0.00") == 2  # a class's drawings are all alike
    assert (tmp_path / "samples.png").exists()
    bruno.main(arguments)
    assert capsys.readouterr().out == first


def test_the_published_run_resumes_as_if_unbroken(arguments, tmp_path, capsys):
    for folder, steps in [("whole", 4), ("broken", 1), ("broken", 4)]:
        bruno_published.main(
            [*arguments, "--sets", "2", "--out", str(tmp_path / folder), "--steps", str(steps)]
        )
    whole, broken = (torch.load(tmp_path / name / "published.pt")["model"] for name in ("whole", "broken"))
    torch.testing.assert_close(broken, whole)
    assert whole["process.log_variance"].any()
    assert capsys.readouterr().out.count("100.00 ± 0.00") == 3

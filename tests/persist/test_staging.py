import itertools
import os
from pathlib import Path

import pytest

from skgmn._persist.staging import Staging

OLD = ("out/a/0000_a.png", "out/0000_b.png", "table.csv")


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.is_dir() or path.read_text() for path in folder.rglob("*")
    }


@pytest.fixture
def earlier(tmp_path):
    (tmp_path / "out" / "a").mkdir(parents=True)
    for name in OLD:
        (tmp_path / name).write_text("old")
    return tmp_path


def write(root, replaceable=OLD):
    with Staging() as staging:
        folder = staging.draft(root / "out")
        folder.mkdir()
        (folder / "0000_b.png").write_text("new")
        for name in ("table.csv", "new/page.html"):
            staging.draft(root / name).write_text("new")
        staging.commit({root / name for name in replaceable})


@pytest.mark.parametrize("has_links", [True, False])
@pytest.mark.parametrize("step_is_done", [True, False])
def test_an_interrupt_at_any_move_puts_all_back(earlier, monkeypatch, step_is_done, has_links):
    def refuse(*_):
        raise PermissionError

    def move(source, target, replace=os.replace):
        is_last = next(steps) == 0
        if step_is_done or not is_last:
            replace(source, target)
        if is_last:
            raise KeyboardInterrupt

    monkeypatch.setattr(os, "replace", move)
    monkeypatch.setattr(Path, "rename", move)
    if not has_links:
        monkeypatch.setattr(os, "link", refuse)
    before = contents(earlier)
    for n_steps in range(4 if has_links else 6):
        steps = itertools.count(-n_steps)
        with pytest.raises(KeyboardInterrupt):
            write(earlier)
        assert contents(earlier) == before
    write(earlier)
    written = dict.fromkeys(["out/0000_b.png", "table.csv", "new/page.html"], "new")
    assert contents(earlier) == {"out": True, "new": True, **written}


@pytest.mark.parametrize("kept", OLD[1:])
def test_a_file_that_is_not_replaceable_stops_the_commit(earlier, kept):
    before = contents(earlier)
    with pytest.raises(FileExistsError):
        write(earlier, set(OLD) - {kept})
    assert contents(earlier) == before


def test_a_folder_never_gives_way_to_a_file(earlier):
    before = contents(earlier)
    with Staging() as staging:
        staging.draft(earlier / "out").write_text("new")
        with pytest.raises(FileExistsError):
            staging.commit({earlier / "out"})
    assert contents(earlier) == before

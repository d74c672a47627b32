from pathlib import Path

import pytest

from skgmn._files.staging import check_targets, staged


def contents(folder):
    return {str(path.relative_to(folder)): path.is_dir() or path.read_text() for path in folder.rglob("*")}


@pytest.fixture
def earlier(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "0000_a.png").write_text("old")
    (tmp_path / "table.csv").write_text("old")
    return [tmp_path / "out", tmp_path / "table.csv"]


def write(targets, failure=None):
    with staged(targets) as (folder, table):
        folder.mkdir()
        (folder / "0000_b.png").write_text("new")
        table.write_text("new")
        if failure:
            raise failure


@pytest.mark.parametrize("failure", [KeyboardInterrupt, OSError])
def test_a_failure_leaves_no_trace_and_a_second_try_works(tmp_path, earlier, failure):
    before = contents(tmp_path)
    with pytest.raises(failure):
        write(earlier, failure)
    assert contents(tmp_path) == before
    write(earlier)
    assert contents(tmp_path) == {"out": True, str(Path("out/0000_b.png")): "new", "table.csv": "new"}


def test_a_failure_while_outputs_take_their_places_puts_all_back(tmp_path, earlier):
    before = contents(tmp_path)
    with pytest.raises(FileNotFoundError), staged(earlier) as (folder, _):
        folder.mkdir()
    assert contents(tmp_path) == before


def test_nothing_of_the_users_is_replaced(tmp_path, earlier):
    folder, table = earlier
    check_targets({folder: True, table: False}, [], force=True)
    for targets, inputs, force, message in [
        ({table: False}, [], False, "--force"),
        ({folder: True}, [], False, "--force"),
        ({table: False}, [folder / ".." / "table.csv"], True, "would replace the input"),
        ({folder: True}, [folder / "0000_a.png"], True, "would replace the input"),
        ({tmp_path: True}, [], True, "no numbered copy"),
        ({folder: False}, [], True, "is no file"),
        ({table / "x.csv": False}, [], True, "no folder"),
    ]:
        with pytest.raises(ValueError, match=message):
            check_targets(targets, inputs, force)

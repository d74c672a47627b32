"""No run loses a file."""

import contextlib
import os
import shutil
import signal
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from hypothesis import example, given, settings
from hypothesis import strategies as st
from PIL import Image

from skgmn._files import copies
from skgmn.cli import main

pytestmark = pytest.mark.usefixtures("brief_training")

FRAMES = np.arange(3, dtype="u1")[:, None, None] * 40 + np.arange(64, dtype="u1").reshape(8, 8)


def save_frames(folder, frames=FRAMES):
    Path(folder).mkdir(parents=True)
    for row, frame in enumerate(frames):
        Image.fromarray(frame).save(f"{folder}/{row}.png")


def snapshot():
    """Each file's bytes and mode, and each link's target."""
    return {
        path.resolve() if not path.is_symlink() else path: (
            os.readlink(path) if path.is_symlink() else (path.read_bytes(), path.stat().st_mode)
        )
        for path in Path().rglob("*")
        if path.is_symlink() or path.is_file()
    }


@pytest.fixture(scope="module", autouse=True)
def one_fit():
    """Every run here orders three frames, so all can share one model."""
    from skgmn import GenerativeMarkovOrderer

    fitted = GenerativeMarkovOrderer(random_state=0).fit(FRAMES / 255)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(GenerativeMarkovOrderer, "fit", lambda *_, **__: fitted)
        yield


DETOURS = ["", "./", "missing/../", "docs/../", "deep_link/../../", "missing/more/../../", "root_link/"]
OUTPUTS = [
    "docs/",
    "docs",
    "docs_link/",
    "docs/.",
    "docs/sub/..",
    "docs/sub/",
    "new/",
    "in/",
    "in_link/",
    ".",
]
OUTPUTS += ["own.csv", "own_link.csv", "input_link.csv", "dangling.csv", "docs/own.csv", "in/0.png/", "loop/"]
CONTENTS = ["20240612_101500.jpg", "0000_0.png", "sub/0001_1.png", "own.csv", ".DS_Store", "._0000_0.png"]
CONTENTS += ["copy", "unnumbered copy", "linked copy", "linked folder"]


def furnish(contents):
    save_frames("in")
    Path("docs/sub").mkdir(parents=True)
    Path("own.csv").write_text("the only copy")
    Path("own.csv").chmod(0o600)
    links = {"docs_link": "docs", "deep_link": "docs/sub", "root_link": ".", "in_link": "in", "loop": "loop"}
    links |= {"own_link.csv": "own.csv", "input_link.csv": "in/0.png", "dangling.csv": "absent.csv"}
    for content in contents:
        if content == "linked copy":
            links["docs/0002_2.png"] = "../in/2.png"
        elif content == "linked folder":
            links["docs/0003_in"] = "../in"
        elif "copy" in content:
            shutil.copy("in/1.png", "docs/0007_1.png" if content == "copy" else "docs/best.png")
        else:
            Path("docs", content).write_text("the only copy")
    for link, target in links.items():
        os.symlink(target, link)


@settings(max_examples=80, derandomize=True, deadline=None)
@given(
    names=st.lists(st.tuples(st.sampled_from(DETOURS), st.sampled_from(OUTPUTS)), min_size=1, max_size=2),
    contents=st.sets(st.sampled_from(CONTENTS), max_size=3),
    force=st.booleans(),
)
@example(names=[("", "docs/")], contents={"20240612_101500.jpg"}, force=True)
@example(names=[("missing/../", "docs/")], contents={"copy"}, force=False)
@example(names=[("missing/../", "own.csv")], contents=set(), force=False)
@example(names=[("", "docs/"), ("", "docs/own.csv")], contents={"copy", "own.csv", ".DS_Store"}, force=True)
def test_every_file_is_intact_unless_force_named_it(names, contents, force):
    with tempfile.TemporaryDirectory() as root, contextlib.chdir(root):
        furnish(contents)
        outputs = ["".join(name) for name in names]
        places = {Path(os.path.realpath(output)) for output in outputs}
        before = snapshot()
        status = main(
            ["order", "in", "-q", *(f"--output={output}" for output in outputs), *["--force"] * force]
        )
        after = snapshot()
        assert not list(Path().rglob(".skgmn-*"))
        if status:
            assert after == before
            return
        assert all(place.exists() for place in places)
        for path in (path for path in before if after.get(path) != before[path]):
            assert force
            assert path.parent.name != "in"
            if path.name == "0007_1.png":
                assert path.parent in places
            else:
                assert path in places
                assert after[path][1] == before[path][1]


def test_an_empty_folder_is_filled_and_stays_the_same_folder(skgmn):
    save_frames("in")
    Path("out").mkdir(0o700)
    before = Path("out").stat()
    skgmn("order in -o out")
    assert len(os.listdir("out")) == 3
    assert (Path("out").stat().st_ino, Path("out").stat().st_mode) == (before.st_ino, before.st_mode)


@pytest.mark.parametrize("source", ["in", "in.tif"])
def test_unsigned_copies_are_replaced_while_the_input_holds_them(skgmn, monkeypatch, source):
    monkeypatch.setattr(copies, "sign", lambda _: None)
    save_frames("in")
    save_frames("other", FRAMES + 1)
    tifffile.imwrite("in.tif", FRAMES, photometric="minisblack")
    for force in ("", "--force"):
        skgmn(f"order {source} -o out -o out/table.csv {force}")
    assert len(os.listdir("out")) == 4
    assert "cannot show" in skgmn("order other -o out -o out/table.csv --force", 1).said


def test_signed_copies_are_replaced_unless_they_were_changed(skgmn):
    save_frames("in")
    save_frames("other", FRAMES + 1)
    try:
        os.setxattr("in", "user.test", b"")
    except (OSError, AttributeError):
        pytest.skip("this disk has no extended attributes")
    skgmn("order in -o out")
    skgmn("order other -o out --force")
    retouched = min(Path("out").iterdir())
    retouched.write_bytes(retouched.read_bytes() + b"a caption")
    assert retouched.name in skgmn("order other -o out --force", 1).said


def test_output_that_the_next_run_would_read_is_refused(skgmn):
    save_frames("clips/a")
    for line in ("clips -o clips/ordered/", "clips -o clips/a/ordered/", "clips/a -o clips/a/all.tif"):
        assert "next run" in skgmn(f"order {line}", 1).said
    first = skgmn("order clips/a -o clips/a/ordered/ -o clips/a/table.csv -o -").table
    pd.testing.assert_frame_equal(skgmn("order clips/a").table, first)


@pytest.mark.parametrize("stop", ["SIGHUP", "SIGTERM"])
def test_a_hang_up_leaves_no_drafts(skgmn, monkeypatch, stop):
    stop = signal.Signals[stop]
    save_frames("in")
    monkeypatch.setattr(copies, "sign", lambda _: signal.raise_signal(stop))
    handler = signal.signal(stop, signal.SIG_DFL)
    try:
        skgmn("order in -o out", 130)
    finally:
        signal.signal(stop, handler)
    assert os.listdir() == ["in"]


def test_any_file_name_reaches_every_output(skgmn):
    save_frames("in")
    names = ["a\rb.png", "c\n\x1b.png", os.fsdecode(b"caf\xe9.png")]
    for row, name in enumerate(names):
        os.rename(f"in/{row}.png", f"in/{name}")
    Path("in", os.fsdecode(b"notes.\xe9")).touch()
    skgmn("order in -o out -o a.csv.gz -o a.xlsx --report a.html")
    assert sorted(pd.read_csv("a.csv.gz")["name"]) == [*names[:2], r"caf\xe9.png"]
    assert len(pd.read_excel("a.xlsx", engine="calamine")) == 3
    assert sorted(name[5:] for name in os.listdir("out")) == names

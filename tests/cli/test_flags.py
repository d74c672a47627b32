"""Each flag is applied or refused."""

from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from media import save_dicom

pytestmark = pytest.mark.usefixtures("brief_training")

T = np.random.default_rng(0).permutation(12)
TABLE = pd.DataFrame(np.exp(2j * np.pi * T[:, None] / 12).view(float), columns=["x", "y"])
FRAMES = (200 * np.exp(-((np.arange(32) - 5 - 2 * T[:, None]) ** 2) / 40)).astype("u1")[:, None].repeat(16, 1)


def save_photos(folder, seconds=None):
    Path(folder).mkdir(parents=True)
    for row, frame in enumerate(FRAMES):
        exif = Image.Exif()
        if seconds is not None:
            exif.get_ifd(0x8769)[0x9003] = f"2024:06:12 10:15:{seconds[row]:02}"
        Image.fromarray(frame).save(f"{folder}/{row:02}.png", exif=exif.tobytes())


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("in.csv --times x --times y", 2, "--times may be given only once"),
        ("in.csv --seed 1 --random-state=2", 2, "only once"),
        ("in.csv --times x --rough-times --strict-times", 2, "only once"),
        ("in.csv --sheet a", 1, "--sheet does not apply to a CSV"),
        ("in.csv --size 8", 1, "--size does not apply"),
        ("in.csv --layer counts", 1, "--layer does not apply"),
        ("in.csv --columns x --ignore x", 1, "both name 'x'"),
        ("in.csv --rough-times", 1, "--rough-times needs --times"),
        ("in.csv --key-added a", 1, "needs h5ad output"),
        ("in.csv --hints in.csv", 1, "No flag uses"),
        ("in.csv --reverse --method tree", 1, "several ends"),
        ("in --ignore x", 1, "--ignore does not apply to pictures"),
        ("in --series 1", 1, "--series does not apply"),
        ("in --prepare counts", 1, "--prepare does not apply"),
        ("in --fps 10 -o a.tif", 1, "needs video output"),
        ("in --start other/00.png", 1, "is none of"),
    ],
)
def test_what_cannot_be_honoured_is_refused(skgmn, line, status, message):
    TABLE.to_csv("in.csv", index=False)
    save_photos("in")
    save_photos("other")
    assert message in skgmn(f"order {line}", status).said


@pytest.mark.parametrize("flags", ["", "--cyclic"])
def test_reverse_turns_each_sequence(skgmn, flags):
    pd.concat([TABLE.assign(core="1.10"), (2 * TABLE).assign(core="1.1")]).to_csv("in.csv", index=False)
    forward = skgmn(f"order in.csv --sequences core {flags}").table
    backward = skgmn(f"order in.csv --sequences core {flags} --reverse").table
    assert forward["sequence"].nunique() == 2
    for sequence, rows in forward.groupby("sequence"):
        turned = backward[backward["sequence"] == sequence]
        assert turned["row"].tolist() == rows["row"].tolist()[::-1]
        np.testing.assert_allclose(turned["position"], rows["position"], atol=1e-5)
        np.testing.assert_array_equal(turned["confidence"][:-1], rows["confidence"][:-1][::-1])
        widths = [(part["high"] - part["low"] + 1e-4) % 1 for part in (turned, rows[::-1])]
        np.testing.assert_allclose(*widths, atol=1e-5)


def test_an_output_ordered_again_gives_the_same(skgmn):
    when = [f"2024-01-01T00:00:00.{10 * t:03}" for t in T]
    TABLE.assign(id=T * 7, when=when, low=TABLE["x"] / 2).to_csv("in.csv", index=False)
    skgmn("order in.csv --times when -o once.csv")
    once = pd.read_csv("once.csv")
    assert once["time"].nunique() == 12
    again = skgmn("order once.csv --times when")
    assert "Ordered by 3 columns" in again.said
    pd.testing.assert_frame_equal(again.table.drop(columns="row"), once.drop(columns="row"), atol=0.02)


def test_a_table_of_hints_keeps_names_apart(skgmn):
    TABLE.assign(context=[f"1.{t + 1}" for t in T]).to_csv("in.csv", index=False)
    Path("when.csv").write_text("context;depth\n1.1;9,25\n1.10;1,5\n")
    table = skgmn("order in.csv --hints when.csv --times depth").table
    ages = T[table["row"]].tolist()
    assert ages.index(9) < ages.index(0)


def test_distances_in_a_narrow_type(skgmn):
    np.save("in.npy", (2900 * np.abs(T - T[:, None])).astype(">i2"))
    assert skgmn(f"order in.npy --start {T.argmin()}").table["row"].tolist() == T.argsort().tolist()


def test_a_path_marks_only_its_own_file(skgmn):
    save_photos("in/a")
    save_photos("in/b")
    first, last = (f"{row:02}.png" for row in (T.argmin(), T.argmax()))
    table = skgmn(f"order in --sequences folder --start in/a/{last} --start ./in/b/{first}").table
    assert table["name"][[0, 12]].tolist() == [f"a/{last}", f"b/{first}"]


def test_unreadable_files_are_listed_last(skgmn):
    save_photos("in")
    Path("in/03.png").write_bytes(Path("in/03.png").read_bytes()[:60])
    Path("in/07.png").write_bytes(b"")
    Path("when.csv").write_text("file,second\n" + "".join(f"{row:02},{t}\n" for row, t in enumerate(T)))
    assert "--skip-bad" in skgmn("order in", 1).said
    table = skgmn(
        "order in --skip-bad --hints when.csv --times second -o - -o out -o a.xlsx --reverse --report a.html"
    ).table
    names = [f"{row:02}.png" for row in T.argsort()[::-1] if row not in (3, 7)]
    assert table["name"].tolist() == [*names, "03.png", "07.png"]
    assert (
        table["position"].isna().tolist() == table["unreadable"].notna().tolist() == [False] * 10 + [True] * 2
    )
    assert [path.name[5:] for path in sorted(Path("out").iterdir())] == names
    save_photos("examples/a")
    save_photos("examples/b")
    table = skgmn("classify examples in --skip-bad").table
    assert table["name"][table["label"].isna()].tolist() == ["03.png", "07.png"]


def test_exif_times_are_offered_and_can_be_used(skgmn):
    save_photos("in", T)
    said = skgmn(f"order in --end {T.argmin():02}.png").said
    assert "agrees with it, but runs backwards. To use it, give --times DateTimeOriginal" in said
    run = skgmn("order in --times DateTimeOriginal")
    assert run.table["row"].tolist() == T.argsort().tolist()
    assert "not used" not in run.said


def test_dicom_numbers_that_contradict_the_order_are_said(skgmn):
    Path("in").mkdir()
    for row, frame in enumerate(FRAMES.astype("u2")):
        save_dicom(f"in/{row}.dcm", frame, InstanceNumber=(T[row] + 3) % 12)
    said = skgmn(f"order in --start {T.argmin()}.dcm -o out.nii.gz").said
    assert "InstanceNumber, which was not used. The order found contradicts it, for 41% of pairs" in said
    np.testing.assert_array_equal(nibabel.load("out.nii.gz").get_fdata().T, FRAMES[T.argsort()])

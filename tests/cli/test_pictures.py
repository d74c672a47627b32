"""The command on folders, videos and stacks."""

import errno
import re
import shutil
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image
from PIL.ExifTags import IFD, Base

from media import load_video, save_dicom, save_video
from skgmn.datasets import load_cockatoo, load_mri

pytestmark = pytest.mark.usefixtures("brief_training")

CLIP = np.rint(255 * load_cockatoo().images[:24]).astype("u1")
SCAN = np.rint(4000 * load_mri().images[30:54]).astype("u2")
SHUFFLE = np.random.default_rng(0).permutation(24)
ORDER = np.argsort(SHUFFLE)


def save_folder(folder, frames, names=None):
    Path(folder).mkdir(parents=True)
    for name, frame in zip(names or [f"{row:02}.png" for row in range(len(frames))], frames, strict=True):
        Image.fromarray(frame).save(Path(folder, name))


def snapshot():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def pictures_in(folder):
    return np.array([Image.open(path) for path in sorted(Path(folder).iterdir())])


def test_a_folder_gives_copies_a_video_a_table_and_a_report(skgmn):
    names = [f"{row:02}_=A1&'x.png" for row in range(24)]
    save_folder("frames", CLIP[SHUFFLE], names)
    before = snapshot()
    run = skgmn(f"order frames --start {names[ORDER[0]]} -o ordered/ -o a.mkv -o - --report a.html")
    assert list(run.table) == [
        "name",
        "row",
        "position",
        "low",
        "high",
        "confidence",
        "progress",
        "duplicate_of",
    ]
    assert run.table["row"].tolist() == ORDER.tolist()
    copies = sorted(Path("ordered").iterdir())
    assert [path.name for path in copies] == [f"{place:04}_{names[row]}" for place, row in enumerate(ORDER)]
    assert [path.read_bytes() for path in copies] == [before[Path("frames", names[row])] for row in ORDER]
    np.testing.assert_array_equal(load_video("a.mkv", "gray"), CLIP)
    assert before.items() <= snapshot().items()
    page = Path("a.html").read_text("utf-8")
    assert re.search("<h1>(.*)</h1>", page)[1] == run.said.splitlines()[0]
    assert "&'x" not in page
    assert set(re.findall(r'(?:src|href)="(\w*)', page)) == {"data"}


def test_mixed_clips_get_a_folder_each(skgmn):
    scan = [
        np.asarray(Image.fromarray((frame // 16).astype("u1")).resize(CLIP.shape[:0:-1])) for frame in SCAN
    ]
    save_folder("frames", np.r_[CLIP, scan[:18]][np.random.default_rng(0).permutation(42)])
    assert "2 sequences" in skgmn("order frames --n-sequences auto -o out --report a.html").said
    found = sorted((pictures_in(folder) for folder in Path("out").iterdir()), key=len)
    for frames, clip in zip(found, [np.array(scan[:18]), CLIP], strict=True):
        assert np.array_equal(frames, clip) or np.array_equal(frames[::-1], clip)


def test_hints_for_pictures_come_from_subfolders_and_a_table(skgmn):
    save_folder("in/a", CLIP[:10], [f"a{row}.png" for row in range(10)])
    save_folder("in/b", CLIP[14:], [f"b{row}.png" for row in range(10)])
    Path("when.csv").write_text("file;second\na0;9,5\na9;1\nb/b0.png;2\nb9.png;8\n")
    table = skgmn("order in --sequences folder --hints when.csv --times second").table
    assert table["row"].tolist() == [*range(9, -1, -1), *range(10, 20)]
    assert table["sequence"].tolist() == [0] * 10 + [1] * 10


def test_a_video_comes_back_in_order(skgmn):
    save_video("in.mkv", CLIP[SHUFFLE], "ffv1", "gray", sound=True)
    said = skgmn(f"order in.mkv --start {ORDER[0]} -o out.mp4 -o out --report a.html").said
    np.testing.assert_array_equal(pictures_in("out"), CLIP)
    assert np.abs(load_video("out.mp4", "gray")[:, : CLIP.shape[1]] - 1.0 * CLIP).mean() < 3
    assert "out.mp4 does not keep the sound" in said


def test_a_stack_comes_back_at_full_depth(skgmn):
    tifffile.imwrite("in.tif", SCAN[SHUFFLE])
    skgmn(f"order in.tif --end {ORDER[-1]} -o out.tif -o out")
    np.testing.assert_array_equal(tifffile.imread("out.tif"), SCAN, strict=True)
    np.testing.assert_array_equal(pictures_in("out"), SCAN)


def test_dicom_slices_give_copies_and_a_stack(skgmn):
    Path("scan").mkdir()
    for row, values in enumerate(SCAN[SHUFFLE]):
        save_dicom(f"scan/IM{row:02}", values, RescaleSlope=1, RescaleIntercept=-1024)
    skgmn(f"order scan --start IM{ORDER[0]:02} -o out -o out.tif --report a.html")
    np.testing.assert_array_equal(tifffile.imread("out.tif"), SCAN - 1024.0)
    assert Path(f"out/0000_IM{ORDER[0]:02}").read_bytes() == Path(f"scan/IM{ORDER[0]:02}").read_bytes()


def test_two_echoes_are_two_sequences_and_one_makes_a_volume(skgmn):
    Path("scan").mkdir()
    tags = {"ImageOrientationPatient": [1, 0, 0, 0, 1, 0], "PixelSpacing": [0.5, 0.5]}
    for echo in (1, 2):
        for row in ORDER[ORDER < 10]:
            place = {"ImagePositionPatient": [0, 0, 2 * int(row)], "EchoNumbers": echo}
            save_dicom(f"scan/{echo}_{SHUFFLE[row]:02}", SCAN[row] // echo, **tags, **place)
    run = skgmn("order scan")
    assert pd.crosstab(run.table["sequence"], run.table["echo"]).to_numpy().max(axis=1).tolist() == [10, 10]
    assert "--series" in run.said
    for file in Path("scan").glob("2_*"):
        file.unlink()
    skgmn("order scan --times SlicePosition -o out.nii.gz")
    volume = nibabel.load("out.nii.gz")
    np.testing.assert_array_equal(np.asarray(volume.dataobj).T, SCAN[:10], strict=True)
    np.testing.assert_allclose(volume.affine, np.diag([-0.5, -0.5, 2, 1]))


def test_a_recovered_folder_goes_by_its_times_and_lists_what_is_lost(skgmn):
    Path("found").mkdir()
    for row in range(10):
        exif = Image.Exif()
        exif[IFD.Exif] = {Base.DateTimeOriginal: "2024:06:12 10:15:00", Base.SubsecTimeOriginal: f"{row}0"}
        Image.fromarray(CLIP[row]).save(f"found/F{9 - row}.CHK", "png", exif=exif.tobytes())
    Path("found/F4.CHK").write_bytes(Path("found/F4.CHK").read_bytes()[:-200])
    Path("found/empty.jpg").touch()
    assert re.search("F4.CHK.*empty.jpg.*--skip-bad", skgmn("order found", 1).said)
    table = skgmn("order found --skip-bad --times DateTimeOriginal -o - -o out.tif -o out").table
    assert table["name"].tolist() == [f"F{number}.CHK" for number in "9876532104"] + ["empty.jpg"]
    np.testing.assert_array_equal(tifffile.imread("out.tif"), np.delete(CLIP[:10], 5, axis=0))
    np.testing.assert_array_equal(pictures_in("out"), np.delete(CLIP[:10], 5, axis=0))


@pytest.mark.parametrize(
    ("failure", "status", "message"),
    [
        (OSError(errno.ENOSPC, "No space left on device"), 1, "No space left"),
        (KeyboardInterrupt(), 130, "Interrupted"),
    ],
)
def test_a_failure_while_writing_leaves_nothing(skgmn, monkeypatch, failure, status, message):
    def copy_and_fail(source, target):
        Path(target).write_bytes(b"half")
        raise failure

    save_folder("frames", CLIP[:4])
    before = snapshot()
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "copyfile", copy_and_fail)
        assert message in skgmn("order frames -o a.csv -o new/out", status).said
    assert snapshot() == before
    skgmn("order frames -o a.csv -o new/out")
    assert "--force" in skgmn("order frames -o new/out", 1).said
    skgmn("order frames -o new/out --force")
    assert len(pictures_in("new/out")) == 4


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-o frames --force", "would replace the input"),
        ("--report frames/00.png --force", "would replace the input"),
        ("-o a.doc", "End the name with one of .csv"),
        ("-o a.h5ad", "cannot be written as 'a.h5ad'"),
        ("-o a.csv --report a.csv", "same name"),
        ("--start 77.png", "none of '00.png'"),
        ("--times when", "--hints"),
        ("--n-sequences few", "--n-sequences must be"),
    ],
)
def test_a_mistake_is_one_line_and_changes_nothing(skgmn, flags, message):
    save_folder("frames", CLIP[:3])
    before = snapshot()
    assert message in skgmn(f"order frames {flags}", 1).said
    assert snapshot() == before

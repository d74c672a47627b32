"""Folders as a recovery tool, a phone or a disc leaves them."""

import io
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from PIL.ExifTags import IFD, Base
from scipy.ndimage import zoom

import skgmn
from media import save_dicom
from skgmn._files.folder import read_folder

PHOTO = zoom(np.random.default_rng(0).uniform(30, 220, (8, 8, 3)), (12, 16, 1), order=1).astype("u1")

HEIC = Path(__file__).parent / "data" / "sideways.heic"
"""Red beside blue, with an orientation that puts the red on top."""

needs_posix = pytest.mark.skipif(sys.platform != "linux", reason="needs its links and names")


def encoded(form, **options):
    Image.fromarray(PHOTO).save(content := io.BytesIO(), form, **options)
    return content.getvalue()


def save(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(encoded("png"))


@pytest.mark.parametrize("form", ["jpeg", "png", "tiff", "webp", "bmp", "avif", "jpeg2000", "ppm"])
def test_a_picture_is_known_by_its_content(tmp_path, form):
    names = ["FILE0001.CHK", "f0002", "wrong.dcm", "wrong.mp4", "wrong.png", "wrong.txt"]
    content = encoded(form)
    for name in [*names, "beside.thm", "beside.NEF"]:
        (tmp_path / name).write_bytes(content)
    (tmp_path / "FILE0003.CHK").write_text("BMW, GIF and P5 are words")
    found = skgmn.read(tmp_path)
    assert found.names == names
    assert np.abs(255 * found.data - PHOTO).mean() < 4


def test_heic_is_upright_and_dated_and_leaves_pillow_as_it_was(tmp_path):
    shutil.copy(HEIC, tmp_path / "a.HEIC")
    shutil.copy(HEIC, tmp_path / "b.jpg")
    found = skgmn.read(tmp_path)
    assert found.data.shape == (2, 32, 16, 3)
    np.testing.assert_allclose(255 * found.data[1, [2, -2], 5], [[220, 30, 30], [30, 30, 220]], atol=8)
    assert found.frame.iloc[0].tolist() == [pd.Timestamp("2024-06-12 10:15"), "Apple iPhone 12"]
    assert "HEIF" not in Image.OPEN


@pytest.mark.parametrize("filling", [b"", bytes(8000)])
def test_the_sound_part_of_a_jpeg_is_kept(tmp_path, filling):
    whole = encoded("jpeg", quality=95)
    (tmp_path / "a.jpg").write_bytes(whole + filling)
    (tmp_path / "b.jpg").write_bytes(whole + b"a motion photo's film")
    (tmp_path / "torn.jpg").write_bytes(whole[: len(whole) * 3 // 4] + filling)
    found = skgmn.read(tmp_path)
    assert found.notes == ["Cut short, and read as far as they go: torn.jpg."]
    np.testing.assert_array_equal(found.data[2, :32], found.data[0, :32])
    np.testing.assert_allclose(found.data[2, -8:], 0.5, atol=0.01)
    with pytest.raises(ValueError, match=r"torn\.jpg cannot be read"):
        read_folder(tmp_path, deep=True).verify()


def test_all_unreadable_files_are_named_at_once_or_left_out(tmp_path):
    bad = {
        "0_empty.png": b"",
        "2_half": encoded("png")[:2000],
        "3_stub.jpg": encoded("jpeg")[:650],
        "4_header.CHK": encoded("jpeg")[:30],
        "5_cut.heic": HEIC.read_bytes()[:-40],
        "6_film.webp": encoded("webp", save_all=True, append_images=[Image.fromarray(255 - PHOTO)]),
    }
    for name, content in bad.items():
        (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=r"Replace them\.$"):
        skgmn.read(tmp_path, skip_bad=True)
    save(tmp_path, "1.png", "7.png")
    with pytest.raises(ValueError, match="skip_bad=True") as refusal:
        skgmn.read(tmp_path)
    source = read_folder(tmp_path, skip_bad=True)
    assert len(source.shrink()) == 2
    assert source.names == [file.name for file in source.files] == ["1.png", "7.png"]
    assert source.n_bytes.tolist() == [len(encoded("png"))] * 2
    np.testing.assert_array_equal(list(source.pixels([1, 0])), [PHOTO] * 2)
    assert set(source.unreadable) == set(bad)
    assert all(name in str(refusal.value) and name in source.notes[0] for name in bad)


def save_dated(path, time, **details):
    exif = Image.Exif()
    exif.update({Base.Make: "Canon", Base.Model: "Canon EOS R"})
    exif[IFD.Exif] = {Base[name]: text for name, text in {"DateTimeOriginal": time, **details}.items()}
    Image.fromarray(PHOTO).save(path, exif=exif.tobytes())


@pytest.mark.parametrize("ending", [".jpg", ".png", ".webp", ".tif", ".avif"])
def test_times_and_cameras_are_columns(tmp_path, ending):
    save_dated(tmp_path / f"a{ending}", "2024:06:12 10:15:00", SubsecTimeOriginal="05")
    save_dated(tmp_path / f"b{ending}", "2024:06:12 10:15:00", SubsecTimeOriginal="5  ")
    save_dated(tmp_path / f"c{ending}", "0000:00:00 00:00:00")
    save(tmp_path, "d.png")
    frame = skgmn.read(tmp_path).frame
    seconds = (frame["DateTimeOriginal"] - pd.Timestamp("2024-06-12 10:15")).dt.total_seconds()
    np.testing.assert_array_equal(seconds, [0.05, 0.5, np.nan, np.nan])
    assert frame["camera"].fillna("").tolist() == ["Canon EOS R"] * 3 + [""]
    assert read_folder(tmp_path).order_columns == ["DateTimeOriginal"]


def test_clocks_in_two_zones_and_two_bodies(tmp_path):
    save_dated(tmp_path / "a.jpg", "2024:06:12 10:15:00", OffsetTimeOriginal="+02:00", BodySerialNumber="1")
    save_dated(tmp_path / "b.jpg", "2024:06:12 06:00:00", OffsetTimeOriginal="-03:30", BodySerialNumber="2")
    found = skgmn.read(tmp_path)
    assert found.frame["DateTimeOriginal"].dt.strftime("%H:%M").tolist() == ["08:15", "09:30"]
    assert found.frame["camera"].tolist() == ["Canon EOS R 1", "Canon EOS R 2"]
    assert "UTC" in found.notes[0]


def test_a_logo_does_not_hide_the_scans_below_it(tmp_path):
    save(tmp_path, "logo.png")
    (tmp_path / "scans").mkdir()
    for number in range(3):
        save_dicom(tmp_path / "scans" / f"IM{number}", PHOTO[..., 0].astype("u2"))
    found = skgmn.read(tmp_path)
    assert found.names == ["scans/IM0", "scans/IM1", "scans/IM2"]
    assert "not 'logo.png'" in found.notes[-1]
    save(tmp_path, "a.png", "b.png")
    assert "'scans' were not read" in skgmn.read(tmp_path).notes[-1]


@needs_posix
def test_links_are_followed_once(tmp_path):
    save(tmp_path, "in/own/a.png", "far/b.png", "elsewhere.png")
    for link, target in {"linked": "../far", "again": "own", "own/loop": "..", "up": ".."}.items():
        (tmp_path / "in" / link).symlink_to(target)
    found = skgmn.read(tmp_path / "in")
    assert found.names == ["linked/b.png", "own/a.png"]
    assert "3 subfolder" in found.notes[0]
    (tmp_path / "in/own/lost.png").symlink_to("nowhere")
    with pytest.raises(ValueError, match=r"own/lost\.png cannot be read"):
        skgmn.read(tmp_path / "in")


@needs_posix
@pytest.mark.parametrize("form", ["tiff", "heic", "jpeg"])
def test_any_name_can_be_opened(tmp_path, form):
    content = HEIC.read_bytes() if form == "heic" else encoded(form)
    for name in (b"a\r\n\x01", b"caf\xe9", b"star*?"):
        (tmp_path / os.fsdecode(name)).write_bytes(content)
    assert skgmn.read(tmp_path).names == ["a\r\n\x01", "caf\\xe9", "star*?"]

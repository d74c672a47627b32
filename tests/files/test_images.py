"""Single pictures, stacks and folders, as their own libraries write them."""

import os
import subprocess
import sys

import numpy as np
import pytest
import tifffile
from PIL import Image
from PIL.ImageOps import exif_transpose

import skgmn
from skgmn import ImageEncoder
from skgmn._files import limits
from skgmn._files.image import read_pixels
from skgmn._files.tiff import TiffFrames, write_stack

RNG = np.random.default_rng(0)
GREY, COLOUR = RNG.random((10, 12)), RNG.random((10, 12, 3))
BYTES, DEEP = (255 * COLOUR).astype("u1"), (60000 * COLOUR).astype("u2")
STACK = RNG.integers(0, 60000, (6, 10, 12)).astype("u2")
STAINS = RNG.integers(0, 60000, (6, 2, 10, 12)).astype("u2")


def row(image):
    return ImageEncoder().fit_transform([image])[0]


@pytest.mark.parametrize(
    ("shown", "stored", "options"),
    [
        (DEEP, DEEP.transpose(2, 0, 1), {"photometric": "rgb", "planarconfig": "separate"}),
        (DEEP, None, {"byteorder": ">"}),
        (DEEP, None, {"compression": "lzw", "predictor": True, "tile": (16, 16)}),
        (GREY, None, {}),
        (COLOUR.astype("f4"), None, {"photometric": "rgb"}),
        ((200 * GREY - 100).astype("i1"), None, {}),
        ((4e4 * GREY - 2e4).astype("i2"), None, {"bigtiff": True}),
        ((4e9 * GREY).astype("u4"), None, {}),
        (DEEP[..., 0], 65535 - DEEP[..., 0], {"photometric": "miniswhite"}),
        (GREY > 0.5, GREY <= 0.5, {"photometric": "miniswhite"}),
        (DEEP[..., :2], None, {}),
        (DEEP[..., :2], None, {"photometric": "minisblack", "planarconfig": "contig"}),
        (DEEP[..., :2], DEEP[..., :2].transpose(2, 0, 1), {"imagej": True, "metadata": {"axes": "CYX"}}),
        (DEEP[..., [0, 1, 2, 0]], None, {"photometric": "rgb", "extrasamples": ["unspecified"]}),
        (DEEP, np.dstack([DEEP, np.full((10, 12), 65535, "u2")]), {"photometric": "rgb"}),
        (np.full((10, 12, 3), 255, "u1"), np.dstack([BYTES, 0 * BYTES[..., 0]]), {"photometric": "rgb"}),
    ],
)
def test_a_tiff_gives_the_row_of_the_picture_that_it_shows(tmp_path, shown, stored, options):
    tifffile.imwrite(tmp_path / "a.tif", shown if stored is None else stored, **options)
    np.testing.assert_allclose(row(tmp_path / "a.tif"), row(shown), rtol=1e-6)


@pytest.mark.parametrize(
    ("mode", "compression"), [("P", None), ("CMYK", None), ("1", "group4"), ("RGB", "jpeg"), ("YCbCr", None)]
)
def test_a_tiff_by_pillow_looks_as_pillow_shows_it(tmp_path, mode, compression):
    image = Image.fromarray(np.kron(BYTES, np.ones((16, 16, 1), "u1"))).convert(mode)
    image.save(tmp_path / "a.tif", compression=compression)
    difference = read_pixels(tmp_path / "a.tif") - np.asarray(image.convert("RGB"), float)
    assert np.abs(difference).mean() < 3


@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_is_undone(tmp_path, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(BYTES).save(tmp_path / "a.png", exif=exif)
    tifffile.imwrite(tmp_path / "a.tif", BYTES, extratags=[(274, "H", 1, orientation)])
    with Image.open(tmp_path / "a.png") as image:
        expected = row(np.asarray(exif_transpose(image)))
    np.testing.assert_array_equal([row(tmp_path / "a.png"), row(tmp_path / "a.tif")], [expected] * 2)


def test_a_thumbnail_is_no_frame(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(BYTES[::2, ::2], subfiletype=1)
        file.write(BYTES)
    np.testing.assert_array_equal(read_pixels(tmp_path / "a.tif"), BYTES)


@pytest.mark.parametrize("n_stains", [2, 4])
def test_every_stain_is_data(n_stains):
    stains = np.dstack([GREY] * (n_stains - 1) + [0 * GREY])
    np.testing.assert_allclose(row(stains), stains.ravel(), rtol=1e-6)


def test_a_channel_that_the_encoder_has_no_room_for_is_not_dropped_silently():
    encoder = ImageEncoder().fit([BYTES])
    opaque = np.dstack([BYTES, np.full((10, 12), 255, "u1")])
    np.testing.assert_array_equal(encoder.transform([opaque]), encoder.transform([BYTES]))
    with pytest.warns(UserWarning, match="last is taken as transparency"):
        encoder.transform([BYTES[..., [0, 1, 2, 0]]])


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_damaged_exif_never_stops_a_jpeg(tmp_path):
    exif = Image.Exif()
    exif.update({274: 6, 282: 72.0, 283: 72.0, 296: 2, 271: "maker"})
    whole = exif.tobytes()
    for place in range(6, len(whole)):
        for byte in (b"\x02", b"\x05", b"\xff"):
            Image.fromarray(BYTES).save(tmp_path / "a.jpg", exif=whole[:place] + byte + whole[place + 1 :])
            assert read_pixels(tmp_path / "a.jpg").size == BYTES.size


@pytest.mark.parametrize(
    ("stored", "options"),
    [
        (STACK, {}),
        (STACK, {"imagej": True}),
        (STACK, {"metadata": None, "compression": "zlib"}),
        (STACK, {"imagej": True, "truncate": True, "metadata": {"axes": "ZYX"}}),
        (STAINS, {"imagej": True, "metadata": {"axes": "TCYX"}}),
        (STAINS.swapaxes(0, 1), {"ome": True, "metadata": {"axes": "CZYX"}}),
        (STAINS.transpose(0, 2, 3, 1), {}),
    ],
)
def test_a_stack_is_read_and_written_at_full_depth(tmp_path, stored, options):
    tifffile.imwrite(tmp_path / "in.tif", stored, **options)
    frames = STACK if stored.ndim == 3 else STAINS.transpose(0, 2, 3, 1)
    np.testing.assert_allclose(skgmn.read(tmp_path / "in.tif").data, frames / 65535, rtol=1e-6)
    rows = np.array([4, 0, 5, 2, 1, 3])
    write_stack(tmp_path / "out.tif", TiffFrames(tmp_path / "in.tif"), rows)
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "out.tif"), frames[rows], strict=True)


def test_a_stack_keeps_its_look_and_scale(tmp_path):
    options = {"photometric": "miniswhite", "resolution": (20, 30), "resolutionunit": "centimeter"}
    with tifffile.TiffWriter(tmp_path / "in.tif") as file:
        for frame in STACK:
            file.write(frame, **options)
    write_stack(tmp_path / "out.tif", TiffFrames(tmp_path / "in.tif"), np.arange(6)[::-1])
    with tifffile.TiffFile(tmp_path / "out.tif") as file:
        np.testing.assert_array_equal(file.asarray(), STACK[::-1])
        assert (file.pages[0].photometric, file.pages[0].resolution, file.pages[0].resolutionunit) == (
            0,
            (20, 30),
            3,
        )


@pytest.mark.parametrize("options", [{}, {"metadata": None, "compression": "zlib"}, {"imagej": True}])
def test_a_stack_that_is_cut_short_is_refused(tmp_path, options):
    tifffile.imwrite(path := tmp_path / "a.tif", STACK, **options)
    path.write_bytes(path.read_bytes()[:1200])
    with pytest.raises(ValueError, match=r"a\.tif cannot be read"):
        skgmn.read(path)


def test_a_folder_gives_its_images_and_counts_the_rest(tmp_path):
    names = ["A.JPG", "b.png", "写真 é.png"]
    for name in names:
        Image.fromarray(BYTES).save(tmp_path / name)
    for name in ["._b.png", "Thumbs.db", ".DS_Store", "notes.txt"]:
        (tmp_path / name).write_bytes(b"\0\5\26\7")
    (tmp_path / "ordered").mkdir()
    Image.fromarray(BYTES).save(tmp_path / "ordered" / "c.png")
    found = skgmn.read(tmp_path)
    assert found.names == names
    np.testing.assert_allclose(found.data[1], BYTES / 255, rtol=1e-6)
    assert "Skipped 5 other files" in found.notes[0]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no such names")
def test_subfolders_count_where_there_is_nothing_else(tmp_path):
    for name in ["one/a.png", os.fsdecode(b"two/\xe9.png"), "__MACOSX/one/a.png"]:
        (tmp_path / name).parent.mkdir(parents=True)
        Image.fromarray(BYTES).save(tmp_path / name)
    found = skgmn.read(tmp_path)
    assert (found.names, list(found.frame["folder"])) == (["one/a.png", "two/\\xe9.png"], ["one", "two"])


def test_pictures_shrink_in_proportion(tmp_path):
    Image.new("RGB", (1920, 1080), "red").save(tmp_path / "a.jpg")
    assert skgmn.read(tmp_path).data.shape == (1, 103, 184, 3)
    np.testing.assert_allclose(
        skgmn.read(tmp_path, size=12).data, np.tile([1, 0, 0], (1, 9, 16, 1)), atol=0.02
    )


def test_what_is_past_a_limit_is_refused_from_its_header(tmp_path, monkeypatch):
    tifffile.imwrite(tmp_path / "a.tif", shape=(20000, 20000), dtype="u1")
    with pytest.raises(ValueError, match="limit is 150,000,000"):
        skgmn.read(tmp_path)
    monkeypatch.setattr(limits, "MAX_FRAMES", 5)
    tifffile.imwrite(tmp_path / "a.tif", STACK)
    with pytest.raises(ValueError, match="6 frames or more, and the limit is 5"):
        skgmn.read(tmp_path / "a.tif")


def test_npy_holds_frames_or_rows_but_no_pickle(tmp_path):
    np.save(path := tmp_path / "a.npy", STAINS)
    assert skgmn.read(path).data.shape == (6, 10, 12, 2)
    np.save(path, GREY)
    np.testing.assert_array_equal(skgmn.read(path).data, GREY)
    np.save(path, np.array([{}, {}]))
    with pytest.raises(ValueError, match="cannot be read as a NumPy array"):
        skgmn.read(path)


def test_reading_needs_neither_torch_nor_an_extra(tmp_path):
    Image.fromarray(BYTES).save(tmp_path / "a.png")
    (tmp_path / "a.csv").write_text("x,y\n1.5,2\n")
    program = (
        "import sys, skgmn; skgmn.read('.'); skgmn.read('a.csv');"
        "assert not {'torch', 'av', 'pydicom', 'anndata', 'python_calamine'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)


def test_a_missing_library_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    (tmp_path / "a.mp4").touch()
    with pytest.raises(ImportError, match="extra 'video': pip install av"):
        skgmn.read(tmp_path / "a.mp4")

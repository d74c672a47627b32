import struct
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import zoom

import skgmn
from media import load_video, save_video
from skgmn._files import limits, video, video_frames
from skgmn._files.folder import read_folder
from skgmn._files.reading import open_source
from skgmn._files.video import write_video
from skgmn._files.video_frames import VideoFrames

CLIP = zoom(np.random.default_rng(0).uniform(30, 220, (8, 2, 3, 3)), (1, 17, 18, 1), order=1).astype("u1")
ROWS = np.array([5, 0, 7, 2, 1, 6, 3, 4])


def rewritten(path, name):
    notes = write_video(path.with_name(name), VideoFrames(path), ROWS, (0, 1))
    return path.with_name(name), notes


def error(found, expected):
    assert found.shape == expected.shape
    return np.abs(found.astype(float) - expected).mean()


@pytest.mark.parametrize("rotation", [0, 90, 180, -90])
def test_frames_are_read_and_written_upright(tmp_path, rotation):
    path = save_video(tmp_path / "in.mp4", np.rot90(CLIP, -rotation // 90, (1, 2)), rotation=rotation)
    assert error(255 * skgmn.read(path).data, CLIP) < 3
    assert skgmn.read(path, size=20).data.shape == (8, 15, 25, 3)
    written, notes = rewritten(path, "out.mp4")
    assert error(load_video(written), CLIP[ROWS]) < 4
    assert notes == []


@pytest.mark.parametrize("ending", video.CODECS)
@pytest.mark.parametrize("layout", ["bgr0", "yuv444p"])
def test_every_ending_takes_odd_sizes_and_keeps_colours(tmp_path, ending, layout):
    path = save_video(tmp_path / "in.mkv", CLIP[:, :33, :51], "ffv1", layout)
    written, notes = rewritten(path, f"out{ending}")
    frames = load_video(written)
    assert error(frames[:, :33, :51], CLIP[ROWS, :33, :51]) < 4
    assert (frames.shape[1:3] != (33, 51)) == ("52 × 34" in "".join(notes))
    with av.open(written) as container:
        assert ending in (".mkv", ".avi") or container.streams.video[0].pix_fmt == "yuv420p"


@pytest.mark.parametrize(
    ("matrix", "shown"),
    [
        ((-1, 0, 0, 1), CLIP[:, :, ::-1]),
        ((1, 0, 0, -1), CLIP[:, ::-1]),
        ((0, 1, 1, 0), CLIP.swapaxes(1, 2)),
        ((0, -1, -1, 0), CLIP.swapaxes(1, 2)[:, ::-1, ::-1]),
    ],
)
def test_a_mirror_is_no_turn(tmp_path, matrix, shown):
    path = save_video(tmp_path / "in.mov", CLIP)
    content = bytearray(path.read_bytes())
    entries = [entry << 16 for entry in (*matrix[:2], 0, *matrix[2:])]
    struct.pack_into(">5i", content, content.index(b"tkhd") + 44, *entries)
    path.write_bytes(content)
    assert error(255 * skgmn.read(path).data, shown) < 3
    assert error(load_video(rewritten(path, "out.mp4")[0]), shown[ROWS]) < 4


@pytest.mark.parametrize("ending", [".mp4", ".mkv", ".avi", ".webm"])
@pytest.mark.parametrize("rotation", [0, 90])
def test_wide_pixels_keep_their_shape(tmp_path, ending, rotation):
    path = save_video(tmp_path / "in.mp4", CLIP, rotation=rotation, sample_aspect_ratio=Fraction(2))
    shown = np.rot90(CLIP.repeat(2, axis=2), rotation // 90, (1, 2))
    assert error(255 * skgmn.read(path).data, shown) < 4
    written = 255 * skgmn.read(rewritten(path, f"out{ending}")[0], size=30).data
    assert error(written, 255 * skgmn.read(path, size=30).data[ROWS]) < 5


@pytest.mark.parametrize("ending", [".mp4", ".mkv", ".avi", ".webm"])
@pytest.mark.parametrize(
    ("name", "codec", "layout", "tags"),
    [
        ("in.mp4", "libx264", "yuv420p", {"colorspace": 1, "color_range": 2, "rotation": 180}),
        ("in.mp4", "libx264", "yuv420p", {"colorspace": 1, "color_range": 1}),
        ("in.mp4", "libx264", "yuv422p10le", {"colorspace": 9, "color_range": 2}),
        ("in.avi", "mjpeg", "yuvj422p", {}),
        ("in.mkv", "ffv1", "gray", {}),
    ],
)
def test_range_and_matrix_survive(tmp_path, ending, name, codec, layout, tags):
    path = save_video(tmp_path / name, CLIP, codec, layout, **tags)
    written = skgmn.read(rewritten(path, f"out{ending}")[0]).data
    given = skgmn.read(path).data[ROWS].reshape(8, 34, 54, -1)
    assert 255 * np.abs(written.reshape(8, 34, 54, -1) - given).mean() < (1 if ending in ".mkv.avi" else 3)


@pytest.mark.parametrize("name", ["in.mp4", "in.mkv", "in.avi", "in.ts"])
def test_a_video_is_known_without_its_ending(tmp_path, name):
    path = save_video(tmp_path / name, CLIP).rename(tmp_path / "FILE0001.CHK")
    assert error(255 * skgmn.read(path).data, CLIP) < 3


@pytest.mark.parametrize("form", ["webp", "png", "avif"])
def test_an_animation_comes_back_in_any_order_and_at_its_rate(tmp_path, form):
    first, *rest = map(Image.fromarray, CLIP)
    first.save(tmp_path / "a", form, save_all=True, append_images=rest, duration=100, quality=95, speed=10)
    source = open_source(tmp_path / "a", None)
    assert error(255 * source.shrink(), CLIP) < 3
    assert error(np.array(list(source.pixels(ROWS))), CLIP[ROWS]) < 3
    assert source.rate == 10


def test_a_tag_in_an_old_encoding_is_no_obstacle(tmp_path):
    path = save_video(tmp_path / "in.avi", CLIP, "ffv1", "bgr0")
    assert b"Lavf" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"Lavf", "Café".encode("latin-1")))
    assert error(255 * skgmn.read(path).data, CLIP) < 1


def test_depth_is_kept_or_its_loss_is_said(tmp_path, monkeypatch):
    monkeypatch.setattr(video_frames, "SPOOL_BYTES", 15_000)  # several passes
    deep = CLIP[..., 0].astype("u2") * 250 + 7
    path = save_video(tmp_path / "in.mkv", deep, "ffv1", "gray16le")
    np.testing.assert_array_equal(load_video(rewritten(path, "out.mkv")[0], "gray16le"), deep[ROWS])
    written, notes = rewritten(path, "out.mp4")
    assert "16 bits become 8" in notes[0]
    assert error(load_video(written, "gray16le"), deep[ROWS]) < 800


def test_sound_and_an_uneven_rate_are_said_to_be_dropped(tmp_path):
    path = save_video(tmp_path / "in.mp4", CLIP, stamps=[0, 1, 2, 6, 7, 8, 15, 16], sound=True)
    written, notes = rewritten(path, "out.mp4")
    assert error(load_video(written), CLIP[ROWS]) < 4
    assert ["sound" in notes[0], "variable frame rate" in notes[1]] == [True, True]


def test_the_frame_rate_is_kept(tmp_path):
    with av.open(rewritten(save_video(tmp_path / "in.mp4", CLIP), "out.mp4")[0]) as container:
        assert container.streams.video[0].average_rate == 30


def test_an_animated_gif_is_a_video(tmp_path):
    first, *rest = map(Image.fromarray, CLIP)
    first.save(tmp_path / "a.gif", save_all=True, append_images=rest, duration=40)
    assert error(255 * skgmn.read(tmp_path / "a.gif").data, CLIP) < 5


def test_pictures_of_any_size_and_depth_make_one_video(tmp_path):
    pictures = [CLIP[0], CLIP[1, :, :, 0].astype("u2") * 257, CLIP[2, :, :20], CLIP[3]]
    for number, pixels in enumerate(pictures):
        Image.fromarray(pixels).save(tmp_path / f"{number}.png")
    notes = write_video(tmp_path / "out.mp4", read_folder(tmp_path), np.arange(4), (0, 1))
    frames = load_video(tmp_path / "out.mp4")
    assert error(frames[[0, 3]], CLIP[[0, 3]]) < 4
    assert error(frames[1, ..., 1], CLIP[1, ..., 0]) < 4
    assert frames[2, :, :10].max() < 10
    assert "fitted into 54 × 34" in notes[0]


@pytest.mark.parametrize("content", [b"", b"<html>", b"ffconcat version 1.0\nfile in.mp4\n"])
def test_what_is_no_video_is_named(tmp_path, monkeypatch, content):
    monkeypatch.chdir(tmp_path)
    save_video(tmp_path / "in.mp4", CLIP)
    (tmp_path / "bad.mp4").write_bytes(content)
    with pytest.raises(ValueError, match=r"bad\.mp4 cannot be read as a video"):
        skgmn.read(tmp_path / "bad.mp4")


@pytest.mark.parametrize(("name", "codec"), [("in.mkv", "ffv1"), ("in.mp4", "libx264"), ("in.avi", "mpeg4")])
def test_a_video_that_is_cut_short_says_so(tmp_path, name, codec):
    path = save_video(tmp_path / name, np.tile(CLIP, (4, 1, 1, 1)), codec)
    assert skgmn.read(path).notes == []
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    assert "may be cut short" in skgmn.read(path).notes[0]


def test_a_long_video_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FRAMES", 5)
    with pytest.raises(ValueError, match="the limit is 5"):
        skgmn.read(save_video(tmp_path / "in.mkv", CLIP))

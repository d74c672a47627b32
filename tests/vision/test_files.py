"""ImageEncoder on images as cameras, microscopes and editors save them."""

import struct
import tracemalloc
import zlib

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image, ImageSequence

from skgmn import ImageEncoder

RNG = np.random.default_rng(0)
COLOUR = np.kron(RNG.integers(0, 256, (2, 3, 3)), np.ones((16, 16, 1))).astype(np.uint8)
GREY = COLOUR[..., 0]
DEEP = RNG.integers(0, 4096, (6, 8, 3)).astype(np.uint16)


def encoded(*images):
    encoder = ImageEncoder().fit(list(images))
    return encoder.transform(list(images)).reshape(-1, *encoder.image_shape_).squeeze()


def saved(path, image, **options):
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(path, **options)
    return path


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("a.tif", "<u2"), ("a.tif", ">u2"), ("a.png", "<u2"), ("a.pgm", "<i4")],
)
def test_sixteen_bit_grey_keeps_its_depth(tmp_path, name, dtype):
    np.testing.assert_allclose(
        encoded(saved(tmp_path / name, DEEP[..., 0].astype(dtype))) * 65535, DEEP[..., 0], atol=0.01
    )


def deep_png(pixels):
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    lines = pixels.astype(">u2").view(np.uint8).reshape(len(pixels), -1)
    filtered = np.c_[np.ones(len(lines), np.uint8), lines[:, :6], lines[:, 6:] - lines[:, :-6]]
    header = struct.pack(">IIBBBBB", pixels.shape[1], len(pixels), 16, 2, 0, 0, 0)
    chunks = chunk(b"IHDR", header), chunk(b"IDAT", zlib.compress(filtered.tobytes())), chunk(b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunks)


def deep_tiff(pixels, order, deflate):
    body = pixels.astype(order + "u2").tobytes()
    body = zlib.compress(body) if deflate else body
    height, width, _ = pixels.shape
    tags = {
        256: width,
        257: height,
        258: 16,
        259: 8 if deflate else 1,
        262: 2,
        273: 122,
        277: 3,
        278: height,
        279: len(body),
    }
    entries = b"".join(struct.pack(order + "HHIHH", tag, 3, 1, value, 0) for tag, value in tags.items())
    return (
        (b"II" if order == "<" else b"MM") + struct.pack(order + "HIH", 42, 8, 9) + entries + bytes(4) + body
    )


@pytest.mark.parametrize(
    "content",
    [deep_png(DEEP), *(deep_tiff(DEEP, order, deflate) for order in "<>" for deflate in (False, True))],
    ids=["png", "little", "little deflated", "big", "big deflated"],
)
def test_sixteen_bit_colour_keeps_its_depth(tmp_path, content):
    (tmp_path / "image").write_bytes(content)
    np.testing.assert_allclose(encoded(tmp_path / "image") * 65535, DEEP, atol=0.01)


def test_float_tiff_keeps_its_values(tmp_path):
    values = RNG.normal(size=(5, 7)).astype(np.float32)
    np.testing.assert_array_equal(encoded(saved(tmp_path / "a.tif", values)), values)


@pytest.mark.parametrize(
    ("mode", "name"),
    [
        ("RGBA", "a.png"),
        ("P", "a.gif"),
        ("CMYK", "a.jpg"),
        ("RGB", "a.webp"),
        ("RGB", "é 写真.BMP"),
        ("LAB", "a.tif"),
    ],
)
def test_colour_modes_agree(tmp_path, mode, name):
    image = Image.fromarray(COLOUR).convert(mode, palette=Image.Palette.ADAPTIVE)
    assert (
        np.abs(
            encoded(
                str(
                    saved(tmp_path / name, image, quality=100)
                    if mode == "CMYK"
                    else saved(tmp_path / name, image)
                )
            )
            - COLOUR / 255
        ).mean()
        < 0.03
    )


def test_mixed_sizes_modes_and_depths_share_one_shape_and_scale(tmp_path):
    images = encoded(
        saved(tmp_path / "grey.png", GREY),
        saved(tmp_path / "deep.tif", GREY.astype(np.uint16) * 257),
        saved(tmp_path / "large.jpg", np.kron(GREY, np.ones((20, 20), np.uint8))),
        Image.fromarray(GREY).convert("LA"),
        np.dstack([GREY / 255] * 3),
    )
    assert images.shape == (5, 32, 48, 3)
    assert np.abs(images - GREY[..., None] / 255).mean(axis=(1, 2, 3)).max() < 0.01


def test_colour_turns_grey_for_an_encoder_fitted_on_grey():
    rows = ImageEncoder().fit([GREY]).transform([COLOUR])
    np.testing.assert_allclose(rows.reshape(32, 48) * 255, Image.fromarray(COLOUR).convert("L"), atol=0.51)


def test_transparency_shows_white(tmp_path):
    drawing = np.dstack([np.zeros_like(COLOUR), GREY])
    np.testing.assert_allclose(encoded(saved(tmp_path / "a.png", drawing))[..., 1], 1 - GREY / 255, atol=1e-6)


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif", "a.webp"])
@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, 1), (8, 3)])
@pytest.mark.parametrize("pixels", [COLOUR, GREY], ids=["colour", "grey"])
def test_exif_rotation_is_applied(tmp_path, pixels, name, orientation, turns):
    exif = Image.Exif()
    exif[274] = orientation
    path = saved(tmp_path / name, np.rot90(pixels, turns), exif=exif)
    assert np.abs(np.atleast_3d(encoded(path)) - np.atleast_3d(pixels) / 255).mean() < 0.03


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif"])
@pytest.mark.parametrize("damage", ["empty", "text", "truncated", "absent", "folder"])
def test_a_corrupt_file_is_named(tmp_path, suffix, damage):
    good, bad = saved(tmp_path / f"good.{suffix}", COLOUR), tmp_path / f"bad.{suffix}"
    contents = {"empty": b"", "text": b"<html>", "truncated": good.read_bytes()[:-60]}
    if damage in contents:
        bad.write_bytes(contents[damage])
    elif damage == "folder":
        bad.mkdir()
    with pytest.raises(ValueError, match=rf"X\[1\], .*bad\.{suffix}, cannot be read"):
        encoded(good, bad)


def test_a_stack_is_refused_until_it_is_split(tmp_path):
    path = saved(tmp_path / "stack.tif", GREY, save_all=True, append_images=[Image.fromarray(255 - GREY)])
    with pytest.raises(ValueError, match=r"stack\.tif.*2 frames"):
        encoded(path)
    with Image.open(path) as stack:
        np.testing.assert_allclose(encoded(*ImageSequence.all_frames(stack)).sum(axis=0), 1, atol=1e-6)


@pytest.mark.parametrize(
    "form",
    [
        lambda images: images.astype(np.int64),
        lambda images: (images / 255).astype(np.float16),
        lambda images: np.asfortranarray(images[::-1])[::-1],
        lambda images: np.broadcast_to(images, images.shape),
        lambda images: torch.tensor(images / 255, requires_grad=True).permute(0, 3, 1, 2),
        lambda images: images.tolist(),
        lambda images: pd.Series(list(images), index=[7, 3]),
    ],
    ids=["int64", "float16", "strided", "read-only", "channels first", "nested lists", "series"],
)
def test_the_form_of_an_array_changes_nothing(form):
    images = np.array([COLOUR, 255 - COLOUR])
    np.testing.assert_allclose(
        ImageEncoder().fit_transform(form(images)), images.reshape(2, -1) / 255, atol=1e-3
    )


def test_paths_may_come_in_an_array_or_a_column(tmp_path):
    paths = [str(saved(tmp_path / "a.png", GREY > 128))]
    for held in (np.array(paths), pd.Series(paths), pd.DataFrame({"file": paths})):
        np.testing.assert_array_equal(ImageEncoder().fit_transform(held)[0], (GREY > 128).ravel())


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ("frames", "sorted"),
        (iter([GREY]), "sorted"),
        ([], "no images"),
        (np.zeros((3, 64)), "Reshape flat rows"),
        (np.zeros((3, 8, 8, 8)), "at most 4 channels"),
        ([GREY, None], r"X\[1\] must be"),
        ([GREY, np.where(np.eye(4, k=2), np.nan, 0)], r"X\[1\] contains NaN.*row 0, column 2"),
    ],
)
def test_what_is_not_images_is_refused(X, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ImageEncoder().fit_transform(X)


def test_frames_are_read_one_at_a_time(tmp_path):
    path = saved(tmp_path / "frame.bmp", np.zeros((540, 960, 3), np.uint8))
    tracemalloc.start()
    ImageEncoder().fit_transform([path] * 40)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6  # the frames are 62 MB as bytes

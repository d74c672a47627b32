"""TIFF stacks of every layout, and NIfTI volumes."""

import nibabel
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageSequence

import skgmn
from skgmn._files.nifti import write_nifti
from skgmn._files.reading import open_source
from skgmn._files.tiff import write_stack

PLANES = np.random.default_rng(0).integers(0, 60000, (6, 10, 13)).astype("u2")
BYTES = (PLANES >> 8).astype("u1")
ROWS = np.array([4, 0, 5, 2, 1, 3])


def rewritten(path, name="out.tif"):
    write = write_stack if name.endswith(".tif") else write_nifti
    source = open_source(path, None)
    return path.parent / name, write(path.parent / name, source, ROWS[len(source.names) > ROWS])


def as_pillow_shows(path):
    with Image.open(path) as image:
        return np.array([page.convert("RGB") for page in ImageSequence.Iterator(image)])


def save_pages(path, pages, **options):
    with tifffile.TiffWriter(path) as file:
        for page in pages:
            file.write(page, **options)
    return path


def save_ome(path, pages, n_times, places, n_channels=1):
    sizes = f'SizeX="13" SizeY="10" SizeZ="1" SizeC="{n_channels}" SizeT="{n_times}"'
    description = (
        f'<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="{path.name}">'
        f'<Image><Pixels DimensionOrder="XYZCT" Type="uint16" {sizes}>{places}</Pixels></Image></OME>'
    )
    tifffile.imwrite(path, pages, description=description, metadata=None, photometric="minisblack")
    return path


def in_file(name, n_planes, time=0, channel=0):
    place = f'IFD="0" FirstT="{time}" FirstC="{channel}" PlaneCount="{n_planes}"'
    return f'<TiffData {place}><UUID FileName="{name}">{name.rpartition("/")[2]}</UUID></TiffData>'


@pytest.mark.parametrize(
    ("mode", "options"), [("1", {}), ("1", {"compression": "group4"}), ("P", {}), ("CMYK", {}), ("RGBA", {})]
)
def test_a_stack_by_pillow_opens_whole_and_looks_the_same(tmp_path, mode, options):
    colours = [Image.fromarray(np.dstack([page, page[::-1], 255 - page])) for page in BYTES]
    first, *rest = (image.quantize(8) if mode == "P" else image.convert(mode) for image in colours)
    first.save(path := tmp_path / "in.tif", save_all=True, append_images=rest, **options)
    written, notes = rewritten(path)
    np.testing.assert_array_equal(as_pillow_shows(written), as_pillow_shows(path)[ROWS])
    assert (len(tifffile.imread(written)), notes) == (6, [])


@pytest.mark.parametrize("photometric", ["minisblack", "miniswhite", "palette"])
def test_four_bits_look_the_same(tmp_path, photometric):
    packed = BYTES[..., :6]
    path = save_pages(
        tmp_path / "in.tif", packed, metadata=None, extratags=[(320, "H", 48, [*range(0, 48000, 1000)])]
    )
    with tifffile.TiffFile(path, mode="r+") as file:
        for page in file.pages:
            page.tags["ImageWidth"].overwrite(12)
            page.tags["BitsPerSample"].overwrite(4)
            page.tags["PhotometricInterpretation"].overwrite(tifffile.PHOTOMETRIC[photometric.upper()])
    np.testing.assert_array_equal(as_pillow_shows(rewritten(path)[0]), as_pillow_shows(path)[ROWS])


@pytest.mark.parametrize("metadata", [None, {}])
def test_pages_of_mixed_sizes_keep_their_places_and_values(tmp_path, metadata):
    large = np.kron(BYTES, np.ones((8, 8), "u1"))
    pages = [page[:: 1 + number % 2, :: 1 + number % 2] for number, page in enumerate(large)]
    written, notes = rewritten(save_pages(tmp_path / "in.tif", pages, metadata=metadata))
    for found, row in zip(tifffile.imread(written), ROWS, strict=True):
        height, width = pages[row].shape
        np.testing.assert_array_equal(found[:height, :width], pages[row])
        assert found.sum() == pages[row].sum()
    assert "104 × 80" in notes[0]


def test_pictures_of_mixed_kinds_make_one_stack(tmp_path):
    (folder := tmp_path / "in").mkdir()
    for number, pixels in enumerate([BYTES[0], PLANES[1], np.dstack(BYTES[2:5])]):
        Image.fromarray(pixels).save(folder / f"{number}.png")
    written, notes = rewritten(folder)
    np.testing.assert_allclose(skgmn.read(written).data, skgmn.read(folder).data[[0, 2, 1]], atol=1e-6)
    assert len(as_pillow_shows(written)) == 3
    assert "uint16" in notes[0]


@pytest.mark.parametrize("axes", ["YX", "CYX", "YXS"])
def test_a_folder_and_its_stack_keep_their_scale(tmp_path, axes):
    (folder := tmp_path / "in").mkdir()
    picture = {"YX": PLANES[0], "CYX": BYTES[:3], "YXS": np.dstack(BYTES[:3])}[axes]
    for name in "ab":
        metadata = {"axes": axes, "unit": "um"}
        tifffile.imwrite(folder / f"{name}.tif", picture, imagej=True, resolution=(2, 4), metadata=metadata)
    again, _ = rewritten(rewritten(folder)[0], "again.tif")
    assert open_source(again, None).grid(ROWS).spacing == (0.5, 0.25, None)
    np.testing.assert_array_equal(skgmn.read(again).data, skgmn.read(folder).data)


def test_stains_with_a_scale_and_a_type_that_viewers_lack(tmp_path):
    stains = BYTES.reshape(2, 3, 10, 13)
    tifffile.imwrite(tmp_path / "a.tif", stains, imagej=True, metadata={"axes": "ZCYX", "unit": "um"})
    np.testing.assert_array_equal(
        tifffile.imread(rewritten(tmp_path / "a.tif")[0]), np.moveaxis(stains, 1, 3)
    )
    np.save(tmp_path / "a.npy", PLANES / 7)
    assert "float64" in rewritten(tmp_path / "a.npy")[1][0]


def test_plain_pages_are_never_grouped_by_tifffile(tmp_path, monkeypatch):
    """That takes quadratic time."""
    monkeypatch.delattr(tifffile.TiffFile, "series")
    np.testing.assert_allclose(65535 * skgmn.read(save_pages(tmp_path / "a.tif", PLANES)).data, PLANES, 1e-6)


@pytest.mark.parametrize("n_promised", [2, 9])
def test_no_page_is_lost_to_a_wrong_description(tmp_path, n_promised):
    description = f"ImageJ=1.54f\nimages={n_promised}\nslices={n_promised}\n"
    found = skgmn.read(save_pages(tmp_path / "a.tif", PLANES, description=description, metadata=None))
    np.testing.assert_allclose(65535 * found.data, PLANES, 1e-6)
    is_counted = n_promised == 9 and "3 more frames" in found.notes[0]  # later tifffiles drop the description
    assert is_counted or "does not fit" in found.notes[0]


@pytest.mark.parametrize(
    "places", ['<TiffData IFD="0" PlaneCount="5"/>', '<TiffData IFD="0" PlaneCount="8"/>']
)
def test_an_acquisition_that_was_stopped_gives_its_whole_frames(tmp_path, places):
    found = skgmn.read(save_ome(tmp_path / "a.ome.tif", PLANES[:5], 4, places, n_channels=2))
    np.testing.assert_allclose(
        65535 * found.data, PLANES[:4].reshape(2, 2, 10, 13).transpose(0, 2, 3, 1), 1e-6
    )
    assert "2 more frames" in found.notes[0]


def test_ome_in_several_files_is_one_stack(tmp_path):
    (folder := tmp_path / "in").mkdir()
    places = in_file("a.ome.tif", 4) + in_file("b.ome.tif", 2, time=4)
    save_ome(folder / "a.ome.tif", PLANES[:4], 6, places)
    save_ome(folder / "b.ome.tif", PLANES[4:], 6, places)
    for path in (folder, folder / "b.ome.tif"):
        assert open_source(path, None).inputs == [folder / "a.ome.tif", folder / "b.ome.tif"]
        written, _ = rewritten(path)
        np.testing.assert_array_equal(tifffile.imread(written), PLANES[ROWS])
    (folder / "b.ome.tif").unlink()
    assert "2 more frames" in skgmn.read(folder / "a.ome.tif").notes[0]


def test_a_file_to_each_channel_is_no_frame(tmp_path):
    names = {(t, c): f"t{t}_c{c}.ome.tif" for t in range(3) for c in range(2)}
    places = "".join(in_file(name, 1, *place) for place, name in names.items())
    for name, plane in zip(names.values(), PLANES, strict=True):
        save_ome(tmp_path / name, plane, 3, places, n_channels=2)
    assert skgmn.read(tmp_path).data.shape == (3, 10, 13, 2)


def test_ome_leads_to_no_other_folder(tmp_path):
    (tmp_path / "in").mkdir()
    places = in_file("a.ome.tif", 4) + in_file("../b.ome.tif", 2, time=4)
    save_ome(tmp_path / "b.ome.tif", PLANES[4:], 6, places)
    found = skgmn.read(save_ome(tmp_path / "in/a.ome.tif", PLANES[:4], 6, places))
    assert (len(found.data), len(found.notes)) == (4, 1)


@pytest.mark.parametrize("kind", ["imagej", "ome"])
def test_several_axes_are_columns_and_the_scale_is_kept(tmp_path, kind):
    scale = {"spacing": 3, "unit": "um", "PhysicalSizeX": 0.5, "PhysicalSizeY": 0.25, "PhysicalSizeZ": 3}
    options = {kind: True, "resolution": (2, 4), "metadata": {"axes": "TZYX", **scale}}
    tifffile.imwrite(path := tmp_path / "in.tif", PLANES.reshape(3, 2, 10, 13), **options)
    found = skgmn.read(path)
    assert found.frame.to_dict("list") == {"T": [0, 0, 1, 1, 2, 2], "Z": [0, 1] * 3}
    assert "--sequences Z" in found.notes[0]
    for source in (path, rewritten(path)[0]):
        header = nibabel.load(rewritten(source, "out.nii")[0]).header
        assert (header.get_zooms(), header.get_xyzt_units()[0]) == ((0.5, 0.25, 3), "micron")


@pytest.mark.parametrize("options", [{}, {"imagej": True}, {"compression": "zlib"}, None])
def test_what_is_left_of_a_stack_is_read_on_request(tmp_path, options):
    planes = np.kron(PLANES, np.ones((4, 4), "u2"))
    path = tmp_path / "a.tif"
    save_pages(path, planes) if options is None else tifffile.imwrite(path, planes, **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    with pytest.raises(ValueError, match="skip_bad=True"):
        skgmn.read(path)
    found = skgmn.read(path, skip_bad=True)
    np.testing.assert_allclose(65535 * found.data, planes[:4], 1e-6)
    assert found.notes


@pytest.mark.parametrize("name", ["in.nii", "in.nii.gz"])
def test_a_nifti_comes_back_with_its_values_and_its_place(tmp_path, name):
    affine = np.array([[0, 0, -2.5, 9], [0.5, 0, 0, -4], [0, 0.75, 0, 1], [0, 0, 0, 1]])
    nibabel.save(nibabel.Nifti1Image(PLANES.T, affine), tmp_path / name)
    written, notes = rewritten(tmp_path / name, "out.nii.gz")
    volume = nibabel.load(written)
    np.testing.assert_array_equal(np.asarray(volume.dataobj), PLANES[ROWS].T, strict=True)
    np.testing.assert_allclose(volume.affine, affine)
    assert "backwards" in notes[0]
    assert write_nifti(written, open_source(tmp_path / name, None), np.arange(6)[::-1]) == []
    np.testing.assert_allclose(nibabel.load(written).affine @ [1, 2, 0, 1], affine @ [1, 2, 5, 1])


def test_a_scaled_nifti_of_four_axes(tmp_path):
    volume = nibabel.Nifti1Image(PLANES.reshape(3, 2, 10, 13).T / 7, np.eye(4), dtype="i2")
    nibabel.save(volume, tmp_path / "a.nii")
    found = skgmn.read(tmp_path / "a.nii")
    np.testing.assert_allclose(found.data, PLANES / 7, atol=0.1)
    assert found.frame.to_dict("list") == {"T": [0, 0, 1, 1, 2, 2], "Z": [0, 1] * 3}


@pytest.mark.parametrize("frames", [np.stack([BYTES] * 3, 3), np.stack([PLANES, PLANES // 2], 3), BYTES > 99])
def test_any_frames_make_a_nifti(tmp_path, frames):
    np.save(tmp_path / "a.npy", frames)
    written, notes = rewritten(tmp_path / "a.npy", "out.nii")
    values = np.asarray(nibabel.load(written).dataobj)
    values = np.stack([values[name] for name in "RGB"], 3) if values.dtype.names else values
    np.testing.assert_array_equal(values.swapaxes(0, 2), frames[ROWS])
    assert "no spacing" in notes[0]

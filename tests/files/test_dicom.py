from functools import partial

import imagecodecs
import nibabel
import numpy as np
import pytest
import tifffile
from PIL import Image
from pydicom import Dataset, examples, pixels, uid

import skgmn
from media import save_dicom
from skgmn._files.dicom import DicomFrames
from skgmn._files.folder import read_folder
from skgmn._files.nifti import write_nifti
from skgmn._files.tiff import write_stack

SLICES = np.random.default_rng(0).integers(0, 4096, (3, 8, 10)).astype("u2")


def test_values_are_as_shown_whatever_the_storage(tmp_path):
    save_dicom(tmp_path / "a.dcm", SLICES[0])
    save_dicom(tmp_path / "IM2", SLICES[1] // 2 + 500, RescaleSlope=2, RescaleIntercept=-1000)
    save_dicom(tmp_path / "1.2.840.3", 4095 - SLICES[2], "MONOCHROME1")
    found = skgmn.read(tmp_path)
    assert found.names == ["1.2.840.3", "IM2", "a.dcm"]
    np.testing.assert_allclose(found.data, SLICES[::-1], atol=1)


def test_each_frame_of_one_file_has_its_own_rescaling(tmp_path):
    groups = [Dataset() for _ in SLICES]
    for slope, group in enumerate(groups, 1):
        group.PixelValueTransformationSequence = [Dataset()]
        group.PixelValueTransformationSequence[0].update({"RescaleSlope": slope, "RescaleIntercept": 0})
    found = skgmn.read(save_dicom(tmp_path / "cine", SLICES, PerFrameFunctionalGroupsSequence=groups))
    assert found.names == ["cine#0", "cine#1", "cine#2"]
    np.testing.assert_array_equal(found.data, SLICES * np.arange(1, 4)[:, None, None])


def test_series_are_not_mixed_silently(tmp_path):
    for number, (values, series) in enumerate(zip(SLICES, [2, 7, 7], strict=True)):
        save_dicom(tmp_path / f"{number}.dcm", values, series=series, SeriesDescription="T1")
    with pytest.raises(ValueError, match=r"2 T1 \(1 file\); 7 T1 \(2 files\).*series="):
        skgmn.read(tmp_path)
    np.testing.assert_array_equal(skgmn.read(tmp_path, series=7).data, SLICES[1:])
    assert list(skgmn.read(tmp_path, series="all").frame["series"]) == ["2 T1", "7 T1", "7 T1"]


def test_files_from_real_scanners(tmp_path):
    examples.ct.save_as(tmp_path / "ct")
    examples.rt_plan.save_as(tmp_path / "plan")
    found = skgmn.read(tmp_path)
    np.testing.assert_array_equal(
        found.data[0], pixels.apply_modality_lut(examples.ct.pixel_array, examples.ct)
    )
    assert found.notes == ["Skipped 1 DICOM file with no picture."]
    palette = pixels.apply_color_lut(examples.palette_color.pixel_array, examples.palette_color)
    np.testing.assert_allclose(
        skgmn.read(examples.get_path("palette_color"), size=999).data[0] * 65535, palette, atol=0.1
    )
    assert skgmn.read(examples.get_path("ybr_color")).data.shape == (30, 120, 160, 3)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("length", [0, 350, -20])
def test_a_damaged_slice_is_named(tmp_path, length):
    whole = save_dicom(tmp_path / "good.dcm", SLICES[0]).read_bytes()
    (tmp_path / "bad.dcm").write_bytes(whole[:length])
    with pytest.raises(ValueError, match=r"bad\.dcm cannot be read as DICOM"):
        skgmn.read(tmp_path)
    found = skgmn.read(tmp_path, skip_bad=True)
    assert found.names == ["good.dcm"]
    assert "bad.dcm" in found.notes[0]


@pytest.mark.parametrize("kind", ["grey", "signed", "colour"])
@pytest.mark.parametrize(
    ("syntax", "encode"),
    [
        (uid.JPEGLosslessSV1, partial(imagecodecs.jpeg8_encode, lossless=True, predictor=1)),
        (uid.JPEGLossless, partial(imagecodecs.jpeg8_encode, lossless=True, predictor=4)),
        (uid.JPEGLSLossless, imagecodecs.jpegls_encode),
        (uid.JPEG2000Lossless, partial(imagecodecs.jpeg2k_encode, codecformat="j2k")),
        (uid.HTJ2KLossless, partial(imagecodecs.htj2k_encode, reversible=True)),
    ],
)
def test_every_lossless_jpeg_gives_its_values(tmp_path, kind, syntax, encode):
    values, look, bits = {
        "grey": (SLICES[0], "MONOCHROME2", 12),
        "signed": (SLICES[0].astype("i2") - 2048, "MONOCHROME2", 16),
        "colour": (np.dstack(SLICES // 16).astype("u1"), "RGB", 8),
    }[kind]
    is_bitwise = kind == "signed" and "2000" not in syntax.name  # those codecs know no sign
    codec = (syntax, lambda pixels: encode(pixels.view("u2") if is_bitwise else pixels))
    path = save_dicom(tmp_path / "a.dcm", values, look, bits=bits, codec=codec)
    np.testing.assert_array_equal(next(DicomFrames(path, [path]).voxels([0])), values, strict=True)


def test_lossy_jpeg_of_twelve_bits(tmp_path):
    codec = (uid.JPEGExtended12Bit, partial(imagecodecs.jpeg8_encode, level=100, bitspersample=12))
    path = save_dicom(tmp_path / "a.dcm", SLICES[0], codec=codec)
    np.testing.assert_allclose(skgmn.read(path).data[0], SLICES[0], atol=8)


@pytest.mark.parametrize(
    ("tag", "values", "labels"),
    [
        ("EchoNumbers", [1, 2], ["1, echo 1", "1, echo 2"]),
        ("EchoTime", [80, 10], ["1, echo 2", "1, echo 1"]),
        ("ImageType", [["ORIGINAL", "PRIMARY", kind] for kind in "MP"], ["1, magnitude", "1, phase"]),
        ("ImageOrientationPatient", [[1, 0, 0, 0, 1, 0], [0, 1, 0, 0, 0, -1]], ["1", "1, other planes"]),
    ],
)
def test_the_kinds_of_picture_in_one_series_are_sequences(tmp_path, tag, values, labels):
    for number in range(5):
        save_dicom(tmp_path / f"{number}.dcm", SLICES[0], Modality="MR", **{tag: values[number // 3]})
    source = read_folder(tmp_path)
    assert source.columns[source.sequence_column] == [labels[0]] * 3 + [labels[1]] * 2
    assert labels[1] in source.notes[0]
    assert skgmn.read(tmp_path, series=labels[1]).names == ["3.dcm", "4.dcm"]


def test_a_wavering_echo_time_parts_nothing_but_loops_are_apart(tmp_path):
    for row in range(4):
        save_dicom(tmp_path / f"{row}.dcm", SLICES[0], EchoTime=90 + row % 2 / 10, SliceLocation=row)
    assert read_folder(tmp_path).sequence_column is None
    for row in range(4):
        save_dicom(tmp_path / f"{row}.dcm", SLICES)
    assert read_folder(tmp_path).columns["series"][2:4] == ["1, loop 1", "1, loop 2"]


@pytest.mark.parametrize("numbers", [[1, 1, 1], [1, 2, 3], [None] * 3])
def test_a_series_to_each_slice_is_one_series(tmp_path, numbers):
    for row, number in enumerate(numbers):
        save_dicom(tmp_path / f"{row}.dcm", SLICES[row], series=row, SeriesNumber=number)
    found = skgmn.read(tmp_path)
    np.testing.assert_array_equal(found.data, SLICES)
    assert "taken as one" in found.notes[0]


@pytest.mark.parametrize(
    ("dtype", "padding", "tags"),
    [
        ("i2", -32768, {"PixelPaddingValue": -32768}),
        ("i2", -2000, {"PixelPaddingValue": -2001, "PixelPaddingRangeLimit": -1999}),
        ("u2", 65535, {"PixelPaddingValue": 65535}),
    ],
)
def test_padding_is_as_dark_as_the_darkest_value(tmp_path, dtype, padding, tags):
    values = SLICES.astype(dtype)
    values[..., 0] = padding
    path = save_dicom(tmp_path / "a.dcm", values, bits=16, **tags)
    data = skgmn.read(path).data
    assert (data[..., 0] == SLICES[..., 1:].min()).all()
    np.testing.assert_array_equal(data[..., 1:], SLICES[..., 1:])
    write_stack(tmp_path / "a.tif", DicomFrames(path, [path]), np.arange(3))
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "a.tif"), values, strict=True)


@pytest.mark.parametrize(
    "tags", [{"FrameTime": 20}, {"FrameTimeVector": [0, 19, 21]}, {"CineRate": 50, "FrameTime": None}]
)
def test_a_cine_has_its_rate(tmp_path, tags):
    path = save_dicom(tmp_path / "a.dcm", SLICES, **tags)
    assert DicomFrames(path, [path]).rate == 50


def save_scan(folder, positions, **tags):
    """Sagittal slices: along a row to the back, down a column to the feet."""
    tags = {"ImageOrientationPatient": [0, 1, 0, 0, 0, -1], "PixelSpacing": [0.5, 0.8], **tags}
    for row, position in enumerate(positions):
        save_dicom(
            folder / f"{row}.dcm", SLICES[row], ImagePositionPatient=position, InstanceNumber=row, **tags
        )
    return read_folder(folder)


@pytest.mark.parametrize(
    ("tags", "dtype"),
    [
        ({}, "u2"),
        ({"RescaleIntercept": -1024}, "i2"),
        ({"RescaleSlope": 0.25}, "f4"),
        ({"RescaleSlope": 99}, "i4"),
    ],
)
def test_a_stack_has_the_type_and_spacing_of_the_scan(tmp_path, tags, dtype):
    source = save_scan(tmp_path, [[7, 0, 0], [1, 0, 0], [4, 0, 0]], **tags)
    assert source.order_columns == ["SlicePosition", "InstanceNumber"]
    assert source.columns["SlicePosition"].tolist() == [-7, -1, -4]
    rows = np.array([1, 2, 0])
    assert write_stack(tmp_path / "a.tif", source, rows) == []
    expected = SLICES[rows] * float(tags.get("RescaleSlope", 1)) + tags.get("RescaleIntercept", 0)
    with tifffile.TiffFile(tmp_path / "a.tif") as file, Image.open(tmp_path / "a.tif") as image:
        np.testing.assert_array_equal(file.asarray(), expected.astype(dtype), strict=True)
        np.testing.assert_array_equal(image, expected[0])
        described = file.imagej_metadata or file.shaped_metadata[0]
        assert (file.pages[0].resolution, described["spacing"], described["unit"]) == ((1.25, 2), 3, "mm")


@pytest.mark.parametrize("rows", [[1, 2, 0], [0, 2, 1]])
@pytest.mark.parametrize("tilt", [0, 0.3])
def test_each_voxel_of_a_nifti_lies_where_the_scan_puts_it(tmp_path, rows, tilt):
    positions = [[x, 20 + tilt * x, 30] for x in (7, 1, 4)]
    assert write_nifti(tmp_path / "a.nii.gz", save_scan(tmp_path, positions), np.array(rows)) == []
    volume = nibabel.load(tmp_path / "a.nii.gz")
    np.testing.assert_array_equal(np.asarray(volume.dataobj).T, SLICES[rows], strict=True)
    for place, row in enumerate(rows):
        left, back, top = np.add(positions[row], [0, 9 * 0.8, -5 * 0.5])  # of column 9 and line 5
        np.testing.assert_allclose(volume.affine @ [9, 5, place, 1], [-left, -back, top, 1], atol=1e-4)


def test_what_a_volume_assumes_is_said(tmp_path):
    uneven = save_scan(tmp_path, [[0, 0, 0], [2, 0, 0], [4, 0, 0]])
    assert "2 mm apart, though" in write_nifti(tmp_path / "a.nii", uneven, np.array([1, 0, 2]))[0]
    blanked = save_scan(tmp_path, [None] * 3, SliceThickness=5)
    assert "mirrored" in write_nifti(tmp_path / "a.nii", blanked, np.arange(3))[1]
    np.testing.assert_allclose(nibabel.load(tmp_path / "a.nii").header.get_zooms(), [0.8, 0.5, 5])

import numpy as np
import pytest
from pydicom import Dataset, examples, pixels

import skgmn
from media import save_dicom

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

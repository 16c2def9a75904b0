import os
import tempfile

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom.uid import RLELossless

from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.io.dicom.header import read_header
from ProstateSegmentationLib.io.reading import read_scan
from Testing.dicom_series import rewrite, write_enhanced, write_series, zipped
from Testing.images import assert_same, placed, small_scan, voxels

VALUES = voxels(small_scan())


def test_each_slice_is_rescaled_by_its_own_tags(tmp_path):
    write_series(small_scan(), tmp_path, RescaleSlope=lambda index: 0.25 * (index + 1), RescaleIntercept=-7.5)
    expected = VALUES * 0.25 * np.arange(1, 10)[:, None, None] - 7.5
    np.testing.assert_array_equal(voxels(read_scan(tmp_path).image), expected)


def test_signed_pixels_with_unused_high_bits_keep_their_sign(tmp_path):
    twelve_bits = placed(((VALUES - 60) & 0x0FFF).astype(np.uint16) | 0x4000)
    write_series(twelve_bits, tmp_path, BitsStored=12, HighBit=11, PixelRepresentation=1)
    np.testing.assert_array_equal(voxels(read_scan(tmp_path).image), VALUES - 60)


def test_an_inverted_grey_scale_is_turned_back(tmp_path):
    write_series(200 - small_scan(), tmp_path, PhotometricInterpretation="MONOCHROME1")
    np.testing.assert_array_equal(voxels(read_scan(tmp_path).image), VALUES - 200)


def test_zeros_after_the_pixels_are_padding(tmp_path):
    files = write_series(small_scan(), tmp_path)
    rewrite(files, lambda dataset: setattr(dataset, "PixelData", dataset.PixelData + bytes(128)))
    assert_same(read_scan(tmp_path).image, small_scan())


def compress(dataset, codec, folder):
    """RLE by pydicom; JPEG by GDCM's encoders."""
    if codec == "RLE":
        dataset.compress(RLELossless)
        return
    packed = str(folder / ".packed.dcm")
    sitk.WriteImage(sitk.GetImageFromArray(dataset.pixel_array), packed, True, compressor=codec)
    donor = pydicom.dcmread(packed)
    dataset["PixelData"], dataset.file_meta.TransferSyntaxUID = donor["PixelData"], donor.file_meta.TransferSyntaxUID


@pytest.mark.parametrize("codec", ["RLE", "JPEG", "JPEG2000"])
def test_compressed_series_are_decoded_and_their_truncation_seen(codec, tmp_path, capfd):
    scan = placed(np.tile(VALUES[:3], (1, 5, 5)))
    files = write_series(scan, tmp_path, RescaleSlope=2, RescaleIntercept=1)
    rewrite(files, lambda dataset: compress(dataset, codec, tmp_path))
    assert pydicom.dcmread(files[0]).file_meta.TransferSyntaxUID.is_compressed
    capfd.readouterr()
    assert_same(read_scan(tmp_path).image, scan * 2 + 1)
    files[-1].write_bytes(files[-1].read_bytes()[:-30])
    with pytest.raises(InputError, match="truncated"):
        read_scan(tmp_path)
    assert "SeriesInstanceUID" in read_header(files[-1]).tags
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("slope", [1, 2])
@pytest.mark.parametrize("in_zip", [False, True])
@pytest.mark.parametrize("memory_files", [False, True])
def test_compressed_pixels_are_copied_only_if_gdcm_has_no_other_way(memory_files, in_zip, slope, tmp_path, monkeypatch):
    scan, source = placed(np.tile(VALUES[:3], (1, 5, 5))), tmp_path / "series"
    rewrite(write_series(scan, source, RescaleSlope=slope), lambda dataset: compress(dataset, "JPEG", tmp_path))
    source = zipped(source, tmp_path / "series.zip") if in_zip else source
    if not memory_files:
        monkeypatch.delattr(os, "memfd_create", raising=False)
    copied = not hasattr(os, "memfd_create") and (in_zip or slope != 1 or not str(tmp_path).isascii())
    temporary = tmp_path / "temporary"
    if copied:
        temporary.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    assert_same(read_scan(source).image, scan * slope)
    assert list(temporary.glob("*")) == []


@pytest.mark.parametrize("failure", [MemoryError(), RuntimeError("Failed to allocate memory for image.")])
def test_too_little_memory_is_not_taken_for_damage(failure, tmp_path, monkeypatch):
    def fail(*_):
        raise failure

    write_series(small_scan(), tmp_path)
    monkeypatch.setattr(pydicom.Dataset, "pixel_array", property(fail))
    with pytest.raises(MemoryError, match="lack of memory"):
        read_scan(tmp_path)


def test_a_compressed_multi_frame_file_is_decoded(tmp_path):
    path = write_enhanced([small_scan()], tmp_path / "enhanced")
    rewrite([path], lambda dataset: dataset.compress(RLELossless))
    assert_same(read_scan(path).image, small_scan())


@pytest.mark.parametrize(
    ("tags", "cause"),
    [
        ({"Rows": 60000, "Columns": 60000}, "limit of 200 million"),
        ({"Rows": 20}, "damaged"),
        ({"Rows": 10}, "damaged"),
        ({"SamplesPerPixel": 3}, "colour"),
        ({"BitsAllocated": 1}, "1 bits"),
    ],
)
def test_pixels_that_are_not_as_the_header_says_are_refused(tags, cause, tmp_path):
    write_series(small_scan(), tmp_path, **tags)
    with pytest.raises(InputError, match=cause):
        read_scan(tmp_path)

from dataclasses import replace

import SimpleITK as sitk

from ProstateSegmentationLib.io.reading import read_scan
from ProstateSegmentationLib.io.slice_names import slice_name
from Testing.dicom_series import write_enhanced, write_series
from Testing.shapes import lopsided_zones, scan_of

IMAGE = scan_of(lopsided_zones()[::2, ::2, 8:14])


def test_a_dicom_slice_goes_by_its_image_number_in_any_voxel_order(tmp_path):
    write_series(IMAGE, tmp_path, SeriesNumber=6, InstanceNumber=lambda index: 20 - index)
    scan = read_scan(tmp_path)
    assert slice_name(scan, 1) == slice_name(scan, 1, 2) == "series 6, image 19"
    turned = replace(scan, image=sitk.DICOMOrient(scan.image, "IRA"))
    assert slice_name(turned, 1) == slice_name(turned, 1, 0) == "series 6, image 16"
    assert slice_name(turned, 1, 2) == "slice 2"


def test_a_frame_goes_by_its_number(tmp_path):
    # The file holds its six frames from the top down.
    assert slice_name(read_scan(write_enhanced([IMAGE], tmp_path / "MR", (100,))), 3).endswith("frame 3")


def test_without_numbers_that_differ_a_slice_goes_by_its_place(tmp_path):
    write_series(IMAGE, tmp_path, InstanceNumber=1)
    assert slice_name(read_scan(tmp_path), 3) == slice_name(read_scan(IMAGE), 3) == "slice 4"

from dataclasses import replace
from io import BytesIO

import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image
from scipy import ndimage

from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.export.overlay import thumbnail, write_overlay
from ProstateSegmentationLib.export.views import Slices
from ProstateSegmentationLib.quality.quality import Quality
from ProstateSegmentationLib.structures import GLAND, TRANSITION
from Testing.shapes import VOXEL_ORDERS, ellipsoid, lopsided_zones, result_of


def where(picture, rgb):
    return np.abs(np.asarray(picture, int) - rgb).max(axis=2) < 25


@pytest.mark.parametrize(("axis", "down", "right"), [(0, -1, 1), (1, -1, 1), (2, -1, -1)])
def test_views_are_radiological_and_the_outline_lies_on_the_bright_gland(axis, down, right):
    # The transition zone lies to the left, the front and the top.
    slices = Slices(result_of(ellipsoid((50, 50, 50)) + ellipsoid((28, 28, 28), shift=(6, -6, 6))))
    picture = slices.picture(axis, slices.middle[axis], 400)
    gland, zone = (np.argwhere(where(picture, structure.rgb)) for structure in (GLAND, TRANSITION))
    assert np.sign(zone.mean(axis=0) - gland.mean(axis=0)).tolist() == [down, right]
    slices.masks = []
    bright = np.argwhere(
        ndimage.binary_opening(
            np.asarray(slices.picture(axis, slices.middle[axis], 400))[..., 0] > 110, np.ones((5, 5))
        )
    )
    assert (gland.min(axis=0) + gland.max(axis=0)) / 2 == pytest.approx(
        (bright.min(axis=0) + bright.max(axis=0)) / 2, abs=1
    )
    assert np.ptp(gland, axis=0) == pytest.approx(np.ptp(bright, axis=0), abs=5)
    assert np.ptp(gland[:, 0]) == pytest.approx(np.ptp(gland[:, 1]), rel=0.07)


def test_every_voxel_order_gives_the_same_picture():
    result = result_of(lopsided_zones()[::2, ::2])
    expected = thumbnail(result, 96)
    assert Image.open(BytesIO(expected)).size == (96, 96)
    for order in VOXEL_ORDERS:
        image, gland, zones = (
            sitk.DICOMOrient(part, order) for part in (result.scan.image, result.gland, result.zones)
        )
        assert (
            thumbnail(replace(result, scan=replace(result.scan, image=image), gland=gland, zones=zones), 96) == expected
        )


@pytest.mark.parametrize(("order", "scan_axis"), [("LPS", 2), ("LPI", 2), ("IRA", 0)])
def test_captions_count_slices_in_the_scans_own_order(order, scan_axis):
    slices = Slices(result_of(sitk.DICOMOrient(lopsided_zones(), order)))
    assert slices.caption(*slices.of_scan(scan_axis, 7)) == "Axial 8 of 24"
    apex = slices.caption(0, slices.apex_to_base(5)[0])
    assert apex == ("Axial 5 of 24" if order == "LPS" else "Axial 20 of 24")


def test_the_overlay_shows_doubt(tmp_path):
    for doubtful in (False, True):
        write_overlay(result_of(ellipsoid(), quality=Quality(0.7, doubtful)), tmp_path / "overlay.png")
        with Image.open(tmp_path / "overlay.png") as picture:
            assert where(picture, (255, 170, 60))[:70].any() == doubtful
            assert where(picture, GLAND.rgb)[40:].any()


def test_an_overlay_under_another_suffix_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"\.png"):
        write_overlay(result_of(ellipsoid()), tmp_path / "overlay.nii.gz")

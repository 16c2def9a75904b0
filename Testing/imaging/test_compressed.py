import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from ProstateSegmentationLib.imaging.compressed import CompressedImage, voxel_digest
from ProstateSegmentationLib.imaging.geometry import same_grid
from ProstateSegmentationLib.imaging.window import Window
from Testing.images import voxels
from Testing.shapes import VOXEL_ORDERS, lopsided_zones


@given(arrays(st.sampled_from(["u1", "i2", "f4"]), array_shapes(min_dims=3, max_dims=3), elements=st.integers(0, 3)))
def test_an_image_comes_back_whole_and_its_digest_follows_any_voxel(values):
    image = sitk.GetImageFromArray(values, isVector=False)
    image.SetOrigin((1, 2, 3))
    compressed = CompressedImage.of(image)
    np.testing.assert_array_equal(voxels(compressed.image()), values)
    assert same_grid(compressed.image(), image) and compressed.digest == voxel_digest(image)
    image[0, 0, 0] += 1
    assert CompressedImage.of(image) != compressed


@pytest.mark.parametrize("order", VOXEL_ORDERS[::7])
def test_a_window_reads_and_writes_a_compressed_image_as_it_does_a_plain_one(order):
    zones = sitk.DICOMOrient(lopsided_zones(), order)
    window, compressed = Window.around([zones], 3), CompressedImage.of(zones)
    assert Window.around([compressed], 3, on=zones).grid.shape == window.grid.shape
    np.testing.assert_array_equal(window.read(compressed), window.read(zones))
    for other in (
        window.subsampled(3),
        Window(zones),
        Window(zones, np.s_[2:9, 5:40, 0:30]),
        Window(zones, np.s_[0:1, 0:2, 0:2]),
    ):
        np.testing.assert_array_equal(other.read(compressed), other.read(zones))
    assert window.compressed(window.read(zones)) == compressed


@pytest.mark.parametrize("order", VOXEL_ORDERS[::7])
def test_a_cropped_image_is_itks_own_region(order):
    zones = sitk.DICOMOrient(lopsided_zones(), order)
    compressed = CompressedImage.of(zones)
    region = sitk.RegionOfInterest(zones, compressed.shape[::-1], compressed.first[::-1])
    assert same_grid(compressed.cropped_image(), region)
    np.testing.assert_array_equal(voxels(compressed.cropped_image()), voxels(region))

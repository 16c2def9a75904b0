from itertools import permutations, product

import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from ProstateSegmentationLib.imaging.grid import Grid, coverage, grid_around, resample, working_spacing_mm
from ProstateSegmentationLib.imaging.intensity import normalise
from ProstateSegmentationLib.imaging.upright import UprightScan

ORDERS = list(product(permutations(range(3)), product((False, True), repeat=3)))


def padded_oblique_image():
    image = sitk.GetImageFromArray(
        np.pad(1 + np.random.default_rng(0).random((4, 5, 6), np.float32), [(1, 0), (2, 3), (0, 1)])
    )
    image.SetSpacing((0.5, 0.7, 3))
    image.SetOrigin((10, -20, 30))
    image.SetDirection(Rotation.from_euler("xyz", (20, 5, -8), degrees=True).as_matrix().ravel())
    return image


@pytest.mark.parametrize(("order", "flips"), ORDERS)
def test_every_voxel_order_gives_the_same_frame_and_the_way_back(order, flips):
    plain = padded_oblique_image()
    image = sitk.Flip(sitk.PermuteAxes(plain, order), flips)
    frame = UprightScan(image)
    np.testing.assert_array_equal(frame.voxels, sitk.GetArrayFromImage(plain)[1:, 2:-3, :-1])
    np.testing.assert_allclose(
        frame.from_lps(np.array([plain.TransformIndexToPhysicalPoint((4, 3, 3))])), [[6, 0.7, 2]], atol=1e-6
    )
    np.testing.assert_array_equal(
        sitk.GetArrayFromImage(frame.to_image(frame.voxels, frame.grid)), sitk.GetArrayFromImage(image)
    )
    own = image.TransformPhysicalPointToIndex(plain.TransformIndexToPhysicalPoint((4, 3, 3)))
    assert own[frame.slice_axis] == frame.slice_number(2)


def test_resampling_keeps_a_ramp_in_place_and_averages_away_stripes():
    source = Grid((10, 60, 60), np.array([3, 0.5, 0.5]), np.zeros(3))
    target = grid_around(source.centre_mm, np.array([12, 15, 15]), np.array([2, 1.25, 1.25]))
    ramp, expected = (
        grid.position_mm(np.moveaxis(np.indices(grid.shape), 0, -1)) @ [1, 2, 3] for grid in (source, target)
    )
    stripes = 50 * (-1) ** np.arange(60)
    np.testing.assert_allclose(resample(ramp + stripes, source, target), expected, atol=0.01)


def test_a_window_is_cut_to_the_scan_and_keeps_usual_slices():
    scan = Grid((20, 100, 100), np.array([3.6, 0.6, 0.6]), np.zeros(3))
    window = grid_around(scan.centre_mm, np.full(3, 200), working_spacing_mm(scan), scan)
    assert window.shape[0] == 20
    assert coverage(scan, window).all()
    assert working_spacing_mm(Grid(scan.shape, np.full(3, 0.7), np.zeros(3)))[0] == 3


def test_normalisation_ignores_scale_and_offset_and_removes_shading():
    image, spacing_mm = np.random.default_rng(0).random((8, 90, 90), np.float32), np.array([3, 1.25, 1.25])
    plain = normalise(image, spacing_mm)
    np.testing.assert_allclose(normalise(image * 3700 - 5000, spacing_mm), plain, atol=1e-3)
    shaded = normalise(image * np.geomspace(1, 5, 90, dtype=np.float32), spacing_mm)
    assert np.corrcoef(shaded.ravel(), plain.ravel())[0, 1] > 0.98

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from ProstateSegmentationLib.levelset.geometry import Stencil, signed_distance


def radius_mm(spacing_mm):
    axes = [np.arange(0, 60, step) - 30.3 for step in spacing_mm]
    return np.linalg.norm(np.meshgrid(*axes, indexing="ij"), axis=0)


@pytest.mark.parametrize("spacing_mm", [(1, 1), (0.5, 1.5), (3.6, 1.25, 1.25)])
def test_distance_to_a_ball_is_right_to_a_fraction_of_a_voxel(spacing_mm):
    radius = radius_mm(spacing_mm)
    error = np.abs(signed_distance(radius**2 - 20**2, spacing_mm) - (radius - 20))[np.abs(radius - 20) < 6]
    assert error.mean() < 0.05 * max(spacing_mm) and error.max() < 0.55 * max(spacing_mm)


def test_repeated_reinitialisation_does_not_move_the_surface():
    spacing_mm = (3.6, 1.25, 1.25)
    phi = radius_mm(spacing_mm) - 15
    before = (phi < 0).copy()
    for _ in range(10):
        phi = signed_distance(phi, spacing_mm, 8)
    np.testing.assert_array_equal(phi < 0, before)
    assert np.abs(phi - (radius_mm(spacing_mm) - 15))[np.abs(phi) < 1].mean() < 0.2


@settings(max_examples=20, derandomize=True, deadline=None)
@given(seed=st.integers(0, 999), dimensions=st.integers(2, 3))
def test_any_mask_keeps_its_sign_and_agrees_with_the_voxel_distance(seed, dimensions):
    random = np.random.default_rng(seed)
    field = ndimage.gaussian_filter(random.normal(size=(16,) * dimensions), 1.5)
    mask, spacing_mm = field > np.median(field), random.uniform(0.5, 3, dimensions)
    phi = signed_distance(0.5 - mask, spacing_mm)
    voxelwise = ndimage.distance_transform_edt(mask, spacing_mm) + ndimage.distance_transform_edt(~mask, spacing_mm)
    np.testing.assert_array_equal(phi < 0, mask)
    assert np.abs(np.abs(phi) - voxelwise).max() <= np.linalg.norm(spacing_mm)


@pytest.mark.parametrize("spacing_mm", [(0.5, 1.0), (3.0, 1.25, 1.25)])
def test_a_ball_has_its_curvature_and_is_linear_along_the_normal(spacing_mm):
    phi = radius_mm(spacing_mm) - 18
    band = Stencil.band(phi, 0.5, spacing_mm)
    np.testing.assert_allclose(band.curvature(phi), (len(spacing_mm) - 1) / 18, rtol=0.06)
    assert np.abs(band.second_derivatives(phi)[2]).max() < 0.003

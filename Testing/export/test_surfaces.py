from collections import Counter

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from ProstateSegmentationLib.export.surfaces import section, surface
from ProstateSegmentationLib.imaging.geometry import image_like, to_index, volume_ml
from Testing.real_scans import DATA, needs_real_scans
from Testing.shapes import CENTRE_MM, VOXEL_ORDERS, ellipsoid, image_of, lopsided_zones, turn


def assert_encloses(mask):
    """Each edge has one triangle on either side, and they face out from the mask's volume."""
    vertices, triangles = surface(mask)
    edges = Counter(map(tuple, triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2).tolist()))
    assert all(count == 1 and edges[b, a] == 1 for (a, b), count in edges.items())
    assert np.linalg.det(vertices[triangles]).sum() / 6000 == pytest.approx(volume_ml(mask), rel=0.005)
    return vertices, triangles


def assert_lies_on(mask, vertices):
    """No vertex is more than a voxel from the mask's edge."""
    padded = sitk.ConstantPad(mask, [3] * 3, [3] * 3)
    index = np.array([padded.TransformPhysicalPointToIndex(point)[::-1] for point in vertices[::5].tolist()])
    voxels = sitk.GetArrayFromImage(padded)
    around = voxels[tuple((index[:, None] + np.argwhere(np.ones((3, 5, 5))) - [1, 2, 2]).T)]
    assert (around.any(axis=0) & ~around.all(axis=0)).all()


def test_an_ellipsoid_on_thick_oblique_slices_gets_its_true_smooth_surface():
    radii = np.array([25, 16, 21])
    vertices, triangles = assert_encloses(ellipsoid(2 * radii))
    local = (vertices - CENTRE_MM) @ turn(17, -6, 4)
    level = np.linalg.norm(local / radii, axis=1)
    errors_mm = np.abs(level - 1) * level / np.linalg.norm(local / radii**2, axis=1)
    assert errors_mm.mean() < 0.2 and errors_mm.max() < 1
    a, b, c = local[triangles.T]
    found, true = (
        v / np.linalg.norm(v, axis=1, keepdims=True) for v in (np.cross(b - a, c - a), (a + b + c) / radii**2)
    )
    assert np.percentile(np.degrees(np.arccos((found * true).sum(axis=1).clip(max=1))), 95) < 15


def test_every_voxel_order_gives_the_same_surface():
    gland = lopsided_zones()[::2, ::2] != 0
    vertices, triangles = assert_encloses(gland)
    assert_lies_on(gland, vertices)
    for order in VOXEL_ORDERS:
        turned = surface(sitk.DICOMOrient(gland, order))
        np.testing.assert_allclose(turned[0], vertices, atol=1e-4)
        np.testing.assert_array_equal(turned[1], triangles)


@pytest.mark.parametrize(
    "mask",
    [
        ellipsoid()[:, :, :12],
        ellipsoid()[:, :, 12:13],
        ellipsoid() - ellipsoid((20, 14, 18)),
        ellipsoid((20, 20, 20), shift=(0, 0, 18)) | ellipsoid((20, 20, 20), shift=(0, 0, -18)),
        ellipsoid(spacing=(3, 0.7, 0.7)),
        image_of(np.ones((1, 3, 3), bool)),
    ],
    ids=["cut off", "one slice", "hollow", "two pieces", "sagittal", "tiny"],
)
def test_awkward_masks_get_a_closed_surface_in_place(mask):
    assert_lies_on(mask, assert_encloses(mask)[0])


@settings(max_examples=5, derandomize=True, deadline=None)
@given(st.integers(0, 1000))
def test_tangled_masks_get_a_closed_surface(seed):
    assert_encloses(
        image_of(ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(6, 24, 24)), (0.3, 2, 2)) > 0)
    )


def test_every_island_that_counts_in_the_volume_is_in_the_surface():
    voxels = sitk.GetArrayFromImage(gland := ellipsoid())
    islands = [(2 + number, 3, 4 * number + 3) for number in range(15)]
    voxels[tuple(np.transpose(islands))] = 1
    vertices, _ = assert_encloses(mask := image_like(voxels, gland))
    index = to_index(mask, vertices)
    assert all(np.abs(index - island).max(axis=1).min() < 1 for island in islands)
    smooth, _ = surface(gland)
    np.testing.assert_allclose(vertices[: len(smooth)], smooth, atol=1e-4)


def test_fine_pixels_give_the_surface_of_usual_ones():
    radii = np.array([25, 16, 21])
    vertices, _ = assert_encloses(ellipsoid(2 * radii, spacing=(0.22, 0.22, 3)))
    assert np.abs(np.linalg.norm((vertices - CENTRE_MM) @ turn(17, -6, 4) / radii, axis=1) - 1).mean() < 0.01


@pytest.mark.parametrize(
    "mask",
    [
        image_of(np.ones((1, 1, 1), bool)),
        ellipsoid((5, 4, 4)),
        ellipsoid((40, 30, 36)) - ellipsoid((38, 28, 34)),
        ellipsoid((30, 30, 30)) | ellipsoid((2, 2, 4), shift=(30, 0, 1.5)),
    ],
    ids=["one voxel", "small", "thin shell", "with a speck"],
)
def test_no_part_of_a_small_or_thin_structure_is_lost(mask):
    vertices, _ = assert_encloses(mask)
    assert_lies_on(mask, vertices)
    index = np.argwhere(sitk.GetArrayFromImage(mask))
    assert np.ptp(to_index(mask, vertices), axis=0) == pytest.approx(np.ptp(index, axis=0) + 1, abs=1.2)


def test_a_section_of_a_ball_is_a_circle():
    vertices, triangles = surface(ellipsoid((30, 30, 30), spacing=(1, 1, 1)))
    segments = section(vertices - CENTRE_MM, triangles, 1, 9)
    assert segments[..., 1] == pytest.approx(9) and np.linalg.norm(segments, axis=2) == pytest.approx(15, abs=0.3)
    assert np.linalg.norm(segments[:, 0] - segments[:, 1], axis=1).sum() == pytest.approx(2 * np.pi * 12, rel=0.02)


@needs_real_scans
@pytest.mark.parametrize("name", ["radboud34", "radboud16"])
def test_real_glands_get_a_closed_surface_in_place(name):
    gland = sitk.ReadImage(DATA / "radboud" / "labels" / f"{name}.nii.gz") != 0
    assert_lies_on(gland, assert_encloses(gland)[0])

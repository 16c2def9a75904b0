import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from ProstateSegmentationLib.corrections.lesion_shape import enclosed
from ProstateSegmentationLib.imaging.geometry import Geometry, to_lps
from Testing.slicer_module.series import ellipse


def inside(curves, scan):
    return sitk.GetArrayFromImage(enclosed(curves, scan).image()) != 0


@pytest.mark.parametrize("tilt_degrees", [0, 25])
@pytest.mark.parametrize("radii_mm", [(5, 5, 5), (10, 5, 7), (14, 9, 6)])
def test_curves_give_the_volume_of_a_known_ellipsoid(radii_mm, tilt_degrees):
    axes = Rotation.from_euler("xz", [tilt_degrees] * 2, degrees=True).as_matrix()
    scan = Geometry((80, 80, 15), (3, -4, 5), (0.5, 0.5, 3.0), tuple(axes.ravel())).blank()
    centre, (x, y, z) = to_lps(scan, (7, 39.6, 40.3)), (axes * radii_mm).T
    offsets_mm = (np.indices((15, 80, 80))[::-1].T - (40.3, 39.6, 7)) * scan.GetSpacing()
    truth = (np.linalg.norm(offsets_mm / radii_mm, axis=-1) < 1).T

    axial = ellipse(centre, x, y, 80)
    one = inside([axial], scan)
    assert one.sum() == one[7].sum() == pytest.approx(truth[7].sum(), rel=0.02)
    assert (inside([axial, ellipse(centre, y, z, 80)], scan) != truth).sum() < 0.04 * truth.sum()
    height = 3 * (np.flatnonzero(truth.any(axis=(1, 2)))[-1] - 7) / radii_mm[2]
    ends = [ellipse(centre + side * height * z, *np.sqrt(1 - height**2) * np.array([x, y]), 80) for side in (-1, 1)]
    stack = inside([ends[0], axial, ends[1]], scan)
    assert np.array_equal(stack.any(axis=(1, 2)), truth.any(axis=(1, 2)))
    assert (stack != truth).sum() < 0.03 * truth.sum()

"""Small images and comparisons, for the tests of reading and writing."""

import numpy as np
import SimpleITK as sitk

from ProstateSegmentationLib.imaging.grid import upright

OBLIQUE = sitk.Euler3DTransform((0, 0, 0), 0.2, -0.1, 0.15).GetMatrix()


def placed(voxels, direction=OBLIQUE):
    """Voxels (z, y, x) on an oblique, anisotropic grid away from the origin."""
    image = sitk.GetImageFromArray(voxels)
    image.SetSpacing((1.5, 2.0, 3.0))
    image.SetOrigin((-20.5, 11.25, 40.0))
    image.SetDirection(direction)
    return image


def small_scan(seed=0, dtype=np.int16, **geometry):
    return placed(np.random.default_rng(seed).integers(0, 120, (9, 14, 16)).astype(dtype), **geometry)


def voxels(image):
    return sitk.GetArrayFromImage(image)


def saved(image, path, compress=False):
    sitk.WriteImage(image, str(path), compress)
    return path


def assert_same_grid(ours, theirs, tolerance=1e-4):
    assert ours.GetSize() == theirs.GetSize()
    for part in ("GetOrigin", "GetSpacing", "GetDirection"):
        np.testing.assert_allclose(getattr(ours, part)(), getattr(theirs, part)(), atol=tolerance, rtol=0)


def assert_same(ours, theirs):
    assert_same_grid(ours, theirs)
    np.testing.assert_array_equal(voxels(ours), voxels(theirs))


def assert_same_anatomy(ours, theirs):
    """The pipeline would get the same voxels, which lie at the same places in the patient."""
    np.testing.assert_array_equal(upright(ours)[0], upright(theirs)[0])
    assert_same_grid(sitk.DICOMOrient(ours, "LPS"), sitk.DICOMOrient(theirs, "LPS"), 1e-3)

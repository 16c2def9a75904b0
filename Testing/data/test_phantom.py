import numpy as np
import pytest
import SimpleITK as sitk

from ProstateSegmentationLib.data.phantom import make_phantom

SMALL = {"shape": (20, 56, 56), "spacing_mm": (3.5, 1.5, 1.5)}


def voxels(image):
    return sitk.GetArrayFromImage(image)


def volume_ml(phantom):
    return voxels(phantom.gland).sum() * np.prod(phantom.gland.GetSpacing()) / 1000


def test_a_seed_gives_one_patient_and_another_seed_another():
    first, again, other = (make_phantom(seed, **SMALL) for seed in (1, 1, 2))
    assert np.array_equal(voxels(first.image), voxels(again.image))
    assert (voxels(first.gland) != voxels(other.gland)).sum() > 0.05 * voxels(first.gland).sum()


def test_the_zones_fill_the_gland_with_the_brighter_one_behind():
    phantom = make_phantom(**SMALL)
    image, zones = voxels(phantom.image), voxels(phantom.zones)
    assert np.array_equal(zones > 0, voxels(phantom.gland) == 1)
    assert np.median(image[zones == 1]) > 1.3 * np.median(image[zones == 2])
    assert np.nonzero(zones == 1)[1].mean() > np.nonzero(zones == 2)[1].mean() + 3


def test_the_gland_keeps_its_volume_on_another_grid_and_grows_with_its_scale():
    plain = volume_ml(make_phantom(**SMALL))
    assert 25 < plain < 50
    assert volume_ml(make_phantom(shape=(30, 70, 90), spacing_mm=(2, 1, 0.8))) == pytest.approx(plain, rel=0.03)
    assert volume_ml(make_phantom(gland_scale=1.2, **SMALL)) == pytest.approx(plain * 1.2**3, rel=0.05)


def test_a_tilt_turns_the_slices_of_image_and_labels_alike():
    phantom = make_phantom(tilt_degrees=20, **SMALL)
    assert phantom.image.GetDirection()[8] == pytest.approx(np.cos(np.radians(20)))
    assert phantom.image.IsSameImageGeometryAs(phantom.zones)
    assert phantom.image.IsSameImageGeometryAs(phantom.gland)

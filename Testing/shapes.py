"""Masks of known size, and results made from labels, for testing the outputs without segmenting."""

from dataclasses import replace
from itertools import permutations, product

import numpy as np
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from ProstateSegmentationLib.corrections.history import History
from ProstateSegmentationLib.corrections.outline import Outline, Start, quantized
from ProstateSegmentationLib.io.reading import read_scan
from ProstateSegmentationLib.parameters import Parameters
from ProstateSegmentationLib.quality.quality import Quality
from ProstateSegmentationLib.result.case import Result
from ProstateSegmentationLib.result.region import Region
from ProstateSegmentationLib.structures import structure_named

CENTRE_MM = np.array([12.0, -31.0, 47.0])
VOXEL_ORDERS = ["".join(code) for axes in permutations(("LR", "PA", "SI")) for code in product(*axes)]


def turn(*degrees):
    """A rotation about the left, posterior and superior axes in turn."""
    return Rotation.from_euler("xyz", degrees, degrees=True).as_matrix()


def image_of(voxels, spacing=(0.8, 0.7, 3.0), degrees=(17, -6, 4)):
    """An oblique image centred on CENTRE_MM."""
    image = sitk.GetImageFromArray(voxels.astype(np.uint8) if voxels.dtype == bool else voxels)
    image.SetSpacing(spacing)
    image.SetDirection(turn(*degrees).ravel())
    image.SetOrigin(CENTRE_MM - turn(*degrees) @ ((np.array(image.GetSize()) - 1) / 2 * spacing))
    return image


def ellipsoid(diameters=(50, 32, 42), *, axes=None, shift=(0, 0, 0), spacing=(0.8, 0.7, 3.0), degrees=(17, -6, 4)):
    """Width, height and length lie along ``axes``: by default the image's own."""
    shape = np.ceil(72 / np.array(spacing[::-1])).astype(int)
    along_image = (np.moveaxis(np.indices(shape), 0, -1) - (shape - 1) / 2)[..., ::-1] * spacing - shift
    along_axes = along_image if axes is None else along_image @ turn(*degrees).T @ axes
    return image_of(np.linalg.norm(2 * along_axes / diameters, axis=-1) < 1, spacing, degrees)


def lopsided_zones():
    """Zones with no symmetry, so that any flip shows. The peripheral zone is a ring on some slices."""
    gland = ellipsoid(shift=(3, 2, -4)) | ellipsoid((16, 14, 18), shift=(18, -6, 10))
    return gland + (gland & ellipsoid((28, 18, 24), shift=(-2, -1, -2)))


def usual_zones(**grid):
    """A peripheral zone behind and beside a transition zone, at every level."""
    gland = ellipsoid(**grid)
    return gland + (gland & ellipsoid((34, 28, 60), shift=(0, -7, 0), **grid))


def scan_of(zones):
    """An image in which the zones are bright, with a little texture."""
    labels = sitk.GetArrayFromImage(zones)
    noise = np.random.default_rng(0).integers(0, 60, labels.shape)
    image = sitk.GetImageFromArray((np.array([150, 700, 450])[labels] + noise).astype(np.int16))
    image.CopyInformation(zones)
    return image


def result_of(zones, scan=None, quality=None):
    """A result that holds the given zones. ``scan`` is an image, a path or a DICOM folder."""
    scan = read_scan(scan_of(zones) if scan is None else scan)
    zones = sitk.Resample(zones, scan.image, interpolator=sitk.sitkNearestNeighbor, outputPixelType=sitk.sitkUInt8)
    result = Result(
        scan=scan,
        gland=zones != 0,
        zones=zones,
        quality=quality or Quality(0.9, False),
        contributions={"template-1": 0.6, "template-2": 0.4},
        parameters=Parameters(),
        library={"name": "built-in", "atlases": 8, "fingerprint": "0123456789abcdef"},
        timings_s={},
    )
    return with_likelihood(result, sitk.Cast(zones != 0, sitk.sitkFloat32))


def with_likelihood(result, likelihood):
    """A new automatic result with the same outline, and a likelihood or None."""
    start = Start(Outline.of(result.gland, result.zones), likelihood=quantized(likelihood))
    return replace(result, history=History.starting(start))


def region_of(name, mask, category=None):
    return Region(structure_named(name), mask, category)

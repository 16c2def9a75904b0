"""Small synthetic scans, in memory and as folders of images and labels."""

from functools import cache

import SimpleITK as sitk

from ProstateSegmentationLib.data.phantom import make_phantom


@cache
def small_phantom(seed):
    return make_phantom(seed, shape=(20, 72, 72), spacing_mm=(3.5, 1.4, 1.4))


def write_phantoms(folder, seeds):
    """Files are named like hospital records, and carry a patient's name in their headers."""
    images, labels = folder / "images", folder / "labels"
    for place, part in ((images, "image"), (labels, "zones")):
        place.mkdir()
        for seed in seeds:
            image = sitk.Image(getattr(small_phantom(seed), part))
            image.MakeUnique()
            image.SetMetaData("PatientName", "Doe^John")
            sitk.WriteImage(image, place / f"MRN4711{seed}.nrrd")
    return images, labels

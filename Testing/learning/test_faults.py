"""A library refuses an atlas that would harm it, and no other."""

import numpy as np
import pytest
import SimpleITK as sitk

import ProstateSegmentationLib as psl
from ProstateSegmentationLib.imaging.upright import UprightScan
from ProstateSegmentationLib.io.reading import read_scan
from ProstateSegmentationLib.learning.faults import find_fault
from Testing.phantoms import small_phantom, write_phantoms
from Testing.real_scans import DATA, needs_real_scans


def changed(image, change):
    """Other voxels under the same header."""
    new = sitk.GetImageFromArray(change(sitk.GetArrayFromImage(image)))
    new.CopyInformation(image)
    return new


def on_slices(keep):
    """``keep`` takes each slice's distance from the widest."""

    def spoil(image, zones):
        areas = np.count_nonzero(sitk.GetArrayFromImage(zones), axis=(1, 2))
        kept = keep(np.arange(len(areas)) - areas.argmax())
        return image, changed(zones, lambda voxels: voxels * kept[:, None, None]), "gland=1+2"

    return spoil


def flipped(axis):
    return lambda *pair: (*(changed(part, lambda voxels: np.flip(voxels, axis)) for part in pair), "pz=1,tz=2")


SPOILED = {
    "one slice only": on_slices(lambda distance: distance == 0),
    "skips": on_slices(lambda distance: distance % 2 == 0),
    "cut off|too flat": on_slices(lambda distance: distance >= 0),
    "back to front": flipped(1),
    "peripheral zone alone": lambda image, zones: (image, zones, "gland=1"),
    "transition zone alone": lambda image, zones: (image, zones, "gland=2"),
    "which value is which zone": lambda image, zones: (image, zones, "pz=2,tz=1"),
}


@pytest.mark.parametrize("cause", SPOILED)
@pytest.mark.parametrize("source", ["synthetic", pytest.param("real", marks=needs_real_scans)])
def test_a_harmful_atlas_is_refused_by_its_fault(own, phantom, source, cause):
    pair = phantom.image, phantom.zones
    if source == "real":
        pair = [sitk.ReadImage(DATA / "radboud" / part / "radboud34.nii.gz") for part in ("images", "labels")]
    before = own.read_bytes()
    with pytest.raises(psl.InputError, match=cause):
        psl.add_atlas(own, *SPOILED[cause](*pair))
    assert own.read_bytes() == before


@pytest.mark.parametrize(
    "saved",
    [
        lambda image: sitk.Cast(sitk.RescaleIntensity(image, 0, 255), sitk.sitkUInt8),
        lambda image: image[4:, :-3, 1:],
        lambda image: sitk.Expand(sitk.Cast(image, sitk.sitkFloat32), (2, 2, 1)),
    ],
    ids=["8-bit", "cropped", "resampled"],
)
def test_a_copy_of_a_scan_that_the_library_holds_is_refused(copy, saved):
    with pytest.raises(psl.DuplicateScanError) as refusal:
        psl.add_atlas(copy, saved(small_phantom(2).image), small_phantom(2).gland)
    assert refusal.value.atlas_id == psl.load_library(copy).atlases[1].id


def test_one_unfit_pair_keeps_two_folders_out_and_is_named(own, tmp_path):
    images, labels = write_phantoms(tmp_path, (1, 2))
    case = small_phantom(2)
    sitk.WriteImage(SPOILED["one slice only"](case.image, case.zones)[1], labels / "MRN47112.nrrd")
    before = own.read_bytes()
    with pytest.raises(psl.InputError, match=r"MRN47112.* one slice"):
        psl.add_atlases(own, images, labels, "gland=1+2")
    assert own.read_bytes() == before


def test_building_never_replaces_a_library(folders, own):
    before = own.read_bytes()
    with pytest.raises(psl.InputError, match="exists"):
        psl.build_library(*folders, own, labels="pz=1,tz=2")
    assert own.read_bytes() == before


@pytest.mark.slow
@needs_real_scans
def test_no_published_label_of_every_third_real_scan_is_refused():
    faults = {}
    for image in sorted((*DATA.glob("radboud/images/*"), *DATA.glob("other-sites/images/*")))[::3]:
        upright = UprightScan(read_scan(image).image)
        for label in (image.parents[1] / "labels" / image.name, *DATA.glob(f"second-labels/*-{image.name}")):
            faults[label.name] = find_fault(upright.voxels, upright.from_image(sitk.ReadImage(label)), upright.grid)
    assert len(faults) > 14 and {name: fault for name, fault in faults.items() if fault} == {}

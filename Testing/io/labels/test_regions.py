from dataclasses import replace

import pytest
import SimpleITK as sitk

from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.export.outputs import Outputs
from ProstateSegmentationLib.io.labels import pirads_category, read_labels, read_regions
from ProstateSegmentationLib.result.region import Region
from ProstateSegmentationLib.structures import LESION, structure_named
from Testing.dicom_series import write_series
from Testing.images import assert_same
from Testing.label_files import named, write_rtstruct
from Testing.shapes import CENTRE_MM, ellipsoid, lopsided_zones, result_of, scan_of

ZONES = lopsided_zones()
INSIDE, OUTSIDE = ellipsoid((10, 10, 10), shift=(-8, 2, 0)), ellipsoid((8, 8, 4), shift=(-20, 26, 1.5))
REGIONS = [
    Region(LESION._replace(name="Left PZ"), INSIDE, 4),
    Region(structure_named("Prostate+5", (1, 200, 30)), sitk.BinaryDilate(ZONES != 0, (5, 5, 1))),
    Region(structure_named("Lesion 2"), OUTSIDE),
    Region(structure_named("Central zone"), ellipsoid((12, 12, 12), shift=(3, 12, 0))),
    Region(structure_named("Urethra"), ellipsoid((4, 4, 50))),
]


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    write_series(scan_of(ZONES), folder / "t2")
    result = replace(result_of(ZONES, folder / "t2"), regions=tuple(REGIONS))
    names = {"gland": "gland.seg.nrrd", "zones": "zones.seg.nrrd", "dicom_seg": "seg.dcm", "rtstruct": "rt.dcm"}
    Outputs(**{kind: folder / name for kind, name in names.items()}).write(result)
    Outputs(gland=folder / "gland.nii.gz", zones=folder / "zones.nii.gz").write(result)
    return folder, result.scan


@pytest.mark.parametrize("name", ["zones.seg.nrrd", "seg.dcm", "rt.dcm"])
def test_our_own_export_comes_back_voxel_for_voxel_with_its_names_codes_and_colours(name, exported):
    folder, scan = exported
    assert_same(read_labels(folder / name, scan)[0], ZONES)
    for region, (structure, mask) in zip(REGIONS, read_regions(folder / name, scan, lesions=False), strict=True):
        assert (structure, pirads_category(mask)) == (region.structure, region.category)
        assert_same(mask, region.mask)


def test_our_own_plain_masks_come_back_and_hold_no_regions(exported):
    folder, scan = exported
    assert_same(read_labels(folder / "gland.nii.gz", scan)[0], ZONES != 0)
    assert_same(read_labels(folder / "zones.nii.gz", scan, "pz=1,tz=2")[0], ZONES)
    assert read_regions(folder / "zones.nii.gz", scan, lesions=False) == []


@pytest.mark.parametrize("name", ["gland.seg.nrrd", "seg.dcm", "rt.dcm"])
def test_the_gland_zones_organs_and_margins_of_a_file_are_not_lesions(name, exported):
    folder, scan = exported
    assert [one.name for one, _ in read_regions(folder / name, scan, lesions=True)] == ["Left PZ", "Lesion 2"]


def test_each_value_is_a_lesion_in_the_order_of_the_values():
    (first, a), (second, b) = read_regions(INSIDE * 7 + OUTSIDE * 3, ZONES, lesions=True)
    assert (first, second) == (LESION._replace(name="Lesion 1"), LESION._replace(name="Lesion 2"))
    assert_same(a, OUTSIDE)
    assert_same(b, INSIDE)


def test_a_segment_keeps_its_stored_code_and_one_that_is_the_gland_is_not_given_again():
    entry = "TerminologyEntry:Any~SCT^123037004^Anatomical Structure~SCT^71341001^Femur~^^~Any~^^~^^|"
    label = named((ZONES != 0) + OUTSIDE * 2, "Drüse", "Knochen", Tags=["", entry], Color=["", "0 0.5 1"])
    ((bone, _),) = read_regions(label, ZONES, lesions=False, meaning="gland=Drüse")
    assert (bone.name, bone.code, bone.rgb, bone.is_lesion) == ("Knochen", "71341001", (0, 128, 255), False)
    assert read_regions(named(ZONES != 0, "Segment_1"), ZONES, lesions=False) == []


def test_an_empty_lesion_is_named(tmp_path):
    with pytest.raises(InputError, match=r"lesion 2 'Apex' in .* is empty"):
        read_regions(named(INSIDE, "Base", "Apex"), ZONES, lesions=True)
    with pytest.raises(InputError, match="is empty"):
        read_regions(INSIDE * 0, ZONES, lesions=True)
    with pytest.raises(InputError, match=r"'Target 1' in .* has points or open lines alone"):
        read_regions(write_rtstruct(tmp_path / "a", {"Target 1": [[CENTRE_MM]]}), ZONES, lesions=True)

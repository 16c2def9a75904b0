from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk

from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.export.outputs import Outputs
from ProstateSegmentationLib.imaging.geometry import image_like, volume_ml
from ProstateSegmentationLib.io.labels import read_labels, read_lesion_label
from ProstateSegmentationLib.result.region import Region
from ProstateSegmentationLib.structures import LESION, structure_named
from Testing.dicom_series import write_series
from Testing.images import assert_same, voxels
from Testing.label_files import code, item, named, regions_beside, sphere, write_rtstruct, write_seg
from Testing.shapes import CENTRE_MM, ellipsoid, lopsided_zones, result_of, scan_of, usual_zones

ZONES = lopsided_zones()
INSIDE, OUTSIDE = ellipsoid((10, 10, 10), shift=(-8, 2, 0)), ellipsoid((8, 8, 4), shift=(-20, 26, 1.5))
REGIONS = [
    Region(LESION._replace(name="Left PZ"), INSIDE, 4),
    Region(structure_named("Prostate+5", (1, 200, 30)), sitk.BinaryDilate(ZONES != 0, (5, 5, 1))),
    Region(structure_named("Lesion 2"), OUTSIDE),
    Region(structure_named("Central zone"), ellipsoid((12, 12, 12), shift=(3, 12, 0))),
    Region(structure_named("Urethra"), ellipsoid((4, 4, 50))),
]


def names(source, scan=ZONES, meaning=None):
    return [one.structure.name for one in read_lesion_label(source, scan, meaning).lesions]


def warnings_of(source):
    return {flag.code: flag.message for flag in read_lesion_label(source, ZONES).warnings}


def plan(path, *regions):
    """A structure set of balls, from each one's name and interpreted type."""
    contours = {name: sphere(np.add(CENTRE_MM, (0, 0, n)), 6, 3) for n, (name, _) in enumerate(regions)}
    types = [item(ReferencedROINumber=n, RTROIInterpretedType=kind) for n, (_, kind) in enumerate(regions, 1)]
    return write_rtstruct(path, contours, RTROIObservationsSequence=types)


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
    for region, found in zip(REGIONS, regions_beside(folder / name, scan), strict=True):
        assert (found.structure, found.category) == (region.structure, region.category)
        assert_same(found.mask, region.mask)


def test_our_own_plain_masks_come_back_and_hold_no_regions(exported):
    folder, scan = exported
    assert_same(read_labels(folder / "gland.nii.gz", scan)[0], ZONES != 0)
    assert_same(read_labels(folder / "zones.nii.gz", scan, "pz=1,tz=2")[0], ZONES)
    assert regions_beside(folder / "zones.nii.gz", scan) == ()


@pytest.mark.parametrize("name", ["gland.seg.nrrd", "seg.dcm", "rt.dcm"])
def test_the_gland_zones_organs_and_margins_of_a_file_are_not_lesions(name, exported):
    folder, scan = exported
    assert names(folder / name, scan) == ["Left PZ", "Lesion 2"]


def test_each_value_is_a_lesion_in_the_order_of_the_values():
    first, second = read_lesion_label(INSIDE * 7 + OUTSIDE * 3, ZONES).lesions
    assert (first.structure, second.structure) == (LESION._replace(name="Lesion 1"), LESION._replace(name="Lesion 2"))
    assert_same(first.mask, OUTSIDE)
    assert_same(second.mask, INSIDE)


def test_a_segment_keeps_its_stored_code_and_one_that_is_the_gland_is_not_given_again():
    entry = "TerminologyEntry:Any~SCT^123037004^Anatomical Structure~SCT^71341001^Femur~^^~Any~^^~^^|"
    label = named((ZONES != 0) + OUTSIDE * 2, "Drüse", "Knochen", Tags=["", entry], Color=["", "0 0.5 1"])
    (bone,) = (one.structure for one in regions_beside(label, ZONES, "gland=Drüse"))
    assert (bone.name, bone.code, bone.rgb, bone.is_lesion) == ("Knochen", "71341001", (0, 128, 255), False)
    assert regions_beside(named(ZONES != 0, "Segment_1"), ZONES) == ()


def test_an_empty_lesion_is_named(tmp_path):
    with pytest.raises(InputError, match=r"lesion 2 'Apex' in .* is empty"):
        read_lesion_label(named(INSIDE, "Base", "Apex"), ZONES)
    with pytest.raises(InputError, match="is empty"):
        read_lesion_label(INSIDE * 0, ZONES)
    with pytest.raises(InputError, match=r"'Target 1' in .* has points or open lines alone"):
        read_lesion_label(write_rtstruct(tmp_path / "a", {"Target 1": [[CENTRE_MM]]}), ZONES)


NOT_LESIONS = [
    *[("Prostate", "GTV"), ("CTVp", "CTV"), ("PTVp_7800", ""), ("PTV_DIL", "PTV"), ("GTVp+3", "GTV"), ("GTVn", "GTV")],
    *[("zGTVopt", "GTV"), ("Prostate-GTV", ""), ("Bladder_O", ""), ("Bowel_Bag", ""), ("Canal_Anal", "ORGAN")],
    *[("SpaceOAR", ""), ("Fiducial1", "MARKER"), ("Femur_Head_L", ""), ("Blase", "ORGAN"), ("Normal PZ", "")],
]


@pytest.mark.parametrize(
    "lesion",
    [("GTVp", "GTV"), ("GTVp1", ""), ("Herd", "GTV"), ("DIL", "CTV"), ("Lesion Gleason 3+4", "ORGAN"), ("ROI 1", "")],
)
def test_of_a_planning_structure_set_only_the_lesion_counts_and_the_rest_is_named(lesion, tmp_path):
    path = plan(tmp_path / "plan", *NOT_LESIONS, lesion)
    assert names(path) == [lesion[0]]
    assert "'CTVp'" in warnings_of(path)["not_lesions"]


def test_a_structure_set_with_no_lesion_is_refused_and_an_empty_organ_is_no_obstacle(tmp_path):
    with pytest.raises(InputError, match="holds no lesion"):
        names(plan(tmp_path / "organs", *NOT_LESIONS))
    assert names(write_rtstruct(tmp_path / "a", {"Bowel_Bag": [], "GTVp": sphere(CENTRE_MM, 6, 3)})) == ["GTVp"]


def test_an_outline_calls_the_same_regions_lesions(tmp_path):
    regions = regions_beside(plan(tmp_path / "plan", *NOT_LESIONS, ("GTVp1", "")), ZONES)
    assert [one.structure.name for one in regions if one.structure.is_lesion] == ["GTVp1"]


def test_sound_tissue_is_no_lesion_and_a_tracking_uid_is_kept(tmp_path):
    segments = [
        item(SegmentNumber=1, SegmentLabel="A", SegmentedPropertyTypeCodeSequence=code("17621005", "Normal")),
        item(SegmentNumber=2, SegmentLabel="B", TrackingUID="1.2.3"),
    ]
    path = write_seg(tmp_path / "seg", {"A": OUTSIDE, "B": INSIDE}, SegmentSequence=segments)
    assert [(one.structure.name, one.tracking_uid) for one in read_lesion_label(path, ZONES).lesions] == [
        ("B", "1.2.3")
    ]


def test_beside_a_segment_that_is_called_a_lesion_an_unexplained_one_counts_only_if_stated():
    label = named(INSIDE + OUTSIDE * 2, "Tumour", "Segment_2")
    assert names(label) == ["Tumour"] and "Segment_2" in warnings_of(label)["not_lesions"]
    assert names(label, meaning="lesion=1+Segment_2") == ["Tumour", "Segment_2"]


@pytest.mark.parametrize("gland", [usual_zones(), usual_zones() != 0], ids=["zones", "gland"])
def test_a_gland_with_its_lesion_in_one_image_needs_the_labels(gland):
    both = image_like(np.where(voxels(INSIDE), 3, voxels(gland)).astype(np.uint8), gland)
    with pytest.raises(InputError, match="lesion=3"):
        names(both)
    (lesion,) = read_lesion_label(both, ZONES, "lesion=3").lesions
    assert_same(lesion.mask, INSIDE)
    meaning = "pz=1,tz=2,lesion=3" if voxels(gland).max() == 2 else "lesion=3"
    assert_same(read_labels(both, ZONES, meaning)[0] != 0, gland != 0)
    assert_same(regions_beside(both, ZONES, meaning)[0].mask, INSIDE)


@pytest.mark.parametrize("values", [(3, 3), (0.9, 0.8), (0.9, 0.4), (0.3, 0.3), (90, 255)])
def test_each_body_that_lies_apart_is_one_lesion_whatever_its_grade_or_confidence(values):
    label = image_like((values[0] * voxels(INSIDE).astype(float) + values[1] * voxels(OUTSIDE)).astype("f4"), ZONES)
    first, second = read_lesion_label(label, ZONES).lesions
    assert_same(first.mask, INSIDE)
    assert_same(second.mask, OUTSIDE)


def test_bodies_of_one_segment_are_numbered_and_a_speck_is_left_out():
    label = INSIDE + OUTSIDE
    label[3, 3, 3] = 1
    assert names(named(label, "Lesion")) == ["Lesion (1)", "Lesion (2)"]
    assert set(warnings_of(named(label, "Lesion"))) == {"lesion_parted", "lesion_specks"}


def test_lesions_that_touch_stay_apart_if_their_values_differ():
    neighbour = ellipsoid((10, 10, 10), shift=(-1, 2, 0)) > INSIDE
    found = read_lesion_label(INSIDE + neighbour * 2, ZONES)
    assert [volume_ml(one.mask) for one in found.lesions] == [volume_ml(INSIDE), volume_ml(neighbour)]


@pytest.mark.parametrize(("value", "kind"), [(2, "u1"), (3, "u1"), (5, "u1"), (255, "u1"), (1, "f4"), (3, "f4")])
def test_a_linearly_resampled_mask_is_one_lesion_of_about_its_size(value, kind):
    coarse = ellipsoid((14, 14, 14), shift=(0.4, 0.3, 0), spacing=(2, 2, 3))
    label = sitk.Resample(image_like((voxels(coarse) * value).astype(kind), coarse), ZONES)
    found = read_lesion_label(label, ZONES)
    assert [volume_ml(one.mask) for one in found.lesions] == [pytest.approx(volume_ml(coarse), rel=0.13)]
    assert [flag.code for flag in found.warnings] == ["lesion_interpolated"]


def test_a_scan_is_no_map_of_lesions():
    with pytest.raises(InputError, match="values of a scan"):
        names(scan_of(ZONES))


def test_a_lesion_that_skips_a_slice_is_one_lesion_and_is_filled():
    whole = ellipsoid((16, 16, 20))
    found = read_lesion_label(image_like(voxels(whole) * (np.arange(24) != 11)[:, None, None], whole), ZONES)
    assert [volume_ml(one.mask) for one in found.lesions] == [pytest.approx(volume_ml(whole), rel=0.04)]
    assert "slice 12" in found.warnings[0].message


def test_a_lesion_is_drawn_where_its_alignment_puts_it():
    step_mm = np.reshape(ZONES.GetDirection(), (3, 3))[:, 0] * 4 * ZONES.GetSpacing()[0]
    (lesion,) = read_lesion_label(INSIDE, ZONES, to_label=lambda *_: sitk.TranslationTransform(3, step_mm)).lesions
    assert_same(lesion.mask, image_like(np.roll(voxels(INSIDE), -4, axis=2), ZONES))


def test_a_readers_comment_comes_back_and_is_not_taken_for_a_category():
    label = named(INSIDE, "Lesion", Tags=["ProstateSegmentation.Comment:PI-RADS4%3F%20%C3%BC%7C|"])
    (lesion,) = read_lesion_label(label, ZONES).lesions
    assert (lesion.comment, lesion.category) == ("PI-RADS4? ü|", None)


@pytest.mark.parametrize(
    ("outline", "meaning"),
    [(ZONES != 0, "lesion=1"), (ZONES, "pz=1,tz=2,lesion=1+2"), (named(ZONES, "PZ", "TZ"), "lesion=2")],
)
def test_the_values_of_a_file_of_lesions_do_not_make_the_outline_a_lesion(outline, meaning):
    assert_same(read_labels(outline, ZONES, meaning)[0] != 0, ZONES != 0)
    assert regions_beside(outline, ZONES, meaning) == ()

from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk

import ProstateSegmentationLib as psl
from ProstateSegmentationLib.errors import Flag
from ProstateSegmentationLib.imaging.geometry import image_like
from ProstateSegmentationLib.quality.assessment import Evidence, assess, mask_flags, shows_no_gland
from ProstateSegmentationLib.result.approval import approve
from ProstateSegmentationLib.result.editing import with_outline
from Testing.degradations import part_of
from Testing.images import voxels
from Testing.real_scans import DATA, needs_real_scans
from Testing.shapes import ellipsoid, lopsided_zones, result_of, scan_of

SOUND = result_of(lopsided_zones())
USUAL = Evidence(
    match=0.45,
    atlas_agreement=0.92,
    second_opinion=0.94,
    unsure_share=0.11,
    by_appearance=True,
    drawn_by_appearance=True,
    unrecognised=False,
    fit=0.78,
    surroundings_fit=0.8,
    brightness=0.5,
    fluid_share=0,
    void_share=0,
    spacing_mm=(3.6, 0.6, 0.6),
    review_slices=(4, 5),
    slice_axis=2,
)


def codes(quality):
    return [flag.code for flag in quality.flags]


def judged(**change):
    return assess(replace(USUAL, **change), SOUND.gland, SOUND.scan)


def half_width(**change):
    low, high = judged(**change).volume_range_ml
    return (high - low) / 2 / SOUND.volume_ml


def is_cut_off(gland, scan):
    return "cut_off" in [flag.code for flag in mask_flags(gland, scan)]


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"by_appearance": False},
        {"spacing_mm": (0.8, 0.8, 1.0)},
        {"vote_at_scan_end": 0.3},
    ],
)
def test_a_usual_scan_raises_no_flag(change):
    quality = judged(**change)
    assert (codes(quality), quality.doubtful) == ([], False)


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"second_opinion": 0.7, "atlas_agreement": 0.8}, "uncertain"),
        ({"second_opinion": 0.7, "atlas_agreement": 0.75, "by_appearance": False}, "uncertain"),
        ({"by_appearance": False, "unrecognised": True}, "uncertain"),
        ({"surroundings_fit": 0.3}, "unlike_atlases"),
        ({"brightness": 0.05}, "unlike_t2"),
        ({"fluid_share": 0.5}, "cavity"),
        ({"void_share": 0.1}, "signal_void"),
        ({"spacing_mm": (0.6, 0.6, 3.6), "is_axial": False}, "not_axial"),
        ({"vote_at_scan_end": 0.6}, "cut_off"),
        ({"spacing_mm": (8, 1, 1)}, "coarse_voxels"),
    ],
)
def test_each_doubt_has_its_flag(change, code):
    quality = judged(**change)
    assert code in codes(quality) and quality.doubtful


def test_a_doubt_from_the_header_counts():
    assert assess(USUAL, SOUND.gland, replace(SOUND.scan, flags=(Flag("other_contrast", "By its tags..."),))).doubtful


@pytest.mark.parametrize(
    ("zones", "code"), [(lopsided_zones()[:, :, 8:14], "cut_off"), (ellipsoid((20, 20, 20)), "implausible_volume")]
)
def test_a_gland_that_is_cut_off_or_tiny_is_doubtful(zones, code):
    result = result_of(zones)
    quality = assess(USUAL, result.gland, result.scan)
    assert (codes(quality), quality.doubtful) == ([code], True)


def test_a_usual_range_lies_around_the_volume_and_within_15_percent_of_it():
    low, high = judged().volume_range_ml
    assert low < SOUND.volume_ml < high and 0.14 < half_width() <= 0.15


def test_the_range_widens_with_every_kind_of_doubt():
    assert half_width() < half_width(unsure_share=0.17) < half_width(unsure_share=0.22)
    assert half_width(fluid_share=0.5) > 1.3 * half_width()
    alone = half_width(drawn_by_appearance=False)
    assert half_width() < alone < half_width(drawn_by_appearance=False, second_opinion=0.6, atlas_agreement=0.7)


@pytest.mark.parametrize("change", [{"void_share": 0.1}, {"unsure_share": 0.3}])
def test_a_hidden_or_faint_gland_may_be_twice_its_outline(change):
    low, high = judged(**change).volume_range_ml
    assert low > 0.7 * SOUND.volume_ml and high > 2 * SOUND.volume_ml


@pytest.mark.parametrize("change", [{"vote_at_scan_end": 0.6}, {"header_flags": (Flag("voxel_size", "Lost."),)}])
def test_a_volume_that_cannot_be_trusted_has_no_range_and_no_density(change):
    result = replace(SOUND, quality=judged(**change))
    sizes = psl.measure(result, psa=6)
    assert result.quality.doubtful and result.quality.volume_range_ml is None
    assert (sizes.volume_range_ml, sizes.psa_density, sizes.psa_density_range) == (None, None, None)


def test_a_foreign_outline_is_refused_unless_the_voxel_size_explains_it():
    foreign = replace(USUAL, match=0.12, second_opinion=0.6)
    assert shows_no_gland(foreign) and not shows_no_gland(USUAL)
    assert not shows_no_gland(replace(foreign, header_flags=(Flag("voxel_size", "Lost."),)))


@pytest.mark.parametrize("axis", range(3))
@pytest.mark.parametrize(
    ("low", "high", "expected"), [(0.15, 0, True), (0, 0.15, True), (0.4, 0.4, True), (0.01, 0.01, False)]
)
def test_any_face_cuts_the_gland_off_but_not_by_touching_it(axis, low, high, expected):
    scan, gland = part_of(scan_of(ellipsoid()), ellipsoid(), axis, low, high)
    assert is_cut_off(gland, scan) == expected


@pytest.mark.parametrize("slope", [0, 0.08])
@pytest.mark.parametrize("offset", [0, -400], ids=["darkest", "grey"])
@pytest.mark.parametrize("trimmed", [True, False])
def test_blank_padding_does_not_hide_where_the_scan_ends(slope, offset, trimmed):
    gland = ellipsoid()
    z, y, _ = np.indices(voxels(gland).shape)
    scanned = z <= 13 + slope * (y - y.mean())
    scan = image_like((voxels(scan_of(gland)) + offset) * scanned, gland)
    assert is_cut_off(image_like(voxels(gland) * scanned, gland) if trimmed else gland, scan)
    assert not is_cut_off(gland, sitk.Mask(scan_of(gland) + offset, sitk.BinaryDilate(gland, (12, 12, 3))))


def test_a_gland_on_a_blank_background_is_cut_off_by_the_faces_alone():
    gland = ellipsoid()
    assert not is_cut_off(gland, gland * 200)
    assert is_cut_off(gland[:, :, :13], gland[:, :, :13] * 200)


def test_an_outline_from_elsewhere_is_cut_off_like_any_other():
    scan, gland = part_of(scan_of(ellipsoid()), ellipsoid(), 2, 0, 0.3)
    for result in (psl.from_outline(scan, gland), approve(psl.from_outline(scan, gland))):
        assert result.is_cut_off and result.quality.doubtful and psl.measure(result, psa=6).psa_density is None


def test_a_correction_raises_and_withdraws_the_flag():
    whole = result_of(ellipsoid((40, 32, 30))[:, :, :18])
    longer = with_outline(whole, ellipsoid((40, 32, 60))[:, :, :18], None)
    assert longer.is_cut_off and longer.quality.doubtful
    assert with_outline(longer, whole.gland, None).flags == ()


def test_a_gland_that_seems_to_go_on_stays_doubtful_until_it_is_approved():
    corrected = with_outline(replace(SOUND, quality=judged(vote_at_scan_end=0.6)), ellipsoid(shift=(3, 2, -4)), None)
    assert [flag.code for flag in corrected.flags] == ["cut_off"]
    assert psl.measure(approve(corrected), psa=6).psa_density == pytest.approx(6 / corrected.volume_ml)


@needs_real_scans
def test_the_published_labels_are_whole_until_the_scan_is_cut():
    whole, cut = [], []
    for path in sorted(DATA.glob("[ro]*/labels/*.nii.gz")):
        scan, gland = sitk.ReadImage(path.parents[1] / "images" / path.name), sitk.ReadImage(path)
        whole.append(is_cut_off(gland, scan))
        cut.append(is_cut_off(*part_of(scan, gland, 2, 0, 0.2)[::-1]))
    assert np.mean(whole) <= 0.05 and all(cut)

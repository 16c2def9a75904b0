from dataclasses import replace

import pytest

from ProstateSegmentationLib.errors import Flag
from ProstateSegmentationLib.results.quality import Evidence, assess
from Testing.shapes import ellipsoid, lopsided_zones, result_of

SOUND = result_of(lopsided_zones())
USUAL = Evidence(
    match=0.45,
    atlas_agreement=0.92,
    second_opinion=0.94,
    by_appearance=True,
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


@pytest.mark.parametrize("change", [{}, {"by_appearance": False}, {"spacing_mm": (0.8, 0.8, 1.0)}])
def test_a_usual_scan_raises_no_flag(change):
    quality = assess(replace(USUAL, **change), SOUND.gland, SOUND.scan)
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
        ({"spacing_mm": (0.6, 0.6, 3.6)}, "not_axial"),
        ({"spacing_mm": (8, 1, 1)}, "coarse_voxels"),
    ],
)
def test_each_doubt_has_its_flag(change, code):
    quality = assess(replace(USUAL, **change), SOUND.gland, SOUND.scan)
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

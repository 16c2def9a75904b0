from dataclasses import replace

import pytest

from ProstateSegmentationLib.errors import Flag
from ProstateSegmentationLib.results.quality import Evidence, assess

USUAL = Evidence(
    volume_ml=45,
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
    cut_share=0,
    spacing_mm=(3.6, 0.6, 0.6),
    review_slices=(4, 5),
    slice_axis=2,
)


def codes(quality):
    return [flag.code for flag in quality.flags]


@pytest.mark.parametrize("change", [{}, {"by_appearance": False}, {"spacing_mm": (0.8, 0.8, 1.0)}, {"cut_share": 0.2}])
def test_a_usual_scan_raises_no_flag(change):
    quality = assess(replace(USUAL, **change), ())
    assert (codes(quality), quality.doubtful) == ([], False)


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"second_opinion": 0.7, "atlas_agreement": 0.8}, "uncertain"),
        ({"second_opinion": 0.7, "atlas_agreement": 0.75, "by_appearance": False}, "uncertain"),
        ({"by_appearance": False, "unrecognised": True}, "uncertain"),
        ({"volume_ml": 6}, "implausible_volume"),
        ({"surroundings_fit": 0.3}, "unlike_atlases"),
        ({"brightness": 0.05}, "unlike_t2"),
        ({"fluid_share": 0.5}, "cavity"),
        ({"void_share": 0.1}, "signal_void"),
        ({"spacing_mm": (0.6, 0.6, 3.6)}, "not_axial"),
        ({"spacing_mm": (8, 1, 1)}, "coarse_voxels"),
    ],
)
def test_each_doubt_has_its_flag(change, code):
    quality = assess(replace(USUAL, **change), ())
    assert code in codes(quality) and quality.doubtful


def test_a_doubt_from_the_header_counts_and_a_cut_off_gland_is_only_noted():
    assert assess(USUAL, [Flag("other_contrast", "By its tags...")]).doubtful
    quality = assess(replace(USUAL, cut_share=0.9), ())
    assert (codes(quality), quality.doubtful) == (["cut_off"], False)

"""Outlines from elsewhere and corrected ones, beside the gland that their scan shows."""

from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk

import ProstateSegmentationLib as psl
from ProstateSegmentationLib.imaging.geometry import image_like, to_lps, volume_ml
from ProstateSegmentationLib.pipeline.supplied import with_estimated_zones
from ProstateSegmentationLib.quality.quality import Quality
from ProstateSegmentationLib.registration.series import moved
from ProstateSegmentationLib.result.editing import reconcile, with_outline
from Testing.dicom_series import write_series
from Testing.images import voxels
from Testing.label_files import item, sphere, write_rtstruct, write_seg
from Testing.real_scans import DATA, needs_real_scans
from Testing.shapes import CENTRE_MM, ellipsoid, result_of, scan_of, turn, usual_zones

ZONES = usual_zones()
GLAND = ZONES != 0
SIZE_ML = volume_ml(GLAND)
AUTOMATIC = result_of(ZONES, quality=Quality(0.9, False, volume_range_ml=(SIZE_ML / 1.16, SIZE_ML * 1.16)))


def codes(result):
    assert result.quality.doubtful == bool(result.flags)
    return {flag.code for flag in result.flags}


def without_slices(mask, slices):
    kept = np.array(voxels(mask))
    kept[slices] = 0
    return image_like(kept, mask)


def around(offsets_mm):
    """LPS points, from their places along the gland's width, height and length."""
    return CENTRE_MM + np.atleast_2d(offsets_mm) @ turn(17, -6, 4).T


def width(result):
    return np.log(result.volume_range_ml[1] / result.volume_range_ml[0])


@pytest.fixture(scope="module")
def supplied(phantom):
    return psl.from_outline(phantom.image, phantom.zones, labels="pz=1,tz=2")


def test_a_sound_outline_raises_no_doubt_and_has_no_range(supplied):
    assert codes(supplied) == set() and supplied.volume_range_ml is None
    assert supplied.quality.shown is not None


def test_an_outline_that_is_moved_is_doubtful_until_it_is_approved_or_put_right(phantom):
    gland = phantom.zones != 0
    shifted = image_like(np.roll(voxels(gland), round(8 / gland.GetSpacing()[0]), axis=2), gland)
    result = psl.from_outline(phantom.image, shifted)
    assert codes(result) == {"misplaced"} and codes(psl.approve(result)) == set()
    stored = psl.from_stored(psl.to_stored(result), result.scan)
    assert codes(with_outline(stored, gland, None)) == set()
    assert codes(with_outline(with_outline(stored, gland, None), shifted, None)) == {"misplaced"}


def test_the_transition_zone_alone_is_no_gland(phantom):
    (flag,) = psl.from_outline(phantom.image, phantom.zones == 2).flags
    assert flag.code == "misplaced" and "peripheral zone" in flag.message


def test_zones_stated_the_wrong_way_round_are_doubtful(phantom):
    assert codes(psl.from_outline(phantom.image, phantom.zones, labels="pz=2,tz=1")) == {"zones_swapped"}


def test_a_scan_that_shows_no_prostate_confirms_only_an_outline_that_follows_its_edges():
    assert codes(psl.from_outline(scan_of(ZONES), GLAND)) == set()
    assert codes(psl.from_outline(scan_of(ZONES), ellipsoid((34, 30, 30), shift=(14, 9, 0)))) == {"unconfirmed"}


@pytest.mark.parametrize("order", ["LPS", "IRA"])
@pytest.mark.parametrize("skipped", [[11], [6, 8, 10, 12, 14, 16], [10, 11]])
def test_skipped_slices_are_filled_and_named(skipped, order):
    scan, zones = (sitk.DICOMOrient(image, order) for image in (scan_of(ZONES), without_slices(ZONES, skipped)))
    result = psl.from_outline(scan, zones, labels="pz=1,tz=2")
    assert result.volume_ml == pytest.approx(SIZE_ML, rel=0.03)
    assert volume_ml(result.zones == 1) == pytest.approx(volume_ml(ZONES == 1), rel=0.08)
    (flag,) = result.flags
    numbers = [index + 1 if order == "LPS" else 24 - index for index in skipped]
    assert flag.code == "filled_slices" and all(str(number) in flag.message for number in numbers)


def test_contours_on_every_second_slice_give_the_same_gland_beside_another_region(tmp_path):
    ball, axes = ellipsoid((42, 42, 42)), turn(17, -6, 4)
    middle = to_lps(ball, np.array([12, *(np.array(ball.GetSize()[1::-1]) - 1) / 2]))
    regions = {"Prostate": sphere(middle, 21, 6, axes), "Rectum": sphere(middle + axes[:, 1] * 5, 30, 3, axes)}
    result = psl.from_outline(scan_of(ball), write_rtstruct(tmp_path / "a", regions))
    assert result.volume_ml == pytest.approx(volume_ml(ball), rel=0.05) and "filled_slices" in codes(result)


def test_an_outline_of_another_series_is_aligned_with_its_lesion(phantom, tmp_path):
    shift_mm = (4.4, -3.0, 3.5)
    write_series(phantom.image, tmp_path, SeriesNumber=10)
    write_series(moved(phantom.image, shift_mm), tmp_path, SeriesNumber=6, SeriesInstanceUID="1.2.3.6")
    lesion = sitk.BinaryErode(phantom.zones == 2, (6, 6, 1))
    segments = {"Prostate": moved(phantom.gland, shift_mm), "Lesion": moved(lesion, shift_mm)}
    path = write_seg(tmp_path / "seg", segments, ReferencedSeriesSequence=[item(SeriesInstanceUID="1.2.3.6")])
    result = psl.from_outline(tmp_path, path, series="10")
    assert psl.evaluate(result, phantom.gland)["dice"] > 0.98 < psl.evaluate(result.lesions[0].mask, lesion)["dice"]
    assert codes(result) == set() and "series 6" in result.warnings[0].message


def test_an_island_beyond_the_end_is_no_gap():
    gland = GLAND | ellipsoid((5, 5, 3), shift=(0, 0, 28.5))
    assert psl.from_outline(scan_of(gland), gland).volume_ml == volume_ml(gland)


def test_estimating_zones_keeps_the_outline_and_its_doubts(phantom):
    gland = phantom.zones != 0
    middle = int(np.argwhere(voxels(gland))[:, 0].mean())
    before = psl.from_outline(phantom.image, without_slices(gland, [middle]))
    after = with_estimated_zones(before)
    assert (after.volume_ml, after.review, codes(after)) == (before.volume_ml, "corrected", {"filled_slices"})
    assert volume_ml(after.zones) == after.volume_ml and after.library


def test_a_slice_that_a_brush_emptied_is_named():
    (flag,) = with_outline(AUTOMATIC, without_slices(GLAND, [11]), ZONES).flags
    assert flag.code == "gaps" and "slice 12," in flag.message


@pytest.mark.parametrize(
    ("correction", "expected"),
    [
        ({"base_slice": 11}, {"large_change", "ends"}),
        ({"base_slice": 15}, {"ends"}),
        ({"edge_points": around([0, 0, 0])}, {"stray_point"}),
        ({"edge_points": around([[9, 0, 0], [-9, 3, 6], [0, -5, -6], [4, 6, 3], [-5, -4, 9]])}, {"stray_point"}),
    ],
)
def test_a_blunder_is_doubtful_and_keeps_the_automatic_range_until_it_is_undone_or_approved(correction, expected):
    result = psl.refine(AUTOMATIC, **correction)
    assert codes(result) >= expected
    assert result.volume_range_ml[0] < result.volume_ml and result.volume_range_ml[1] >= AUTOMATIC.volume_range_ml[1]
    assert codes(psl.approve(result)) == set() and psl.approve(result).volume_range_ml is None
    undone = psl.undo(result)
    assert codes(undone) == set() and undone.volume_range_ml == AUTOMATIC.volume_range_ml


def test_the_range_narrows_only_with_clicks_that_move_the_edge():
    directions = np.array([[1, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0], [0.6, 0, 0.8], [-0.6, 0, -0.8]])
    on_edge_mm = directions * (25, 16, 21)
    confirmed = psl.refine(AUTOMATIC, edge_points=around(on_edge_mm))
    moves_mm = 4.5 * directions * np.array([1, -1, 1, -1, 1, -1])[:, None]
    pushed = psl.refine(AUTOMATIC, edge_points=around(on_edge_mm + moves_mm))
    assert width(pushed) < 0.9 * width(AUTOMATIC) <= 0.901 * width(confirmed)
    for result in (confirmed, pushed):
        assert codes(result) == set() and result.volume_range_ml[0] < result.volume_ml < result.volume_range_ml[1]
    assert psl.measure(pushed, psa=6).psa_density_range == (
        6 / pushed.volume_range_ml[1],
        6 / pushed.volume_range_ml[0],
    )


def test_the_range_after_corrections_does_not_depend_on_storing_or_on_the_way_there():
    first, second = around([[28, 0, 0], [0, 19, 0]])
    stepwise = psl.refine(AUTOMATIC, edge_points=[first])
    stepwise = psl.refine(psl.from_stored(psl.to_stored(stepwise), AUTOMATIC.scan), edge_points=[second])
    assert stepwise.volume_range_ml == pytest.approx(psl.refine(AUTOMATIC, edge_points=[first, second]).volume_range_ml)


def test_an_outline_that_replaces_the_automatic_one_is_checked_against_it():
    assert "misplaced" in codes(reconcile(replace(AUTOMATIC, gland=ellipsoid(shift=(9, 0, 0)))))


@needs_real_scans
def test_a_real_label_passes_on_its_own_scan_and_not_on_another_patients():
    def files(name):
        return (DATA / "radboud" / part / f"{name}.nii.gz" for part in ("images", "labels"))

    (scan, own), (_, other) = files("radboud34"), files("radboud01")
    assert codes(psl.from_outline(scan, own, labels="pz=1,tz=2")) == set()
    assert "misplaced" in codes(psl.from_outline(scan, other, labels="pz=1,tz=2"))

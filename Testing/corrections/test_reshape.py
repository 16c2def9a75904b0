"""Points, ends, curves and brush edits through the public functions, on an oblique outline of known shape."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial import KDTree
from skimage.morphology import convex_hull_image

import ProstateSegmentationLib as psl
from ProstateSegmentationLib.corrections.blocks import block_size
from ProstateSegmentationLib.corrections.reshape import _or_beside
from ProstateSegmentationLib.imaging.geometry import image_like, spacing_mm, to_index, to_lps
from ProstateSegmentationLib.imaging.window import Window
from ProstateSegmentationLib.measurement.metrics import dice
from Testing.corrections.drawing import markup, ring, save_markups
from Testing.images import voxels
from Testing.shapes import CENTRE_MM, VOXEL_ORDERS, ellipsoid, region_of, result_of, turn, usual_zones, with_likelihood

RADII_MM = np.array([25, 16, 21])
#: The outline's own first and last slice, of 24.
APEX, BASE = 5, 18


@cache
def outline(spacing=(0.8, 0.7, 3.0)):
    result = result_of(usual_zones(spacing=spacing))
    return with_likelihood(result, sitk.SmoothingRecursiveGaussian(result.likelihood, 1.5))


@pytest.fixture
def start():
    return outline()


def lps(*offsets_mm):
    """Points given from the outline's centre, along the image's x, y and z."""
    return CENTRE_MM + np.array(offsets_mm, float).reshape(-1, 3) @ turn(17, -6, 4).T


def beside(direction, gap_mm):
    """A point so far outside the outline, on a ray from its centre."""
    ray = np.array(direction) / np.linalg.norm(direction)
    return lps(ray * (1 / np.linalg.norm(ray / RADII_MM) + gap_mm))


def curve(height_mm=1.5, radii_mm=(28, 19)):
    return lps(ring(np.array([0, 0, height_mm]), radii_mm, axis=2))


def off_surface_mm(result, points):
    """Each point's distance from the nearest face between a voxel of the gland and one outside."""
    mask, step_mm = voxels(result.gland) > 0, spacing_mm(result.gland)
    index = to_index(result.gland, points)
    gaps = []
    for axis in range(3):
        faces = np.argwhere(np.diff(mask, axis=axis)) + np.eye(3)[axis] / 2
        near = faces[KDTree(faces * step_mm).query(index * step_mm, 8)[1]]
        beyond = np.maximum(np.abs(near - index[:, None]) - (1 - np.eye(3)[axis]) / 2, 0)
        gaps.append(np.linalg.norm(beyond * step_mm, axis=2).min(1))
    return np.min(gaps, axis=0)


def areas(result):
    return voxels(result.gland).sum(axis=(1, 2))


def ends(result):
    return tuple(np.flatnonzero(areas(result))[[0, -1]])


def assert_whole(result):
    """One piece with no cavity, which its zones fill."""
    mask = voxels(result.gland) > 0
    assert ndimage.label(mask)[1] == 1 and ndimage.label(np.pad(~mask, 1, constant_values=True))[1] == 1
    np.testing.assert_array_equal(voxels(result.zones) > 0, mask)


def assert_same(result, other):
    np.testing.assert_array_equal(voxels(result.zones), voxels(other.zones))


def brushed(result, box, value):
    edited = voxels(result.gland)
    edited[box] = value
    return image_like(edited, result.gland)


#: Strokes on the middle slice: out of the left edge, and into the right one.
PAINTED, ERASED = np.s_[12, 47:56, 74:84], np.s_[12, 47:56, 10:21]
ADDED, REMOVED = np.s_[12, 47:56, 76:84], np.s_[12, 47:56, 15:21]


@pytest.mark.parametrize("seed", range(12))
def test_the_surface_passes_through_every_point(seed):
    random = np.random.default_rng(seed)
    start = outline([(0.8, 0.7, 3.0), (1.0, 1.0, 1.0), (1.25, 1.25, 4.5)][seed % 3])
    start = with_likelihood(start, None) if seed % 2 else start
    points = np.vstack(
        [beside(side + random.normal(0, 0.3, 3), random.uniform(-6, 8)) for side in (*np.eye(3), *-np.eye(3))]
    )
    result = psl.refine(start, edge_points=points)
    assert off_surface_mm(result, points).max() <= 0.55 * max(start.gland.GetSpacing())
    assert np.median(off_surface_mm(result, points)) < 0.5
    assert_whole(result)
    assert result.review == "corrected" and start.review == "automatic"


@pytest.mark.parametrize(
    ("direction", "gap_mm"), [((0, 1, 0), 18), ((1, 1, 1), 25), ((0, 0, 1), 13), ((1, 0, 0), -14), ((0, 0, -1), -12)]
)
def test_a_far_point_draws_the_surface_to_it_in_one_piece(start, direction, gap_mm):
    result = psl.refine(start, edge_points=beside(direction, gap_mm))
    assert off_surface_mm(result, beside(direction, gap_mm)) < 1.6
    assert (result.volume_ml > start.volume_ml) == (gap_mm > 0)
    assert_whole(result)


@pytest.mark.parametrize("point_mm", [(3, 2, 22.5), (-8, 0, 25.5), (5, 3, 19.5), (0, -4, -19.5), (0, 5, -22.5)])
def test_a_point_on_the_flat_of_an_end_gets_a_contour_in_its_own_slice(start, point_mm):
    z, y, x = to_index(start.gland, lps(point_mm))[0].round().astype(int)
    around = voxels(psl.refine(start, edge_points=lps(point_mm)).gland)[z, y - 1 : y + 2, x - 1 : x + 2]
    assert around.any() and not around.all()


def test_a_point_moves_the_neighbouring_slices_but_not_the_other_side_of_a_persons_outline(start):
    start = replace(start, corrected=True)
    changed = voxels(psl.refine(start, edge_points=lps((30, 0, 1.5))).gland) != voxels(start.gland)
    assert changed[10:15].any(axis=(1, 2)).all()
    assert changed[..., :30].sum() < 0.03 * changed.sum()


def test_a_point_on_the_outline_changes_next_to_nothing(start):
    result = psl.refine(start, edge_points=lps((24.9, 0, 1.5)))
    assert dice(voxels(result.gland) > 0, voxels(start.gland) > 0) > 0.997


def test_of_two_points_that_contradict_each_other_the_later_wins(start):
    wrong, right = lps((32, 0, 1.5)), lps((21, 0, 1.5))
    both, one = (
        psl.refine(psl.refine(start, edge_points=wrong), edge_points=right),
        psl.refine(start, edge_points=right),
    )
    assert (voxels(both.gland) != voxels(one.gland)).sum() < 10


def test_the_zones_follow_and_their_border_stays(start):
    result = psl.refine(start, edge_points=np.vstack([beside((0, 1, 0), 5), beside((0, -1, 0), 5)]))
    old, new = voxels(start.zones), voxels(result.zones)
    np.testing.assert_array_equal(new[(old > 0) & (new > 0)], old[(old > 0) & (new > 0)])
    assert (old[12, 77, 45], new[12, 77, 45], old[12, 25, 45], new[12, 25, 45]) == (0, 1, 0, 2)


@pytest.mark.parametrize(("apex", "base"), [(2, 21), (7, 15), (0, 16), (8, 23), (11, 12), (APEX, None), (None, 20)])
def test_the_gland_ends_on_exactly_the_given_slices(start, apex, base):
    assert ends(start) == (APEX, BASE)
    result = psl.refine(start, apex_slice=apex, base_slice=base)
    assert ends(result) == (APEX if apex is None else apex, BASE if base is None else base)
    assert_whole(result)


@pytest.mark.parametrize("more", [-7, -1, 1, 2, 8])
def test_the_ends_are_exact_in_thin_slices(more):
    start = outline((1.0, 1.0, 1.0))
    apex, base = np.add(ends(start), (-more, more))
    result = psl.refine(start, apex_slice=apex, base_slice=base)
    assert ends(result) == (apex, base)
    assert_whole(result)


def test_an_extended_end_tapers_and_the_middle_stays(start):
    result = psl.refine(start, apex_slice=APEX - 3)
    taper = areas(result)[APEX - 3 : APEX + 4]
    assert (np.diff(taper) > 0).all() and 0.08 < taper[0] / areas(start).max() < 0.4
    np.testing.assert_array_equal(voxels(result.gland)[13:], voxels(start.gland)[13:])


@pytest.mark.parametrize("order", VOXEL_ORDERS[::5])
def test_any_voxel_order_gives_the_same_correction(start, order):
    points = np.vstack([beside((1, 0, 0), 4), beside((0, -1, 1), -3)])
    images = {name: sitk.DICOMOrient(getattr(start, name), order) for name in ("gland", "zones", "likelihood")}
    turned = with_likelihood(
        result_of(images["zones"], sitk.DICOMOrient(start.scan.image, order)), images["likelihood"]
    )
    axis = order.index("S" if "S" in order else "I")
    apex, base = (images["gland"].TransformPhysicalPointToIndex(lps((0, 0, z))[0])[axis] for z in (-25.5, 13.5))
    result = psl.refine(turned, edge_points=points, apex_slice=apex, base_slice=base)
    expected = psl.refine(start, edge_points=points, apex_slice=3, base_slice=16)
    assert (voxels(sitk.DICOMOrient(result.zones, "LPS")) != voxels(expected.zones)).sum() <= 3


def test_points_that_pinch_an_end_off_do_not_move_it(start):
    result = psl.refine(start, edge_points=lps((0, 0, 13.5), (6, 0, 13.5), (-6, 0, 13.5)), base_slice=BASE + 1)
    assert ends(result) == (APEX, BASE + 1)
    assert_whole(result)


def test_points_curves_ends_and_strokes_all_hold_in_any_order(start):
    points, drawn = np.vstack([beside((0, -1, 0.2), 4), beside((1, 0, 0.2), -4)]), curve(-10.5, (24, 17))
    steps = [
        lambda result: psl.refine(result, edge_points=points),
        lambda result: psl.refine(result, drawn),
        lambda result: psl.refine(result, apex_slice=3, base_slice=17),
        lambda result: psl.refine(result, start=brushed(result, PAINTED, 1)),
        lambda result: psl.refine(result, start=brushed(result, ERASED, 0)),
    ]
    for order in ((0, 1, 2, 3, 4), (4, 3, 2, 1, 0), (3, 0, 4, 2, 1), (2, 4, 1, 3, 0)):
        result = start
        for step in order:
            result = steps[step](result)
        assert off_surface_mm(result, points).max() < 0.8 and off_surface_mm(result, drawn).max() < 0.8
        assert ends(result) == (3, 17)
        assert voxels(result.gland)[ADDED].all() and not voxels(result.gland)[REMOVED].any()
        assert_whole(result)


def test_one_call_and_several_give_the_same(start):
    points, drawn = np.vstack([beside((0, -1, 0.3), 4), beside((1, 0, 0.3), -3)]), curve(-7.5)
    once = psl.refine(start, drawn, edge_points=points, apex_slice=4)
    stepwise = psl.refine(psl.refine(start, edge_points=points[:1]), apex_slice=4)
    assert_same(psl.refine(psl.refine(stepwise, drawn), edge_points=points[1]), once)
    assert_same(psl.refine(once, edge_points=points), once)
    assert_same(psl.apply_corrections(start, psl.Corrections([drawn], points, 4)), once)
    assert psl.apply_corrections(start, psl.Corrections()) is start


def test_a_point_on_the_next_slice_leaves_a_curves_slice_alone(start):
    drawn = psl.refine(start, curve())
    result = psl.refine(drawn, edge_points=lps((22, 0, 4.5)))
    np.testing.assert_array_equal(voxels(result.gland)[12], voxels(drawn.gland)[12])
    assert off_surface_mm(result, lps((22, 0, 4.5))) < 0.5


def test_in_one_plane_a_later_point_bends_a_curve_and_a_later_curve_replaces_a_point(start):
    point, drawn = lps((23, 0, 1.5)), psl.refine(start, curve())
    bent = psl.refine(drawn, edge_points=point)
    np.testing.assert_array_equal(voxels(bent.gland)[12, :, :50], voxels(drawn.gland)[12, :, :50])
    assert np.flatnonzero(voxels(bent.gland)[12, 51])[-1] == pytest.approx(44.5 + 23 / 0.8, abs=1)
    assert_same(psl.refine(psl.refine(start, edge_points=point), curve()), drawn)


def test_a_stroke_is_taken_exactly_and_stays_joined_when_the_surface_draws_back(start):
    edited = brushed(start, PAINTED, 1)
    painted = psl.refine(start, start=edited)
    np.testing.assert_array_equal(voxels(painted.gland), voxels(edited))
    mask = voxels(psl.refine(painted, edge_points=lps((19, 0, 4.5))).gland)
    assert mask[ADDED].all() and ndimage.label(mask[12])[1] == 1


@pytest.mark.parametrize(("box", "value", "x_mm"), [(PAINTED, 1, 29), (ERASED, 0, -21.5)])
def test_a_later_point_within_a_stroke_is_followed(start, box, value, x_mm):
    stroke = psl.refine(start, start=brushed(start, box, value))
    row = np.flatnonzero(voxels(psl.refine(stroke, edge_points=lps((x_mm, 0, 1.5))).gland)[12, 51])
    assert row[-value] == pytest.approx(44.5 + x_mm / 0.8, abs=1.6)


def test_a_later_end_drops_a_point_beyond_it_and_a_later_point_an_end(start):
    point = lps((0, 0, 27))
    assert_same(psl.refine(psl.refine(start, edge_points=point), base_slice=16), psl.refine(start, base_slice=16))
    assert_same(psl.refine(psl.refine(start, base_slice=16), edge_points=point), psl.refine(start, edge_points=point))


def test_a_margin_in_an_exported_segmentation_does_not_join_the_gland(start, tmp_path):
    margin = region_of("Margin", sitk.BinaryDilate(start.gland, (3, 3, 1)))
    psl.Outputs(gland=tmp_path / "gland.seg.nrrd").write(replace(start, regions=(margin,)))
    assert psl.refine(start, start=tmp_path / "gland.seg.nrrd").volume_ml == start.volume_ml


def test_a_correction_withdraws_an_approval(start):
    assert psl.refine(psl.approve(start), base_slice=17).review == "corrected"


def test_points_are_read_from_a_markups_file_in_ras(start, tmp_path):
    point = beside((1, 0, 0), 4)
    path = save_markups(tmp_path / "p.mrk.json", markup(point * (-1, -1, 1), "Fiducial", coordinateSystem="RAS"))
    assert_same(psl.refine(start, edge_points=path), psl.refine(start, edge_points=point))


def test_any_outline_is_measured_as_it_is_and_keeps_its_voxels_away_from_a_point(start):
    rough = voxels(start.gland)
    rough[12, 2:4, 2:4], rough[12, 50:52, 25:27] = 1, 0
    result = psl.from_outline(start.scan.image, image_like(rough, start.gland))
    np.testing.assert_array_equal(voxels(result.gland), rough)
    assert (result.review, result.zones, result.volume_range_ml) == ("corrected", None, None)
    refined = psl.refine(result, edge_points=lps((28, 0, 1.5)), apex_slice=APEX + 1)
    assert off_surface_mm(refined, lps((28, 0, 1.5))) < 0.5 and ends(refined) == (APEX + 1, BASE)
    np.testing.assert_array_equal(voxels(refined.gland)[12, :52, :27][:, 20:], rough[12, :52, :27][:, 20:])
    assert voxels(refined.gland)[12, 2:4, 2:4].all()


def test_a_small_curve_in_the_middle_of_a_wide_gland_is_refused_for_its_size():
    with pytest.raises(psl.InputError, match="too little for a prostate"):
        psl.refine(result_of(ellipsoid((56, 46, 50))), curve(radii_mm=(7, 7)))


def test_the_ends_that_a_persons_outline_has_already_change_nothing(start):
    assert_same(psl.refine(replace(start, corrected=True), apex_slice=APEX, base_slice=BASE), start)


@pytest.mark.parametrize(
    ("corrections", "message"),
    [
        ({"edge_points": [[0, 0]]}, "not a list of finite points"),
        ({"edge_points": [[np.nan, 0, 0]]}, "not a list of finite points"),
        ({"edge_points": np.tile(CENTRE_MM, (501, 1))}, "at most 500"),
        ({"edge_points": lps((25, 0, 0), (0, 0, 90))}, "Edge point 2 lies outside the scan"),
        ({"edge_points": lps((35, 35, 34))}, "mm outside the outline"),
        ({"edge_points": lps((0, 0, 22)), "base_slice": 15}, "beyond the base slice"),
        ({"edge_points": np.empty((0, 3))}, "nothing to refine"),
        ({"apex_slice": 4.5}, "whole number"),
        ({"apex_slice": True}, "whole number"),
        ({"apex_slice": -1}, "outside the scan"),
        ({"base_slice": 24}, "outside the scan"),
        ({"apex_slice": 17, "base_slice": 4}, "must lie below"),
        ({"apex_slice": 20}, "would leave nothing"),
    ],
)
def test_a_bad_correction_is_refused_by_name(start, corrections, message):
    with pytest.raises(psl.InputError, match=message):
        psl.refine(start, **corrections)


@pytest.mark.parametrize("gap_mm", [7, 12, 18])
def test_a_point_beside_the_contour_of_an_end_slice_widens_that_contour(start, gap_mm):
    ended = psl.refine(start, base_slice=BASE + 1)
    rows, columns = np.nonzero(voxels(ended.gland)[BASE + 1])
    row, column = rows.max() + gap_mm / 0.7, columns.mean()
    result = psl.refine(ended, edge_points=to_lps(start.gland, np.array([BASE + 1, row, column])))
    section = voxels(result.gland)[BASE + 1] > 0
    assert ndimage.label(section)[1] == 1 and abs(np.nonzero(section)[0].max() - row) < 1.5
    assert section.sum() > 0.93 * convex_hull_image(section).sum()
    widths = section.sum(axis=1)[section.any(axis=1)]
    assert widths[-1] < 0.5 * widths.max()


def test_fine_pixels_are_corrected_as_usual_ones_are_and_keep_their_voxels_far_from_the_point(start):
    fine = with_likelihood(result_of(usual_zones(spacing=(0.2, 0.2, 3.0))), None)
    usual = with_likelihood(start, None)
    assert block_size(Window.around([fine.gland], 10).grid) > 1
    point = beside((1, 0, 0.1), 5)
    moved, expected = (psl.refine(one, edge_points=point, apex_slice=APEX + 1) for one in (fine, usual))
    assert moved.volume_ml == pytest.approx(expected.volume_ml, rel=0.01)
    assert (
        dice(
            voxels(sitk.Resample(moved.gland, expected.gland, interpolator=sitk.sitkNearestNeighbor)) > 0,
            voxels(expected.gland) > 0,
        )
        > 0.97
    )
    assert off_surface_mm(moved, point) < 0.4 and ends(moved)[0] == APEX + 1
    assert_whole(moved)
    far = np.s_[14:, :, : fine.gland.GetWidth() // 4]
    assert (voxels(moved.zones)[far] != voxels(fine.zones)[far]).mean() < 0.002


@pytest.mark.parametrize("beyond", [False, True])
def test_a_mask_with_its_neighbours_is_scipys_dilation(beyond):
    mask = np.random.default_rng(0).random((3, 9, 11)) < 0.1
    expected = ndimage.binary_dilation(mask, ndimage.generate_binary_structure(2, 1)[None], border_value=beyond)
    assert np.array_equal(_or_beside(mask, beyond), expected)

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

from ProstateSegmentationLib.corrections.constraints import Constraints
from ProstateSegmentationLib.corrections.curves import follow_curves
from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.io.markups import read_curves
from ProstateSegmentationLib.levelset.geometry import signed_distance
from ProstateSegmentationLib.measurement.metrics import dice
from Testing.corrections.drawing import CENTRE_MM, ONE_SLICE_MM, SPACING_MM, ball, ring


def follow(points, phi=None, trusted=False):
    phi = ball().astype(np.float32) if phi is None else phi
    return follow_curves(phi, Constraints(read_curves(points), phi.shape, SPACING_MM), trusted=trusted)


def at(phi, points_mm):
    return ndimage.map_coordinates(phi, (points_mm / SPACING_MM).T, order=1)


def slice_radius_mm(phi, index):
    return np.sqrt((phi[index] < 0).sum() * 1.25**2 / np.pi)


@pytest.mark.parametrize("degrees", [(0, 0, 0), (0, 90, 0), (0, 0, 90), (0, 25, 40)])
@pytest.mark.parametrize("radii_mm", [(15, 16), (25, 19)])
def test_the_surface_passes_through_a_curve_in_any_plane(degrees, radii_mm):
    turn = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix()
    points = CENTRE_MM + ring(np.array([1.3, 0, 0]), radii_mm) @ turn
    assert np.abs(at(follow(points), read_curves(points)[0])).max() < 0.4


def test_a_correction_fades_smoothly_through_the_neighbouring_slices():
    before, after = ball(), follow(ring(CENTRE_MM, (25, 25)))
    gain_mm = np.array([slice_radius_mm(after, index) - slice_radius_mm(before, index) for index in range(12, 18)])
    assert gain_mm[0] == pytest.approx(5, abs=0.3) and gain_mm[1] > 3.3 and gain_mm[-1] < 2.5
    assert np.abs(np.diff(gain_mm)).max() < 1.5


def test_a_curve_that_agrees_changes_next_to_nothing():
    assert dice(follow(ring(CENTRE_MM, (20, 20))) < 0, ball() < 0) > 0.995


def test_points_that_stray_between_slices_still_make_a_curve():
    points = ring(CENTRE_MM, (24, 24)) + np.outer([0, 1, 0, 0, -1, 0, 0.5, 0], ONE_SLICE_MM)
    assert np.abs(at(follow(points), points)).max() < 0.5


def test_a_curve_beyond_the_end_extends_the_gland_to_it():
    phi = follow(ring(CENTRE_MM + 9 * ONE_SLICE_MM, (8, 8)))
    assert slice_radius_mm(phi, 21) == pytest.approx(8, abs=0.4) and slice_radius_mm(phi, 20) > 8
    assert dice(phi[:13] < 0, ball()[:13] < 0) > 0.98


def test_the_rest_of_a_curves_plane_is_not_gland_unless_another_curve_says_so():
    left, right = (ring(CENTRE_MM + np.array([15, 0, side]), (7, 5)) for side in (-8, 8))
    one, both = follow(left), follow([left, right])
    assert slice_radius_mm(one, 17) == pytest.approx(np.sqrt(35), abs=0.4)
    assert slice_radius_mm(both, 17) == pytest.approx(np.sqrt(70), abs=0.4) and ndimage.label(both[17] < 0)[1] == 2


def test_curves_that_cross_and_disagree_a_little_are_both_followed():
    curves = [ring(CENTRE_MM, (24, 24)), ring(CENTRE_MM, (22, 25.5), axis=1)]
    assert np.abs(at(follow(curves), np.concatenate(read_curves(curves)))).max() < 1.2


def test_curves_replace_a_result_that_lies_elsewhere():
    curves = [ring(CENTRE_MM + n * ONE_SLICE_MM, np.sqrt(20**2 - (3 * n) ** 2)) for n in (-4, 0, 4)]
    assert dice(follow(curves, ball(8, np.full(3, 10))) < 0, ball() < 0) > 0.95


def test_edits_stay_as_they_are_away_from_the_curves():
    edited = (ball() < 0) | (ball(7, CENTRE_MM - 7 * ONE_SLICE_MM) < 0)
    phi = follow(ring(CENTRE_MM + 2 * ONE_SLICE_MM, (23, 23)), signed_distance(0.5 - edited, SPACING_MM), trusted=True)
    np.testing.assert_array_equal(phi[:10] < 0, edited[:10])
    assert slice_radius_mm(phi, 14) == pytest.approx(23, abs=0.3) and slice_radius_mm(phi, 13) > 21.5


def test_a_curve_far_from_the_edits_is_refused_rather_than_lose_them():
    with pytest.raises(InputError, match="far from the edge of the edited"):
        follow(ring(np.array([69.0, 10, 10]), (6, 6)), trusted=True)


def test_curves_that_cannot_be_one_gland_are_refused():
    with pytest.raises(InputError, match="do not outline one gland"):
        follow([ring(np.array([69.0, side, side]), (4, 4)) for side in (8, 66)])

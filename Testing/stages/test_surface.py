import numpy as np
import pytest
from scipy import ndimage, special
from scipy.spatial.transform import Rotation

from ProstateSegmentationLib._shared.arrays import smooth
from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.levelset.evolution import ContourError
from ProstateSegmentationLib.parameters import DECLARATIONS, Parameters
from ProstateSegmentationLib.results.metrics import dice
from ProstateSegmentationLib.seeds.curves import read_curves
from ProstateSegmentationLib.stages.surface import fit_priors, refine_surface
from Testing.seeds.drawing import ring

SPACING_MM = np.array([3.0, 1.25, 1.25])
POSITION_MM = np.moveaxis(np.indices((25, 60, 60)), 0, -1) * SPACING_MM
CENTRE_MM = np.array([36.0, 37.0, 37.0])
ONE_SLICE_MM = np.array([3.0, 0, 0])


def ball(radius_mm=20, centre_mm=CENTRE_MM):
    return np.linalg.norm(POSITION_MM - centre_mm, axis=-1) - radius_mm


def likelihood_of(phi, seed=None):
    noise = 0 * phi if seed is None else smooth(np.random.default_rng(seed).normal(size=phi.shape), 1.5, SPACING_MM)
    return special.expit(-phi / 1.5 + 4 * noise).astype(np.float32)


@pytest.fixture(scope="module")
def model():
    shapes = [ball(radius) for radius in (16, 20, 24)]
    return fit_priors(
        [likelihood_of(phi, n) for n, phi in enumerate(shapes)], [phi < 0 for phi in shapes], [SPACING_MM] * 3
    )


@pytest.fixture(scope="module")
def refine(model):
    def run(points=None, likelihood=None, start=None, **parameters):
        likelihood = likelihood_of(ball()) if likelihood is None else likelihood
        return refine_surface(likelihood, SPACING_MM, model, Parameters(**parameters), read_curves(points), start)

    return run


def at(phi, points_mm):
    return ndimage.map_coordinates(phi, (points_mm / SPACING_MM).T, order=1)


def slice_radius_mm(phi, index):
    return np.sqrt((phi[index] < 0).sum() * 1.25**2 / np.pi)


def test_the_level_set_smooths_a_rough_likelihood_and_keeps_its_volume(refine):
    rough = likelihood_of(ball(), 9)
    plain, evolved = (refine(likelihood=rough, level_set=on) for on in (False, True))
    edge = np.abs(ball()) < 1
    assert np.abs(evolved - ball())[edge].mean() < 0.95 * np.abs(plain - ball())[edge].mean()
    assert dice(evolved < 0, ball() < 0) > dice(plain < 0, ball() < 0)
    assert (evolved < 0).sum() == pytest.approx((plain < 0).sum(), rel=0.002)


def test_a_likelihood_that_undersegments_grows_part_of_the_way_to_its_expected_volume(model):
    likelihood = likelihood_of(ball())
    plain, grown = (
        refine_surface(likelihood, SPACING_MM, model, Parameters(), undersegments=on) < 0 for on in (False, True)
    )
    assert plain.sum() < grown.sum() < likelihood.sum()


def test_the_result_is_one_solid_piece(refine):
    phi = refine(likelihood=likelihood_of(np.minimum(np.maximum(ball(), -ball(6)), ball(5, np.full(3, 9)))))
    assert dice(phi < 0, ball() < 0) > 0.99 and ndimage.label(phi < 0)[1] == ndimage.label(phi >= 0)[1] == 1


@pytest.mark.parametrize("end", ["minimum", "maximum"])
@pytest.mark.parametrize("name", ["level_set_step", "level_set_gamma"])
def test_each_parameter_acts_and_works_at_the_ends_of_its_range(refine, name, end):
    value = getattr(next(declaration for declaration in DECLARATIONS if declaration.name == name), end)
    rough = likelihood_of(ball(), 9)
    phi = refine(likelihood=rough, **{name: value})
    assert dice(phi < 0, ball() < 0) > dice(rough > 0.5, ball() < 0) - 0.005
    assert np.abs(phi - refine(likelihood=rough)).max() > 0.01


def test_an_empty_likelihood_is_an_error(refine):
    with pytest.raises(ContourError, match="vanished"):
        refine(likelihood=likelihood_of(ball(-5)))


@pytest.mark.parametrize("level_set", [True, False])
@pytest.mark.parametrize("degrees", [(0, 0, 0), (0, 90, 0), (0, 0, 90), (0, 25, 40)])
@pytest.mark.parametrize("radii_mm", [(15, 16), (25, 19)])
def test_the_surface_passes_through_a_curve_in_any_plane(refine, degrees, radii_mm, level_set):
    turn = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix()
    points = CENTRE_MM + ring(np.array([1.3, 0, 0]), radii_mm) @ turn
    assert np.abs(at(refine(points, level_set=level_set), read_curves(points)[0])).max() < 0.4


def test_a_correction_fades_smoothly_through_the_neighbouring_slices(refine):
    before, after = refine(), refine(ring(CENTRE_MM, (25, 25)))
    gain_mm = np.array([slice_radius_mm(after, index) - slice_radius_mm(before, index) for index in range(12, 18)])
    assert gain_mm[0] == pytest.approx(5, abs=0.3) and gain_mm[1] > 3.3 and gain_mm[-1] < 2.5
    assert np.abs(np.diff(gain_mm)).max() < 1.5


def test_a_curve_that_agrees_changes_next_to_nothing(refine):
    assert dice(refine(ring(CENTRE_MM, (20, 20))) < 0, refine() < 0) > 0.995


def test_points_that_stray_between_slices_still_make_a_curve(refine):
    points = ring(CENTRE_MM, (24, 24)) + np.outer([0, 1, 0, 0, -1, 0, 0.5, 0], ONE_SLICE_MM)
    assert np.abs(at(refine(points), points)).max() < 0.5


def test_a_curve_beyond_the_end_extends_the_gland_to_it(refine):
    phi = refine(ring(CENTRE_MM + 9 * ONE_SLICE_MM, (8, 8)))
    assert slice_radius_mm(phi, 21) == pytest.approx(8, abs=0.4) and slice_radius_mm(phi, 20) > 8
    assert dice(phi[:13] < 0, ball()[:13] < 0) > 0.98


def test_the_rest_of_a_curves_plane_is_not_gland_unless_another_curve_says_so(refine):
    left, right = (ring(CENTRE_MM + np.array([15, 0, side]), (7, 5)) for side in (-8, 8))
    one, both = refine(left), refine([left, right])
    assert slice_radius_mm(one, 17) == pytest.approx(np.sqrt(35), abs=0.4)
    assert slice_radius_mm(both, 17) == pytest.approx(np.sqrt(70), abs=0.4) and ndimage.label(both[17] < 0)[1] == 2


def test_curves_that_cross_and_disagree_a_little_are_both_followed(refine):
    curves = [ring(CENTRE_MM, (24, 24)), ring(CENTRE_MM, (22, 25.5), axis=1)]
    assert np.abs(at(refine(curves), np.concatenate(read_curves(curves)))).max() < 1.2


@pytest.mark.parametrize("wrong", [ball(8, np.full(3, 10)), ball(-5)])
def test_curves_replace_a_result_that_lies_elsewhere(refine, wrong):
    curves = [ring(CENTRE_MM + n * ONE_SLICE_MM, np.sqrt(20**2 - (3 * n) ** 2)) for n in (-4, 0, 4)]
    assert dice(refine(curves, likelihood_of(wrong)) < 0, ball() < 0) > 0.95


def test_edits_stay_as_they_are_away_from_the_curves(refine):
    edited = (ball() < 0) | (ball(7, CENTRE_MM - 7 * ONE_SLICE_MM) < 0)
    np.testing.assert_array_equal(refine(start=edited) < 0, edited)
    phi = refine(ring(CENTRE_MM + 2 * ONE_SLICE_MM, (23, 23)), start=edited)
    np.testing.assert_array_equal(phi[:10] < 0, edited[:10])
    assert slice_radius_mm(phi, 14) == pytest.approx(23, abs=0.3) and slice_radius_mm(phi, 13) > 21.5


def test_a_curve_far_from_the_edits_is_refused_rather_than_lose_them(refine):
    with pytest.raises(InputError, match="far from the edited mask"):
        refine(ring(np.array([69.0, 10, 10]), (6, 6)), start=ball() < 0)


def test_curves_that_cannot_be_one_gland_are_refused(refine):
    with pytest.raises(InputError, match="do not outline one gland"):
        refine([ring(np.array([69.0, side, side]), (4, 4)) for side in (8, 66)])

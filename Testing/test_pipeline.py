"""`segment` and `refine` from end to end, on the phantom and, where they are present, on real scans."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

import ProstateSegmentationLib as psl
from ProstateSegmentationLib.imaging.geometry import to_lps
from ProstateSegmentationLib.parameters import METHODS
from Testing.benchmarks.clicks import Scan, sessions
from Testing.benchmarks.hurried_user import clicks
from Testing.corrections.drawing import ring
from Testing.degradations import IMPOSTORS, implant, spoil
from Testing.real_scans import DATA, needs_real_scans

pytestmark = pytest.mark.slow
voxels = sitk.GetArrayFromImage


def dice(a, b):
    return psl.evaluate(a, sitk.Resample(b, a, sitk.Transform(), sitk.sitkNearestNeighbor))["dice"]


def like(image, array):
    changed = sitk.GetImageFromArray(array)
    changed.CopyInformation(image)
    return changed


def codes(result):
    return {flag.code for flag in result.flags}


def curve_on(mask, height, seed=0):
    spacing_mm = np.array(mask.GetSpacing()[::-1])
    points = clicks(voxels(mask) > 0, spacing_mm, height, np.random.default_rng(seed), count=12, jitter_mm=0.3)
    return np.array([mask.TransformContinuousIndexToPhysicalPoint(point[::-1]) for point in points])


@pytest.fixture(scope="module")
def real():
    """A scan from a hospital that the built-in library never saw."""
    image, label = (sitk.ReadImage(DATA / "other-sites" / part / "ucl26.nii.gz") for part in ("images", "labels"))
    return SimpleNamespace(image=image, gland=label, result=psl.segment(image))


@pytest.fixture(params=["phantom", pytest.param("real", marks=needs_real_scans)])
def case(request, phantom, phantom_result):
    if request.param == "real":
        return request.getfixturevalue("real")
    return SimpleNamespace(image=phantom.image, gland=phantom.gland, result=phantom_result)


def test_the_gland_is_outlined_in_one_piece_on_the_scans_own_grid(case):
    result = case.result
    assert dice(result.gland, case.gland) > 0.88
    assert ndimage.label(voxels(result.gland))[1] == 1
    assert result.flags == () and not result.quality.doubtful and not result.corrected
    for image in (result.gland, result.zones, result.likelihood):
        assert image.IsSameImageGeometryAs(case.image)
    np.testing.assert_array_equal(voxels(result.zones) > 0, voxels(result.gland))
    assert result.volume_ml == pytest.approx(voxels(result.gland).sum() * np.prod(case.image.GetSpacing()) / 1000)
    assert sum(result.contributions.values()) == pytest.approx(1, abs=0.01)
    assert all(voxels(result.likelihood)[index].max() > 0.1 for index in result.quality.review_slices)


def test_no_slice_of_the_gland_or_of_a_zone_has_a_speck(case):
    zones, pixel_mm2 = voxels(case.result.zones), np.prod(case.image.GetSpacing()[:2])
    for mask in (zones > 0, zones == 0, zones == 1, zones == 2):
        sizes = np.concatenate([np.bincount(ndimage.label(section)[0].ravel())[1:] for section in mask])
        assert sizes.min() * pixel_mm2 >= 12


@needs_real_scans
def test_a_small_curve_in_the_middle_of_a_gland_is_refused_for_its_size(real):
    middle = np.round(ndimage.center_of_mass(voxels(real.gland)))
    curve = to_lps(real.image, ring(middle, 7 / real.image.GetSpacing()[0]))
    with pytest.raises(psl.InputError, match="mL, too little for a prostate; draw each curve around the whole gland"):
        psl.refine(real.result, curve)


@needs_real_scans
def test_clicks_gain_more_than_the_floor_that_ignores_the_image(real):
    scan = Scan(real.result, real.gland)
    product, floor = (sessions([scan], name, False, 6, 2)[0, ..., 0].mean(axis=0) for name in ("product", "floor"))
    assert product[-1] > max(floor[-1], product[0] + 0.01) and np.diff(product).min() > -0.005


def test_segment_takes_the_corrections_that_refine_takes(phantom, phantom_result):
    used = np.flatnonzero(voxels(phantom.gland).any(axis=(1, 2)))
    point = curve_on(sitk.BinaryDilate(phantom.gland, (4, 4, 0)), 0.5)[:1]
    corrections = {"edge_points": point, "apex_slice": used[1], "base_slice": used[-1] + 1}
    result = psl.segment(phantom.image, **corrections)
    np.testing.assert_array_equal(voxels(result.zones), voxels(psl.refine(phantom_result, **corrections).zones))
    np.testing.assert_array_equal(np.flatnonzero(voxels(result.gland).any(axis=(1, 2))), used + 1)


def test_the_zones_are_told_apart(phantom, phantom_result):
    assert dice(phantom_result.zones == 1, phantom.zones == 1) > 0.65
    assert dice(phantom_result.zones == 2, phantom.zones == 2) > 0.8


def test_another_voxel_order_gives_exactly_the_same_outline(phantom, phantom_result):
    seen = []
    turned = psl.segment(sitk.DICOMOrient(phantom.image, "SRA"), progress=lambda stage, done: seen.append(done))
    np.testing.assert_array_equal(voxels(sitk.DICOMOrient(turned.zones, "LPS")), voxels(phantom_result.zones))
    assert turned.quality.slice_axis == 0
    assert seen == sorted(seen) and (seen[0], seen[-1]) == (0, 1)


def test_scale_offset_and_a_few_nan_voxels_change_nothing(case):
    values = voxels(case.image).astype(np.float32) * 3.7 - 5000
    values.ravel()[np.random.default_rng(0).integers(values.size, size=50)] = np.nan
    assert dice(psl.segment(like(case.image, values)).gland, case.result.gland) > 0.99


def test_a_gland_far_from_the_centre_of_a_wide_scan_is_found(case):
    values = voxels(case.image)
    wide = np.pad(values, [(0, 14), (0, values.shape[1]), (0, values.shape[2] // 2)], mode="edge")
    clutter = np.abs(wide + 0.1 * values.std() * np.random.default_rng(0).standard_normal(wide.shape))
    clutter[tuple(map(slice, values.shape))] = values
    image = sitk.GetImageFromArray(clutter.astype(np.float32))
    image.SetSpacing(case.image.GetSpacing()), image.SetOrigin(case.image.GetOrigin())
    image.SetDirection(case.image.GetDirection())
    assert dice(psl.segment(image).gland, case.result.gland) > 0.95


def test_a_tightly_cropped_scan_gives_nearly_the_same_outline(case):
    (box,) = ndimage.find_objects(voxels(case.gland))
    margins = np.ceil(12 / np.array(case.image.GetSpacing()[::-1])).astype(int)
    crop = tuple(
        slice(max(part.start - margin, 0), part.stop + margin) for part, margin in zip(box, margins, strict=True)
    )
    result = psl.segment(case.image[crop[::-1]])
    assert dice(result.gland, case.result.gland) > 0.95
    assert "cut_off" not in codes(result)


@pytest.mark.parametrize("axis", [0, 2])
def test_a_gland_cut_off_by_the_scan_gives_a_result_with_a_flag(case, axis):
    end = int(ndimage.center_of_mass(voxels(case.gland))[2 - axis] + 6 / case.image.GetSpacing()[axis])
    result = psl.segment(case.image[tuple(slice(end if n == axis else None) for n in range(3))])
    assert "cut_off" in codes(result)
    assert dice(result.gland, case.gland) > 0.75


@pytest.mark.parametrize("change", [*IMPOSTORS, implant], ids=lambda change: change.__name__)
def test_another_contrast_or_a_missing_gland_is_never_a_confident_outline(case, change):
    try:
        assert psl.segment(spoil(case.image, case.gland, change, 0.7)).quality.doubtful
    except psl.InputError as error:
        assert "No prostate" in str(error)


@pytest.mark.parametrize("appearance", [True, False])
@pytest.mark.parametrize("blur", [0, 1, 4])
def test_noise_is_refused(phantom, blur, appearance):
    library = psl.load_library()
    if not appearance:
        library = replace(library, models={k: v for k, v in library.models.items() if k != "appearance"})
    noise = ndimage.gaussian_filter(
        np.random.default_rng(blur).random(voxels(phantom.image).shape), (blur / 3, blur, blur)
    )
    with pytest.raises(psl.InputError, match="No prostate"):
        psl.segment(like(phantom.image, noise), library=library)


@needs_real_scans
def test_another_body_part_is_refused():
    from PIL import Image

    brains = [
        Image.open(path).convert("L").resize((160, 160))
        for path in sorted((DATA / "corpus-callosum" / "images").iterdir())
    ]
    image = sitk.GetImageFromArray(np.repeat(np.array(brains[:5], np.float32), 4, axis=0))
    image.SetSpacing((1.1, 1.1, 3.5))
    with pytest.raises(psl.InputError, match="No prostate"):
        psl.segment(image)


@needs_real_scans
@pytest.mark.parametrize("series", ["4", "5"])
def test_a_sagittal_or_coronal_scan_is_flagged(series):
    assert "not_axial" in codes(psl.segment(DATA / "dicom" / "study", series=series))


@pytest.mark.parametrize("method", METHODS[1:])
def test_every_method_outlines_the_gland(phantom, method):
    result = psl.segment(phantom.image, parameters={"method": method, "atlas_count": 3})
    assert dice(result.gland, phantom.gland) > 0.8


def test_the_paper_preset_outlines_the_gland(phantom):
    assert (
        dice(psl.segment(phantom.image, parameters={"preset": "paper", "atlas_count": 2}).gland, phantom.gland) > 0.75
    )


@pytest.mark.parametrize("values", [{"lambda_": 0.5}, {"gamma_a": 0.1}, {"gamma_i": 1000}, {"level_set": True}])
def test_lambda_the_gammas_and_the_level_set_act_on_the_default_result(phantom, phantom_result, values):
    assert (voxels(psl.segment(phantom.image, parameters=values).gland) != voxels(phantom_result.gland)).any()


def test_only_the_named_atlases_contribute(phantom):
    named = [atlas.id for atlas in psl.load_library().atlases[2:4]]
    assert set(psl.segment(phantom.image, atlases=named).contributions) == set(named)


def test_a_curve_pulls_the_outline_to_it_and_a_later_one_keeps_it(phantom, phantom_result):
    larger = sitk.BinaryDilate(phantom.gland, (4, 4, 0))
    first, second = curve_on(larger, 0.2), curve_on(phantom.gland, 0.85)
    index = larger.TransformPhysicalPointToIndex(first[0])[2]

    def agreement(result):
        return psl.evaluate(result.gland[:, :, index : index + 1], larger[:, :, index : index + 1])["dice"]

    once = psl.refine(phantom_result, first)
    assert once.corrected and agreement(once) > 0.95 > 0.9 > agreement(phantom_result)
    assert agreement(psl.refine(once, second)) > 0.95
    assert dice(psl.segment(phantom.image, seed_curves=first).gland, once.gland) > 0.99


def test_curves_move_the_work_to_another_place_if_the_result_is_far_off(phantom):
    twins = sitk.Tile([phantom.image, phantom.image], [2, 1, 1])
    result = psl.segment(twins)
    missed_first = not voxels(result.gland)[..., : phantom.image.GetWidth()].any()
    other = like(
        twins,
        np.concatenate([voxels(phantom.gland) * missed_first, voxels(phantom.gland) * (not missed_first)], axis=2),
    )
    assert dice(psl.refine(result, curve_on(other, 0.5)).gland, other) > 0.88


def test_curves_outline_a_gland_that_the_automatic_search_refuses(phantom):
    inverted = like(phantom.image, -voxels(phantom.image).astype(np.float32))
    result = psl.segment(inverted, seed_curves=[curve_on(phantom.gland, height) for height in (0.15, 0.5, 0.85)])
    assert dice(result.gland, phantom.gland) > 0.8
    assert result.quality.doubtful


def test_a_curve_outside_the_scan_and_an_empty_request_are_refused(phantom, phantom_result):
    with pytest.raises(psl.InputError, match="outside the scan"):
        psl.refine(phantom_result, curve_on(phantom.gland, 0.5) + np.array([0, 0, 200]))
    with pytest.raises(psl.InputError, match="nothing to refine"):
        psl.refine(phantom_result, [])
    with pytest.raises(psl.InputError, match="empty"):
        psl.refine(phantom_result, curve_on(phantom.gland, 0.5), start=phantom.gland * 0)


@needs_real_scans
@pytest.mark.parametrize("name", ["bidmc07", "hk42"])
def test_scans_with_an_endorectal_coil_are_outlined(name):
    result = psl.segment(DATA / "other-sites" / "images" / f"{name}.nii.gz")
    assert psl.evaluate(result.gland, DATA / "other-sites" / "labels" / f"{name}.nii.gz")["dice"] > 0.85

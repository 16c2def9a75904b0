"""A map is aligned, and proves what it is, before it gives a number."""

import json
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st

import ProstateSegmentationLib as psl
from ProstateSegmentationLib.imaging.geometry import image_like
from ProstateSegmentationLib.registration.series import moved
from Testing.adc_maps import LESION_ADC, adc_of
from Testing.dicom_series import write_series
from Testing.real_scans import DATA, needs_real_scans
from Testing.shapes import result_of
from Testing.visits import ball, centre_of

ADC_TAGS = {"ImageType": ["DERIVED", "PRIMARY", "DIFFUSION", "ADC"], "SeriesNumber": 8}
DISPLACED_MM = np.array([6.0, -4.0, 3.5])


@pytest.fixture(scope="module")
def result(phantom):
    return result_of(phantom.zones, phantom.image)


@pytest.fixture(scope="module")
def lesion(phantom):
    return ball(phantom.gland, np.add(centre_of(phantom.gland), (13, 10, 0)), 6)


@pytest.fixture(scope="module")
def adc(phantom, lesion):
    return adc_of(phantom.image, phantom.gland, lesion)


@pytest.fixture(scope="module")
def true_mean(result, lesion, adc):
    mean = only(psl.with_lesions(psl.with_adc(result, adc, (0, 0, 0)), lesion)).adc_mean
    assert LESION_ADC < mean < 1.25 * LESION_ADC
    return mean


def only(result, adc=None):
    (lesion,) = psl.measure_lesions(result, adc)
    return lesion


def codes(flags):
    return [flag.code for flag in flags]


@settings(max_examples=5)
@given(st.tuples(*[st.floats(-5.7, 5.7)] * 3))
def test_a_displaced_map_gives_the_lesions_mean(result, lesion, adc, true_mean, displaced_mm):
    marked = psl.with_adc(psl.with_lesions(result, lesion), moved(adc, displaced_mm))
    np.testing.assert_allclose(marked.adc.as_dict()["shift_mm"], np.negative(displaced_mm), atol=1)
    assert only(marked).adc_mean == pytest.approx(true_mean, rel=0.05) and not marked.adc.warnings


@pytest.mark.parametrize("map_first", [True, False])
@pytest.mark.parametrize("displaced_mm", [DISPLACED_MM, (-3.3, 0.6, 1.7)])
def test_a_lesion_drawn_on_the_map_is_measured_where_it_was_drawn(result, lesion, adc, map_first, displaced_mm):
    displaced = moved(adc, displaced_mm)
    drawn = ball(displaced, centre_of(lesion) + displaced_mm, 6.5)
    mean = sitk.GetArrayFromImage(displaced)[sitk.GetArrayFromImage(drawn) != 0].mean()
    if map_first:
        marked = psl.with_lesions(psl.with_adc(result, displaced), drawn)
    else:
        marked = psl.with_adc(psl.with_lesions(result, drawn), displaced)
    assert only(marked).adc_mean == pytest.approx(mean, rel=0.02) and only(marked).drawn_on == "ADC"
    np.testing.assert_allclose(centre_of(marked.lesions[0].mask), centre_of(lesion), atol=2.5)

    overruled = psl.with_adc_shift(marked, (0, 0, 0))
    assert only(overruled).adc_mean == pytest.approx(only(marked).adc_mean)
    np.testing.assert_allclose(centre_of(overruled.lesions[0].mask), centre_of(drawn), atol=2.5)


def circle(centre_lps, radius_mm):
    angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    return [centre_lps + radius_mm * np.stack([np.cos(angles), np.sin(angles), 0 * angles], axis=1)]


def test_undo_and_redo_keep_a_lesion_on_the_map_that_was_shifted_meanwhile(result, lesion, adc):
    displaced = moved(adc, DISPLACED_MM)
    small = psl.with_lesions(psl.with_adc(result, displaced), ball(displaced, centre_of(lesion) + DISPLACED_MM, 5))
    large = psl.with_lesion_curves(small, small.lesions[0].key, circle(centre_of(lesion), 11))
    assert only(large).adc_mean > 1.1 * only(small).adc_mean

    def check(found, expected):
        assert only(found).adc_mean == pytest.approx(only(expected).adc_mean)
        np.testing.assert_allclose(centre_of(found.lesions[0].mask), centre_of(expected.lesions[0].mask))
        np.testing.assert_allclose(found.lesions[0].curves, expected.lesions[0].curves, atol=1e-6)

    shifted = psl.with_adc_shift(large, (0, 0, 0))
    undone = psl.undo(psl.from_stored(json.loads(json.dumps(psl.to_stored(shifted))), shifted.scan))
    check(undone, psl.with_adc_shift(small, (0, 0, 0)))
    check(psl.redo(psl.with_adc_shift(undone, None)), large)


def test_undo_returns_a_lesion_to_the_series_that_it_was_drawn_on(result, lesion, adc):
    displaced = moved(adc, DISPLACED_MM)
    on_map = psl.with_lesions(psl.with_adc(result, displaced), ball(displaced, centre_of(lesion) + DISPLACED_MM, 5))
    changed = psl.with_lesion_curves(on_map, on_map.lesions[0].key, circle(centre_of(lesion), 11))
    on_t2 = replace(changed, regions=(replace(changed.lesions[0], source_grid=None, shift_mm=(0, 0, 0)),))
    undone = psl.undo(on_t2)
    assert (only(undone).drawn_on, only(undone).adc_mean) == ("ADC", only(on_map).adc_mean)
    assert only(psl.redo(undone)).drawn_on == "T2"


def test_the_reader_can_overrule_the_fit_and_that_is_stored_and_withdraws_an_approval(result, lesion, adc, true_mean):
    displaced = moved(adc, DISPLACED_MM)
    fitted = psl.approve(psl.with_lesions(psl.with_adc(result, displaced), lesion))
    assert psl.with_adc(fitted, displaced).is_approved
    left = psl.with_adc_shift(fitted, (0, 0, 0))
    assert not left.is_approved and codes(left.adc.warnings) == ["adc_displaced"]
    assert only(left).adc_mean > 1.2 * true_mean and left.adc.as_dict()["aligned_by"] == "reader"
    again = psl.from_stored(json.loads(json.dumps(psl.to_stored(psl.approve(left)))), left.scan)
    assert again.is_approved and only(again).adc_mean == only(left).adc_mean == only(again, displaced).adc_mean
    assert psl.with_adc_shift(again, None).digest == fitted.digest


@pytest.mark.parametrize("shift_mm", [(1, 2), (0, np.nan, 0), (80, 0, 0), "left", 3])
def test_a_shift_that_is_none_is_refused(result, adc, shift_mm):
    with pytest.raises(psl.InputError, match="three numbers"):
        psl.with_adc(result, adc, shift_mm)


def test_without_a_fit_there_is_no_number_until_the_reader_aligns_the_map(phantom, lesion, adc, true_mean, tmp_path):
    write_series(phantom.image, tmp_path)
    write_series(moved(adc, (0, 40, 0)), tmp_path, **ADC_TAGS)
    marked = psl.with_lesions(result_of(phantom.zones, tmp_path), lesion)
    assert (only(marked).adc_mean, marked.adc.aligned, marked.adc.as_dict()["shift_mm"]) == (None, None, None)
    assert codes(marked.adc.warnings) == ["adc_not_aligned"]
    aligned = only(psl.with_adc_shift(marked, (0, -40, 0)))
    assert aligned.adc_mean == pytest.approx(true_mean, rel=0.001)
    assert (aligned.zone, aligned.size_series, aligned.size_image) == (
        "peripheral",
        "ADC",
        (8, aligned.axial.slice + 1),
    )


IMPOSTORS = {
    "exponential, times 1000": lambda values: 1000 * np.exp(-800e-6 * values),
    "exponential, times 4095": lambda values: 4095 * np.exp(-1e-3 * values) * (values > 0),
    "a lost slope": lambda values: values / 2,
    "a wrong slope": lambda values: values * 1.5,
    "z-scored": lambda values: (values - values.mean()) / values.std(),
    "a label": lambda values: np.digitize(values, [300, 1300]),
}


def assert_no_number(result, lesion, image):
    on_map = sitk.Resample(lesion, image, interpolator=sitk.sitkNearestNeighbor)
    for shift_mm in (None, (0, 0, 0)):
        marked = psl.with_lesions(psl.with_adc(result, image, shift_mm), {"On T2": lesion, "On the map": on_map})
        assert {one.adc_mean for one in psl.measure_lesions(marked)} == {None}
        assert marked.adc.image is None or marked.adc.warnings


@pytest.mark.parametrize("kind", IMPOSTORS)
def test_an_impostor_gives_no_number(result, lesion, adc, kind):
    assert_no_number(result, lesion, image_like(IMPOSTORS[kind](sitk.GetArrayFromImage(adc)).astype("f4"), adc))


def test_a_t2_scan_with_the_values_of_a_map_gives_no_number(result, lesion):
    t2 = sitk.BinShrink(result.scan.image, (2, 2, 1)) * 3
    assert "as on a T2 scan" in psl.with_adc(result, t2).adc.note
    assert_no_number(result, lesion, t2)


@needs_real_scans
@pytest.mark.slow
def test_a_real_map_is_told_from_its_impostors_and_gives_the_same_means_wherever_it_lies():
    result = psl.with_adc(psl.segment(DATA / "dicom" / "study"))
    image, centre_lps = result.adc.image, centre_of(result.gland)
    lesions = {str(at): ball(result.gland, centre_lps + at, 4) for at in ((-14, -9, 0), (15, 5, -3), (0, 0, 6))}
    marked = psl.with_lesions(result, lesions)
    means = [lesion.adc_mean for lesion in psl.measure_lesions(marked)]
    for shift_mm in ((10, 0, 0), (-4.3, 5.1, -7.2), (0.7, 0.4, 1.5)):
        found = psl.measure_lesions(marked, moved(image, shift_mm))
        assert [lesion.adc_mean for lesion in found] == pytest.approx(means, rel=0.02)
    for change in IMPOSTORS.values():
        values = change(sitk.GetArrayFromImage(image)).astype("f4")
        assert_no_number(result, ball(result.gland, centre_lps, 5), image_like(values, image))

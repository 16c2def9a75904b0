"""The ADC map and the high-b series: what is shown is what is measured, approved and exported."""

import json

import numpy as np
import pytest
import SimpleITK as sitk

from Testing.adc_maps import LESION_ADC
from Testing.dicom_series import write_series
from Testing.images import voxels
from Testing.slicer_module.series import ADC_TAGS, adc_map, add_lesion, save_and_reload, shift

pytestmark = pytest.mark.slow
#: LPS mm, by which the study's diffusion images are displaced.
DISPLACED = np.array([7.0, -3.0, 0.0])
ON_THE_LESION = pytest.approx(LESION_ADC, rel=0.05)


@pytest.fixture
def controls(user, slicer, scans, small_scan, ring, tmp_path):
    """A segmented DICOM study with a lesion, whose displaced map and high-b series are in the database."""
    scans.load_dicom(user.app, write_series(small_scan.image, tmp_path / "t2"))
    image = adc_map(small_scan, displaced_mm=DISPLACED)
    user.app.database.insert(write_series(image, tmp_path / "adc", SeriesNumber=8, **ADC_TAGS))
    tags = {"SeriesDescription": "ep2d_diff_b1400", "ImageType": ["DERIVED", "PRIMARY", "DIFFUSION", "TRACEW"]}
    user.app.database.insert(write_series(3500 - image, tmp_path / "high b", SeriesNumber=9, **tags))
    user.press(user.panel.scan.segment)
    add_lesion(user, slicer, ring())
    user.expand(user.panel.lesions)
    user.wait()
    return user.panel.lesions.diffusion


def foreground(user):
    layers = user.app.layout.logics["Red"].GetSliceCompositeNode()
    return layers.GetScene().GetNodeByID(layers.GetForegroundVolumeID() or "")


def mean_adc(user, tmp_path):
    """The lesion's, which must be the same in the panel and in the report."""
    user.wait()
    user.logic.export(user.panel.outline, reports=tmp_path / "report.json")
    mean = json.loads((tmp_path / "report.json").read_text())["lesions"][0]["adc_mean"]
    assert f"Mean ADC: {mean:.0f}" in user.panel.lesions.details.text
    return mean


def test_the_studys_map_is_shown_aligned_and_its_shift_can_be_overruled(user, scans, small_scan, controls, tmp_path):
    user.press(controls.show_adc)
    node, shown_mm = foreground(user), [box.value for box in controls.shift.values()]
    assert shown_mm == pytest.approx(-DISPLACED, abs=1) and "was aligned" in controls.alignment.text
    assert scans.FLIP * node.GetOrigin() == pytest.approx(adc_map(small_scan).GetOrigin(), abs=1)
    assert mean_adc(user, tmp_path) == ON_THE_LESION and "ep2d_diff_ADC" in controls.maps.currentText

    user.logic.approve(user.panel.outline)
    user.press(controls.automatic)
    assert mean_adc(user, tmp_path) > 1.2 * LESION_ADC and user.panel.outline.review != "approved"
    assert scans.FLIP * node.GetOrigin() == pytest.approx(DISPLACED + adc_map(small_scan).GetOrigin(), abs=0.01)
    assert "from where it best fits" in controls.doubt.text
    for box, length_mm in zip(controls.shift.values(), (-DISPLACED).tolist(), strict=True):
        box.value = length_mm
    assert mean_adc(user, tmp_path) == ON_THE_LESION and "The reader aligned" in controls.alignment.text

    scans.load_volume(small_scan.path, "Next patient")
    user.pick(user.panel.scan.selector, "Next patient")
    user.wait()
    assert not foreground(user)


def test_a_transform_on_the_map_overrules_the_fit_and_is_approved_and_saved(user, slicer, controls, tmp_path):
    user.press(controls.show_adc)
    node, fitted = foreground(user), user.panel.outline.result().adc.shift_mm
    move = shift(slicer, node, 0, 0, 0)
    move.Translate(9, 0, 0)
    moved = mean_adc(user, tmp_path)
    assert user.panel.outline.result().adc.shift_mm == pytest.approx(np.add(fitted, (-9, 0, 0)), abs=0.02)
    assert moved > 1.2 * LESION_ADC and not controls.automatic.checked
    node.SetAndObserveTransformNodeID(None)
    assert mean_adc(user, tmp_path) == ON_THE_LESION and controls.automatic.checked

    shift(slicer, node, 9, 0, 0).RotateZ(3)
    turned = mean_adc(user, tmp_path)
    user.logic.approve(user.panel.outline)
    assert save_and_reload(user, slicer, tmp_path / "scene.mrb").review == "approved"
    assert mean_adc(user, tmp_path) == pytest.approx(turned) and turned > 1.2 * LESION_ADC


def draw_lesion(user, points_ras):
    """With the mouse. Returns its figures."""
    user.draw_curve(points_ras, button=user.panel.lesions.add)
    return user.logic.measureLesions(user.panel.outline)[-1]


def test_a_lesion_drawn_over_the_map_is_measured_there_and_moves_with_it(user, slicer, scans, controls, ring, tmp_path):
    assert draw_lesion(user, ring(5, index=9)).drawn_on == "T2"
    user.press(controls.show_high_b)
    assert draw_lesion(user, ring(5, index=11)).drawn_on == "ADC"
    user.press(controls.show_adc)
    outline, node, drawn = user.panel.outline, foreground(user), draw_lesion(user, ring(5))
    assert (drawn.drawn_on, drawn.adc_mean) == ("ADC", ON_THE_LESION)
    assert "as outlined on T2" not in user.panel.lesions.details.text

    def check(outline, moved_ras):
        """The segment and the curve lie where the case has them, to a voxel, and cover what they did."""
        user.wait()
        lesion = user.logic.measureLesions(outline)[-1]
        assert (lesion.drawn_on, lesion.adc_mean) == ("ADC", pytest.approx(drawn.adc_mean))
        assert np.array_equal(scans.segment_voxels(outline, lesion.region.key), voxels(lesion.region.mask) != 0)
        (curve,) = outline.curves_of(lesion.region.key)
        assert slicer.util.arrayFromMarkupsControlPoints(curve) == pytest.approx(ring(5) + moved_ras, abs=2)

    user.press(controls.automatic)
    check(outline, scans.FLIP * DISPLACED)
    user.press(controls.automatic)
    check(outline, 0)
    shift(slicer, node, 9, 0, 0)
    check(outline, (9, 0, 0))
    check(save_and_reload(user, slicer, tmp_path / "scene.mrb"), (9, 0, 0))


def test_a_view_of_the_map_as_acquired_is_aligned_before_a_lesion_is_drawn(
    user, slicer, scans, small_scan, outline, ring, tmp_path
):
    sitk.WriteImage(adc_map(small_scan, 1e-3, DISPLACED), tmp_path / "map.nrrd")
    node = scans.load_volume(tmp_path / "map.nrrd", "Diffusion")
    user.logic.setAdc(outline.volume, node)
    user.app.layout.logics["Red"].GetSliceCompositeNode().SetBackgroundVolumeID(node.GetID())
    lesion = draw_lesion(user, ring(5))
    assert (lesion.drawn_on, lesion.adc_mean) == (
        "ADC",
        ON_THE_LESION,
    ) and user.panel.lesions.diffusion.show_adc.checked


def test_the_high_b_series_is_shown_where_the_map_is(user, controls):
    user.press(controls.show_adc)
    adc = foreground(user)
    user.press(controls.show_high_b)
    assert foreground(user) is not adc and not controls.show_adc.checked
    assert foreground(user).GetOrigin() == pytest.approx(adc.GetOrigin())
    user.press(controls.automatic)
    assert foreground(user).GetOrigin() == pytest.approx(adc.GetOrigin()) and controls.show_high_b.checked


def test_a_chosen_map_is_aligned_unless_it_has_a_transform(user, slicer, scans, small_scan, outline, ring, tmp_path):
    section, controls = user.panel.lesions, user.panel.lesions.diffusion
    add_lesion(user, slicer, ring())
    user.press(controls.show_adc)
    assert "No ADC map" in section.activity.message.text and not controls.show_adc.checked
    user.press(controls.show_high_b)
    assert "No high-b" in section.activity.message.text and "Mean ADC: none" in section.details.text
    sitk.WriteImage(adc_map(small_scan, 1e-3, DISPLACED), tmp_path / "map.nrrd")
    node = scans.load_volume(tmp_path / "map.nrrd", "Diffusion")
    user.pick(controls.maps, "Diffusion")
    user.wait()
    assert mean_adc(user, tmp_path) == ON_THE_LESION
    shift(slicer, node, 8.5, -3, 0)
    assert mean_adc(user, tmp_path) == pytest.approx(LESION_ADC, rel=0.1) and not controls.automatic.checked
    assert outline.result().adc.aligned.GetOrigin()[0] == pytest.approx(-node.GetOrigin()[0] - 8.5)

    sitk.WriteImage(small_scan.image * 2, tmp_path / "copy.nrrd")
    user.logic.setAdc(outline.volume, scans.load_volume(tmp_path / "copy.nrrd", "No map"))
    assert user.logic.measureLesions(outline)[0].adc_mean is None

"""Lesions from several files, and from other series of the study."""

import numpy as np
import pytest
import SimpleITK as sitk

import ProstateSegmentationLib as psl
from ProstateSegmentationLib.registration.series import moved
from Testing.adc_maps import adc_of
from Testing.dicom_series import write_series
from Testing.label_files import item, sphere, write_rtstruct
from Testing.shapes import result_of
from Testing.visits import ball, centre_of

MOVED_MM = np.array([4.4, -3.0, 3.5])
UIDS = {"repeat": "1.2.3.6", "map": "1.2.3.8"}


@pytest.fixture(scope="module")
def centre_lps(phantom):
    """On a slice."""
    return np.array(phantom.image.TransformIndexToPhysicalPoint((90, 88, 10)))


@pytest.fixture(scope="module")
def result(phantom, centre_lps, tmp_path_factory):
    """Of a study whose first axial series and ADC map both lie `MOVED_MM` off."""
    folder = tmp_path_factory.mktemp("study")
    adc = adc_of(phantom.image, phantom.gland, ball(phantom.gland, centre_lps, 7), MOVED_MM)
    write_series(phantom.image, folder, SeriesNumber=10)
    write_series(moved(phantom.image, MOVED_MM), folder, SeriesNumber=6, SeriesInstanceUID=UIDS["repeat"])
    write_series(adc, folder, SeriesNumber=8, SeriesInstanceUID=UIDS["map"], ImageType=["DERIVED", "PRIMARY", "ADC"])
    return result_of(phantom.zones, folder)


@pytest.mark.parametrize(("series", "drawn_on"), [("repeat", "another series"), ("map", "ADC")])
def test_contours_that_name_another_series_are_aligned_as_it_is(result, centre_lps, series, drawn_on, tmp_path):
    studies = [item(RTReferencedSeriesSequence=[item(SeriesInstanceUID=UIDS[series])])]
    frames = [item(FrameOfReferenceUID=result.scan.frame_of_reference_uid, RTReferencedStudySequence=studies)]
    contours = {"Lesion": sphere(centre_lps + MOVED_MM, 5, 3.5)}
    write_rtstruct(tmp_path / "rs.dcm", contours, ReferencedFrameOfReferenceSequence=frames)
    marked = psl.with_lesions(result, tmp_path / "rs.dcm")
    (lesion,) = psl.measure_lesions(marked)
    np.testing.assert_allclose(centre_of(lesion.region.mask), centre_lps, atol=1)
    assert lesion.drawn_on == drawn_on and lesion.adc_mean == pytest.approx(700, rel=0.08)
    assert ["series 6" in flag.message for flag in marked.warnings] == ([True] if series == "repeat" else [])


def test_a_mask_on_the_grid_of_another_series_is_aligned_and_one_on_the_scans_is_not(result, centre_lps):
    own = ball(result.gland, centre_lps, 5)
    for mask, codes in ((moved(own, MOVED_MM), ["other_series"]), (own, [])):
        marked = psl.with_lesions(result, {"Index": mask})
        assert sitk.Hash(marked.lesions[0].mask) == sitk.Hash(own)
        assert [flag.code for flag in marked.warnings] == codes


def test_the_lesions_of_several_files_are_all_added(result, centre_lps):
    masks = [ball(result.gland, centre_lps - (x, 0, 0), 5) for x in (0, 20)]
    marked = psl.with_lesions(result, masks, [4, 3])
    assert [(one.structure.name, one.category) for one in marked.lesions] == [("Lesion 1", 4), ("Lesion 2", 3)]

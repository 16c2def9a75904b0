import numpy as np
import pytest
import SimpleITK as sitk
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian

from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.io.adc import find_adc, read_adc
from ProstateSegmentationLib.io.reading import read_scan
from Testing.dicom_series import item, rewrite, write_enhanced, write_series
from Testing.images import assert_same_grid, placed, saved, small_scan, voxels
from Testing.real_scans import DATA, needs_real_scans

#: In 10^-6 mm²/s.
TRUE = 2 * np.random.default_rng(0).integers(200, 1100, (4, 14, 16))
SIEMENS = {"ImageType": ["DERIVED", "PRIMARY", "DIFFUSION", "ADC"], "SeriesDescription": "diff_ADC Smith"}
PHILIPS = {"ImageType": ["ORIGINAL", "PRIMARY", "ADC_SE", "ADC", "SE"], "Manufacturer": "Philips Medical Systems"}
PROCESSED = {"ImageType": ["DERIVED", "SECONDARY", "PROCESSED"], "ScanningSequence": ["EP", "SE"]}


def mapping(slope, unit):
    return item(
        RealWorldValueSlope=slope, RealWorldValueIntercept=0.0, MeasurementUnitsCodeSequence=item(CodeValue=unit)
    )


def study_with(folder, *maps):
    write_series(small_scan(), folder)
    for number, (values, tags) in enumerate(maps, 8):
        write_series(placed(values), folder, SeriesNumber=number, **tags)
    return read_scan(folder)


def assert_true(adc):
    assert adc.image is not None, adc.note
    assert_same_grid(adc.image, placed(TRUE))
    np.testing.assert_allclose(voxels(adc.image), TRUE, rtol=1e-3)


@pytest.mark.parametrize(
    ("stored", "tags", "stated"),
    [
        (TRUE, SIEMENS, False),
        (TRUE, PROCESSED | {"SeriesDescription": "Apparent Diffusion Coefficient (mm2/s)"}, False),
        (TRUE, PROCESSED | {"SeriesDescription": "ADC mono-exponential"}, False),
        (TRUE / 1e6, SIEMENS, False),
        (TRUE, {"ImageType": ["DERIVED", "PRIMARY", "DIFFUSION", "TRACEW", "ND", "ADC"]}, False),
        (TRUE // 2 + 50, SIEMENS | {"RescaleSlope": 0.002, "RescaleIntercept": -0.1}, False),
        (TRUE // 2, PHILIPS | {"RescaleSlope": 0.002, "RescaleType": "10^-3 mm^2/s"}, True),
        (TRUE // 2, PHILIPS | {"RescaleSlope": 2, "RealWorldValueMappingSequence": mapping(2.0, "1")}, False),
        (TRUE // 2, PHILIPS | {"RealWorldValueMappingSequence": mapping(2.0, "1")}, False),
        (TRUE // 2, SIEMENS | {"RescaleSlope": 3, "RealWorldValueMappingSequence": mapping(2e-6, "mm2/s")}, True),
        (TRUE // 2, SIEMENS | {"RealWorldValueMappingSequence": mapping(2.0, "um2/s")}, True),
        (TRUE // 2, SIEMENS | {"RealWorldValueMappingSequence": mapping(0.2, "10*-5.mm2/s")}, True),
    ],
)
def test_every_vendors_units_become_the_same(stored, tags, stated, tmp_path):
    adc = find_adc(study_with(tmp_path, (stored, tags)))
    assert_true(adc)
    assert ("its tags state" in adc.note) == stated


@pytest.mark.parametrize("syntax", [ExplicitVRLittleEndian, ImplicitVRLittleEndian])
@pytest.mark.parametrize("has_creator", [True, False])
def test_a_philips_map_whose_slope_was_forced_to_one_is_scaled_by_its_private_slope(syntax, has_creator, tmp_path):
    def keep_slope(dataset):
        dataset.file_meta.TransferSyntaxUID = syntax
        if has_creator:
            dataset.add_new(0x20050014, "LO", "Philips MR Imaging DD 005")
        dataset.add_new(0x20051409, "DS", "0")
        dataset.add_new(0x2005140A, "DS", "0.00066667")

    rewrite(write_series(placed(TRUE * 3 // 2), tmp_path, **PHILIPS, RescaleSlope=1, RescaleIntercept=0), keep_slope)
    assert_true(read_adc(tmp_path))


def test_the_map_is_told_from_its_lookalikes_and_named(tmp_path):
    lookalikes = [
        {"ImageType": ["DERIVED", "PRIMARY", "DIFFUSION", "EXP"], "SeriesDescription": "diff_ADC"},
        PHILIPS | {"ImageType": ["ORIGINAL", "PRIMARY", "EADC_UNSPECIFIED", "EADC"], "RescaleSlope": 1},
        SIEMENS | {"SeriesDescription": "Exponential Apparent Diffusion Coefficient"},
        PROCESSED | {"SeriesDescription": "eADC"},
        PROCESSED | {"SeriesDescription": "ADC_CALC_BVAL"},
        {"ImageType": ["DERIVED", "PRIMARY", "DIFFUSION", "TRACEW"], "SeriesDescription": "b1400 ADC"},
        {"ImageType": ["DERIVED", "PRIMARY", "DIFFUSION", "ADC", "CALC_BVALUE"]},
        {"SeriesDescription": "DWI with ADC", "DiffusionBValue": 800},
        SIEMENS | {"SamplesPerPixel": 3},
    ]
    others = [(TRUE[:2], tags) for tags in lookalikes]
    assert find_adc(study_with(tmp_path / "without", *others)).note == "No ADC map was found."
    adc = find_adc(study_with(tmp_path / "with", (TRUE, SIEMENS), *others))
    assert_true(adc)
    assert (adc.name, adc.report_name) == ("series 8 'diff_ADC Smith'", "series 8")
    assert_true(read_adc(tmp_path / "with"))


@pytest.mark.parametrize(
    ("maps", "reason"),
    [
        ([(TRUE, SIEMENS), (TRUE + 9, SIEMENS)], "several ADC maps (series 8, 9)"),
        ([(TRUE // 10, SIEMENS)], "units are unknown"),
        ([(TRUE * 10, SIEMENS)], "units are unknown"),
        ([(TRUE * 0, SIEMENS)], "units are unknown"),
        ([(TRUE, SIEMENS | {"RescaleType": "mm2/s"})], "do not fit the units that it states"),
        ([(TRUE, PHILIPS)], "units are unknown"),
        ([(TRUE, PHILIPS | {"RescaleSlope": 1, "RescaleIntercept": 0})], "units are unknown"),
        ([(TRUE, SIEMENS | {"FrameOfReferenceUID": "1.9"})], "another frame of reference"),
        ([(TRUE, SIEMENS | {"Rows": 20})], "damaged"),
        ([(TRUE, SIEMENS | {"ImagePositionPatient": [0, 0, 0]})], "stack"),
    ],
)
def test_a_doubtful_map_gives_no_number_and_says_why(maps, reason, tmp_path):
    adc = find_adc(study_with(tmp_path, *maps))
    assert adc.image is None
    assert reason in adc.note
    assert "Smith" not in adc.note + adc.report_name


def test_a_map_kept_in_the_diffusion_series_of_an_enhanced_file_is_found(tmp_path):
    def label_frames(dataset):
        dataset.SeriesNumber = 8
        for index, groups in enumerate(dataset.PerFrameFunctionalGroupsSequence):
            kind = "ADC" if index < len(TRUE) else "NONE"
            groups.MRImageFrameTypeSequence = item(FrameType=["DERIVED", "PRIMARY", "DIFFUSION", kind])
            groups.RealWorldValueMappingSequence = mapping(2e-3, "um2/ms")

    rewrite([write_enhanced([placed(TRUE // 7), placed(TRUE // 2)], tmp_path / "dwi", (60, 60))], label_frames)
    assert_true(find_adc(study_with(tmp_path)))


def test_a_parametric_map_of_floats_is_read(tmp_path):
    def as_floats(dataset):
        values = dataset.pixel_array.astype("<f4") / 1000
        for keyword in ("PixelData", "BitsStored", "HighBit", "PixelRepresentation"):
            delattr(dataset, keyword)
        dataset.BitsAllocated, dataset.FloatPixelData = 32, values.tobytes()

    rewrite(write_series(placed(TRUE), tmp_path, **SIEMENS), as_floats)
    assert_true(read_adc(tmp_path))


@pytest.mark.parametrize("unit", [1, 1e3, 1e6])
def test_an_image_or_its_file_is_judged_by_its_values(unit, tmp_path):
    image = placed(TRUE / unit)
    assert_true(read_adc(image))
    adc = read_adc(saved(image, tmp_path / "Smith.nrrd"), read_scan(small_scan()))
    assert_true(adc)
    assert adc.name == "Smith.nrrd" and "Smith" not in adc.report_name + adc.note


def test_a_named_map_that_is_none_or_is_not_the_scans_gives_no_number(tmp_path):
    scan, elsewhere = study_with(tmp_path / "study"), placed(TRUE)
    elsewhere.SetOrigin((0, 0, 500))
    write_series(placed(TRUE), tmp_path / "other", PatientID="OTHER", **SIEMENS)
    for source, reason in (
        (placed(np.exp(-(TRUE - 400) / 8000)), "units are unknown"),
        (elsewhere, "does not lie where"),
        (tmp_path / "other", "another patient"),
        (tmp_path / "study", "not an ADC map"),
    ):
        adc = read_adc(source, scan)
        assert adc.image is None and reason in adc.note
    for source in (tmp_path / "gone.nrrd", elsewhere[:, :, 0]):
        with pytest.raises(InputError, match=r"no file|2D"):
            read_adc(source)


@needs_real_scans
def test_a_real_study_gives_its_adc_and_not_its_calculated_image():
    study = DATA / "dicom" / "study"
    adc = find_adc(read_scan(study))
    (folder,) = study.glob("8.*")
    theirs = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))
    assert adc.report_name == "series 8"
    np.testing.assert_array_equal(voxels(adc.image), voxels(theirs))
    assert read_adc(next(study.glob("9.*"))).image is None

import numpy as np
import pytest
import SimpleITK as sitk

from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.io.dicom import choose_axial_t2
from ProstateSegmentationLib.io.reading import read_scan
from Testing.dicom_series import write_series
from Testing.images import assert_same, placed, small_scan
from Testing.real_scans import DATA, needs_real_scans

ADC = {"ImageType": ["DERIVED", "PRIMARY", "DIFFUSION", "ADC"], "SeriesDescription": "map"}
T1 = {"EchoTime": 9, "RepetitionTime": 600, "SeriesDescription": "tra"}


def test_the_axial_t2_is_picked_and_named_in_an_untidy_study(tmp_path):
    other, wide = small_scan(1), small_scan(2)
    wide.SetSpacing((3, 3, 6))
    for index, path in enumerate(write_series(small_scan(), tmp_path / "a" / "前立腺 b", SeriesNumber=3)):
        path.rename(path.with_name(f"IM{index}"))
    rivals = [
        (sitk.DICOMOrient(other, "PIR"), {}),
        (sitk.DICOMOrient(other, "LIP"), {}),
        (other, ADC),
        (other, T1),
        (other, {"SeriesDescription": "t2_tse_tra_fs"}),
        (other, {"ImageType": ["DERIVED", "SECONDARY", "MPR"]}),
        (other, {"SeriesDescription": "", "EchoTime": None}),
        (other[:, :, :3], {}),
        (other[:, :, :1], {"ImagePositionPatient": None, "StudyInstanceUID": "1.9"}),
        (wide, {}),
    ]
    for number, (image, tags) in enumerate(rivals, 4):
        write_series(image, tmp_path / "c", SeriesNumber=number, **tags)
    write_series(
        other[:, :, :1],
        tmp_path / "a" / "前立腺 b",
        SOPClassUID="1.2.840.10008.5.1.4.1.1.88.11",
        PixelData=b"",
        Modality="SEG",
    )
    for name, content in {"README": b"text " * 99, "empty": b"", ".DS_Store": bytes(999), "x.dcm": b"junk"}.items():
        (tmp_path / name).write_bytes(content)
    scan = read_scan(tmp_path)
    assert_same(scan.image, small_scan())
    assert len(scan.notes) == 1
    assert "series 3 't2_tse' (axial, 9 slices" in scan.notes[0]
    assert scan.flags == ()


def test_between_equals_the_last_is_taken_and_the_other_can_be_chosen(tmp_path):
    write_series(small_scan(), tmp_path, SeriesNumber=6, SeriesInstanceUID="1.2.9")
    write_series(small_scan(1), tmp_path, SeriesNumber=10, SeriesInstanceUID="1.2.1")
    scan = read_scan(tmp_path)
    assert_same(scan.image, small_scan(1))
    assert "choose series 6 't2_tse' (UID 1.2.9)" in scan.notes[1]
    for choice in ("1.2.9", "6", 6):
        assert_same(read_scan(tmp_path, series=choice).image, small_scan())
    with pytest.raises(InputError, match=r"no series 7.*6 't2_tse' \(axial\), 10"):
        read_scan(tmp_path, series="7")


def test_a_damaged_t2_is_not_replaced_by_another_series(tmp_path):
    write_series(sitk.DICOMOrient(small_scan(), "PIR"), tmp_path / "sagittal")
    for path in write_series(small_scan(), tmp_path / "axial"):
        path.write_bytes(path.read_bytes()[:-10])
    with pytest.raises(InputError, match=r"axial.*truncated"):
        read_scan(tmp_path)


@pytest.mark.parametrize(
    ("tags", "cause"), [({"PatientID": "OTHER"}, "2 patients"), ({"StudyInstanceUID": "1.7"}, "2 studies")]
)
def test_patients_and_studies_are_never_mixed(tags, cause, tmp_path):
    write_series(small_scan(), tmp_path)
    write_series(small_scan(1), tmp_path, SeriesInstanceUID="1.2.3", **tags)
    with pytest.raises(InputError, match=cause):
        read_scan(tmp_path)
    with pytest.raises(InputError, match="2 series that answer to 1"):
        read_scan(tmp_path, series="1")
    assert_same(read_scan(tmp_path, series="1.2.3").image, small_scan(1))


def test_a_study_without_a_t2_is_refused(tmp_path):
    write_series(small_scan(), tmp_path, **ADC)
    write_series(small_scan(), tmp_path, **T1)
    with pytest.raises(InputError, match=r"no T2 series.*ADC map"):
        read_scan(tmp_path)


@pytest.mark.parametrize(
    ("tags", "contrast"),
    [
        (ADC, "ADC"),
        ({"SeriesDescription": "Apparent Diffusion Coefficient (mm2/s)"}, "ADC"),
        ({"SeriesDescription": "ep2d_diff_tra"}, "diffusion"),
        ({"SeriesDescription": "Ax DWI b1400"}, "diffusion"),
        ({"DiffusionBValue": 800}, "diffusion"),
        ({"ScanningSequence": ["EP", "SE"]}, "diffusion"),
        (T1, "T1"),
        ({"SeriesDescription": "T1W_TSE", "EchoTime": None, "RepetitionTime": None}, "T1"),
        ({"Modality": "CT", "EchoTime": None}, "CT"),
        ({"SeriesDescription": "AX T2", "ScanOptions": ["SAT1", "FS"]}, "suppressed"),
        ({"SeriesDescription": "AX T2 NON FS", "ScanOptions": "SFS"}, "suppressed"),
        ({"SeriesDescription": "AX T2", "ScanningSequence": ["SE", "IR"], "InversionTime": 180}, "suppressed"),
        ({"SeriesDescription": "AX T2", "EchoPlanarPulseSequence": "YES"}, "diffusion"),
        ({"SeriesDescription": "AX T2", "EchoTime": 9}, "T1"),
        ({"SeriesDescription": "DWI T2 weighted", "EchoTime": None}, "diffusion"),
        ({"SeriesDescription": "AX T2 FS", "SpectrallySelectedSuppression": "NONE"}, None),
        ({"SeriesDescription": "AX FRFSE pre DCE"}, None),
        ({"SeriesDescription": "AX (match DWI)"}, None),
        ({"SeriesDescription": "Biopsy mapping AX"}, None),
        ({"SeriesDescription": "T2 map"}, "map"),
        ({"SeriesDescription": "Ax T2 STIR"}, "suppressed"),
        ({"SeriesDescription": "Ax T2 FRFSE"}, None),
        ({"SeriesDescription": "T2W_TSE_ax", "ImageType": ["ORIGINAL", "PRIMARY", "M_SE", "M", "SE"]}, None),
        ({"SeriesDescription": "t2_spc_tra_p2_iso", "RepetitionTime": 1500, "ScanOptions": "PFP"}, None),
        ({"SeriesDescription": None, "EchoTime": None, "RepetitionTime": None, "ScanningSequence": None}, None),
    ],
)
def test_tags_of_another_contrast_raise_a_flag(tags, contrast, tmp_path):
    write_series(small_scan()[:, :, :3], tmp_path, **tags)
    flags = read_scan(tmp_path).flags
    assert [(flag.code, contrast in flag.message) for flag in flags] == [("other_contrast", True)] * bool(contrast)


@pytest.mark.parametrize("tags", [{}, dict.fromkeys(["EchoTime", "RepetitionTime", "ScanningSequence", "ImageType"])])
@pytest.mark.parametrize("name", ["AX T2 NON FS", "Ax T2 no FS", "AX T2 (match DWI)", "AX T2 biopsy mapping"])
def test_remarks_in_a_description_do_not_make_a_t2_another_contrast(name, tags, tmp_path):
    write_series(small_scan(), tmp_path, SeriesDescription=name, **tags)
    write_series(sitk.DICOMOrient(small_scan(1), "PIR"), tmp_path, SeriesNumber=2, SeriesDescription="SAG T2")
    scan = read_scan(tmp_path)
    assert_same(scan.image, small_scan())
    assert scan.flags == ()


def stack_of(slices, pixel_mm=12.0, step_mm=3.0, columns=16):
    image = placed(np.random.default_rng(slices).integers(0, 120, (slices, 4, columns)).astype(np.int16))
    image.SetSpacing((pixel_mm, pixel_mm, step_mm))
    return image


@pytest.mark.parametrize(
    ("earlier", "later", "chosen"),
    [
        (stack_of(24), stack_of(10), 1),
        (stack_of(24), stack_of(18), 1),
        (stack_of(20), stack_of(12, pixel_mm=8, step_mm=2), 1),
        (stack_of(21), stack_of(20), 2),
        (stack_of(30, pixel_mm=14, step_mm=6, columns=28), stack_of(20), 2),
    ],
    ids=["half", "three quarters", "zoomed", "a slice fewer", "whole pelvis"],
)
def test_a_later_partial_repeat_loses_to_the_series_that_covers_the_gland(earlier, later, chosen, tmp_path):
    files = [write_series(image, tmp_path, SeriesNumber=number) for number, image in ((1, earlier), (2, later))]
    scan = read_scan(tmp_path)
    assert scan.dicom.series.number == chosen == choose_axial_t2(files) + 1
    assert ("2 't2_tse' covers less" in scan.notes[-1]) == (chosen == 1)


def test_the_choice_among_lists_of_files_is_the_commands(tmp_path):
    sagittal = write_series(sitk.DICOMOrient(small_scan(), "PIR"), tmp_path, SeriesNumber=9)
    earlier, later = (write_series(small_scan(), tmp_path, SeriesNumber=number) for number in (4, 5))
    adc = write_series(small_scan(), tmp_path, SeriesNumber=8, **ADC)
    assert read_scan(tmp_path).dicom_files == tuple(later)
    assert choose_axial_t2([sagittal, [], [tmp_path / "gone"], list(map(str, later)), earlier, adc]) == 3
    assert choose_axial_t2([adc]) is choose_axial_t2([]) is None


@pytest.mark.parametrize("order", ["PIR", "LIP"])
def test_a_sagittal_or_coronal_series_is_flagged_whatever_its_voxel_size(order, tmp_path):
    image = sitk.DICOMOrient(small_scan(), order)
    image.SetSpacing((2, 2, 2))
    write_series(image, tmp_path)
    assert [flag.code for flag in read_scan(tmp_path).flags] == ["not_axial"]


@needs_real_scans
def test_a_real_study_gives_its_later_axial_t2():
    scan = read_scan(DATA / "dicom" / "study")
    assert {path.parent.name for path in scan.dicom_files} == {"10.000000-t2tsetra-17541"}
    assert "6 't2_tse_tra'" in scan.notes[1]

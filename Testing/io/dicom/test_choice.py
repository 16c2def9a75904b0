import pytest
import SimpleITK as sitk

from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.io.reading import read_scan
from Testing.dicom_series import write_series
from Testing.images import assert_same, small_scan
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
    assert "--series can choose 6 't2_tse' (UID 1.2.9)" in scan.notes[1]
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


@needs_real_scans
def test_a_real_study_gives_its_later_axial_t2():
    scan = read_scan(DATA / "dicom" / "study")
    assert {path.parent.name for path in scan.dicom_files} == {"10.000000-t2tsetra-17541"}
    assert "6 't2_tse_tra'" in scan.notes[1]

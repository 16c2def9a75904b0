"""SEG and RTSTRUCT, judged by a validator and by readers that share no code with the writers."""

import json
import shutil
from dataclasses import replace
from datetime import datetime

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom.uid import generate_uid

from ProstateSegmentationLib.errors import Flag, InputError
from ProstateSegmentationLib.export.dicom.source import check_names, stacked
from ProstateSegmentationLib.export.findings import Findings
from ProstateSegmentationLib.export.outputs import Outputs
from ProstateSegmentationLib.export.report import Report
from ProstateSegmentationLib.io.reading import read_scan
from ProstateSegmentationLib.quality.quality import Quality
from ProstateSegmentationLib.result.approval import approve, with_approval
from ProstateSegmentationLib.result.region import Region
from ProstateSegmentationLib.structures import structure_named
from Testing.dicom_results import CODES, ZONES, series_result, with_regions
from Testing.dicom_series import rewrite, write_enhanced, write_series, zipped
from Testing.dicom_tools import assert_valid, run
from Testing.real_scans import DATA, needs_real_scans
from Testing.shapes import VOXEL_ORDERS, result_of, scan_of, with_likelihood

TYPE_2 = ("PatientName", "PatientID", "PatientBirthDate", "PatientSex", "StudyDate", "StudyTime", "StudyID",
          "AccessionNumber", "ReferringPhysicianName", "PositionReferenceIndicator", "SliceThickness", "SeriesNumber",
          "InstanceNumber", "Manufacturer")  # fmt: skip


def export(result, folder):
    Outputs(dicom_seg=folder / "seg.dcm", rtstruct=folder / "rt.dcm").write(result)
    return pydicom.dcmread(folder / "seg.dcm"), pydicom.dcmread(folder / "rt.dcm")


def assert_holds(result, name, path):
    expected = {"Prostate": result.gland, "Peripheral zone": result.zones == 1, "Transition zone": result.zones == 2}
    expected |= {region.structure.name: region.mask for region in result.regions}
    found = sitk.Resample(sitk.ReadImage(path) != 0, result.gland, interpolator=sitk.sitkNearestNeighbor)
    np.testing.assert_array_equal(sitk.GetArrayFromImage(found), sitk.GetArrayFromImage(expected[name]))


def real(folder):
    return result_of(sitk.ReadImage(DATA / "radboud/labels/radboud34.nii.gz"), DATA / "dicom/radboud34")


def reordered(folder):
    """The scan was turned after it was read, as a viewer may do."""
    result = series_result(folder, "RPI")
    return result_of(ZONES, replace(result.scan, image=sitk.DICOMOrient(result.scan.image, "SRA")))


def untidy(folder):
    """Rounded cosines, decimal commas and another SOP class, in a zip."""

    def round_off(dataset):
        dataset.ImageOrientationPatient[1] = f"{dataset.ImageOrientationPatient[1] + dataset.InstanceNumber * 1e-8:.9f}"

    files = write_series(scan_of(ZONES), folder / "series", SOPClassUID="2.25.1234567")
    rewrite(files, round_off)
    for path in files:
        assert b"1.4\\1.6" in path.read_bytes()
        path.write_bytes(path.read_bytes().replace(b"1.4\\1.6", b"1,4\\1,6"))
    return result_of(ZONES, zipped(shutil.copytree(folder / "series", folder / "copy"), folder / "series.zip"))


def enhanced(folder):
    """One of two echoes, with the geometry on each frame."""
    (folder / "series").mkdir()
    path = write_enhanced([scan_of(ZONES), scan_of(ZONES) / 2], folder / "series/MR", (100, 200), shared=False)
    return result_of(ZONES, read_scan(path, frame=0))


SOURCES = {
    "reordered": reordered,
    "sagittal": lambda folder: series_result(folder, "PIR"),
    "anonymised": lambda folder: series_result(folder, **dict.fromkeys(TYPE_2)),
    "untidy": untidy,
    "enhanced": enhanced,
    "real": real,
}


@pytest.fixture(
    scope="module",
    params=[pytest.param(n, marks=[needs_real_scans, pytest.mark.slow] * (n == "real")) for n in SOURCES],
)
def exported(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dicom")
    result = approve(with_regions(SOURCES[request.param](folder)), "Dr Zoë Müller")
    files = {"dicom_seg": "seg.dcm", "rtstruct": "rt.dcm", "dicom_sr": "sr.dcm", "dicom_report": "pages"}
    Outputs(**{kind: folder / name for kind, name in files.items()}, psa=6.5).write(result)
    return result, folder


def test_dciodvfy_finds_no_error(exported):
    kinds = {"seg.dcm": "Segmentation", "rt.dcm": "RTStructureSet", "sr.dcm": "ComprehensiveSR"}
    for name, kind in (kinds | {"pages/page-01.dcm": "SCImage"}).items():
        assert_valid(exported[1] / name, kind)


def test_dcmqi_reads_back_every_voxel_code_and_colour(exported, tmp_path):
    result, folder = exported
    run("segimage2itkimage", "--inputDICOM", folder / "seg.dcm", "--outputDirectory", tmp_path, "-p", "s")
    segments = [group[0] for group in json.loads((tmp_path / "s-meta.json").read_text())["segmentAttributes"]]
    assert {s["SegmentLabel"]: s["SegmentedPropertyTypeCodeSequence"]["CodeValue"] for s in segments} == CODES
    assert segments[0]["recommendedDisplayRGBValue"] == pytest.approx([230, 158, 140], abs=1)
    for segment in segments:
        assert_holds(result, segment["SegmentLabel"], tmp_path / f"s-{segment['labelID']}.nrrd")


def test_plastimatch_reads_back_every_voxel(exported, tmp_path):
    result, folder = exported
    series = read_scan(result.scan.dicom_files, frame=0).image
    sitk.WriteImage(series, tmp_path / "scan.mha")
    shutil.copy(folder / "rt.dcm", tmp_path)
    run("plastimatch", "convert", "--input", tmp_path / "rt.dcm", "--fixed", tmp_path / "scan.mha",
        "--output-prefix", tmp_path / "read")  # fmt: skip
    for name in CODES:
        assert_holds(result, name, tmp_path / "read" / f"{name}.mha")


def test_every_frame_and_contour_refers_to_the_slice_it_lies_on(exported):
    result, folder = exported
    seg, rt = pydicom.dcmread(folder / "seg.dcm"), pydicom.dcmread(folder / "rt.dcm")
    files = (folder / "series").glob("*") if (folder / "series").exists() else result.scan.dicom_files
    sources = {source.SOPInstanceUID: source for source in map(pydicom.dcmread, files)}
    first = next(iter(sources.values()))
    normal = np.reshape(read_scan(result.scan.dicom_files, frame=0).image.GetDirection(), (3, 3))[:, 2]
    placed = [
        (frame.DerivationImageSequence[0].SourceImageSequence[0], frame.PlanePositionSequence[0].ImagePositionPatient)
        for frame in seg.PerFrameFunctionalGroupsSequence
    ] + [(c.ContourImageSequence[0], c.ContourData) for roi in rt.ROIContourSequence for c in roi.ContourSequence]
    assert len(placed) > 40
    for reference, points in placed:
        source = sources[reference.ReferencedSOPInstanceUID]
        assert reference.ReferencedSOPClassUID == source.SOPClassUID
        if "NumberOfFrames" in source:
            source = source.PerFrameFunctionalGroupsSequence[reference.ReferencedFrameNumber - 1].PlanePositionSequence[
                0
            ]
        assert np.abs((np.reshape(points, (-1, 3)) - source.ImagePositionPatient) @ normal).max() < 0.001
    study = rt.ReferencedFrameOfReferenceSequence[0].RTReferencedStudySequence[0]
    for dataset, series in ((seg, seg.ReferencedSeriesSequence[0]), (rt, study.RTReferencedSeriesSequence[0])):
        assert series.SeriesInstanceUID == first.SeriesInstanceUID != dataset.SeriesInstanceUID
        for keyword in ("StudyInstanceUID", "FrameOfReferenceUID", "PatientID", "PatientName"):
            assert dataset[keyword].value == first.get(keyword, "")
    assert [roi.RTROIIdentificationCodeSequence[0].CodeValue for roi in rt.RTROIObservationsSequence] == [
        *CODES.values()
    ]


@pytest.mark.parametrize(("name", "script"), [("Müller^Jörg", "ISO_IR 100"), ("Иванов", "ISO_IR 144")])
def test_a_name_in_another_script_is_copied_and_never_printed(tmp_path, recwarn, name, script):
    result = series_result(tmp_path, PatientName=name, SpecificCharacterSet=script)
    assert [dataset.PatientName for dataset in export(result, tmp_path)] == [name, name]
    assert not [warning for warning in recwarn if name in str(warning.message)]


def test_a_name_in_utf8_with_no_declared_character_set_is_copied_byte_for_byte(tmp_path):
    name = "Müller^Иван".encode()
    files = write_series(scan_of(ZONES), tmp_path / "series", PatientName="x" * len(name), SpecificCharacterSet=None)
    for path in files:
        path.write_bytes(path.read_bytes().replace(b"x" * len(name), name))
    result = result_of(ZONES, tmp_path / "series")
    assert [dataset.PatientName for dataset in export(result, tmp_path)] == ["Müller^Иван"] * 2
    assert name in (tmp_path / "seg.dcm").read_bytes()
    assert "Müller, Иван" in Report(Findings(result, show_patient=True)).text()


def test_the_reviewer_is_the_reader_who_approved_and_the_time_is_that_of_the_approval(plain, tmp_path):
    time = datetime(2026, 3, 4, 5, 6, 7).astimezone().isoformat()
    seg, rt = export(with_approval(plain, "Иванова^Анна", time), tmp_path)
    assert (rt.ReviewerName, rt.ReviewDate, rt.ReviewTime) == (seg.ContentCreatorName, "20260304", "050607")
    assert rt.ReviewerName == "Иванова^Анна"
    _, rt = export(replace(with_regions(plain), named_reader="Dr Who"), tmp_path)
    assert (rt.ApprovalStatus, "ReviewerName" in rt) == ("UNAPPROVED", False)
    assert [one.ROIInterpreter for one in rt.RTROIObservationsSequence[2:4]] == ["", "Dr Who"]


@pytest.mark.filterwarnings("ignore:Invalid value")
def test_invalid_values_left_by_an_anonymiser_become_empty(tmp_path):
    result = series_result(tmp_path, PatientSex="U", PatientBirthDate="00000000", StudyTime="ANON")
    for dataset in export(result, tmp_path):
        assert (dataset.PatientSex, dataset.PatientBirthDate, dataset.StudyTime) == ("", "", "")


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return series_result(tmp_path_factory.mktemp("plain"))


@pytest.mark.parametrize(
    ("change", "algorithm", "words"),
    [
        ({}, "AUTOMATIC", "automatic"),
        ({"corrected": True}, "SEMIAUTOMATIC", "corrected"),
        ({"quality": Quality(0.6, True, (Flag("uncertain", "Weak."),))}, "AUTOMATIC", "automatic, doubtful"),
        (
            {"corrected": True, "library": None, "quality": Quality(None, False)},
            "MANUAL",
            "corrected",
        ),
    ],
)
def test_the_state_of_review_is_stated_and_zones_are_optional(change, algorithm, words, plain, tmp_path):
    result = replace(with_likelihood(replace(plain, zones=None), None), **change)
    for state, status, described in ((result, "UNAPPROVED", words), (approve(result), "APPROVED", "approved")):
        seg, rt = export(state, tmp_path)
        assert [segment.SegmentAlgorithmType for segment in seg.SegmentSequence] == [algorithm]
        assert [roi.ROIGenerationAlgorithm for roi in rt.StructureSetROISequence] == [algorithm]
        assert seg.SeriesDescription == rt.SeriesDescription == f"Prostate outline (research, {described})"
        assert (rt.ApprovalStatus, "ReviewDate" in rt) == (status, status == "APPROVED")
        assert seg.SegmentsOverlap == "NO"


def test_zones_that_were_estimated_in_a_persons_outline_are_not_called_manual(plain, tmp_path):
    seg, _ = export(replace(plain, corrected=True, quality=Quality(None, False)), tmp_path)
    assert [segment.SegmentAlgorithmType for segment in seg.SegmentSequence] == ["MANUAL", *["SEMIAUTOMATIC"] * 2]


def test_further_regions_are_manual_typed_and_tracked_across_exports(plain, tmp_path):
    result = with_regions(plain)
    seg, rt = export(result, tmp_path)
    assert [segment.SegmentAlgorithmType for segment in seg.SegmentSequence] == ["AUTOMATIC"] * 3 + ["MANUAL"] * 4
    assert [roi.RTROIInterpretedType for roi in rt.RTROIObservationsSequence[2:]] == [
        "ORGAN",
        "GTV",
        "GTV",
        "PTV",
        "ORGAN",
    ]
    lesion = seg.SegmentSequence[3]
    assert lesion.SegmentedPropertyCategoryCodeSequence[0].CodeValue == "49755003"
    assert lesion.SegmentDescription == rt.StructureSetROISequence[3].ROIDescription == "PI-RADS 4"
    assert (lesion.TrackingID, seg.SegmentsOverlap) == ("Lesion 1", "YES")
    again, _ = export(replace(result, zones=None, regions=result.regions[:1] * 2), tmp_path)
    assert again.SOPInstanceUID != seg.SOPInstanceUID
    assert again.SegmentSequence[1].TrackingUID == lesion.TrackingUID != again.SegmentSequence[2].TrackingUID


def test_a_mask_in_any_of_the_48_voxel_orders_is_written_on_the_same_dicom_pixels(plain):
    mask = plain.zones == 2
    for order in VOXEL_ORDERS:
        written = sitk.GetArrayFromImage(stacked(sitk.DICOMOrient(mask, order), plain.scan.dicom))
        np.testing.assert_array_equal(written, sitk.GetArrayFromImage(mask), order)


def test_highdicom_reads_the_segments_by_source_slice(plain, tmp_path):
    import highdicom

    result = with_regions(plain)
    export(result, tmp_path)
    instances = [pydicom.dcmread(path).SOPInstanceUID for path in result.scan.dicom_files]
    read = highdicom.seg.segread(tmp_path / "seg.dcm").get_pixels_by_source_instance(
        instances, segment_numbers=[5], assert_missing_frames_are_empty=True
    )
    np.testing.assert_array_equal(read[..., 0], sitk.GetArrayFromImage(result.regions[1].mask))


def test_names_in_any_script_are_written(plain, tmp_path):
    names = ["Läsion ① =1+1", "左侧外周带病灶", "Очаг", "x" * 64]
    regions = [Region(structure_named(name), plain.gland) for name in names]
    seg, rt = export(replace(plain, zones=None, regions=tuple(regions)), tmp_path)
    assert [segment.SegmentLabel for segment in seg.SegmentSequence[1:]] == names
    assert [roi.ROIName for roi in rt.StructureSetROISequence[1:]] == names
    for name in ("seg.dcm", "rt.dcm"):
        assert "Error" not in run("dciodvfy", tmp_path / name)


@pytest.mark.parametrize(
    ("name", "cause"), [("x" * 65, "too long"), ("a\\b", "backslash"), ("a\nb", "control character"), (" ", "blank")]
)
def test_a_name_that_dicom_cannot_hold_is_refused_and_nothing_is_written(name, cause, plain, tmp_path):
    with pytest.raises(InputError, match=cause):
        check_names(["Lesion", name])
    for keyword in ("dicom_seg", "rtstruct"):
        with pytest.raises(InputError, match=cause):
            Outputs(**{keyword: tmp_path / "out.dcm"}).write(
                replace(plain, regions=(Region(structure_named(name), plain.gland),))
            )
    assert list(tmp_path.iterdir()) == []


def test_an_export_needs_the_scans_files_no_more(tmp_path):
    result = series_result(tmp_path, IssuerOfPatientID="North")
    shutil.rmtree(tmp_path / "series")
    assert {(one.PatientID, one.IssuerOfPatientID) for one in export(result, tmp_path)} == {("PHANTOM-1", "North")}


def test_a_scan_that_exports_cannot_refer_to_is_refused_before_the_work(plain, tmp_path):
    def anonymised(**tags):
        write_series(plain.scan.image[:, :, :3], folder := tmp_path / generate_uid(), **tags)
        return read_scan(folder)

    scan = plain.scan
    moved = sitk.Image(scan.image)
    moved.SetOrigin(np.add(moved.GetOrigin(), (0, 0, 1)))
    for cause, bad in (
        ("as a DICOM series", read_scan(scan.image)),
        ("not exactly those", replace(scan, image=moved)),
        ("not exactly those", replace(scan, image=scan.image[2:])),
        ("no frame of reference", anonymised(FrameOfReferenceUID=None)),
        ("differ in their frame of reference", anonymised(FrameOfReferenceUID=lambda _: generate_uid())),
        ("differ in their series UID", anonymised(SeriesInstanceUID=lambda _: generate_uid())),
        ("share an instance UID", anonymised(SOPInstanceUID="2.25.42")),
    ):
        for kind in ("dicom_seg", "rtstruct", "dicom_sr", "dicom_report"):
            with pytest.raises(InputError, match=cause):
                Outputs(**{kind: tmp_path / "out.dcm"}).check(bad)


def test_an_export_may_replace_an_export_but_never_a_scan(tmp_path):
    result = series_result(tmp_path)
    seg, rt = export(result, tmp_path)
    Outputs(dicom_seg=tmp_path / "seg.dcm", rtstruct=tmp_path / "rt.dcm").write(result)
    assert pydicom.dcmread(tmp_path / "seg.dcm").SOPInstanceUID != seg.SOPInstanceUID
    assert pydicom.dcmread(tmp_path / "rt.dcm").SOPInstanceUID != rt.SOPInstanceUID
    with pytest.raises(InputError, match="one of the inputs"):
        Outputs(dicom_seg=result.scan.dicom_files[3]).write(result)
    with pytest.raises(InputError, match="would replace a DICOM scan"):
        Outputs(rtstruct=write_series(scan_of(ZONES), tmp_path / "other")[0]).write(result)
    with pytest.raises(InputError, match="would replace a DICOM scan"):
        Outputs(rtstruct=zipped(tmp_path / "other", tmp_path / "other.zip")).write(result)

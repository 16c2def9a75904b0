"""SEG and RTSTRUCT, judged by a validator and by readers that share no code with the writers."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

from ProstateSegmentationLib.errors import Flag, InputError
from ProstateSegmentationLib.io.reading import read_scan
from ProstateSegmentationLib.results.export import Outputs
from ProstateSegmentationLib.results.result import Quality
from Testing.dicom_series import write_enhanced, write_series
from Testing.real_scans import DATA, needs_real_scans
from Testing.shapes import lopsided_zones, result_of, scan_of

ZONES = lopsided_zones()[::2, ::2, 2:19]
CODES = {"Prostate": "41216001", "Peripheral zone": "279706003", "Transition zone": "399384005"}
TYPE_2 = ("PatientName", "PatientID", "PatientBirthDate", "PatientSex", "StudyDate", "StudyTime", "StudyID",
          "AccessionNumber", "ReferringPhysicianName", "PositionReferenceIndicator", "SliceThickness", "SeriesNumber",
          "InstanceNumber", "Manufacturer")  # fmt: skip


def run(tool, *arguments):
    program = shutil.which(tool, path=os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]))
    if not program:
        pytest.skip(f"{tool} is not installed (dicom3tools and plastimatch from Debian, dcmqi from PyPI)")
    done = subprocess.run([program, *map(str, arguments)], capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def export(result, folder):
    Outputs(dicom_seg=folder / "seg.dcm", rtstruct=folder / "rt.dcm").write(result)
    return pydicom.dcmread(folder / "seg.dcm"), pydicom.dcmread(folder / "rt.dcm")


def series_result(folder, order="LPS", **tags):
    write_series(sitk.DICOMOrient(scan_of(ZONES), order), folder / "series", **tags)
    return result_of(ZONES, folder / "series")


def assert_holds(result, name, path):
    expected = {"Prostate": result.gland, "Peripheral zone": result.zones == 1, "Transition zone": result.zones == 2}
    found = sitk.Resample(sitk.ReadImage(path) != 0, result.gland, interpolator=sitk.sitkNearestNeighbor)
    np.testing.assert_array_equal(sitk.GetArrayFromImage(found), sitk.GetArrayFromImage(expected[name]))


def real(folder):
    return result_of(sitk.ReadImage(DATA / "radboud/labels/radboud34.nii.gz"), DATA / "dicom/radboud34")


def reordered(folder):
    """The scan was turned after it was read, as a viewer may do."""
    result = series_result(folder, "RPI")
    return result_of(ZONES, replace(result.scan, image=sitk.DICOMOrient(result.scan.image, "SRA")))


SOURCES = {
    "oblique": series_result,
    "reordered": reordered,
    "sagittal": lambda folder: series_result(folder, "PIR"),
    "anonymised": lambda folder: series_result(folder, **dict.fromkeys(TYPE_2)),
    "enhanced": lambda folder: result_of(ZONES, write_enhanced([scan_of(ZONES)], folder / "enhanced.dcm")),
    "real": real,
}


@pytest.fixture(scope="module", params=[pytest.param(n, marks=[needs_real_scans] * (n == "real")) for n in SOURCES])
def exported(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dicom")
    result = SOURCES[request.param](folder)
    export(result, folder)
    return result, folder


def test_dciodvfy_finds_no_error(exported):
    for name, kind in (("seg.dcm", "Segmentation"), ("rt.dcm", "RTStructureSet")):
        remarks = run("dciodvfy", exported[1] / name).splitlines()
        assert kind in remarks
        assert [line for line in remarks if line.startswith("Error")] == []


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
    series = read_scan(result.scan.dicom_files).image
    sitk.WriteImage(series, tmp_path / "scan.mha")
    shutil.copy(folder / "rt.dcm", tmp_path)
    run("plastimatch", "convert", "--input", tmp_path / "rt.dcm", "--fixed", tmp_path / "scan.mha",
        "--output-prefix", tmp_path / "read")  # fmt: skip
    for name in CODES:
        assert_holds(result, name, tmp_path / "read" / f"{name}.mha")


def test_every_frame_and_contour_refers_to_the_slice_it_lies_on(exported):
    result, folder = exported
    seg, rt = pydicom.dcmread(folder / "seg.dcm"), pydicom.dcmread(folder / "rt.dcm")
    sources = {source.SOPInstanceUID: source for source in map(pydicom.dcmread, result.scan.dicom_files)}
    first = next(iter(sources.values()))
    normal = np.reshape(read_scan(result.scan.dicom_files).image.GetDirection(), (3, 3))[:, 2]
    placed = [
        (frame.DerivationImageSequence[0].SourceImageSequence[0], frame.PlanePositionSequence[0].ImagePositionPatient)
        for frame in seg.PerFrameFunctionalGroupsSequence
    ] + [(c.ContourImageSequence[0], c.ContourData) for roi in rt.ROIContourSequence for c in roi.ContourSequence]
    assert len(placed) > 40
    for reference, points in placed:
        source = sources[reference.ReferencedSOPInstanceUID]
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


@pytest.mark.filterwarnings("ignore:Invalid value")
def test_invalid_values_left_by_an_anonymiser_become_empty(tmp_path):
    result = series_result(tmp_path, PatientSex="U", PatientBirthDate="00000000", StudyTime="ANON")
    for dataset in export(result, tmp_path):
        assert (dataset.PatientSex, dataset.PatientBirthDate, dataset.StudyTime) == ("", "", "")


def test_doubt_and_correction_are_stated_and_zones_are_optional(tmp_path):
    result = replace(
        series_result(tmp_path), zones=None, corrected=True, quality=Quality(0.6, True, (Flag("uncertain", "Weak."),))
    )
    seg, rt = export(result, tmp_path)
    assert [segment.SegmentAlgorithmType for segment in seg.SegmentSequence] == ["SEMIAUTOMATIC"]
    assert [roi.ROIGenerationAlgorithm for roi in rt.StructureSetROISequence] == ["SEMIAUTOMATIC"]
    assert "doubtful" in seg.SeriesDescription and "doubtful" in rt.SeriesDescription


def test_a_scan_that_exports_cannot_refer_to_is_refused_before_the_work(tmp_path):
    scan = series_result(tmp_path).scan
    moved = sitk.Image(scan.image)
    moved.SetOrigin(np.add(moved.GetOrigin(), (0, 0, 3)))
    two_echoes = write_enhanced([scan_of(ZONES), scan_of(ZONES) / 2], tmp_path / "echoes.dcm", (100, 200))
    for cause, bad in (
        ("as a DICOM series", read_scan(scan.image)),
        ("not exactly those", replace(scan, image=moved)),
        ("not exactly those", replace(scan, image=scan.image[2:])),
        ("no frame of reference", series_result(tmp_path / "bare", FrameOfReferenceUID=None).scan),
    ):
        for kind in ("dicom_seg", "rtstruct"):
            with pytest.raises(InputError, match=cause):
                Outputs(**{kind: tmp_path / "out.dcm"}).check(bad)


def test_an_export_may_replace_an_export_but_never_a_scan(tmp_path):
    result = series_result(tmp_path)
    assert export(result, tmp_path)[0].SOPInstanceUID != export(result, tmp_path)[0].SOPInstanceUID
    with pytest.raises(InputError, match="one of the inputs"):
        Outputs(dicom_seg=result.scan.dicom_files[3]).write(result)
    with pytest.raises(InputError, match="would replace a DICOM scan"):
        Outputs(rtstruct=write_series(scan_of(ZONES), tmp_path / "other")[0]).write(result)

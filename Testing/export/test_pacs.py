"""The structured report and the report's pages, read by other people's programs and sent through a real PACS."""

import json
import shutil
from dataclasses import replace
from datetime import datetime

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

from ProstateSegmentationLib import with_adc
from ProstateSegmentationLib.errors import Flag, InputError
from ProstateSegmentationLib.export.dicom import rtstruct
from ProstateSegmentationLib.export.dicom.superseding import name_superseded
from ProstateSegmentationLib.export.outputs import Outputs
from ProstateSegmentationLib.export.report import Report
from ProstateSegmentationLib.imaging.geometry import image_like
from ProstateSegmentationLib.io.reading import read_scan
from ProstateSegmentationLib.measurement.sectors import SECTORS
from ProstateSegmentationLib.quality.quality import Quality
from ProstateSegmentationLib.result.approval import approve
from Testing.dicom_results import CODES, ZONES, flat_adc, series_result, with_regions
from Testing.dicom_series import rewrite, write_series
from Testing.dicom_tools import assert_valid, run, running_orthanc
from Testing.real_scans import DATA, needs_real_scans
from Testing.shapes import region_of, result_of, scan_of

FILES = {"dicom_seg": "seg.dcm", "rtstruct": "rt.dcm", "dicom_sr": "sr.dcm", "dicom_report": "pages"}
KINDS = {"SEG": "Segmentation", "RTSTRUCT": "RTStructureSet", "SR": "ComprehensiveSR", "OT": "SCImage"}


def every_object(folder, **options):
    return Outputs(**{kind: folder / name for kind, name in FILES.items()}, **options)


def read_by_dcmqi(path):
    """The groups by name, each with its ``figures`` and ``comments`` added."""
    run("tid1500reader", "--inputDICOM", path, "--outputMetadata", path.with_suffix(".json"))
    groups = json.loads(path.with_suffix(".json").read_text("utf-8"))["Measurements"]
    for group in groups:
        group["figures"] = {
            (one["quantity"]["CodeMeaning"], one["units"]["CodeValue"]): float(one["value"])
            for one in group["measurementItems"]
        }
        values = [one["conceptValue"] for one in group.get("qualitativeEvaluations", [])]
        group["comments"] = [value for value in values if isinstance(value, str)]
        group["categories"] = [value["CodeValue"] for value in values if isinstance(value, dict)]
    return {group["TrackingIdentifier"]: group for group in groups}


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return series_result(tmp_path_factory.mktemp("plain"), PatientName="Müller^Jörg", SpecificCharacterSet="ISO_IR 100")


@pytest.fixture(scope="module")
def delivered(plain, tmp_path_factory):
    """With an ADC of 700 in the first lesion, and of 1,400 elsewhere."""
    folder, result = tmp_path_factory.mktemp("delivered"), with_regions(plain)
    result = approve(with_adc(result, flat_adc(result, 1400, 700)), "Dr Zoë Müller")
    return every_object(folder, psa=6.5).write(result), folder


@pytest.fixture(scope="module")
def pacs(tmp_path_factory):
    with running_orthanc(tmp_path_factory.mktemp("orthanc")) as server:
        yield server


def test_dcmqi_reads_every_figure_and_the_segment_that_it_is_of(delivered):
    findings, folder = delivered
    groups, seg = read_by_dcmqi(folder / "sr.dcm"), pydicom.dcmread(folder / "seg.dcm")
    assert {name: group["Finding"]["CodeValue"] for name, group in groups.items()} == CODES
    voxel_ml = np.prod(findings.result.gland.GetSpacing()) / 1000
    numbers = [
        one.SegmentIdentificationSequence[0].ReferencedSegmentNumber for one in seg.PerFrameFunctionalGroupsSequence
    ]
    for segment, group in zip(seg.SegmentSequence, groups.values(), strict=True):
        assert group["segmentationSOPInstanceUID"] == seg.SOPInstanceUID
        assert (group["ReferencedSegment"], group["TrackingUniqueIdentifier"]) == (
            segment.SegmentNumber,
            segment.TrackingUID,
        )
        voxels = seg.pixel_array[np.equal(numbers, segment.SegmentNumber)].sum()
        assert group["figures"]["Volume", "mL"] == pytest.approx(voxels * voxel_ml, rel=1e-4)

    gland, sizes = groups["Prostate"]["figures"], findings.sizes
    assert [gland[name, "mm"] for name in ("Width", "Height", "Length")] == pytest.approx(
        [sizes.width_mm, sizes.height_mm, sizes.length_mm], rel=1e-4
    )
    density = gland["Prostate Specific Antigen Density", "ng/mL/mL"]
    assert density == pytest.approx(6.5 / gland["Volume", "mL"], rel=1e-3)
    lesion = groups["Lesion 1"]
    assert lesion["figures"]["Apparent Diffusion Coefficient", "um2/s"] == 700
    assert lesion["figures"]["Long axis", "mm"] == pytest.approx(14, abs=1)
    assert (lesion["categories"], groups["Lesion 2"]["categories"]) == (["RID50299"], [])
    largest = findings.lesions[0].sectors[0][0]
    assert (lesion["FindingSite"]["CodeValue"], largest.side) == (largest.code, "left")


def items_named(dataset, meaning):
    """Every content item of an SR with that concept name, at any depth."""
    sequences = (element.value for element in dataset.iterall() if element.keyword == "ContentSequence")
    return [one for items in sequences for one in items if one.ConceptNameCodeSequence[0].CodeMeaning == meaning]


def test_the_reader_verifies_the_report_and_is_the_only_observer_of_a_category(delivered):
    findings, folder = delivered
    report = pydicom.dcmread(folder / "sr.dcm")
    (verifier,) = report.VerifyingObserverSequence
    assert (report.VerificationFlag, verifier.VerifyingObserverName) == ("VERIFIED", "Dr Zoë Müller")
    assert pydicom.valuerep.DT(verifier.VerificationDateTime) == datetime.fromisoformat(findings.result.approved_at)
    (category,) = items_named(report, "PI-RADS Lesion Assessment Category")
    kind, name = category.ContentSequence
    assert (kind.ConceptCodeSequence[0].CodeMeaning, name.PersonName) == ("Person", "Dr Zoë Müller")
    assert not items_named(report, "Laterality")


@pytest.mark.parametrize(("reader", "name"), [(None, "Unnamed reader"), ("Dr Who", "Dr Who")])
def test_a_category_is_a_persons_before_any_approval_too(plain, tmp_path, reader, name):
    Outputs(dicom_sr=tmp_path / "sr.dcm").write(replace(with_regions(plain), named_reader=reader))
    report = pydicom.dcmread(tmp_path / "sr.dcm")
    assert (report.VerificationFlag, report.PreliminaryFlag) == ("UNVERIFIED", "PRELIMINARY")
    assert {str(one.PersonName) for one in items_named(report, "Person Observer Name")} == {name}


@pytest.mark.parametrize("reader", ["a=b=c=d", "^a^b^c^d^e^f"])
def test_any_readers_name_and_comment_give_valid_objects(plain, tmp_path, reader):
    lesion = replace(with_regions(plain).regions[0], comment="a\tb\0c\x1b\ud800 \\ d\r\ne")
    result = approve(replace(plain, regions=(lesion,)), reader)
    every_object(tmp_path, case="\0\ud800", reports=[tmp_path / f"r.{kind}" for kind in ("pdf", "txt", "json")]).write(
        result
    )
    for name, kind in (("seg", "SEG"), ("rt", "RTSTRUCT"), ("sr", "SR")):
        assert_valid(tmp_path / f"{name}.dcm", KINDS[kind])


def test_each_diameter_has_its_ends_on_images_of_the_library(delivered):
    findings, folder = delivered
    report = pydicom.dcmread(folder / "sr.dcm")
    images = {one.SOPInstanceUID: one for one in map(pydicom.dcmread, findings.result.scan.dicom_files)}
    (library,) = items_named(report, "Image Library Group")
    assert {one.ReferencedSOPSequence[0].ReferencedSOPInstanceUID for one in library.ContentSequence[1:]} == {*images}

    def ends_lps(number):
        for graphic in number.ContentSequence:
            image = images[graphic.ContentSequence[0].ReferencedSOPSequence[0].ReferencedSOPInstanceUID]
            steps = np.reshape(image.ImageOrientationPatient, (2, 3)) * np.c_[image.PixelSpacing[::-1]]
            yield from image.ImagePositionPatient + (np.reshape(graphic.GraphicData, (-1, 2)) - 0.5) @ steps

    for number, lesion in zip(items_named(report, "Long axis")[1:], findings.lesions, strict=True):
        assert [graphic.GraphicType for graphic in number.ContentSequence] == ["POLYLINE"]
        np.testing.assert_allclose([*ends_lps(number)], lesion.axial.ends, atol=0.01)
    for number, label in zip(items_named(report, "Volume")[1:3], (1, 2), strict=True):
        (point,) = ends_lps(number)
        zones = findings.result.zones
        assert zones[zones.TransformPhysicalPointToIndex(point.tolist())] == label
    assert all(items_named(group, "Source of Measurement") for group in items_named(report, "Measurement Group"))
    for name, ends in findings.sizes.lines.items():
        (number,) = items_named(report, name.capitalize())
        assert np.linalg.norm(np.subtract([*ends_lps(number)], ends), axis=1).max() < 1.6


def test_a_lesion_on_one_slice_has_no_volume_and_its_diameter_keeps_its_column(plain, tmp_path):
    lesion = with_regions(plain).regions[0]
    voxels = sitk.GetArrayFromImage(lesion.mask)
    voxels[np.arange(len(voxels)) != voxels.sum(axis=(1, 2)).argmax()] = 0
    result = replace(plain, regions=(replace(lesion, mask=image_like(voxels, lesion.mask)),))
    findings = every_object(tmp_path).write(result)
    assert_valid(tmp_path / "sr.dcm", "ComprehensiveSR")
    assert not items_named(pydicom.dcmread(tmp_path / "sr.dcm"), "Volume")[-1].MeasuredValueSequence
    assert "ROIVolume" not in pydicom.dcmread(tmp_path / "rt.dcm").StructureSetROISequence[-1]
    assert "one slice only" in Report(findings).text()
    run("tid1500reader", "--inputDICOM", tmp_path / "sr.dcm", "--outputMetadata", tmp_path / "sr.json")
    volume, diameter = json.loads((tmp_path / "sr.json").read_bytes())["Measurements"][-1]["measurementItems"]
    assert (volume["value"], diameter["quantity"]["CodeMeaning"]) == ("", "Long axis")


def test_later_objects_name_the_earlier_ones_of_their_own_kind(delivered, plain, tmp_path):
    def read(folder):
        return [pydicom.dcmread(path) for path in (*every_object(folder).paths(), *every_object(folder).pages())]

    every_object(tmp_path).write(plain)
    earlier, later = read(tmp_path), read(delivered[1])[:4]
    for dataset in later:
        name_superseded(dataset, earlier)
        dataset.save_as(tmp_path / "later.dcm")
        assert_valid(tmp_path / "later.dcm", KINDS[dataset.Modality])
    seg, rt, report, page = later
    assert [one.RelatedSeriesSequence[0].SeriesInstanceUID for one in (seg, page)] == [
        earlier[0].SeriesInstanceUID, earlier[3].SeriesInstanceUID
    ]  # fmt: skip
    assert rt.PredecessorStructureSetSequence[0].ReferencedSOPInstanceUID == earlier[1].SOPInstanceUID
    (series,) = report.PredecessorDocumentsSequence[0].ReferencedSeriesSequence
    assert series.ReferencedSOPSequence[0].ReferencedSOPInstanceUID == earlier[2].SOPInstanceUID


@pytest.mark.parametrize(
    ("options", "removed", "burned"),
    [({}, "YES", "NO"), ({"case": "Doe"}, "NO", "YES"), ({"show_patient": True}, "YES", "YES")],
)
def test_the_pages_tags_on_de_identification_are_true(tmp_path, options, removed, burned):
    files = write_series(
        scan_of(ZONES), tmp_path / "series", PatientIdentityRemoved="YES", DeidentificationMethod="CTP"
    )
    # As a public archive writes it, with the wrong value representation.
    rewrite(files, lambda dataset: dataset.add_new("LongitudinalTemporalInformationModified", "SH", "MODIFIED"))
    result = result_of(ZONES, tmp_path / "series")
    Outputs(dicom_report=tmp_path / "pages", **options).write(result)
    page = pydicom.dcmread(tmp_path / "pages/page-01.dcm")
    assert page["LongitudinalTemporalInformationModified"].VR == "CS"
    assert (page.PatientIdentityRemoved, page.BurnedInAnnotation) == (removed, burned)
    assert ("DeidentificationMethod" in page, page.LongitudinalTemporalInformationModified) == (
        removed == "YES",
        "MODIFIED",
    )


def test_each_figure_stands_in_the_same_column_for_every_structure(delivered):
    first, *others = ([*group["figures"]] for group in read_by_dcmqi(delivered[1] / "sr.dcm").values())
    assert {len(columns) for columns in others} == {1, 3}
    assert all(columns == first[: len(columns)] for columns in others)


@pytest.mark.skipif(pydicom.__version__ < "3", reason="older pydicom lacks the prostate's concepts")
def test_the_codes_are_those_of_the_standard():
    from pydicom.sr.codedict import codes

    from ProstateSegmentationLib.export.dicom import sr

    def listed(*groups):
        return {
            (code.value, code.scheme_designator): code.meaning
            for group in groups
            for code in getattr(codes, f"cid{group}").concepts.values()
        }

    assert {(one.code, "SCT"): one.meaning for one in SECTORS}.items() <= listed(6304).items()
    assert {code[:2]: code.meaning for code in sr._CATEGORIES.values()}.items() <= listed(6328).items()
    used = (sr._VOLUME, sr._ELLIPSOID, sr._WIDTH, sr._HEIGHT, sr._LENGTH, sr._LONG_AXIS, sr._ADC, sr._MEAN, sr._MINIMUM,
            sr._BELOW, sr._ABOVE, sr._PROCEDURE)  # fmt: skip
    assert {code[:2]: code.meaning for code in used}.items() <= listed(100, 225, 244, 7464, 7469).items()
    assert {sr._PSA[:2], sr._PSA_DENSITY[:2]} <= listed(6352).keys()


def test_a_report_without_a_seg_refers_to_none_and_gives_the_range_and_the_doubts(plain, tmp_path):
    limits = (plain.volume_ml - 3, plain.volume_ml + 5)
    quality = Quality(0.6, True, (Flag("uncertain", "The edge is weak."),), volume_range_ml=limits)
    Outputs(dicom_sr=tmp_path / "sr.dcm").write(replace(plain, quality=quality))
    assert [path.name for path in tmp_path.iterdir()] == ["sr.dcm"]
    assert_valid(tmp_path / "sr.dcm", "ComprehensiveSR")
    assert pydicom.uid.SegmentationStorage.encode() not in (tmp_path / "sr.dcm").read_bytes()
    dump = run("dsrdump", "+Pl", tmp_path / "sr.dcm")
    for words in ("PRELIMINARY", "(research, automatic, doubtful)", 'lower measurement uncertainty")="3.0"',
                  'upper measurement uncertainty")="5.0"'):  # fmt: skip
        assert words in dump
    verdict, doubt, *_ = read_by_dcmqi(tmp_path / "sr.dcm")["Prostate"]["comments"]
    assert verdict.startswith("DOUBTFUL") and doubt == "The edge is weak."


def test_a_gland_that_is_cut_off_has_a_least_volume_and_no_psa_density(plain, tmp_path):
    result = approve(replace(plain, quality=Quality(0.9, True, (Flag("cut_off", "The scan ends in the gland."),))))
    Outputs(dicom_sr=tmp_path / "sr.dcm", psa=6.5).write(result)
    for group in read_by_dcmqi(tmp_path / "sr.dcm").values():
        assert group["measurementItems"][0]["derivationModifier"]["CodeMeaning"] == "Minimum"
        assert not any("Density" in name for name, _ in group["figures"])


def test_a_lesion_outside_the_gland_in_another_script_has_no_site(plain, tmp_path):
    rectum = with_regions(plain).regions[-1].mask & (plain.gland == 0)
    lesion = region_of("Lesion", rectum)
    lesion = replace(lesion, structure=lesion.structure._replace(name="Очаг 左"))
    Outputs(dicom_sr=tmp_path / "sr.dcm").write(replace(plain, regions=(lesion,)))
    group = read_by_dcmqi(tmp_path / "sr.dcm")["Очаг 左"]
    assert "FindingSite" not in group
    assert {"Zone: outside the gland", "Mean ADC: none. No ADC map was found."} <= set(group["comments"])


def test_the_pages_are_one_series_of_the_reports_own_pixels(delivered):
    findings, folder = delivered
    paths, pictures = every_object(folder).pages(), Report(findings).pages()
    pages = list(map(pydicom.dcmread, paths))
    assert [page.InstanceNumber for page in pages] == list(range(1, len(pictures) + 1))
    assert len({page.SeriesInstanceUID for page in pages}) == 1 < len({page.SOPInstanceUID for page in pages})
    for path, picture in zip(paths, pictures, strict=True):
        np.testing.assert_array_equal(sitk.GetArrayFromImage(sitk.ReadImage(path))[0], picture)
    assert (pages[0].PatientName, pages[0].BurnedInAnnotation) == ("Müller^Jörg", "NO")


def test_a_shorter_report_leaves_no_stale_page_and_every_other_file(delivered, plain, tmp_path):
    outputs = Outputs(dicom_report=shutil.copytree(delivered[1] / "pages", tmp_path / "pages"), case="Case 7")
    earlier = outputs.pages()
    others = {
        "notes.txt": b"mine",
        "page-77.dcm": plain.scan.dicom_files[0].read_bytes(),
        "kept.dcm": earlier[0].read_bytes(),
    }
    for name, content in others.items():
        (tmp_path / "pages" / name).write_bytes(content)
    outputs.write(plain)
    assert 0 < len(outputs.pages()) < len(earlier)
    assert {path.name: path.read_bytes() for path in {*(tmp_path / "pages").iterdir()} - {*outputs.pages()}} == others
    assert {(page.SeriesDescription, page.BurnedInAnnotation) for page in map(pydicom.dcmread, outputs.pages())} == {
        ("Prostate report (research, automatic)", "YES")
    }


@pytest.mark.parametrize("name", ["page-01.dcm", "page-02.dcm"])
def test_another_file_with_a_pages_name_is_never_replaced(name, plain, tmp_path):
    with pytest.raises(InputError, match="named as a page"):
        Outputs(dicom_report=tmp_path, dicom_seg=tmp_path / name).check(plain.scan)
    (tmp_path / name).write_bytes(b"mine")
    with pytest.raises(InputError, match="no page of a report"):
        Outputs(dicom_report=tmp_path, gland=tmp_path / "gland.nrrd").write(plain)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {name: b"mine"}


def test_a_failed_export_keeps_the_earlier_pages_and_makes_no_folder(delivered, plain, tmp_path, monkeypatch):
    def full_disk(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(rtstruct, "write_rtstruct", full_disk)
    earlier = shutil.copytree(delivered[1] / "pages", tmp_path / "earlier")
    before = {path: path.read_bytes() for path in earlier.iterdir()}
    for folder in (earlier, tmp_path / "new"):
        with pytest.raises(InputError, match="free some space"):
            Outputs(dicom_report=folder, rtstruct=tmp_path / "rt.dcm").write(plain)
    assert list(tmp_path.iterdir()) == [earlier]
    assert {path: path.read_bytes() for path in earlier.iterdir()} == before


def assert_joins_the_study(pacs, scan, series, folder, scratch):
    """Store the scan's ``series`` and the objects in ``folder``, and fetch the whole study back."""
    outputs, study = every_object(folder), scan.dicom.series.study[1]
    sent = [*outputs.paths(), *outputs.pages()]
    pacs.store(series, *sent)
    assert pacs.series(study, scratch / "found")[-4:] == [
        (9001, "SEG", 1), (9002, "RTSTRUCT", 1), (9003, "SR", 1), (9004, "OT", len(sent) - 3)
    ]  # fmt: skip
    fetched = pacs.fetch(study, scratch / "fetched")
    for dataset in map(pydicom.dcmread, sent):
        back = pydicom.dcmread(fetched[dataset.SOPInstanceUID])
        assert_valid(fetched[dataset.SOPInstanceUID], KINDS[back.Modality])
        assert all(back.get(name) == dataset.get(name) for name in ("PatientName", "PixelData", "ContentSequence"))
        references = {element.value for element in back.iterall() if element.keyword == "ReferencedSOPInstanceUID"}
        assert references <= {*fetched, study}
        assert references or back.Modality == "OT"
    again = read_scan(scratch / "fetched")
    assert (again.dicom.series.uid, sitk.Hash(again.image)) == (scan.dicom.series.uid, sitk.Hash(scan.image))


def test_every_object_joins_the_study_in_a_pacs_and_comes_back_whole(delivered, pacs, tmp_path):
    findings, folder = delivered
    scan = findings.result.scan
    assert_joins_the_study(pacs, scan, scan.dicom_files[0].parent, folder, tmp_path)


@needs_real_scans
@pytest.mark.slow
def test_the_objects_of_a_real_series_join_its_study(pacs, tmp_path):
    result = result_of(sitk.ReadImage(DATA / "radboud/labels/radboud37.nii.gz"), DATA / "dicom/radboud37")
    every_object(tmp_path, psa=6.5).write(approve(with_regions(result)))
    assert_joins_the_study(pacs, result.scan, DATA / "dicom/radboud37", tmp_path, tmp_path)

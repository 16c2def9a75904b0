import json
from base64 import b64decode
from dataclasses import replace
from html.parser import HTMLParser
from io import BytesIO

import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image

from ProstateSegmentationLib import __version__
from ProstateSegmentationLib.errors import Flag
from ProstateSegmentationLib.export.findings import Findings
from ProstateSegmentationLib.export.outputs import Outputs
from ProstateSegmentationLib.export.report import Report, wording
from ProstateSegmentationLib.export.report.diagram import diagrams
from ProstateSegmentationLib.export.report.wording import provenance
from ProstateSegmentationLib.export.views import Slices
from ProstateSegmentationLib.measurement.lesions import with_lesions
from ProstateSegmentationLib.quality.quality import Quality
from ProstateSegmentationLib.result.approval import approve
from Testing.dicom_series import write_series
from Testing.shapes import ellipsoid, lopsided_zones, result_of, scan_of, usual_zones


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.source, self.tags, self.links, self.text = source, set(), [], ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def reports(result, folder, **options):
    Outputs(folder / "g.nrrd", reports=[folder / "r.json", folder / "r.html"], **options).write(result)
    return json.loads((folder / "r.json").read_text("utf-8")), Page((folder / "r.html").read_text("utf-8"))


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    folder, zones = tmp_path_factory.mktemp("MRN-4711"), lopsided_zones()
    write_series(scan_of(zones), folder, PatientName="Doe^John", PatientID="MRN-4711", SeriesDescription="t2 Doe^John")
    return result_of(zones, folder)


@pytest.fixture(scope="module")
def plain(result, tmp_path_factory):
    folder = tmp_path_factory.mktemp("MRN-4711-reports")
    return *reports(result, folder, psa=6.5), folder


def test_the_figures_are_those_of_the_written_mask(plain):
    facts, page, folder = plain
    mask = sitk.ReadImage(folder / "g.nrrd")
    volume = sitk.GetArrayFromImage(mask).sum() * np.prod(mask.GetSpacing()) / 1000
    assert (facts["volume_ml"], facts["psa_density"]) == pytest.approx((volume, 6.5 / volume))
    assert (facts["flags"], facts["doubtful"], facts["parameters"]["method"]) == ([], False, "auto")
    for words in (
        f"Gland volume{volume:.1f} mL",
        f"{6.5 / volume:.3f} ng/mL²",
        __version__,
        "built-in",
        "Method: auto",
    ):
        assert words in page.text
    assert "not a medical device" in page.text and "includes the central zone" in page.text
    assert "doubtful" not in page.text.rpartition("}")[2].lower()


def test_the_page_needs_no_other_file(plain):
    page = plain[1]
    assert len(page.links) == 3 + 3 + 12 and not page.tags & {"script", "link"} and "url(" not in page.source
    for link in page.links:
        assert Image.open(BytesIO(b64decode(link.removeprefix("data:image/jpeg;base64,")))).width >= 360


def test_reports_name_no_patient_and_are_the_same_every_time(result, plain, tmp_path):
    facts, page, _ = plain
    for identifier in ("Doe^John", "MRN-4711", "19500101", "20200101", "1.2.826"):
        assert identifier not in json.dumps(facts) + page.text
    again = reports(replace(result, timings_s={"fusion": 1.0}), tmp_path, psa=6.5)
    assert (again[0], again[1].source) == (facts, page.source)


def test_doubt_comes_first_and_users_text_stays_text(result, tmp_path):
    quality = Quality(0.61, True, (Flag("cut_off", "Ends <i>early</i>."),), (9, 4))
    marked = replace(
        result, zones=None, quality=quality, library=result.library | {"name": "<u>"}, contributions={"<s>": 1}
    )
    facts, page = reports(marked, tmp_path, case="<b>=1+1 Ж</title>")
    assert facts["flags"] == [{"code": "cut_off", "message": "Ends <i>early</i>."}]
    assert (facts["case"], facts["psa_density"], facts["transition_ml"]) == ("<b>=1+1 Ж</title>", None, None)
    order = [
        facts["case"],
        "DOUBTFUL",
        "Ends <i>early</i>.",
        "Gland volume",
        "worth a lookAxial 10 of 24",
        "<u>",
    ]
    places = [page.text.index(words) for words in order]
    assert places == sorted(places)
    assert not page.tags & {"b", "i", "u", "s"} and "PSA" not in page.text


def words_of(result, **options):
    """The JSON, and the visible words of the text and of the web page."""
    report = Report(Findings(result, **options))
    return report.facts(), report.text(), wording.plain(Page(report.html()).text.rpartition("}")[2])


def test_an_automatic_outline_leads_with_ranges_and_is_not_called_good(result):
    ranged = replace(result, quality=Quality(0.9, False, volume_range_ml=(32.0, 40.0)))
    facts, *texts = words_of(ranged, psa=8)
    assert (facts["review"], facts["volume_range_ml"]) == ("automatic", (32, 40))
    assert facts["psa_density_range"] == (0.2, 0.25)
    for text in texts:
        assert text.index("not yet checked") < text.index("likely 32 to 40 mL") < text.index("likely 0.200 to 0.250")
        assert "Dice" not in text and "good" not in text.lower()
    report = Report(Findings(approve(ranged), psa=8))
    assert report.facts()["psa_density_range"] is None
    assert "approved by a user" in report.text() and "likely" not in report.text()


def test_a_gland_that_is_cut_off_has_a_lower_bound_and_no_density_even_once_approved():
    cut = result_of(lopsided_zones()[:, :, :12])
    facts, *texts = words_of(approve(replace(cut, corrected=True)), psa=8)
    assert facts["volume_is_lower_bound"] and facts["doubtful"] and facts["psa_density"] is None
    for text in texts:
        assert f"at least {cut.volume_ml:.1f} mL (a lower bound)" in text and "DOUBTFUL" in text
        assert "per mL" not in text


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A study with an ADC map and a sagittal T2, whose outline came from elsewhere and has a lesion."""
    folder, zones = tmp_path_factory.mktemp("study"), usual_zones()
    scan = scan_of(zones)
    write_series(scan, folder / "axial", SeriesNumber=3)
    sagittal = sitk.Resample(scan, sitk.DICOMOrient(ellipsoid(spacing=(3, 0.8, 0.8), degrees=(0, 0, 0)), "PIR"))
    sagittal.SetOrigin(np.add(sagittal.GetOrigin(), (0, 0, 9)))
    write_series(sagittal, folder / "sagittal", SeriesNumber=4)
    adc = {"SeriesDescription": "ADC of Doe", "ImageType": ["DERIVED", "PRIMARY", "DIFFUSION", "ADC"]}
    write_series((scan * 0 + 1100)[::2, ::2], folder / "adc", SeriesNumber=8, ScanningSequence="EP", **adc)
    result = replace(result_of(zones, folder), library=None, quality=Quality(None, False))
    lesion = ellipsoid((10, 6, 8), shift=(15, 7, 1.5))
    return with_lesions(replace(result, corrected=True), {"<i>Target": lesion}, [4])


def test_lesions_the_adc_series_and_movement_are_in_every_format(study):
    facts, text, page = words_of(study)
    (lesion,) = facts["lesions"]
    assert (lesion["name"], lesion["zone"], lesion["category"], lesion["adc_mean"]) == (
        "<i>Target",
        "peripheral",
        4,
        1100,
    )
    assert lesion["sectors"][0] | {"share": 1} == {"side": "left", "level": "mid", "region": "PZpl", "share": 1}
    assert [warning["code"] for warning in facts["warnings"]] == ["moved"] and not facts["doubtful"]
    for words in (text, page):
        for fact in ("<i>Target", "4, assigned by the reader", "left mid PZpl", "mm2/s, from series 8", "geometric"):
            assert fact in words
        assert "Sagittal T2: The patient moved" in words
    assert "Doe" not in json.dumps(facts) + text + page
    assert "of 24, the study's own T2" in page and "reformatted" in page


def test_without_an_adc_map_the_report_says_why_there_is_no_number(study):
    report = Report(Findings(replace(study, scan=replace(study.scan, dicom=None))))
    assert report.facts()["lesions"][0]["adc_mean"] is None and "Mean ADC: none. No ADC map" in report.text()


@pytest.mark.parametrize("order", ["LPS", "RAI", "SRA"])
def test_the_diagram_has_a_left_lesion_on_the_pictures_right_at_its_own_level(order):
    result = result_of(sitk.DICOMOrient(usual_zones(), order))
    findings = Findings(with_lesions(result, ellipsoid((10, 6, 6), shift=(13, 7, 10.5))))
    figures = diagrams(findings, Slices(findings.result), 200)
    assert [caption.split(",")[0] for caption, _ in figures] == ["Base", "Middle", "Apex"]
    base, *others = (np.argwhere(np.subtract(*np.asarray(p, int).T[:2]).T > 70) for _, p in figures)
    assert (base.mean(axis=0) > 115).all() and not any(map(len, others))


def test_pages_hold_every_picture_and_long_text_within_their_margins(study):
    pages = Report(Findings(study, case="W" * 300)).pages()
    assert {(page.mode, page.size) for page in pages} == {("RGB", (1240, 1754))} and len(pages) in (2, 3)
    inked = [(np.asarray(page) < 250).any(axis=2) for page in pages]
    assert not any(ink[:, -40:].any() or ink[-20:].any() for ink in inked)
    # Three planes, two views of the lesion and twelve slices are mostly dark.
    assert sum(ink.sum() for ink in inked) > 5 * 370**2 + 12 * 275**2


def test_the_network_and_the_atlases_share_the_vote():
    result = result_of(usual_zones())
    result = replace(result, library=result.library | {"network_share": 0.5})
    assert dict(provenance(result).rows)["Shares of the vote"] == "network (50%), template-1 (30%), template-2 (20%)"

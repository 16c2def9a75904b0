import json
import re
from base64 import b64decode
from dataclasses import replace
from html.parser import HTMLParser
from io import BytesIO

import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image

from ProstateSegmentationLib import __version__, with_adc_shift, with_psa
from ProstateSegmentationLib.errors import Flag
from ProstateSegmentationLib.export.findings import Findings
from ProstateSegmentationLib.export.outputs import Outputs
from ProstateSegmentationLib.export.report import Report, wording
from ProstateSegmentationLib.export.report.diagram import diagrams
from ProstateSegmentationLib.export.views import Slices
from ProstateSegmentationLib.quality.quality import Quality
from ProstateSegmentationLib.result.approval import approve, with_approval
from ProstateSegmentationLib.result.editing import reconcile
from ProstateSegmentationLib.result.lesions import with_lesions
from ProstateSegmentationLib.structures import RESEARCH_NOTICE
from Testing.dicom_series import write_series
from Testing.dicom_tools import run
from Testing.shapes import ellipsoid, lopsided_zones, result_of, scan_of, usual_zones, with_likelihood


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
    ):
        assert words in page.text
    assert not any(words in page.text for words in ("λ", "Method", "template-1", "fingerprint"))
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
    marked = with_likelihood(replace(result, zones=None, quality=quality, named_reader='"</style><u>'), None)
    facts, page = reports(marked, tmp_path, case="<b>=1+1 Ж</title>")
    assert facts["flags"] == [{"code": "cut_off", "message": "Ends <i>early</i>."}]
    assert (facts["case"], facts["psa_density"], facts["transition_ml"]) == ("<b>=1+1 Ж</title>", None, None)
    order = [
        facts["case"],
        "DOUBTFUL",
        "Ends <i>early</i>.",
        "Gland volume",
        "worth a lookAxial, series 1, image 10",
    ]
    places = [page.text.index(words) for words in order]
    assert places == sorted(places)
    assert not page.tags & {"i", "u"} and "<b>=" not in page.source and "PSA" not in page.text


def words_of(result, psa=None, **options):
    """The JSON, and the visible words of the text and of the web page."""
    report = Report(Findings(with_psa(result, psa) if psa else result, **options))
    return report.facts(), report.text(), wording.plain(Page(report.html()).text.rpartition("}")[2])


def test_an_automatic_outline_leads_with_ranges_and_is_not_called_good(result):
    ranged = replace(result, quality=Quality(0.9, False, volume_range_ml=(32.0, 40.0)))
    facts, *texts = words_of(ranged, psa=8)
    assert (facts["review"], facts["volume_range_ml"]) == ("automatic", (32, 40))
    assert facts["psa_density_range"] == (0.2, 0.25)
    for text in texts:
        assert text.index("not yet checked") < text.index("likely 32 to 40 mL") < text.index("likely 0.200 to 0.250")
        assert "Dice" not in text and "good" not in text.lower()
    report = Report(Findings(approve(with_psa(ranged, 8))))
    assert report.facts()["psa_density_range"] is None
    assert "approved by a user" in report.text() and "likely" not in report.text()


def test_a_gland_that_is_cut_off_has_a_lower_bound_and_no_density_even_once_approved():
    cut = result_of(lopsided_zones()[:, :, :12])
    facts, *texts = words_of(approve(with_psa(replace(cut, corrected=True), 8)))
    assert facts["volume_is_lower_bound"] and facts["doubtful"] and facts["psa_density"] is None
    for text in texts:
        assert f"at least {cut.volume_ml:.1f} mL (a lower bound)" in text and "DOUBTFUL" in text
        assert "per mL" not in text and "PI-RADS v2.1 sectors" not in text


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
    return with_adc_shift(with_lesions(replace(result, corrected=True), {"<i>Target": lesion}, [4]), (2, 0, 0))


def test_lesions_and_the_alignment_of_other_series_are_in_every_format(study):
    facts, text, page = words_of(study)
    (lesion,) = facts["lesions"]
    assert (lesion["name"], lesion["zone"], lesion["category"], lesion["adc_mean"]) == (
        "<i>Target",
        "peripheral",
        4,
        1100,
    )
    assert lesion["sectors"][0] | {"share": 1} == {"side": "left", "level": "mid", "region": "PZpl", "share": 1}
    assert facts["adc"]["shift_mm"] == [2, 0, 0]
    assert facts["series_shifts_mm"]["sagittal"] == pytest.approx((0, 0, -9), abs=1)
    for words in (text, page):
        for fact in ("<i>Target", "4, assigned by the reader", "left mid PZpl", "mm2/s, from series 8"):
            assert fact in words
        assert "on ADC (series 8, image 13), as outlined on T2" in words and "by moving it 2.0 mm" in words
    assert "Doe" not in json.dumps(facts) + text + page
    for caption in ("Sagittal, series 4, image", "Coronal, reformatted", "sagittal T2 was aligned", "ADC, as acquired"):
        assert caption in page


def test_without_an_adc_map_the_report_says_why_there_is_no_number(study):
    report = Report(Findings(replace(study, adc=None, scan=replace(study.scan, dicom=None))))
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
    assert {(page.mode, page.size) for page in pages} == {("RGB", (1240, 1754))} and len(pages) in (3, 4)
    inked = [(np.asarray(page) < 250).any(axis=2) for page in pages]
    assert not any(ink[:, -40:].any() or ink[-20:].any() for ink in inked)
    # Three planes, two views of the lesion and twelve slices are mostly dark.
    assert sum(ink.sum() for ink in inked) > 5 * 370**2 + 12 * 275**2


@pytest.fixture(scope="module")
def signed(result):
    """With a small lesion of category 3, a large one of 4, and a larger one of 3."""
    shapes = {"A": ((7, 7, 7), (-10, 5, 1.5)), "B": ((10, 9, 9), (12, 5, 1.5)), "C": ((14, 9, 9), (0, -8, 1.5))}
    marked = with_lesions(
        result, {name: ellipsoid(size, shift=shift) for name, (size, shift) in shapes.items()}, [3, 4, 3]
    )
    first, second, third = marked.regions
    marked = replace(marked, regions=(first, replace(second, comment="Bulges (=1+1).\n Жилы <b>"), third))
    return with_approval(reconcile(with_psa(marked, 6.5)), "Dr Zoë Müller", "2026-03-04T05:06:07+01:00")


def pdf_pages(report, folder):
    """The text of each page, as Poppler reads it. It must find no fault in the file."""
    (folder / "r.pdf").write_bytes(report.pdf())
    assert run("pdftotext", "-layout", "-enc", "UTF-8", folder / "r.pdf", folder / "r.txt") == ""
    return [" ".join(page.split()) for page in (folder / "r.txt").read_text("utf-8").split("\f")[:-1]]


def test_the_findings_come_first_under_the_readers_name_in_every_format(signed, tmp_path):
    facts, text, page = words_of(signed)
    assert (facts["index_lesion"], [lesion["name"] for lesion in facts["lesions"]]) == ("B", ["A", "B", "C"])
    assert (facts["reader"], facts["approved_at"]) == ("Dr Zoë Müller", "2026-03-04T05:06:07+01:00")
    assert (facts["prior"], facts["level_set"], facts["patient"]) == (None, None, None)
    first, *others = pdf_pages(Report(Findings(signed)), tmp_path)
    signature = "approved by Dr Zoë Müller on 2026-03-04 at 05:06 UTC+01:00"
    comment, figures = ["Bulges (=1+1).", "Жилы <b>"], ["Gland volume", "PSA density"]
    for words, order in (
        (text, [signature, "Index lesion: B", *comment, "\nC\n", "\nA\n", *figures]),
        (page, [signature, "Index lesionB: PI-RADS 4", *comment, "C: PI-RADS 3", "A: PI-RADS 3", *figures]),
        (
            first,
            [signature, "B: PI-RADS 4", *comment, "C: PI-RADS 3", "A: PI-RADS 3", *figures, "Signature", "T2, axial"],
        ),
    ):
        places = [words.index(part) for part in order]
        assert places == sorted(places)
    assert others and all("Dr Zoë Müller" in one and "not a medical device" in one for one in others)


def test_a_lesion_that_the_reader_calls_the_index_lesion_is_that(signed):
    named = replace(signed.regions[0], structure=signed.regions[0].structure._replace(name="Index lesion"))
    findings = Findings(replace(signed, regions=(*signed.regions[1:], named)))
    assert [lesion.name for lesion in findings.ranked_lesions] == ["Index lesion", "B", "C"]


def test_the_dictation_has_one_line_of_notice(signed):
    *findings, notice = filter(None, Report(Findings(signed)).text().splitlines())
    assert notice == RESEARCH_NOTICE
    assert all(":" in line or line in ("Prostate MR", "A", "C") for line in findings)
    assert not any(line.startswith("Note") for line in findings)


def test_a_named_reader_has_not_signed(signed, tmp_path):
    report = Report(Findings(replace(signed, approval=None, named_reader="Dr Who")))
    assert (report.facts()["reader"], report.facts()["approved_at"]) == ("Dr Who", None)
    first = pdf_pages(report, tmp_path)[0]
    assert "not yet checked; marked by Dr Who" in first and "Signature" not in first


def test_the_patient_is_named_on_request_and_then_on_every_page(signed, tmp_path):
    line = "Patient: Doe, John; ID: MRN-4711; Study date: 2020-01-01"
    assert not any(
        word in page for page in pdf_pages(Report(Findings(signed)), tmp_path) for word in ("Doe", "4711", "2020")
    )
    facts, *texts = words_of(signed, show_patient=True)
    assert facts["patient"] == {"name": "Doe, John", "id": "MRN-4711", "study_date": "2020-01-01"}
    assert all(line in words for words in (*texts, *pdf_pages(Report(Findings(signed, show_patient=True)), tmp_path)))


def test_the_pdf_shows_what_the_dicom_pages_do_and_is_the_same_every_time(signed, tmp_path):
    report = Report(Findings(signed))
    assert len(pdf_pages(report, tmp_path)) == len(report.pages())
    assert report.pdf() == Report(Findings(signed)).pdf()
    run("pdftoppm", "-r", "150", "-l", "1", "-singlefile", tmp_path / "r.pdf", tmp_path / "page")
    with Image.open(tmp_path / "page.ppm") as drawn:
        one, other = (
            np.asarray(page.resize((31, 44), Image.Resampling.BOX), int) for page in (drawn, report.pages()[0])
        )
    assert np.abs(one - other).mean() < 5


def test_a_long_comment_runs_on_over_pages_and_loses_no_word(signed, tmp_path):
    words = [f"w{number}" for number in range(1500)]
    wordy = replace(signed, regions=(replace(signed.regions[0], comment=" ".join(words)),))
    pages = pdf_pages(Report(Findings(wordy)), tmp_path)
    assert re.findall(r"\bw\d+", " ".join(pages)) == words and "w0" in pages[0]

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
from ProstateSegmentationLib.results.export import Outputs
from ProstateSegmentationLib.results.result import Quality
from Testing.dicom_series import write_series
from Testing.shapes import lopsided_zones, result_of, scan_of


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

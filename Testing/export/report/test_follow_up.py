"""What changed since the prior scan, in the reports and the SR."""

from dataclasses import replace

import pydicom
import pytest

from ProstateSegmentationLib import Outputs, approve, with_precise, with_prior, with_psa
from ProstateSegmentationLib.export.findings import Findings
from ProstateSegmentationLib.export.report import Report
from ProstateSegmentationLib.export.report.figures import illustrated
from Testing.dicom_series import write_series
from Testing.dicom_tools import assert_valid
from Testing.export.report.test_report import pdf_pages, words_of
from Testing.export.test_pacs import items_named
from Testing.shapes import ellipsoid, region_of, result_of, scan_of, usual_zones


@pytest.fixture(scope="module")
def visits(tmp_path_factory):
    """Of two earlier lesions, one has grown and has another name, and one is not marked. A third is new."""

    def visit(date, psa, *lesions):
        folder, zones = tmp_path_factory.mktemp(date), usual_zones()
        write_series(scan_of(zones), folder, StudyDate=date)
        regions = (region_of(name, ellipsoid((mm,) * 3, shift=shift), grade) for name, mm, shift, grade in lesions)
        return with_psa(replace(result_of(zones, folder), regions=tuple(regions)), psa)

    before = approve(visit("20250101", 5, ("Lesion 1", 8, (12, 5, 1.5), 3), ("Lesion 2", 7, (-12, 5, 1.5), 3)))
    today = visit("20260107", 6, ("Target", 12, (12, 5, 1.5), 4), ("Lesion 1", 7, (0, -9, 1.5), 3))
    return before, approve(with_precise(with_prior(today, before), 4), "Dr Who")


def test_every_format_gives_the_changes_and_never_an_earlier_lesion_as_todays(visits, tmp_path):
    facts, text, page = words_of(visits[1])
    grown, gone = facts["prior"]["lesions"]
    assert (grown["matched"], gone["matched"], len(facts["lesions"])) == ("Target", None, 2)
    sizes = f"Target: {facts['lesions'][0]['diameter_mm']:.1f} mm, from {grown['diameter_mm']:.1f} mm"
    for words in (text, page, pdf_pages(Report(Findings(visits[1])), tmp_path)[0]):
        for fact in ("371 days (12 months) earlier", "Volume 0% (likely -", "PSA density +20% (likely +", sizes):
            assert fact in words
        assert f"The prior's Lesion 2 ({gone['diameter_mm']:.1f} mm) is not marked today" in words
        assert "Lesion 1 was not marked on the prior" in words and "4, assigned by the reader" in words
        assert "2025" not in words
    assert "PI-RADS category on the prior: 3" in text


def test_a_paired_lesion_stands_beside_the_earlier_one(visits):
    sections = {section.heading: section for section in illustrated(Findings(visits[1]))}
    paired = sections["Index lesion: Target"]
    assert [caption.split(",")[0] for caption, _ in paired.figures[:2]] == ["Prior T2", "T2"]
    head, category, diameter, _ = paired.table
    assert (head[1], category[1:3]) == ("Prior (Lesion 1)", ("3", "4"))
    before, now, change = (float(cell.split()[0]) for cell in diameter[1:])
    assert (before, now, change) == (pytest.approx(8, abs=1), pytest.approx(12, abs=1), pytest.approx(now - before))
    assert not sections["Lesion 1"].table
    assert len(sections["The prior's Lesion 2, not marked today"].figures) == 2


def test_the_sr_and_the_seg_link_a_paired_lesion_by_its_tracking_uid(visits, tmp_path):
    uids = []
    for result in visits:
        Outputs(dicom_sr=tmp_path / "sr.dcm", dicom_seg=tmp_path / "seg.dcm").write(result)
        report, seg = (pydicom.dcmread(tmp_path / name) for name in ("sr.dcm", "seg.dcm"))
        uids.append([one.UID for one in items_named(report, "Tracking Unique Identifier")][3:])
        assert uids[-1] == [segment.TrackingUID for segment in seg.SegmentSequence[3:]]
    (first, second), (paired, new) = uids
    assert paired == first and new not in (first, second)
    assert "PRECISE score: 4, assigned by the reader" in [one.TextValue for one in items_named(report, "Comment")]
    assert_valid(tmp_path / "sr.dcm", "ComprehensiveSR")

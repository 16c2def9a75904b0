"""A cohort's figures for a paper."""

import csv
import json
import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import stats

import ProstateSegmentationLib as psl
from ProstateSegmentationLib.cohort.review import open_batch
from ProstateSegmentationLib.cohort.store.rows import blank_row
from Testing.cohort.phantom_cases import PHANTOM, rerun, with_lesion, without_base
from Testing.cohort.stand_ins import publish, read_table


def scored(name, dice, automatic_ml, reference_ml, **cells):
    volumes = {"volume_ml": automatic_ml, "automatic_volume_ml": automatic_ml, "reference_volume_ml": reference_ml}
    scores = {"dice": dice, "automatic_dice": dice, "volume_error_percent": 100 * (automatic_ml / reference_ml - 1)}
    return blank_row(case=name, status="ok", review="automatic", folder=f"cases/{name}", **volumes, **scores) | cells


def summary_of(out):
    return json.loads((out / "summary.json").read_text())


def test_means_intervals_and_limits_of_agreement_are_those_of_scipy(tmp_path):
    random = np.random.default_rng(0)
    dice, reference = random.uniform(0.8, 0.95, 12), random.uniform(20, 90, 12)
    automatic = reference + random.normal(2, 4, 12)
    names = [f"{'north' if n < 5 else '<south>'}/p{n}" for n in range(12)]
    rows = list(map(scored, names, dice.tolist(), automatic.tolist(), reference.tolist()))
    publish(tmp_path, [*rows, scored("gone", 0.1, 1, 99, status="missing"), blank_row(case="bad", status="refused")])
    summary = summary_of(tmp_path)
    for figures, values in [
        (summary["automatic_dice"], dice),
        (summary["volume_error_percent"], 100 * (automatic / reference - 1)),
        (summary["subfolders"]["north"]["dice"], dice[:5]),
    ]:
        expected = len(values), values.mean(), *stats.ttest_1samp(values, 0).confidence_interval()
        assert [figures[key] for key in ("count", "mean", "low", "high")] == pytest.approx(expected)
    differences = automatic - reference
    upper = differences.mean() + 1.96 * differences.std(ddof=1)
    assert summary["bland_altman_ml"]["automatic"]["upper_limit"] == pytest.approx(upper)

    page = (tmp_path / "index.html").read_text("utf-8")
    plots = [ElementTree.fromstring(svg) for svg in re.findall("<svg.*?</svg>", page)]
    assert [len(plot.findall("circle")) for plot in plots] == [12, 7, 5] and "<south>" not in page
    points = {
        one.find("title").text.split(":")[0]: (float(one.get("cx")), float(one.get("cy")))
        for one in plots[0].findall("circle")
    }
    x, y = np.array([points[name] for name in names]).T
    assert np.corrcoef(x, automatic + reference)[0, 1] > 0.9999 and np.corrcoef(y, differences)[0, 1] < -0.9999
    assert f"{dice.mean():.3f}" in page and f"SD {upper:+.1f}" in page


@pytest.mark.parametrize(("rows", "mean"), [([], None), ([scored("a", 0.9, 40, 40)], 0.9)])
def test_too_few_cases_have_no_interval(tmp_path, rows, mean):
    publish(tmp_path, rows)
    assert summary_of(tmp_path)["dice"] == {"count": len(rows), "mean": mean, "low": None, "high": None, "sd": None}


def test_folders_that_each_hold_one_patient_are_no_groups(tmp_path):
    publish(tmp_path, [scored(f"{who}/{year}", 0.9, 40, 40, patient=who) for who in "ab" for year in (2020, 2021)])
    assert summary_of(tmp_path)["subfolders"] == {} and summary_of(tmp_path)["dice"]["low"] == pytest.approx(0.9)


@pytest.mark.parametrize("scored_first", [True, False])
def test_a_correction_changes_the_dice_but_not_the_automatic_dice(out, tmp_path, scored_first):
    truth = without_base(PHANTOM.zones)
    (tmp_path / "truth").mkdir()
    sitk.WriteImage(truth, tmp_path / "truth/a.nii")
    if scored_first:
        rerun(out, references=tmp_path / "truth")
    batch = open_batch(out)
    batch.save("a", psl.approve(replace(batch.load("a").result, gland=truth != 0)))
    if not scored_first:
        rerun(out, references=tmp_path / "truth")
    kept, whole = (np.count_nonzero(sitk.GetArrayFromImage(mask)) for mask in (truth, PHANTOM.zones))
    automatic, summary, line = 2 * kept / (kept + whole), summary_of(out), read_table(out)["a"]
    assert (float(line["automatic_dice"]), line["dice"]) == (pytest.approx(automatic, abs=1e-5), "1")
    review = summary["review"]
    assert [summary["automatic_dice"]["mean"], review["agreement_with_automatic"]["mean"]] == pytest.approx(
        [automatic] * 2
    )
    assert (review["count"], review["changed"], summary["dice"]["mean"]) == (1, 1, 1)
    assert review["volume_change_percent"]["mean"] == pytest.approx(100 * (kept / whole - 1))


def test_each_lesion_has_a_line_and_a_persons_notes_on_them_are_kept(out):
    batch = open_batch(out)
    result = with_lesion(with_lesion(batch.load("a").result), "Lesion 2", 3)
    result = replace(result, regions=(result.regions[0], replace(result.regions[1], comment="=1+1")))
    batch.save("a", result)
    lines = list(csv.DictReader((out / "lesions.csv").read_text("utf-8-sig").splitlines()))
    found = [(line["case"], line["name"], line["category"], line["comment"]) for line in lines]
    assert found == [("a", "Lesion 1", "4", ""), ("a", "Lesion 2", "3", "'=1+1")]
    lesion = psl.measure_lesions(result)[0]
    assert [float(lines[0][key]) for key in ("volume_ml", "diameter_mm")] == pytest.approx(
        [lesion.volume_ml, lesion.diameter_mm], rel=1e-5
    )
    (out / "lesions.csv").write_text("Gleason 3+4")
    rerun(out)
    assert [path.read_text() for path in out.glob("edited-*lesions.csv")] == ["Gleason 3+4"]


def test_a_reference_that_lies_elsewhere_and_a_reviewed_case_without_its_scan_are_named(out, tmp_path):
    (tmp_path / "truth").mkdir()
    sitk.WriteImage(
        sitk.CyclicShift(PHANTOM.zones != 0, (PHANTOM.zones.GetWidth() // 5, 0, 0)), tmp_path / "truth/a.nii"
    )
    notes = []
    assert "reference_mismatch" in rerun(out, references=tmp_path / "truth", notify=notes.append)["a"]["warnings"]
    assert any("hardly overlap" in note for note in notes)
    batch = open_batch(out)
    batch.save("a", psl.approve(batch.load("a").result))
    (out.parent / "scans/a.nii").rename(out.parent / "scans/b.nii")
    rerun(out, notify=notes.append)
    assert any("old names" in note for note in notes) and "old name" in read_table(out)["a"]["message"]

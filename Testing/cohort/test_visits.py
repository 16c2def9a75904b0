"""A patient's several studies in one cohort, and cases that arrive one at a time."""

import json
import shutil
from dataclasses import replace

import pytest

import ProstateSegmentationLib as psl
from ProstateSegmentationLib.cohort.intake import Intake
from ProstateSegmentationLib.cohort.review import open_batch
from ProstateSegmentationLib.cohort.store import folder as store_folder
from ProstateSegmentationLib.cohort.store.folder import Store
from Testing.cohort.phantom_cases import PHANTOM, rerun, with_lesion, without_base
from Testing.cohort.stand_ins import read_table
from Testing.dicom_series import write_series

pytestmark = pytest.mark.slow

#: The names are not in the order of the dates.
YEARS = {"c": 2020, "a": 2021, "b": 2022}


def write_study(folder, year, patient="P-1"):
    write_series(
        PHANTOM.image + year % 10, folder, StudyDate=f"{year}0301", StudyInstanceUID=f"1.2.{year}", PatientID=patient
    )


@pytest.fixture
def out(tmp_path, segmented):
    for name, year in YEARS.items():
        write_study(tmp_path / "scans" / name, year)
    return tmp_path / "out"


def approve(out, name, change=lambda result: result):
    batch = open_batch(out)
    batch.save(name, psl.approve(change(batch.load(name).result)))


def priors(rows):
    return {name: row["prior"] for name, row in rows.items()}


def test_a_later_study_uses_the_latest_approved_one(out, segmented, tmp_path):
    (tmp_path / "psa.csv").write_text("PatientID;Date;PSA\nP-1;20.02.2022;6\nP-1;15.02.2020;4\nP-1;01.04.2021;5\n")
    rows = rerun(out, psa=tmp_path / "psa.csv")
    assert list(rows) == list(read_table(out)) == [row["case"] for row in open_batch(out).cases()] == list(YEARS)
    assert [(row["psa"], row["prior"]) for row in rows.values()] == [(4, None), (5, None), (6, None)]
    approve(out, "c", with_lesion)
    rows = rerun(out)
    assert priors(rows) == {"c": None, "a": "c", "b": "c"} and len(segmented) == 5
    assert (rows["b"]["interval_days"], rows["b"]["psa"]) == (730, 6) and abs(rows["b"]["volume_change_percent"]) < 1
    report = json.loads((out / rows["a"]["folder"] / "report.json").read_text())
    assert (len(report["prior"]["lesions"]), report["lesions"]) == (1, [])
    approve(out, "a")
    assert priors(rerun(out)) == priors(rerun(out)) == {"c": None, "a": "c", "b": "a"} and len(segmented) == 6


def test_a_reviewed_study_is_compared_but_never_segmented_again_and_an_approved_one_stays(out, segmented):
    rerun(out)
    batch = open_batch(out)
    batch.save("a", with_lesion(batch.load("a").result))
    for name in "bc":
        approve(out, name)
    rows = rerun(out)
    assert priors(rows) == {"c": None, "a": "c", "b": None} and len(segmented) == 3
    assert (rows["a"]["lesion_count"], rows["b"]["review"]) == (1, "approved")


def test_an_approved_study_is_compared_again_if_its_prior_is_corrected_but_not_if_it_is_only_approved_again(out):
    rerun(out)
    approve(out, "c")
    rerun(out)
    approve(out, "a")
    approve(out, "c", lambda result: psl.approve(result, "A. Second"))
    assert rerun(out)["a"]["review"] == "approved"
    approve(out, "c", lambda result: replace(result, gland=without_base(result.gland)))
    rows = rerun(out)
    change = 100 * (rows["a"]["volume_ml"] / rows["c"]["volume_ml"] - 1)
    assert change > 2 and rows["a"]["volume_change_percent"] == pytest.approx(change)
    assert rows["a"]["review"] != "approved" and "its prior was corrected" in rows["a"]["message"]


def test_a_prior_that_the_reviewer_chose_stays(out):
    rerun(out)
    batch = open_batch(out)
    batch.keep("b", psl.with_prior(batch.load("b").result, batch.load("c").result))
    approve(out, "a")
    assert [(row["prior"], row["interval_days"]) for row in (rerun(out)["b"], rerun(out)["b"])] == [(None, 730)] * 2


def test_a_prior_that_loses_its_approval_in_the_same_run_is_not_used(out):
    rerun(out, psa={"c": 40})
    approve(out, "c")
    assert not any(priors(rerun(out, psa={"c": 4})).values())


@pytest.mark.parametrize("patients", [("P-1", "P-2"), ("Anonymous", "Anonymous"), ("", "")])
def test_no_prior_is_taken_from_somebody_else(tmp_path, segmented, patients):
    for year, patient in zip((2020, 2021), patients, strict=True):
        write_study(tmp_path / f"scans/{year}", year, patient)
    rerun(tmp_path / "out")
    approve(tmp_path / "out", "2020")
    assert not any(priors(rerun(tmp_path / "out")).values()) and len(segmented) == 2


@pytest.mark.windows
def test_one_more_case_is_taken_without_locking_or_hashing_the_rest(out, segmented, monkeypatch):
    write_study(out.parent / "scans/other", 2019, "P-2")
    with Intake(out.parent / "scans", out, export="seg") as intake:
        assert open_batch(out).cases() == []
        for name in ("other", "c"):
            intake.take(name)
        approve(out, "c")
        hashed, digest = [], store_folder.file_digest
        monkeypatch.setattr(store_folder, "file_digest", lambda path: hashed.append(path) or digest(path))
        with Store(out).running(), Store(out).locked("other"):
            row = intake.take("a")
        assert (row["prior"], row["touched"]) == ("c", False) and "seg.dcm" in row["files"]
        assert not any(path.parent.name.startswith("other") for path in hashed)
        assert intake.take("a") == row and intake.batch.approved().keys() == {"c"}
    shutil.rmtree(out.parent / "scans/b")
    rerun(out)
    assert len(segmented) == 3


def test_late_images_redo_only_a_case_that_nobody_has_touched(out, segmented):
    scans = out.parent / "scans"
    with Intake(scans, out) as intake:
        intake.set_status("c", "pending", "Waiting for more images.")
        intake.annotate(["Listening."], {"c": ["From <MR1>"]})
        assert [(row["status"], row["notes"]) for row in intake.batch.cases()] == [("pending", ["From <MR1>"])]
        for number in (2, 3):
            intake.take("c")
            late = {"StudyDate": "20200301", "StudyInstanceUID": "1.2.2020", "PatientID": "P-1", "SeriesNumber": number}
            write_series(PHANTOM.image + number, scans / f"c/series{number}", **late)
        intake.batch.keep("c", with_lesion(intake.batch.load("c").result))
        intake.set_status("c", "refused", "No.")
        row = intake.take("c")
        assert (row["touched"], row["lesion_count"], len(segmented)) == (True, 1, 2)
        assert "From &lt;MR1&gt;" in (out / "index.html").read_text()
        shutil.rmtree(scans / "c")
        shutil.rmtree(out / row["folder"])
        intake.drop_deleted()
        assert not read_table(out)

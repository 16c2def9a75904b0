import csv
import re
import shutil
from pathlib import Path
from urllib.parse import unquote

import pytest

from ProstateSegmentationLib.measurement.metrics import evaluate
from Testing.dicom_series import write_series


@pytest.mark.slow
def test_a_cohort_of_files_and_dicom_is_segmented_scored_and_linked(command, phantom, phantom_files):
    write_series(phantom.image, "scans/case/t2")
    shutil.copy(phantom_files / "images/case.nii", "scans/=1+1.nii")
    Path("scans/broken.nii.gz").write_text("not a scan")
    shutil.copytree(phantom_files / "labels", "truth")
    Path("truth/=1+1.nii").write_text("not a label")
    Path("psa.csv").write_text("\ufeffCase;PSA\n\ncase;6,5\n", encoding="utf-8")
    line = "batch scans -o scans/out --psa psa.csv --references truth --method vote --atlas-count 2 --jobs 1"

    status, out, errors = command(*line.split())
    assert status == 1 and re.search(r"Segmented: +2", out) and "broken (refused)" in errors
    table = Path("scans/out/results.csv").read_text(encoding="utf-8-sig")
    plain, broken, dicom = csv.DictReader(table.splitlines())
    assert (plain["case"], broken["status"], dicom["case"]) == ("'=1+1", "refused", "case/t2")
    assert plain["volume_ml"] == dicom["volume_ml"] and "Not scored" in plain["message"]
    scores = evaluate(Path("scans/out", dicom["folder"], "gland.nii.gz"), phantom.gland)
    assert float(dicom["dice"]) == pytest.approx(scores["dice"], abs=1e-3) and scores["dice"] > 0.85
    assert float(dicom["psa_density"]) == pytest.approx(6.5 / scores["volume_ml"], rel=1e-4)
    links = re.findall(r'(?:href|src)="([^"]+)"', Path("scans/out/index.html").read_text(encoding="utf-8"))
    assert len(links) == 6 and all(Path("scans/out", unquote(link)).is_file() for link in links)

    Path("scans/broken.nii.gz").unlink()
    status, _, errors = command(*line.split())
    assert status == 0 and "2 of 2 cases are up to date" in errors


def test_a_missing_folder_is_refused(refusal):
    assert "no folder" in refusal("batch", "none", "-o", "out")

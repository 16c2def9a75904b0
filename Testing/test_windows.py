"""A user's whole job with the names that trouble Windows. `.ci/windows` runs it under wine."""

import csv
import shutil
import tempfile

import pytest

from ProstateSegmentationLib import cli
from ProstateSegmentationLib.io.reading import read_image
from ProstateSegmentationLib.measurement.metrics import evaluate
from Testing.dicom_series import write_series
from Testing.processes import windows_only

pytestmark = [windows_only, pytest.mark.slow, pytest.mark.windows]


def prostate_seg(*words):
    assert cli.main([str(word) for word in words]) == 0


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo") / "José 前立腺"
    prostate_seg("demo", "-o", folder)
    return folder


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    """An empty temporary folder with a name outside the code page, for this process and its workers."""
    folder = tmp_path / "Темп"
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", None)
    return folder


def test_the_demo_outlines_its_gland(demo):
    assert evaluate(demo / "synthetic-gland.nii.gz", demo / "synthetic-truth.nii.gz")["dice"] > 0.88


def test_a_dicom_series_is_exported_in_every_format(demo, temporary, tmp_path):
    write_series(read_image(demo / "synthetic-t2.nii.gz"), tmp_path / "Müller")
    out = tmp_path / "結果"
    out.mkdir()
    outputs = {
        "-o": "é.mha", "--zones": "é.seg.nrrd", "--likelihood": "é.nrrd", "--sectors": "é.nii", "--surface": "é.stl",
        "--dicom-seg": "é.dcm", "--rtstruct": "é rt.dcm", "--report": "é.html",
    }  # fmt: skip
    options = [word for flag, name in outputs.items() for word in (flag, out / name)]
    prostate_seg("segment", tmp_path / "Müller", *options)
    assert {path.name for path in out.iterdir()} == set(outputs.values())
    assert evaluate(out / "é.mha", demo / "synthetic-gland.nii.gz")["dice"] > 0.99
    assert not list(temporary.iterdir())


def test_a_cohort_with_a_long_case_name_is_segmented(demo, temporary, tmp_path):
    scans, out = tmp_path / "患者", tmp_path / "結果"
    scans.mkdir()
    name = "Ünïcode ".ljust(150, "n")
    shutil.copy(demo / "synthetic-t2.nii.gz", scans / f"{name}.nii.gz")
    prostate_seg("batch", scans, "-o", out, "--jobs", 1)
    with (out / "results.csv").open(encoding="utf-8-sig") as table:
        assert [(row["case"], row["status"]) for row in csv.DictReader(table)] == [(name, "ok")]
    assert not list(out.rglob(".partial-*")) and not list(temporary.iterdir())

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

from ProstateSegmentationLib.atlas.library import load_library
from ProstateSegmentationLib.errors import Flag
from ProstateSegmentationLib.parameters import Parameters
from ProstateSegmentationLib.pipeline import automatic
from ProstateSegmentationLib.quality.quality import Quality
from Testing.dicom_series import write_series
from Testing.processes import python_child


@pytest.fixture
def scan(phantom_files):
    return phantom_files / "images/case.nii"


@pytest.fixture
def stand_in(monkeypatch, phantom_result):
    """Answers with the phantom's shared result, and keeps what it was asked."""
    asked = {"result": phantom_result}

    def segment(scan, **options):
        asked.update(options)
        return replace(asked["result"], scan=scan)

    monkeypatch.setattr(automatic, "segment", segment)
    return asked


@pytest.mark.slow
def test_every_output_is_written_and_the_figures_agree(command, stand_in, phantom, phantom_result):
    write_series(phantom.image, "dicom")
    line = (
        "segment dicom -o g.nii.gz --zones z.nrrd --likelihood l.mha --surface s.stl --dicom-seg seg.dcm "
        "--rtstruct rt.dcm --report r.json --report r.html --psa 6,5 --case-name <b>"
    )
    status, out, errors = command(*line.split())
    assert status == 0 and "Read DICOM series" in errors
    for name, image in (("g.nii.gz", "gland"), ("z.nrrd", "zones"), ("l.mha", "likelihood")):
        assert np.array_equal(*map(sitk.GetArrayFromImage, (sitk.ReadImage(name), getattr(phantom_result, image))))
    assert all(Path(name).stat().st_size > 1000 for name in ("s.stl", "seg.dcm", "rt.dcm"))
    assert "&lt;b&gt;" in Path("r.html").read_text(encoding="utf-8")
    density = 6.5 / phantom_result.volume_ml
    assert json.loads(Path("r.json").read_text())["psa_density"] == pytest.approx(density, rel=1e-3)
    assert re.search(rf"Gland volume: +{phantom_result.volume_ml:.1f} mL", out) and f"{density:.3f}" in out
    assert "DOUBTFUL" not in out


@pytest.mark.slow
def test_the_choices_reach_the_pipeline_and_doubts_reach_the_user(command, stand_in, scan):
    quality = Quality(0.7, True, (Flag("cut_off", "The gland is cut off."),), review_slices=(4,))
    stand_in["result"] = replace(stand_in["result"], quality=quality)
    a, b, c = (atlas.id for atlas in load_library().atlases[:3])
    options = f"--method cl --atlases {a},{b} --atlases {c} --seed-curve 1.mrk.json --seed-curve 2.mrk.json"
    status, out, errors = command("segment", scan, "-o", "g.nii", *options.split())
    assert (stand_in["parameters"], stand_in["atlases"]) == (Parameters(method="cl"), [a, b, c])
    assert stand_in["seed_curves"] == [Path("1.mrk.json"), Path("2.mrk.json")]
    assert status == 0 and "DOUBTFUL" in out and "cut_off" in out and re.search(r"from 1\): +5", out)
    assert "The gland is cut off." in errors and "may be wrong" in errors


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--lambda -1", "lambda"),
        ("--gamma-a nan", "gamma-a"),
        ("--window 2.5", "whole number"),
        ("--method best", "one of auto"),
        ("--psa high", "PSA"),
        ("--library none.atlas", "none.atlas"),
        ("--atlases nobody", "nobody"),
        ("--seed-curve none.mrk.json", "none.mrk.json"),
        ("--zones g.nii", "g.nii"),
        ("--zones z.txt", "z.txt"),
        ("--report missing/r.json", "folder"),
        ("--dicom-seg seg.dcm", "DICOM"),
    ],
)
def test_a_bad_request_is_refused_before_the_work(refusal, scan, options, cause):
    assert cause in refusal("segment", scan, "-o", "g.nii", *options.split())


@pytest.mark.slow
def test_a_mask_alone_is_written_without_the_packages_of_other_outputs(phantom_files, tmp_path):
    code = (
        "import sys; from ProstateSegmentationLib.cli import main;"
        "print(main(sys.argv[1:]), *{'PIL', 'pydicom', 'highdicom', 'sklearn', 'scipy.spatial'} & set(sys.modules))"
    )
    with python_child(code, "segment", phantom_files / "images/case.nii", "-o", tmp_path / "gland.nii") as child:
        assert child.stdout.read().splitlines()[-1] == "0"


def test_the_scan_is_never_written_over(refusal, scan):
    before = scan.read_bytes()
    assert "input" in refusal("segment", scan, "-o", scan)
    assert scan.read_bytes() == before


def test_an_unreadable_scan_is_refused(refusal, scan):
    Path("cut.nii").write_bytes(scan.read_bytes()[:5000])
    assert "cut.nii" in refusal("segment", "cut.nii", "-o", "g.nii")

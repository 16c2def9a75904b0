"""The options for a prior, the level-set seed and the stages, on the synthetic scan."""

import json
from pathlib import Path

import pytest
import SimpleITK as sitk

import ProstateSegmentationLib as psl
from ProstateSegmentationLib.imaging.geometry import volume_ml
from Testing.corrections.drawing import markup, ring, save_markups
from Testing.visits import later_visit

pytestmark = pytest.mark.slow


def facts():
    return json.loads(Path("r.json").read_bytes())


def test_a_later_scan_is_segmented_and_measured_with_its_prior(command, phantom, phantom_files):
    visit = later_visit(phantom.image, phantom.zones, growth=1.1)
    sitk.WriteImage(visit.image, "later.nii")
    prior = "--prior", phantom_files / "images/case.nii", phantom_files / "labels/case_seg.nii"
    common = *prior, "--prior-labels", "pz=1,tz=2", "--psa", 6, "--prior-psa", 5, "--precise", 3, "--report", "r.json"
    change = 100 * (volume_ml(visit.labels) / volume_ml(phantom.zones) - 1)
    for words in (("segment", "later.nii", "-o", "g.nii"), ("measure", "later.nii", "g.nii")):
        assert command(*words, *common)[0] == 0
        assert facts()["prior"]["volume_change_percent"] == pytest.approx(change, abs=4)
    assert psl.evaluate("g.nii", visit.labels != 0)["dice"] > 0.95


def test_the_level_set_grows_from_a_seed_and_the_stages_are_written(command, phantom, phantom_files, tmp_path):
    shape = sitk.LabelShapeStatisticsImageFilter()
    shape.Execute(phantom.gland)
    save_markups(tmp_path / "seed.mrk.json", markup(ring(shape.GetCentroid(1), (8, 8), axis=2)))
    options = "-o g.nii --level-set-seed seed.mrk.json --stages stages --report r.json"
    assert command("segment", phantom_files / "images/case.nii", *options.split())[0] == 0
    assert facts()["level_set"]["iterations"] > 10 and psl.evaluate("g.nii", phantom.gland)["dice"] > 0.88
    written = {path.name for path in Path("stages").iterdir()}
    assert written > {f"{name}.nii.gz" for name in ("network", "vote", "propagation", "refinement")}

"""The console examples of the docs, as they are printed."""

import json
import re
from pathlib import Path

import pytest

from ProstateSegmentationLib.errors import InputError

DOCS = Path(__file__).resolve().parents[2] / "docs"


@pytest.mark.slow
def test_the_examples_run_without_panel_or_views(host, slicer, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(host.app, "layout", None)
    names = {"slicer": slicer}
    for example in re.findall(r"```python\n(.*?)```", (DOCS / "reference" / "slicer.md").read_text("utf-8"), re.DOTALL):
        exec(example, names)
    assert names["size"].volume_ml == pytest.approx(names["gland"].sum() * 0.0035, rel=0.2)
    assert names["outline"].labelmap.IsA("vtkMRMLLabelMapVolumeNode") and names["outline"].model.IsA("vtkMRMLModelNode")
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["corrected"] and report["width_mm"] == pytest.approx(54, abs=2)
    assert report["review"] == "approved" and report["lesions"][0]["diameter_mm"] == pytest.approx(10, abs=1)
    assert names["other"].record["parameters"]["method"] == "vote"
    assert 0.9 < slicer.util.arrayFromVolume(names["other"].likelihood).max() <= 1
    assert not names["outline"].segmentation.GetDisplayVisibility() and report["reader"] == "A. Reader"
    assert names["logic"].outlines(names["volume"]) == [names["outline"], names["other"]]


def test_wrong_arguments_are_refused_before_any_work(host, slicer, volume):
    logic, scene = host.module.ProstateSegmentationLogic(), slicer.mrmlScene
    for node, keywords, words in (
        (None, {}, "no volume"),
        ("t2.nii.gz", {}, "no volume"),
        (scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode"), {}, "is empty"),
        (volume, {"parameters": {"window": 99}}, "window is 99"),
        (volume, {"curves": scene.AddNewNodeByClass("vtkMRMLMarkupsCurveNode")}, "closed curve"),
    ):
        with pytest.raises(InputError, match=words):
            logic.process(node, **keywords)

from pathlib import Path

import pytest
from PIL import Image

from ProstateSegmentationLib.measurement.metrics import evaluate


@pytest.mark.slow
def test_the_demo_says_that_it_is_synthetic_and_outlines_its_gland(command):
    status, out, errors = command("demo", "-o", "new/demo")
    assert status == 0 and errors.startswith("This scan is synthetic") and "%]" in errors
    dice = evaluate("new/demo/synthetic-gland.nii.gz", "new/demo/synthetic-truth.nii.gz")["dice"]
    assert dice > 0.88 and f"{dice:.3f}" in out and "Warning" not in errors
    with Image.open("new/demo/synthetic-overlay.png") as picture:
        assert any(len(set(colour)) > 1 for _, colour in picture.convert("RGB").getcolors(2**24))


def test_a_file_in_place_of_the_folder_is_refused(refusal):
    Path("taken").touch()
    assert "taken" in refusal("demo", "-o", "taken")

import json
from pathlib import Path

import pytest

import ProstateSegmentationLib as psl
from ProstateSegmentationLib.atlas.library import BUILT_IN, PATIENT_IMAGE_NOTICE, load_library, save_library
from ProstateSegmentationLib.learning import building, editing, validation
from ProstateSegmentationLib.learning.derived import with_atlases
from Testing.fine_tuning import short_fine_tuning  # noqa: F401
from Testing.phantoms import write_phantoms
from Testing.real_scans import DATA, needs_real_scans


def atlas_ids(command, *path):
    return [atlas["id"] for atlas in json.loads(command("library", "info", *path)[1])["atlases"]]


@pytest.mark.slow
def test_a_scan_is_added_to_a_new_library_and_removed_again(command, refusal, phantom_files):
    pair = phantom_files / "images/case.nii", phantom_files / "labels/case_seg.nii"
    assert command("library", "new", "my.atlas")[::2] == (0, "")
    assert "exists" in refusal("library", "new", "my.atlas")
    assert "--labels" in refusal("library", "add", "my.atlas", *pair)

    status, out, errors = command("library", "add", "my.atlas", *pair, "--labels", "pz=1,tz=2")
    assert status == 0 and PATIENT_IMAGE_NOTICE in errors
    assert atlas_ids(command, "my.atlas") == [*atlas_ids(command), out.strip()]
    assert PATIENT_IMAGE_NOTICE in command("library", "info", "my.atlas")[2]
    assert "too few" in refusal("library", "export", "my.atlas", "-o", "shared.atlas")

    assert command("library", "remove", "my.atlas", out.strip())[::2] == (0, "")
    assert atlas_ids(command, "my.atlas") == atlas_ids(command)


def test_build_passes_its_options_on_and_lists_unpaired_files(command, monkeypatch):
    asked = {}

    def build_library(images, labels_folder, output, progress, **options):
        asked.update(options, folders=(images.name, labels_folder.name))
        save_library(load_library(), output)

    monkeypatch.setattr(building, "build_library", build_library)
    for name in ("images/a.nii", "images/alone.nii", "labels/a.nii"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).touch()
    options = "--labels gland=1 --templates 2 --training-steps 5 --credit Us"
    status, out, errors = command("library", "build", "images", "labels", "-o", "x.atlas", *options.split())
    assert status == 0 and out.startswith("x.atlas") and "alone.nii" in errors
    assert list(asked.values()) == ["gland=1", 2, 5, False, "Us", ("images", "labels")]


def test_export_writes_as_many_templates_as_were_asked_for(command, monkeypatch):
    def export_templates(path, output, count, progress):
        library = load_library(path)
        save_library(library.only(atlas.id for atlas in library.atlases[:count]), output)

    monkeypatch.setattr(editing, "export_templates", export_templates)
    out = command("library", "export", BUILT_IN, "-o", "x.atlas", "--templates", "2")[1]
    assert out == "x.atlas: templates 2, single scans 0\n"


def test_validate_names_the_suspect_labels(command, monkeypatch):
    checks = [validation.Check("good", 0.9, False), validation.Check("odd", 0.5, True)]
    monkeypatch.setattr(validation, "validate_library", lambda source, progress: checks)
    _, out, errors = command("library", "validate", "x.atlas")
    assert out.splitlines() == ["good  Dice 0.900", "odd  Dice 0.500  SUSPECT", "Mean leave-one-out Dice: 0.700"]
    assert "labels of odd;" in errors


def test_a_damaged_library_is_refused(refusal):
    Path("x.atlas").write_bytes(BUILT_IN.read_bytes()[:1000])
    assert "damaged" in refusal("library", "info", "x.atlas")


@pytest.mark.slow
def test_two_folders_are_added_with_a_note_and_the_gain_is_told(command, tmp_path):
    (tmp_path / "ours").mkdir()
    add = "library", "add", "my.atlas", *write_phantoms(tmp_path / "ours", (1, 2)), "--labels", "pz=1,tz=2"
    command("library", "new", "my.atlas")
    status, out, errors = command(*add, "--note", "3 T")
    assert status == 0 and "On 2 of your scans, each left out in turn" in errors
    first, second = out.split()
    assert "--replace" in command(*add)[2]
    assert command("library", "note", "my.atlas", first, "large")[0] == 0
    atlases = json.loads(command("library", "info", "my.atlas", "--thumbnails", "pictures")[1])["atlases"]
    assert [(one["id"], one["note"], one["learned"]) for one in atlases[-2:]] == [
        (first, "large", True),
        (second, "3 T", True),
    ]
    assert Path("pictures", f"{first}.png").read_bytes() != Path("pictures", f"{second}.png").read_bytes()


def test_learn_takes_up_the_scans_of_an_earlier_release(command):
    scan = load_library(Path(__file__).parents[1] / "released" / "library-0.2.0.atlas").atlases[0]
    save_library(with_atlases(load_library(), (*load_library().atlases, scan)), "old.atlas")
    assert command("library", "learn", "old.atlas")[0] == 0
    learned = load_library("old.atlas").atlases[-1]
    assert learned.weight_delta and learned.packed == scan.packed


@pytest.mark.slow
@needs_real_scans
@pytest.mark.parametrize("output", ["dicom_seg", "rtstruct"])
def test_a_dicom_label_is_added_with_its_series(command, output):
    series, label = DATA / "dicom" / "radboud34", DATA / "radboud" / "labels" / "radboud34.nii.gz"
    result = psl.from_outline(series, label, labels="pz=1,tz=2")
    psl.Outputs(**{output: "label.dcm"}).write(result)
    command("library", "new", "my.atlas")
    assert command("library", "add", "my.atlas", series, "label.dcm")[0] == 0
    added = load_library("my.atlas").atlases[-1]
    assert added.has_zones and added.volume_ml == pytest.approx(psl.measure(result).volume_ml, abs=0.1)

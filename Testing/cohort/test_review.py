"""Reviewing real batch folders, in which only the segmentation is a stand-in."""

import json
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

from ProstateSegmentationLib import approve
from ProstateSegmentationLib.cohort.review import ScanChangedError, ScanNotFoundError, open_batch
from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.imaging.geometry import volume_ml
from ProstateSegmentationLib.result.editing import with_outline
from ProstateSegmentationLib.result.region import Region
from ProstateSegmentationLib.structures import structure_named
from Testing.cohort.phantom_cases import ADC, PHANTOM, edit, folder_of, rerun, without_base
from Testing.cohort.stand_ins import read_table
from Testing.dicom_series import write_series
from Testing.processes import python_child

LONG = "a patient whose name is long " * 3 + "é"


def test_listing_puts_doubtful_cases_first_and_imports_nothing_heavy(out):
    code = (
        "import sys; from ProstateSegmentationLib.cohort.review import open_batch;"
        "print([(row['case'], row['status'], row['review']) for row in open_batch(sys.argv[1]).cases()]);"
        "print({'SimpleITK', 'numpy', 'pydicom'} & set(sys.modules))"
    )
    with python_child(code, out) as child:
        listed, heavy = child.stdout.read().splitlines()
    assert listed == str([("dicom", "doubtful", "automatic"), ("a", "ok", "automatic")]) and heavy == "set()"


def test_a_saved_case_comes_back_whole_and_every_file_follows_it(out):
    batch, folder = open_batch(out), folder_of(out, "dicom")
    loaded, surface = batch.load("dicom"), (folder / "gland.stl").read_bytes()
    automatic = loaded.result
    assert loaded.psa == 8 and automatic.volume_range_ml == (40, 50) and automatic.quality.doubtful
    lesion = Region(structure_named("Lesion 1"), without_base(automatic.zones == 1), 4)
    regions = (lesion, Region(structure_named("a/b: ?"), automatic.gland * 0))
    corrected = with_outline(automatic, without_base(automatic.gland), automatic.zones)
    result = approve(replace(corrected, regions=regions, lines={"width": ((0, 0, 0), (30, 0, 0))}))
    batch.save("dicom", result, revision=loaded.revision)

    again = open_batch(out).load("dicom").result
    assert (again.review, again.digest, again.lines) == ("approved", result.digest, result.lines)
    assert [(one.structure, one.category) for one in again.regions] == [
        (one.structure, one.category) for one in regions
    ]
    line = read_table(out)["dicom"]
    assert (line["status"], line["review"], line["width_mm"], line["volume_low_ml"]) == ("ok", "approved", "30", "")
    assert line["study_date"] == "2020-01-01" and [row["case"] for row in batch.cases()] == ["a", "dicom"]
    volumes = [
        float(line["volume_ml"]),
        8 / float(line["psa_density"]),
        json.loads((folder / "report.json").read_text())["volume_ml"],
        volume_ml(sitk.ReadImage(out / f"nifti-export/labelsTr/{folder.name}.nii.gz")),
    ]
    assert volumes == pytest.approx([result.volume_ml] * 4, rel=1e-4)
    kept = [float(line["automatic_volume_ml"]), volume_ml(sitk.ReadImage(folder / "automatic.nii.gz"))]
    assert kept == pytest.approx([automatic.volume_ml] * 2, rel=1e-4) and result.volume_ml < 0.9 * kept[0]
    assert "Lesion 1" in [segment.SegmentLabel for segment in pydicom.dcmread(folder / "seg.dcm").SegmentSequence]
    assert (folder / "gland.stl").read_bytes() != surface and "Approved: 1" in (out / "index.html").read_text()
    with pytest.raises(InputError, match="saved from elsewhere"):
        batch.save("dicom", automatic, revision=loaded.revision)


def test_an_approved_case_and_its_typed_psa_outlast_any_rerun(out, segmented):
    batch = open_batch(out)
    batch.save("a", approve(batch.load("a").result), psa="7,5")
    row = rerun(out, parameters={"window": 3}, psa={"a": 5})["a"]
    assert (row["review"], row["psa"]) == ("approved", 7.5) and [bool(scan.dicom_files) for scan in segmented] == [True]


@pytest.mark.parametrize(("notice", "name"), [(open_batch, "gland.nii.gz"), (rerun, "zones.nii.gz")])
def test_a_mask_that_was_edited_elsewhere_is_followed_and_loses_its_approval(out, segmented, notice, name):
    batch, folder = open_batch(out), folder_of(out, "a")
    batch.save("a", approve(batch.load("a").result))
    volume, content = edit(folder / name), (folder / name).read_bytes()
    assert [row["review"] for row in batch.cases() if row["edited"]] == ["corrected"]
    notice(out)
    line, report = read_table(out)["a"], json.loads((folder / "report.json").read_text())
    assert line["review"] == report["review"] == "corrected" and not segmented
    assert [float(line["volume_ml"]), report["volume_ml"]] == pytest.approx([volume] * 2, rel=1e-4)
    assert (folder / name).read_bytes() == content and not any(row["edited"] for row in batch.cases())


def keep_corrected(batch, name, **options):
    """Keeps an approved correction with a lesion, and returns it with the new revision."""
    loaded = batch.load(name)
    lesion = Region(structure_named("Lesion 1"), 7 * without_base(loaded.result.zones == 1), 4)
    corrected = with_outline(loaded.result, without_base(loaded.result.gland), loaded.result.zones)
    result = approve(replace(corrected, regions=(lesion,)))
    return result, batch.keep(name, result, **{"psa": loaded.psa, "revision": loaded.revision} | options)


@pytest.mark.parametrize("notice", [open_batch, partial(rerun, parameters={"window": 3}, psa={"a": 5})])
def test_what_was_kept_before_a_crash_is_the_result_and_every_file_catches_up(out, segmented, notice):
    result, revision = keep_corrected(open_batch(out), "a", psa=9.0)
    batch = open_batch(out, follow_edits=False)
    assert (batch.cases()[1]["review"], read_table(out)["a"]["review"]) == ("approved", "automatic")
    before = batch.load("a")
    notice(out)
    for loaded in (before, batch.load("a")):
        assert (loaded.result.review, loaded.result.volume_ml) == ("approved", result.volume_ml)
        assert (loaded.psa, loaded.result.history.can_redo, loaded.revision) == (9, False, revision)
        assert [region.category for region in loaded.result.regions] == [4]
        likelihood, gland = map(sitk.GetArrayFromImage, (loaded.result.likelihood, PHANTOM.gland))
        assert np.allclose(likelihood, 0.8 * gland, atol=0.002)
    line, folder = read_table(out)["a"], folder_of(out, "a")
    assert (line["review"], line["psa"]) == ("approved", "9") and all(scan.dicom_files for scan in segmented)
    assert volume_ml(sitk.ReadImage(folder / "gland.nii.gz")) == pytest.approx(result.volume_ml)
    assert not list(folder.glob(".draft-*")) and not list(folder.glob("edited-*"))


def test_a_click_that_comes_while_the_files_are_written_is_not_lost(out, monkeypatch):
    batch = open_batch(out)
    automatic = batch.load("a").result
    _, revision = keep_corrected(batch, "a")

    def meanwhile(result):
        batch.keep("a", automatic, psa=5, revision=revision)
        return b""

    with monkeypatch.context() as patch:
        patch.setattr("ProstateSegmentationLib.cohort.store.writing.thumbnail", meanwhile)
        assert batch.follow_edits(only=["a", "dicom"]) == [] and batch.is_changed("a")
    assert [(row["review"], row["volume_ml"]) for row in batch.follow_edits()] == [("automatic", automatic.volume_ml)]


@pytest.mark.parametrize("other", [lambda out: keep_corrected(open_batch(out), "a"), "gland.nii.gz"])
def test_nothing_is_kept_over_the_work_of_another_reviewer_or_program(out, other):
    batch = open_batch(out)
    mine = batch.load("a")
    other(out) if callable(other) else edit(folder_of(out, "a") / other)
    for _ in range(2):
        with pytest.raises(InputError, match="saved from elsewhere"):
            batch.keep("a", approve(mine.result), psa=5, revision=mine.revision)
        batch.follow_edits()


def test_a_damaged_draft_costs_its_case_no_file_and_stops_no_other(out, segmented):
    keep_corrected(open_batch(out), "a")
    (draft,) = folder_of(out, "a").glob(".draft-*.json")
    draft.write_text("{")
    assert [row["status"] for row in open_batch(out).cases()] == ["doubtful", "refused"]
    rows = rerun(out, parameters={"window": 3})
    assert draft.name in rows["a"]["message"] and rows["dicom"]["folder"] and len(segmented) == 1


def test_an_approval_keeps_the_scores_of_a_reference_that_is_out_of_reach(out, tmp_path):
    (tmp_path / "truth").mkdir()
    sitk.WriteImage(without_base(PHANTOM.zones), tmp_path / "truth/a.nii")
    scored = rerun(out, references=tmp_path / "truth")["a"]
    shutil.rmtree(tmp_path / "truth")
    batch = open_batch(out)
    row = batch.save("a", approve(batch.load("a").result))
    assert 0.5 < row["dice"] == scored["dice"] < 1 and row["dice_transition"] == scored["dice_transition"]
    keep_corrected(batch, "a")
    (row,) = batch.follow_edits()
    assert row["dice"] is None and "Not scored" in row["message"]


def test_a_mask_that_was_only_saved_again_keeps_its_approval(out):
    batch, path = open_batch(out), folder_of(out, "a") / "gland.nii.gz"
    batch.save("a", approve(batch.load("a").result))
    sitk.WriteImage(sitk.Cast(sitk.ReadImage(path), sitk.sitkInt16), path)
    assert [row["review"] for row in open_batch(out).cases()] == ["automatic", "approved"]


def test_a_mask_that_was_spoiled_shows_no_figures_until_it_is_restored(out):
    path = folder_of(out, "a") / "gland.nii.gz"
    content = path.read_bytes()
    path.write_bytes(content[:99])
    open_batch(out)
    assert (read_table(out)["a"]["status"], read_table(out)["a"]["volume_ml"]) == ("refused", "")
    path.write_bytes(content)
    open_batch(out)
    assert (read_table(out)["a"]["status"], read_table(out)["a"]["review"]) == ("ok", "automatic")


def test_a_changed_scan_is_refused_and_its_correction_is_kept(out, segmented):
    batch, path = open_batch(out), folder_of(out, "a") / "gland.nii.gz"
    other = batch.load("dicom").result
    with pytest.raises(InputError, match="another scan"):
        batch.save("a", replace(other, scan=replace(other.scan, image=other.scan.image + 1)))
    volume = edit(path)
    sitk.WriteImage(PHANTOM.image + 1, out.parent / "scans/a.nii")
    with pytest.raises(ScanChangedError):
        batch.load("a")
    assert "has changed" in rerun(out)["a"]["message"] and not segmented
    assert volume_ml(sitk.ReadImage(path)) == volume


def test_scans_that_were_moved_apart_are_asked_for_once(out, tmp_path):
    scans = (out.parent / "scans").rename(tmp_path / "archive")
    with pytest.raises(ScanNotFoundError):
        open_batch(out).load("a")
    batch = open_batch(out, scans)
    batch.save("a", batch.load("a").result)
    assert open_batch(out).load("dicom").result.scan.dicom_files


def test_a_table_that_cannot_be_written_loses_no_save_and_catches_up(out):
    batch = open_batch(out)
    (out / "results.csv").chmod(0o444)
    batch.save("a", approve(batch.load("a").result))
    assert "table does not show it yet" in batch.notes[0] and read_table(out)["a"]["review"] == "automatic"
    (out / "results.csv").chmod(0o644)
    open_batch(out)
    assert read_table(out)["a"]["review"] == "approved" and "edited_review" not in read_table(out)["a"]


def test_exports_and_references_are_added_to_a_finished_folder_without_segmenting(out, segmented, tmp_path):
    truth = tmp_path / "truth"
    truth.mkdir()
    sitk.WriteImage(without_base(PHANTOM.zones), truth / "a_seg.nii")
    shutil.copy(folder_of(out, "dicom") / "seg.dcm", truth / "1-1.dcm")
    rows = rerun(out, export=["rtstruct", "sectors"], references=truth)
    assert not segmented and rows["a"]["status"] == "ok" and rows["a"]["volume_error_percent"] > 10
    assert rows["a"]["message"] == "Not exported as seg, rtstruct: the scan is not DICOM."
    assert [rows["dicom"][name] for name in ("dice", "dice_peripheral", "dice_transition")] == [1, 1, 1]
    names = {path.name for path in folder_of(out, "dicom").iterdir()}
    assert names > {"seg.dcm", "rtstruct.dcm", "gland.stl", "sectors.nii.gz"}
    assert rerun(out) == rows


def test_the_report_refers_to_the_segmentation_beside_it_after_every_correction(out):
    pytest.importorskip("highdicom")
    assert rerun(out, export="sr,pages")["dicom"]["message"] == "It is uncertain."
    folder, batch, seen = folder_of(out, "dicom"), open_batch(out), set()
    for _ in range(2):
        uid = pydicom.dcmread(folder / "seg.dcm").SOPInstanceUID
        assert uid.encode() in (folder / "sr.dcm").read_bytes()
        seen |= {uid, pydicom.dcmread(folder / "pages/page-01.dcm").SOPInstanceUID}
        if len(seen) < 4:
            keep_corrected(batch, "dicom")
            batch.follow_edits()
    assert len(seen) == 4 and not list(folder.glob("edited-*"))


def test_only_the_t2_series_of_a_study_are_read_until_a_lesion_needs_its_adc(tmp_path, segmented):
    write_series(PHANTOM.image, tmp_path / "scans/p/t2")
    adc = {"SeriesDescription": "ADC", "ImageType": ["DERIVED", "PRIMARY", "DIFFUSION", "ADC"], "SeriesNumber": 7}
    write_series(ADC, tmp_path / "scans/p/adc", **adc)
    rerun(tmp_path / "out")
    batch = open_batch(tmp_path / "out")
    scans = [*segmented, batch.load("p", t2_only=True).result.scan, batch.load("p").result.scan]
    assert [len(scan.dicom.siblings) for scan in scans] == [0, 0, 1]
    keep_corrected(batch, "p")
    (row,) = batch.follow_edits()
    (lesion,) = json.loads((tmp_path / "out" / row["folder"] / "report.json").read_text())["lesions"]
    assert 1000 < lesion["adc_mean"] < 2000


def test_a_long_name_in_a_zip_makes_no_long_or_nested_path(tmp_path, segmented, monkeypatch):
    write_series(PHANTOM.image, tmp_path / "loose")
    shutil.make_archive(tmp_path / "scans" / LONG, "zip", tmp_path / "loose")
    out, paths, opened = tmp_path / "out", [], Path.open
    monkeypatch.setattr(Path, "open", lambda path, *a, **k: paths.append(path) or opened(path, *a, **k))
    (row,) = rerun(out, export="seg,stl,scan").values()
    assert open_batch(out).load(row["case"]).result.volume_ml == row["volume_ml"]
    inside = [str(path.relative_to(out)) for path in paths if path.is_relative_to(out) and "-lock" not in path.name]
    assert 60 < max(map(len, inside)) <= 120 and max(path.count(".partial") for path in inside) == 1

import os
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from ProstateSegmentationLib import batch
from ProstateSegmentationLib.atlas.library import load_library
from ProstateSegmentationLib.cli.batch import status
from ProstateSegmentationLib.cohort.review import open_batch
from ProstateSegmentationLib.cohort.run import reading
from ProstateSegmentationLib.cohort.store.rows import COLUMNS
from ProstateSegmentationLib.errors import InputError
from Testing.cohort.stand_ins import in_this_process, is_gone, make_files, read_table, save_table, wait_for, work
from Testing.processes import python_child


@pytest.fixture(autouse=True)
def quickly(monkeypatch, library):
    in_this_process(monkeypatch)
    monkeypatch.setattr(reading, "load_library", lambda path: load_library(path) if path else library)


@pytest.fixture(scope="module")
def library():
    return load_library()


@pytest.fixture
def scans(tmp_path):
    return make_files(tmp_path / "scans", {"a/t2.nii": "one", "b/t2.nii": "three"})


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def run(scans, out, **options):
    return {row["case"]: row for row in batch.segment_folder(scans, out, work=work, **options)}


def redone(before, after):
    return [name for name in after if after[name]["note"] != before[name]["note"]]


def test_each_case_gets_its_own_files_and_a_bad_one_stops_nothing(scans, out):
    make_files(scans, {"0.nii": "refuse", "1.nii": "raise", "2.nii": "doubt"})
    rows = run(scans, out)
    assert [row["status"] for row in rows.values()] == ["refused", "failed", "doubtful", "ok", "ok"]
    assert rows["a/t2"]["source"] == scans / "a/t2.nii"
    assert "no prostate" in rows["0"]["message"] and rows["0"]["folder"] is None
    assert [(out / rows[name]["folder"] / "gland.nii.gz").read_text() for name in ("a/t2", "b/t2")] == ["one", "three"]
    assert len(list(out.rglob("gland.nii.gz"))) == 3
    assert len((out / "results.csv").read_text(encoding="utf-8").splitlines()) == 6


def test_a_second_run_redoes_nothing_even_after_a_move(scans, out):
    first = run(scans, out)
    assert run(scans, out) == first
    assert not redone(first, run(scans.rename(scans.with_name("moved")), out.rename(out.with_name("kept"))))


def test_a_changed_scan_is_redone_even_with_its_old_size_and_date(scans, out):
    first, stamp = run(scans, out), (scans / "a/t2.nii").stat()
    (scans / "a/t2.nii").write_text("two")
    os.utime(scans / "a/t2.nii", ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    assert redone(first, run(scans, out)) == ["a/t2"]


def test_changed_settings_redo_the_cases_that_they_touch(scans, out, tmp_path, monkeypatch, library):
    labels = make_files(tmp_path / "labels", {"a_seg.nii": "mask"})
    options, rows = {}, run(scans, out)
    for change, expected in [
        ({"psa": {"b": 4.0}}, []),
        ({"references": labels}, []),
        ({"parameters": {"window": 3}}, ["a/t2", "b/t2"]),
        ({"atlases": [library.atlases[0].id]}, ["a/t2", "b/t2"]),
        ({"jobs": 1}, []),
    ]:
        options |= change
        before, rows = rows, run(scans, out, **options)
        assert redone(before, rows) == expected, change
    monkeypatch.setattr(reading, "load_library", lambda path: replace(library, atlases=library.atlases[:-1]))
    assert redone(rows, run(scans, out, **options)) == ["a/t2", "b/t2"]


def test_a_case_that_lost_its_mask_is_redone(scans, out):
    first = run(scans, out)
    (out / first["b/t2"]["folder"] / "gland.nii.gz").unlink()
    assert redone(first, run(scans, out)) == ["b/t2"]


def test_a_psa_list_is_added_without_segmenting_and_stays_until_another_is_given(scans, out):
    first = run(scans, out)
    for options, psa in [
        ({"psa": {"a": 4}}, 4),
        ({}, 4),
        ({"parameters": {"window": 3}}, 4),
        ({"psa": {"b": 1}}, None),
    ]:
        row = run(scans, out, **options)["a/t2"]
        assert row["psa"] == psa and (out / row["folder"] / "report.html").read_text() == f"one {psa and 4.0}"
        assert row["note"] == first["a/t2"]["note"] or "parameters" in options or psa is None


def test_a_scan_that_was_swapped_inherits_no_psa(scans, out):
    run(scans, out, psa={"a": 4})
    (scans / "a/t2.nii").write_text("another patient")
    assert run(scans, out)["a/t2"]["psa"] is None


def test_a_changed_scan_that_fails_shows_no_old_figures_and_loses_no_file(scans, out):
    first = run(scans, out)
    (scans / "a/t2.nii").write_text("refuse")
    assert run(scans, out)["a/t2"]["volume_ml"] is None
    (scans / "a/t2.nii").write_text("one")
    assert run(scans, out) == first


def test_a_mistaken_option_that_refuses_a_case_keeps_its_finished_result(scans, out):
    first = run(scans, out)
    rows = run(scans, out, frame=3)
    assert status(list(rows.values())) == 1 and "earlier run" in read_table(out)["a/t2"]["message"]
    assert rows["a/t2"]["volume_ml"] == 3 and (out / rows["a/t2"]["folder"] / "gland.nii.gz").read_text() == "one"
    assert run(scans, out) == first


def test_an_edited_mask_is_followed_and_never_segmented_over(scans, out, monkeypatch):
    first = run(scans, out)
    folder = out / first["a/t2"]["folder"]
    make_files(folder, {"gland.nii.gz": "corrected", "mine.txt": "notes", "report.html": "annotated"})
    monkeypatch.setattr("ProstateSegmentationLib.cohort.store.job.__version__", "99")
    for window in (3, 5):
        rows = run(scans, out, parameters={"window": window})
        assert redone(first, rows) == ["b/t2"] and rows["a/t2"]["review"] == "corrected"
    kept = [path.read_text() for path in sorted(folder.glob("[a-z]*"))]
    assert kept == ["annotated", "corrected", "notes", "corrected None"]


def test_a_scene_goes_with_the_result_that_it_shows_unless_a_person_saved_it(scans, out):
    folders = [make_files(out / row["folder"], {"scene.mrb": "made"}) for row in run(scans, out).values()]
    for name in ("a/t2", "b/t2"):
        open_batch(out).record_scene(name)
    (folders[1] / "scene.mrb").write_text("worked on")
    run(scans, out)
    assert all((folder / "scene.mrb").exists() for folder in folders)
    run(scans, out, parameters={"window": 3})
    assert not list(out.rglob("scene.mrb")) and [path.read_text() for path in out.rglob("*.mrb")] == ["worked on"]


def test_a_reviewers_cells_survive_a_rerun_a_stop_and_the_loss_of_a_scan(scans, out):
    run(scans, out)
    save_table(out, [line | {"reader": f"saw {case}"} for case, line in read_table(out).items()], "cp1252", ";")

    def stop(stage, done):
        if stage.startswith("Finished"):
            assert {line["status"] for line in read_table(out).values()} == {"pending"}
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(scans, out, parameters={"window": 3}, progress=stop)
    assert [line["volume_ml"] for line in read_table(out).values()] == ["3", "5"]
    (scans / "b/t2.nii").unlink()
    assert list(run(scans, out, parameters={"window": 3})) == ["a/t2"]
    table = read_table(out)
    assert [(line["status"], line["reader"]) for line in table.values()] == [
        ("ok", "saw a/t2"),
        ("missing", "saw b/t2"),
    ]
    assert list(table["a/t2"]) == [*COLUMNS, "reader"]


def test_a_table_that_lost_its_header_is_kept_beside_the_new_one(scans, out):
    run(scans, out)
    (out / "results.csv").write_text("my own notes")
    run(scans, out)
    assert [path.read_text() for path in out.glob("edited-*.csv")] == ["my own notes"] and len(read_table(out)) == 2


def test_a_kill_while_files_move_into_place_is_not_taken_for_an_edit(scans, out, monkeypatch):
    run(scans, out)
    (scans / "a/t2.nii").write_text("rescanned")
    move = Path.replace

    def killed(path, target):
        if path.name == "report.html":
            raise SystemExit
        return move(path, target)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Path, "replace", killed)
        run(scans, out)
    row = next(row for row in open_batch(out).cases() if row["case"] == "a/t2")
    assert (row["review"], row["volume_ml"]) == ("automatic", 9)
    assert sorted(path.name for path in (out / row["folder"]).iterdir()) == [
        ".lock",
        ".record-copy.json",
        ".record.json",
        "gland.nii.gz",
        "report.html",
    ]


def test_a_case_keeps_its_name_when_a_namesake_comes_or_goes(scans, out):
    first = run(scans, out)
    make_files(scans, {"a/t2.nrrd": "newcomer"})
    rows = run(scans, out)
    assert list(rows) == ["a/t2", "a/t2.nrrd", "b/t2"] and rows["a/t2"] == first["a/t2"]
    (scans / "a/t2.nii").unlink()
    assert list(run(scans, out)) == ["a/t2.nrrd", "b/t2"]


def test_what_cannot_be_read_gets_a_row_and_fails_the_run(scans, out):
    rows = run(make_files(scans, {"c.7z": ""}), out)
    assert "unpack" in read_table(out)["c.7z"]["message"] and status(list(rows.values())) == 1


def test_results_and_labels_inside_the_folder_are_not_taken_for_scans(scans):
    make_files(scans, {"truth/a.nii": "mask", "b/t2_seg.nii": "mask"})
    for name in ("first", "first", "second"):
        assert list(run(scans, scans / name, references=scans / "truth")) == ["a/t2", "b/t2"]


def test_names_that_fit_nothing_are_reported(scans, out):
    notes = []
    rows = run(scans, out, psa={"a": 6.5, "z": 1}, notify=notes.append)
    assert [row["psa"] for row in rows.values()] == [6.5, None]
    assert notes == ["No case fits the PSA entry z for certain.", "There is no PSA for b/t2."]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"export": "seg,png"}, "no export 'png'"),
        ({"timeout_s": 0}, "time allowed"),
        ({"jobs": 0}, "at least 1"),
        ({"parameters": {"window": 99}}, "window"),
        ({"atlases": ["nobody"]}, "no atlas"),
        ({"library": "missing.atlas"}, "no library"),
        ({"psa": {"a": -1}}, "PSA"),
        ({"references": "missing"}, "no reference labels"),
    ],
)
def test_a_bad_request_is_refused_before_anything_is_written(scans, out, options, cause):
    with pytest.raises(InputError, match=cause):
        run(scans, out, **options)
    assert not out.exists()


def test_no_run_writes_over_files_that_are_not_its_own(scans, out):
    with pytest.raises(InputError, match="over the input"):
        run(scans, scans)
    make_files(out, {"index.html": "my page"})
    with pytest.raises(InputError, match="no batch run wrote"):
        run(scans, out)
    assert [path.read_text() for path in out.iterdir()] == ["my page"]


def test_a_folder_without_scans_is_refused(tmp_path, out):
    with pytest.raises(InputError, match="no scans"):
        run(make_files(tmp_path / "empty", {"notes.txt": ""}), out)


@pytest.mark.slow
@pytest.mark.windows
def test_the_process_that_waits_for_the_workers_loads_no_imaging_package(scans, out):
    code = (
        "import sys; from ProstateSegmentationLib import batch, cli; from Testing.cohort.stand_ins import work;"
        "batch.segment_folder.__kwdefaults__['work'] = work;"
        "status = cli.main(['batch', sys.argv[1], '-o', sys.argv[2], '--jobs=1']);"
        "print(status, {'SimpleITK', 'scipy', 'pydicom'} & set(sys.modules))"
    )
    with python_child(code, scans, out) as child:
        assert child.stdout.read().splitlines()[-1] == "0 set()"


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
@pytest.mark.parametrize("name", ["SIGKILL", "SIGINT", "SIGHUP"])
def test_a_stopped_run_leaves_no_worker_and_resumes(scans, out, tmp_path, name):
    busy, number = tmp_path / "busy", getattr(signal, name)
    (scans / "b/t2.nii").write_text(f"hang {busy}")
    script = (
        "import signal, sys; from ProstateSegmentationLib import batch, cli;"
        "from Testing.cohort.stand_ins import work;"
        "signal.signal(signal.SIGINT, signal.default_int_handler); signal.signal(signal.SIGHUP, signal.SIG_DFL);"
        "batch.segment_folder.__kwdefaults__['work'] = work; sys.exit(cli.main())"
    )
    command = [sys.executable, "-c", script, "batch", scans, "-o", out, "--jobs", "1"]
    with subprocess.Popen(command, cwd=Path(__file__).parents[1], stderr=subprocess.PIPE, text=True) as process:
        try:
            wait_for(lambda: busy.exists() and any(out.glob("cases/*/.record.json")))
            with pytest.raises(InputError, match="another run"):
                run(scans, out)
        finally:
            process.send_signal(number)
        errors = process.communicate()[1]
    wait_for(lambda: is_gone(int(busy.read_text())))
    if name != "SIGKILL":
        assert process.returncode == 128 + number and errors.endswith("Stopped before the end.\n")
        assert not list(out.rglob(".partial-*"))

    (scans / "b/t2.nii").write_text("well")
    notes = []
    assert [row["status"] for row in run(scans, out, notify=notes.append).values()] == ["ok", "ok"]
    assert notes == ["Resuming: 1 of 2 cases are up to date."]
    assert not list(out.rglob(".partial-*"))

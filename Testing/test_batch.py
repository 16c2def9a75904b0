import os
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from ProstateSegmentationLib import batch
from ProstateSegmentationLib.atlas.library import load_library
from ProstateSegmentationLib.cohort import workers
from ProstateSegmentationLib.errors import InputError
from Testing.cohort.stand_ins import is_gone, make_files, wait_for, work


@pytest.fixture(autouse=True)
def in_this_process(monkeypatch):
    """Starting workers is slow, and has tests of its own."""

    def call(pool, function, item):
        try:
            return function(item)
        except InputError as refusal:
            return refusal
        except KeyError:
            return workers.WorkerError("Lost.")

    monkeypatch.setattr(workers.Pool, "call", call)
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")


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


def test_changed_settings_redo_the_cases_that_they_touch(scans, out, tmp_path, monkeypatch):
    library = load_library()
    labels = make_files(tmp_path / "labels", {"a_seg.nii": "mask"})
    options, rows = {}, run(scans, out)
    for change, expected in [
        ({"psa": {"b": 4.0}}, ["b/t2"]),
        ({"references": labels}, ["a/t2"]),
        ({"parameters": {"window": 3}}, ["a/t2", "b/t2"]),
        ({"atlases": [library.atlases[0].id]}, ["a/t2", "b/t2"]),
        ({"jobs": 1}, []),
    ]:
        options |= change
        before, rows = rows, run(scans, out, **options)
        assert redone(before, rows) == expected, change
    monkeypatch.setattr(batch, "load_library", lambda path: replace(library, atlases=library.atlases[:-1]))
    assert redone(rows, run(scans, out, **options)) == ["a/t2", "b/t2"]


@pytest.mark.parametrize("name", ["gland.nii.gz", ".record.json"])
def test_a_case_that_lost_a_file_is_redone(scans, out, name):
    first = run(scans, out)
    (out / first["b/t2"]["folder"] / name).unlink()
    assert redone(first, run(scans, out)) == ["b/t2"]


def test_a_case_that_now_fails_keeps_no_old_outline(scans, out):
    folder = out / run(scans, out)["a/t2"]["folder"]
    (scans / "a/t2.nii").write_text("refuse")
    assert run(scans, out)["a/t2"]["volume_ml"] is None
    assert not folder.exists()


def test_a_mask_that_the_user_edited_is_never_lost(scans, out):
    folder, notes = out / run(scans, out)["a/t2"]["folder"], []
    make_files(folder, {"gland.nii.gz": "corrected", "mine.txt": "notes"})
    run(scans, out, notify=notes.append)
    assert (folder / "gland.nii.gz").read_text() == "corrected" and "was edited" in notes[0]
    run(scans, out, parameters={"window": 3})
    assert [path.read_text() for path in sorted(folder.glob("[a-z]*"))] == ["corrected", "one", "notes"]


def test_results_and_labels_inside_the_folder_are_not_taken_for_scans(scans):
    make_files(scans, {"truth/a.nii": "mask", "b/t2_seg.nii": "mask"})
    for name in ("first", "first", "second"):
        assert list(run(scans, scans / name, references=scans / "truth")) == ["a/t2", "b/t2"]


def test_names_that_fit_nothing_are_reported(scans, out):
    notes = []
    rows = run(scans, out, psa={"a": 6.5, "z": 1}, notify=notes.append)
    assert [row["psa"] for row in rows.values()] == [6.5, None]
    assert notes == ["No case fits the PSA entry z.", "There is no PSA entry for b/t2."]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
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
@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
@pytest.mark.parametrize("name", ["SIGKILL", "SIGINT"])
def test_a_stopped_run_leaves_no_worker_and_resumes(scans, out, tmp_path, name):
    busy, number = tmp_path / "busy", getattr(signal, name)
    (scans / "b/t2.nii").write_text(f"hang {busy}")
    script = (
        "import signal, sys; from ProstateSegmentationLib import batch, cli;"
        "from Testing.cohort.stand_ins import work;"
        "signal.signal(signal.SIGINT, signal.default_int_handler);"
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
    if name == "SIGINT":
        assert process.returncode == 128 + number and errors.endswith("Stopped before the end.\n")
        assert not list(out.rglob(".partial-*"))

    (scans / "b/t2.nii").write_text("well")
    notes = []
    assert [row["status"] for row in run(scans, out, notify=notes.append).values()] == ["ok", "ok"]
    assert notes == ["Resuming: 1 of 2 cases are up to date."]
    assert not list(out.rglob(".partial-*"))

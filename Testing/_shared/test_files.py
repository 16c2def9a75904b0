import errno
import os
import stat
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from ProstateSegmentationLib import InputError
from ProstateSegmentationLib._shared.files import check_writable, exclusive, is_scratch, replacing, scratch_folder
from Testing.processes import not_on_windows, python_child, windows_only

WRITER = """
import sys
from ProstateSegmentationLib._shared.files import replacing, scratch_folder
with replacing(sys.argv[1]) as scratch, scratch_folder(scratch.parent) as folder:
    scratch.write_text("child")
    (folder / "scan").write_text("child")
    print("writing")
    sys.stdin.readline()
    assert (folder / "scan").exists()
"""
needs_modes = not_on_windows("Windows has no file modes")


@pytest.fixture
def earlier(tmp_path):
    (tmp_path / "kept.txt").write_text("earlier")
    return tmp_path / "kept.txt"


def write(path, text="new"):
    with replacing(path) as scratch:
        scratch.write_text(text)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("failure", "seen"),
    [(OSError(errno.ENOSPC, "No space left"), InputError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_failed_write_keeps_the_earlier_file_and_leaves_nothing_else(earlier, failure, seen):
    with pytest.raises(seen), replacing(earlier) as scratch:
        scratch.write_text("half")
        raise failure
    assert contents(earlier.parent) == {"kept.txt": "earlier"}


@pytest.mark.parametrize(
    ("name", "suffix"),
    [("a.NII.GZ", ".nii.gz"), ("Doe.John.seg.nrrd", ".seg.nrrd"), ("1.2.840.1234.dcm", ".dcm"), ("n" * 99, "")],
)
def test_the_scratch_is_a_sibling_with_a_short_name_and_the_whole_suffix(name, suffix, tmp_path):
    with replacing(tmp_path / name) as scratch:
        assert scratch.parent.samefile(tmp_path)
        assert scratch.name[len(".partial-123456") :] == suffix
        assert all(map(is_scratch, tmp_path.iterdir()))
    assert contents(tmp_path) == {name: ""}


def test_scratches_never_nest(tmp_path):
    with replacing(tmp_path / "a.txt") as outer, replacing(outer) as inner:
        assert inner == outer
    with scratch_folder(tmp_path) as folder, replacing(folder / "b.txt") as inner:
        assert inner == folder / "b.txt"
    assert contents(tmp_path) == {"a.txt": ""}


@needs_modes
@pytest.mark.parametrize("wanted", [0o600, 0o664])
def test_a_file_keeps_its_mode_also_while_it_is_written(earlier, wanted):
    earlier.chmod(wanted)
    with replacing(earlier) as scratch:
        assert mode(scratch) == wanted
    assert mode(earlier) == wanted


@needs_modes
def test_a_file_keeps_its_group(earlier):
    groups = [4321] if os.getuid() == 0 else sorted(set(os.getgroups()) - {earlier.stat().st_gid})
    if not groups:
        pytest.skip("the user has only one group")
    os.chown(earlier, -1, groups[0])
    write(earlier)
    assert earlier.stat().st_gid == groups[0]


def test_what_is_new_is_made_with_the_ordinary_access_of_its_folder(tmp_path, monkeypatch):
    """On Windows, asking for mode 700 is what shuts colleagues out of a folder and of all that is made in it."""
    asked, mkdir = [], os.mkdir
    monkeypatch.setattr(os, "mkdir", lambda path, mode=0o777: asked.append(mode) or mkdir(path, mode))
    (tmp_path / "plain").touch()
    write(tmp_path / "new")
    with scratch_folder(tmp_path):
        assert asked == [0o777]
    assert mode(tmp_path / "new") == mode(tmp_path / "plain")


@needs_modes
def test_a_temporary_folder_is_private():
    with scratch_folder() as folder:
        assert folder.parent.samefile(tempfile.gettempdir())
        assert mode(folder) == 0o700


@pytest.mark.parametrize("attempt", [check_writable, write])
def test_a_write_protected_file_is_refused(earlier, attempt):
    earlier.chmod(0o444)
    if earlier.stat().st_mode & stat.S_IWUSR:
        pytest.skip("this file system has no write protection")
    with pytest.raises(InputError, match="write-protected"):
        attempt(earlier)
    assert contents(earlier.parent) == {"kept.txt": "earlier"}


@pytest.mark.parametrize("attempt", [check_writable, write])
def test_a_forbidden_folder_is_refused_at_the_first_try_whatever_os_access_says(attempt, tmp_path, monkeypatch):
    tries = []

    def forbidden(path, *_):
        tries.append(path)
        raise PermissionError(errno.EACCES, "Permission denied")

    with monkeypatch.context() as patch, pytest.raises(InputError, match="get permission"):
        patch.setattr(Path, "open", forbidden)
        attempt(tmp_path / "a.txt")
    assert len(tries) == 1


@windows_only
@pytest.mark.parametrize("attempt", [check_writable, write])
def test_a_file_that_is_open_elsewhere_is_named_as_such(earlier, attempt):
    with earlier.open(), pytest.raises(InputError, match="open in another program"):
        attempt(earlier)
    assert contents(earlier.parent) == {"kept.txt": "earlier"}


@windows_only
def test_a_file_that_is_opened_meanwhile_is_named_as_such(earlier):
    with pytest.raises(InputError, match="open in another program"), replacing(earlier):
        viewer = earlier.open()
    viewer.close()


def test_a_path_of_the_greatest_length_that_windows_allows_is_written(tmp_path):
    folder = tmp_path / ("f" * (246 - len(str(tmp_path))))
    folder.mkdir()
    path = folder / "gland.a.txt"
    assert len(str(path)) == 259
    write(path, "first")
    write(path)
    assert contents(folder) == {path.name: "new"}


@not_on_windows("links and pipes need privileges")
def test_a_link_is_written_through_and_a_pipe_is_not_replaced(earlier):
    link, pipe = earlier.with_name("link.txt"), earlier.with_name("pipe.txt")
    link.symlink_to(earlier)
    write(link)
    assert link.is_symlink() and earlier.read_text() == "new"
    os.mkfifo(pipe)
    with pytest.raises(InputError, match="not an ordinary file"):
        write(pipe)


@pytest.mark.slow
@pytest.mark.windows
def test_a_live_writer_is_left_alone(earlier):
    with python_child(WRITER, earlier) as child:
        assert child.stdout.readline() == "writing\n"
        write(earlier)
        child.communicate("\n")
    assert child.returncode == 0
    assert contents(earlier.parent) == {"kept.txt": "child"}


@pytest.mark.slow
@pytest.mark.windows
def test_the_next_write_to_a_folder_removes_what_a_kill_left(earlier):
    with python_child(WRITER, earlier) as child:
        assert child.stdout.readline() == "writing\n"
    assert len(list(earlier.parent.iterdir())) > 1
    write(earlier.with_name("other.txt"))
    assert contents(earlier.parent) == {"kept.txt": "earlier", "other.txt": "new"}


def test_the_last_releases_leftovers_go_and_a_users_files_stay(tmp_path):
    (tmp_path / ".partial-0a1b2c3d-x_9qk2mz").mkdir()
    (tmp_path / ".partial-0a1b2c3d-x_9qk2mz" / "gland.nii.gz").touch()
    (tmp_path / ".partial-results.txt").write_text("mine")
    write(tmp_path / "a.txt")
    assert contents(tmp_path) == {".partial-results.txt": "mine", "a.txt": "new"}


def test_many_writers_in_one_folder_do_not_harm_each_other(tmp_path):
    names = [str(number) for number in range(100)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda name: write(tmp_path / name, name), names))
    assert contents(tmp_path) == {name: name for name in names}


def test_a_lock_has_one_holder(tmp_path):
    with exclusive(tmp_path / "lock", 0), pytest.raises(OSError, match="another run"), exclusive(tmp_path / "lock", 0):
        pass

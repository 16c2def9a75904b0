import pytest

from ProstateSegmentationLib import cli
from ProstateSegmentationLib.io.writing import write_image


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Runs `prostate-seg` in an empty folder, and returns its status, standard output and standard error."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        capsys.readouterr()
        status = cli.main([str(word) for word in words])
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def refusal(command, tmp_path):
    """Runs a command that must be refused before any work, and returns its one sentence."""

    def run(*words):
        before = set(tmp_path.rglob("*"))
        status, out, errors = command(*words)
        errors = errors.removeprefix("[  0%] Reading the scan\n")
        assert status != 0 and not out
        assert errors.count("\n") == 1 and errors.endswith(".\n"), errors
        assert set(tmp_path.rglob("*")) == before
        return errors

    return run


@pytest.fixture(scope="session")
def phantom_files(phantom, tmp_path_factory):
    """A folder with the phantom as images/case.nii and its zones as labels/case_seg.nii."""
    folder = tmp_path_factory.mktemp("phantom")
    for image, name in ((phantom.image, "images/case.nii"), (phantom.zones, "labels/case_seg.nii")):
        (folder / name).parent.mkdir()
        write_image(image, folder / name)
    return folder

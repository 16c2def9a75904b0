import shutil

import pytest

import ProstateSegmentationLib as psl
from Testing.fine_tuning import short_fine_tuning  # noqa: F401
from Testing.phantoms import write_phantoms


@pytest.fixture(scope="session")
def folders(tmp_path_factory):
    return write_phantoms(tmp_path_factory.mktemp("phantoms"), seeds=(1, 2, 3, 4))


@pytest.fixture(scope="session")
def built(folders, tmp_path_factory):
    path = tmp_path_factory.mktemp("built") / "four.atlas"
    psl.build_library(*folders, path, labels="pz=1,tz=2", credit="Synthetic")
    return path


@pytest.fixture
def own(tmp_path):
    psl.new_library(tmp_path / "own.atlas")
    return tmp_path / "own.atlas"


@pytest.fixture
def copy(built, tmp_path):
    return shutil.copy(built, tmp_path / "copy.atlas")

import shutil

import pytest
import SimpleITK as sitk

from ProstateSegmentationLib import segment_folder
from Testing.cohort.phantom_cases import PHANTOM, stand_in
from Testing.dicom_series import write_series


@pytest.fixture
def segmented(monkeypatch):
    return stand_in(monkeypatch)


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    write_series(PHANTOM.image, folder / "scans/dicom")
    sitk.WriteImage(PHANTOM.image, folder / "scans/a.nii")
    with pytest.MonkeyPatch.context() as patch:
        stand_in(patch)
        segment_folder(folder / "scans", folder / "out", psa={"a": 5, "PHANTOM-1": 8}, export="seg,stl,scan", jobs=1)
    return folder.rename(folder.with_name("gone"))


@pytest.fixture
def out(finished, tmp_path, segmented):
    """A finished folder that was moved with its scans."""
    return shutil.copytree(finished, tmp_path / "study") / "out"

"""Fixtures for the module in the test host. They import it late, so that other tests run without Slicer or Qt."""

import pickle
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import SimpleITK as sitk

from ProstateSegmentationLib.data.phantom import make_phantom
from Testing.slicer_module.series import ellipse


@pytest.fixture(scope="session")
def host():
    pytest.importorskip("slicer_core", reason="the Slicer test host needs slicer-core")
    pytest.importorskip("PySide6", reason="the Slicer test host needs PySide6")
    if sys.platform == "win32":
        pytest.skip("the test host's launcher is a shell script")
    from Testing.slicer_host import application, pythonqt, scans

    app = application.start()
    module = application.load_module()
    from ProstateSegmentationSlicer.background.worker import shared_worker

    yield SimpleNamespace(app=app, module=module, slicer=application.slicer, swallowed=pythonqt.swallowed, scans=scans)
    shared_worker().close()


@pytest.fixture
def slicer(host, tmp_path, monkeypatch):
    """An empty scene. The test fails if Slicer would have swallowed an error, or if a temporary file is left."""
    monkeypatch.setenv("HOME", str(tmp_path))
    host.swallowed.clear()
    host.app.settings.clear()
    host.app.database.headers.clear()
    for record in (host.app.asked, host.app.opened, host.app.installed):
        record.clear()
    host.slicer.mrmlScene.Clear(0)
    host.app.layout.resize()
    yield host.slicer
    host.slicer.mrmlScene.Clear(0)
    host.app.processEvents()
    if host.swallowed:
        raise AssertionError(f"Slicer would have swallowed {host.swallowed}") from host.swallowed[0]
    assert not list((host.app.folder / "temporary").iterdir())


@pytest.fixture
def scans(host, slicer):
    return host.scans


@pytest.fixture(scope="session")
def quick_worker(host, tmp_path_factory):
    from ProstateSegmentationSlicer.background.worker import Worker

    from Testing.slicer_host.application import CHECKOUT

    control = tmp_path_factory.mktemp("worker") / "control"
    worker = Worker(CHECKOUT / "Testing" / "slicer_host" / "quick_worker.py")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("QUICK_WORKER", str(control))
        yield SimpleNamespace(
            worker=worker,
            behave=control.write_text,
            warmed=control.with_suffix(".warm"),
            received=lambda: pickle.loads(control.with_suffix(".pickle").read_bytes()),
        )
    worker.close()


def _user(host, worker, monkeypatch):
    from Testing.slicer_host.user import User

    monkeypatch.setattr("ProstateSegmentationSlicer.logic.shared_worker", lambda: worker)
    monkeypatch.setattr("ProstateSegmentationSlicer.panel.panel._EDIT_PAUSE_MS", 100)
    user = User(host.app, host.module)
    yield user
    # The child process is kept for the next test.
    worker.cancel()
    with monkeypatch.context() as patch:
        patch.setattr(worker, "close", lambda: None)
        user.leave()


@pytest.fixture
def quick(quick_worker):
    quick_worker.behave("")
    return quick_worker


@pytest.fixture
def user(host, slicer, quick, monkeypatch):
    """Somebody at the panel, whose child process has a stand-in for the pipeline."""
    yield from _user(host, quick.worker, monkeypatch)


@pytest.fixture
def real_user(host, slicer, monkeypatch):
    from ProstateSegmentationSlicer.background.worker import shared_worker

    yield from _user(host, shared_worker(), monkeypatch)


@pytest.fixture(scope="session")
def small_scan(tmp_path_factory):
    """A small oblique phantom, with its file."""
    phantom = make_phantom(3, shape=(20, 64, 72), spacing_mm=(3.5, 1.5, 1.5), tilt_degrees=14)
    path = tmp_path_factory.mktemp("scans") / "small.nrrd"
    sitk.WriteImage(phantom.image, path)
    return SimpleNamespace(path=path, image=phantom.image, gland=phantom.gland)


@pytest.fixture
def volume(scans, small_scan):
    return scans.load_volume(small_scan.path)


@pytest.fixture
def edge(scans, outline):
    """Gives eight RAS points around the automatic outline in a slice, ``scale`` times as far out as its edge."""
    from ProstateSegmentationSlicer.scene.nodes import read_volume

    automatic = read_volume(outline.labelmap).image()
    return lambda index, scale: scans.edge_points(automatic, index, scale=scale)


@pytest.fixture
def outline(user, volume):
    user.press(user.panel.scan.segment)
    return user.panel.outline


@pytest.fixture
def ring(scans, small_scan):
    """Gives RAS points around a voxel of the patient's left, in an axial or a sagittal slice."""
    axes = scans.FLIP * np.reshape(small_scan.image.GetDirection(), (3, 3)).T

    def points(radius_mm=7.0, index=10, plane="axial", column=44):
        centre = scans.FLIP * small_scan.image.TransformIndexToPhysicalPoint((column, 38, index))
        return ellipse(centre, *radius_mm * axes[[0, 1] if plane == "axial" else [1, 2]])

    return points

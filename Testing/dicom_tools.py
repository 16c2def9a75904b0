"""Other people's DICOM programs, for tests: validators, readers, and a real PACS on the loopback address."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pydicom
import pytest

_LOOPBACK = "127.0.0.1"
_DCMTK = ("storescu", "storescp", "echoscu", "findscu", "getscu")


def program(tool):
    """A program's path. The test skips if it is not installed."""
    beside, folders = Path(sys.executable).parent, [*map(Path, os.get_exec_path()), Path("/usr/sbin")]
    # pynetdicom installs programs of DCMTK's names, with other options.
    folders = [folder for folder in folders if folder != beside] if tool in _DCMTK else [beside, *folders]
    found = shutil.which(tool, path=os.pathsep.join(map(str, folders)))
    if not found:
        pytest.skip(
            f"{tool} is not installed (dicom3tools, dcmtk, orthanc, plastimatch, poppler-utils; dcmqi from PyPI)"
        )
    return found


def run(tool, *arguments):
    """All that a program prints. The test skips if it is not installed, and fails if it fails."""
    done = subprocess.run([program(tool), *map(str, arguments)], capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def assert_valid(path, kind):
    """dciodvfy takes the file for that kind of object, and finds no error."""
    remarks = run("dciodvfy", path).splitlines()
    assert kind in remarks
    assert [line for line in remarks if line.startswith("Error")] == []


class Pacs:
    """A running Orthanc, spoken to in DICOM alone, through DCMTK."""

    def __init__(self, port):
        self._address = ("-aec", "ORTHANC", _LOOPBACK, port)

    def store(self, *paths):
        """Send files, and the files under folders."""
        run("storescu", "--required", "--scan-directories", "--recurse", *self._address, *paths)

    def series(self, study_uid, folder):
        """The modality and number of instances of each series of a study, by series number. ``folder`` is made."""
        folder.mkdir()
        keys = ("QueryRetrieveLevel=SERIES", f"StudyInstanceUID={study_uid}", "SeriesNumber", "Modality",
                "NumberOfSeriesRelatedInstances")  # fmt: skip
        run("findscu", "--study", "--extract", "-od", folder, *_keys(keys), *self._address)
        found = map(pydicom.dcmread, folder.iterdir())
        return sorted((int(one.SeriesNumber), one.Modality, int(one.NumberOfSeriesRelatedInstances)) for one in found)

    def fetch(self, study_uid, folder):
        """Every object of a study, as files by instance UID. ``folder`` is made."""
        folder.mkdir()
        keys = ("QueryRetrieveLevel=STUDY", f"StudyInstanceUID={study_uid}")
        run("getscu", "--study", "-od", folder, *_keys(keys), *self._address)
        return {pydicom.dcmread(path, stop_before_pixels=True).SOPInstanceUID: path for path in folder.iterdir()}

    def is_up(self):
        return not subprocess.run([program("echoscu"), *map(str, self._address)], capture_output=True).returncode


def _keys(keys):
    return [word for key in keys for word in ("-k", key)]


@contextmanager
def running_orthanc(folder, port=0, callers=()):
    """An empty PACS with its files in ``folder``, stopped after the block.

    Orthanc cannot bind one address, so it has no web server, and answers only this computer: DCMTK's programs, and
    the AE titles of ``callers``. Its ``port`` is any free one by default.
    """
    with socket.socket() as probe:
        probe.bind((_LOOPBACK, port))
        port = probe.getsockname()[1]
    settings = {
        "StorageDirectory": str(folder),
        "IndexDirectory": str(folder),
        "SyncStorageArea": False,
        "HttpServerEnabled": False,
        "DicomAet": "ORTHANC",
        "DicomPort": port,
        "DicomAlwaysAllowEcho": False,
        "DicomAlwaysAllowStore": False,
        "DicomCheckModalityHost": True,
        "DicomModalities": {
            name: [name, _LOOPBACK, port] for name in ("ECHOSCU", "STORESCU", "FINDSCU", "GETSCU", *callers)
        },
    }
    (folder / "orthanc.json").write_text(json.dumps(settings))
    log, pacs = folder / "orthanc.log", Pacs(port)
    with subprocess.Popen([program("Orthanc"), f"--logfile={log}", folder / "orthanc.json"]) as server:
        try:
            deadline = time.monotonic() + 60
            while not (log.exists() and "Orthanc has started" in log.read_text() and pacs.is_up()):
                assert server.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.1)
            yield pacs
        finally:
            server.kill()

"""Studies to send, a scanner that sends them, and a PACS that misbehaves on request. All stay on loopback."""

import socket
import time
from contextlib import contextmanager
from functools import cache

import pytest
from pydicom import dcmread
from pydicom.uid import generate_uid

from ProstateSegmentationLib.data.phantom import make_phantom
from Testing.dicom_series import write_series

pynetdicom = pytest.importorskip("pynetdicom")

LOOPBACK = "127.0.0.1"
PATIENT_NAME = "Nemo^Hieronymus"


@cache
def phantom():
    return make_phantom(shape=(20, 112, 112), spacing_mm=(3.5, 1.2, 1.2))


def new_study(folder, image=None, **tags):
    """The files of a new patient's T2, in slice order. The study's accession number is the folder's name."""
    own = {"PatientID": generate_uid(), "StudyInstanceUID": generate_uid(), "AccessionNumber": folder.name[:16]}
    image = phantom().image if image is None else image
    return write_series(image, folder, **own | {"PatientName": PATIENT_NAME} | tags)


def study_tags(files):
    """The tags that put another series in the same study."""
    first = dcmread(files[0])
    return {keyword: first[keyword].value for keyword in ("PatientID", "StudyInstanceUID", "AccessionNumber")}


@contextmanager
def association(port, datasets=(), calling="SCANNER", called="PROSTATE", tls=None):
    entity = pynetdicom.AE(calling)
    entity.add_requested_context("1.2.840.10008.1.1")
    for kind, syntax in {(one.SOPClassUID, one.file_meta.TransferSyntaxUID) for one in datasets}:
        entity.add_requested_context(kind, syntax)
    opened = entity.associate(LOOPBACK, port, ae_title=called, tls_args=(tls, LOOPBACK) if tls else None)
    try:
        yield opened
    finally:
        opened.release()


def send(port, objects, **options):
    """Send files or datasets in one association, and return their statuses. None stands for no answer."""
    datasets = [one if hasattr(one, "file_meta") else dcmread(one) for one in objects]
    with association(port, datasets, **options) as opened:
        return [opened.send_c_store(one).get("Status") if opened.is_established else None for one in datasets]


def eventually(condition, timeout_s=180):
    """Wait for a condition's first true value. The limit only keeps a failure from hanging."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value


@contextmanager
def reserved_port():
    """A socket at which nothing answers, and whose port no other program can take until it is closed."""
    with socket.socket() as holder:
        holder.bind((LOOPBACK, 0))
        yield holder


class FakePacs:
    """Keeps every object that it is sent, copies too."""

    def __init__(self):
        self.received = []
        self.is_down = False
        #: The status for a dataset.
        self.answer = lambda dataset: 0

    def of(self, files):
        """What it has of the study of some files."""
        study = study_tags(files)["StudyInstanceUID"]
        return [dataset for dataset in self.received if dataset.StudyInstanceUID == study]

    def _requested(self, event):
        if self.is_down:
            event.assoc.acse.send_reject(2, 3, 1)
            event.assoc.kill()

    def _store(self, event):
        dataset = event.dataset
        dataset.file_meta = event.file_meta
        if (status := self.answer(dataset)) == 0:
            self.received.append(dataset)
        return status

    @contextmanager
    def running(self, without=(), syntaxes=None, tls=None):
        """It takes every class but those ``without``."""
        entity = pynetdicom.AE("PACS")
        for context in pynetdicom.AllStoragePresentationContexts:
            if context.abstract_syntax not in without:
                entity.add_supported_context(context.abstract_syntax, syntaxes)
        handlers = [(pynetdicom.evt.EVT_REQUESTED, self._requested), (pynetdicom.evt.EVT_C_STORE, self._store)]
        server = entity.start_server((LOOPBACK, 0), block=False, evt_handlers=handlers, ssl_context=tls)
        self.port = server.server_address[1]
        self.address = f"PACS@{LOOPBACK}:{self.port}"
        try:
            yield self
        finally:
            entity.shutdown()

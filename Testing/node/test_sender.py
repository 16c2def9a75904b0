import pytest
from pydicom import dcmread, uid

pytest.importorskip("pynetdicom")

from ProstateSegmentationLib.node.sender import RefusedError, SendError, UnreachableError, UnsupportedError, associated
from ProstateSegmentationLib.node.settings import Destination, Settings
from Testing.node.peers import LOOPBACK, FakePacs, new_study, phantom, reserved_port


@pytest.fixture
def dataset(tmp_path):
    return dcmread(new_study(tmp_path / "study", phantom().image[:, :, :1])[0])


def store(port, dataset, **options):
    with associated(Destination("PACS", LOOPBACK, port), Settings(**options), [dataset]) as send:
        send(dataset)


def test_a_pacs_that_knows_only_implicit_vr_gets_that(dataset):
    with FakePacs().running(syntaxes=[uid.ImplicitVRLittleEndian]) as pacs:
        store(pacs.port, dataset)
    assert [(one.file_meta.TransferSyntaxUID, one.PixelData) for one in pacs.received] == [
        (uid.ImplicitVRLittleEndian, dataset.PixelData)
    ]


def test_each_way_of_failing_is_told_apart(dataset):
    with reserved_port() as holder, pytest.raises(UnreachableError, match="cannot be reached"):
        store(holder.getsockname()[1], dataset)
    with FakePacs().running(without=[uid.MRImageStorage]) as pacs, pytest.raises(UnsupportedError, match="MR Image"):
        store(pacs.port, dataset)
    with FakePacs().running() as pacs:
        pacs.answer = lambda dataset: 0xA700
        with pytest.raises(RefusedError, match=r"A700 \(Refused: Out of Resources"):
            store(pacs.port, dataset)
        pacs.is_down = True
        with pytest.raises(UnreachableError, match=r"rejected the association \(Temporary congestion"):
            store(pacs.port, dataset)


def test_a_warning_counts_as_stored(dataset):
    seen = []
    with FakePacs().running() as pacs:
        pacs.answer = lambda dataset: seen.append(dataset.SOPInstanceUID) or 0xB000
        store(pacs.port, dataset)
    assert seen == [dataset.SOPInstanceUID]


def test_with_tls_nothing_goes_to_a_stranger_or_in_the_clear(dataset, certificates):
    with FakePacs().running(tls=certificates["peer"].context(server=True)) as pacs:
        store(pacs.port, dataset, tls=certificates["node"])
    assert len(pacs.received) == 1
    for context in (certificates["stranger"].context(server=True), None):
        with FakePacs().running(tls=context) as pacs, pytest.raises(SendError, match="TLS"):
            store(pacs.port, dataset, tls=certificates["node"])
        assert pacs.received == []

"""The receiver and its inbox, with nothing to segment."""

import errno
import os
import re
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace

import pydicom
import pytest
import SimpleITK as sitk
from pydicom import dcmread, uid

pytest.importorskip("pynetdicom")

from pynetdicom import _config

from ProstateSegmentationLib.cli import build_parser
from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.io.reading import read_scan
from ProstateSegmentationLib.node import inbox, receiver, settings
from ProstateSegmentationLib.node.receiver import CANNOT_UNDERSTAND, DISCARDED, OUT_OF_RESOURCES, SUCCESS
from ProstateSegmentationLib.node.settings import AllowedSender, Settings
from ProstateSegmentationLib.structures import PRODUCT
from Testing.dicom_series import rewrite, write_enhanced
from Testing.dicom_tools import run
from Testing.node.peers import LOOPBACK, association, eventually, new_study, phantom, send

SMALL = phantom().image[40:72, 40:72, 6:12]


@contextmanager
def receiving(folder, **options):
    log, given = [], Settings(port=0, **options)
    with (
        inbox.open_inbox(folder, given.min_free_gb, log.append) as box,
        receiver.receiving(given, box, log.append) as port,
    ):
        yield SimpleNamespace(port=port, inbox=box, log=log, images=lambda: sorted(folder.glob("*/*.dcm")))


@pytest.fixture
def node(tmp_path):
    with receiving(tmp_path / "received", min_free_gb=0) as running:
        yield running


@pytest.fixture
def files(tmp_path):
    return new_study(tmp_path / "sent", SMALL)


def assert_reads_as(folder, paths):
    assert sitk.Hash(read_scan(folder).image) == sitk.Hash(read_scan(paths).image)


def test_it_answers_dcmtks_echo_with_or_without_its_title(node):
    assert "Received Echo Response (Success)" in run("echoscu", "-v", "-aec", "PROSTATE", LOOPBACK, node.port)
    assert "Received Echo Response (Success)" in run("echoscu", "-v", LOOPBACK, node.port)


@pytest.mark.parametrize(
    ("converter", "proposal", "syntax"),
    [
        (("dcmconv", "+ti"), "-xi", uid.ImplicitVRLittleEndian),
        (("dcmconv", "+te"), "-xe", uid.ExplicitVRLittleEndian),
        (("dcmconv", "+tb"), "-xb", uid.ExplicitVRBigEndian),
        (("dcmconv", "+td"), "-xd", uid.DeflatedExplicitVRLittleEndian),
        (("dcmcjpeg", "+e1"), "-xs", uid.JPEGLosslessSV1),
        (("dcmcjpls", "+el"), "-xt", uid.JPEGLSLossless),
        (("dcmcrle",), "-xr", uid.RLELossless),
    ],
    ids=lambda value: getattr(value, "keyword", ""),
)
def test_a_series_from_storescu_is_stored_as_it_came_and_reads_the_same(converter, proposal, syntax, node, files):
    converted = [path.with_suffix(".new") for path in files]
    for source, target in zip(files, converted, strict=True):
        run(*converter, source, target)
    run("storescu", proposal, "--required", "-aec", "PROSTATE", LOOPBACK, node.port, *converted)
    assert [dcmread(path).file_meta.TransferSyntaxUID for path in node.images()] == [syntax] * len(files)
    assert_reads_as(node.images()[0].parent, files)


def test_a_jpeg_2000_image_is_stored_as_it_came(node):
    sample = dcmread(Path(pydicom.__file__).parent / "data/test_files/MR_small_jp2klossless.dcm")
    assert send(node.port, [sample]) == [SUCCESS]
    stored = dcmread(node.images()[0])
    assert (stored.file_meta.TransferSyntaxUID, stored.PixelData) == (uid.JPEG2000Lossless, sample.PixelData)


def test_a_sender_that_offers_a_lossy_syntax_too_is_asked_for_the_lossless_one(node, files):
    run("storescu", "-xx", "--combine", "--required", LOOPBACK, node.port, files[0])
    assert dcmread(node.images()[0]).file_meta.TransferSyntaxUID == uid.ExplicitVRLittleEndian


def test_an_enhanced_image_is_stored(node, files, tmp_path):
    assert send(node.port, [write_enhanced([SMALL], tmp_path / "enhanced.dcm")]) == [SUCCESS]
    assert_reads_as(node.images()[0].parent, files)


def test_an_image_is_on_disk_before_its_success_is_reported(node, files, monkeypatch):
    synced, sync = [], os.fsync
    monkeypatch.setattr(os, "fsync", lambda file: (sync(file), synced.append(os.fstat(file).st_ino)))
    assert send(node.port, files[:1]) == [SUCCESS]
    (stored,) = node.images()
    assert stored.stat().st_ino in synced
    assert os.name == "nt" or synced[-1] == stored.parent.stat().st_ino


def test_three_senders_with_the_same_and_other_images_make_one_copy_of_each(node, files, tmp_path):
    other = new_study(tmp_path / "other", SMALL)
    with ThreadPoolExecutor(3) as pool:
        statuses = pool.map(lambda part: send(node.port, part), [files, files[::-1] + other, other[::-1] + files])
    assert {status for part in statuses for status in part} == {SUCCESS}
    assert ([study.images for study in node.inbox.studies()], len(node.images())) == ([6, 6], 12)


def test_images_that_come_again_change_nothing(node, files):
    send(node.port, files)
    (study,) = node.inbox.studies()
    with node.inbox.changing(study):
        study.is_waiting = False
    before = {path: path.read_bytes() for path in node.images()}
    rewrite(files, lambda dataset: setattr(dataset.file_meta, "TransferSyntaxUID", uid.ImplicitVRLittleEndian))
    assert set(send(node.port, files)) == {SUCCESS}
    assert ({path: path.read_bytes() for path in node.images()}, study.is_waiting) == (before, False)


def test_slices_that_an_anonymiser_gave_one_uid_are_all_stored(node, tmp_path):
    send(node.port, new_study(tmp_path / "sent", SMALL, SOPInstanceUID="1.2.3"))
    assert len(node.images()) == 6


def test_two_patients_with_one_study_uid_are_two_studies(node, tmp_path):
    for name in ("one", "two"):
        send(node.port, new_study(tmp_path / name, SMALL, StudyInstanceUID="1.2.3"))
    assert [study.images for study in node.inbox.studies()] == [6, 6]


@pytest.mark.filterwarnings("ignore:Invalid value")
def test_no_path_holds_a_senders_text(node, tmp_path):
    texts = dict.fromkeys(["PatientID", "StudyInstanceUID", "SeriesInstanceUID", "AccessionNumber"], "../../CON")
    assert set(send(node.port, new_study(tmp_path / "sent", SMALL, **texts), calling="../X")) == {SUCCESS}
    names = [path.relative_to(tmp_path).as_posix() for path in node.images()]
    assert len(names) == 6
    assert all(re.fullmatch(r"received/\d{8}-\d{6}-[0-9a-f]{8}/[0-9a-f]{24}\.dcm", name) for name in names)


def test_what_is_no_mr_image_or_is_our_own_starts_nothing(node, files):
    ours, capture, ct = map(dcmread, files[:3])
    ours.Manufacturer = PRODUCT
    capture.SOPClassUID, ct.SOPClassUID = uid.SecondaryCaptureImageStorage, uid.CTImageStorage
    assert send(node.port, [ours, capture]) == [SUCCESS, DISCARDED]
    with association(node.port, [ct]) as opened:
        assert [context.abstract_syntax for context in opened.rejected_contexts] == [uid.CTImageStorage]
    assert (node.inbox.studies(), node.images()) == ([], [])


def test_a_damaged_image_is_refused_and_missed_until_it_comes_whole(node, files, tmp_path, monkeypatch):
    short, nameless = tmp_path / "short.dcm", dcmread(files[1])
    short.write_bytes(files[0].read_bytes()[:-100])
    del nameless.StudyInstanceUID
    monkeypatch.setattr(_config, "STORE_SEND_CHUNKED_DATASET", True)
    with association(node.port, [nameless]) as opened:
        assert [opened.send_c_store(one).Status for one in (short, nameless)] == [CANNOT_UNDERSTAND] * 2
    (study,) = node.inbox.studies()
    assert (list(study.refused.values()), node.images()) == ([nameless.SeriesInstanceUID], [])
    assert (send(node.port, files[:1]), study.refused) == ([SUCCESS], {})


def test_a_nearly_full_disk_refuses_images_until_there_is_room(files, tmp_path, monkeypatch):
    disk = SimpleNamespace(free=10**9 + 100)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: disk)
    with receiving(tmp_path / "received") as node:
        assert (send(node.port, files[:1]), node.images()) == ([OUT_OF_RESOURCES], [])
        assert "Refused an image from SCANNER: the disk is nearly full." in node.log
        disk.free *= 2
        assert send(node.port, files[:1]) == [SUCCESS]


def test_a_failed_write_is_no_success_and_leaves_no_file(node, files, monkeypatch):
    def fail(_):
        raise OSError(errno.EIO, "Input/output error")

    send(node.port, files[:1])
    before = set(node.inbox.folder.rglob("*"))
    monkeypatch.setattr(os, "fsync", fail)
    assert send(node.port, files[1:2]) == [OUT_OF_RESOURCES]
    assert set(node.inbox.folder.rglob("*")) == before


def test_the_help_states_the_limits_that_hold(capsys):
    with pytest.raises(SystemExit):
        build_parser().parse_args(["listen", "--help"])
    text = " ".join(capsys.readouterr().out.split())
    assert f"{settings.MAX_ASSOCIATIONS} associations at once, {settings.MAX_OBJECT_BYTES // 10**6} MB an" in text
    assert f"{settings.MAX_STUDY_IMAGES:,} images a study" in text


def test_a_study_ends_at_its_limit_of_images(node, files, monkeypatch):
    monkeypatch.setattr(inbox, "MAX_STUDY_IMAGES", 2)
    assert send(node.port, files[:3]) == [SUCCESS, SUCCESS, OUT_OF_RESOURCES]


def test_the_limit_of_size_is_for_each_object_also_once_it_is_inflated(node, files, tmp_path, monkeypatch):
    monkeypatch.setattr(receiver, "MAX_OBJECT_BYTES", 10_000)
    assert set(send(node.port, files)) == {SUCCESS}
    large = dcmread(new_study(tmp_path / "large", sitk.Image([100, 100, 1], sitk.sitkUInt16))[0])
    assert send(node.port, [large]) == [None]
    assert any("over 0.01 MB" in line for line in node.log)
    large.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    assert (send(node.port, [large]), len(node.images())) == ([CANNOT_UNDERSTAND], 6)


def test_one_association_too_many_is_told_to_come_back(node, files, monkeypatch):
    monkeypatch.setattr(receiver, "MAX_ASSOCIATIONS", 2)
    with ExitStack() as stack:
        opened = [stack.enter_context(association(node.port)) for _ in range(3)]
        assert [one.is_established for one in opened] == [True, True, False]
        assert opened[2].acceptor.primitive.result_str == "Rejected Transient"
    eventually(lambda: send(node.port, files[:1]) == [SUCCESS])


def test_only_the_allowed_senders_are_admitted_and_only_to_its_own_title(tmp_path):
    def admits(calling, called="PROSTATE"):
        with association(node.port, calling=calling, called=called) as opened:
            return opened.is_established

    allowed = tuple(map(AllowedSender.parse, ["MR1", f"MR2@{LOOPBACK}", "MR3@192.0.2.7"]))
    with receiving(tmp_path / "a", allowed=allowed) as node:
        assert list(map(admits, ["MR1", "MR2", "MR3", "MR4"])) == [True, True, False, False]
        assert not admits("MR1", "ARCHIVE")
        eventually(lambda: f"Refused MR1 at {LOOPBACK}: it called ARCHIVE, and this is PROSTATE." in node.log)
    with receiving(tmp_path / "b", allowed=allowed[2:]) as node:
        assert not admits("MR3")
        assert node.log == [f"Refused a connection from {LOOPBACK}, which --allow does not name."]


def test_tls_admits_the_peer_alone_and_a_silent_caller_holds_up_nobody(files, certificates, tmp_path):
    peer, stranger = certificates["peer"], certificates["stranger"]
    with receiving(tmp_path / "received", tls=certificates["node"], min_free_gb=0) as node:
        with socket.create_connection((LOOPBACK, node.port)):
            assert send(node.port, files[:1], tls=peer.context(server=False)) == [SUCCESS]
        assert send(node.port, files[1:2]) == send(node.port, files[1:2], tls=stranger.context(server=False)) == [None]
        run("storescu", "+tls", peer.key, peer.certificate, "+cf", peer.authority, LOOPBACK, node.port, files[2])
        assert len(node.images()) == 2


def test_a_second_node_gets_neither_the_folder_nor_the_port(node, tmp_path):
    with pytest.raises(InputError, match="another run is using it"), receiving(node.inbox.folder):
        pass
    with pytest.raises(InputError, match="Cannot listen"), receiver.receiving(Settings(port=node.port), None, print):
        pass


def test_a_restart_finds_each_study_as_it_was_and_passes_over_a_damaged_one(files, tmp_path):
    with receiving(tmp_path / "received", min_free_gb=0) as node:
        send(node.port, files[:4] + new_study(tmp_path / "other", SMALL))
        first, second = node.inbox.studies()
    (tmp_path / "received" / second.name / inbox.STATE).write_text("{")
    with receiving(tmp_path / "received", min_free_gb=0) as node:
        assert node.inbox.studies() == [first]
        assert second.name in node.log[0]
        send(node.port, files)
        assert [(study.name, study.images) for study in node.inbox.studies()] == [(first.name, 6)]


def test_a_study_that_was_deleted_can_be_sent_anew(node, files):
    send(node.port, files)
    shutil.rmtree(node.images()[0].parent)
    assert set(send(node.port, files)) == {SUCCESS}
    assert ([study.images for study in node.inbox.studies()], len(node.images())) == ([6], 6)

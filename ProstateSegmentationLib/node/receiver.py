"""The storage and verification services (C-STORE and C-ECHO), and who may use them."""

import os
import socket
import threading
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from socketserver import TCPServer
from typing import Any

from pydicom import Dataset, uid
from pynetdicom import AE, AllStoragePresentationContexts, evt
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]
from pynetdicom.transport import ThreadedAssociationServer

from ..errors import InputError
from ..structures import PRODUCT
from .inbox import Image, Inbox, NoRoomError
from .loops import Log
from .settings import MAX_ASSOCIATIONS, MAX_OBJECT_BYTES, NETWORK_TIMEOUT_S, Settings, endpoint

MR_CLASSES = (uid.MRImageStorage, uid.EnhancedMRImageStorage, uid.LegacyConvertedEnhancedMRImageStorage)
#: The first that a sender offers in a context is taken. The lossy ones come last, so that none compresses for us.
TRANSFER_SYNTAXES = (
    uid.ExplicitVRLittleEndian,
    uid.ImplicitVRLittleEndian,
    uid.JPEGLosslessSV1,
    uid.JPEGLossless,
    uid.JPEGLSLossless,
    uid.JPEG2000Lossless,
    uid.RLELossless,
    uid.DeflatedExplicitVRLittleEndian,
    uid.ExplicitVRBigEndian,
    uid.JPEG2000,
    uid.JPEGLSNearLossless,
    uid.JPEGExtended12Bit,
    uid.JPEGBaseline8Bit,
)
#: What travels with an MR study: spectra and colour maps, captures, presentation states, raw data, registrations and
#: segmentations, reports and key objects, PDF, and structure sets. A sender that had them refused would stop or retry.
_COMPANION_CLASSES = tuple(
    f"1.2.840.10008.5.1.4.1.1.{end}." for end in ("4.2", "4.3", "7", "11", "66", "67", "88", "104", "481.3")
)
#: The called AE title of DCMTK's and pynetdicom's programs, unless they are given one.
_ANY_TITLE = "ANY-SCP"

# The statuses of PS3.4 table B.2-1.
SUCCESS, DISCARDED, OUT_OF_RESOURCES, CANNOT_UNDERSTAND = 0x0000, 0xB006, 0xA700, 0xC000
# The result, source and reason of PS3.8 table 9-21.
_UNKNOWN_CALLING_TITLE, _UNKNOWN_CALLED_TITLE, _LIMIT_EXCEEDED = (1, 1, 3), (1, 1, 7), (2, 3, 2)
_MAX_PDU_BYTES = 1 << 20
_UNDEFINED_LENGTH = 0xFFFFFFFF


@contextmanager
def receiving(settings: Settings, inbox: Inbox, log: Log) -> Iterator[int]:
    """Store the images that arrive during the block, in threads of their own. Yields the port."""
    # pydicom's remarks on malformed values quote them.
    warnings.filterwarnings("ignore", module="pydicom")
    entity = AE(settings.ae_title)
    entity.maximum_associations, entity.maximum_pdu_size = MAX_ASSOCIATIONS, _MAX_PDU_BYTES
    entity.acse_timeout = entity.dimse_timeout = entity.network_timeout = NETWORK_TIMEOUT_S
    entity.add_supported_context(Verification)
    for context in AllStoragePresentationContexts:
        if context.abstract_syntax in MR_CLASSES or f"{context.abstract_syntax}.".startswith(_COMPANION_CLASSES):
            entity.add_supported_context(str(context.abstract_syntax), list(TRANSFER_SYNTAXES))
    handlers: list[Any] = [
        (evt.EVT_CONN_OPEN, _limit_size, [log]),
        (evt.EVT_REQUESTED, _admit, [settings, log]),
        (evt.EVT_C_STORE, _store, [inbox, log]),
    ]
    try:
        address = (settings.host, settings.port)
        server = entity.make_server(address, evt_handlers=handlers, server_class=_Server, settings=settings, log=log)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {endpoint(settings.host, settings.port)} ({error.strerror}); "
            "choose another address or port, or stop the program that has it."
        ) from error
    # After every 60 polls pynetdicom collects the garbage, which its finished associations need.
    threading.Thread(target=server.serve_forever, args=(0.2,), daemon=True).start()
    try:
        yield server.server_address[1]
    finally:
        TCPServer.shutdown(server)
        server.server_close()
        entity.shutdown()


class _Server(ThreadedAssociationServer):
    """pynetdicom's own shakes hands for TLS in the thread that accepts, where one silent caller would stop all."""

    daemon_threads = True
    request_queue_size = 4 * MAX_ASSOCIATIONS

    def __init__(self, *arguments: Any, settings: Settings, log: Log, **keywords: Any) -> None:
        self._tls = settings.tls.context(server=True) if settings.tls else None
        self._allowed, self._log = settings.allowed, log
        super().__init__(*arguments, **keywords)

    def server_bind(self) -> None:
        # On Windows, this option would let a second program take the same port.
        self.allow_reuse_address = os.name != "nt"
        TCPServer.server_bind(self)  # type: ignore[arg-type]

    def verify_request(self, request: Any, client_address: Any) -> bool:
        if self._allowed and not any(sender.covers(client_address[0]) for sender in self._allowed):
            self._log(f"Refused a connection from {client_address[0]}, which --allow does not name.")
            return False
        return True

    def finish_request(self, request: Any, client_address: Any) -> None:
        request.settimeout(NETWORK_TIMEOUT_S)
        request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        try:
            connection = self._tls.wrap_socket(request, server_side=True) if self._tls else request
        except OSError as error:
            self._log(f"Refused a connection from {client_address[0]}, as TLS failed ({error.strerror or error}).")
            return
        super().finish_request(connection, client_address)


class _SizeLimit:
    """Stands in for a connection's ``recv``, as pynetdicom would hold a message of any size in memory."""

    def __init__(self, event: evt.Event, log: Log) -> None:
        self._receive = event.assoc.dul.socket.recv  # type: ignore[union-attr]
        self._address, self._log = event.assoc.requestor.address, log
        #: Since the last object was dealt with.
        self.received_bytes = 0

    def __call__(self, count: int) -> bytearray:
        self.received_bytes += count
        if self.received_bytes > MAX_OBJECT_BYTES:
            self._log(f"Hung up on {self._address}: its message is not DICOM, or over {MAX_OBJECT_BYTES / 1e6:g} MB.")
            raise OSError("the message is too large")
        return self._receive(count)


def _limit_size(event: evt.Event, log: Log) -> None:
    event.assoc.dul.socket.recv = _SizeLimit(event, log)  # type: ignore[union-attr, method-assign, assignment]


def _admit(event: evt.Event, settings: Settings, log: Log) -> None:
    association: Any = event.assoc
    request, address = association.requestor.primitive, association.requestor.address
    calling, called = request.calling_ae_title, request.called_ae_title
    if settings.allowed and not any(one.ae_title == calling and one.covers(address) for one in settings.allowed):
        rejection, reason = _UNKNOWN_CALLING_TITLE, "--allow does not name it"
    elif called not in (settings.ae_title, _ANY_TITLE):
        rejection, reason = _UNKNOWN_CALLED_TITLE, f"it called {called}, and this is {settings.ae_title}"
    elif len(association.ae.active_associations) > MAX_ASSOCIATIONS:
        rejection, reason = _LIMIT_EXCEEDED, f"{MAX_ASSOCIATIONS} associations are open"
    else:
        return
    association.acse.send_reject(*rejection)
    log(f"Refused {calling} at {address}: {reason}.")
    association.kill()


def _store(event: evt.Event, inbox: Inbox, log: Log) -> int | Dataset:
    event.assoc.dul.socket.recv.received_bytes = 0  # type: ignore[union-attr]
    sender = event.assoc.requestor.ae_title
    try:
        dataset = _decoded(event)
        if dataset.get("Manufacturer") == PRODUCT:
            return SUCCESS
        if event.context.abstract_syntax not in MR_CLASSES:
            return DISCARDED
        image, is_whole = _identified(dataset, sender), _has_all_pixels(dataset)
    except Exception:  # pydicom meets damage with errors of every kind, whose texts may quote a patient's name.
        return _refusal(CANNOT_UNDERSTAND, "it is damaged, too large, or lacks its UIDs", sender, log)
    if not is_whole:
        inbox.note_refusal(image)
        return _refusal(CANNOT_UNDERSTAND, "its pixels are missing or cut short", sender, log)
    try:
        inbox.store(image, event.encoded_dataset())
    except (NoRoomError, OSError) as error:
        inbox.note_refusal(image)
        return _refusal(OUT_OF_RESOURCES, getattr(error, "strerror", None) or str(error), sender, log)
    return SUCCESS


def _refusal(code: int, reason: str, sender: str, log: Log) -> Dataset:
    log(f"Refused an image from {sender}: {reason}.")
    status = Dataset()
    status.Status, status.ErrorComment = code, reason.encode("ascii", "replace").decode()[:64]
    return status


def _decoded(event: evt.Event) -> Dataset:
    if event.context.transfer_syntax == uid.DeflatedExplicitVRLittleEndian:
        inflater = zlib.decompressobj(-zlib.MAX_WBITS)
        inflater.decompress(event.encoded_dataset(include_meta=False), MAX_OBJECT_BYTES)
        if not inflater.eof:
            raise ValueError("too large, or cut short")
    return event.dataset


def _identified(dataset: Dataset, sender: str) -> Image:
    def text(keyword: str) -> str:
        return str(dataset.get(keyword) or "").strip()

    study, series, instance = map(text, ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID"))
    if not (study and series and instance):
        raise ValueError("a UID is missing")
    # An anonymiser may give every slice the same instance UID. The position is taken as bytes, which cannot fail.
    position = dataset.get_item("ImagePositionPatient")
    place = bytes(position.value or b"").strip(b" \0").hex() if position else ""
    return Image(text("PatientID"), study, series, f"{instance} {place}", text("AccessionNumber"), sender)


def _has_all_pixels(dataset: Dataset) -> bool:
    pixels: Any = dataset.get_item("PixelData")
    return bool(pixels and pixels.value) and pixels.length in (len(pixels.value), _UNDEFINED_LENGTH)

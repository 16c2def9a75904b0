"""Storing objects at a destination (C-STORE)."""

import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from pydicom import Dataset
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian
from pynetdicom import AE, evt
from pynetdicom.association import Association
from pynetdicom.status import STORAGE_SERVICE_CLASS_STATUS, code_to_category

from .settings import NETWORK_TIMEOUT_S, Destination, Settings

#: For connecting, and again for the answer. With the pause between attempts, they stay under a minute.
_CONNECT_TIMEOUT_S = 10.0


class SendError(Exception):
    """An object may not have been stored. The text is a clause about the destination, such as "did not answer"."""


class UnreachableError(SendError):
    """There is no association, so no other study would fare better."""


class RefusedError(SendError):
    """The destination has not stored an object, but may store the next."""


class UnsupportedError(RefusedError):
    """The destination takes no object of that kind."""


@contextmanager
def associated(
    destination: Destination, settings: Settings, datasets: Sequence[Dataset]
) -> Iterator[Callable[[Dataset], None]]:
    """Open an association for some objects, and yield the function that stores one. Both raise `SendError`."""
    entity = AE(settings.ae_title)
    entity.connection_timeout = entity.acse_timeout = _CONNECT_TIMEOUT_S
    entity.dimse_timeout = entity.network_timeout = NETWORK_TIMEOUT_S
    # Every destination takes implicit VR, to which pynetdicom converts what is not compressed.
    plain = (ExplicitVRLittleEndian, ImplicitVRLittleEndian)
    kinds = [(one.SOPClassUID, syntax) for one in datasets for syntax in (one.file_meta.TransferSyntaxUID, *plain)]
    for kind, syntax in dict.fromkeys(kinds):
        entity.add_requested_context(kind, syntax)
    tls = (settings.tls.context(server=False), destination.host) if settings.tls else None
    try:
        association = entity.associate(
            destination.host,
            destination.port,
            ae_title=destination.ae_title,
            tls_args=tls,
            evt_handlers=[(evt.EVT_CONN_OPEN, _prepare_socket)],
        )
    except (OSError, UnicodeError) as error:
        raise UnreachableError("has a host name that cannot be found") from error
    if association.is_rejected:
        answer: Any = association.acceptor.primitive
        raise UnreachableError(f"rejected the association ({answer.reason_str})")
    if not association.is_established and not association.rejected_contexts:
        raise UnreachableError("cannot be reached, or TLS with it failed" if tls else "cannot be reached")
    try:
        yield partial(_store, association)
    finally:
        association.release()


def _prepare_socket(event: evt.Event) -> None:
    """pynetdicom leaves it without a timeout, and a destination that stopped reading would hold it for ever."""
    connection = event.assoc.dul.socket.socket  # type: ignore[union-attr]
    assert connection
    connection.settimeout(NETWORK_TIMEOUT_S)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)


def _store(association: Association, dataset: Dataset) -> None:
    kind = dataset.SOPClassUID
    if all(context.abstract_syntax != kind for context in association.accepted_contexts):
        raise UnsupportedError(f"does not accept {kind.name}")
    try:
        status = association.send_c_store(dataset).get("Status")
    except ValueError:
        raise UnsupportedError(f"does not accept {kind.name} as {dataset.file_meta.TransferSyntaxUID.name}") from None
    except RuntimeError:
        raise SendError("broke off") from None
    if status is None:
        raise SendError("broke off or did not answer")
    if code_to_category(status) not in ("Success", "Warning"):
        _, meaning = STORAGE_SERVICE_CLASS_STATUS.get(status, ("", "Failure"))
        raise RefusedError(f"refused {kind.name} with status {status:04X} ({meaning})")

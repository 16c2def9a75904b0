"""What a node is told: where it listens, whom it admits, where it sends, and its limits."""

import ipaddress
import math
import re
import socket
import ssl
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError

MAX_ASSOCIATIONS = 10
MAX_OBJECT_BYTES = 500 * 10**6
MAX_STUDY_IMAGES = 20_000
#: How long a peer may be silent before its connection is closed.
NETWORK_TIMEOUT_S = 30.0

#: DICOM's AE: printable ASCII without a backslash.
_AE_TITLE = re.compile(r"[ -\[\]-~]{1,16}")
_DESTINATION = re.compile(r"(?P<title>.+)@(?:\[(?P<ipv6>[^\]]+)\]|(?P<host>[\w.-]+)):(?P<port>[0-9]{1,5})")
_LAST_PORT = 65535


def check_ae_title(text: str) -> str:
    """An AE title without the spaces around it, which DICOM ignores."""
    if not _AE_TITLE.fullmatch(text.strip()):
        raise InputError(f"{text!r} is not an AE title; give 1 to 16 ASCII characters, without a backslash.")
    return text.strip()


@dataclass(frozen=True)
class Destination:
    """A PACS or workstation that gets the results."""

    ae_title: str
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> "Destination":
        """From ``AE@HOST:PORT``, with an IPv6 address in brackets."""
        found = _DESTINATION.fullmatch(text)
        if not found or not 0 < int(found["port"]) <= _LAST_PORT:
            raise InputError(f"{text!r} is not a destination; give it as AE@HOST:PORT, such as PACS@pacs.example:104.")
        return cls(check_ae_title(found["title"]), found["ipv6"] or found["host"], int(found["port"]))

    def __str__(self) -> str:
        return f"{self.ae_title}@{endpoint(self.host, self.port)}"


def endpoint(host: str, port: int) -> str:
    """``HOST:PORT``, with an IPv6 address in brackets."""
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


@dataclass(frozen=True)
class AllowedSender:
    """A calling AE title, from the addresses of one network or from any."""

    ae_title: str
    network: ipaddress.IPv4Network | ipaddress.IPv6Network | None = None

    @classmethod
    def parse(cls, text: str) -> "AllowedSender":
        """From ``AE``, ``AE@ADDRESS`` or ``AE@ADDRESS/BITS``."""
        if "@" not in text:
            return cls(check_ae_title(text))
        title, _, addresses = text.rpartition("@")
        try:
            network = ipaddress.ip_network(addresses, strict=False)
        except ValueError:
            raise InputError(
                f"{addresses!r} is not an IP address or network; allow a sender as AE, or as AE@ADDRESS in numbers."
            ) from None
        return cls(check_ae_title(title), network)

    def covers(self, address: str) -> bool:
        """Whether the sender may call from an IP address."""
        caller = ipaddress.ip_address(address)
        # A socket that listens on IPv6 shows IPv4 callers as ::ffff:a.b.c.d.
        return self.network is None or (getattr(caller, "ipv4_mapped", None) or caller) in self.network


@dataclass(frozen=True)
class Tls:
    """The PEM files for TLS 1.2 or later, which then holds for receiving and for sending."""

    certificate: Path
    #: None if the certificate's file holds the key too.
    key: Path | None = None
    #: The certificates that peers' own must be signed by. Without it senders need none, and destinations are checked
    #: against the system's.
    authority: Path | None = None

    def context(self, *, server: bool) -> ssl.SSLContext:
        """For the receiver, or else for the sender."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if server else ssl.PROTOCOL_TLS_CLIENT)
        context.minimum_version = ssl.TLSVersion.TLSv1_2
        try:
            # Without a password, OpenSSL would wait for one at the terminal.
            context.load_cert_chain(self.certificate, self.key, password="")
            if self.authority:
                context.load_verify_locations(self.authority)
                context.verify_mode = ssl.CERT_REQUIRED
            elif not server:
                context.load_default_certs()
        except OSError as error:
            files = ", ".join(str(path) for path in (self.certificate, self.key, self.authority) if path)
            raise InputError(
                f"Cannot set up TLS from {files} ({error.strerror}); give PEM files, and a key without a password."
            ) from error
        return context


@dataclass(frozen=True)
class Settings:
    """The network side of a node. Making one refuses whatever is unsafe or impossible."""

    host: str = "127.0.0.1"
    #: 0 takes any free port.
    port: int = 11112
    ae_title: str = "PROSTATE"
    #: If there are none, every program on this computer may send.
    allowed: tuple[AllowedSender, ...] = ()
    destinations: tuple[Destination, ...] = ()
    #: How long after its last image a study is taken to be complete.
    quiet_s: float = 60.0
    #: Images are refused that would leave less disk space than this.
    min_free_gb: float = 1.0
    tls: Tls | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "ae_title", check_ae_title(self.ae_title))
        object.__setattr__(self, "destinations", tuple(dict.fromkeys(self.destinations)))
        if not 0 <= self.port <= _LAST_PORT:
            raise InputError(f"There is no port {self.port}; give one up to {_LAST_PORT}.")
        if not 0 < self.quiet_s < math.inf:
            raise InputError("The quiet period must be above 0 seconds; give a longer one than any pause in a study.")
        if not 0 <= self.min_free_gb < math.inf:
            raise InputError("The disk space to keep free must be 0 GB or more.")
        if self.tls:
            self.tls.context(server=True)
        if not self.allowed and not _is_loopback(self.host):
            raise InputError(
                f"Other computers can reach the address {self.host!r}; name each sender's AE title with --allow."
            )


def _is_loopback(host: str) -> bool:
    try:
        entries = socket.getaddrinfo(host or None, 0, flags=socket.AI_PASSIVE)
    except (OSError, UnicodeError):
        raise InputError(f"There is no address {host!r}; give one of this computer's own.") from None
    return all(ipaddress.ip_address(entry[4][0]).is_loopback for entry in entries)

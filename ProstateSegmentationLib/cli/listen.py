"""`prostate-seg listen`: receive studies over DICOM, segment them, and send the results on."""

import argparse
import time
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import InputError
from ..export.formats import DICOM_FORMATS
from . import options
from .terminal import say

if TYPE_CHECKING:
    from ..node.settings import Settings

_LIMITS = (
    "Limits: 10 associations at once, 500 MB an object and 20,000 images a study. A silent peer is dropped after 30 s."
)


def add_parser(subparsers: options.Subparsers) -> argparse.ArgumentParser:
    parser = options.add_command(subparsers, "listen", "receive studies over DICOM, segment them and send the results")
    parser.epilog = _LIMITS
    add = parser.add_argument
    add("-o", "--output", metavar="DIR", type=Path, required=True, help="the batch folder for studies and results")
    add("--host", metavar="ADDRESS", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
    add("--port", metavar="N", type=options.count, default=11112, help="its port (default: %(default)s)")
    add("--ae-title", metavar="AE", default="PROSTATE", help="this node's AE title (default: %(default)s)")
    add(
        "--allow",
        metavar="AE[@ADDRESS]",
        action="append",
        default=[],
        help="admit only these senders; may be repeated, and is needed for any address but loopback",
    )
    add(
        "--quiet-seconds",
        metavar="SECONDS",
        type=options.number,
        default=60,
        help="segment a study this long after its last image (default: %(default)s)",
    )
    add(
        "--export",
        metavar="KINDS",
        action="append",
        help=f"what to write for each case; the DICOM kinds are sent (default: {','.join(DICOM_FORMATS)})",
    )
    add("--send", metavar="AE@HOST:PORT", action="append", default=[], help="a destination; may be repeated")
    add(
        "--min-free-gb",
        metavar="GB",
        type=options.number,
        default=1,
        help="refuse images that would leave less disk space (default: %(default)s)",
    )
    add(
        "--timeout",
        metavar="SECONDS",
        type=options.number,
        default=600,
        help="when to give up on a study (default: %(default)s)",
    )
    add = parser.add_argument_group("TLS, for receiving and sending").add_argument
    add("--tls-cert", metavar="FILE.pem", type=Path, help="this node's certificate, which turns TLS on")
    add("--tls-key", metavar="FILE.pem", type=Path, help="its private key, unless that is in the same file")
    add("--tls-ca", metavar="FILE.pem", type=Path, help="the authority that must have signed each peer's certificate")
    options.add_method_options(parser)
    parser.set_defaults(run=run)
    return parser


def _settings(arguments: argparse.Namespace) -> "Settings":
    from ..node.settings import AllowedSender, Destination, Settings, Tls

    if not arguments.tls_cert and (arguments.tls_key or arguments.tls_ca):
        raise InputError("TLS needs this node's own certificate; give it with --tls-cert.")
    return Settings(
        host=arguments.host,
        port=arguments.port,
        ae_title=arguments.ae_title,
        allowed=tuple(map(AllowedSender.parse, arguments.allow)),
        destinations=tuple(map(Destination.parse, arguments.send)),
        quiet_s=arguments.quiet_seconds,
        min_free_gb=arguments.min_free_gb,
        tls=Tls(arguments.tls_cert, arguments.tls_key, arguments.tls_ca) if arguments.tls_cert else None,
    )


def run(arguments: argparse.Namespace) -> int:
    """It ends only when it is told to, which is no failure."""
    settings, parameters = _settings(arguments), options.read_parameters(arguments)
    if not find_spec("pynetdicom"):
        raise InputError('Listening needs the package pynetdicom; install it with pip install "pynetdicom>=3".')

    from ..node.service import running_node
    from ..node.study import now

    def log(sentence: str) -> None:
        say(f"{now()} {' '.join(sentence.split())}")

    with running_node(
        arguments.output,
        settings,
        log,
        export=",".join(arguments.export or DICOM_FORMATS),
        library=arguments.library,
        parameters=parameters,
        atlases=arguments.atlases,
        timeout_s=arguments.timeout,
    ):
        try:
            while True:
                time.sleep(0.2)
        except KeyboardInterrupt:
            log("Stopping. The next start goes on from here.")
    return 0

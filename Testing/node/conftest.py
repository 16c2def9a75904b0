import pytest

from ProstateSegmentationLib.node.settings import Tls
from Testing.dicom_tools import run


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    """The TLS files of two parties that trust each other, and of a stranger who trusts the first."""
    folder = tmp_path_factory.mktemp("certificates")
    for name in ("node", "peer", "stranger"):
        run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes",
            "-subj", f"/CN={name}", "-addext", "subjectAltName=IP:127.0.0.1",
            "-keyout", folder / f"{name}.key", "-out", folder / f"{name}.pem")  # fmt: skip
    trusts = {"node": "peer", "peer": "node", "stranger": "node"}
    return {
        name: Tls(folder / f"{name}.pem", folder / f"{name}.key", folder / f"{other}.pem")
        for name, other in trusts.items()
    }

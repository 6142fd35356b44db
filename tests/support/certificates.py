"""Certificates for a Nomad that demands TLS."""

import subprocess
from pathlib import Path
from typing import NamedTuple

from tests.support.programs import require


class Certificates(NamedTuple):
    ca: str
    server_cert: str
    server_key: str
    client_cert: str
    client_key: str


def make_certificates(folder: Path) -> Certificates:
    """As Nomad's own `tls` command makes them. The server's names are server.global.nomad, localhost and 127.0.0.1."""
    for arguments in (["ca", "create"], ["cert", "create", "-server"], ["cert", "create", "-cli"]):
        subprocess.run([require("nomad"), "tls", *arguments], cwd=folder, check=True, capture_output=True)
    pairs = (f"global-{role}-nomad{part}" for role in ("server", "cli") for part in ("", "-key"))
    return Certificates(*(str(folder / f"{name}.pem") for name in ("nomad-agent-ca", *pairs)))

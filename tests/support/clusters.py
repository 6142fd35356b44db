"""Starts real servers, Nomad's and Placewise's. Everything listens on loopback, and no task is ever executed."""

import contextlib
import os
import shlex
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tests.support.certificates import Certificates
from tests.support.driver import ApiError, Cluster, Placewise, Unavailable, eventually
from tests.support.nomad_driver import Nomad
from tests.support.processes import free_port, supervised
from tests.support.programs import require

__all__ = [
    "AGAINST",
    "SERVERS",
    "ApiError",
    "Cluster",
    "Placewise",
    "eventually",
    "nomad",
    "placewise",
    "placewise_command",
]


MANAGE = Path(__file__).resolve().parents[2] / "manage.py"

# Server only, so no cloud fingerprinting; no update check and no Consul, so no outside traffic.
# The long grace keeps synthetic nodes ready without heartbeats.
NOMAD_CONFIG = """
data_dir             = "{data}/state"
bind_addr            = "127.0.0.1"
log_level            = "WARN"
disable_update_check = true
advertise {{
  http = "127.0.0.1"
  rpc  = "127.0.0.1"
  serf = "127.0.0.1"
}}
ports {{
  http = {http}
  rpc  = {rpc}
  serf = {serf}
}}
limits {{
  http_max_conns_per_client = 0
  rpc_max_conns_per_client  = 0
}}
consul {{
  address          = "unix://{data}/absent.sock"
  auto_advertise   = false
  server_auto_join = false
  client_auto_join = false
}}
server {{
  enabled          = true
  bootstrap_expect = 1
  heartbeat_grace  = "24h"
}}
"""
ACL_CONFIG = """
acl {
  enabled = true
}
"""
# For HTTP alone, so that synthetic nodes still register over plain RPC.
TLS_CONFIG = """
tls {{
  http                = true
  verify_https_client = true
  ca_file             = "{ca}"
  cert_file           = "{server_cert}"
  key_file            = "{server_key}"
}}
"""


def _wait_until_up(cluster: Cluster, path: str, log: Path) -> None:
    def up() -> bool:
        if cluster.process.poll() is not None:
            raise RuntimeError(f"{cluster.name} exited: {log.read_text()[-600:].strip()}")
        try:
            return bool(cluster.get(path))
        except (OSError, ApiError, Unavailable):
            return False

    eventually(up, f"{cluster.name} starting", 60, 0.05)


@contextlib.contextmanager
def nomad(*, acl: bool = False, tls: Certificates | None = None, version: str = "", more: str = "") -> Iterator[Nomad]:
    """A new, empty Nomad server that writes its log to disk, as in production.

    `version` is one of `programs.OLD_NOMADS`, and `more` is further configuration.
    """
    program = require(f"nomad-{version}" if version else "nomad")
    with tempfile.TemporaryDirectory() as data:
        ports = {"http": free_port(), "rpc": free_port(), "serf": free_port()}
        config, log = Path(data, "server.hcl"), Path(data, "log")
        security = (ACL_CONFIG if acl else "") + (TLS_CONFIG.format(**tls._asdict()) if tls else "")
        config.write_text(NOMAD_CONFIG.format(data=data, **ports) + security)
        Path(data, "more.hcl").write_text(more)
        with (
            supervised([program, "agent", f"-config={config}", f"-config={data}/more.hcl"], log) as process,
            contextlib.closing(Nomad(ports["http"], ports["rpc"], process)) as cluster,
        ):
            if tls:
                cluster.use_tls(tls)
            if acl:
                _wait_until_up(cluster, "/v1/status/leader", log)
                cluster.headers["X-Nomad-Token"] = cluster.put("/v1/acl/bootstrap")["SecretID"]
            _wait_until_up(cluster, "/v1/operator/keyring/keys", log)  # nodes can't register before the keyring
            yield cluster


def placewise_command() -> list[str]:
    """How to call the product: $PLACEWISE, else this checkout's manage.py."""
    return shlex.split(os.environ.get("PLACEWISE", "")) or [sys.executable, str(MANAGE)]


@contextlib.contextmanager
def placewise(
    *flags: str, data_dir: str | None = None, env: dict[str, str] | None = None, wait_for_reports: bool = True
) -> Iterator[Placewise]:
    """A Placewise server, new and empty unless `data_dir` holds an earlier one's state."""
    with tempfile.TemporaryDirectory() as scratch:
        port, log = free_port(), Path(scratch, "log")
        serve = ["serve", "--port", str(port), "--data-dir", data_dir or f"{scratch}/state"]
        serve += ["--wait-for-reports"] if wait_for_reports else []
        with (
            supervised([*placewise_command(), *serve, *flags], log, env) as process,
            contextlib.closing(Placewise(port, process)) as cluster,
        ):
            cluster.log = log
            _wait_until_up(cluster, "/v1/status/leader", log)
            try:
                yield cluster
            finally:
                sys.stderr.write(log.read_text(errors="replace")[-5000:])  # pytest shows it if the test failed


SERVERS = {"nomad": nomad, "placewise": placewise}
AGAINST = os.environ.get("AGAINST") or "lab"
if AGAINST not in ("lab", *SERVERS):
    raise ValueError(f"AGAINST must be lab, placewise or nomad, not {AGAINST!r}")

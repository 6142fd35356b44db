"""The outside programs that some tests need."""

import os
import shutil
from pathlib import Path

import pytest

POSTGRES = "install PostgreSQL (Debian: postgresql)"
OLD_NOMADS = ("1.6.3", "1.9.7")  # that the mirror follows too
HOW_TO_GET = {
    "nomad": "put it on PATH or set NOMAD_BIN (conda-forge: nomad=1.11.3)",
    **{f"nomad-{old}": f"put conda-forge's nomad={old} in a prefix beside that of NOMAD_BIN" for old in OLD_NOMADS},
    "redis-server": "install Redis (Debian: redis-server)",
    "chromium": "install Chromium (Debian: chromium)",
    "pgbouncer": "install PgBouncer (Debian: pgbouncer)",
    "nginx": "install nginx (Debian: nginx)",
    "systemd-analyze": "install systemd (Debian: systemd)",
    "initdb": POSTGRES,
    "postgres": POSTGRES,
}


def find(name: str) -> str | None:
    """The program's absolute path, if it is installed."""
    if name == "nomad":
        name = os.environ.get("NOMAD_BIN") or name
    elif name.startswith("nomad-") and (newest := find("nomad")):  # .tools/nomad-1.9.7 lies beside .tools/nomad
        name = str(Path(newest).parents[1].with_name(name) / "bin" / "nomad")
    # Debian keeps PostgreSQL's server programs off PATH, and /usr/sbin off a user's.
    postgres = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    found = shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), *map(str, postgres), "/usr/sbin"]))
    return os.path.abspath(found) if found else None


def require(name: str) -> str:
    """The program's path. Without it the test is skipped, except in CI, where a skip would hide a broken set-up."""
    if found := find(name):
        return found
    message = f"{name} not found: {HOW_TO_GET.get(name, 'put it on PATH')}"
    if os.environ.get("CI", "").lower() == "true":
        pytest.fail(message, pytrace=False)
    pytest.skip(message)

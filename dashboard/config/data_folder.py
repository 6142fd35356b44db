"""The folder that holds the SQLite database and the secret key. Only its owner may read either."""

import contextlib
import os
import secrets
import tempfile
from functools import cache
from pathlib import Path


def create(folder: Path) -> None:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)


@cache
def secret_key(folder: Path) -> str:
    """Generated once. It is linked into place whole, so processes that start together read the same one."""
    path = folder / "secret-key"
    if not path.exists():
        create(folder)
        with tempfile.NamedTemporaryFile("w", dir=folder) as draft, contextlib.suppress(FileExistsError):
            draft.write(secrets.token_urlsafe(50))
            draft.flush()
            os.fsync(draft.fileno())
            os.link(draft.name, path)
    return path.read_text().strip()


@cache
def shared_secret_key() -> str:
    """For servers that share a database, and may share no folder."""
    from dashboard.models import SecretKey  # settings import this module

    return SecretKey.objects.get_or_create(pk=1, defaults={"value": secrets.token_urlsafe(50)})[0].value

"""The two ways to open the database: to write, one at a time, and to read one consistent state."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection, transaction

# Taken before any write transaction begins. Threads that met inside SQLite would poll for its lock instead,
# and one that took the two locks in the other order would deadlock with a pass.
write_lock = threading.RLock()


@contextmanager
def reading() -> Iterator[None]:
    """Every query inside sees the same committed state, and no writer is held up."""
    if connection.in_atomic_block:
        yield
        return
    connection.ensure_connection()
    with _deferred() if connection.vendor == "sqlite" else _repeatable():
        yield


@contextmanager
def _deferred() -> Iterator[None]:
    mode = connection.transaction_mode  # type: ignore[attr-defined]
    connection.transaction_mode = "DEFERRED"  # type: ignore[attr-defined]
    try:
        with transaction.atomic():
            yield
    finally:
        connection.transaction_mode = mode  # type: ignore[attr-defined]


@contextmanager
def _repeatable() -> Iterator[None]:
    with transaction.atomic():
        with connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        yield

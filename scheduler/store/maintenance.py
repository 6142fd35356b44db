"""What each kind of database needs done for it."""

from contextlib import closing

from django.db import connection, transaction

from cluster.models import select
from cluster.transactions import write_lock

# PostgreSQL's own timeout covers a session that is idle in its transaction, but not one whose client froze half-way
# through sending a batch of statements, or through reading a result.
_END_FROZEN_WRITERS = """
    SELECT pid, pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = session_user AND application_name = 'placewise'
        AND backend_xid IS NOT NULL AND wait_event_type = 'Client' AND state_change < now() - %s * interval '1 second'
"""


def checkpoint() -> None:
    """For SQLite: copies its log into the database, while no process can write.

    Up to SQLite 3.51.2, a commit that restarts the log just as a checkpoint begins can corrupt the database
    (sqlite.org/wal.html#walresetbug). A connection can't checkpoint inside its own transaction, so one holds the lock
    and another copies. The modes that take the lock themselves go on without it when it is busy.
    """
    with closing(connection.copy()) as copier, copier.cursor() as cursor, write_lock, transaction.atomic():
        cursor.execute("PRAGMA wal_checkpoint(PASSIVE)")


def end_sessions_frozen_for(seconds: float) -> list[int]:
    """For PostgreSQL. Gives their process IDs."""
    return [pid for pid, _ in select(_END_FROZEN_WRITERS, seconds)]

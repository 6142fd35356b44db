"""What each kind of database needs done for it."""

from cluster.models import select

# PostgreSQL's own timeout covers a session that is idle in its transaction, but not one whose client froze half-way
# through sending a batch of statements, or through reading a result.
_END_FROZEN_WRITERS = """
    SELECT pid, pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = session_user AND application_name = 'placewise'
        AND backend_xid IS NOT NULL AND wait_event_type = 'Client' AND state_change < now() - %s * interval '1 second'
"""


def checkpoint() -> None:
    """For SQLite."""
    select("PRAGMA wal_checkpoint(PASSIVE)")


def end_sessions_frozen_for(seconds: float) -> list[int]:
    """For PostgreSQL. Gives their process IDs."""
    return [pid for pid, _ in select(_END_FROZEN_WRITERS, seconds)]

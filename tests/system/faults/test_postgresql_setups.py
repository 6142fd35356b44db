"""The ways that PostgreSQL is set up in the wild."""

import uuid

from tests.support.builders import job
from tests.support.processes import free_port
from tests.support.services import PgBouncer
from tests.support.team import Team

TIMEOUT = "from cluster.models import select; print(*select('SHOW idle_in_transaction_session_timeout')[0])"


def encoded(postgres, encoding):
    name = f"test_{uuid.uuid4().hex}"
    postgres.query(f"CREATE DATABASE {name} ENCODING '{encoding}' TEMPLATE template0")
    return postgres.url(name)


def test_a_database_that_cannot_hold_every_name_is_refused_at_the_start(tmp_path, postgres):
    with Team(tmp_path, DATABASE_URL=encoded(postgres, "LATIN1")) as team:
        refused = team.run("user", "first")
    assert (refused.returncode, "its encoding is LATIN1, and Placewise needs UTF8" in refused.stderr) == (1, True)


def test_one_without_an_encoding_serves_through_pgbouncer_as_the_second_of_two_hosts(tmp_path, postgres):
    with PgBouncer(postgres) as pooler:
        hosts = f"127.0.0.1:{free_port()},127.0.0.1:{pooler.port}"
        url = encoded(postgres, "SQL_ASCII").replace(f"127.0.0.1:{postgres.port}", hosts)
        with Team(tmp_path, DATABASE_URL=url, PLACEWISE_FROZEN_SECONDS="7") as team:
            server = team.server()
            server.run(job("größe-大"))
            assert [listed["ID"] for listed in server.get("/v1/jobs?prefix=gr%C3%B6")] == ["größe-大"]
            assert team.run("shell", "-v0", "-c", TIMEOUT).stdout == "7s\n"

"""What Placewise depends on fails, and scheduling resumes by itself."""

import json
import resource
import signal
import sqlite3
import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing

import psycopg
import pytest

from tests.support.builders import group, job
from tests.support.clusters import eventually
from tests.support.driver import Unavailable
from tests.support.team import Team, kill
from tests.system.faults.load import Load, prepare

IN_A_WRITE = "SELECT 1 FROM pg_stat_activity WHERE backend_xid IS NOT NULL AND application_name = 'placewise'"


def unwell(server):
    """What the health says, unless it is green."""
    try:
        server.get("/v1/agent/health?type=server")
    except Unavailable as error:
        message = json.loads(error.text)["server"]["message"]
        return "" if "in time" in message else message  # a busy machine may make any check late


def test_redis_may_be_flushed_stopped_and_restarted(on_sqlite, redis):
    on_sqlite.worker()
    server, load = on_sqlite.server(), Load()
    prepare(server)
    with load.on(server):
        load.goes_on()
        redis.call("FLUSHALL")
        load.goes_on()
        redis.stop()
        load.goes_on()
    load.audit(server)
    assert not load.refusals

    redis.start()
    load.submit(server)
    eventually(lambda: "cmdstat_brpop" in redis.call("INFO", "commandstats"), "the worker listening again", 60)
    load.audit(server)


def test_without_a_worker_the_queue_in_redis_stays_short(on_sqlite, redis):
    server = on_sqlite.server()
    for number in range(30):
        server.submit(job(f"job-{number}"))
        time.sleep(0.03)  # or one task would stand for many writes
    assert 0 < redis.call("LLEN", "placewise") <= 10


def test_postgresql_may_crash_and_restart(on_postgres, postgres):
    on_postgres.worker()
    server, load = on_postgres.server(), Load()
    prepare(server)
    with load.on(server):
        load.goes_on(30)
        postgres.stop()
        try:
            eventually(lambda: len(load.refusals) > 5, "writes being refused")
        finally:
            postgres.start()
        load.goes_on(30)
    load.audit(server)


def freeze_in_a_pass(worker, server, postgres):
    """Nothing else writes meanwhile, so a write that stays open is the frozen worker's."""
    for number in range(20):
        server.submit(job(f"large-{number}", group(count=1000, cpu=1, memory=10), kind="batch"))
        eventually(lambda: postgres.query(IN_A_WRITE) or server.idle(), "a pass", 60, every=0)
        worker.send_signal(signal.SIGSTOP)
        time.sleep(0.1)
        if postgres.query(IN_A_WRITE) and not server.idle():
            return f"large-{number}"
        worker.send_signal(signal.SIGCONT)
        server.stop(f"large-{number}", purge=True)
    raise AssertionError("the worker was never caught in a pass")


@pytest.mark.parametrize("fate", ["killed", "frozen"])
def test_another_worker_takes_over_a_pass(on_postgres, postgres, fate):
    on_postgres.environment["PLACEWISE_FROZEN_SECONDS"] = "3"
    worker, server = on_postgres.worker(), on_postgres.server()
    prepare(server)
    name = freeze_in_a_pass(worker, server, postgres)
    if fate == "killed":
        kill(worker)
    successor = on_postgres.worker()
    server.settle(60)

    if fate == "frozen":
        kill(successor)
        worker.send_signal(signal.SIGCONT)
        server.run(job("after"))
        assert len(server.live("after")) == 1, "the thawed worker works again"
    assert sorted(one["Name"] for one in server.allocs(name)) == sorted(f"{name}.app[{i}]" for i in range(1000))


def test_a_writer_frozen_half_way_through_a_batch_is_ended(on_postgres):
    """PostgreSQL's timeout for idle transactions does not apply to it."""
    on_postgres.environment["PLACEWISE_FROZEN_SECONDS"] = "2"
    server = on_postgres.server()
    options = {"application_name": "placewise", "options": "-c idle_in_transaction_session_timeout=100"}
    frozen = psycopg.connect(on_postgres.environment["DATABASE_URL"], **options)
    with pytest.raises(psycopg.OperationalError), frozen, frozen.pipeline():
        frozen.execute("SELECT * FROM cluster_ledger FOR UPDATE").fetchall()
        assert server.submit(job("web"))
        frozen.execute("SELECT 1").fetchall()
    eventually(lambda: "whose process froze" in on_postgres.log, "a line in the log")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can limit the files of another process")
def test_a_full_disk_refuses_writes_until_there_is_room(tmp_path):
    with Team(tmp_path) as team:
        server, load = team.server(), Load()
        prepare(server)
        unlimited = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
        with load.on(server):
            load.goes_on()
            resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (100_000, unlimited[1]))
            eventually(lambda: len(load.refusals) > 5, "writes being refused", 30)
            assert "disk" in load.refusals[0].text
            assert server.get("/v1/jobs"), "reading goes on"
            assert eventually(lambda: unwell(server), "the health failing", 30) == "the database refuses writes"
            resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, unlimited)
            load.goes_on()
        load.audit(server)
        eventually(lambda: not unwell(server), "the health mending")


def test_reads_are_answered_while_writes_wait_for_the_lock(tmp_path):
    with Team(tmp_path) as team, ThreadPoolExecutor(8) as pool:
        server = team.server()
        with closing(sqlite3.connect(tmp_path / "data" / "placewise.sqlite3", timeout=30)) as holder:
            holder.execute("BEGIN IMMEDIATE")
            writes = [pool.submit(server.submit, job(f"job-{number}")) for number in range(8)]
            assert not wait(writes, 0.3).done
            assert server.get("/v1/jobs") == []
            assert "writes have been waiting" in eventually(lambda: unwell(server), "the health failing", 30)
        assert all(write.result() for write in writes)
        eventually(lambda: not unwell(server), "the health mending")

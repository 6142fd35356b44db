"""PostgreSQL and Redis, started for a test on loopback, with their data in a temporary folder."""

import os
import pwd
import signal
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg
import redis

from tests.support.driver import eventually
from tests.support.processes import free_port
from tests.support.programs import require


class Service:
    """A context manager. `stop` and `start` keep the port and the data."""

    stop_signal = signal.SIGKILL
    owner = {}

    def __init__(self):
        self.port = free_port()

    def __enter__(self):
        self._scratch = tempfile.TemporaryDirectory()
        self.folder = self._scratch.name
        try:
            self.prepare()
            self.start()
        except BaseException:
            self._scratch.cleanup()
            raise
        return self

    def __exit__(self, *error):
        self.stop()
        self._scratch.cleanup()

    def prepare(self):
        pass

    def start(self):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen(self.command(), cwd=self.folder, **quiet, **self.owner)
        eventually(self.answers, f"{type(self).__name__} starting", 60)

    def stop(self):
        self.process.send_signal(self.stop_signal)
        self.process.wait()


class Redis(Service):
    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}/0"

    def command(self):
        return [require("redis-server"), "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]

    def call(self, *command):
        with redis.Redis.from_url(self.url) as client:
            return client.execute_command(*command)

    def answers(self):
        try:
            return self.call("PING")
        except redis.ConnectionError:
            return False


class Postgres(Service):
    stop_signal = signal.SIGQUIT  # as in a crash: the next start replays the log

    def url(self, database="postgres"):
        return f"postgres://placewise@127.0.0.1:{self.port}/{database}"

    def prepare(self):
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            nobody = pwd.getpwnam("nobody")
            self.owner = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
        options = ["--username=placewise", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"]
        subprocess.run(
            [require("initdb"), *options, "data"], cwd=self.folder, check=True, capture_output=True, **self.owner
        )

    def command(self):
        return [require("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", ""]

    def query(self, sql):
        with psycopg.connect(self.url(), autocommit=True) as connection:
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else None

    def answers(self):
        try:
            return self.query("SELECT 1")
        except psycopg.OperationalError:
            return False

    def new_database(self):
        """The URL of an empty one."""
        name = f"test_{uuid.uuid4().hex}"
        self.query(f"CREATE DATABASE {name}")
        return self.url(name)


class PgBouncer(Service):
    """In session mode, in front of every database of a PostgreSQL."""

    def __init__(self, postgres):
        super().__init__()
        self._postgres, self.owner = postgres, postgres.owner

    def prepare(self):
        os.chmod(self.folder, 0o755)
        Path(self.folder, "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self._postgres.port} user=placewise\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\n"
            "unix_socket_dir =\nauth_type = any\npool_mode = session\n"
        )

    def command(self):
        return [require("pgbouncer"), "pgbouncer.ini"]

    def answers(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

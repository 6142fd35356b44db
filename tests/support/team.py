"""Servers, workers and commands that share one cluster, as real processes."""

import contextlib
import os
import re
import subprocess
import sys

from tests.support.clusters import placewise_command
from tests.support.driver import Placewise, Unavailable, eventually
from tests.support.processes import free_port


class Team(contextlib.ExitStack):
    """Leaving it kills every process that it started."""

    def __init__(self, folder, **environment):
        super().__init__()
        self.folder, self.command = folder, placewise_command()
        self.environment = {**os.environ, "PLACEWISE_DATA_DIR": str(folder / "data"), **environment}
        self._log = folder / "log"
        self._log.touch()
        self.callback(lambda: sys.stderr.write(self.log[-8000:]))  # pytest shows it if the test failed

    @property
    def log(self):
        return self._log.read_text(errors="replace")

    def run(self, *arguments):
        return subprocess.run(
            [*self.command, *arguments], env=self.environment, cwd=self.folder, capture_output=True, text=True
        )

    def spawn(self, *arguments, **environment):
        with self._log.open("ab") as log:
            process = subprocess.Popen(
                [*self.command, *arguments], env=self.environment | environment, cwd=self.folder, stdout=log, stderr=log
            )
        self.callback(kill, process)
        return process

    def worker(self):
        return self.spawn("worker")

    def start_server(self, *flags, **environment):
        port = free_port()
        process = self.spawn("serve", "--port", str(port), *flags, **environment)
        return self.enter_context(contextlib.closing(Placewise(port, process)))

    def server(self, *flags, **environment):
        return ready(self.start_server(*flags, **environment))

    def sign_in(self, browser, server):
        """As the administrator, whose password exactly one server printed."""
        [password] = re.findall(r"as admin, password (\S+)", self.log)
        browser.get(f"{server.url}/login")
        form = {"username": "admin", "password": password, "csrfmiddlewaretoken": browser.cookies["placewise_csrf"]}
        assert browser.post(f"{server.url}/login", data=form).status_code == 302


def ready(server):
    def answers():
        assert server.process.poll() is None, "the server exited"
        with contextlib.suppress(OSError, Unavailable):
            return server.get("/v1/agent/health?type=server")

    eventually(answers, "the server starting", 90)
    return server


def kill(process):
    process.kill()
    process.wait()

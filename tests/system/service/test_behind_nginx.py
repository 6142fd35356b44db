"""The manual's set-up: two servers and a worker as its units start them, PostgreSQL, Redis, and nginx with TLS."""

import json
import re
import socket
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from signal import SIGTERM

import httpx
import pytest

from tests.support.builders import group, job, node
from tests.support.certificates import make_certificates
from tests.support.driver import Placewise, eventually
from tests.support.processes import free_port, supervised
from tests.support.programs import require
from tests.support.services import Postgres, Redis
from tests.support.team import Team, ready
from tests.system.service.examples import SERVER_UNIT, WORKER_UNIT, arguments_of, nginx_block


class Installation(Team):
    def start(self):
        self.port, self.files = free_port(), make_certificates(self.folder)
        self.url = f"https://127.0.0.1:{self.port}"
        self.environment |= {
            "DATABASE_URL": self.enter_context(Postgres()).new_database(),
            "REDIS_URL": self.enter_context(Redis()).url,
            "PLACEWISE_URL": self.url,
            "PLACEWISE_REGIONS": f"north={self.url}, south=https://south.test",
        }
        self.working = self.spawn(*arguments_of(WORKER_UNIT))
        self.servers = [self._server(free_port()) for _ in range(2)]
        for server in self.servers:
            ready(server)
        self._start_nginx()
        self.token = self.run("token", "create", "admin").stdout.strip()

    def _server(self, port):
        return self.enter_context(closing(Placewise(port, self.spawn(*arguments_of(SERVER_UNIT, port)))))

    def _start_nginx(self):
        block = nginx_block(
            {
                ":4646;": f":{self.servers[0].port};",
                ":4647;": f":{self.servers[1].port};",
                "listen 443": f"listen 127.0.0.1:{self.port}",
                "/etc/placewise/cert.pem": self.files.server_cert,
                "/etc/placewise/key.pem": self.files.server_key,
            }
        )
        paths = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        (self.folder / "nginx.conf").write_text(
            "daemon off; master_process off; pid nginx.pid; error_log stderr; events {}\n"
            f"http {{ log_format upstream $upstream_addr; access_log upstreams upstream; {paths}\n{block}}}"
        )
        command = [require("nginx"), "-e", "stderr", "-p", str(self.folder), "-c", "nginx.conf"]
        self.enter_context(supervised(command, self.folder / "log"))

        def listens():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == 0

        eventually(listens, "nginx starting", 30)

    def client(self, **options):
        trusted = ssl.create_default_context(cafile=self.files.ca)
        return httpx.Client(base_url=self.url, verify=trusted, trust_env=False, timeout=60, **options)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    require("nginx")
    with Installation(tmp_path_factory.mktemp("site")) as site:
        site.start()
        yield site
        assert "Traceback" not in site.log


@pytest.fixture
def api(site):
    with site.client(headers={"X-Nomad-Token": site.token}) as client:
        yield client


def test_a_job_is_explained_and_a_blocking_query_sees_it_placed(site, api):
    bulky = job("shop/web", group(memory=9000), Meta={"notes": "x" * 2**21})  # past nginx's own limit
    api.put("/v1/jobs", json={"Job": bulky}).raise_for_status()
    path = "/v1/job/shop%2Fweb/placement"
    eventually(lambda: api.get(path).json()["State"] == "blocked", "the worker's pass", 60)

    environment = {"NOMAD_ADDR": site.url, "NOMAD_CACERT": site.files.ca, "NOMAD_TOKEN": site.token}
    listed = subprocess.run([require("nomad"), "job", "status"], env=environment, capture_output=True, text=True)
    assert re.search(r"shop/web +service +50 +pending", listed.stdout), listed.stderr

    def wait_until_placed():
        answer = api.get(path)
        while answer.json()["State"] != "placed":
            answer = api.get(path, params={"index": answer.headers["X-Nomad-Index"], "wait": "10m"})

    with ThreadPoolExecutor(1) as pool:
        parked = pool.submit(wait_until_placed)
        api.put("/v1/nodes", json={"Nodes": [node("large", memory=10_000)]}).raise_for_status()
        parked.result(60)


def test_events_are_not_held_back(api):
    with api.stream("GET", "/v1/event/stream?topic=Job:news") as stream:
        api.put("/v1/jobs", json={"Job": job("news")}).raise_for_status()
        events = (event for line in stream.iter_lines() for event in json.loads(line).get("Events", []))
        assert next(events)["Type"] == "JobRegistered"


def test_one_sign_in_holds_at_both_servers_and_only_over_tls(site):
    with site.client(headers={"Origin": site.url, "X-Forwarded-For": "192.0.2.9"}) as browser:
        assert browser.get("/v1/jobs").status_code == 403
        assert browser.get("/jobs").headers["Location"] == "/login?next=/jobs"
        site.sign_in(browser, site)
        assert {cookie.secure for cookie in browser.cookies.jar} == {True}
        pages = [browser.get("/jobs").raise_for_status() for _ in range(4)]
        upstreams = (site.folder / "upstreams").read_text().split()[-3:]
        assert set(upstreams) == {f"127.0.0.1:{server.port}" for server in site.servers}
        assert "max-age" in pages[0].headers["Strict-Transport-Security"]
        assert "Region: north" in pages[0].text
        assert '<a href="https://south.test/">south</a>' in pages[0].text

        guess = {"username": "admin", "password": "wrong", "csrfmiddlewaretoken": browser.cookies["placewise_csrf"]}
        browser.post("/login", data=guess)
        assert "'admin' from '127.0.0.1' failed" in site.log, "a client can't choose its address"
    direct = httpx.get(f"{site.servers[0].url}/jobs", trust_env=False)
    assert direct.headers["Location"] == f"{site.url}/jobs"


def test_stopping_a_server_as_systemd_does_loses_no_request(site, api):
    """Last, as it stops them. To systemd, an end by SIGTERM is a clean one."""
    site.servers[0].process.terminate()
    assert site.servers[0].process.wait(30) in (0, -SIGTERM)
    for number in range(4):
        api.put("/v1/jobs", json={"Job": job(f"after-{number}")}).raise_for_status()
    eventually(lambda: api.get("/v1/job/after-3/placement").json()["State"] != "pending", "the worker's pass", 60)
    site.working.terminate()
    assert site.working.wait(30) in (0, -SIGTERM)

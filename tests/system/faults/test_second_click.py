"""Two clicks that reach different servers, and are both under way before either can write."""

import re
from concurrent.futures import ThreadPoolExecutor

import httpx
import psycopg

from tests.support.driver import eventually
from tests.support.team import ready

ADD = "/admin/cluster/node/add/"
NODE = {"name": "new", "datacenter": "dc1", "node_pool": "default", "status": "ready", "scheduling": "eligible"}
NODE |= {"cpu": 1000, "memory_mb": 1000, "disk_mb": 1000}
WAITING = "SELECT pid FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND query LIKE '%cluster_ledger%'"


def test_two_servers_give_one_answer_and_add_one_node(on_postgres, postgres):
    servers = [ready(server) for server in [on_postgres.start_server(), on_postgres.start_server()]]
    with httpx.Client(trust_env=False) as browser:
        on_postgres.sign_in(browser, servers[0])
        token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', browser.get(servers[0].url + ADD).text)[1]

    def click(server):
        with httpx.Client(trust_env=False, cookies=dict(browser.cookies), timeout=60) as tab:
            page = tab.post(server.url + ADD, data=NODE | {"csrfmiddlewaretoken": token}, follow_redirects=True)
        return page.url.path, page.text.count("was added successfully")

    with ThreadPoolExecutor(2) as pool, psycopg.connect(on_postgres.environment["DATABASE_URL"]) as holder:
        holder.execute("SELECT 1 FROM cluster_ledger FOR UPDATE")
        answers = pool.map(click, servers)
        eventually(lambda: len(postgres.query(WAITING)) >= 2, "both clicks waiting for the ledger", 30)

    assert list(answers) == [("/admin/cluster/node/", 1)] * 2
    assert len(servers[1].get("/v1/nodes")) == 1

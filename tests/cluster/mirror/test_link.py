"""Real Nomads that are old, crowded or without events. Whenever the mirror claims to be in step, it must be."""

import socket
import time
from contextlib import ExitStack

import pytest
from msgspec.structs import replace

from cluster import models
from cluster.mirror.status import read_status, update_status
from cluster.operations import writing
from tests.cluster.mirror.linked import linked
from tests.cluster.mirror.source import POLICY, differences, populate
from tests.support.builders import group, job, node, node_id, with_cores
from tests.support.certificates import make_certificates
from tests.support.clusters import nomad
from tests.support.programs import OLD_NOMADS

pytestmark = pytest.mark.usefixtures("hasty")
NO_EVENTS = "server { enable_event_broker = false }"


@pytest.fixture(scope="module")
def source():
    with nomad(more="limits { http_max_conns_per_client = 100 }") as server:
        server.add_nodes([with_cores("n1", [2000, 3000])])
        yield server


@pytest.mark.parametrize("version", OLD_NOMADS)
def test_an_old_nomad_is_followed_with_a_token_over_mutual_tls(lab, version, tmp_path, monkeypatch):
    monkeypatch.setattr("cluster.mirror.client.PAGE_SIZE", 3)
    files = make_certificates(tmp_path)
    tls = {"NOMAD_CACERT": files.ca, "NOMAD_CLIENT_CERT": files.client_cert, "NOMAD_CLIENT_KEY": files.client_key}
    with nomad(version=version, acl=True, tls=files) as source:
        populate(source)
        for number in range(30):  # past index 100, where the tokens of pages go wrong
            source.submit(job(f"small-{number}", group(cpu=10, memory=10), kind="batch"))
        source.settle()
        with linked(source.url, tls | {"NOMAD_TOKEN": source.token_for(POLICY)}) as mirror:
            assert not differences(source, lab)
            assert (read_status().gaps, read_status().polling) == ([], "")
            plan = lab.put("/v1/job/web/plan", {"Job": job("web", group(count=3)), "Diff": True})
            assert plan["Diff"]["Type"] == "None", "the file that runs is unchanged"
            source.stop("stuck", purge=True)
            source.stop("small-0", purge=True)
            for _ in range(2):
                source.stop("small-1")
            source.run(job("last", group(memory=9000)))
            mirror.settle()
            assert not differences(source, lab)
            source.put("/v1/namespace", {"Name": "later"})
            source.submit(job("late", group(memory=10), Namespace="later"))
            source.settle()
            mirror.settle()
            assert not differences(source, lab)


def test_a_namespace_made_later_is_never_claimed_before_it_is_there(source, lab):
    with linked(source.url) as mirror:
        for name in ("first", "second"):
            source.put("/v1/namespace", {"Name": name})
            source.submit(job("web", group(memory=10), Namespace=name))
            source.run(job(f"after-{name}", group(memory=10)))  # its events reach past those that the stream lacks
            mirror.settle()
            assert not differences(source, lab)


def test_a_stream_that_has_died_in_silence_is_made_up_for(source, lab, monkeypatch):
    with linked(source.url) as mirror:
        monkeypatch.setattr(mirror.link._stream, "take", lambda seconds: time.sleep(seconds))
        source.run(job("unheard", group(memory=10)))
        mirror.settle()
        assert not differences(source, lab)


def test_it_syncs_with_94_of_100_connections_taken(source, lab):
    for number in range(60):
        source.submit(job(f"idle-{number}", kind="batch", ParameterizedJob={}))
    with ExitStack() as others:
        for _ in range(94):
            others.enter_context(socket.create_connection(("127.0.0.1", source.port)))
        with linked(source.url):
            assert len(lab.get("/v1/jobs?prefix=idle")) == 60


def test_nodes_that_an_earlier_release_stored_get_their_cores(source, lab):
    with linked(source.url):
        [stored] = models.Node.where()
    with writing("mirror") as write:
        write.copy(models.Node, [replace(stored, node_resources=replace(stored.node_resources, processors=None))])
    update_status(source.url, format=0)
    with linked(source.url):
        assert models.Node.where()[0].mhz_by_core == {0: 2000, 1: 3000}


@pytest.mark.parametrize("acl", [False, True])
def test_without_events_it_says_what_is_off_and_polls(lab, acl, monkeypatch):
    monkeypatch.setattr("cluster.mirror.stream.GREETING_SECONDS", 0.2)
    with nomad(acl=acl, more=NO_EVENTS) as source:
        source.add_nodes([node("n1"), node("n2")])
        with linked(source.url, {"NOMAD_TOKEN": source.token_for(POLICY)} if acl else {}) as mirror:
            assert "enable_event_broker" in read_status().polling
            assert not read_status().gaps
            source.run(job("web"))
            source.put(f"/v1/node/{node_id('n1')}/purge")
            source.settle()
            mirror.settle()
            assert not differences(source, lab)

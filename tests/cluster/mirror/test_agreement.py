"""A mirror holds each failure in Nomad against its own account, and raises neither a false alarm nor none."""

import pytest

from cluster import models
from cluster.mirror.status import read_status
from scheduler.worker.comparing import Comparer
from tests.cluster.mirror.linked import linked
from tests.support.builders import NO_DEPLOYMENT, constraint, group, job, node, node_id
from tests.support.clusters import nomad

pytestmark = pytest.mark.usefixtures("hasty")
CSI = {"Type": "csi", "Source": "absent", "AccessMode": "single-node-writer", "AttachmentMode": "file-system"}


@pytest.fixture(scope="module")
def server():
    with nomad() as started:
        yield started


class Scene:
    """A datacenter of its own in the one Nomad, with two nodes of 1000 MB, and three of one class that suit nothing."""

    def __init__(self, source, mirror, dc):
        self.source, self.mirror, self.dc, self.comparer = source, mirror, dc, Comparer()
        source.add_nodes([node(f"{dc}-{name}", dc=dc, memory=1000) for name in "ab"])
        source.add_nodes([node(f"{dc}-{name}", dc=dc, drivers=("exec",)) for name in "xyz"])

    def run(self, name, *groups, **fields):
        return self.source.run(job(f"{self.dc}-{name}", *groups, Datacenters=[self.dc], **fields))["ID"]

    def compare(self):
        self.mirror.settle()
        while self.comparer.run_round():
            pass

    def result(self, evaluation):
        for _ in range(2):  # a difference has to outlast a poll
            self.compare()
        return models.Evaluation.objects.values_list("agreement", "differences").get(uuid=evaluation)


@pytest.fixture
def scene(server, lab, request):
    with linked(server.url) as mirror:
        yield Scene(server, mirror, f"dc{node_id(request.node.name)[:8]}")


def test_failures_of_each_kind_agree_and_are_counted(scene, lab):
    arm = constraint("${attr.cpu.arch}", "=", "arm64")
    failures = [
        lambda: scene.run("filtered", group(Constraints=[arm])),
        lambda: scene.run("system", group(memory=2000), kind="system"),
        lambda: scene.run("some", group(count=3, memory=600)),
    ]
    assert [scene.result(fail()) for fail in failures] == [("agrees", "")] * 3
    assert lab.get("/v1/mirror")["Agreement"]["Agrees"] == 3
    assert b'placewise_mirror_failures{result="agrees"} 3.0' in lab.raw("GET", "/metrics")
    assert "agrees with Nomad on every failure compared: 3" in lab.client.get("/mirror").text
    assert not lab.explain(f"{scene.dc}-some")["Warnings"]


def test_a_cause_that_is_not_modelled_is_marked_everywhere(scene, lab, monkeypatch):
    monkeypatch.setattr("scheduler.engine.ask.Ask.mounts", ())
    failed, name = scene.run("csi", group(Volumes={"data": CSI})), f"{scene.dc}-csi"
    result, text = scene.result(failed)
    assert result == "differs"
    assert "Placewise finds room for 1 allocation" in text
    assert 'Nomad counted 2 nodes filtered by "missing CSI Volume absent", and Placewise 0.' in text
    for path in (f"/v1/job/{name}/explain", f"/v1/evaluation/{failed}/explain"):
        assert text in lab.get(path)["Warnings"][0]
    for url in (f"/jobs/default/{name}", f"/evaluations/{failed}", "/mirror"):
        assert "missing CSI Volume absent&quot;, and Placewise 0" in lab.client.get(url).text
    assert b'placewise_mirror_failures{result="differs"} 1.0' in lab.raw("GET", "/metrics")
    scene.run("csi", group(memory=2000))
    scene.compare()
    assert not lab.explain(name)["Warnings"], "a new version is judged anew"


def test_a_wrong_count_of_room_is_noticed(scene, monkeypatch):
    monkeypatch.setattr("cluster.spec.node.Node.usable_cpu", 50)
    assert scene.result(scene.run("big", group(memory=2000))) == (
        "differs",
        'Group "app": Nomad counted 0 nodes exhausted on "cpu", and Placewise 2. '
        'Group "app": Nomad counted 2 nodes exhausted on "memory", and Placewise 0.',
    )


def test_allocations_placed_afterwards_are_taken_back(scene):
    failed = scene.run("big", group(cpu=1000, memory=2000))
    scene.run("hog", group(count=2, cpu=3500))  # so that cpu would now run out first
    assert scene.result(failed) == ("agrees", "")


def test_room_that_came_free_afterwards_is_no_difference(scene):
    scene.run("hog", group(count=2, cpu=3500))
    failed = scene.run("big", group(cpu=1000, memory=2000))
    scene.source.report(scene.source.live(f"{scene.dc}-hog"), "complete")
    assert scene.result(failed) == ("partly", "")


def test_an_update_that_may_have_begun_with_any_allocation_is_no_difference(scene):
    scene.run("web", group(count=2, memory=600, Update=NO_DEPLOYMENT))
    assert scene.result(scene.run("web", group(count=2, memory=1100, Update=NO_DEPLOYMENT))) == ("partly", "")


def test_a_port_in_the_network_of_a_task_is_held(scene):
    network = {"Networks": [{"ReservedPorts": [{"Label": "db", "Value": 5432}]}]}
    scene.run("old", group(count=2, resources=network))
    assert scene.result(scene.run("new", group(port=5432))) == ("agrees", "")


def test_a_node_that_is_handing_over_a_port_is_no_difference(scene):
    for memory in (100, 110):
        scene.run("web", group(count=2, memory=memory, port=8080, Update=NO_DEPLOYMENT))
    failed = scene.run("small", group(memory=10))
    [metrics] = scene.source.get(f"/v1/evaluation/{failed}")["FailedTGAllocs"].values()
    assert metrics["DimensionExhausted"] == {"network: port collision": 2}
    assert scene.result(failed) == ("partly", "")


@pytest.mark.parametrize("change", ["eligibility", "purge"])
def test_nothing_is_compared_once_a_node_has_changed(scene, change):
    scene.mirror.settle()
    failed = scene.run("big", group(memory=2000))
    scene.source.put(f"/v1/node/{node_id(f'{scene.dc}-a')}/{change}", {"Eligibility": "ineligible"})
    assert scene.result(failed) == ("skipped", "")


def test_a_purge_that_the_mirror_has_not_seen_yet_raises_no_alarm(scene):
    scene.mirror.settle()
    scene.source.put(f"/v1/node/{node_id(f'{scene.dc}-a')}/purge")
    failed, settled_at = scene.run("big", group(memory=2000)), read_status().settled_at
    while not models.Evaluation.objects.filter(uuid=failed, status="complete").exists():
        scene.mirror.link._apply_events(1)
    while scene.comparer.run_round():
        pass
    assert read_status().settled_at == settled_at
    assert scene.result(failed) == ("agrees", "")

import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from cluster.models import Node, Quota
from tests.support.builders import group, job, node
from tests.support.clusters import nomad

BARE = {"ID": "a", "Name": "n1", "Datacenter": "dc1", "NodeResources": {}}
QUOTA_HCL = 'name = "team"\r\nlimit {\r\n  region = "global"\r\n  region_limit {\r\n    cpu = 2500\r\n  }\r\n}\r\n'


def quota(region="global", **limits):
    return {"Name": "team", "Limits": [{"Region": region, "RegionLimit": limits}]}


def warnings_in(response):
    return [str(message) for message in response.context["messages"] if message.level_tag == "warning"]


def upload(operator, model, content):
    data = content if isinstance(content, bytes) else json.dumps(content).encode()
    return operator.client.post(operator.url(model, "upload"), {"file": SimpleUploadedFile("f", data)}, follow=True)


def test_uploaded_nodes_are_added_or_replace_those_with_their_id(lab, operator):
    lab.add_nodes([node("n1")])
    assert "1 added, 1 replaced" in upload(operator, Node, [node("n1", cpu=9000), node("n2")]).text
    assert {one.name: one.usable_cpu for one in Node.where()} == {"n1": 9000, "n2": 4000}


def test_a_quota_in_hcl_as_windows_saves_it(operator):
    upload(operator, Quota, QUOTA_HCL.encode("utf-8-sig"))
    assert Quota.find(name="team").limit_in("global").cpu == 2500


@pytest.mark.parametrize(
    ("model", "content", "complaint"),
    [
        (Node, [node("n1"), node("n2", dc="")], 'Nodes[1] ("n2"): Datacenter is missing'),
        (Node, [node("n1"), node("n2", cpu="lots")], 'Nodes[1] ("n2"): NodeResources.Cpu.CpuShares must be an'),
        (Node, [{"ID": "a", "Name": "n1", "Datacenter": "dc1"}], "has no NodeResources"),
        (Node, b'{\n"Nodes": [,]}', "line 2"),
        (Node, [node("n1"), node("n2") | {"Name": "", "ID": ""}], "Nodes[1]: ID is missing"),
        (Node, [node("n1"), node("n1") | {"Name": "n2"}], 'Nodes[1] ("n2"): it has the same ID as Nodes[0] ("n1")'),
        (Node, [node("n1"), 7], "Nodes[1] is no object"),
        (Node, BARE | {"Metadata": {"a": "b"}}, "Metadata means nothing. Did you mean Meta?"),
        (Node, BARE | {"host_volumes": {"a": {}}}, "Did you mean HostVolumes?"),
        (Node, BARE | {"Reserved": {"CPU": 1}}, "Did you mean ReservedResources?"),
        (Node, quota(CPU=1), "it is a quota"),
        (Node, QUOTA_HCL.encode(), "This is HCL"),
        (Quota, [node("n1"), node("n2")], 'Quotas[0] ("n1"): it is a node'),
        (Quota, {"Job": job("web")}, "it is not a quota"),
        (Quota, quota(CPU=1, Memory=100), "Limits[0].RegionLimit.Memory means nothing. Did you mean MemoryMB?"),
        (Quota, quota(Devices=[{"Name": "gpu", "Cuont": 1}]), "Did you mean Count?"),
        (Quota, {"Name": "team", "Limit": [{}]}, "has no Limits"),
        (Quota, [{"Name": "good"}, {"Name": "bad", "Limits": [{}, {}]}], 'Quotas[1] ("bad"): each of'),
        (Quota, [{"Name": "good"}, {"Name": "not good"}], "invalid name"),
        (Quota, [{"Name": "twice"}, {"Name": "twice"}], 'Quotas[1] ("twice"): it has the same Name as Quotas[0]'),
        (Quota, QUOTA_HCL.replace("cpu", "cpus").encode(), 'Did you mean "cpu"?'),
        (Quota, QUOTA_HCL.encode("utf-16"), "not UTF-8"),
        (Quota, b"", "empty"),
    ],
)
def test_a_file_with_a_fault_stores_nothing(operator, model, content, complaint):
    assert complaint in upload(operator, model, content).context["form"].errors["file"][0]
    assert not model.objects.exists()


@pytest.mark.parametrize(
    ("model", "content", "caveat"),
    [
        (Node, node("n1", memory=None), "has no memory to offer"),
        (Quota, quota(), "limits nothing"),
        (Quota, quota(CPU=1, RAM=100), "passed over Limits[0].RegionLimit.RAM,"),
        (Quota, QUOTA_HCL.replace("global", "Global").encode(), "and none for jobs in"),
    ],
)
def test_a_valid_file_that_is_unlikely_to_be_meant_gets_a_warning(operator, model, content, caveat):
    assert caveat in upload(operator, model, content).text
    assert model.objects.count() == 1


def test_a_node_as_nomad_prints_it_gets_no_warning(operator):
    with nomad() as real:
        real.add_nodes([node("n1")])
        printed = real.raw("GET", f"/v1/node/{node('n1')['ID']}")
    assert warnings_in(upload(operator, Node, printed)) == []
    assert Node.objects.count() == 1


def test_a_file_ends_no_drain_and_makes_no_node_eligible(lab, operator):
    lab.add_nodes([node("busy"), node("closed")])
    lab.run(job("web", group(count=2)))
    operator.act(Node, "drain", "busy")
    operator.act(Node, "make_ineligible", "closed")
    drain = Node.find(name="busy").drain_strategy
    again = [
        node(name, cpu=9000) | {"Drain": False, "SchedulingEligibility": "eligible"} for name in ("busy", "closed")
    ]
    assert [text.partition(".")[0] for text in warnings_in(upload(operator, Node, again))] == [
        'Node "busy" goes on draining',
        'Node "closed" stays ineligible',
    ]
    assert {one.name: (one.usable_cpu, one.state) for one in Node.where()} == {
        "busy": (9000, "draining"),
        "closed": (9000, "ineligible"),
    }
    assert Node.find(name="busy").drain_strategy == drain
    assert lab.put("/v1/nodes", {"Nodes": again[:1]})["Warnings"] == 'The drain of node "busy" was canceled.'


@pytest.mark.parametrize("way", ["file", "form", "API"])
def test_a_node_smaller_than_its_use_or_with_a_taken_name_is_warned_of(lab, operator, way):
    def store(edited):
        if way == "file":
            return " ".join(warnings_in(upload(operator, Node, edited)))
        if way == "API":
            return lab.put("/v1/nodes", {"Nodes": [edited]}).get("Warnings", "")
        memory_mb = edited["NodeResources"]["Memory"]["MemoryMB"]
        operator.edit(Node, Node.find(uuid=edited["ID"]).name, name=edited["Name"], memory_mb=memory_mb)
        return " ".join(warnings_in(operator.client.get("/admin/")))

    lab.add_nodes([node("n1"), node("n2", dc="elsewhere")])
    lab.run(job("web", group(memory=600), Datacenters=["dc1"]))
    assert store(node("n1", memory=600)) == ""
    assert "offers 599 MB of memory, but its allocations hold 600 MB" in store(node("n1", memory=599))
    assert "has the name of another node" in store(node("n2", dc="elsewhere") | {"Name": "n1"})


def test_a_limit_for_another_region_says_so_and_whether_it_binds(lab, operator):
    lab.add_nodes([node("n1")])
    lab.put("/v1/quota", quota("eu", CPU=1000))
    lab.put("/v1/namespace", {"Name": "team", "Quota": "team"})
    lab.run(job("home", group(cpu=1200), Namespace="team", Meta={"Region": "eu"}))
    places = (operator.url(Quota, "changelist"), "/quotas", "/quotas/team")
    for url in places:
        text = operator.client.get(url).text
        assert "Not enforced: 1000 MHz of cpu for region eu" in text
        assert "1200 of 1000" not in text
    lab.run(job("abroad", group(cpu=100), Namespace="team", Region="eu"))
    for url in places:
        assert "1200 of 1000 MHz, for region eu" in operator.client.get(url).text

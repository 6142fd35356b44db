import pytest
from msgspec.structs import replace

from cluster.models import Node
from cluster.spec.base import MINUTE
from tests.support.builders import constraint, group, job, listening, node, node_id


def stored(name):
    return Node.find(name=name)


def test_adding_a_matching_node_places_a_blocked_job(lab, operator):
    wants = [constraint("${attr.unique.hostname}", "=", "n1"), constraint("${meta.rack}", "=", "r 1")]
    lab.run(job("web", group(memory=9000, resources={"Devices": [{"Name": "gpu", "Count": 2}]}), Constraints=wants))
    assert not operator.add(Node, name="n1", memory_mb=9000, meta="rack = r 1\r\n\r\n", devices="nvidia/gpu/L4=2")
    lab.settle()
    assert lab.where("web") == ["n1"]


def test_an_edit_keeps_all_that_it_does_not_touch(lab, operator):
    awkward = {"motd": "two\nlines", "a=b": ' "padded" ', "": "", "ü": "x=y\u2028"}
    rich = node("n1", gpus=2, meta=awkward, volumes={"data": True}, reserved_ports="22", cores=8)
    rich["NodeResources"]["Cpu"]["ReservableCpuCores"] = [2, 3]
    rich["NodeResources"]["Devices"][0]["Instances"][0] |= {"Healthy": False, "HealthDescription": "hot"}
    rich["Drivers"]["java"] = {"Detected": True, "HealthDescription": "no JVM"}
    lab.add_nodes([rich | {"HTTPAddr": "10.0.0.1:4646", "Status": "initializing", "HostNetworks": {"wan": {}}}])
    before = stored("n1")
    assert not operator.edit(Node, "n1", node_class="big")
    assert stored("n1") == replace(before, node_class="big", modify_index=before.modify_index + 1)


def test_devices_keep_their_ids_and_attributes_when_their_number_changes(lab, operator):
    lab.add_nodes([node("n1", gpus=2)])
    assert not operator.edit(Node, "n1", devices="nvidia/gpu/T4=3, 1 unhealthy")
    [model] = stored("n1").node_resources.devices
    assert [one.id for one in model.instances[:2]] == ["n1-gpu0", "n1-gpu1"]
    assert [one.healthy for one in model.instances] == [True, True, False]
    assert model.attributes["memory"].int_value == 16384


def test_drivers_volumes_and_the_bridge_are_read_from_their_fields(operator):
    fields = {"drivers": "docker\njava = Unhealthy", "volumes": "a=/srv/a\nb=/srv/b:ro", "bridge": True}
    assert not operator.add(Node, name="n1", **fields)
    n1 = stored("n1")
    assert {name: one.healthy for name, one in n1.drivers.items()} == {"docker": True, "java": False}
    assert [(one.path, one.read_only) for one in n1.host_volumes.values()] == [("/srv/a", False), ("/srv/b", True)]
    assert [one.mode for one in n1.node_resources.networks] == ["host", "bridge"]


def test_a_second_address_serves_a_port_again(lab, operator):
    assert not operator.add(Node, name="n1", host_networks="default=10.0.0.5\r\ndb = 10.0.1.5 RESERVING 22, 80")
    lab.run(listening("store", 9042, "db", count=2))
    lab.run(listening("web", 80, "db"))
    assert (lab.where("store"), lab.where("web")) == (["n1"], [])
    assert operator.open(Node, "n1")[1]["host_networks"] == "default=10.0.0.5\ndb=10.0.1.5 reserving 22,80"
    assert not operator.edit(Node, "n1", host_networks="db=10.0.1.5,FD00:0::1")
    lab.settle()
    assert (lab.where("store"), lab.where("web")) == (["n1", "n1"], ["n1"])
    found = [(one.alias, one.family, one.address) for one in stored("n1").node_resources.addresses]
    assert found == [("db", "ipv4", "10.0.1.5"), ("db", "ipv6", "fd00::1")]


def test_device_attributes_are_typed_so_that_constraints_match(lab, operator):
    lab.add_nodes([node("n1", gpus=1)])
    wants = [constraint("${device.attr.memory}", ">", "20000 MiB"), constraint("${device.attr.ecc}", "=", "true")]
    lab.run(job("web", group(resources={"Devices": [{"Name": "gpu", "Count": 1, "Constraints": wants}]})))
    lines = "nvidia/gpu/T4:memory=24 GiB\nnvidia/gpu/T4:ecc=true\nnvidia/gpu/T4:driver=535.54.03"
    assert not operator.edit(Node, "n1", device_attributes=lines)
    lab.settle()
    assert lab.where("web") == ["n1"]
    assert lab.get(f"/v1/node/{node_id('n1')}")["NodeResources"]["Devices"][0]["Attributes"] == {
        "memory": {"Int": 24, "Unit": "GiB"},
        "ecc": {"Bool": True},
        "driver": {"String": "535.54.03"},
    }
    assert not operator.edit(Node, "n1", devices="")
    assert not stored("n1").node_resources.devices


@pytest.mark.parametrize(
    ("field", "value", "complaint"),
    [
        ("meta", "a=1\nrack", "Line 2: 'rack' is not of the form key=value"),
        ("meta", "=1", "key=value"),
        ("meta", "a=1\na=2", "given twice"),
        ("meta", 'a="open', "starts with a quote"),
        ("meta", "a=\0", "null character"),
        ("meta", r'a="\u0000"', "starts with a quote"),
        ("drivers", "docker, exec", "a line of its own"),
        ("drivers", "docker=fine", "healthy, unhealthy"),
        ("devices", "gpu=2", "vendor/type/model"),
        ("devices", "a/b/c=99999999", "from 0 to 4096"),
        ("devices", "a/b/c=1, 2 unhealthy", "from 0 to 1"),
        ("device_attributes", "a/b/c:memory=1 GiB", "one of the devices above"),
        ("host_networks", "db=", "give from 1 to 1024 addresses"),
        ("host_networks", "db=10.0.1.0/24", "IPv4 or IPv6 address"),
        ("host_networks", "db=10.0.1.5 reserving ssh", "not a port"),
        ("reserved_ports", "22,ssh", "not a port"),
        ("reserved_cpu", 5000, "more than the node's 4000"),
        ("memory_mb", "8 GB", "whole number"),
        ("cores", 10**9, "65536"),
    ],
)
def test_a_bad_value_is_refused_at_its_field(operator, field, value, complaint):
    assert complaint in operator.add(Node, name="n1", **{field: value})[field][0]
    assert not Node.objects.exists()


def test_a_form_opened_before_another_change_does_not_undo_it(lab, operator):
    lab.add_nodes([node("n1")])
    opened = operator.open(Node, "n1")
    lab.set_node_status("n1", "down")
    assert "changed since the form was opened" in operator.submit(opened, cpu=9000)["__all__"][0]
    assert stored("n1").status == "down"


def test_a_drain_starts_survives_other_edits_and_ends(lab, operator):
    lab.add_nodes([node("n1")])
    lab.run(job("web"))
    assert not operator.edit(Node, "n1", scheduling="draining", drain_minutes=5)
    drain = stored("n1").drain_strategy
    assert drain.deadline == 5 * MINUTE
    assert not operator.edit(Node, "n1", node_class="old")
    assert stored("n1").drain_strategy == drain
    assert not operator.edit(Node, "n1", scheduling="eligible")
    assert stored("n1").state == "ready"


def test_actions_drain_nodes_and_bring_them_back(lab, operator):
    lab.add_nodes([node("n1"), node("n2")])
    lab.run(job("web"))
    assert "Began to drain 2 nodes" in operator.act(Node, "drain", "n1", "n2")
    lab.settle()
    assert lab.placement("web")["State"] == "blocked"
    operator.act(Node, "make_eligible", "n2")
    lab.settle()
    assert lab.where("web") == ["n2"]
    operator.act(Node, "make_ineligible", "n2")
    assert stored("n2").state == "ineligible"


def test_deleting_a_node_moves_its_work(lab, operator):
    lab.add_nodes([node("n1")])
    lab.run(job("web"))
    lab.add_nodes([node("n2")])
    assert (
        "where they can be: 1" in operator.client.get(operator.url(Node, "delete", Node.objects.get(name="n1").pk)).text
    )
    operator.delete(Node, "n1")
    lab.settle()
    assert lab.where("web") == ["n2"]
    assert Node.ever.get(uuid=node_id("n1")).removed

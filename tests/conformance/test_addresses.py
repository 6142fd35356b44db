"""Ports belong to an address, and a host network is a name for some addresses."""

from tests.conformance.moves import alloc, configure
from tests.support.builders import group, job, listening, node, with_addresses
from tests.support.expect import failure, has, same

TWO = ("db", "127.0.0.2", ""), ("db", "127.0.0.3", "")


def bound(cluster, name):
    held = (alloc(cluster, stub)["AllocatedResources"]["Shared"]["Ports"] for stub in cluster.live(name))
    return sorted((port["HostIP"], port["Value"]) for ports in held for port in ports)


def collides(result, port, label="main"):
    has(failure(result), "the reason", DimensionExhausted={f"network: reserved port collision {label}={port}": 1})


def test_each_address_of_a_host_network_has_its_own_ports(cluster):
    cluster.add_nodes([with_addresses(node("a"), *TWO)])
    collides(cluster.run(listening("store", 9042, "db", count=3)), 9042)
    same(bound(cluster, "store"), [("127.0.0.2", 9042), ("127.0.0.3", 9042)], "the ports")


def test_names_that_share_an_address_share_its_ports(cluster):
    cluster.add_nodes([with_addresses(node("a"), ("front", "127.0.0.2", "22"), ("back", "127.0.0.2", ""))])
    cluster.run(listening("holder", 80, "front"))
    for port in (80, 22):
        collides(cluster.plan(listening("web", port, "back")), port)
    cluster.run(listening("ssh", 22, "default"))
    same(bound(cluster, "ssh"), [("127.0.0.1", 22)], "the port on another address")


def test_a_port_that_one_address_reserves_is_served_by_the_next(cluster):
    cluster.add_nodes([with_addresses(node("a"), ("db", "127.0.0.2", "80"), ("db", "127.0.0.3", ""))])
    collides(cluster.run(listening("web", 80, "db", count=2)), 80)
    same(bound(cluster, "web"), [("127.0.0.3", 80)], "the ports")


def test_each_address_has_the_whole_dynamic_range(cluster):
    host = with_addresses(node("a"), ("db", "127.0.0.2", "20001,20001-20005"), ("db", "127.0.0.3", ""))
    host["NodeResources"]["MaxDynamicPort"] = 20001
    cluster.add_nodes([host])
    has(failure(cluster.run(listening("store", 0, "db", count=5))), "the reason", CoalescedFailures=1)
    same(bound(cluster, "store"), [("127.0.0.2", 20000), ("127.0.0.3", 20000), ("127.0.0.3", 20001)], "the ports")
    cluster.run(listening("web", 0, "default", count=3))
    same(bound(cluster, "web"), [("127.0.0.1", 20000), ("127.0.0.1", 20001)], "the ports of another network")


def test_a_tasks_own_ports_are_on_the_first_address_alone(cluster):
    cluster.add_nodes([with_addresses(node("a"), *TWO, ("default", "127.0.0.4", ""))])
    own = [{"ReservedPorts": [{"Label": "main", "Value": 80, "HostNetwork": "db"}]}]
    collides(cluster.run(job("old", group(count=2, resources={"Networks": own}))), 80)
    collides(cluster.run(listening("web", 80, "default", count=2)), 80)
    same(bound(cluster, "web"), [("127.0.0.4", 80)], "the ports")


def test_preemption_clears_the_address_that_it_can(cluster):
    configure(cluster, PreemptionConfig={"ServiceSchedulerEnabled": True})
    cluster.add_nodes([with_addresses(node("a"), *TWO)])
    for name, priority in (("equal", 70), ("lesser", 20), ("web", 70)):
        cluster.run(listening(name, 80, "db", Priority=priority))
    same(
        [bound(cluster, name) for name in ("equal", "lesser", "web")],
        [[("127.0.0.2", 80)], [], [("127.0.0.3", 80)]],
        "the ports",
    )

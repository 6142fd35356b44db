"""Each check on one node, by the reason that Nomad gives."""

import pytest

from tests.support.builders import constraint, group
from tests.support.documents import holding, job, node, snapshot, survey
from tests.support.failures import DRAINING, dynamic_ports, gpus, volume, web

N = node("n", cpu=4000, memory=1000, disk=1000, gpus=2, meta={"rack": "r1", "slots": "10"}, volumes={"certs": True})
LARGE_GPU = {"Constraints": [constraint("${device.attr.memory}", ">", "20 GiB")]}
PER_RACK = "distinct_property: ${meta.rack}"


def with_init_task(memory, *, sidecar):
    main = group(memory=600)
    init = {**group(memory=memory)["Tasks"][0], "Name": "init", "Lifecycle": {"Hook": "prestart", "Sidecar": sidecar}}
    return job("web", {**main, "Tasks": [*main["Tasks"], init]})


# What the cluster holds, the job, and the reasons why the node does not fit.
CASES = {
    "a plain job": ([N], web(), []),
    "down": ([node("n", Status="down")], web(), ["down"]),
    "draining is not also ineligible": ([node("n", **DRAINING)], web(), ["draining"]),
    "ineligible": ([node("n", SchedulingEligibility="ineligible")], web(), ["ineligible"]),
    "another datacenter": ([N], job("web", Datacenters=["dc2"]), ["datacenter"]),
    "a datacenter by wildcard": ([N], job("web", Datacenters=["dc*"]), []),
    "another pool": ([node("n", pool="gpu")], web(), ["node pool"]),
    "the pool of all nodes": ([node("n", pool="gpu")], job("web", NodePool="all"), []),
    "a system job that is there": ([N, holding("web", "n")], job("web", kind="system"), ["already placed"]),
    "a system job that is stopping": ([N, holding("web", "n", stopping=True)], job("web", kind="system"), []),
    "an equal value": ([N], web(constraint("${meta.rack}", "=", "r1")), []),
    "another value": ([N], web(constraint("${meta.rack}", "=", "r2")), ["${meta.rack} = r2"]),
    "an unset value is unequal": ([N], web(constraint("${meta.zone}", "!=", "a")), []),
    "numbers compare as numbers": ([N], web(constraint("${meta.slots}", ">", "9")), []),
    "two variables": ([N], web(constraint("${node.unique.name}", "=", "${attr.unique.hostname}")), []),
    "a group's constraint": ([N], web(Constraints=[constraint("${meta.rack}", "=", "r2")]), ["${meta.rack} = r2"]),
    "an absent driver": ([N], web(driver="java"), ["missing drivers"]),
    "all its devices": ([N], web(resources=gpus(2)), []),
    "too few devices are not also exhausted": ([N], web(resources=gpus(3)), ["missing devices"]),
    "an unsuited device": ([N], web(resources=gpus(1, **LARGE_GPU)), ["missing devices"]),
    "a device in use": (
        [N, holding("train", "n", gpus=[1])],
        web(resources=gpus(2)),
        ["devices: no devices match request"],
    ),
    "a network mode": ([N], web(Networks=[{"Mode": "cni/mesh"}]), ["missing network"]),
    "a host network": (
        [N],
        web(Networks=dynamic_ports("http", host_network="wan")),
        ['missing host network "wan" for port "http"'],
    ),
    "reading a read-only volume": ([N], web(Volumes=volume("certs", read_only=True)), []),
    "writing a read-only volume": ([N], web(Volumes=volume("certs")), ["missing compatible host volumes"]),
    "distinct hosts of a job count every group": (
        [N, holding("web", "n", group="db")],
        web(constraint("", "distinct_hosts")),
        ["distinct_hosts"],
    ),
    "distinct hosts of a group count only it": (
        [N, holding("web", "n", group="db")],
        web(Constraints=[constraint("", "distinct_hosts")]),
        [],
    ),
    "distinct hosts turned off": ([N, holding("web", "n")], web(constraint("", "distinct_hosts", "false")), []),
    "a property at its limit": (
        [N, holding("web", "n")],
        web(constraint("${meta.rack}", "distinct_property")),
        [PER_RACK],
    ),
    "a property below its limit": (
        [N, holding("web", "n")],
        web(constraint("${meta.rack}", "distinct_property", "2")),
        [],
    ),
    "a missing property": ([node("n")], web(constraint("${meta.rack}", "distinct_property")), [PER_RACK]),
    "a held port": ([N, holding("db", "n", ports=[80])], web(port=80), ["network: reserved port collision http=80"]),
    "a reserved port": ([node("n", reserved_ports="1-99")], web(port=80), ["network: reserved port collision http=80"]),
    "a port outside the dynamic range takes none of it": (
        [node("n", reserved_ports="20001-32000"), holding("db", "n", ports=[80])],
        web(Networks=dynamic_ports("http")),
        [],
    ),
    "the last dynamic port is held": (
        [node("n", reserved_ports="20001-32000"), holding("db", "n", ports=[20000])],
        web(Networks=dynamic_ports("http")),
        ["network: dynamic port selection failed"],
    ),
    "a core counts its MHz": ([N, holding("db", "n", cpu=3001)], web(cpu=0, resources={"Cores": 1}), ["cpu"]),
    "too many cores": ([N], web(cpu=0, resources={"Cores": 5}), ["cores", "cpu"]),
    "the limit of allocations": ([node("n", NodeMaxAllocs=1), holding("db", "n")], web(), ["max allocation exceeded"]),
    "exactly all of it": ([N], web(cpu=4000, memory=1000, disk=1000), []),
    "one more of each": ([N], web(cpu=4001, memory=1001, disk=1001), ["cpu", "memory", "disk"]),
    "what the node reserves": ([node("n", memory=1000, reserved_memory=1)], web(memory=1000), ["memory"]),
    "a stopping allocation holds on": ([N, holding("db", "n", memory=900, stopping=True)], web(), ["memory"]),
    "an init task ends before the main one": ([N], with_init_task(600, sidecar=False), []),
    "a sidecar runs beside it": ([N], with_init_task(600, sidecar=True), ["memory"]),
}


@pytest.mark.parametrize("case", CASES)
def test_reasons(case):
    contents, asking, reasons = CASES[case]
    found = survey(snapshot(*contents), asking)
    assert [finding.need.reason for finding in found.findings if not finding.passed[0]] == reasons
    assert found.fits.tolist() == [not reasons]


@pytest.mark.parametrize(
    ("case", "stays"),
    [
        ("draining is not also ineligible", True),
        ("ineligible", True),
        ("a system job that is there", True),
        ("one more of each", True),
        ("distinct hosts of a job count every group", True),
        ("a property at its limit", True),
        ("a missing property", False),
        ("another datacenter", False),
        ("another pool", False),
        ("another value", False),
    ],
)
def test_where_an_allocation_may_stay_though_no_new_one_fits(case, stays):
    contents, asking, _ = CASES[case]
    assert survey(snapshot(*contents), asking).keeps.tolist() == [stays]


def test_metrics_count_each_node_under_its_first_reason():
    cluster = snapshot(
        node("down", Status="down"),
        node("bare", drivers=("exec",), memory=100, node_class="edge"),
        node("tiny", cpu=50, memory=100, node_class="edge"),
        node("small", memory=100, dc="dc2"),
        node("fine"),
    )
    metrics = survey(cluster, web()).metrics()
    assert (metrics.nodes_evaluated, metrics.nodes_filtered, metrics.nodes_exhausted) == (4, 1, 2)
    assert metrics.nodes_available == {"dc1": 3, "dc2": 1}
    assert metrics.constraint_filtered == {"missing drivers": 1}
    assert metrics.dimension_exhausted == {"cpu": 1, "memory": 1}
    assert (metrics.class_filtered, metrics.class_exhausted) == ({"edge": 1}, {"edge": 1})


def test_a_node_that_a_system_job_has_is_in_its_pool_but_not_evaluated():
    metrics = survey(snapshot(node("a"), node("b"), holding("logs", "a")), job("logs", kind="system")).metrics()
    assert (metrics.nodes_in_pool, metrics.nodes_evaluated) == (2, 1)

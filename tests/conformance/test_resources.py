"""Whether a node has room for an allocation."""

from tests.conformance.builders import constraint, group, job, node, on_node
from tests.conformance.expect import failure, has, only, same
from tests.conformance.moves import alloc, configure


def test_exhausted_dimensions(cluster):
    """The first short dimension of cpu, memory and disk is named; reserved amounts don't count; an exact fit fits."""
    cluster.add_nodes([node("n1", cpu=1200, reserved_cpu=200, memory=1100, reserved_memory=100, disk=1000)])
    for dimension, cpu, memory in (("cpu", 1001, 1001), ("memory", 1000, 1001), ("disk", 1000, 1000)):
        why = failure(cluster.run(job(dimension, group(cpu=cpu, memory=memory, disk=1001))))
        has(why, f"short of {dimension}", DimensionExhausted={dimension: 1}, NodesExhausted=1, NodesFiltered=0)
    cluster.run(job("exact", group(cpu=1000, memory=1000, disk=1000)))
    same(cluster.where("exact"), ["n1"], "the exact fit")


def test_static_and_dynamic_ports(cluster):
    """A static port is given once per node and never where the node reserves it; dynamic ports differ."""
    cluster.add_nodes([node("n1"), node("n2"), node("n3", reserved_ports="22,8000-8100")])
    result = cluster.run(job("web", group(count=3, port=8080)))
    same(cluster.where("web"), ["n1", "n2"], "nodes")
    has(failure(result), "the reason", DimensionExhausted={"network: reserved port collision http=8080": 3})
    cluster.run(
        job("api", group(count=3, Networks=[{"DynamicPorts": [{"Label": "rpc"}]}], Constraints=[on_node("n1")]))
    )
    ports = {alloc(cluster, a)["AllocatedResources"]["Shared"]["Ports"][0]["Value"] for a in cluster.live("api")}
    assert len(ports) == 3 and all(20000 <= port <= 32000 for port in ports), f"dynamic ports: {ports}"


def test_reserved_cores(cluster):
    """Cores are held exclusively, and their MHz count against the node's cpu."""
    cluster.add_nodes([node("n1", cpu=5000, cores=5)])
    result = cluster.run(job("db", group(count=3, cpu=0, resources={"Cores": 2})))
    has(failure(result), "the third", DimensionExhausted={"cores": 1})
    held = [alloc(cluster, a)["AllocatedResources"]["Tasks"]["main"]["Cpu"] for a in cluster.live("db")]
    same([cpu["CpuShares"] for cpu in held], [2000, 2000], "MHz")
    same(len({core for cpu in held for core in cpu["ReservedCores"]}), 4, "different cores")
    has(failure(cluster.run(job("web", group(cpu=1001)))), "a job asking for MHz", DimensionExhausted={"cpu": 1})


def test_devices(cluster):
    """A node with no matching device is filtered; one whose devices are all taken is exhausted."""
    cluster.add_nodes(
        [node("plain"), node("small", gpus=2), node("large", gpus=2, gpu_model="A100", gpu_memory_mib=40960)]
    )

    def wanting(memory, count):
        ask = {"Name": "nvidia/gpu", "Count": 1, "Constraints": [constraint("${device.attr.memory}", ">=", memory)]}
        return group(count=count, resources={"Devices": [ask]})

    why = failure(cluster.run(job("train", wanting("32 GiB", 3))))
    has(why, "the third", NodesFiltered=2, DimensionExhausted={"devices: no devices match request": 1})
    held = [
        alloc(cluster, a)["AllocatedResources"]["Tasks"]["main"]["Devices"][0]["DeviceIDs"]
        for a in cluster.live("train")
    ]
    same(sorted(held), [["large-gpu0"], ["large-gpu1"]], "device instances")
    why = failure(cluster.run(job("huge", wanting("80 GiB", 1))))
    has(why, "a device nobody has", NodesFiltered=3, NodesExhausted=0)
    assert "missing devices" in why["ConstraintFiltered"], f"reasons: {why['ConstraintFiltered']}"


def test_memory_oversubscription(cluster):
    """MemoryMaxMB is dropped with a warning until it is enabled, and never counts against the node."""
    cluster.add_nodes([node("n1", memory=1000)])
    app = group(memory=400, resources={"MemoryMaxMB": 900})
    warnings = cluster.put("/v1/jobs", {"Job": job("off", app)})["Warnings"]
    assert "oversubscription is not enabled" in warnings, f"warnings: {warnings!r}"
    cluster.settle()
    configure(cluster, MemoryOversubscriptionEnabled=True)
    cluster.run(job("on", app))
    for name, limit in (("off", 0), ("on", 900)):
        memory = alloc(cluster, only(cluster.live(name), name))["AllocatedResources"]["Tasks"]["main"]["Memory"]
        has(memory, f"with oversubscription {name}", MemoryMB=400, MemoryMaxMB=limit)

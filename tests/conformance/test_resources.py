"""Whether a node has room for an allocation."""

import pytest

from tests.conformance.moves import alloc, configure
from tests.support.builders import constraint, group, job, node, on_node, with_cores
from tests.support.expect import failure, has, only, same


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


def cpu_held(cluster, name):
    held = [alloc(cluster, a)["AllocatedResources"]["Tasks"]["main"]["Cpu"] for a in cluster.live(name)]
    return sorted((cpu["ReservedCores"], cpu["CpuShares"]) for cpu in held)


def test_cores_kept_for_the_system_make_the_others_no_faster(cluster):
    cluster.add_nodes([with_cores("n1", [3000] * 8, reserved=(0, 1))])
    cluster.run(job("web", group(cpu=10_000)))
    cluster.run(job("db", group(cpu=0, resources={"Cores": 4})))
    same(cpu_held(cluster, "db"), [([2, 3, 4, 5], 12_000)], "the cores")


@pytest.mark.parametrize(
    ("speeds", "beside", "held"),
    [
        ([1000, 1000, 2000, 2000, 4000, 4000], 7000, [([0, 1], 2000), ([2, 3], 4000)]),
        ([4000, 4000, 1000, 1000, 500, 500], 1000, [([0, 1], 8000), ([2, 3], 2000)]),
    ],
    ids=["slow cores first", "fast cores first"],
)
def test_each_core_counts_at_its_own_speed(cluster, speeds, beside, held):
    cluster.add_nodes([with_cores("n1", speeds)])
    cluster.run(job("web", group(cpu=beside)))
    result = cluster.run(job("db", group(count=3, cpu=0, resources={"Cores": 2})))
    same(cpu_held(cluster, "db"), held, "the cores")
    has(failure(result), "the third", DimensionExhausted={"cpu": 1})


def test_a_node_may_give_its_cores_alone_with_any_of_three_speeds(cluster):
    cores = [{"BaseSpeed": 1000, "MaxSpeed": 9000}, {"MaxSpeed": 2000, "GuessSpeed": 9000}, {"GuessSpeed": 400}]
    made = with_cores("n1", [0] * 3)
    made["NodeResources"]["Processors"]["Topology"]["Cores"] = [{"ID": id, **core} for id, core in enumerate(cores)]
    cluster.add_nodes([made])
    cluster.run(job("db", group(cpu=0, resources={"Cores": 3})))
    same(cpu_held(cluster, "db"), [([0, 1, 2], 3400)], "the cores")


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


def task(name, hook=None, *, sidecar=False, **resources):
    lifecycle = hook and {"Hook": hook, "Sidecar": sidecar}
    return {"Name": name, "Driver": "docker", "Resources": {"MemoryMB": 10, **resources}, "Lifecycle": lifecycle}


def test_tasks_that_never_run_together_share_their_room(cluster):
    """A group needs the most that runs at any one time, but reserved cores are held throughout."""
    main, sidecar = task("main", CPU=500), task("proxy", "prestart", sidecar=True, CPU=200)
    cases = [
        (700, [main, task("init", "prestart", CPU=700)]),
        (900, [main, sidecar, task("init", "prestart", CPU=700)]),
        (1000, [main, sidecar, task("warm", "poststart", CPU=300)]),
        (900, [main, sidecar, task("clean", "poststop", CPU=900)]),
        (800, [main, task("init", "prestart", CPU=700), task("pinned", "prestart", CPU=0, Cores=1)]),
    ]
    for number, (need, tasks) in enumerate(cases):
        cluster.add_nodes([node("n1", cpu=need, cores=need // 100)])
        assert not cluster.plan(job("web", group(Tasks=tasks))).get("FailedTGAllocs"), (
            f"case {number} needs only {need}"
        )
        cluster.add_nodes([node("n1", cpu=need, cores=need // 100, reserved_cpu=1)])
        has(failure(cluster.plan(job("web", group(Tasks=tasks)))), f"case {number}", DimensionExhausted={"cpu": 1})


def test_ports_belong_to_an_address(cluster):
    """Each host network has its own ports; a task's own network shares the default one's; the dynamic range ends."""
    host = node("n1", reserved_ports="22")
    private = {"Family": "ipv4", "Alias": "private", "Address": "127.0.0.2"}
    host["NodeResources"]["NodeNetworks"].append({"Mode": "host", "Device": "lo1", "Addresses": [private]})
    host["NodeResources"]["MaxDynamicPort"] = 20002
    cluster.add_nodes([host])

    def static(port, network="", **fields):
        return [{"ReservedPorts": [{"Label": "p", "Value": port, "HostNetwork": network}], **fields}]

    for network, address in (("default", "127.0.0.1"), ("private", "127.0.0.2")):
        cluster.run(job(network, group(Networks=static(80, network))))
        [port] = alloc(cluster, only(cluster.live(network), network))["AllocatedResources"]["Shared"]["Ports"]
        has(port, network, Value=80, HostIP=address)
    for app, port in ((group(Networks=static(22, "private")), 22), (group(resources={"Networks": static(80)}), 80)):
        reason = f"network: reserved port collision p={port}"
        has(failure(cluster.plan(job("web", app))), "a taken port", DimensionExhausted={reason: 1})
    for mode, reason in (("host", 'missing host network "public" for port "p"'), ("cni/mesh", "missing network")):
        why = failure(cluster.plan(job("web", group(Networks=static(81, "public", Mode=mode)))))
        has(why, f"mode {mode}", ConstraintFiltered={reason: 1})
    why = failure(cluster.run(job("dynamic", group(count=4, Networks=[{"DynamicPorts": [{"Label": "p"}]}]))))
    has(
        why,
        "a fourth of three ports",
        CoalescedFailures=0,
        DimensionExhausted={"network: dynamic port selection failed": 1},
    )


def test_allocation_cap_and_volumes_per_allocation(cluster):
    """The cap is checked after cores and before cpu. A missing numbered volume ends the group's placements."""
    shards = dict.fromkeys(("shard[0]", "shard[1]", "shard[3]"), False)
    cluster.add_nodes([{**node("capped", dc="dc2"), "NodeMaxAllocs": 2}, node("store", volumes=shards)])
    cluster.run(job("web", group(count=3), Datacenters=["dc2"]))
    same(cluster.where("web"), ["capped"] * 2, "nodes")
    for reason, app in (("max allocation exceeded", group(cpu=9000)), ("cores", group(cpu=0, resources={"Cores": 9}))):
        has(failure(cluster.plan(job("big", app, Datacenters=["dc2"]))), reason, DimensionExhausted={reason: 1})
    volume = {"Name": "v", "Type": "host", "Source": "shard", "PerAlloc": True}
    why = failure(cluster.run(job("db", group(count=4, Volumes={"v": volume}), Datacenters=["dc1"])))
    has(why, "the third", CoalescedFailures=1, ConstraintFiltered={"missing compatible host volumes": 1})
    same(sorted(a["Name"] for a in cluster.live("db")), ["db.app[0]", "db.app[1]"], "names")


def test_device_requests(cluster):
    """Names of one to three parts, constraints with units, one model per request, and asks summed over tasks."""
    host = node("n1", gpus=1)
    [other] = node("other", gpus=1, gpu_model="A100", gpu_memory_mib=40960)["NodeResources"]["Devices"]
    host["NodeResources"]["Devices"].append(other)
    cluster.add_nodes([host])

    def where(*rule):
        return {"Name": "gpu", "Constraints": [constraint(*rule)]}

    cases = [
        ([{"Name": "nvidia/gpu/T4"}], True),
        ([{"Name": "amd/gpu"}], False),
        ([{"Name": "nvidia"}], False),
        ([{"Name": "gpu", "Count": 3}], False),
        ([{"Name": "gpu"}] * 2, True),
        ([{"Name": "gpu"}] * 3, False),
        ([where("${device.attr.memory}", "=", "40 GiB")], True),
        ([where("${device.attr.memory}", ">", "42 GB")], True),
        ([where("${device.attr.memory}", ">", "43 GB")], False),
        ([where("${device.attr.memory}", ">", "1 MHz")], False),
        ([where("${device.attr.absent}", "=", "1")], False),
        ([where("${device.vendor}", "!=", "nvidia")], False),
        ([where("${device.model}", "regexp", "^A")], True),
        ([where("${device.ids}", "set_contains", "other-gpu0")], True),
    ]
    for asks, fits in cases:
        tasks = [task(f"t{i}", Devices=[ask]) for i, ask in enumerate(asks)]
        failed = cluster.plan(job("train", group(Tasks=tasks))).get("FailedTGAllocs") or {}
        same(failed.get("app", {}).get("ConstraintFiltered"), None if fits else {"missing devices": 1}, str(asks))
    pair = failure(cluster.plan(job("train", group(resources={"Devices": [{"Name": "gpu", "Count": 2}]}))))
    has(pair, "two of one model", DimensionExhausted={"devices: no devices match request": 1})

"""Random clusters and jobs whose outcome doesn't depend on the order in which nodes are tried.

The `core` tier has constraints, drivers, sizes and ports. `full` adds pools, volumes, devices and addresses.
`wide` adds several tasks and groups, cores, distinct_property, networks and allocation caps.
`storage` is `full` with CSI plugins, volumes and claims.
SEED picks another draw, PROBES its size.
"""

import os
import random

from cluster.spec.volume import ACCESS_MODES, MANY_READERS, MANY_WRITERS, READER_MODES
from tests.support.builders import Json, constraint, group, job, node, on_node, with_addresses
from tests.support.clusters import Cluster
from tests.support.storage import attach, controller, mount, plugin, register, running, volume

SEED = int(os.environ.get("SEED", "1"))
NODES = 40
ZONES = ("a", "b", "c")
SHARDS = 12
VOLUMES = 16
CNI_PLUGINS = ("bridge", "firewall", "host-local", "loopback", "portmap")
LIFECYCLES = [
    None,
    {"Hook": "prestart", "Sidecar": False},
    {"Hook": "prestart", "Sidecar": True},
    {"Hook": "poststart", "Sidecar": False},
    {"Hook": "poststart", "Sidecar": True},
    {"Hook": "poststop", "Sidecar": False},
]
ADDRESSES = [
    [],
    [("db", "127.0.1.1", ""), ("db", "127.0.1.2", "")],
    [("db", "127.0.1.1", "8080"), ("db", "127.0.1.2", ""), ("admin", "127.0.1.1", "")],
    [("db", "127.0.0.1", ""), ("admin", "127.0.1.3", "9050"), ("default", "127.0.1.3", "")],
]
CONSTRAINTS = [
    ("${node.class}", ["=", "!=", "is", "not", "=="], ["small", "large", "Large"]),
    ("${node.datacenter}", ["=", "!="], ["east-1", "west-1"]),
    ("${attr.kernel.name}", ["=", "!="], ["linux", "windows"]),
    ("${meta.tier}", ["<", "<=", ">", ">=", "=", "!="], ["3", "10", "2.5", "b", "-1"]),
    ("${meta.rack}", ["is_set", "is_not_set"], [""]),
    ("${meta.absent}", ["=", "!=", ">", "regexp"], ["x"]),
    ("${meta.tags}", ["set_contains", "set_contains_all", "set_contains_any"], ["ssd", "ssd,fast", "edge, ssd"]),
    ("${attr.kernel.version}", ["version", "semver"], [">= 5.10", "> 5.4.0, < 6.1", "= 6.1.0", "!= 5.15.0"]),
    ("${attr.kernel.version}", ["version"], ["~> 5.4", "~> 5.15.0"]),
    ("${attr.unique.hostname}", ["regexp"], ["^n0", "[13579]$", "(?i)N1", "n\\d[0-4]"]),
    ("${meta.rack}", ["=", "!="], ["r1", "${meta.home}"]),
]


def probe_count(default: int) -> int:
    return int(os.environ.get("PROBES", default))


def random_node(rng: random.Random, name: str, full: bool) -> Json:
    meta = {
        "tier": rng.choice(["1", "3", "4", "10", "2.5", "a", "c"]),
        "rack": rng.choice(["r1", "r2", "r3"]),
        "home": rng.choice(["r1", "r2"]),
        "tags": rng.choice(["ssd", "ssd,fast", "fast, edge", "edge,ssd,fast"]),
    }
    host = node(
        name,
        cpu=rng.choice([2000, 4000, 8000]),
        memory=rng.choice([2048, 4096, 16384]),
        disk=rng.choice([5000, 100_000]),
        dc=rng.choice(["east-1", "east-2", "west-1"]),
        node_class=rng.choice(["", "small", "large"]),
        pool=rng.choice(["default"] * 4 + ["lab"]) if full else "default",
        meta={key: value for key, value in meta.items() if rng.random() < 0.85},
        attrs={
            "kernel.name": rng.choice(["linux"] * 5 + ["windows"]),
            "kernel.version": rng.choice(["5.4.0", "5.10.0-28-amd64", "5.15.0", "5.15.3", "6.1.0", "6.2.0-rc1"]),
        },
        drivers=rng.choice([("docker", "raw_exec"), ("docker", "exec", "raw_exec"), ("exec", "raw_exec")]),
        reserved_cpu=rng.choice([0, 0, 250]),
        reserved_memory=rng.choice([0, 0, 512]),
        reserved_ports=rng.choice(["", "", "22,8080", "9000-9100"]),
        volumes=rng.choice([{}, {"data": False}, {"data": True}]) if full else None,
        gpus=rng.choice([0, 0, 1, 4]) if full else 0,
        gpu_model=rng.choice(["T4", "A100"]),
        gpu_memory_mib=rng.choice([16384, 40960]),
    )
    if full:
        layout = rng.randrange(len(ADDRESSES))
        with_addresses(host, *ADDRESSES[layout])["Meta"]["addresses"] = str(layout)  # so that Nomad tells them apart
    return host


def random_constraints(rng: random.Random, chance: float) -> list[Json]:
    picked = rng.sample(CONSTRAINTS, sum(rng.random() < chance for _ in range(2)))
    return [constraint(left, rng.choice(operands), rng.choice(rights)) for left, operands, rights in picked]


def random_probe(rng: random.Random, full: bool) -> Json:
    probe = group(
        count=rng.choice([1, 3, 20, 150]),
        cpu=rng.choice([100, 700, 1900, 5000]),
        memory=rng.choice([64, 900, 3000, 12000]),
        disk=rng.choice([300, 300, 4000]),
        driver=rng.choice(["docker", "docker", "exec"]),
        port=rng.choice([None, None, None, 5432, 8080, 9050]),
        Constraints=random_constraints(rng, 0.3),
    )
    task = probe["Tasks"][0]
    task["Constraints"] = random_constraints(rng, 0.1)
    if rng.random() < 0.15:
        probe["Constraints"].append(constraint("", "distinct_hosts", "true"))
    fields: Json = {"Constraints": random_constraints(rng, 0.25)}
    fields["Datacenters"] = rng.choice([["*"], ["*"], ["*"], ["east-*"], ["east-1", "west-1"], ["north"]])
    if full:
        fields["NodePool"] = rng.choice(["default", "default", "all", "lab"])
        if rng.random() < 0.25:
            volume = {"Name": "v", "Type": "host", "Source": "data", "ReadOnly": rng.random() < 0.5}
            probe["Volumes"] = {"v": volume}
        for network in probe.get("Networks", []):
            network["ReservedPorts"][0]["HostNetwork"] = rng.choice(["", "db", "db", "admin"])
        if rng.random() < 0.25:
            wanted = rng.choice([[], [constraint("${device.attr.memory}", ">=", "20 GiB")]])
            name = rng.choice(["gpu", "nvidia/gpu", "nvidia/gpu/A100"])
            task["Resources"]["Devices"] = [{"Name": name, "Count": rng.choice([1, 2]), "Constraints": wanted}]
    return job("probe", probe, kind=rng.choice(["service", "batch"]), **fields)


def widen_node(rng: random.Random, host: Json, number: int) -> None:
    resources = host["NodeResources"]
    modes = rng.choice([[], ["bridge"], ["bridge", "cni/overlay"]])
    for mode in modes:
        resources["Networks"].append({"Mode": mode})
        resources["NodeNetworks"].append({"Mode": mode})
    if rng.random() < 0.8:
        host["Attributes"] |= {f"plugins.cni.version.{plugin}": "1.5.0" for plugin in CNI_PLUGINS}
    if private := rng.random() < 0.5:
        address = {"Family": "ipv4", "Alias": "private", "Address": "127.0.0.2"}
        resources["NodeNetworks"].append({"Mode": "host", "Device": "lo1", "Speed": 1000, "Addresses": [address]})
        host["HostNetworks"] = {"private": {"Name": "private", "CIDR": "127.0.0.2/32"}}
    host["NodeMaxAllocs"] = rng.choice([0, 0, 1, 3])
    if number < SHARDS:  # each on one node only, so an allocation's index decides its node
        host["HostVolumes"][f"shard[{number}]"] = {"Name": f"shard[{number}]", "Path": "/srv/shard", "ReadOnly": False}
    # Nomad reuses one node's verdict for all with the same attributes and meta, whatever their hardware.
    hardware = f"{modes} {private} {[len(device['Instances']) for device in resources['Devices']]}"
    host["Meta"] |= {"zone": rng.choice(ZONES), "hardware": hardware}


def random_task(rng: random.Random, name: str) -> Json:
    [task] = group(cpu=rng.choice([50, 600, 1800]), memory=rng.choice([32, 700, 2500]), driver="raw_exec")["Tasks"]
    return {**task, "Name": name, "Lifecycle": rng.choice(LIFECYCLES), "Constraints": random_constraints(rng, 0.03)}


def add_network(rng: random.Random, app: Json) -> None:
    if rng.random() < 0.3:
        app.pop("Networks", None)
        ports = [{"Label": "db", "Value": rng.choice([5432, 8080])}]
        app["Tasks"][0]["Resources"]["Networks"] = [{"ReservedPorts": ports}]
        return
    host_network = rng.choice(["", "private", "private", "public", "db", "admin"])
    static = {"ReservedPorts": [{"Label": "db", "Value": rng.choice([5432, 8080]), "HostNetwork": host_network}]}
    dynamic = {"DynamicPorts": [{"Label": "rpc", "HostNetwork": host_network}]}
    app["Networks"] = [{"Mode": rng.choice(["", "host", "bridge", "cni/overlay"]), **rng.choice([static, dynamic, {}])}]


def widen_group(rng: random.Random, app: Json, *, per_node: bool) -> None:
    app["Tasks"] += [random_task(rng, f"extra{i}") for i in range(rng.choice([0, 0, 1, 3]))]
    for task in app["Tasks"]:
        if rng.random() < 0.15:
            task["Resources"] |= {"CPU": 0, "Cores": rng.choice([1, 1, 3])}
    if rng.random() < 0.35:
        add_network(rng, app)
    if per_node:
        app["Count"] = 1
        return
    if rng.random() < 0.25:
        attribute = rng.choice(["${meta.rack}", "${node.datacenter}", "${meta.tier}"])
        app["Constraints"].append(constraint(attribute, "distinct_property", rng.choice(["", "2", "5"])))
    if rng.random() < 0.1:
        app["Volumes"] = {"v": {"Name": "v", "Type": "host", "Source": "shard", "PerAlloc": True}}


def wide_probe(rng: random.Random, kinds: tuple[str, ...] = ("service", "batch")) -> Json:
    """A job of one to three groups. Several groups keep to a zone each, or they would compete at random."""
    spec = {**random_probe(rng, full=True), "Type": rng.choice(kinds)}
    if rng.random() < 0.6:
        spec |= {"Constraints": [], "Datacenters": ["*"], "NodePool": "all"}
    zones = ZONES[: rng.choice([1, 1, 2, 3])]
    spec["TaskGroups"] = [{**random_probe(rng, rng.random() < 0.4)["TaskGroups"][0], "Name": zone} for zone in zones]
    for app in spec["TaskGroups"]:
        widen_group(rng, app, per_node=spec["Type"].startswith("sys"))
        if len(zones) > 1:
            app["Constraints"].insert(0, constraint("${meta.zone}", "=", app["Name"]))
            # Nomad checks a group that has no network against that of the group it placed before.
            app.setdefault("Networks", [{"Mode": "host"}])
    return spec


def add_plugins(rng: random.Random, host: Json, number: int) -> None:
    place = {"zone": rng.choice(ZONES), "host": host["Name"]} if number < SHARDS or rng.random() < 0.9 else {}
    ebs = plugin("ebs", healthy=rng.random() < 0.85, max_volumes=rng.choice([0, 1, 2, 9, 9, 9]), **place)
    others = [plugin(name) for name in ("nfs", "san") if number == 0 or rng.random() < 0.4]
    host |= running(*others, *[ebs] * (number < SHARDS or rng.random() < 0.8))


def add_volumes(rng: random.Random, cluster: Cluster, nodes: list[Json]) -> None:
    """Some are claimed, and some are wanted by an allocation that has not started. Plugin san loses its controller."""
    zones = [None, None, [{"zone": "a"}], [{"zone": "b"}, {"zone": "c"}], [{"zone": "d"}]]
    for number in range(VOLUMES):
        name, modes = f"disk-{number}", rng.sample(ACCESS_MODES["csi"], rng.choice([1, 1, 2]))
        driver = "san" if number == 0 else rng.choice(["ebs", "ebs", "ebs", "nfs"])
        register(cluster, volume(name, *modes, plugin=driver, within=rng.choice(zones) if driver == "ebs" else None))
        for host in rng.sample(nodes, 3 * (number % 4 > 0)):
            wanted = mount(name, modes[0], read_only=modes[0] in READER_MODES or rng.random() < 0.2)
            load = group(driver="raw_exec", Volumes=wanted, Constraints=[on_node(host["Name"])])
            spec = job(f"holder-{number}", load, kind="batch", NodePool="all")
            if not cluster.plan(spec)["FailedTGAllocs"]:
                cluster.run(spec)
                attach(cluster, cluster.live(spec["ID"])[: number % 4 > 1])
                break
    for number in range(SHARDS // 2):  # each on one node only, so an allocation's index decides its node
        register(cluster, volume(f"part[{number}]", within=[{"host": nodes[number]["Name"]}]))
        register(cluster, volume(f"copy[{number}]", plugin="nfs"))
    cluster.add_nodes([node("controller", dc="aside") | controller("san", healthy=False)])
    cluster.settle()


def storage_probe(rng: random.Random) -> Json:
    """One CSI volume, since Nomad checks several in no set order."""
    spec = random_probe(rng, full=True)
    [app] = spec["TaskGroups"]
    if rng.random() < 0.6:
        spec |= {"Constraints": [], "Datacenters": ["*"], "NodePool": "all"}
    read_only = rng.random() < 0.3
    if rng.random() < 0.15:
        source = rng.choice(["part", "part", "copy", "prat"])
        app["Count"] = 1 if source == "copy" else rng.choice([1, 3, 8])
        wanted = mount(source, read_only=read_only, per_alloc=True)
    else:
        source = rng.choice([f"disk-{rng.randrange(VOLUMES)}"] * 9 + ["dsik-1"])
        wanted = mount(source, MANY_READERS if read_only else MANY_WRITERS, read_only=read_only)
    app["Volumes"] = app.get("Volumes", {}) | wanted
    return spec


def probe_of(rng: random.Random, tier: str) -> Json:
    draw = {"wide": wide_probe, "storage": storage_probe}.get(tier)
    return draw(rng) if draw else random_probe(rng, tier == "full")


def populate(cluster: Cluster, tier: str) -> None:
    """Add nodes and load. The load is pinned to named nodes, which gives every server the same state."""
    rng = random.Random(SEED)
    nodes = [random_node(rng, f"n{i:02}", tier != "core") for i in range(NODES)]
    if tier == "wide":
        for number, host in enumerate(nodes):
            widen_node(rng, host, number)
    if tier == "storage":
        for number, host in enumerate(nodes):
            add_plugins(rng, host, number)
    cluster.add_nodes(nodes)
    for host in rng.sample(nodes, 20):
        load = group(
            cpu=rng.choice([200, 1500]),
            memory=rng.choice([256, 1400]),
            driver="raw_exec",
            port=rng.choice([None, 5432]),
            Constraints=[on_node(host["Name"])],
        )
        cluster.submit(job(f"load-{host['Name']}", load, kind="batch", NodePool=host["NodePool"]))
    cluster.settle()
    if tier == "storage":
        add_volumes(rng, cluster, nodes)
    for host in rng.sample(nodes, 3):
        cluster.put(f"/v1/node/{host['ID']}/eligibility", {"NodeID": host["ID"], "Eligibility": "ineligible"})

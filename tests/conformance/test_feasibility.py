"""Which nodes may take an allocation at all."""

from collections import Counter

from tests.conformance.moves import alloc, start
from tests.support.builders import NO_DEPLOYMENT, constraint, group, job, node, node_id
from tests.support.expect import REJECTED, failure, has, refused, same


def test_constraint_operators(cluster):
    """Each operator matches as Nomad's does, on numbers, text, versions, sets and missing attributes."""
    cluster.add_nodes([node("n1", node_class="big", meta={"n": "10", "s": "pear", "v": "1.4.2", "set": "a, b,c"})])
    cases = [
        ("${node.class}", "=", "big", True),
        ("${node.datacenter}", "!=", "dc1", False),
        ("${meta.n}", "=", "10.0", False),
        ("${meta.n}", ">", "9", True),
        ("${meta.n}", "<=", "9.5", False),
        ("${meta.n}", "<", "9a", True),
        ("${meta.s}", ">=", "apple", True),
        ("${meta.s}", "regexp", "ea", True),
        ("${meta.s}", "regexp", "^ea", False),
        ("${meta.v}", "version", ">= 1.2, < 1.10", True),
        ("${meta.v}", "version", "~> 1.3.0", False),
        ("${meta.v}", "semver", ">= 1.4.0", True),
        ("${meta.set}", "set_contains", "b,a", True),
        ("${meta.set}", "set_contains", "a,z", False),
        ("${meta.set}", "set_contains_any", "a,z", True),
        ("${meta.s}", "is_set", "", True),
        ("${meta.absent}", "is_set", "", False),
        ("${meta.absent}", "is_not_set", "", True),
        ("${meta.absent}", "=", "x", False),
        ("${meta.absent}", "!=", "x", True),
        ("${meta.absent}", "<", "3", False),
    ]
    groups = [group(f"g{i}", Constraints=[constraint(*case[:3])]) for i, case in enumerate(cases)]
    failed = cluster.run(job("web", *groups)).get("FailedTGAllocs") or {}
    for i, (left, operand, right, matches) in enumerate(cases):
        text = f"{left} {operand} {right}"
        same(failed.get(f"g{i}", {}).get("ConstraintFiltered"), None if matches else {text: 1}, text)


def test_each_node_is_filtered_by_its_first_failure(cluster):
    """Datacenter globs pick the nodes; then job constraints, drivers and group constraints apply in that order."""
    cluster.add_nodes([
        node("a", dc="eu-1", node_class="old", drivers=("exec",), attrs={"kernel.name": "windows"}),
        node("b", dc="eu-1", node_class="old", drivers=("exec",)),
        node("c", dc="eu-2", cpu=40),
        node("d", dc="eu-2", cpu=40, node_class="tiny", meta={"ssd": "yes"}),
        node("e", dc="us-1", meta={"ssd": "yes"}),
    ])  # fmt: skip
    app = group(Constraints=[constraint("${meta.ssd}", "=", "yes")])
    linux = constraint("${attr.kernel.name}", "=", "linux")
    why = failure(cluster.run(job("web", app, Datacenters=["eu-*"], Constraints=[linux])))
    has(why, "counts", NodesAvailable={"eu-1": 2, "eu-2": 2}, NodesEvaluated=4, NodesFiltered=3, NodesExhausted=1)
    filtered = {"${attr.kernel.name} = linux": 1, "missing drivers": 1, "${meta.ssd} = yes": 1}
    has(why, "reasons", ConstraintFiltered=filtered, DimensionExhausted={"cpu": 1})
    has(why, "classes", ClassFiltered={"old": 2}, ClassExhausted={"tiny": 1})


def test_distinct_hosts(cluster):
    """With distinct_hosts a group gets one allocation per node and queues the rest."""
    cluster.add_nodes([node("n1"), node("n2")])
    result = cluster.run(job("web", group(count=3, Constraints=[constraint("", "distinct_hosts", "true")])))
    same(cluster.where("web"), ["n1", "n2"], "nodes")
    has(failure(result), "the reason", ConstraintFiltered={"distinct_hosts": 2})


def test_distinct_property(cluster):
    """distinct_property caps allocations per value, and excludes nodes without the property."""
    cluster.add_nodes([node(name, meta={"rack": name[0]}) for name in ("a1", "a2", "b1")] + [node("bare")])
    result = cluster.run(job("web", group(count=5, Constraints=[constraint("${meta.rack}", "distinct_property", "2")])))
    same(Counter(name[:-1] for name in cluster.where("web")), {"a": 2, "b": 2}, "allocations per rack")
    reasons = {
        "distinct_property: ${meta.rack}=a used by 2 allocs": 2,
        "distinct_property: ${meta.rack}=b used by 2 allocs": 1,
        'missing property "${meta.rack}"': 1,
    }
    has(failure(result), "the reason", ConstraintFiltered=reasons)


def test_host_volumes(cluster):
    """A host volume must exist on the node, and be writable unless the request is read-only."""
    cluster.add_nodes([node("bare"), node("ro", volumes={"data": True})])

    def mounting(read_only):
        return group(Volumes={"v": {"Name": "v", "Type": "host", "Source": "data", "ReadOnly": read_only}})

    cluster.run(job("reader", mounting(read_only=True)))
    same(cluster.where("reader"), ["ro"], "the reader")
    why = failure(cluster.run(job("writer", mounting(read_only=False))))
    has(why, "the writer", ConstraintFiltered={"missing compatible host volumes": 2})
    cluster.add_nodes([node("rw", volumes={"data": False})])
    cluster.eventually(lambda: cluster.where("writer") == ["rw"], "the writer being placed")


def test_node_pools(cluster):
    """A job sees only its pool's nodes; "all" spans every pool; a node creates the pool it names."""
    cluster.add_nodes([node("n1"), node("g1", pool="gpu")])
    same(sorted(p["Name"] for p in cluster.get("/v1/node/pools")), ["all", "default", "gpu"], "pools")
    for pool, wanted in (("default", ["n1"]), ("gpu", ["g1"]), ("all", ["g1", "n1"])):
        cluster.run(job(pool, kind="system", NodePool=pool))
        same(cluster.where(pool), wanted, f"pool {pool}")
    refused(cluster, "PUT", "/v1/jobs", {"Job": job("web", NodePool="new")}, REJECTED, "nonexistent node pool")
    cluster.put("/v1/node/pool/new", {"Name": "new"})
    has(
        failure(cluster.run(job("web", NodePool="new"))),
        "an empty pool",
        NodePool="new",
        NodesInPool=0,
        NodesEvaluated=0,
    )


def test_stopping_allocations_hold_their_host_but_not_their_property(cluster):
    """Until its node reports the end, a stopped allocation counts for distinct_hosts, not for distinct_property."""
    cluster.add_nodes([node("n1")])
    rules = {
        "host": constraint("", "distinct_hosts", "true"),
        "dc": constraint("${node.datacenter}", "distinct_property"),
    }
    for name, rule in rules.items():
        spec = job(name, group(Update=NO_DEPLOYMENT, Constraints=[rule]))
        start(cluster, spec)
        cluster.stop(name)
        cluster.run(spec)
    same((cluster.where("host"), cluster.where("dc")), ([], ["n1"]), "nodes while the old allocations shut down")
    cluster.report(cluster.allocs("host"), "complete")
    cluster.eventually(lambda: cluster.where("host") == ["n1"], "the host being free again")


def test_scope_of_distinct_constraints(cluster):
    """On the job they span its groups; on a group they don't; a false distinct_hosts is off."""
    cluster.add_nodes([node("n1")])
    for rule in (constraint("", "distinct_hosts", "true"), constraint("${node.datacenter}", "distinct_property")):
        across = cluster.plan(job("web", group(), group("db"), Constraints=[rule]))
        same(len(across["FailedTGAllocs"]), 1, f"failed groups with {rule['Operand']} on the job")
        within = cluster.plan(job("web", group(Constraints=[rule]), group("db", Constraints=[rule])))
        assert not within.get("FailedTGAllocs"), within
    off = cluster.plan(job("web", group(count=2, Constraints=[constraint("", "distinct_hosts", "false")])))
    assert not off.get("FailedTGAllocs"), off


def test_operators_at_their_edges(cluster):
    """Pre-releases, empty values and missing sides."""
    cluster.add_nodes([node("n1", meta={"beta": "1.5.0-beta1", "empty": "", "word": "x", "v": "v1.2"})])
    cases = [
        ("${meta.beta}", "version", ">= 1.0", False),
        ("${meta.beta}", "version", ">= 1.5.0-alpha", True),
        ("${meta.beta}", "version", "= 1.5.0-beta1", True),
        ("${meta.beta}", "version", "!= 1.0", True),
        ("${meta.beta}", "semver", ">= 1.0.0", True),
        ("${meta.beta}", "semver", ">= 1.5.0", False),
        ("${meta.v}", "version", "= 1.2.0", True),
        ("${meta.word}", "version", ">= 0", False),
        ("${meta.empty}", "is_set", "", True),
        ("${meta.absent}", "!=", "${meta.other}", False),
        ("${meta.absent}", "=", "${meta.other}", False),
        ("${meta.word}", "!=", "${meta.absent}", True),
        ("x", "=", "${meta.word}", True),
        ("${node.class}", "is_set", "", True),
        ("${node.pool}", "=", "default", True),
        ("${node.unique.id}", "=", node_id("n1"), True),
    ]
    for left, operand, right, matches in cases:
        failed = cluster.plan(job("web", Constraints=[constraint(left, operand, right)])).get("FailedTGAllocs") or {}
        text = f"{left} {operand} {right}"
        same(failed.get("app", {}).get("ConstraintFiltered"), None if matches else {text: 1}, text)


def test_features_imply_constraints(cluster):
    """Services, signals and bridge networks add constraints, which filter like written ones."""
    cluster.add_nodes([node("n1", attrs={"nomad.service_discovery": "false"})])
    signalled = group()
    signalled["Tasks"][0]["KillSignal"] = "SIGINT"
    cases = {
        "${attr.consul.version} semver >= 1.8.0": group(Services=[{"Name": "s"}]),
        "${attr.nomad.service_discovery} = true": group(Services=[{"Name": "s", "Provider": "nomad"}]),
        "${attr.os.signals} set_contains SIGINT": signalled,
        "${attr.plugins.cni.version.bridge} semver >= 0.4.0": group(Networks=[{"Mode": "bridge"}]),
    }
    for number, (reason, app) in enumerate(cases.items()):
        has(failure(cluster.run(job(f"j{number}", app))), "the reason", ConstraintFiltered={reason: 1})
        stored = cluster.get(f"/v1/job/j{number}")["TaskGroups"][0]["Constraints"]
        assert reason in [f"{rule['LTarget']} {rule['Operand']} {rule['RTarget']}" for rule in stored], stored
        cluster.run(job(f"j{number}", app))
        has(cluster.get(f"/v1/job/j{number}"), "the job sent twice", Version=0)


def test_unhealthy_drivers_and_devices_are_missing(cluster):
    host = node("n1", gpus=2)
    host["Drivers"]["exec"]["Healthy"] = False
    host["NodeResources"]["Devices"][0]["Instances"][0]["Healthy"] = False
    cluster.add_nodes([host])
    has(failure(cluster.plan(job("web", group(driver="exec")))), "a driver", ConstraintFiltered={"missing drivers": 1})
    two = group(resources={"Devices": [{"Name": "gpu", "Count": 2}]})
    has(failure(cluster.plan(job("web", two))), "two devices", ConstraintFiltered={"missing devices": 1})
    cluster.run(job("web", group(resources={"Devices": [{"Name": "gpu"}]})))
    [device] = alloc(cluster, cluster.live("web")[0])["AllocatedResources"]["Tasks"]["main"]["Devices"]
    has(device, "the device", Vendor="nvidia", Type="gpu", Name="T4", DeviceIDs=["n1-gpu1"])

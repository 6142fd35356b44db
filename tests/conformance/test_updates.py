"""What a new version of a job does to its allocations."""

from tests.conformance.moves import alloc, evaluate, planned, set_eligibility, start, stopped, summary, versions
from tests.support.builders import NO_DEPLOYMENT, SECOND, constraint, group, job, node, on_node
from tests.support.expect import NOT_NEEDED, REJECTED, UPDATED, failure, has, only, refused, same


def test_in_place_and_destructive_updates(cluster):
    """A new constraint that still holds keeps the allocation; new resources replace it."""
    cluster.add_nodes([node("n1")])
    cluster.run(job("web", group(Update=NO_DEPLOYMENT)))
    old = only(cluster.live("web"), "allocations")
    gentle = job("web", group(Update=NO_DEPLOYMENT, Constraints=[on_node("n1")]))
    has(
        cluster.plan(gentle)["Annotations"]["DesiredTGUpdates"]["app"], "the plan", InPlaceUpdate=1, DestructiveUpdate=0
    )
    cluster.run(gentle)
    has(only(cluster.allocs("web"), "allocations"), "after the in-place update", ID=old["ID"], JobVersion=1)
    harsh = job("web", group(Update=NO_DEPLOYMENT, memory=256))
    has(cluster.plan(harsh)["Annotations"]["DesiredTGUpdates"]["app"], "the plan", InPlaceUpdate=0, DestructiveUpdate=1)
    cluster.run(harsh)
    has(alloc(cluster, only(cluster.live("web"), "live allocations")), "the new one", PreviousAllocation=old["ID"])
    description = "alloc is being updated due to job update"
    has(alloc(cluster, old), "the old one", DesiredStatus="stop", DesiredDescription=description)


def test_revert(cluster):
    """Reverting copies an earlier version to a new one; reverting to the current version is refused."""
    cluster.add_nodes([node("n1")])
    for memory in (128, 256):
        cluster.run(job("web", group(memory=memory, Update=NO_DEPLOYMENT)))
    refused(cluster, "PUT", "/v1/job/web/revert", {"JobID": "web", "JobVersion": 1}, REJECTED, "current version")
    cluster.put("/v1/job/web/revert", {"JobID": "web", "JobVersion": 0})
    cluster.eventually(lambda: versions(cluster, "web") == [2], "an allocation of the reverted job")
    history = cluster.get("/v1/job/web/versions")["Versions"]
    memories = [(v["Version"], v["TaskGroups"][0]["Tasks"][0]["Resources"]["MemoryMB"]) for v in history]
    same(memories, [(2, 128), (1, 256), (0, 128)], "versions, newest first")


def test_which_changes_are_destructive(cluster):
    """What a task runs with replaces its allocation; policies and placement rules don't."""
    cluster.add_nodes([node("n1", volumes={"data": False}, attrs={"os.signals": "SIGHUP,SIGINT"})])
    start(cluster, job("web", group(Update=NO_DEPLOYMENT)))
    service = [{"Name": "s", "Provider": "nomad"}]
    destructive = [
        ("job", "Meta", {"a": "b"}),
        ("group", "Meta", {"a": "b"}),
        ("group", "EphemeralDisk", {"SizeMB": 300, "Sticky": True}),
        ("group", "Networks", [{"DynamicPorts": [{"Label": "x"}]}]),
        ("group", "Volumes", {"v": {"Name": "v", "Type": "host", "Source": "data"}}),
        ("task", "Name", "other"),
        ("task", "Driver", "exec"),
        ("task", "User", "nobody"),
        ("task", "Config", {"image": "app:2"}),
        ("task", "Env", {"a": "b"}),
        ("task", "Meta", {"a": "b"}),
        ("task", "Artifacts", [{"GetterSource": "s"}]),
        ("task", "Templates", [{"EmbeddedTmpl": "x", "DestPath": "local/x"}]),
        ("task", "Resources", {"CPU": 100, "MemoryMB": 128, "MemoryMaxMB": 300}),
        ("task", "Identity", {"Env": True}),
    ]
    in_place = [
        ("job", "Name", "other"),
        ("job", "Datacenters", ["dc1"]),
        ("job", "NodePool", "all"),
        ("group", "Affinities", [{**on_node("n2"), "Weight": 50}]),
        ("group", "Spreads", [{"Attribute": "${meta.rack}", "Weight": 50}]),
        ("group", "RestartPolicy", {"Attempts": 7}),
        ("group", "ReschedulePolicy", {"Delay": 9 * SECOND}),
        ("group", "Migrate", {"MaxParallel": 2}),
        ("group", "Services", service),
        ("task", "Services", service),
        ("task", "KillTimeout", 9 * SECOND),
        ("task", "KillSignal", "SIGINT"),
        ("task", "LogConfig", {"MaxFiles": 3}),
    ]
    for kind, changes in (("DestructiveUpdate", destructive), ("InPlaceUpdate", in_place)):
        for level, key, value in changes:
            app = group(Update=NO_DEPLOYMENT)
            spec = job("web", app)
            {"job": spec, "group": app, "task": app["Tasks"][0]}[level][key] = value
            same(planned(cluster, spec), {kind: 1}, f"changing the {level}'s {key}")


def test_replacement_that_does_not_fit(cluster):
    """A service or batch job keeps its old allocation; a system or sysbatch job loses it."""
    cluster.add_nodes([node("n1")])
    for kind, kept in (("service", [0]), ("batch", [0]), ("system", []), ("sysbatch", [])):
        update = {} if kind.endswith("batch") else {"Update": NO_DEPLOYMENT}
        start(cluster, job(kind, group(**update), kind=kind))
        result = cluster.run(job(kind, group(memory=99_999, **update), kind=kind))
        has(failure(result), kind, DimensionExhausted={"memory": 1})
        same(versions(cluster, kind), kept, f"live versions of the {kind} job")
        same(stopped(cluster, kind), [] if kept else [UPDATED], f"stopped allocations of the {kind} job")
        has(summary(cluster, kind), kind, Queued=1, Running=1)


def test_replacements_reuse_what_they_free_one_at_a_time(cluster):
    """Each replacement may take its predecessor's room, port and property, and goes before new placements."""
    cluster.add_nodes([node(dc, dc=dc, memory=1000) for dc in ("partial", "order", "sole")])

    def spec(dc, **fields):
        return job(dc, group(Update=NO_DEPLOYMENT, **fields), Datacenters=[dc])

    start(cluster, spec("partial", count=3, memory=300))
    has(failure(cluster.run(spec("partial", count=3, memory=400))), "100 MB to spare", CoalescedFailures=1)
    same(versions(cluster, "partial"), [0, 0, 1], "versions with room for one larger allocation")

    start(cluster, spec("order", count=2, memory=300))
    failure(cluster.run(spec("order", count=3, memory=450)))
    same(versions(cluster, "order"), [1, 1], "versions with room for two")
    same(stopped(cluster, "order"), [UPDATED] * 2, "the old allocations")

    distinct = [constraint("", "distinct_hosts", "true"), constraint("${node.datacenter}", "distinct_property")]
    for memory in (900, 1000):
        start(cluster, spec("sole", memory=memory, port=80, Constraints=distinct))
    same(versions(cluster, "sole"), [1], "versions of a job that needs the node to itself")


def test_node_that_no_longer_qualifies(cluster):
    """A new version moves off a node that it excludes, but a node that changes or turns ineligible keeps its work."""
    cluster.add_nodes([node("n1", meta={"tier": "1"})])

    def spec(name, **fields):
        return job(name, group(Update=NO_DEPLOYMENT), **fields)

    for name in ("constraint", "datacenter", "ineligible"):
        start(cluster, spec(name))
    start(cluster, spec("meta", Constraints=[constraint("${meta.tier}", "=", "1")]))
    cluster.add_nodes([node("n1", meta={"tier": "2"}), node("n2", dc="dc2", meta={"tier": "1"})])
    evaluate(cluster, "meta")
    same((cluster.where("meta"), stopped(cluster, "meta")), (["n1"], []), "after the node's meta changed")
    for moved in (spec("constraint", Constraints=[on_node("n2")]), spec("datacenter", Datacenters=["dc2"])):
        same(planned(cluster, moved), {"DestructiveUpdate": 1}, moved["ID"])
        cluster.run(moved)
        same((cluster.where(moved["ID"]), stopped(cluster, moved["ID"])), (["n2"], [UPDATED]), moved["ID"])
    set_eligibility(cluster, "n1", "ineligible")
    cluster.run(spec("ineligible", Priority=55))
    has(only(cluster.allocs("ineligible"), "allocations"), "updated in place", NodeName="n1", JobVersion=1)
    cluster.run(spec("ineligible", Meta={"a": "b"}))
    same(cluster.where("ineligible"), ["n2"], "nodes after a destructive update")


def test_removed_groups_and_count_zero(cluster):
    """A removed group is stopped and keeps its summary row; a Count of 0 stops the rest."""
    cluster.add_nodes([node("n1")])
    for kind, status in (("service", "dead"), ("batch", "dead"), ("system", "running")):
        update = {} if kind == "batch" else {"Update": NO_DEPLOYMENT}
        start(cluster, job(kind, group(**update), group("db", **update), kind=kind))
        smaller = job(kind, group(**update), kind=kind)
        same(planned(cluster, smaller, "db"), {"Stop": 1}, f"the plan of the {kind} job")
        cluster.run(smaller)
        same([a["TaskGroup"] for a in cluster.live(kind)], ["app"], f"groups of the {kind} job")
        has(cluster.get(f"/v1/job/{kind}/summary")["Summary"]["db"], "the removed group", Running=1)
        cluster.run(job(kind, group(count=0, **update), kind=kind))
        same((cluster.live(kind), stopped(cluster, kind)), ([], [NOT_NEEDED] * 2), f"the {kind} job at Count 0")
        has(cluster.get(f"/v1/job/{kind}"), kind, Status=status)

"""CSI volumes, their plugins and their claims."""

import time

from cluster.spec.volume import MANY_READERS, MANY_WRITERS, ONE_READER, ONE_WRITER, READERS_AND_ONE_WRITER
from tests.support.builders import job, node, node_id, on_node
from tests.support.expect import REJECTED, failure, has, only, refused, same
from tests.support.storage import (
    attach,
    claims,
    controller,
    csi_node,
    detach,
    hold,
    mount,
    plugin,
    reasons,
    register,
    user,
    volume,
    volume_path,
)

MISSING_VOLUME = "missing CSI Volume {volume}"
MISSING_PLUGIN = "CSI plugin {plugin} is missing from client {node}"
UNHEALTHY_PLUGIN = "CSI plugin {plugin} is unhealthy on client {node}"
FULL_PLUGIN = "CSI plugin {plugin} has the maximum number of volumes on client {node}"
WRONG_TOPOLOGY = "did not meet topology requirement"
NOT_WRITABLE = "CSI volume {volume} is unschedulable or is read-only"
NO_WRITER_CLAIM = "CSI volume {volume} has exhausted its available writer claims"


def ids(allocs):
    return sorted(one["ID"] for one in allocs)


def fits(cluster, spec):
    assert not cluster.plan(spec).get("FailedTGAllocs")


def evaluate(cluster, name):
    cluster.put(f"/v1/job/{name}/evaluate", {"JobID": name})
    cluster.settle()


def test_volumes_and_plugins_are_listed(cluster):
    """A plugin appears with its nodes, a volume needs a known plugin, and one that is claimed can't be deregistered."""
    refused(cluster, "PUT", volume_path("data"), {"Volumes": [volume("data")]}, REJECTED, "no CSI plugin named: ebs")
    cluster.add_nodes([csi_node("n1"), csi_node("n2"), node("n3")])
    counts = {"NodesHealthy": 2, "ControllersHealthy": 0, "ControllerRequired": False, "Provider": "ebs.csi.example"}
    has(only(cluster.get("/v1/plugins?type=csi"), "plugins"), "the listed plugin", ID="ebs", **counts)
    found = cluster.get("/v1/plugin/csi/ebs")
    has(found, "the plugin", ID="ebs", Version="1.0.0", **counts)
    same(sorted(found["Nodes"]), sorted([node_id("n1"), node_id("n2")]), "the plugin's nodes")
    refused(cluster, "GET", "/v1/plugin/csi/nfs", None, (404,), "plugin not found")
    register(cluster, volume("data"))
    both = {"ID": "data", "Namespace": "default", "PluginID": "ebs", "ExternalID": "vol-data", "Schedulable": True}
    capabilities = volume("data")["RequestedCapabilities"]
    has(
        cluster.get(volume_path("data")),
        "the volume",
        **both,
        **counts,
        AccessMode="",
        RequestedCapabilities=capabilities,
    )
    writers = hold(cluster, user("db", mount("data")))
    claimed = {**both, **counts, "AccessMode": ONE_WRITER, "AttachmentMode": "file-system"}
    listed = only(cluster.get("/v1/volumes?type=csi"), "volumes")
    has(listed, "the listed volume", **claimed, CurrentReaders=0, CurrentWriters=1)
    has(cluster.get(volume_path("data")), "the claimed volume", **claimed)
    same(ids(cluster.get(volume_path("data"))["Allocations"]), ids(writers), "the volume's allocations")
    refused(cluster, "DELETE", volume_path("data"), None, REJECTED, "volume in use: data")
    cluster.stop("db")
    detach(cluster, writers)
    cluster.call("DELETE", volume_path("data"))
    refused(cluster, "GET", volume_path("data"), None, (404,), "volume not found")
    same(cluster.get("/v1/volumes?type=csi"), [], "volumes")


def test_missing_volume_filters_every_node(cluster):
    """A volume that is not registered filters each node: after constraints, but before its plugin and resources."""
    cluster.add_nodes([csi_node("n1"), node("n2")])
    missing = MISSING_VOLUME.format(volume="data")
    result = cluster.run(user("db", mount("data"), memory=99_999))
    has(failure(result), "the reason", NodesEvaluated=2, NodesFiltered=2, NodesExhausted=0)
    same(reasons(result), {missing: 2}, "the reasons")
    only(cluster.evals("db", "blocked"), "blocked evaluations")
    pinned = cluster.plan(user("pinned", mount("data"), Constraints=[on_node("n1")]))
    same(reasons(pinned), {"${node.unique.name} = n1": 1, missing: 1}, "the reasons with a constraint")


def test_blocked_job_is_placed_after_its_volume_is_registered(cluster):
    """A job that lacked its volume is placed by the next evaluation; on Nomad, registering the volume starts none."""
    cluster.add_nodes([csi_node("n1")])
    same(reasons(cluster.run(user("db", mount("data")))), {MISSING_VOLUME.format(volume="data"): 1}, "the reasons")
    register(cluster, volume("data"))
    fits(cluster, user("db", mount("data")))
    if cluster.name == "nomad":  # Placewise may retry at once
        time.sleep(1.5)
        same(cluster.live("db"), [], "allocations before any new evaluation")
        only(cluster.evals("db", "blocked"), "blocked evaluations")
    evaluate(cluster, "db")
    same(cluster.where("db"), ["n1"], "the placement")
    cluster.eventually(lambda: not cluster.evals("db", "blocked"), "the blocked evaluation ending")


def test_plugin_must_be_present_and_healthy(cluster):
    """A node whose plugin is absent or unhealthy is named in the reason, and takes the job once the plugin recovers."""
    cluster.add_nodes([csi_node("sick"), csi_node("other", plugin("nfs")), node("bare")])
    register(cluster, volume("data"))
    cluster.add_nodes([csi_node("sick", plugin(healthy=False))])
    has(cluster.get(volume_path("data")), "the volume", Schedulable=False, NodesHealthy=0)
    wanted = {MISSING_PLUGIN.format(plugin="ebs", node=node_id(name)): 1 for name in ("other", "bare")}
    wanted[UNHEALTHY_PLUGIN.format(plugin="ebs", node=node_id("sick"))] = 1
    same(reasons(cluster.run(user("db", mount("data")))), wanted, "the reasons")
    cluster.add_nodes([csi_node("sick")])
    cluster.eventually(lambda: cluster.where("db") == ["sick"], "placement on the recovered node")
    has(cluster.get(volume_path("data")), "the volume", Schedulable=True, NodesHealthy=1)


def test_topology_picks_the_nodes(cluster):
    """A node's plugin must have every segment of one of the volume's topologies, and may have more."""
    cluster.add_nodes([csi_node("a", plugin(zone="a", rack="1")), csi_node("b", plugin(zone="b")), csi_node("nowhere")])
    register(cluster, volume("near", within=[{"zone": "a"}]), volume("far", within=[{"zone": "c"}]))
    register(cluster, volume("exact", within=[{"zone": "b", "rack": "1"}]))
    same(cluster.get(volume_path("near"))["Topologies"], [{"Segments": {"zone": "a"}}], "the volume's topologies")
    cluster.run(user("near", mount("near")))
    same(cluster.where("near"), ["a"], "the placement")
    same(reasons(cluster.plan(user("exact", mount("exact")))), {WRONG_TOPOLOGY: 3}, "the reasons for two segments")
    same(reasons(cluster.run(user("far", mount("far")))), {WRONG_TOPOLOGY: 3}, "the reasons for another zone")
    cluster.add_nodes([csi_node("c", plugin(zone="c"))])
    cluster.eventually(lambda: cluster.where("far") == ["c"], "placement in the new zone")


def test_writer_claim_is_held_until_the_writer_ends(cluster):
    """A single writer shuts out other jobs from when it starts until its node reports that it has ended."""
    cluster.add_nodes([csi_node("n1"), csi_node("n2")])
    register(cluster, volume("data"))
    cluster.run(user("old", mount("data")))
    writers = cluster.live("old")
    same(claims(cluster, "data"), ([], []), "claims while the writer is pending")
    fits(cluster, user("new", mount("data")))
    attach(cluster, writers)
    same(claims(cluster, "data"), ([], ids(writers)), "claims once it runs")
    taken = {NO_WRITER_CLAIM.format(volume="data"): 2}
    same(reasons(cluster.run(user("new", mount("data")))), taken, "the reasons")
    cluster.stop("old")
    same(reasons(cluster.plan(user("new", mount("data")))), taken, "the reasons while the writer shuts down")
    same(cluster.live("new"), [], "allocations while the writer shuts down")
    detach(cluster, writers)
    cluster.eventually(lambda: len(cluster.live("new")) == 1, "the waiting job being placed")
    same(claims(cluster, "data"), ([], []), "claims after the release")


def test_read_only_volume_refuses_a_writer(cluster):
    """A volume with only reader modes takes readers and filters writers; a reader mode must be asked for read-only."""
    cluster.add_nodes([csi_node("n1"), csi_node("n2")])
    register(cluster, volume("docs", MANY_READERS))
    unwritable = {NOT_WRITABLE.format(volume="docs"): 2}
    same(reasons(cluster.plan(user("editor", mount("docs")))), unwritable, "the reasons before any claim")
    readers = hold(cluster, user("site", mount("docs", MANY_READERS, read_only=True), count=3))
    same(claims(cluster, "docs"), (ids(readers), []), "the claims")
    same(reasons(cluster.run(user("editor", mount("docs", MANY_WRITERS)))), unwritable, "the reasons")
    for mode in (ONE_READER, MANY_READERS):
        body = {"Job": user("wrong", mount("docs", mode))}
        refused(cluster, "PUT", "/v1/jobs", body, REJECTED, f"{mode} volumes must be read-only")


def test_multi_node_modes_limit_only_writers(cluster):
    """A multi-writer volume takes any number of writers; a multi-node single-writer one takes one, and any readers."""
    cluster.add_nodes([csi_node("n1"), csi_node("n2")])
    register(cluster, volume("shared", MANY_WRITERS), volume("log", READERS_AND_ONE_WRITER))
    writers = hold(cluster, user("one", mount("shared", MANY_WRITERS), count=2, port=80))
    writers += hold(cluster, user("two", mount("shared", MANY_WRITERS)))
    same(cluster.where("one"), ["n1", "n2"], "the placement")
    same(claims(cluster, "shared"), ([], ids(writers)), "claims on the multi-writer volume")
    write, read = mount("log", READERS_AND_ONE_WRITER), mount("log", READERS_AND_ONE_WRITER, read_only=True)
    writers = hold(cluster, user("writer", write))
    readers = hold(cluster, user("readers", read, count=2, port=81))
    same(claims(cluster, "log"), (ids(readers), ids(writers)), "claims on the single-writer volume")
    same(reasons(cluster.run(user("rival", write))), {NO_WRITER_CLAIM.format(volume="log"): 2}, "the reasons")
    refused(cluster, "PUT", "/v1/jobs", {"Job": user("pair", write, count=2)}, REJECTED, "allows only one writer")


def test_node_holds_at_most_max_volumes(cluster):
    """A plugin's MaxVolumes counts the volumes of a node's allocations, pending ones too, until they end."""
    cluster.add_nodes([csi_node("n1", plugin(max_volumes=2))])
    register(cluster, volume("a"), volume("b"), volume("c"))
    first = hold(cluster, user("first", mount("a")))
    cluster.run(user("second", mount("b")))
    same(cluster.where("second"), ["n1"], "the second volume's placement")
    full = {FULL_PLUGIN.format(plugin="ebs", node=node_id("n1")): 1}
    same(reasons(cluster.run(user("third", mount("c")))), full, "the reasons")
    fits(cluster, job("stateless"))
    cluster.stop("first")
    detach(cluster, first)
    cluster.eventually(lambda: cluster.where("third") == ["n1"], "placement once a volume has left")


def test_per_alloc_volumes_follow_the_index(cluster):
    """With per_alloc, allocation i needs the volume "source[i]", and the first one missing holds back the rest."""
    cluster.add_nodes([csi_node("a", plugin(zone="a")), csi_node("b", plugin(zone="b"))])
    register(
        cluster, volume("data"), volume("data[0]", within=[{"zone": "b"}]), volume("data[2]", within=[{"zone": "b"}])
    )
    refused(
        cluster, "PUT", "/v1/jobs", {"Job": user("db", mount("data"), count=3)}, REJECTED, "allows only one reader or"
    )
    result = cluster.run(user("db", mount("data", per_alloc=True), count=3))
    has(failure(result), "the reason", CoalescedFailures=1)
    same(reasons(result), {MISSING_VOLUME.format(volume="data[1]"): 2}, "the reasons")
    has(only(cluster.live("db"), "allocations"), "the allocation", Name="db.app[0]", NodeName="b")
    register(cluster, volume("data[1]", within=[{"zone": "a"}]))
    evaluate(cluster, "db")
    allocs = sorted(cluster.live("db"), key=lambda a: a["Name"])
    same([a["NodeName"] for a in allocs], ["b", "a", "b"], "the nodes, by index")
    attach(cluster, allocs)
    same([claims(cluster, f"data[{i}]") for i in range(3)], [([], [a["ID"]]) for a in allocs], "the claims, by index")
    same(claims(cluster, "data"), ([], []), "claims on the volume without an index")


def test_a_plan_counts_a_nodes_volumes_as_they_were_before_it(cluster):
    """So one plan may go past the limit, and on a node that is at it, no update gets through."""
    cluster.add_nodes([csi_node("n1", plugin(max_volumes=2))])
    register(cluster, *(volume(f"data[{index}]") for index in range(3)))
    spec = user("db", mount("data", per_alloc=True), count=3)
    hold(cluster, spec)
    full = {FULL_PLUGIN.format(plugin="ebs", node=node_id("n1")): 1}
    same(reasons(cluster.plan(user("db", mount("data", per_alloc=True), count=3, cpu=200))), full, "a new size")
    same(reasons(cluster.plan(spec | {"Constraints": [on_node("n1")]})), full, "what is otherwise done in place")


def test_each_allocation_is_updated_in_place_beside_its_own_volume(cluster):
    cluster.add_nodes([csi_node("a", plugin(zone="a")), csi_node("b", plugin(zone="b"))])
    register(cluster, volume("data[0]", within=[{"zone": "a"}]), volume("data[1]", within=[{"zone": "b"}]))
    spec = user("db", mount("data", per_alloc=True), count=2)
    before = hold(cluster, spec)
    cluster.run(spec | {"Priority": 60})
    same(ids(cluster.live("db")), ids(before), "the allocations")


def test_the_first_claim_sets_the_mode(cluster):
    cluster.add_nodes([csi_node("n1")])
    register(cluster, volume("data", MANY_READERS, ONE_WRITER))
    fits(cluster, user("writer", mount("data")))
    hold(cluster, user("reader", mount("data", MANY_READERS, read_only=True)))
    same(reasons(cluster.plan(user("writer", mount("data")))), {NOT_WRITABLE.format(volume="data"): 1}, "the reasons")


def test_a_required_controller_must_be_healthy(cluster):
    cluster.add_nodes([csi_node("n1")])
    register(cluster, volume("data"))
    cluster.add_nodes([csi_node("n1") | controller(healthy=False)])
    has(cluster.get(volume_path("data")), "the volume", Schedulable=False, ControllerRequired=True)
    same(reasons(cluster.plan(user("db", mount("data")))), {NOT_WRITABLE.format(volume="data"): 1}, "a writer")
    unreadable = "CSI volume data is unschedulable or has exhausted its available reader claims"
    same(reasons(cluster.plan(user("db", mount("data", read_only=True)))), {unreadable: 1}, "a reader")


def test_a_volume_is_checked_as_it_is_registered(cluster):
    cluster.add_nodes([csi_node("n1", plugin(), plugin("nfs"))])
    register(cluster, volume("data", within=[{"zone": "a"}]))
    wrong = {
        "at least one capability": volume("data") | {"RequestedCapabilities": []},
        "nonexistent namespace": volume("data") | {"Namespace": "absent"},
        "plugin ID cannot be updated": volume("data", plugin="nfs", within=[{"zone": "a"}]),
        "unable to update volume": volume("data", within=[{"zone": "b"}]),
    }
    for text, spec in wrong.items():
        refused(
            cluster, "PUT", volume_path("data", spec.get("Namespace", "default")), {"Volumes": [spec]}, REJECTED, text
        )

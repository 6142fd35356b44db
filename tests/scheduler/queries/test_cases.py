"""Situations that operators get stuck in, each with its right answer. A node has 1000 MHz and 1000 MB."""

import pytest

from tests.support import builders
from tests.support.builders import NO_DEPLOYMENT, constraint, job, node_id, on_node
from tests.support.clusters import ApiError

GPU = {"Devices": [{"Name": "gpu"}]}


def node(name, **fields):
    return builders.node(name, **{"cpu": 1000, "memory": 1000, **fields})


def group(**fields):
    return builders.group(**{"cpu": 100, "memory": 100, **fields})


def hold(lab, name, host, **fields):
    lab.run(job(name, group(Constraints=[on_node(host)], **fields)))


def stuck(lab, spec):
    lab.run(spec)
    return lab.explain(spec["ID"], spec.get("Namespace", "default"))["Groups"]["app"]


def reasons(found):
    """Node name -> reason -> its details."""
    return {one["Name"]: {reason["Reason"]: reason for reason in one["Reasons"]} for one in found["Nodes"]}


def texts(found):
    return {name: " | ".join(one["Text"] for one in some.values()) for name, some in reasons(found).items()}


def remedies(found):
    return [one["Text"] for one in found["Remedies"]]


def close(lab, name):
    lab.put(f"/v1/node/{node_id(name)}/eligibility", {"Eligibility": "ineligible"})


def reopen(lab, name):
    lab.put(f"/v1/node/{node_id(name)}/eligibility", {"Eligibility": "eligible"})


def test_each_node_has_a_row_with_its_numbers(lab):
    lab.add_nodes([node("a"), node("b"), node("c", drivers=("exec",))])
    hold(lab, "x", "a", memory=950)
    hold(lab, "y", "b", cpu=950)
    rows = reasons(stuck(lab, job("web", group())))
    assert {name: [(r["Reason"], r["Needed"], r["Have"]) for r in some.values()] for name, some in rows.items()} == {
        "a": [("memory", 100, 50)],
        "b": [("cpu", 100, 50)],
        "c": [("missing drivers", "healthy", "absent")],
    }


def test_two_failed_constraints_show_at_once_and_no_remedy_fixes_only_one(lab):
    lab.add_nodes([node("a", meta={"rack": "r1", "disk": "hdd"})])
    rules = [constraint("${meta.rack}", "=", "west"), constraint("${meta.disk}", "=", "nvme")]
    found = stuck(lab, job("web", group(Constraints=rules)))
    assert [one["Have"] for one in reasons(found)["a"].values()] == ["r1", "hdd"]
    assert remedies(found) and all("rack" in text and "disk" in text for text in remedies(found))


def test_a_mistyped_attribute_is_corrected(lab):
    lab.add_nodes([node("a")])
    found = stuck(lab, job("web", group(), Constraints=[constraint("${attr.kernal.name}", "=", "linux")]))
    assert "no node has ${attr.kernal.name}," in found["Summary"]
    assert "did you mean ${attr.kernel.name}?" in found["Summary"]
    assert found["Remedies"][0]["Change"]["Job"]["Constraints"][0]["LTarget"] == "${attr.kernel.name}"


def test_a_mistyped_datacenter_lists_those_that_exist(lab):
    lab.add_nodes([node("a"), node("b", dc="frankfurt")])
    found = stuck(lab, job("web", group(), Datacenters=["dc-1"]))
    assert "no node is in datacenter dc-1 (nodes are in dc1 and frankfurt); did you mean dc1?" in found["Summary"]
    assert found["Remedies"][0]["Change"]["Job"]["Datacenters"] == ["dc1"]


def test_an_implied_constraint_names_what_implied_it(lab):
    lab.add_nodes([node("a")])
    found = stuck(lab, job("web", group(Services=[{"Name": "storefront"}])))
    [implied] = [one for one in found["Checks"] if one["ImpliedBy"]]
    assert "consul.version" in implied["Reason"] and "storefront" in implied["ImpliedBy"]
    assert "storefront" in found["Summary"]
    assert not any("rop" in text for text in remedies(found))


def test_an_unhealthy_driver_differs_from_an_absent_one(lab):
    sick = node("a")
    sick["Drivers"]["docker"] = {"Detected": True, "Healthy": False}
    lab.add_nodes([sick, node("b", drivers=("exec",))])
    found = stuck(lab, job("web", group()))
    assert texts(found) == {"a": "the docker driver is unhealthy", "b": "the docker driver is absent"}
    assert remedies(found)[0] == "Repair the docker driver on a"
    lab.add_nodes([node("a")])
    lab.settle()
    assert lab.where("web") == ["a"]


def test_full_ineligible_and_distant_nodes_all_appear(lab):
    lab.add_nodes([node("a"), node("b"), node("c", dc="far")])
    hold(lab, "x", "a", memory=1000)
    close(lab, "b")
    found = stuck(lab, job("web", group(), Datacenters=["dc1"]))
    assert {name: list(some) for name, some in reasons(found).items()} == {
        "a": ["memory"],
        "b": ["ineligible"],
        "c": ["datacenter"],
    }
    assert remedies(found)[:2] == ["Make b eligible", "Add datacenter far to the job"]


def test_a_drain_is_the_cause_and_not_the_constraint(lab):
    lab.add_nodes([node("a"), node("b", attrs={"cpu.arch": "arm64"})])
    lab.put(f"/v1/node/{node_id('b')}/drain", {"DrainSpec": {}})
    found = stuck(lab, job("web", group(), Constraints=[constraint("${attr.cpu.arch}", "=", "arm64")]))
    assert found["Verdict"] == "unavailable"
    assert found["Summary"] == "web is waiting: the only matching node (b) is ineligible after a drain."


def test_a_shortage_names_its_holder(lab):
    lab.add_nodes([node("a")])
    hold(lab, "x", "a", memory=900)
    found = stuck(lab, job("web", group(memory=200)))
    assert texts(found) == {"a": "needs 200 MB of memory, 100 MB free: 100 MB short; held by x (900 MB)"}
    assert found["Verdict"] == "room"


def test_a_job_larger_than_any_node_can_never_fit(lab):
    lab.add_nodes([node("a")])
    found = stuck(lab, job("web", group(cpu=5000, memory=5000)))
    assert list(reasons(found)["a"]) == ["cpu", "memory"]
    assert found["Verdict"] == "never" and "no node could fit it even when empty" in found["Summary"]
    assert remedies(found)[0] == "Add 1 node like a, but with 5000 MHz of cpu and 5000 MB of memory"
    assert found["Remedies"][-1]["Drastic"] and "drastic" in remedies(found)[-1]


def test_fragmented_room_gets_a_checked_move(lab):
    lab.add_nodes([node("a")])
    lab.run(job("x", group(memory=400)))
    lab.add_nodes([node("b")])
    close(lab, "a")
    lab.run(job("y", group(memory=400)))
    reopen(lab, "a")
    found = stuck(lab, job("web", group(memory=800)))
    assert found["Verdict"] == "fragmented"
    assert "at most 600 MB free" in found["Summary"] and "1200 MB in all" in found["Summary"]
    [[moved]] = [one["Change"]["StopAllocs"] for one in found["Remedies"] if "StopAllocs" in one["Change"]]
    lab.put(f"/v1/allocation/{moved}/stop")
    lab.settle()
    assert lab.where("x") == lab.where("y") != lab.where("web") != []


def test_a_waiting_job_names_the_smaller_one_that_took_the_gap(lab):
    lab.add_nodes([node("a")])
    lab.run(job("first", group(memory=500)))
    lab.run(job("large", group(memory=900), Priority=70))
    lab.run(job("small", group(memory=400)))
    lab.stop("first")
    assert "held by small (400 MB)" in lab.explain("large")["Summary"]


def test_a_failure_is_history_once_the_job_is_placed(lab):
    lab.add_nodes([node("a")])
    close(lab, "a")
    first = lab.run(job("web", group()))
    reopen(lab, "a")
    lab.settle()
    now = lab.explain("web")
    assert (lab.placement("web")["State"], now["State"], now["Groups"]) == ("placed", "placed", {})
    assert "ineligible" in now["Attempts"][0]["Summary"]
    assert "ineligible" in lab.get(f"/v1/evaluation/{first['ID']}/explain")["Summary"]


def test_a_system_job_misses_nothing_on_nodes_that_it_rules_out(lab):
    lab.add_nodes([node("a"), node("b")])
    assert "FailedTGAllocs" not in lab.run(job("agent", group(), kind="system", Constraints=[on_node("a")]))
    assert lab.placement("agent")["Groups"] == {"app": {"Desired": 1, "Placed": 1, "Missing": 0}}
    nowhere = job("nowhere", group(), kind="system", Constraints=[on_node("z")])
    assert "matches no node" in lab.plan(nowhere)["Warnings"]
    lab.run(nowhere)
    assert "matches no node" in lab.placement("nowhere")["Summary"]


def test_a_textual_comparison_passes_with_a_warning(lab):
    lab.add_nodes([node("a", meta={"size": "8GB"})])
    plan = lab.plan(job("web", group(), Constraints=[constraint("${meta.size}", ">", "10GB")]))
    assert plan["FailedTGAllocs"] is None
    assert '"8GB" and "10GB" as text' in plan["Warnings"]


def test_an_invalid_version_differs_from_a_low_one(lab):
    lab.add_nodes(
        [node("a", attrs={"kernel.version": "6.8.5-301.fc40.x86_64"}), node("b", attrs={"kernel.version": "4.9.0"})]
    )
    found = texts(
        stuck(lab, job("web", group(), Constraints=[constraint("${attr.kernel.version}", "version", ">= 5.0")]))
    )
    assert "not a valid version" in found["a"] and "not a valid version" not in found["b"]


def test_a_pre_release_names_the_rule_and_suggests_semver(lab):
    lab.add_nodes([node("a", meta={"app": "2.1.0-beta1"})])
    found = stuck(lab, job("web", group(), Constraints=[constraint("${meta.app}", "version", ">= 1.0.0")]))
    assert "pre-release" in texts(found)["a"]
    assert found["Remedies"][0]["Change"]["Job"]["Constraints"][0]["Operand"] == "semver"


def test_an_unknown_operator_is_refused_with_the_valid_ones(lab):
    with pytest.raises(ApiError, match="set_contains_not") as refusal:
        lab.submit(job("web", group(), Constraints=[constraint("${meta.a}", "set_contains_not", "x")]))
    assert refusal.value.status == 400
    assert all(name in refusal.value.text for name in ("set_contains_any", "regexp", "semver", "is_set"))


def test_a_port_may_be_held_by_the_job_itself(lab):
    lab.add_nodes([node("a"), node("b", disk=100)])
    found = stuck(lab, job("web", group(count=2, port=80)))
    assert "port 80 (http) is held by this job's own allocation" in texts(found)["a"]
    assert "200 MB short" in reasons(found)["b"]["disk"]["Text"]
    assert remedies(found)[:2] == ["Add 1 node like a", "Make port http dynamic"]  # which restarts the first


def test_a_reserved_port_blames_no_allocation(lab):
    lab.add_nodes([node("a", reserved_ports="22")])
    lab.run(job("x", group()))
    [reason] = reasons(stuck(lab, job("web", group(port=22))))["a"].values()
    assert (reason["Text"], reason["Holders"]) == ("port 22 (http) is reserved by the node", [])


def test_quota_use_is_given_by_job(lab):
    lab.add_nodes([node("a", memory=4000)])
    lab.quota("team", MemoryMB=1000)
    for name, memory in (("x", 600), ("y", 300)):
        lab.run(job(name, group(memory=memory), Namespace="team"))
    found = stuck(lab, job("web", group(memory=200), Namespace="team"))
    [hit] = found["Quota"]
    assert (hit["Used"], hit["Limit"], hit["Needed"], hit["Short"]) == (900, 1000, 1100, 100)
    assert [(one["JobID"], one["Amount"]) for one in hit["Holders"]] == [("x", 600), ("y", 300)]
    assert found["Verdict"] == "quota" and not found["Funnel"]
    assert "Raise quota team from 1000 to 1100 MB of memory" in remedies(found)


def test_raising_the_quota_alone_is_no_remedy_on_full_nodes(lab):
    lab.add_nodes([node("a")])
    lab.quota("team", MemoryMB=1000)
    lab.run(job("x", group(memory=1000), Namespace="team"))
    found = stuck(lab, job("web", group(memory=200), Namespace="team"))
    assert found["Quota"] and list(reasons(found)["a"]) == ["memory"]
    assert "has none free" in found["Summary"] and "quota team" in found["Summary"]
    assert [sorted(one["Change"]) for one in found["Remedies"]] == [["Nodes", "Quotas"]]


def test_plan_and_run_agree_on_the_quota_of_reserved_cores(lab):
    lab.add_nodes([node("a", cpu=4000, cores=4)])
    lab.quota("team", CPU=1500)
    first, second = (job(name, group(cpu=0, resources={"Cores": 1}), Namespace="team") for name in "xy")
    lab.run(first)
    wanted = ["cpu exhausted (2000 needed > 1500 limit)"]
    assert lab.plan(second)["FailedTGAllocs"]["app"]["QuotaExhausted"] == wanted
    assert lab.run(second)["FailedTGAllocs"]["app"]["QuotaExhausted"] == wanted


def one_per_zone(value, update):
    app = group(count=2, Constraints=[constraint("${meta.zone}", "distinct_property")], Update=update)
    app["Tasks"][0]["Env"] = {"MODE": value}
    return job("web", app)


@pytest.mark.parametrize("update", [NO_DEPLOYMENT, {"MaxParallel": 1}])
def test_an_update_replaces_all_where_every_zone_is_used(lab, update):
    lab.add_nodes([node(name, meta={"zone": name}) for name in "ab"])
    for value in ("old", "new"):
        lab.run(one_per_zone(value, update))
    assert sorted((one["NodeName"], one["JobVersion"]) for one in lab.live("web")) == [("a", 1), ("b", 1)]


def test_a_canary_needs_one_more_slot(lab):
    lab.add_nodes([node(name, meta={"zone": name}) for name in "ab"])
    lab.run(one_per_zone("old", {"Canary": 1}))
    found = stuck(lab, one_per_zone("new", {"Canary": 1}))
    assert [one["JobVersion"] for one in lab.live("web")] == [0, 0]
    assert found["Missing"] == 1 and found["Summary"].startswith("A canary of web is waiting for room beside the old")
    assert remedies(found)[:2] == [
        "Use a rolling update with no canary",
        "Let distinct_property allow 2 for each ${meta.zone}",
    ]


def test_absent_busy_and_unhealthy_devices_are_three_reasons(lab):
    broken = node("c", gpus=1)
    broken["NodeResources"]["Devices"][0]["Instances"][0]["Healthy"] = False
    lab.add_nodes([node("a"), node("b", gpus=1), broken])
    lab.run(job("trainer", group(resources=GPU)))
    found = texts(stuck(lab, job("web", group(resources=GPU))))
    assert found["a"] == "has no device gpu"
    assert "in use by trainer" in found["b"] and "unhealthy" in found["c"]


def test_one_request_draws_on_one_model(lab):
    host = node("a", gpus=1)
    host["NodeResources"]["Devices"] += node("other", gpus=1, gpu_model="A100")["NodeResources"]["Devices"]
    lab.add_nodes([host])
    found = stuck(lab, job("web", group(resources={"Devices": [{"Name": "gpu", "Count": 2}]})))
    assert "one request draws on one model" in found["Summary"]
    assert found["Verdict"] == "never"


def test_a_read_only_volume_is_named_with_its_mode(lab):
    lab.add_nodes([node("a", volumes={"certs": True})])
    found = stuck(lab, job("web", group(Volumes={"v": {"Name": "v", "Type": "host", "Source": "certs"}})))
    assert texts(found) == {"a": "host volume certs is read-only, and the job asks to write"}
    assert found["Remedies"][0]["Change"]["Job"]["TaskGroups"][0]["Volumes"]["v"]["ReadOnly"] is True


def test_an_empty_pool_is_offered_when_the_default_one_is_full(lab):
    lab.add_nodes([node("a"), node("g", pool="gpu")])
    hold(lab, "x", "a", memory=1000)
    found = stuck(lab, job("web", group()))
    assert texts(found)["g"] == "is in node pool gpu, not default"
    assert found["Remedies"][-1]["Change"]["Job"]["NodePool"] == "gpu"


def test_preemption_that_is_off_says_what_it_would_evict(lab):
    lab.add_nodes([node("a")])
    lab.run(job("lowly", group(memory=1000), Priority=10))
    [remedy] = [
        one for one in stuck(lab, job("web", group(), Priority=90))["Remedies"] if "SchedulerConfig" in one["Change"]
    ]
    assert remedy["Text"] == "Enable preemption for service jobs, which is off"
    assert remedy["Cost"] == (
        "Evicts 1 allocation of lowly, which would find no other node. "
        "lowly would be interrupted (nothing running, at least for a moment)."
    )
    assert lab.placement("web")["Summary"].endswith(
        "Preemption is off for this type of job; if on, it would evict lowly."
    )


def test_a_drain_preview_moves_one_and_strands_the_other(lab):
    lab.add_nodes([node("a")])
    lab.run(job("x", group(memory=600)))
    lab.run(job("y", group(memory=300)))
    lab.add_nodes([node("b", memory=400)])
    before = lab.get("/v1/evaluations"), lab.get("/v1/nodes"), lab.get("/v1/allocations")
    answer = lab.put("/v1/what-if", {"Nodes": [{**node("a"), "DrainStrategy": {"Deadline": 0}}]})
    assert [(one["ID"], one["MissingAfter"], one["Moved"]) for one in answer["Jobs"]] == [("x", 1, 0), ("y", 0, 1)]
    assert answer["Summary"] == (
        "1 allocation of x would be left without a node; 1 allocation of y would move. "
        "x and y would be interrupted (nothing running, at least for a moment)."
    )
    assert "600 MB of memory, and the only matching node has " in answer["Jobs"][0]["Reason"]
    assert not answer["Jobs"][1]["Reason"]
    assert (lab.get("/v1/evaluations"), lab.get("/v1/nodes"), lab.get("/v1/allocations")) == before


def test_a_larger_node_is_offered_though_system_and_waiting_jobs_reach_it_first(lab):
    lab.add_nodes([node("a")])
    lab.run(job("agent", group(), kind="system"))
    hold(lab, "x", "a", memory=800)
    lab.run(job("older", group(memory=500)))
    found = stuck(lab, job("web", group(memory=5000)))
    assert "Add 1 node like a, but with 5600 MB of memory" in remedies(found)


def test_a_cluster_without_nodes_waits_for_its_first(lab):
    found = stuck(lab, job("web", group()))
    assert found["Notes"] == ["Add a node first: remedies start from the nodes that the cluster has."]
    assert lab.explain("web")["Waiting"]["For"] == "the cluster's first node"


def test_values_in_the_jobs_own_datacenter_are_named_first(lab):
    far = [node(f"far{rack}", dc="dc2", meta={"rack": f"r{rack}"}) for rack in range(5)]
    lab.add_nodes([*far, node("near", meta={"rack": "home"})])
    found = stuck(lab, job("web", group(), Datacenters=["dc1"], Constraints=[constraint("${meta.rack}", "=", "attic")]))
    assert '(nodes have "home", ' in found["Summary"]

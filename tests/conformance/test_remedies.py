"""Ask Placewise for remedies to random stuck jobs, and let real Nomad judge them.

Each remedy that only edits the job or registers volumes is planned on Nomad, which must place what was promised.
Some remedies that add nodes are applied to Placewise itself. Lowering the count is no remedy.
"""

import json
import random
from dataclasses import dataclass, field

import pytest

from tests.conformance.agreement import differences
from tests.conformance.probes import NODES, SEED, populate, probe_count, probe_of
from tests.support.builders import Json, group, job, node_id
from tests.support.clusters import AGAINST, eventually, nomad, placewise
from tests.support.storage import register, volume_path

pytestmark = pytest.mark.skipif(AGAINST == "nomad", reason="Nomad offers no remedies")

SECRET = "planted-secret-3f9a"
KNOWN_NODES = {node_id(f"n{i:02}") for i in range(NODES)} | {node_id("controller")}


@dataclass
class Verdict:
    stuck: int = 0
    cured: int = 0
    judged: int = 0
    wrong: list[str] = field(default_factory=list)
    growths: list[tuple[Json, list[Json], int]] = field(default_factory=list)  # job, nodes to add, still missing


def missing(plan):
    failure = (plan.get("FailedTGAllocs") or {}).get("app")
    return failure["CoalescedFailures"] + 1 if failure else 0


def judge_remedy(reference, probe, before, remedy, verdict):
    change, text, places = remedy["Change"], remedy["Text"], remedy["Places"]
    edited, nodes = change.get("Job") or probe, change.get("Nodes") or []
    if edited["TaskGroups"][0]["Count"] != probe["TaskGroups"][0]["Count"]:
        verdict.wrong.append(f"{text!r} changes the count")
    parts = {key for key, value in change.items() if value}
    if nodes and parts <= {"Job", "Nodes", "SchedulerConfig"} and KNOWN_NODES.isdisjoint(n["ID"] for n in nodes):
        verdict.growths.append((edited, nodes, before - places))
    if parts <= {"Job", "Volumes"}:
        verdict.judged += 1
        register(reference, *change.get("Volumes", []))
        after = missing(reference.plan(edited))
        for made in change.get("Volumes", []):
            reference.call("DELETE", volume_path(made["ID"]))
        if places < 1 or after != before - places:
            verdict.wrong.append(f"{text!r} promises {places} of {before}; Nomad misses {after}: {json.dumps(probe)}")


def judge(reference, subject, tier):
    rng, verdict = random.Random(SEED), Verdict()
    for _ in range(probe_count(30 if tier == "storage" else 100)):
        probe = probe_of(rng, tier)
        plan = reference.plan(probe)
        if found := differences(plan, subject.plan(probe)):
            verdict.wrong.append(f"plans differ: {found}: {json.dumps(probe)}")
        elif before := missing(plan):
            remedies = subject.put("/v1/explain", {"Job": probe})["Groups"]["app"]["Remedies"]
            verdict.stuck += 1
            verdict.cured += any(remedy["Places"] == before for remedy in remedies)
            for remedy in remedies:
                judge_remedy(reference, probe, before, remedy, verdict)
    assert not verdict.wrong, f"{len(verdict.wrong)} wrong with SEED={SEED}:\n" + "\n".join(verdict.wrong[:5])
    assert verdict.cured >= 0.95 * verdict.stuck > 0, "nearly every stuck job should get a complete remedy"
    assert verdict.judged >= verdict.stuck / 2, "many remedies should edit only the job"
    return verdict


@pytest.mark.parametrize("tier", ["core", "full", "storage"])
def test_remedies_place_what_they_promise(cluster, tier):
    with nomad() as reference:
        for server in (reference, cluster):
            populate(server, tier)
        verdict = judge(reference, cluster, tier)
    for edited, nodes, left in verdict.growths[:20]:
        cluster.add_nodes(nodes)
        assert missing(cluster.plan(edited)) == left, f"after adding {len(nodes)} nodes: {json.dumps(edited)}"
        cluster.add_nodes([{**added, "Status": "down"} for added in nodes])
    assert {one["ID"] for one in cluster.get("/v1/nodes") if one["Status"] != "down"} <= KNOWN_NODES


def check_mirror(reference, mirror, data):
    """A job registered on Nomad appears with the same evaluations, and without its secrets."""
    stuck = job("stuck", group(memory=999_999))
    stuck["TaskGroups"][0]["Tasks"][0]["Env"] = {"PASSWORD": SECRET}
    reference.run(job("unpinned", group(count=12, driver="raw_exec"), kind="batch"))
    blocked = reference.run(stuck)["BlockedEval"]
    eventually(lambda: [e["ID"] for e in mirror.evals("stuck", "blocked")] == [blocked], "the mirror catching up")
    eventually(lambda: mirror.where("unpinned") == reference.where("unpinned"), "the allocations being mirrored")
    assert len(mirror.get("/v1/job/stuck/explain")["Groups"]["app"]["Nodes"]) == NODES
    assert not [f for f in data.rglob("*") if f.is_file() and SECRET.encode() in f.read_bytes()], "secret stored"


def test_remedies_hold_for_a_mirrored_cluster(reference, tmp_path):
    populate(reference, "full")
    with placewise("--follow", reference.url, data_dir=str(tmp_path)) as mirror:
        check_mirror(reference, mirror, tmp_path)
        judge(reference, mirror, "full")

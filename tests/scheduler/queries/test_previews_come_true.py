"""Random clusters and random changes: what a preview or a remedy says is what real passes then do."""

import os
from collections import Counter
from random import Random

import pytest

from cluster import models, operations
from cluster.spec.change import admit_change
from cluster.transactions import reading
from scheduler.core.budget import Budget
from scheduler.core.simulation import Simulation
from scheduler.store.source import read_world
from scheduler.worker import passes
from tests.support.builders import node
from tests.support.random_clusters import (
    CHANGES,
    come_to_rest,
    edited,
    live,
    place,
    random_cluster,
    stateful_cluster,
    waiting,
)
from tests.support.storage import plugin, running, volume

FIRST_SEED = int(os.environ.get("SEED", "0"))
# The first three draw a blocked system rollout, a drain during a canary, and a blocked rollout that awaits a report.
SEEDS = dict.fromkeys([100, 196, 760, *range(FIRST_SEED, FIRST_SEED + int(os.environ.get("EXAMPLES", "60")))])


def simulated(change):
    """Where every live allocation would be."""
    with reading():
        simulation = Simulation(read_world(), Budget(20_000), [one.key for one in change.all_jobs])
        simulation.change(change)
        simulation.run()
        keys = {row.key for row in models.Job.objects.all()} | set(simulation.focus)
        states = simulation.world.states(keys).values()
        return Counter(place(one) for state in states for one in state.allocations if one.live)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_what_if_and_then_a_remedy_come_true(db, seed, monkeypatch):
    rng = Random(seed)
    monkeypatch.setattr(passes, "_MOST_JOBS", rng.choice([1, 2, 32]))  # where a pass ends must make no difference
    lab, jobs = random_cluster(rng, seed)
    if rng.random() < 0.2:  # the preview begins in the middle of a rollout
        lab.run(edited(rng, rng.choice(jobs)))
    kinds = [list(CHANGES)[seed % len(CHANGES)], *rng.sample(list(CHANGES), rng.choice([0, 0, 1]))]
    change = {key: part for kind in kinds for key, part in CHANGES[kind](rng, lab, jobs).items()}
    judge_what_if(lab, change)
    judge_remedy(lab, rng)
    lab.check()


@pytest.mark.parametrize("seed", range(FIRST_SEED, FIRST_SEED + int(os.environ.get("EXAMPLES", "18"))))
def test_they_come_true_with_volumes(db, seed, monkeypatch):
    rng = Random(seed)
    monkeypatch.setattr(passes, "_MOST_JOBS", rng.choice([1, 2, 32]))
    lab, jobs = stateful_cluster(rng, seed)
    changed = rng.choice(jobs)
    changes = [
        {"Volumes": [volume("late"), volume("part[3]")]},
        {"StopJobs": [{"ID": changed["ID"]}]},
        {"Nodes": [node("new") | running(plugin(zone=rng.choice("xz")))]},
        {"Job": changed | {"Meta": {"release": "2"}}},
        *(CHANGES[kind](rng, lab, jobs) for kind in ("lose", "drain")),
    ]
    judge_what_if(lab, changes[seed % len(changes)])
    judge_remedy(lab, rng)
    lab.check()


def judge_what_if(lab, change):
    waited, ran, known = waiting(), {one.id: one for one in live()}, {one.id for one in models.Allocation.where()}
    evicted_earlier = {one.id for one in models.Allocation.where(desired_status="evict")}
    said, places = lab.put("/v1/what-if", change), simulated(admit_change(change))
    operations.apply_change(admit_change(change))
    come_to_rest(lab)

    assert Counter(map(place, live())) == places
    halted = {row.job_id for row in models.Job.objects.filter(state="failed")}
    promised = waited | {one["ID"]: one["MissingAfter"] for one in said["Jobs"]}
    assert waiting() == {name: count for name, count in promised.items() if count and name not in halted}
    arrived = Counter(one.job_id for one in live() if one.id not in known)
    assert +Counter({one["ID"]: one["Placed"] + one["Moved"] + one["Replaced"] for one in said["Jobs"]}) == arrived
    evicted = [one for one in models.Allocation.where(desired_status="evict") if one.id not in evicted_earlier]
    assert +Counter({one["ID"]: one["Evicted"] for one in said["Jobs"]}) == Counter(one.job_id for one in evicted)
    left = ran.keys() - {one.id for one in live()}
    assert {ran[id].job_id for id in left} <= {one["ID"] for one in said["Jobs"]}
    dark = {place(one)[:2] for one in ran.values()} - {place(one)[:2] for one in live()}
    assert {name for name, _ in dark} <= {one["ID"] for one in said["Jobs"] if one["Interrupted"]}
    stuck_drains = {one.id for one in models.Node.where(draining=True)}
    assert {one["NodeID"] for one in said["Stalls"] if one["Kind"] == "drain"} == stuck_drains
    unknown = {(one.job_id, one.node_id) for one in live() if one.unknown}
    foretold = {(one["JobID"], one["NodeID"]) for one in said["Stalls"] if one["Kind"] == "disconnected"}
    assert unknown - {(one.job_id, one.node_id) for one in ran.values() if one.unknown} <= foretold <= unknown


def judge_remedy(lab, rng):
    before, blocked = waiting(), list(models.Job.objects.filter(state="blocked").order_by("job_id"))
    if not blocked:
        return
    row = rng.choice(blocked)
    answer = lab.explain(row.job_id, row.namespace)
    assert answer["Groups"], answer["Summary"]
    name, explained = rng.choice(sorted(answer["Groups"].items()))
    if not explained["Remedies"]:
        return
    remedy = rng.choice(explained["Remedies"])
    operations.apply_change(admit_change(remedy["Change"]))
    come_to_rest(lab)
    after = lab.explain(row.job_id, row.namespace)["Groups"].get(name, {"Missing": 0})
    gained = explained["Missing"] - after["Missing"]
    if explained["MatchesNoNode"]:  # which counts as missing one, however many nodes it then gets
        gained = sum((one.job_id, one.task_group) == (row.job_id, name) for one in live())
    assert gained >= remedy["Places"] > 0, remedy["Text"]
    harmed = [other for other, count in waiting().items() if count > before.get(other, 0) and other != row.job_id]
    assert all(other in remedy["Cost"] for other in harmed), remedy["Text"]

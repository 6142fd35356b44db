"""Small random clusters in a lab, random changes to them, and nodes and people who do all that they are waited for."""

import copy
from contextlib import suppress
from random import Random

from cluster import models
from cluster.spec.times import unix_ns
from cluster.spec.volume import MANY_WRITERS
from tests.support import clock
from tests.support.builders import SECOND, constraint, group, job, node, node_id, with_addresses
from tests.support.clusters import ApiError
from tests.support.invariants import held
from tests.support.lab import Lab
from tests.support.storage import mount, plugin, register, running, volume

NODES = "abcde"
ADDRESSES = [[("db", "127.0.1.1", ""), ("db", "127.0.1.2", "")], [("db", "127.0.0.1", "")], []]
DISCONNECTS = [
    *[{}] * 4,
    *({"LostAfter": 7200 * SECOND, "Reconcile": kept} for kept in ("best_score", "keep_original", "keep_replacement")),
    {"LostAfter": 7200 * SECOND, "Replace": False},
    {"LostAfter": 20 * SECOND},
    {"StopOnClientAfter": 45 * SECOND},
]
UPDATES = [{}, {}, {"MaxParallel": 2}, {"MaxParallel": 0}, {"Canary": 1, "AutoPromote": True}, {"Canary": 1}]


def quota(memory):
    return {"Name": "team", "Limits": [{"Region": "global", "RegionLimit": {"MemoryMB": memory}}]}


def preemption(enabled):
    kinds = ("ServiceSchedulerEnabled", "BatchSchedulerEnabled")
    return {"PreemptionConfig": {"SystemSchedulerEnabled": True, **dict.fromkeys(kinds, enabled)}}


def random_job(rng, name):
    kind = rng.choice(["service"] * 5 + ["batch", "system"])
    fields = {"Priority": rng.choice([30, 50, 50, 70]), "Namespace": rng.choice(["default", "default", "team"])}
    if kind == "system":
        return job(name, group(memory=100), kind=kind, **fields)
    if kind == "service":
        fields["Update"] = rng.choice(UPDATES)
        fields["Constraints"] = [constraint("", "distinct_hosts", "true")] * (rng.random() < 0.15)
    port = 80 if (draw := rng.random()) < 0.1 else None
    app = group(count=rng.randint(1, 4), memory=rng.choice([300, 500, 700]), port=port)
    if draw > 0.85:
        app["Networks"] = [{"ReservedPorts": [{"Label": "db", "Value": 80, "HostNetwork": "db"}]}]
    if block := Random(draw).choice(DISCONNECTS):
        app["Disconnect"] = block
    return job(name, app, *[group("side", memory=200)] * (rng.random() < 0.2), kind=kind, **fields)


def edited(rng, spec):
    spec = copy.deepcopy(spec)
    app = spec["TaskGroups"][0]
    for edit in rng.sample(["grow", "shrink", "image", "count", "priority"], rng.choice([1, 1, 2])):
        if edit in ("grow", "shrink"):
            app["Tasks"][0]["Resources"]["MemoryMB"] += rng.choice([200, 400]) if edit == "grow" else -80
        elif edit == "image":
            app["Tasks"][0]["Config"]["image"] = "app:2"
        elif edit == "count" and spec["Type"] != "system":
            app["Count"] = max(app["Count"] + rng.choice([-2, 2]), 0)
        else:
            spec["Priority"] = rng.choice([10, 90])
    return spec


def drained(lab, name, deadline):
    return lab.get(f"/v1/node/{node_id(name)}") | {"DrainStrategy": {"Deadline": deadline}}


def with_status(lab, name, status):
    return lab.get(f"/v1/node/{node_id(name)}") | {"Status": status}


def after_a_disconnect(lab, name):
    lab.set_node_status(name, "disconnected")
    come_to_rest(lab)
    return name


CHANGES = {
    "job": lambda rng, lab, jobs: {"Job": edited(rng, rng.choice(jobs))},
    "jobs": lambda rng, lab, jobs: {
        "Jobs": [random_job(rng, "new"), *(edited(rng, one) for one in rng.sample(jobs, 2))]
    },
    "add": lambda rng, lab, jobs: {"Nodes": [node("new", memory=rng.choice([600, 2000]))]},
    "remove": lambda rng, lab, jobs: {"RemoveNodes": [rng.choice(NODES)]},
    "lose": lambda rng, lab, jobs: {"Lose": [constraint("${meta.rack}", "=", rng.choice("012"))]},
    "disconnect": lambda rng, lab, jobs: {"Nodes": [with_status(lab, rng.choice(NODES), "disconnected")]},
    "return": lambda rng, lab, jobs: {"Nodes": [with_status(lab, after_a_disconnect(lab, rng.choice(NODES)), "ready")]},
    "drain rack": lambda rng, lab, jobs: {"Drain": [constraint("${meta.rack}", "=", rng.choice("012"))]},
    "drain": lambda rng, lab, jobs: {"Nodes": [drained(lab, rng.choice(NODES), rng.choice([-1, 0, 60 * SECOND]))]},
    "stop": lambda rng, lab, jobs: {"StopAllocs": [rng.choice(sorted(live(), key=place)).id]},
    "quota": lambda rng, lab, jobs: {"Quotas": [quota(rng.choice([500, 4000]))]},
    "preemption": lambda rng, lab, jobs: {"SchedulerConfig": preemption(True)},
}


def live():
    return [one for one in held() if one.live]


def place(allocation):
    return allocation.job_id, allocation.task_group, allocation.job_version, allocation.node_name


def report(lab, allocations, *status):
    lab.report([{"ID": one.id} for one in allocations], *status)
    lab.settle()


def promoted(lab):
    before = models.Ledger.read().index
    for deployment in sorted(models.Deployment.where(status="running"), key=lambda one: one.job_key):
        if deployment.awaits_promotion:
            with suppress(ApiError):  # its canaries are not all there
                lab.put(f"/v1/deployment/promote/{deployment.id}", {"All": True})
    return models.Ledger.read().index > before


def waited(lab):
    """For a drain, or for the delay of a replacement."""
    drains = [unix_ns(one.drain_strategy.force_deadline) for one in models.Node.where(draining=True)]
    delayed = models.Evaluation.where(status="pending")
    if not any(drains) and all(one.triggered_by == "max-disconnect-timeout" for one in delayed):
        return False
    drains += [unix_ns(one.wait_until) for one in delayed]
    deadlines = [one.deadline for one in models.Deployment.where(status="running")]
    lab.ahead += min(time for time in drains + deadlines if time > clock.now_ns()) - clock.now_ns()
    return True


def come_to_rest(lab):
    """Nodes and people do all that they are waited for."""
    for _ in range(100):
        lab.settle()
        silent = {one.id for one in models.Node.where() if one.silent}
        heard = [one for one in held() if not (one.unknown and one.node_id in silent)]
        stopped = [one for one in heard if not one.live]
        new = [one for one in heard if one.live and (one.healthy is None or one.unknown)]
        report(lab, stopped, "complete")
        report(lab, [one for one in live() if one.id in {fresh.id for fresh in new}], "running", True)
        if not (stopped or new or promoted(lab) or waited(lab)):
            lab.wait(3)  # blocked jobs refresh their reasons, which must move nothing
            return
    raise AssertionError("it never came to rest")


def waiting():
    """What is blocked, and what is unknown with no replacement."""
    cut_off = {one.job_id for one in live() if one.unknown and not one.on_every_node}
    rows = (
        row for row in models.Job.objects.exclude(state="failed") if row.state == "blocked" or row.job_id in cut_off
    )
    return {row.job_id: row.missing for row in rows if row.missing}


def random_cluster(rng, seed):
    lab = Lab(wait_for_reports=bool(seed % 3))
    lab.quota("team", MemoryMB=rng.choice([1000, 2000, 0]))
    lab.put("/v1/operator/scheduler/configuration", preemption(rng.random() < 0.4))
    sizes = (rng.choice([1000, 2000, 3000]) for _ in NODES)
    hosts = [node(name, memory=next(sizes), meta={"rack": str(at // 2)}) for at, name in enumerate(NODES)]
    lab.add_nodes([with_addresses(host, *ADDRESSES[at % len(ADDRESSES)]) for at, host in enumerate(hosts)])
    jobs = [random_job(rng, name) for name in rng.sample(["api", "web", "db", "queue", "cache", "mail"], 5)]
    for spec in jobs:
        lab.run(spec)
    come_to_rest(lab)
    return lab, jobs


def with_volume(rng, spec):
    app, draw = spec["TaskGroups"][0], rng.random()
    if draw < 0.4:
        app |= {"Count": 1, "Volumes": mount(rng.choice(["solo", "solo", "late"]))}
    elif draw < 0.7 and spec["Type"] != "system" and not spec.get("Update", {}).get("Canary"):
        app["Volumes"] = mount("part", per_alloc=True)
    else:
        app["Volumes"] = mount("shared", MANY_WRITERS)
    return spec | {"Namespace": "default"}


def stateful_cluster(rng, seed):
    lab = Lab(wait_for_reports=bool(seed % 3))
    lab.quota("team", MemoryMB=0)
    lab.put("/v1/operator/scheduler/configuration", preemption(rng.random() < 0.4))
    for at, name in enumerate(NODES):
        ebs = plugin(healthy=rng.random() < 0.9, max_volumes=rng.choice([1, 2, 9]), zone="xy"[at % 2])
        lab.add_nodes([node(name, memory=rng.choice([1000, 3000]), meta={"rack": str(at // 2)}) | running(ebs)])
    parts = (volume(f"part[{index}]", within=[{"zone": rng.choice("xxyyz")}]) for index in range(3))
    register(lab, volume("solo", within=[{"zone": "x"}]), volume("shared", MANY_WRITERS), *parts)
    jobs = [with_volume(rng, random_job(rng, name)) for name in ("api", "web", "db", "queue")]
    for spec in jobs:
        lab.run(spec)
        come_to_rest(lab)
    return lab, jobs

"""Typed nodes, jobs, snapshots and plans, for the tests that need no database."""

from collections.abc import Iterable
from dataclasses import replace
from random import Random
from typing import Any

from cluster.spec.admission import admit
from cluster.spec.allocation import Footprint, Holding
from cluster.spec.job import Job
from cluster.spec.node import Node
from cluster.spec.node_rules import admit_node
from cluster.spec.quota import Amounts, Limit, Quota
from cluster.spec.reading import read
from cluster.spec.scopes import Namespace, PreemptionConfig, SchedulerConfig
from cluster.spec.volume import Mount, Volume
from scheduler.engine.ask import Ask
from scheduler.engine.moment import Moment
from scheduler.engine.plan import Plan, plan_job
from scheduler.engine.reconcile.changes import JobState
from scheduler.engine.snapshot import Snapshot
from scheduler.engine.storage import Storage
from scheduler.engine.survey import Survey
from tests.support import builders
from tests.support.builders import Json

NOW = 1_800_000_000 * builders.SECOND
PREEMPTING = SchedulerConfig(preemption_config=PreemptionConfig(True, True, True, True))


def node(name: str, **options: Any) -> Node:
    """Takes the options of `builders.node`, and Nomad's keys such as Status. Its ID is its name, so ties are plain."""
    fields = {key: options.pop(key) for key in list(options) if key[0].isupper()}
    return admit_node(read({**builders.node(name, **options), "ID": name, **fields}, Node))


def job(name: str, *groups: Json, **fields: Any) -> Job:
    return admit(builders.job(name, *groups, **fields)).job


def holding(
    job_id: str,
    node_id: str,
    *,
    id: str = "",
    cpu: int = 0,
    memory: int = 0,
    disk: int = 0,
    cores: Iterable[int] = (),
    ports: Iterable[int] = (),
    gpus: Iterable[int] = (),
    priority: int = 50,
    namespace: str = "default",
    group: str = "app",
    stopping: bool = False,
    mounts: Iterable[Mount] = (),
) -> Holding:
    """What an allocation holds on a node that `node` built. `cores` and `gpus` are their numbers there."""
    addresses = tuple(("127.0.0.1", port) for port in ports)
    devices = tuple(("nvidia/gpu/T4", f"{node_id}-gpu{number}") for number in gpus)
    footprint = Footprint(cpu, memory, memory, disk, tuple(cores), addresses, devices)
    id, mounts = id or f"{job_id} on {node_id}", tuple(mounts)
    return Holding(id, node_id, namespace, job_id, group, priority, stopping, footprint, mounts, len(mounts))


def snapshot(*contents: Node | Holding | Volume, **fields: Any) -> Snapshot:
    """The nodes get the ordinals 1, 2, 3 and so on. `fields` are those of a snapshot, such as `config`."""
    nodes = [item for item in contents if isinstance(item, Node)]
    holdings = [item for item in contents if isinstance(item, Holding)]
    storage = Storage().with_volumes([item for item in contents if isinstance(item, Volume)])
    return Snapshot(storage=storage, **fields).with_nodes(nodes, range(1, len(nodes) + 1)).with_stored(holdings)


def under_quota(cluster: Snapshot, **limits: Any) -> Snapshot:
    """With the default namespace under a quota named team. `limits` are the fields of `Amounts`."""
    quota = Quota("team", limits=[Limit(region_limit=Amounts(**limits))])
    return replace(cluster, quotas={"team": quota}, namespaces={"default": Namespace("default", quota="team")})


def moment(now: int = NOW) -> Moment:
    return Moment(now, Random(0))


def survey(cluster: Snapshot, job: Job) -> Survey:
    """For the job's first group."""
    return Survey.of(cluster, Ask.of(job, job.task_groups[0]))


def plan(cluster: Snapshot, job: Job, *, detailed: bool = False) -> Plan:
    """For a job that has no allocations yet."""
    return plan_job(cluster, JobState(job.key, job), moment(), detailed=detailed)

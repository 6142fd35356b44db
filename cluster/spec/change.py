"""A change to the cluster: the question of a what-if, and the substance of a remedy."""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from cluster.spec.admission import Admitted, DefaultPool, admit, unwrap
from cluster.spec.admission.placement_rules import constraint_problems
from cluster.spec.base import Document
from cluster.spec.errors import Invalid, NotFound
from cluster.spec.job import Constraint, Job
from cluster.spec.node import Node
from cluster.spec.node_rules import admit_node
from cluster.spec.quota import Quota
from cluster.spec.reading import folded, read
from cluster.spec.scope_rules import admit_config, admit_quota
from cluster.spec.scopes import SchedulerConfig
from cluster.spec.sight import require_in_sight
from cluster.spec.targets import meeting, resolver
from cluster.spec.volume import Volume, by_key
from cluster.spec.volume_rules import admit_volume, read_volumes

MAX_CHANGES = 10_000  # nodes, allocations and quotas in one change
MAX_JOBS = 200
MAX_SELECTORS = 50  # constraints in Lose, and in Drain
_VALUES_NAMED = 8


class JobName(Document, frozen=True):
    id: str = ""
    namespace: str = "default"


class Detachment(Document, frozen=True):
    """Releases the claims that one node has left behind, which only a mirror can have."""

    volume_id: str = ""
    node_id: str = ""
    namespace: str = "default"


class Change(Document, frozen=True, omit_defaults=True):
    job: Job | None = None
    nodes: list[Node] = []  # to add or replace
    remove_nodes: list[str] = []  # each an ID, a name, or the start of an ID
    stop_allocs: list[str] = []
    quotas: list[Quota] = []
    scheduler_config: SchedulerConfig | None = None
    jobs: list[Job] = []  # registered in this order, after `job`
    lose: list[Constraint] = []  # the nodes that meet all of these go down
    drain: list[Constraint] = []  # or are drained, with Nomad's default deadline
    volumes: list[Volume] = []  # to register
    stop_jobs: list[JobName] = []
    detach: list[Detachment] = []

    @property
    def all_jobs(self) -> list[Job]:
        return [self.job, *self.jobs] if self.job else self.jobs

    @property
    def touches_cluster(self) -> bool:
        return replace(self, job=None, jobs=[]) != Change()

    def with_fix(self, fix: "Change") -> "Change":
        """Where both name the same job, node or quota, the fix holds."""
        return replace(
            self,
            job=None,
            jobs=list({job.key: job for job in (*self.all_jobs, *fix.all_jobs)}.values()),
            nodes=list({node.id: node for node in (*self.nodes, *fix.nodes)}.values()),
            stop_allocs=[*self.stop_allocs, *fix.stop_allocs],
            volumes=list(by_key((*self.volumes, *fix.volumes)).values()),
            stop_jobs=[*self.stop_jobs, *fix.stop_jobs],
            detach=[*self.detach, *fix.detach],
            quotas=[*self.quotas, *fix.quotas],
            scheduler_config=fix.scheduler_config or self.scheduler_config,
        )


def admit_change(raw: Any, namespace: str = "", default_pool: DefaultPool | None = None) -> Change:
    if not isinstance(raw, dict):
        raise Invalid("a change must be a JSON object")
    fields = dict(folded(raw))
    keys = [field.encode_name for field in msgspec.structs.fields(Change)]
    if unknown := [key for key in raw if key.lower() not in map(str.lower, keys)]:
        raise Invalid(f"a change has no key {unknown[0]!r:.60}: it takes {', '.join(keys)}")
    job, jobs, config = fields.pop("job", None), fields.pop("jobs", []), fields.pop("schedulerconfig", None)
    if sum(len(value) for value in fields.values() if isinstance(value, list)) > MAX_CHANGES:
        raise Invalid(f"a change may name at most {MAX_CHANGES} nodes, allocations, volumes and quotas")
    change = read(fields, Change)
    if len({node.id for node in change.nodes}) < len(change.nodes):
        raise Invalid("two of the Nodes have the same ID")
    volumes = [admit_volume(volume) for volume in read_volumes(fields.get("volumes", []), namespace=namespace)]
    named: list[Volume | JobName | Detachment] = [*volumes, *change.stop_jobs, *change.detach]
    for thing in named:
        require_in_sight(thing.namespace)
    return replace(
        change,
        job=admit(unwrap(job), namespace=namespace, default_pool=default_pool).job if job else None,
        jobs=[admitted.job for admitted in admit_jobs(jobs, namespace, default_pool)],
        nodes=[admit_node(node) for node in change.nodes],
        quotas=[admit_quota(quota) for quota in change.quotas],
        scheduler_config=admit_config(read(config, SchedulerConfig, path="SchedulerConfig")) if config else None,
        volumes=volumes,
        lose=admit_selector("Lose", change.lose),
        drain=admit_selector("Drain", change.drain),
    )


def admit_jobs(raw: Any, namespace: str = "", default_pool: DefaultPool | None = None) -> list[Admitted]:
    if not isinstance(raw, list) or len(raw) > MAX_JOBS:
        raise Invalid(f"Jobs must be a list of at most {MAX_JOBS} jobs")
    return [_admit_listed(listed, position, namespace, default_pool) for position, listed in enumerate(raw)]


def _admit_listed(raw: Any, position: int, namespace: str, default_pool: DefaultPool | None) -> Admitted:
    try:
        return admit(unwrap(raw), namespace=namespace, default_pool=default_pool)
    except Invalid as error:
        raise Invalid(*(f"Jobs[{position}]: {problem}" for problem in error.problems)) from None


def admit_selector(key: str, constraints: list[Constraint]) -> list[Constraint]:
    if len(constraints) > MAX_SELECTORS:
        raise Invalid(f"{key} may hold at most {MAX_SELECTORS} constraints")
    constraints = [replace(constraint, operand=constraint.operand or "=") for constraint in constraints]
    if problems := list(constraint_problems(constraints, level="node")):
        raise Invalid(*(f"{key}: {problem}" for problem in problems))
    return constraints


def nodes_meeting(nodes: Sequence[Node], constraints: Sequence[Constraint]) -> list[Node]:
    """None at all is refused: for a mistyped rack, "nothing would happen" is a dangerous answer."""
    if found := meeting(nodes, constraints):
        return found
    unmet = next((constraint for constraint in constraints if not meeting(nodes, [constraint])), None)
    if unmet is None:
        raise Invalid(f"No node meets all of {', '.join(str(constraint).strip() for constraint in constraints):.500}")
    values = sorted(set(filter(None, map(resolver(unmet.l_target), nodes))))
    some = ", ".join(values[:_VALUES_NAMED]) + (" and more" if len(values) > _VALUES_NAMED else "")
    has = f"nodes have {some:.500}" if values else f"none has {unmet.l_target:.200}"
    raise Invalid(f"No node meets {str(unmet).strip():.300}: {has}")


def nodes_named(nodes: Sequence[Node], words: Sequence[str]) -> list[Node]:
    """Each word is one node's ID, or else its name, or else the start of its ID."""
    by_id, by_name = {node.id: node for node in nodes}, dict[str, list[Node]]()
    for node in nodes:
        by_name.setdefault(node.name, []).append(node)
    named = {}
    for word in words:
        found = [by_id[word]] if word in by_id else by_name.get(word)
        found = found or [node for node in nodes if word and node.id.startswith(word)]
        if not found:
            raise NotFound(f'node not found: no node has the name or the ID "{word:.300}"')
        if len(found) > 1:
            raise Invalid(
                f'"{word}" could mean {len(found)} nodes, such as {found[0].id} and {found[1].id}: give an ID'
            )
        named[found[0].id] = found[0]
    return list(named.values())

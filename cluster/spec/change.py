"""A change to the cluster: the question of a what-if, and the substance of a remedy."""

from typing import Any

import msgspec
from msgspec.structs import replace

from cluster.spec.admission import admit, unwrap
from cluster.spec.base import Document
from cluster.spec.errors import Invalid
from cluster.spec.job import Job
from cluster.spec.node import Node
from cluster.spec.node_rules import admit_node
from cluster.spec.quota import Quota
from cluster.spec.reading import folded, read
from cluster.spec.scope_rules import admit_config, admit_quota
from cluster.spec.scopes import SchedulerConfig

MAX_CHANGES = 10_000  # nodes, allocations and quotas in one change


class Change(Document, frozen=True, omit_defaults=True):
    job: Job | None = None
    nodes: list[Node] = []  # to add or replace
    remove_nodes: list[str] = []
    stop_allocs: list[str] = []
    quotas: list[Quota] = []
    scheduler_config: SchedulerConfig | None = None

    @property
    def touches_cluster(self) -> bool:
        return replace(self, job=None) != Change()


def admit_change(raw: Any, namespace: str = "") -> Change:
    if not isinstance(raw, dict):
        raise Invalid("a change must be a JSON object")
    fields = dict(folded(raw))
    keys = [field.encode_name for field in msgspec.structs.fields(Change)]
    if unknown := [key for key in raw if key.lower() not in map(str.lower, keys)]:
        raise Invalid(f"a change has no key {unknown[0]!r:.60}: it takes {', '.join(keys)}")
    job = fields.pop("job", None)
    if sum(len(value) for value in fields.values() if isinstance(value, list)) > MAX_CHANGES:
        raise Invalid(f"a change may name at most {MAX_CHANGES} nodes, allocations and quotas")
    config = fields.pop("schedulerconfig", None)
    change = read(fields, Change)
    if len({node.id for node in change.nodes}) < len(change.nodes):
        raise Invalid("two of the Nodes have the same ID")
    return replace(
        change,
        job=admit(unwrap(job), namespace=namespace).job if job else None,
        nodes=[admit_node(node) for node in change.nodes],
        quotas=[admit_quota(quota) for quota in change.quotas],
        scheduler_config=admit_config(read(config, SchedulerConfig, path="SchedulerConfig")) if config else None,
    )

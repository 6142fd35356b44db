"""Whether a node is up, takes work, and lies in the job's datacenters and pool."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from cluster.spec.node import Node
from cluster.spec.scopes import in_datacenters, in_pool
from scheduler.engine.ask import Ask
from scheduler.engine.findings import Finding, Need, Seen, judged
from scheduler.engine.fleet import Fleet
from scheduler.engine.snapshot import Snapshot


def _ineligibility(node: Node) -> str:
    if node.drain_strategy or node.scheduling_eligibility == "eligible":
        return ""
    return "ineligible after a drain" if (node.last_drain or {}).get("Status") == "complete" else "ineligible"


_STATES: dict[str, Callable[[Node], str]] = {  # each gives what is wrong, or nothing
    "down": lambda node: "" if node.status == "ready" else node.status,
    "draining": lambda node: "draining" if node.drain_strategy else "",
    "ineligible": _ineligibility,
}


def state(snapshot: Snapshot, ask: Ask) -> list[Finding]:
    fleet = snapshot.fleet
    return fleet.once("state", lambda: [_state(fleet, name) for name in _STATES])


def _state(fleet: Fleet, name: str) -> Finding:
    column = fleet.column(("state", name), _STATES[name])
    finding = judged(Need(name, "unavailable", name, needed="ready"), column, lambda wrong: (not wrong, Seen(wrong)))
    return replace(finding, stays=True)  # a node that takes no new work keeps what it has


def datacenter(snapshot: Snapshot, ask: Ask) -> Iterator[Finding]:
    fleet, wanted = snapshot.fleet, tuple(ask.datacenters)
    need = Need("datacenter", "unavailable", "datacenter", needed=", ".join(wanted))
    column = fleet.target("${node.datacenter}")
    yield fleet.once(need, lambda: judged(need, column, lambda name: (in_datacenters(wanted, name or ""), Seen(name))))


def pool(snapshot: Snapshot, ask: Ask) -> Iterator[Finding]:
    fleet = snapshot.fleet
    need = Need("pool", "unavailable", "node pool", needed=ask.pool)
    column = fleet.target("${node.pool}")
    yield fleet.once(need, lambda: judged(need, column, lambda name: (in_pool(ask.pool, name or ""), Seen(name))))

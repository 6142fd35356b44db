"""Jobs that outlast a silent node, and what such a node does."""

from typing import Any

from tests.support.builders import SECOND, Json, group, job
from tests.support.driver import Cluster

HOUR = 3600 * SECOND
SOONEST = {"Delay": 5 * SECOND, "DelayFunction": "constant", "Unlimited": True, "Attempts": 0, "Interval": 0}
NEVER = {"Attempts": 0, "Unlimited": False}


def tolerant(
    name: str, lost_after: int = HOUR, *, count: int = 1, kind: str = "service", policy: Json = SOONEST, **block: Any
) -> Json:
    """`block` has further keys of `Disconnect`, such as Replace."""
    app = group(count=count, Disconnect={"LostAfter": lost_after, **block})
    app |= {} if kind == "system" else {"ReschedulePolicy": policy}
    app |= {} if kind == "batch" else {"Update": {"MaxParallel": 0}}
    return job(name, app, kind=kind)


def disconnect(cluster: Cluster, name: str, status: str = "disconnected") -> None:
    cluster.set_node_status(name, status)
    cluster.settle()


def reconnect(cluster: Cluster, name: str, allocs: list[Json], status: str = "running") -> None:
    """A heartbeat, a report, and the heartbeat that Nomad needs to call the node ready."""
    cluster.set_node_status(name, "ready")
    cluster.report(allocs, status)
    cluster.set_node_status(name, "ready")
    cluster.settle()


def states(cluster: Cluster, name: str) -> list[str]:
    """Such as `n1 run/unknown`."""
    return sorted(f"{one['NodeName']} {one['DesiredStatus']}/{one['ClientStatus']}" for one in cluster.allocs(name))


def reaches(cluster: Cluster, name: str, *wanted: str) -> None:
    try:
        cluster.eventually(lambda: states(cluster, name) == sorted(wanted), "the wanted states", 20)
    except AssertionError:
        raise AssertionError(f"{name} has {states(cluster, name)}, not {sorted(wanted)}") from None

"""The short reads and writes that scenarios are made of."""

import json
from typing import Any

from tests.support.builders import SECOND, Json, node_id
from tests.support.clusters import Cluster


def get_with_headers(cluster: Cluster, path: str) -> tuple[Any, Any]:
    reply = cluster.request("GET", path)
    return json.loads(reply.body), reply.headers


def alloc(cluster: Cluster, stub: Json) -> Json:
    return cluster.get(f"/v1/allocation/{stub['ID']}")


def ids(found: list[Json]) -> list[str]:
    return sorted(item["ID"] for item in found)


def triggers(cluster: Cluster, name: str) -> set[str]:
    return {e["TriggeredBy"] for e in cluster.evals(name)}


def versions(cluster: Cluster, name: str) -> list[int]:
    return sorted(a["JobVersion"] for a in cluster.live(name))


def summary(cluster: Cluster, name: str) -> Json:
    return cluster.get(f"/v1/job/{name}/summary")["Summary"]["app"]


def deployment(cluster: Cluster, name: str) -> Json:
    return cluster.get(f"/v1/job/{name}/deployment")


def configure(cluster: Cluster, **changes: Any) -> None:
    path = "/v1/operator/scheduler/configuration"
    cluster.put(path, {**cluster.get(path)["SchedulerConfig"], **changes})


def start(cluster: Cluster, spec: Json) -> None:
    """Run a job and report all its allocations as running and healthy."""
    cluster.run(spec)
    cluster.report(cluster.live(spec["ID"]), "running", healthy=True)


def evaluate(cluster: Cluster, name: str, *, force: bool = False) -> None:
    cluster.put(f"/v1/job/{name}/evaluate", {"JobID": name, "EvalOptions": {"ForceReschedule": force}})
    cluster.settle()


def set_eligibility(cluster: Cluster, name: str, eligibility: str) -> None:
    cluster.put(f"/v1/node/{node_id(name)}/eligibility", {"Eligibility": eligibility})


def drain(cluster: Cluster, name: str, seconds: int = 3600, **fields: Any) -> None:
    cluster.put(f"/v1/node/{node_id(name)}/drain", {"DrainSpec": {"Deadline": seconds * SECOND, **fields}})


def act(cluster: Cluster, name: str, verb: str, **fields: Any) -> Json:
    """Pause, promote or fail a job's latest deployment."""
    current = deployment(cluster, name)["ID"]
    reply = cluster.put(f"/v1/deployment/{verb}/{current}", {"DeploymentID": current, **fields})
    cluster.settle()
    return reply


def planned(cluster: Cluster, spec: Json, name: str = "app") -> dict[str, int]:
    """The changes that a plan announces for one group, without the zeros."""
    changes = cluster.plan(spec)["Annotations"]["DesiredTGUpdates"][name]
    return {kind: count for kind, count in changes.items() if count}


def of_version(cluster: Cluster, name: str, version: int) -> list[Json]:
    return [a for a in cluster.live(name) if a["JobVersion"] == version]


def on(cluster: Cluster, name: str, host: str) -> list[Json]:
    return [a for a in cluster.live(name) if a["NodeName"] == host]


def stopped(cluster: Cluster, name: str) -> list[str]:
    """Why each of a job's stopped allocations was stopped."""
    return sorted(a["DesiredDescription"] for a in cluster.allocs(name) if a["DesiredStatus"] != "run")


def scores(cluster: Cluster, stub: Json) -> dict[str, float]:
    """The scores of the node that an allocation was placed on, with their mean as NormScore."""
    [row] = [s for s in alloc(cluster, stub)["Metrics"]["ScoreMetaData"] if s["NodeID"] == stub["NodeID"]]
    return {**row["Scores"], "NormScore": row["NormScore"]}

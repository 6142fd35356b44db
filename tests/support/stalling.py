"""Rollouts and drains on a cluster that waits for reports, taken as far as a test needs."""

import copy

from tests.support.builders import SECOND, group, job, node_id

HOUR = 3600 * SECOND


def rest(cluster, rounds=20):
    """Reports as healthy nodes would, until there is nothing left to report."""
    for _ in range(rounds):
        cluster.settle()
        present = [one for one in cluster.get("/v1/allocations") if one["ClientStatus"] in ("pending", "running")]
        stopped = [one for one in present if one["DesiredStatus"] != "run"]
        new = [one for one in present if one["DesiredStatus"] == "run" and one["ClientStatus"] == "pending"]
        if not stopped and not new:
            return
        if stopped:
            cluster.report(stopped, "complete")
        if new:
            cluster.report(new, "running", healthy=True)


def deploy(cluster, spec):
    """Rolls a job out, and gives it back with a new image."""
    cluster.run(spec)
    rest(cluster)
    newer = copy.deepcopy(spec)
    newer["TaskGroups"][0]["Tasks"][0]["Config"]["image"] = "app:2"
    return newer


def roll(cluster, name="web", count=3, **update):
    """Version 0 is healthy, and version 1 has taken its first step."""
    cluster.run(deploy(cluster, job(name, group(count=count, memory=50), Update=update)))


def newest(cluster, name="web"):
    return [one for one in cluster.live(name) if one["JobVersion"] == 1]


def deployment(cluster, name="web"):
    return cluster.get(f"/v1/job/{name}/deployment")


def drain(cluster, name, deadline):
    cluster.put(f"/v1/node/{node_id(name)}/drain", {"DrainSpec": {"Deadline": deadline}})

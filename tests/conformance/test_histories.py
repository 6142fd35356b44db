"""Random histories of jobs, played on real Nomad and on Placewise, with the allocations compared after each step.

Each job has a datacenter of its own, with one node that takes work at a time, so sampling plays no part.
"""

import random
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

from tests.conformance.probes import SEED, probe_count
from tests.support.builders import SECOND, group, job, node, node_id
from tests.support.clusters import ApiError, nomad
from tests.support.driver import ENDED

STEPS = 8
UPDATES = [
    {"MaxParallel": 0},
    {"MaxParallel": 1},
    {"MaxParallel": 2},
    {"Canary": 1},
    {"Canary": 1, "AutoPromote": True},
    {"AutoRevert": True},
]
MOVES = [
    *["healthy"] * 4,
    "replace",
    "replace",
    "retag",
    "count",
    "promote",
    "fail",
    "crash",
    "complete",
    "evaluate",
    "restart",
    "stop",
]
NOT_SOON = {"Delay": 3600 * SECOND, "DelayFunction": "constant", "Unlimited": True, "Attempts": 0}


@dataclass
class History:
    name: str
    rng: random.Random
    told: list = field(default_factory=list)
    lost: list = field(default_factory=list)
    host: int = 0

    def __post_init__(self):
        self.kind = self.rng.choice(["service", "service", "service", "batch", "system"])
        self.update = {} if self.kind == "batch" else {"Update": self.rng.choice(UPDATES)}
        self.count, self.memory, self.priority = 1 if self.kind == "system" else self.rng.randint(1, 4), 100, 50
        self.told.append(f"{self.kind} {self.update}")

    def node(self):
        return node(f"{self.name}-{self.host}", dc=self.name, memory=100_000)

    def submit(self):
        policy = {} if self.kind == "system" else {"ReschedulePolicy": NOT_SOON}
        spec = job(
            self.name,
            group(count=self.count, memory=self.memory, **self.update, **policy),
            kind=self.kind,
            Datacenters=[self.name],
            Priority=self.priority,
        )
        return lambda server: server.submit(spec)

    def step(self):
        """What to do to a server next."""
        # Nomad replaces a canary that goes with all the old allocations only at the job's next evaluation.
        move = self.rng.choice(MOVES if "Canary" in self.update.get("Update", ()) else [*MOVES, "drain", "lose"])
        self.told.append(move)
        if move in ("replace", "retag", "count"):
            self.memory += move == "replace"
            self.priority += move == "retag"
            self.count = self.rng.randint(1, 4) if move == "count" and self.kind != "system" else self.count
            self.told[-1] += f" (count {self.count})"
            return self.submit()
        if move in ("drain", "lose"):
            old = self.node()["Name"]
            self.host += 1
            self.lost += [old] if move == "lose" else []
            return lambda server: self.leave(server, old, move)
        return lambda server: self.act(server, move)

    def leave(self, server, old, move):
        server.put(f"/v1/node/{node_id(old)}/eligibility", {"Eligibility": "ineligible"})
        server.add_nodes([self.node()])
        server.settle()
        if move == "lose":
            server.set_node_status(old, "down")
        else:
            server.put(f"/v1/node/{node_id(old)}/drain", {"DrainSpec": {"Deadline": -SECOND}})

    def act(self, server, move):
        allocations = sorted(
            (one for one in server.allocs(self.name) if one["ClientStatus"] not in ENDED),
            key=lambda one: (one["Name"], one["JobVersion"], one["NodeName"]),
        )
        live = [one for one in allocations if one["DesiredStatus"] == "run"]
        if move == "healthy":
            server.report(
                [one for one in allocations if one not in live and one["NodeName"] not in self.lost], "complete"
            )
            server.report(
                [one for one in live if (one["DeploymentStatus"] or {}).get("Healthy") is None], "running", True
            )
        elif move in ("promote", "fail") and (deployment := server.get(f"/v1/job/{self.name}/deployment")):
            server.put(f"/v1/deployment/{move}/{deployment['ID']}", {"DeploymentID": deployment["ID"], "All": True})
        elif move in ("crash", "complete"):
            server.report(live[-1:], "failed" if move == "crash" else "complete")
        elif move == "restart" and live:
            server.put(f"/v1/allocation/{live[0]['ID']}/stop")
        elif move == "evaluate":
            server.put(f"/v1/job/{self.name}/evaluate", {"JobID": self.name, "EvalOptions": {"ForceReschedule": True}})
        elif move == "stop":
            server.call("DELETE", f"/v1/job/{self.name}")


def observed(server, history):
    name = history.name
    live = Counter(
        (one["JobVersion"], one["NodeName"], bool((one["DeploymentStatus"] or {}).get("Canary")))
        for one in server.live(name)
    )
    spec = server.get(f"/v1/job/{name}")
    # Nomad gives a system job no deployment after one that failed or was cancelled.
    # It also counts a failed allocation of an older version in a deployment's total, which is then never reached.
    deployment = spec["Type"] != "system" and "crash" not in history.told and server.get(f"/v1/job/{name}/deployment")
    return sorted(live.elements()), spec["Version"], deployment and (deployment["JobVersion"], deployment["Status"])


def test_histories_end_as_on_nomad(cluster):
    histories = [History(f"h{number}", random.Random(f"{SEED} {number}")) for number in range(probe_count(24))]
    parted = []
    with nomad() as reference:
        servers = (reference, cluster)
        for server in servers:
            server.add_nodes([one.node() for one in histories])
        for step in range(STEPS + 1):
            for one in histories:
                action = one.step() if step else one.submit()
                for server in servers:
                    with suppress(ApiError):
                        action(server)
            time.sleep(2)  # Nomad's deployment watcher and drainer batch their work by the second
            cluster.settle()
            deadline = time.monotonic() + 10
            for one in list(histories):
                while (theirs := observed(reference, one)) != (ours := observed(cluster, one)):
                    if time.monotonic() > deadline:
                        parted.append(f"{one.name}: {', '.join(one.told)}\n  nomad {theirs}\n  ours  {ours}")
                        histories.remove(one)
                        break
                    time.sleep(0.2)
    assert not parted, f"SEED={SEED}\n" + "\n".join(parted)

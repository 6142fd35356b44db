"""Random sequences of everything that can be asked of a cluster, with the invariants checked after each pass."""

import os
from collections import Counter
from contextlib import suppress

import pytest
from django.db import transaction
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from cluster import models
from tests.support.builders import SECOND, group, job, node, node_id
from tests.support.clusters import ApiError
from tests.support.invariants import held, use_by_node
from tests.support.lab import Lab

NODES = st.sampled_from("abc")
# A job's name fixes its type and namespace, which it may not change.
JOBS = {
    "web": ("service", "default"),
    "api": ("service", "team"),
    "calc": ("batch", "team"),
    "agent": ("system", "default"),
}
NAMES = st.sampled_from(sorted(JOBS))
AMOUNTS = st.sampled_from([200, 400, 700])
UPDATES = st.sampled_from(
    [{"MaxParallel": 0}, {"MaxParallel": 1}, {"MaxParallel": 2, "AutoRevert": True}, {"Canary": 1}]
)


class Cluster(RuleBasedStateMachine):
    def __init__(self, wait_for_reports):
        super().__init__()
        self.undo = transaction.atomic()
        self.undo.__enter__()
        self.lab = Lab(wait_for_reports=wait_for_reports)
        self.limit = 0
        self.lab.quota("team")

    def teardown(self):
        transaction.set_rollback(True)
        self.undo.__exit__(None, None, None)

    def ask(self, method, path, body=None):
        """A refusal is a fine answer; anything else that goes wrong is raised."""
        with suppress(ApiError):
            self.lab.call(method, path, body)

    def of_job(self, name, action=""):
        return f"/v1/job/{name}{action}?namespace={JOBS[name][1]}"

    @initialize()
    def two_nodes(self):
        self.lab.add_nodes([node(name, cpu=1000, memory=1000) for name in "ab"])

    @rule(
        name=NAMES,
        count=st.integers(1, 4),
        cpu=AMOUNTS,
        memory=AMOUNTS,
        port=st.sampled_from([None, None, 80]),
        priority=st.sampled_from([20, 50, 80]),
        update=UPDATES,
        at_once=st.booleans(),
    )
    def submit(self, name, count, cpu, memory, port, priority, update, at_once):
        kind, namespace = JOBS[name]
        rollout = {} if kind == "batch" else {"Update": update}
        app = group(count=1 if kind == "system" else count, cpu=cpu, memory=memory, port=port, **rollout)
        for _ in range(3 if at_once else 1):
            self.lab.submit(job(name, app, kind=kind, Namespace=namespace, Priority=priority))

    @rule(name=NAMES, purge=st.booleans())
    def stop(self, name, purge):
        self.ask("DELETE", f"{self.of_job(name)}&purge={purge}")

    @rule(name=NAMES, count=st.integers(0, 4))
    def scale(self, name, count):
        self.ask("PUT", self.of_job(name, "/scale"), {"Count": count, "Target": {"Group": "app"}})

    @rule(name=NAMES, action=st.sampled_from(["promote", "promote", "fail"]))
    def decide(self, name, action):
        if deployment := self.lab.get(self.of_job(name, "/deployment")):
            self.ask("PUT", f"/v1/deployment/{action}/{deployment['ID']}", {"All": True})

    @rule(name=NODES, memory=st.sampled_from([500, 1000, 2000]))
    def put_node(self, name, memory):
        self.lab.add_nodes([node(name, cpu=1000, memory=memory)])

    @rule(
        name=NODES,
        change=st.sampled_from(
            [
                ("status", {"Status": "down"}),
                ("status", {"Status": "ready"}),
                ("eligibility", {"Eligibility": "ineligible"}),
                ("eligibility", {"Eligibility": "eligible"}),
                ("drain", {"DrainSpec": {"Deadline": 60 * SECOND}}),
                ("drain", {"DrainSpec": None, "MarkEligible": True}),
                ("purge", None),
            ]
        ),
    )
    def change_node(self, name, change):
        self.ask("PUT", f"/v1/node/{node_id(name)}/{change[0]}", change[1])

    @rule(limit=st.sampled_from([0, 500, 1000, 2000]))
    def set_quota(self, limit):
        self.limit = limit
        self.lab.quota("team", MemoryMB=limit)

    @rule(enabled=st.booleans())
    def set_preemption(self, enabled):
        kinds = dict.fromkeys(("ServiceSchedulerEnabled", "BatchSchedulerEnabled", "SystemSchedulerEnabled"), enabled)
        self.lab.put("/v1/operator/scheduler/configuration", {"PreemptionConfig": kinds})

    @rule()
    def nodes_do_as_asked(self):
        for one in held():
            self.lab.report([{"ID": one.id}], "running" if one.live else "complete", one.live or None)

    @rule(pick=st.integers(0, 9), fate=st.sampled_from(["failed", "complete", "stop"]))
    def one_ends(self, pick, fate):
        if live := sorted(
            (one for one in held() if one.live), key=lambda one: (one.name, one.node_name, one.job_version)
        ):
            id = live[pick % len(live)].id
            if fate == "stop":
                self.lab.put(f"/v1/allocation/{id}/stop")
            else:
                self.lab.report([{"ID": id}], fate, False if fate == "failed" else None)

    @rule(seconds=st.sampled_from([40, 700]))
    def time_passes(self, seconds):
        self.lab.ahead += seconds * SECOND

    @invariant()
    def passes_keep_the_invariants(self):
        for _ in range(200):
            before = {one.id for one in held()}
            more = self.lab.scheduler.run_pass()
            self.no_placement_overfills([one for one in held() if one.id not in before])
            if not more:
                break
        assert not more, "passes never end"
        self.lab.check()
        self.nothing_waits_that_would_fit()

    def no_placement_overfills(self, placed):
        """Only live allocations count: a plan may reuse the room of those that it stops."""
        live = [one for one in held() if one.live]
        use = use_by_node(live)
        for one in placed:
            host = models.Node.find(uuid=one.node_id)
            assert host.state == "ready"
            assert use[host.id][0] <= host.usable_cpu and use[host.id][1] <= host.usable_memory_mb
            if one.namespace == "team" and self.limit:
                assert (
                    sum(use[1] for use in use_by_node(one for one in live if one.namespace == "team").values())
                    <= self.limit
                )

    def nothing_waits_that_would_fit(self):
        allocations, nodes = held(), models.Node.where(state="ready")
        use = use_by_node(allocations)
        quota_used = sum(
            amounts[1] for amounts in use_by_node(one for one in allocations if one.namespace == "team").values()
        )
        ports = Counter(one.node_id for one in allocations if one.allocated_resources.shared.ports)
        for row in models.Job.objects.all():
            [app], own = row.spec.task_groups, [one for one in allocations if one.job_key == row.key and one.live]
            asks = app.tasks[0].resources
            if row.state == "placed" and row.type == "service":
                assert len(own) >= app.count
            if row.state != "blocked" or any(
                one.job_version != row.spec.version for one in allocations if one.job_key == row.key
            ):
                continue  # what an older version is missing may have another size
            if row.namespace == "team" and self.limit and quota_used + asks.memory_mb > self.limit:
                continue
            for host in nodes:
                cpu, memory, _ = use.get(host.id, (0, 0, 0))
                fits = cpu + asks.cpu <= host.usable_cpu and memory + asks.memory_mb <= host.usable_memory_mb
                taken = (app.networks and ports[host.id]) or (
                    row.type == "system" and host.id in {one.node_id for one in own}
                )
                assert taken or not fits, f"{row.job_id} waits, though it fits on {host.name}"


@pytest.mark.parametrize("wait_for_reports", [False, True])
def test_any_history_keeps_the_invariants(db, wait_for_reports):
    examples = int(os.environ.get("EXAMPLES", "25"))
    seeded = settings(
        max_examples=examples,
        stateful_step_count=30,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: Cluster(wait_for_reports), settings=seeded)

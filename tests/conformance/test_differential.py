"""The same random jobs on the same random cluster give the same result in Nomad and in Placewise."""

import json
import random

import pytest

from tests.conformance.agreement import differences
from tests.conformance.probes import SEED, populate, probe_count, probe_of, wide_probe
from tests.support.clusters import nomad


@pytest.fixture
def twins(cluster, tier):
    """Nomad and the server under test, with the same nodes and load."""
    with nomad() as reference:
        for server in (reference, cluster):
            populate(server, tier)
        yield reference, cluster


def assert_none(disagreements, total):
    shown = [f"{json.dumps(probe)}\n  " + "\n  ".join(found) for probe, found in disagreements[:5]]
    assert not shown, f"{len(disagreements)} of {total} disagree with SEED={SEED}:\n" + "\n".join(shown)


@pytest.mark.parametrize("tier", ["core", "full", "wide", "storage"])
def test_plans_agree(twins, tier):
    reference, subject = twins
    rng, total, disagreements, failing = random.Random(SEED), probe_count(150 if tier == "storage" else 500), [], 0
    for _ in range(total):
        probe = probe_of(rng, tier)
        expected = reference.plan(probe)
        failing += bool(expected["FailedTGAllocs"])
        if found := differences(expected, subject.plan(probe), may_cache=subject.name == "nomad"):
            disagreements.append((probe, found))
    assert_none(disagreements, total)
    assert 0 < failing < total, "the probes should include jobs that fit and jobs that don't"


def outcome(server, probe):
    """Where a system job lands, how many nodes are too full, and why nodes are filtered if all are."""
    evaluation = server.run(probe)
    placed = sorted((a["TaskGroup"], a["NodeName"]) for a in server.live(probe["ID"]))
    server.stop(probe["ID"], purge=True)
    queued = {name: count for name, count in (evaluation.get("QueuedAllocations") or {}).items() if count}
    failed = evaluation.get("FailedTGAllocs") or {}
    filtered = {name: why["ConstraintFiltered"] for name, why in failed.items() if name not in queued}
    return {"placed": placed, "queued": queued, "failed": sorted(failed), "filtered": filtered}


@pytest.mark.parametrize("tier", ["wide"])
def test_system_jobs_land_on_the_same_nodes(twins):
    """These are registered, because a plan names no nodes and Nomad's explains only the first full one."""
    rng, total, disagreements, placed = random.Random(SEED), probe_count(500) // 15, [], 0
    for number in range(total):
        probe = {**wide_probe(rng, ("system", "sysbatch")), "ID": f"probe-{number}"}
        want, got = (outcome(server, probe) for server in twins)
        placed += len(want["placed"])
        if found := [f"{key}: nomad {want[key]}, ours {got[key]}" for key in want if want[key] != got[key]]:
            disagreements.append((probe, found))
    assert_none(disagreements, total)
    assert placed, "some probe should have been placed"

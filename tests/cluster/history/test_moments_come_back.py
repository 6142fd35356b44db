"""Random histories: at each earlier moment, every table and every answer is what it was then."""

import os
from contextlib import suppress
from random import Random

import pytest

from cluster import history, models, operations
from cluster.models.past import columns_of
from cluster.operations.history import sweep_history
from cluster.spec.change import admit_change
from cluster.spec.errors import Refusal
from cluster.spec.times import rfc3339
from tests.support import clock
from tests.support.builders import node, node_id
from tests.support.clusters import ApiError
from tests.support.random_clusters import CHANGES, NODES, come_to_rest, random_cluster, stateful_cluster

FIRST_SEED = int(os.environ.get("SEED", "0"))
SEEDS = range(FIRST_SEED, FIRST_SEED + max(int(os.environ.get("EXAMPLES", "60")) // 12, 2))
UNSTAMPED = {"tried_index", "tried_at", "retries", "attempts", "demand", "stirred"}


def tables(*, whole=True):
    """A job's secrets leave history with it, so once one has gone the jobs' documents are not compared."""
    found = {}
    for model in models.PAST:
        left_out = UNSTAMPED | (set() if whole or model.__name__[:3] != "Job" else {"document", "submission"})
        rows = model._base_manager.values("id", *(name for name in columns_of(model) if name not in left_out))
        found[model.__name__] = {row["id"]: row | {"data": bytes(row.get("data", b""))} for row in rows}
    ledger = models.Ledger.read()
    return found | {"ledger": (ledger.index, ledger.tables, ledger.room_index, ledger.config)}


def answers(lab, at=""):
    stuck = lab.get(f"/v1/stuck?remedies=false{at}")
    found = {"causes": stuck["Causes"], "quotas": lab.get(f"/v1/quota-usages?x{at}")}
    found["what if"] = lab.put(f"/v1/what-if?remedies=false{at}", {"Nodes": [node("spare", memory=900)]})["Jobs"]
    for one in [one for cause in stuck["Causes"] for one in cause["Jobs"]][:1]:
        found["why"] = lab.get(f"/v1/job/{one['ID']}/explain?namespace={one['Namespace']}{at}")["Groups"]
    return found


def make_a_move(rng, lab, jobs):
    move, spec = rng.choice([*CHANGES, "purge", "stop job", "collect", "rejoin"]), rng.choice(jobs)
    with suppress(ApiError, Refusal, IndexError):  # what it names may be gone
        if move in CHANGES:
            operations.apply_change(admit_change(CHANGES[move](rng, lab, jobs)))
        elif move == "collect":
            lab.put("/v1/system/gc")
        elif move == "rejoin":
            lab.put(f"/v1/node/{node_id(name := rng.choice(NODES))}/purge")
            lab.add_nodes([node(name, memory=1500)])
        else:
            lab.call("DELETE", f"/v1/job/{spec['ID']}?namespace={spec['Namespace']}&purge={move == 'purge'}")


@pytest.mark.parametrize("seed", SEEDS)
def test_every_moment_is_as_it_was(db, seed):
    rng = Random(seed)
    lab, jobs = (stateful_cluster if seed % 4 == 3 else random_cluster)(rng, seed)
    seen = []
    for _ in range(8):
        make_a_move(rng, lab, jobs)
        rng.choice([lambda: None, lab.settle, lambda: come_to_rest(lab)])()
        lab.ahead += 2000
        seen.append((clock.now_ns() // 1000 * 1000, tables(), tables(whole=False), answers(lab)))
    lab.put("/v1/system/gc")
    last_purge = max(models.Event.objects.filter(kind="purged").values_list("time", flat=True), default=0)
    kept = seen[rng.randrange(3) :]
    assert sum(sweep_history(kept[0][0])), "the cluster's beginnings are let go"
    for time, whole, without_jobs, answered in kept:
        with history.at(history.moment_at(time)):
            assert tables(whole=time > last_purge) == (whole if time > last_purge else without_jobs)
        assert answers(lab, f"&at={rfc3339(time)}") == answered

"""Open-source Nomad lacks quotas, so the expected values are worked out from the documented API."""

import pytest

from tests.support.builders import constraint, group, job, node
from tests.support.clusters import AGAINST

pytestmark = pytest.mark.skipif(AGAINST == "nomad", reason="open-source Nomad lacks this")


def limit_default_namespace(cluster, **limits):
    cluster.put("/v1/quota/team", {"Name": "team", "Limits": [{"Region": "global", "RegionLimit": limits}]})
    cluster.put("/v1/namespace/default", {"Name": "default", "Quota": "team"})


def test_quota_counts_only_real_placements(cluster):
    """Full nodes that are tried and rejected cost no quota: 2000 + 3 * 290 fits in 3000, every time."""
    cluster.add_nodes(
        [node(n, cpu=1000, memory=1000, node_class=k) for n, k in [("a", "one"), ("b", "two"), ("c", "two")]]
    )
    limit_default_namespace(cluster, CPU=3000, MemoryMB=3000, MemoryMaxMB=3000)
    cluster.run(
        job("filler", group(count=4, cpu=500, memory=500), Constraints=[constraint("${node.class}", "=", "two")])
    )
    assert cluster.where("filler") == ["b", "b", "c", "c"]
    for _ in range(100):
        failures = cluster.plan(job("fits", group(count=3, cpu=290, memory=100))).get("FailedTGAllocs")
        assert not failures, failures


def test_quota_blocks_until_raised(cluster):
    """A quota hit is reported with its numbers, and raising the limit places the rest."""
    cluster.add_nodes([node("a")])
    limit_default_namespace(cluster, CPU=1000)
    evaluation = cluster.run(job("web", group(count=4, cpu=290)))
    assert evaluation["FailedTGAllocs"]["app"]["QuotaExhausted"] == ["cpu exhausted (1160 needed > 1000 limit)"]
    assert [e["QuotaLimitReached"] for e in cluster.evals("web", "blocked")] == ["team"]
    assert len(cluster.live("web")) == 3
    limit_default_namespace(cluster, CPU=1160)
    cluster.eventually(lambda: len(cluster.live("web")) == 4, "the fourth allocation being placed")


def test_quota_is_released_by_a_stop(cluster):
    """Stopping one job hands its quota to the job that waits for it."""
    cluster.add_nodes([node("a")])
    limit_default_namespace(cluster, MemoryMB=1000)
    cluster.run(job("first", group(memory=800)))
    cluster.run(job("second", group(memory=800)))
    assert not cluster.live("second")
    running = cluster.live("first")
    cluster.stop("first")
    cluster.report(running, "complete")
    cluster.eventually(lambda: cluster.live("second"), "the waiting job being placed")

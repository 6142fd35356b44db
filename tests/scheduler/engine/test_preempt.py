"""Whom a job of higher priority evicts."""

import pytest

from tests.support.builders import group
from tests.support.documents import PREEMPTING, holding, job, node, plan, snapshot

# In each, the first is to be evicted. The job asks for 500 MHz and 500 MB, which either would make room for.
TIES = {
    "alike: by job": ({"job_id": "a"}, {"job_id": "b"}),
    "alike: by namespace before job": ({"job_id": "b", "namespace": "data"}, {"job_id": "a"}),
    "alike: by group": ({"job_id": "a", "group": "api"}, {"job_id": "a", "group": "db"}),
    "unlike but as near: by job": ({"job_id": "a", "cpu": 600}, {"job_id": "b", "memory": 600}),
}


@pytest.mark.parametrize("ids", ["12", "21"])
@pytest.mark.parametrize("case", TIES)
def test_a_tie_between_victims_does_not_depend_on_their_ids(case, ids):
    held = [
        holding(node_id="n", id=id, priority=10, **{"cpu": 500, "memory": 500, **options})
        for id, options in zip(ids, TIES[case], strict=True)
    ]
    cluster = snapshot(node("n", cpu=1100, memory=1100), *held, config=PREEMPTING)
    assert plan(cluster, job("web", group(cpu=500, memory=500))).victims == held[:1]

import json

import pytest

from cluster import models
from tests.support.builders import group, job, node, node_id


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("like=fast", "1 allocation of cache would be placed"),
        ("job=default/cache&memory=900", "1 allocation of cache would be placed"),
        ("job=hog&count=0", "1 allocation of cache would be placed"),
        ("remove=fast", "1 allocation of hog would be left without a node"),
        ("drain=plain,+fast", "1 allocation of hog would be left without a node"),
        ("preemption=service+on", "+ PreemptionConfig.ServiceSchedulerEnabled = true"),
        ("like=nobody", 'no node has the name or the ID "nobody"'),
        ("lose_where=node.unique.name+%3D+fast", "hog would be interrupted"),
        ("lose_where=node.unique.name+%3D+fast", "What would fix it: Add 2 nodes"),
        ('drain_where=${node.datacenter}=="dc1"+and+node.unique.name!=plain', "nodes that are drained: 1 - fast"),
        ("lose_where=node.datacenter+%3D+dc9", "No node meets ${node.datacenter} = dc9: nodes have dc1"),
        ("lose_where=rack", '"rack" is no condition'),
        ("job=cache&group=x", 'cache has no group "x"'),
        ("stop=zz", "No allocation has an ID that starts with"),
        ("count=3", "Say which one to change"),
        ("like=fast&copies=99999", "less than or equal to 1000"),
        ("like=", "Fill in at least one change"),
    ],
)
def test_the_form_answers_and_stores_nothing(stuck, visitor, query, words):
    index = models.Ledger.read().index
    assert words in visitor.open(f"/what-if?{query}").text
    assert models.Ledger.read().index == index


def test_a_raised_quota_frees_its_job(lab, visitor):
    lab.add_nodes([node("n1")])
    lab.quota("team", MemoryMB=100, CPU=5000)
    lab.run(job("web", group(memory=500), Namespace="team"))
    text = visitor.open("/what-if?quota=team&quota_memory=500").text
    assert "1 allocation of web would be placed" in text
    assert "quota team - memory = 100 + memory = 500 Fewer nodes" in text


def test_it_takes_the_json_of_the_api(stuck, visitor):
    text = visitor.post("/what-if", {"json": json.dumps({"removenodes": [node_id("fast")]})}).text
    assert "hog would be left without a node" in text
    assert "must be a JSON object" in visitor.post("/what-if", {"json": "[]"}).text


def test_the_diff_folds_copies_of_a_node_and_leaves_out_unset_fields(stuck, visitor):
    text = visitor.open("/what-if?like=fast&copies=5&drain=plain").text
    assert "+ 5 nodes, new-node-1 to new-node-5, in dc1" in text
    assert "- Drain = false + Drain = true" in text
    assert "+ DrainStrategy.Deadline = 3600000000000" in text and "IgnoreSystemJobs" not in text

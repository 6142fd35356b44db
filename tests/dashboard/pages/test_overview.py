import json

from tests.support.builders import group, job, node


def test_an_empty_cluster_says_how_to_begin(visitor):
    page = visitor.open("/")
    assert "Add nodes" in page.text
    assert 'job "hello"' in visitor.open(page.link("Try an example")).text


def test_a_plan_on_a_cluster_without_nodes_leads_to_the_form_for_one(visitor):
    page = visitor.post("/submit", {"source": json.dumps(job("first"))})
    assert page.link("Add a node") == "/admin/cluster/node/add/"


def test_jobs_that_are_stuck_alike_share_one_cause_and_one_fix(lab, visitor):
    lab.add_nodes([node("n1", memory=9000)])
    lab.quota("team", MemoryMB=100)
    for name in ("one", "two"):
        lab.run(job(name, group(memory=500), Namespace="team"))
    page = visitor.open("/")
    assert page.text.count("Quota team: memory") == 1
    assert "one, two" in page.text
    fix = visitor.open(page.value("data-source"))
    assert "Frees 2 jobs" in fix.text

    visitor.post(fix.link("Review"))
    lab.settle()
    assert "No job is blocked" in visitor.open("/").text


def test_capacity_counts_only_the_nodes_that_take_work(lab, visitor):
    lab.add_nodes([node("up", memory=1000), node("gone", memory=5000)])
    lab.set_node_status("gone", "down")
    lab.run(job("web", group(memory=250)))
    assert "Memory 250 of 1000 MB 25%" in visitor.open("/").text

import pytest

from tests.support.builders import constraint, group, job, node

CACHE = "/jobs/default/cache"


def test_the_funnel_accounts_for_every_node(stuck, visitor):
    text = visitor.open(CACHE).text
    assert "Needs datacenter dc1 −1 2 left" in text
    assert "Needs ${node.class} = fast −1 1 left" in text
    assert "Needs 2048 MB of memory −1 0 left" in text
    assert "Constraint filtered ${node.class} = fast 1 node Dimension exhausted memory 1 node" in text


def test_a_bar_filters_the_node_table_and_a_holder_is_a_link(stuck, visitor):
    page = visitor.follow(CACHE, "Needs 2048 MB of memory")
    assert [label for url, label in page.links if url.startswith("/nodes/")] == ["fast"]
    assert page.link("hog") == "/jobs/default/hog"


def test_a_bar_lists_only_the_nodes_that_it_counts(lab, visitor):
    lab.add_nodes([node("far", dc="dc2", memory=100), node("near", memory=100)])
    lab.run(job("cache", Datacenters=["dc1"]))
    for bar in ("Needs 128 MB of memory", "1 node"):
        assert [label for url, label in visitor.follow(CACHE, bar).links if url.startswith("/nodes/")] == ["near"]


def test_the_node_table_is_searched(stuck, visitor):
    page = visitor.open(f"{CACHE}?q=FA")
    assert [label for url, label in page.links if url.startswith("/nodes/")] == ["fast", "far"]
    assert page.value("value", name="q") == "FA"


def test_every_holder_is_counted_and_can_be_opened(lab, visitor):
    lab.add_nodes([node("n1", memory=1500)])
    for number in range(12):
        lab.run(job(f"j{number:02}", group(memory=120 - number)))
    lab.run(job("cache", group(memory=1000)))
    page = visitor.open(CACHE)
    assert "j02 (118 MB) and 9 more j03 (117 MB), j04 (116 MB)" in page.text
    assert page.link("j11") == "/jobs/default/j11"


def test_the_other_tabs_offer_the_first_remedy_under_the_verdict(stuck, visitor):
    offer = visitor.open(visitor.follow(CACHE, "Versions").value("data-source"))
    assert offer.link("Review") == visitor.open(CACHE).link("Review")
    assert "Applied" in visitor.post(offer.link("Review")).text


@pytest.mark.parametrize("url", ["/", CACHE])
def test_a_job_that_waits_in_a_cluster_without_nodes_leads_to_the_form_for_one(lab, visitor, url):
    lab.run(job("cache"))
    page = visitor.open(url)
    assert page.link("Add a node") == "/admin/cluster/node/add/"
    assert "Where the nodes drop out" not in page.text


def test_each_waiting_group_has_a_funnel(lab, visitor):
    lab.add_nodes([node("n1")])
    lab.run(job("pair", group("big", memory=99_999), group("picky", Constraints=[constraint("${meta.x}", "=", "y")])))
    assert "Needs 99999 MB of memory −1" in visitor.open("/jobs/default/pair").text
    assert "Needs ${meta.x} = y −1" in visitor.follow("/jobs/default/pair", "picky").text


def test_on_a_large_cluster_remedies_follow_the_page_and_the_map_keeps_rare_reasons(lab, visitor):
    lab.add_nodes([node("far", dc="dc2"), *(node(f"n{number}", memory=1000) for number in range(700))])
    lab.run(job("cache", group(memory=2048), Datacenters=["dc1"]))
    page = visitor.open(CACHE)
    assert "Lower memory" not in page.text
    assert "Lower memory from 2048 to 1000 MB" in visitor.open(page.value("data-source")).text
    assert "Each square stands for up to 6 nodes" in page.text
    assert page.value("class", title="far: the job needs datacenter dc1")


def test_a_recorded_evaluation_keeps_its_reason_while_now_moves_on(lab, stuck, visitor):
    url = f"/evaluations/{lab.evals('cache')[0]['ID']}"
    lab.stop("hog")
    recorded = visitor.open(url)
    assert "Fell short" in recorded.text
    assert "1000 MB free" in recorded.text
    assert "cache is placed" in visitor.open(recorded.link("Now")).text


@pytest.mark.parametrize(
    ("update", "figure"), [({}, "1 of 4 new, 3 old"), ({"Canary": 1}, "0 of 4 new, 4 old")], ids=["rolling", "canary"]
)
def test_a_blocked_rollout_has_one_figure_with_old_and_new_apart(lab, visitor, update, figure):
    lab.add_nodes([node("n1", memory=500)])
    for memory in (100, 200):
        lab.run(job("web", group(count=4, memory=memory, Update=update)))
    assert f"app {figure}; 1 waiting for a node." in visitor.open("/jobs/default/web").text
    assert figure in visitor.open("/jobs").text


def test_versions_show_what_changed(lab, visitor):
    lab.add_nodes([node("n1")])
    lab.run(job("web", group(cpu=100)))
    lab.run(job("web", group(cpu=250)))
    assert "Resources - CPU = 100 + CPU = 250" in visitor.follow("/jobs/default/web", "Versions").text


def test_a_periodic_job_lists_its_launches(lab, visitor):
    lab.add_nodes([node("n1")])
    lab.submit(job("nightly", kind="batch", Periodic={"Spec": "0 3 * * *", "SpecType": "cron", "Enabled": True}))
    lab.put("/v1/job/nightly/periodic/force")
    lab.settle()
    assert "launched by nightly" in visitor.follow("/jobs/default/nightly", "nightly/periodic-").text


@pytest.mark.parametrize("url", ["/jobs/default/x", "/evaluations/x", "/allocations/x", "/nodes/x/drain", "/quotas/x"])
def test_what_is_gone_is_said_to_be(visitor, url):
    assert "There is no" in visitor.open(url, 404).text

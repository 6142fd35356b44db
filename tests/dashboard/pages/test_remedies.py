import pytest

from cluster import models, operations
from dashboard.pages import remedies
from tests.support.builders import group, job, node

CACHE = "/jobs/default/cache"


def test_reviewing_shows_the_change_and_stores_nothing(stuck, visitor):
    index = models.Ledger.read().index
    page = visitor.review(CACHE, "Lower memory")
    assert 'group "app" › task "main" › resources - memory = 2048 + memory = 1000' in page.text
    assert "1 allocation of cache would be placed" in page.text
    assert models.Ledger.read().index == index


def test_applying_places_the_job_and_keeps_its_secrets(lab, stuck, visitor):
    assert "Applied: Lower memory" in visitor.post(visitor.review(CACHE, "Lower memory").url).text
    lab.settle()
    assert lab.where("cache") == ["fast"]
    assert lab.get("/v1/job/cache")["TaskGroups"][0]["Tasks"][0]["Env"] == {"PASSWORD": "hunter2"}


def test_a_remedy_is_refused_once_the_job_has_changed(lab, stuck, visitor):
    url = visitor.review(CACHE, "Lower memory").url
    lab.run(stuck | {"Meta": {"edited": "meanwhile"}})
    assert "Nothing was applied" in visitor.post(url).text
    assert "no longer on offer" in visitor.open(url).text
    assert lab.get("/v1/job/cache")["Version"] == 1


def test_new_nodes_can_be_added_though_the_cluster_moved_on_but_only_once(lab, stuck, visitor):
    url = visitor.review(CACHE, "Add 1 node").url
    lab.add_nodes([node("other", dc="dc9")])
    lab.run(job("unrelated", group(), Datacenters=["dc9"]))
    assert "Applied" in visitor.post(url).text
    assert "Nothing was applied" in visitor.post(url).text
    lab.settle()
    assert lab.placement("cache")["State"] == "placed"
    assert len(lab.get("/v1/nodes")) == 5


@pytest.fixture
def after_the_search(monkeypatch):
    """Has something happen once, between the search for a remedy and its write."""

    def arrange(event):
        role_for = remedies.role_for

        def interrupted(change):
            monkeypatch.setattr(remedies, "role_for", role_for)
            event()
            return role_for(change)

        monkeypatch.setattr(remedies, "role_for", interrupted)

    return arrange


def test_the_search_for_a_remedy_to_apply_holds_no_write_open(stuck, visitor, monkeypatch):
    url, steps = visitor.review(CACHE, "Lower memory").url, []
    search, writing = remedies.explain_job, operations.writing
    monkeypatch.setattr(remedies, "explain_job", lambda *args: steps.append("search") or search(*args))
    monkeypatch.setattr(operations, "writing", lambda: steps.append("write") or writing())
    visitor.client.post(url)
    assert steps == ["search", "write"]


def test_an_edit_that_lands_after_the_search_is_not_overwritten(lab, stuck, visitor, after_the_search):
    url = visitor.review(CACHE, "Lower memory").url
    after_the_search(lambda: lab.run(stuck | {"Meta": {"edited": "meanwhile"}}))
    assert "Nothing was applied" in visitor.post(url).text
    assert lab.get("/v1/job/cache")["Meta"] == {"edited": "meanwhile"}


def test_an_unrelated_write_after_the_search_does_not_stop_a_remedy(lab, stuck, visitor, after_the_search):
    url = visitor.review(CACHE, "Lower memory").url
    after_the_search(lambda: lab.add_nodes([node("other", dc="dc9")]))
    assert "Applied" in visitor.post(url).text


def test_two_people_who_apply_at_once_add_a_node_once(stuck, visitor, after_the_search):
    url = visitor.review(CACHE, "Add 1 node").url
    after_the_search(lambda: visitor.post(url))
    assert "Nothing was applied" in visitor.post(url).text
    assert models.Node.objects.count() == 4


def test_a_submitter_may_edit_a_job_but_not_the_cluster(stuck, signed_in):
    visitor = signed_in("submitter")
    assert "Apply this change" in visitor.review(CACHE, "Lower memory").text
    page = visitor.review(CACHE, "Add 1 node")
    assert "takes the operator role" in page.text
    visitor.post(page.url, status=403)
    assert models.Node.objects.count() == 3


def test_a_viewer_applies_nothing_and_sees_no_secret_anywhere(lab, stuck, signed_in):
    stuck["TaskGroups"][0]["Tasks"][0]["Env"]["PASSWORD"] = "hunter3"
    lab.put("/v1/jobs", {"Job": stuck, "Submission": {"Source": "# hunter3", "Format": "hcl2"}})
    lab.settle()
    assert "hunter3" in signed_in("submitter").open(f"{CACHE}/definition").text

    viewer = signed_in("viewer")
    viewer.post(viewer.review(CACHE, "Lower memory").url, status=403)
    others = map(viewer.open, ["/submit?namespace=default&job=cache", "/what-if?job=cache&count=2"])
    assert [page.url for page in (*viewer.crawl(), *others) if "hunter" in page.html] == []

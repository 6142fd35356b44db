"""The Capacity page, and from there to a study, its review and its files."""

import json

import pytest

from cluster import models
from tests.support.builders import group, job, node
from tests.support.studying import ask, work_off

MARKUP = "=<blink>"


@pytest.fixture(autouse=True)
def racks(lab):
    """`web` fills four of six places, so only the loss of the rack with two nodes strands any."""
    lab.add_nodes(
        [node(name, memory=2000, meta={"rack": rack}) for name, rack in zip("abc", [MARKUP] * 2 + ["r2"], strict=True)]
    )
    lab.run(job("web", group(count=4, memory=1000), Spreads=[{"Attribute": "${node.unique.id}", "Weight": 100}]))


def studied(visitor, kind, **fields):
    url = visitor.post(f"/capacity/new/{kind}", fields).url
    work_off()
    return visitor.open(url)


def applied(visitor, review):
    return visitor.post(review.url, review.hidden)


def tiles(page):
    return [one["class"] for _, one in page.elements if one.get("class", "").startswith("domain ")]


def test_one_click_colours_the_domains_and_an_open_page_follows(visitor):
    page = visitor.open("/capacity")
    assert "loss of any one rack?" in page.text and tiles(page) == ["domain quiet"] * 2
    waiting = visitor.post("/capacity/new/survival", page.hidden | {"picture": ""})
    seen = {"X-Seen": waiting.value("data-version")}
    assert "waiting" in waiting.text and visitor.client.get(waiting.url, headers=seen).status_code == 204
    work_off()
    assert visitor.client.get(waiting.url, headers=seen).status_code == 200
    page = visitor.open(waiting.url)
    assert "any one rack? No." in page.text and tiles(page) == ["domain bad", "domain good"]
    assert "has changed since" not in page.text
    loss = visitor.open(page.link("2 stranded"))
    assert "2 without a node" in loss.text and "Apply this change" not in loss.text
    assert "Nothing was applied" in applied(visitor, loss).text
    assert not [page.url for page in visitor.crawl() if any(tag == "blink" for tag, _ in page.elements)]


def test_applying_the_prevention_makes_the_cluster_survive_and_works_only_once(lab, visitor):
    review = visitor.open(studied(visitor, "survival", by="meta.rack").link("Review"))
    assert "Applied: Add" in applied(visitor, review).text
    lab.settle()
    nodes = models.Node.objects.count()
    assert "has changed since" in visitor.open("/capacity").text
    assert "can't be applied any more" in visitor.open(review.url).text
    assert "has come since the study" in visitor.post(review.url).text and models.Node.objects.count() == nodes
    assert "Strands work" not in studied(visitor, "survival", by="meta.rack").text


def test_a_purchase_shows_prices_only_if_some_were_given(lab, visitor):
    lab.run(job("more", group(count=3, memory=2000)))
    assert "Price of one" not in (page := studied(visitor, "purchase")).text and "To buy" in page.text
    assert "Price of one" in studied(visitor, "purchase", offers="name,like,memory (MB),price\nbig,c,6000,5").text


def test_a_purchase_is_reviewed_and_applied_and_tells_what_it_leaves(lab, visitor):
    lab.run(job("more", group(count=3, memory=2000)))
    lab.run(job("huge", group(memory=90_000)))
    page = studied(visitor, "purchase", offers="name,like,memory (MB),price\nbig,c,6000,1250.5")
    assert "Buy 1 × big, for 1,250.5" in page.text and "huge No offer suits it." in page.text
    assert [tuple(row.values()) for row in visitor.download(page.url)] == [("big", "1", "1250.5", "1250.5")]
    review = visitor.open(page.link("Review as a what-if"))
    assert 'New: "big-1"' in review.text and "Applied: Add 1 × big" in applied(visitor, review).text
    lab.settle()
    assert len(lab.live("more")) == 3


def test_the_nodes_that_can_go_are_drained_and_then_removed(lab, visitor):
    page = studied(visitor, "consolidation")
    [row] = visitor.download(page.url)
    assert row["Allocations to move"] == "1" and any(url.endswith(row["ID"]) for url, _ in page.links)
    for link in ("Review their drain", "Review their removal"):
        assert "Applied" in applied(visitor, visitor.open(page.link(link))).text
        lab.settle()
    assert len(lab.get("/v1/nodes")) == 2 and len(lab.live("web")) == 4


def test_a_result_downloads_as_csv_and_json(visitor):
    page = studied(visitor, "survival", by="meta.rack")
    assert [(row["Lost"], row["Stranded"]) for row in visitor.download(page.url)] == [(f"'{MARKUP}", "2"), ("r2", "0")]
    assert json.loads(visitor.client.get(page.link("Download JSON")).content)["Result"]["Survives"] is False


def test_a_mistake_keeps_what_was_typed(visitor):
    page = visitor.post("/capacity/new/purchase", {"offers": "name,vcpu,memory,price\nsmall,2,16,1"})
    assert "line 2: memory 16 has no unit" in page.text and "small,2,16,1" in page.typed["offers"]
    assert "No node has ${meta.rakc}" in visitor.post("/capacity/new/survival", {"by": "meta.rakc"}).text
    for path in ("new/nothing", "studies/nothing", "studies/nothing/loss/0"):
        visitor.open(f"/capacity/{path}", 404)


def test_a_viewer_asks_and_cancels_their_own_but_applies_nothing(lab, signed_in):
    other = ask(lab, "survival").rpartition("/")[2]
    viewer = signed_in("viewer")
    own = viewer.post("/capacity/new/survival")
    assert "waits behind 1 other study" in own.text and "Asked by a-viewer" in own.text
    assert "canceled by a-viewer" in viewer.post(f"{own.url}/act").text
    viewer.post(f"/capacity/studies/{other}/act", status=403)
    assert viewer.client.delete(f"/v1/study/{other}").status_code == 403
    review = viewer.open(studied(viewer, "survival", by="meta.rack").link("Review"))
    assert "takes the operator role" in review.text
    viewer.post(review.url, status=403)


def test_a_mirror_is_studied_and_applies_nothing(visitor):
    models.Ledger.objects.update(mirror_of="http://nomad.example:4646")
    page = studied(visitor, "survival", by="meta.rack")
    assert "When this was asked" in page.text
    assert "-stale.csv" in visitor.client.get(page.link("Download CSV"))["Content-Disposition"]
    review = visitor.open(page.link("Review"))
    assert "Make the change in Nomad" in review.text and "read-only" in visitor.post(review.url).text

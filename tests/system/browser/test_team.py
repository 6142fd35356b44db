"""Review, Apply and live refresh as a team runs them: on PostgreSQL and Redis, with a worker of its own."""

import psycopg
import pytest
from playwright.sync_api import expect

from tests.support.builders import group, job, node
from tests.support.services import Postgres, Redis
from tests.support.team import Team


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    with (
        Postgres() as postgres,
        Redis() as redis,
        Team(tmp_path_factory.mktemp("team"), DATABASE_URL=postgres.new_database(), REDIS_URL=redis.url) as team,
    ):
        yield team
        assert "Traceback" not in team.log


@pytest.fixture(scope="module")
def server(team):
    team.worker()
    return team.server()


def review(page, job_id, words):
    page.goto(f"/jobs/default/{job_id}")
    page.locator("#remedies li", has_text=words).first.get_by_role("link", name="Review").click()
    return page.get_by_role("button", name="Apply this change")


def test_a_job_that_takes_the_room_after_the_review_is_shown_before_it_is_evicted(server, page, context):
    server.put("/v1/operator/scheduler/configuration", {"PreemptionConfig": {"ServiceSchedulerEnabled": True}})
    server.add_nodes([node("only", dc="north", memory=1000)])
    server.run(job("urgent", group(memory=800), Priority=90, Datacenters=["nroth"]))
    apply = review(page, "urgent", "Correct datacenter")
    expect(page.get_by_text("No other job is disturbed")).to_be_visible()

    server.run(job("squatter", group(memory=800), Priority=10, Datacenters=["north"]))
    watching = context.new_page()
    watching.goto("/jobs/default/squatter")
    expect(watching.locator("#verdict")).to_contain_text("squatter is placed")

    page.bring_to_front()
    apply.click()
    expect(page.get_by_role("status")).to_contain_text("Nothing was applied")
    expect(page.get_by_role("row", name="squatter")).to_contain_text("1 evicted")
    assert server.get("/v1/job/urgent")["Datacenters"] == ["nroth"]

    apply.click()
    expect(page.locator("#verdict")).to_contain_text("urgent is placed")
    watching.bring_to_front()
    expect(watching).to_have_title("squatter: blocked · Placewise")
    assert (server.where("urgent"), server.where("squatter")) == (["only"], [])


def test_a_double_click_adds_one_node_and_says_so_once(team, server, page):
    server.add_nodes([node("full", dc="south", memory=1000)])
    server.run(job("pair", group(count=2, memory=800), Datacenters=["south"]))
    review(page, "pair", "Add 1 node").hover()

    # While the ledger is held, the first click can't be answered before the second is sent.
    with psycopg.connect(team.environment["DATABASE_URL"]) as holder:
        holder.execute("SELECT 1 FROM cluster_ledger FOR UPDATE")
        for count in (1, 2):
            with page.expect_request(lambda request: request.method == "POST"):
                page.mouse.down(click_count=count)
                page.mouse.up(click_count=count)

    expect(page.locator("#verdict")).to_contain_text("pair is placed: 2 of 2")
    expect(page.locator("#messages p")).to_have_count(1)
    expect(page.locator("#messages p")).to_contain_text("Applied: Add 1 node")
    assert [one["Datacenter"] for one in server.get("/v1/nodes")].count("south") == 2

"""The audit page."""

import io
import json

import pytest
from django.core.management import call_command

from tests.dashboard.pages.visitor import Visitor
from tests.support.builders import job, node, node_id
from tests.support.tenants import OURS, ours, tenant


def as_visitor(client):
    visitor = Visitor()
    visitor.client = client
    return visitor


@pytest.fixture
def people(lab, settings):
    lab.add_nodes([node("n1")])
    lab.put("/v1/namespace", {"Name": OURS})
    settings.SIGN_IN = True
    root, olga = tenant("root", ("operator", "")), tenant("olga", ("operator", OURS))
    root.put("/v1/jobs", json.dumps({"Job": job("api")}))
    olga.put("/v1/jobs", json.dumps({"Job": ours("web")}))
    lab.settle()
    [allocation] = olga.get(f"/v1/allocations?namespace={OURS}").json()
    olga.put(f"/v1/allocation/{allocation['ID']}/stop")
    olga.put(f"/v1/job/web/evaluate?namespace={OURS}")
    root.put(f"/v1/node/{node_id('n1')}/eligibility", json.dumps({"Eligibility": "ineligible"}))
    lab.settle()
    call_command("user", "vic", "--namespace", OURS, stdout=io.StringIO())
    return as_visitor(root), as_visitor(olga)


def changes(visitor, query=""):
    return [(row["By"], row["Change"]) for row in visitor.download(f"/audit?{query}")]


def test_it_tells_who_changed_what_and_leaves_out_what_the_scheduler_did(people):
    root, _ = people
    assert changes(root) == [
        ("", "User vic was added by a command (roles: viewer in shop)."),
        ("root", "Node n1 was made ineligible."),
        ("olga", "web was evaluated again."),
        ("olga", "An allocation of web was told to stop, and be placed again."),
        ("olga", "web was submitted."),
        ("root", "api was submitted."),
        ("", "Namespace shop was created."),
        ("", "Node n1 joined."),
    ]
    assert changes(root, "user=root&about=Jobs") == changes(root, "q=API") == [("root", "api was submitted.")]
    assert "vic" not in root.client.get("/v1/timeline").text, "which any viewer may read"


def test_the_span_leaves_out_older_changes(people, lab):
    lab.wait(7200)
    assert "No change matches" in people[0].open("/audit?within=1h").text
    assert len(changes(people[0], "within=1d")) == 8


def test_an_operator_of_one_namespace_sees_only_its_changes(people):
    assert {who for who, _ in changes(people[1])} == {"olga", ""}
    assert "root" not in people[1].open("/audit").text
    as_visitor(tenant("sam", ("submitter", ""))).open("/audit", 403)


def test_the_admins_changes_to_access_are_there(people, admin_client, admin_user):
    admin_client.post("/admin/auth/group/add/", {"name": "ads"})
    assert changes(people[0], "about=Access")[0] == ("admin", "Group ads was added (roles: none).")

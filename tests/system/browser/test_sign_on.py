"""Single sign-on against a provider on loopback."""

import re
from contextlib import closing
from urllib.parse import parse_qs, urlsplit

import httpx
import pytest
from playwright.sync_api import expect

from tests.support.builders import group, job, node
from tests.support.driver import Placewise
from tests.support.processes import free_port
from tests.support.provider import Provider
from tests.support.team import Team, ready

ROLES = "platform=operator; readers=viewer; shop=submitter:shop"


@pytest.fixture(scope="module")
def provider():
    with Provider() as provider:
        yield provider


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    with Team(tmp_path_factory.mktemp("sign-on")) as team:
        yield team
        assert "Traceback" not in team.log
        assert team.environment["PLACEWISE_OIDC_CLIENT_SECRET"] not in team.log


@pytest.fixture(scope="module")
def server(team, provider):
    port = free_port()
    team.environment |= provider.settings_for(f"http://127.0.0.1:{port}") | {"PLACEWISE_OIDC_ROLES": ROLES}
    with closing(Placewise(port, team.spawn("serve", "--port", str(port)))) as server:
        ready(server)
        server.headers["X-Nomad-Token"] = team.run("token", "create", "admin").stdout.strip()
        server.put("/v1/namespace", {"Name": "shop"})
        server.add_nodes([node("n1", memory=1000)])
        server.run(job("payroll", group(memory=2000)))
        server.run(job("checkout", group(memory=2000), Namespace="shop"))
        yield server


@pytest.fixture
def new_page(browser, server):
    """Each in a browser of its own. The provider's pages name a stylesheet on the internet, which is not fetched."""
    contexts = []

    def make():
        contexts.append(context := browser.new_context(base_url=server.url))
        context.route(lambda url: urlsplit(url).hostname != "127.0.0.1", lambda route: route.abort())
        return context.new_page()

    yield make
    for context in contexts:
        context.close()


@pytest.fixture
def visitor(server):
    with httpx.Client(base_url=server.url, trust_env=False, timeout=60) as client:
        yield client


def sign_on(page, subject, path="/"):
    page.goto(path)
    page.get_by_role("link", name="Sign in with single sign-on").click()
    page.fill("input[name=sub]", subject)
    page.get_by_role("button", name="Authorize").click()
    return page


def way_back(visitor, form, next_url="/jobs"):
    """The address to which the provider sends this visitor."""
    at_provider = visitor.get("/login/sso", params={"next": next_url}).headers["Location"]
    assert parse_qs(urlsplit(at_provider).query)["code_challenge_method"] == ["S256"]
    return visitor.post(at_provider, data=form).headers["Location"]


def test_a_group_gives_a_role_and_losing_it_takes_it_from_every_session_and_token(provider, team, server, new_page):
    provider.set_user("1001", preferred_username="ada", groups=["platform", "choir"])
    desk = sign_on(new_page(), "1001", "/jobs/default/payroll")
    expect(desk.locator("#verdict")).to_contain_text("payroll")
    expect(desk.get_by_role("button", name="Sign out sso.ada")).to_be_visible()
    assert desk.request.get("/admin/cluster/node/add/", max_redirects=0).status == 200
    token = {"X-Nomad-Token": team.run("token", "create", "sso.ada").stdout.strip()}

    def with_token(method, path):
        return httpx.request(method, server.url + path, headers=token, trust_env=False).status_code

    assert with_token("PUT", "/v1/system/gc") == 200

    provider.set_user("1001", preferred_username="ada.l", groups=["readers"])
    expect(sign_on(new_page(), "1001").get_by_role("button", name="Sign out sso.ada", exact=True)).to_be_visible()
    assert desk.request.get("/admin/cluster/node/add/", max_redirects=0).status == 302
    assert (with_token("PUT", "/v1/system/gc"), with_token("GET", "/v1/jobs")) == (403, 200)

    provider.set_user("1001", groups=["<b>choir</b>"])
    refused = sign_on(new_page(), "1001").get_by_role("alert")
    expect(refused).to_have_text("None of your groups has a role here. The provider sent: <b>choir</b>.")
    assert (desk.request.get("/jobs").status, with_token("GET", "/v1/jobs")) == (403, 403)


def test_a_group_confines_to_its_namespace(provider, visitor):
    provider.set_user("1004", groups=["shop"])
    visitor.get(way_back(visitor, {"sub": "1004"}))
    assert [one["ID"] for one in visitor.get("/v1/jobs?namespace=*").json()] == ["checkout"]
    assert visitor.put("/v1/job/checkout/evaluate?namespace=shop").status_code == 200
    assert visitor.get("/jobs/default/payroll").status_code == 403


def test_the_providers_admin_is_not_ours(provider, visitor):
    provider.set_user("admin", preferred_username="admin", groups=["readers"])
    back = visitor.get(way_back(visitor, {"sub": "admin"}, "https://elsewhere.test/"))
    assert back.headers["Location"] == "/"
    assert (
        11.9 < int(re.search(r"placewise_session=[^,]*,[^,]*Max-Age=(\d+)", back.headers["Set-Cookie"])[1]) / 3600 <= 12
    )
    assert "Sign out sso.admin" in visitor.get("/jobs").text
    assert visitor.get("/admin/auth/user/").status_code == 302


def test_a_way_back_works_once_and_only_in_the_browser_that_set_out(provider, visitor):
    provider.set_user("1002", groups=["readers"])
    address = way_back(visitor, {"sub": "1002"})
    stranger = httpx.get(address, trust_env=False)
    assert (stranger.status_code, "another browser" in stranger.text) == (403, True)
    assert visitor.get(address).headers["Location"] == "/jobs"
    assert "used already" in visitor.get(address).text
    assert visitor.get("/login/sso/callback?error=forged").status_code == 403
    assert visitor.get("/jobs").status_code == 200, "a link can't sign someone out"


def test_the_providers_refusals_are_shown(provider, visitor):
    assert "The provider did not sign you in" in visitor.get(way_back(visitor, {"action": "deny"})).text
    wrong_code = way_back(visitor, {"sub": "1003"}).replace("code=", "code=x")
    assert "refused to send a token: 400" in visitor.get(wrong_code).text
    assert "PLACEWISE_OIDC_GROUPS_CLAIM" in visitor.get(way_back(visitor, {"sub": "1003"})).text
    assert visitor.get("/jobs").status_code == 302


def test_a_local_account_works_while_the_provider_is_down(provider, team, visitor, new_page):
    """Last, as it stops the provider."""
    address = way_back(visitor, {"sub": "1002"})
    provider.stop()
    failed = visitor.get(address)
    assert (failed.status_code, "The provider did not send a token" in failed.text) == (503, True)

    page = new_page()
    page.goto("/jobs")
    page.get_by_text("Use a local account").click()
    page.fill("[name=username]", "admin")
    page.fill("[name=password]", re.search(r"as admin, password (\S+)", team.log)[1])
    page.press("[name=password]", "Enter")
    expect(page.get_by_role("link", name="payroll")).to_be_visible()

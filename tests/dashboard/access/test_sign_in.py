"""Tokens, passwords, and requests from other sites."""

import io
import re
from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.core.management import CommandError, call_command
from django.test import Client
from django.utils import timezone

from dashboard.models import FailedSignIn, Token
from tests.support.builders import job


def command(*arguments):
    call_command(*arguments, stdout=(out := io.StringIO()))
    return out.getvalue()


def status_with(**headers):
    return Client(headers=headers).get("/v1/jobs").status_code


def test_a_token_works_in_either_header_until_it_is_revoked(db, settings):
    settings.SIGN_IN = True
    command("user", "ci")
    secret = command("token", "create", "ci", "--name", "deploys").strip()
    assert status_with(x_nomad_token=secret) == status_with(authorization=f"bearer {secret}") == 200
    assert status_with(x_nomad_token=secret[:-1]) == status_with(x_nomad_token=Token.objects.get().digest) == 403
    assert secret not in str(Token.objects.values()[0])
    assert "deploys" in command("token", "list", "ci")
    command("token", "revoke", "ci", "--name", "deploys")
    assert status_with(x_nomad_token=secret) == 403


def test_an_inactive_users_token_is_refused(caller):
    client = caller("operator")
    User.objects.update(is_active=False)
    assert client.get("/v1/jobs").status_code == 403


def test_the_admin_shows_a_new_token_once(admin_client, admin_user, settings):
    settings.SIGN_IN = True
    page = admin_client.post("/admin/dashboard/token/add/", {"user": admin_user.pk, "name": "ci"}, follow=True)
    [secret] = re.findall(r"only once: (\w+)", page.text)
    assert status_with(x_nomad_token=secret) == 200
    assert secret not in admin_client.get("/admin/dashboard/token/").text


def test_the_operator_role_alone_opens_the_admin(member, client):
    assert not member("operator").is_staff
    form = {"username": "operator", "password": "correct horse", "next": "/admin/cluster/node/add/"}
    assert "Add node" in client.post("/admin/login/", form, follow=True).text


def test_the_user_command_gives_a_password_and_changes_a_role(db, client):
    [password] = re.findall(r"password is (\S+)", command("user", "ops", "--role", "operator"))
    assert client.login(username="ops", password=password)
    assert client.get("/admin/cluster/node/add/").status_code == 200
    assert client.get("/admin/auth/user/").status_code == 403
    assert "password" not in command("user", "ops", "--role", "viewer")
    assert client.get("/admin/cluster/node/add/").status_code == 302


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["user", "two words"], "valid username"),
        (["token", "create", "nobody"], "no user 'nobody'"),
        (["token", "create", "ci"], "already exists"),
        (["token", "revoke", "ci", "--name", "other"], "no token named 'other'"),
    ],
)
def test_a_command_names_what_is_wrong(db, arguments, cause):
    command("user", "ci")
    command("token", "create", "ci")
    with pytest.raises(CommandError, match=cause):
        command(*arguments)


@pytest.mark.parametrize("url", ["/login", "/admin/login/"])
def test_failed_sign_ins_are_throttled_by_user_and_address(member, url):
    def sign_in(password, address="192.0.2.1"):
        return Client(REMOTE_ADDR=address).post(url, {"username": "operator", "password": password})

    member("operator")
    for _ in range(5):
        assert "Too many" not in sign_in("wrong").text
    assert "Too many failed sign-ins" in sign_in("correct horse").text
    assert sign_in("correct horse", "192.0.2.2").status_code == 302
    FailedSignIn.objects.update(time=timezone.now() - timedelta(minutes=16))
    assert sign_in("correct horse").status_code == 302


def test_only_a_proxy_can_say_where_a_sign_in_came_from(db, settings):
    for settings.PUBLIC_URL in ("", "https://placewise.test"):
        Client(headers={"X-Forwarded-For": "192.0.2.1, 192.0.2.2"}).post("/login", {"username": "a", "password": "b"})
    assert [one.address for one in FailedSignIn.objects.order_by("pk")] == ["127.0.0.1", "192.0.2.2"]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Origin": "http://testserver"}, 200),
        ({"Sec-Fetch-Site": "same-origin", "Origin": "http://testserver"}, 200),
        ({"X-Nomad-Token": "one for another cluster"}, 200),
        ({"Origin": "http://elsewhere.test"}, 403),
        ({"Origin": "http://testserver:8080"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Host": "rebound.test", "Origin": "http://rebound.test"}, 400),
    ],
)
def test_on_loopback_anyone_but_another_site_may_write(lab, headers, status):
    response = Client(headers=headers).post("/v1/jobs", {"Job": job("web")}, "application/json")
    assert (response.status_code, len(lab.get("/v1/jobs"))) == (status, status == 200)


def test_on_loopback_access_costs_no_query_and_the_admin_still_needs_a_sign_in(
    admin_client, client, django_assert_num_queries
):
    admin_client.get("/v1/regions")  # the first request learns that this is no mirror
    with django_assert_num_queries(0):
        assert admin_client.get("/v1/regions").status_code == 200
    assert client.get("/admin/cluster/node/").status_code == 302


@pytest.mark.parametrize("url", ["/", "/login", "/admin/login/", "/api", "/nowhere"])
def test_every_page_carries_the_security_policy(lab, client, url):
    assert client.get(url).headers["Content-Security-Policy"].startswith("default-src 'self';")


def test_an_evaluation_names_who_caused_it(lab, caller, settings):
    reply = caller("submitter").put("/v1/jobs", {"Job": job("web")}, "application/json").json()
    settings.SIGN_IN = False
    assert lab.get(f"/v1/evaluation/{reply['EvalID']}")["CausedBy"] == "submitter"
    assert "CausedBy" not in lab.run(job("other"))

"""People's own Nomad tokens, checked by a real Nomad."""

import socket
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest
from django.contrib.sessions.models import Session
from django.core.management import CommandError, call_command
from django.test import Client

from cluster.mirror.holders import Inquirer
from cluster.mirror.target import read_target
from dashboard.access import nomad_tokens
from dashboard.access.nomad_cookie import COOKIE
from dashboard.access.outside import Breaker, Unreachable
from dashboard.access.roles import rights_of_user
from dashboard.models import FailedSignIn
from tests.support import clock
from tests.support.builders import SECOND
from tests.support.clusters import nomad

READ_SHOP = 'namespace "shop" { capabilities = ["read-job"] }'


@pytest.fixture(scope="module", params=["", "1.6.3"], ids=["newest", "oldest"])
def source(request):
    """Whoever sends no token may read all of it."""
    with nomad(acl=True, version=request.param) as server:
        for name in ("shop", "shop-prod", "bank"):
            server.put(f"/v1/namespace/{name}", {"Name": name})
        server.put("/v1/acl/policy/anonymous", {"Name": "anonymous", "Rules": 'namespace "*" { policy = "read" }'})
        yield server


@pytest.fixture
def trust(db, settings, monkeypatch):
    settings.SIGN_IN = settings.NOMAD_TOKENS = True
    middleware = list(settings.MIDDLEWARE)
    middleware.insert(
        middleware.index("dashboard.access.middleware.SignInMiddleware"),
        "dashboard.access.nomad_cookie.NomadCookieMiddleware",
    )
    settings.MIDDLEWARE = middleware
    with ExitStack() as stack:

        def start(url, seconds=30, **environment):
            inquirer = stack.enter_context(closing(Inquirer(read_target(url, environment), seconds)))
            monkeypatch.setattr(nomad_tokens, "_holders", nomad_tokens.Holders(inquirer.holder_of))

        yield start


@pytest.fixture
def trusted(source, trust):
    trust(source.url, NOMAD_TOKEN=source.headers["X-Nomad-Token"])
    return source


def ask(secret, path="/v1/regions"):
    return Client(headers={"X-Nomad-Token": secret}).get(path)


def revoke(source, secret):
    [accessor] = (
        one["AccessorID"]
        for one in source.get("/v1/acl/tokens")
        if source.get(f"/v1/acl/token/{one['AccessorID']}")["SecretID"] == secret
    )
    source.call("DELETE", f"/v1/acl/token/{accessor}")


@pytest.mark.parametrize(
    ("rules", "rights"),
    [
        (READ_SHOP + '\nnamespace "bank" { capabilities = ["list-jobs", "submit-job"] }', "viewer in shop"),
        ('namespace "shop*" { policy = "write" }', "viewer in shop, viewer in shop-prod"),
        (
            'namespace "*" { policy = "read" }\nnamespace "shop*" { policy = "deny" }',
            "viewer in bank, viewer in default",
        ),
    ],
)
def test_a_token_is_a_viewer_where_it_may_read_jobs(trusted, rules, rights):
    assert str(rights_of_user(nomad_tokens.user_of(trusted.token_for(rules)))) == rights


def test_a_management_token_is_a_viewer_everywhere_and_no_more(trusted):
    secret = trusted.headers["X-Nomad-Token"]
    assert ask(secret, "/v1/jobs?namespace=bank").status_code == 200
    assert Client(headers={"Authorization": f"Bearer {secret}"}).put("/v1/system/gc").status_code == 403


def test_an_anonymous_policy_lets_nobody_in(trusted):
    accessor = trusted.get("/v1/acl/token/self")["AccessorID"]
    for guess in ("", "anonymous", str(uuid.uuid4()), str(uuid.UUID(int=0)), accessor):
        assert ask(guess).status_code == 403
    only_lists = ask(trusted.token_for('namespace "*" { capabilities = ["list-jobs"] }'))
    assert (only_lists.status_code, "needs the capability read-job" in only_lists.text) == (403, True)


def test_it_is_off_unless_turned_on(trusted, settings):
    settings.NOMAD_TOKENS = False
    secret = trusted.headers["X-Nomad-Token"]
    assert ask(secret).status_code == 403
    assert COOKIE not in Client().post("/login", {"nomad_token": secret}).cookies


def test_a_revoked_token_stops_within_15_seconds_in_the_api_and_the_pages(trusted, client):
    secret = trusted.put("/v1/acl/token", {"Name": "ada", "Type": "management"})["SecretID"]
    signed_in = client.post("/login", {"nomad_token": f" {secret}\n", "next": "/jobs"}, follow=True)
    assert (signed_in.redirect_chain, "Sign out nomad:ada" in signed_in.text) == ([("/jobs", 302)], True)
    assert client.get("/admin/").status_code == 302
    assert secret not in client.cookies[COOKIE].value + repr(vars(nomad_tokens._holders))
    assert not Session.objects.exists()

    revoke(trusted, secret)
    assert ask(secret).status_code == 200, "Nomad is not asked for every request"
    clock.ahead_ns += 15 * SECOND
    assert "Nomad does not know this token" in ask(secret).text
    assert client.get("/jobs").headers["Location"] == "/login?next=/jobs"
    assert client.cookies[COOKIE].value == ""


@pytest.mark.parametrize("end", ["sign out", "12 hours", "tampering"])
def test_a_sign_in_with_a_token_ends(trusted, client, end):
    client.post("/login", {"nomad_token": trusted.headers["X-Nomad-Token"]})
    assert client.get("/jobs").status_code == 200
    if end == "sign out":
        client.post("/logout")
    elif end == "12 hours":
        clock.ahead_ns += (12 * 3600 + 1) * SECOND
    else:
        client.cookies[COOKIE] = client.cookies[COOKIE].value[:-9] + "é"
    assert client.get("/jobs").status_code == 302


def test_a_token_typed_as_a_user_name_is_not_kept(trust, client, caplog):
    secret = str(uuid.uuid4())
    assert "a field of its own" in client.post("/login", {"username": secret, "password": "x"}).text
    assert (FailedSignIn.objects.count(), secret in caplog.text) == (0, False)


@pytest.mark.parametrize("version", ["", "1.6.3"])
def test_a_nomad_without_acls_vouches_for_nobody(trust, version):
    with nomad(version=version) as source:
        trust(source.url)
        refused = ask(str(uuid.uuid4()))
    assert (refused.status_code, "has no ACLs" in refused.text) == (403, True)


def test_a_silent_nomad_gives_a_clear_error_and_local_accounts_still_work(trusted, trust, client, member, caplog):
    secret = trusted.headers["X-Nomad-Token"]
    client.post("/login", {"nomad_token": secret})
    with socket.create_server(("127.0.0.1", 0)) as silent:
        trust(f"http://127.0.0.1:{silent.getsockname()[1]}", seconds=0.05)
        for answer in (ask(secret), client.get("/jobs"), client.post("/login", {"nomad_token": secret})):
            assert answer.status_code == 503
            assert "be checked just now. The connection to Nomad failed: timed out" in answer.text
        assert secret not in caplog.text
        member("viewer")
        client.post("/login", {"username": "viewer", "password": "correct horse"})
        assert client.get("/jobs").status_code == 200


def test_only_one_request_at_a_time_waits_for_a_service_that_is_failing():
    breaker, waiting, back = Breaker(), threading.Event(), threading.Event()
    with pytest.raises(Unreachable), breaker.attempt():
        raise Unreachable("timed out")

    def trial():
        with breaker.attempt():
            waiting.set()
            back.wait(30)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(trial)
        waiting.wait(30)
        with pytest.raises(Unreachable, match="timed out"), breaker.attempt():
            pytest.fail("a second request waited")
        back.set()
    with breaker.attempt(), breaker.attempt():
        pass


def test_a_server_that_is_no_mirror_refuses_the_setting(settings):
    settings.NOMAD_TOKENS = True
    with pytest.raises(CommandError, match="give --follow"):
        call_command("serve")

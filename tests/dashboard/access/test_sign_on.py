"""The settings of single sign-on, the provider's tokens, and the users that they make."""

import time
from datetime import timedelta

import jwt
import pytest
import requests
from cryptography.hazmat.primitives.asymmetric import ec
from django.contrib.auth.models import User
from django.core.exceptions import ImproperlyConfigured
from django.utils import timezone
from jwt.algorithms import ECAlgorithm

from cluster import models
from cluster.spec.history import ACCESS
from dashboard.access import oidc
from dashboard.access.identities import admit, groups_in
from dashboard.access.outside import TurnedAway, Unreachable
from dashboard.access.roles import rights_of_user
from dashboard.access.tokens import issue, owner_of
from dashboard.config.sign_on import read_sign_on
from dashboard.models import Grant, Identity, Token
from tests.support.team import Team

ISSUER = "https://id.test"
SETTINGS = {"ISSUER": ISSUER, "CLIENT_ID": "placewise", "CLIENT_SECRET": "hunter2", "ROLES": "platform=operator"}


@pytest.fixture
def configured(monkeypatch):
    def read(public_url="https://placewise.test", **changes):
        for name, value in (SETTINGS | changes).items():
            monkeypatch.setenv(f"PLACEWISE_OIDC_{name}", value)
        return read_sign_on(public_url)

    return read


def claims(subject="1", groups=("platform",), **more):
    return {"iss": ISSUER, "sub": subject, "groups": list(groups), **more}


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"CLIENT_SECRET": ""}, "CLIENT_SECRET must be set"),
        ({"public_url": ""}, "PLACEWISE_URL must be set"),
        ({"ISSUER": "http://id.test"}, "ISSUER must be an address"),
        ({"ROLES": "platform=admin"}, "'platform=admin'"),
        ({"ROLES": "platform=operator, shop=viewer"}, "with semicolons"),
        ({"ROLES": "shop=viewer:a,b"}, "with semicolons"),
        ({"ROLES": "shop=viewer:"}, "'shop=viewer:'"),
        ({"SESSION_HOURS": "0"}, "more than 0"),
    ],
)
def test_a_setting_that_cannot_be_meant_is_named(configured, changes, named):
    with pytest.raises(ImproperlyConfigured, match=named):
        configured(**changes)


@pytest.mark.parametrize(
    ("groups", "rights"),
    [
        (["operator"], "viewer in sandbox"),
        (["Shop Devs"], "viewer in sandbox, submitter in shop, viewer in shop-prod"),
        (["cn=sre,ou=groups", "Shop Devs"], "operator"),
    ],
)
def test_groups_give_the_roles_that_the_setting_lists(db, configured, groups, rights):
    rules = "Shop Devs = Submitter : shop;Shop Devs=viewer:shop-prod\r\ncn=sre,ou=groups=operator; *=viewer:sandbox;"
    assert str(rights_of_user(admit(claims(groups=groups), configured(ROLES=rules)))) == rights


@pytest.mark.parametrize(
    ("sent", "name", "groups"),
    [
        ({"groups": "one"}, "groups", ["one"]),
        ({"groups": [7]}, "groups", ["7"]),
        ({"realm": {"roles": ["a"]}}, "realm.roles", ["a"]),
        ({"https://id.test/groups": ["a"]}, "https://id.test/groups", ["a"]),
        ({"realm": "a"}, "realm.roles", None),
    ],
)
def test_groups_are_found_in_the_shapes_that_providers_send(sent, name, groups):
    assert groups_in(sent, name) == groups


def test_a_person_is_an_issuer_and_a_subject_and_never_a_name(db, configured):
    local = User.objects.create_superuser("sso.ada", email="ada@example.com")
    same = {"preferred_username": "ada", "email": local.email}
    people = [claims("1", **same), claims("2", **same), claims("1", iss="https://other.test", **same)]
    users = [admit(person, configured()) for person in people]
    assert len({local, *users}) == 4
    assert not any(user.is_superuser or user.has_usable_password() for user in users)
    assert admit(claims("1", preferred_username="renamed"), configured()) == users[0]
    admit(claims("auth0|" + "x " * 120), configured()).full_clean()


def test_a_role_given_by_hand_stays_and_a_deactivated_user_stays_out(db, configured):
    Grant.objects.create(user=admit(claims(), configured()), role="viewer", namespace="shop")
    assert str(rights_of_user(admit(claims(groups=[]), configured()))) == "viewer in shop"
    User.objects.update(is_active=False)
    with pytest.raises(TurnedAway, match="deactivated"):
        admit(claims(), configured())


def test_someone_without_a_role_gets_the_reason_and_no_user(db, configured):
    with pytest.raises(TurnedAway, match="more groups than the provider will send"):
        admit({"iss": ISSUER, "sub": "1", "_claim_names": {"groups": "src1"}}, configured())
    assert not User.objects.exists()


def test_tokens_pause_when_their_owner_has_not_signed_in_for_30_days(db, configured, member):
    user, local = admit(claims(), configured()), member("viewer")
    theirs, other = (issue(Token(user=owner, name="cli")) for owner in (user, local))
    for days, owner in ((29, user), (31, None)):
        Identity.objects.update(signed_in=timezone.now() - timedelta(days=days))
        assert (owner_of(theirs), owner_of(other)) == (owner, local)
    admit(claims(), configured())
    assert owner_of(theirs) == user


def test_a_password_is_no_way_round_the_provider(db, configured, client):
    user = admit(claims(), configured())
    user.set_password("correct horse")
    user.save()
    answer = client.post("/login", {"username": user.username, "password": "correct horse"})
    assert "only be used by single sign-on" in answer.text


KEY, OTHER_KEY = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))


def checked(key=KEY, algorithm="ES256", **changes):
    sent = {"iss": ISSUER, "sub": "1", "aud": "placewise", "exp": time.time() + 600} | changes
    token = jwt.encode({name: value for name, value in sent.items() if value is not None}, key, algorithm)
    return oidc.verified(token, jwt.PyJWK(ECAlgorithm.to_jwk(KEY.public_key(), as_dict=True)), ISSUER, "placewise")


def test_a_token_may_have_other_audiences_and_a_clock_that_is_a_little_ahead():
    assert checked(aud=["other", "placewise"], azp="placewise", iat=int(time.time()) + 30)["sub"] == "1"


@pytest.mark.parametrize(
    "fault",
    [
        {"aud": "other"},
        {"aud": ["other", "placewise"], "azp": "other"},
        {"iss": "https://id"},
        {"exp": 1},
        {"exp": None},
        {"sub": ""},
        {"key": OTHER_KEY},
        {"key": None, "algorithm": "none"},
        {"key": "s" * 32, "algorithm": "HS256"},
    ],
)
def test_a_token_that_is_not_the_providers_for_us_is_refused(fault):
    with pytest.raises(jwt.InvalidTokenError):
        checked(**fault)


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ('{"issuer": "https://other.test", %s, "token_endpoint": "https://id.test/t"}', "calls itself"),
        ('{"issuer": "https://id.test", %s, "token_endpoint": "http://id.test/t"}', "without https"),
        ("<html>%s", "did not send its configuration"),
    ],
)
def test_a_wrong_discovery_document_is_named(monkeypatch, document, cause):
    response = requests.Response()
    response._content = (document % f'"authorization_endpoint": "{ISSUER}", "jwks_uri": "{ISSUER}"').encode()
    monkeypatch.setattr(oidc, "_fetch", lambda url: response)
    with pytest.raises(Unreachable, match=cause):
        oidc._discover(ISSUER, 0)


def test_groups_that_are_only_in_the_user_info_count_if_it_is_the_same_persons(db, configured, settings, monkeypatch):
    settings.SIGN_ON = configured()
    monkeypatch.setattr(oidc, "_provider", lambda: oidc.Provider(*[ISSUER] * 5))
    monkeypatch.setattr(oidc._Exchange, "get_userinfo", lambda *_: claims("1", iss="https://other.test"))
    user = oidc._Exchange().get_or_create_user("", "", {"iss": ISSUER, "sub": "1"})
    assert (str(rights_of_user(user)), user.identity.issuer) == ("operator", ISSUER)
    with pytest.raises(TurnedAway, match="another account"):
        oidc._Exchange().get_or_create_user("", "", {"iss": ISSUER, "sub": "2"})


def test_its_libraries_are_not_loaded_where_it_is_not_configured(tmp_path):
    script = (
        "import sys, dashboard.urls, dashboard.management.commands.serve, dashboard.access.backend;"
        "print(sorted({'mozilla_django_oidc', 'jwt', 'cryptography'} & set(sys.modules)))"
    )
    with Team(tmp_path) as team:
        done = team.run("shell", "-v0", "-c", script)
    assert done.stdout == "[]\n", done.stderr


def test_the_audit_has_each_change_of_roles_and_no_other_sign_in(lab, configured):
    sign_on = configured(ROLES="platform=operator; shop=viewer:shop")
    for group in ("platform", "platform", "shop"):
        admit(claims(groups=[group], preferred_username="ada"), sign_on)
    assert list(models.Event.objects.filter(kind=ACCESS).order_by("pk").values_list("text", flat=True)) == [
        "User sso.ada was changed by single sign-on (roles: operator).",
        "User sso.ada was changed by single sign-on (roles: viewer in shop).",
    ]

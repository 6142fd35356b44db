"""Grants, and the rights that follow from them."""

import io
import re

import pytest
from django.contrib.auth.models import Group, User
from django.core.management import CommandError, call_command

from dashboard.access import EVERYWHERE, Rights
from dashboard.access.roles import rights_of_user
from dashboard.access.tokens import issue, owner_of
from dashboard.models import Token


def test_a_role_includes_those_below_and_a_role_everywhere_holds_in_each_namespace():
    rights = Rights.of([("viewer", EVERYWHERE), ("operator", "shop"), ("viewer", "shop"), ("viewer", "ads")])
    assert (rights.namespaces(), rights.namespaces("submitter")) == (None, {"shop"})
    assert rights.may("viewer", "other") and not rights.may("submitter") and not rights.may("submitter", "*")
    assert str(rights) == "viewer, operator in shop"


def test_a_user_has_its_own_grants_and_those_of_its_groups(member, django_assert_num_queries):
    ann, team = member("ann"), Group.objects.create(name="shop team")
    ann.groups.add(team)
    team.grants.create(role="submitter", namespace="shop")
    ann.grants.create(role="viewer", namespace="ads")
    member("bob").grants.create(role="operator")
    with django_assert_num_queries(1):
        assert str(rights_of_user(ann)) == "viewer in ads, submitter in shop"
    assert str(rights_of_user(User.objects.get(username="bob"))) == "operator"


def test_a_tokens_grants_narrow_its_users_rights_and_never_widen_them(member):
    user = member("submitter")
    whole, narrow = Token(user=user, name="whole"), Token(user=user, name="narrow")
    secrets = issue(whole), issue(narrow)
    narrow.grants.create(role="operator", namespace="shop")
    narrow.grants.create(role="viewer", namespace="ads")
    assert [str(rights_of_user(owner_of(one))) for one in secrets] == ["submitter", "viewer in ads, submitter in shop"]


def command(*arguments):
    call_command(*arguments, stdout=(out := io.StringIO()))
    return out.getvalue()


@pytest.mark.parametrize(
    ("calls", "roles"),
    [
        (["--namespace shop"], "viewer in shop"),
        (["--role submitter --namespace shop --namespace ads"], "submitter in ads, submitter in shop"),
        (["--role submitter --namespace shop", "--role viewer --namespace ads"], "viewer in ads, submitter in shop"),
        (["--role viewer --namespace ads --role operator --namespace shop"], "viewer in ads, operator in shop"),
        (["--role operator --namespace shop", "--role viewer --namespace shop"], "viewer in shop"),
        (["", "--role submitter --namespace shop"], "viewer, submitter in shop"),
        (["--role operator", "--role viewer --namespace shop"], "viewer in shop"),
        (["--role submitter --namespace shop", "--role viewer", "--role none"], "submitter in shop"),
        (["--namespace shop --namespace ads", "--role none --namespace ads", "--reset-password"], "viewer in shop"),
        (["--role submitter --namespace *"], "submitter"),
    ],
)
def test_the_command_gives_and_takes_roles(db, settings, calls, roles):
    said = [command("user", "ann", *call.split()) for call in calls]
    ann = User.objects.get()
    assert (str(rights_of_user(ann)), ann.is_staff) == (roles, False)
    assert f"ann has the role {roles} in " in said[-1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["user", "ann", "--role", "viewer", "--namespace", ""], "--namespace is empty"),
        (["user", "ann", "--role", "viewer", "--namespace", "a,b"], "no namespace's name"),
        (["user", "ann", "--namespace", "ads"], "Say which --role"),
        (["user", "ann", "--role", "viewer", "--role", "operator", "--namespace", "a"], "one before each"),
        (["token", "create", "ann", "--namespace", "ads"], "ann has no role in ads"),
    ],
)
def test_a_refused_command_changes_nothing(db, arguments, cause):
    assert "There is no namespace shop yet." in command("user", "ann", "--namespace", "shop")
    with pytest.raises(CommandError, match=cause):
        command(*arguments)
    assert (str(rights_of_user(User.objects.get())), Token.objects.count()) == ("viewer in shop", 0)


def test_the_command_makes_a_narrower_token(db):
    command("user", "ci", "--role", "submitter")
    secret = command("token", "create", "ci", "--namespace", "shop").strip()
    assert str(rights_of_user(owner_of(secret))) == "submitter in shop"
    assert command("token", "list", "ci").endswith("'default': submitter in shop\n")


def test_the_admin_gives_roles_to_users_groups_and_tokens(admin_client, admin_user):
    def post(url, role, namespace, **fields):
        grant = {"TOTAL_FORMS": 1, "INITIAL_FORMS": 0, "0-role": role, "0-namespace": namespace}
        form = fields | {f"grants-{name}": value for name, value in grant.items()}
        return admin_client.post(f"/admin/{url}/add/", form, follow=True).text

    assert "is no namespace" in post("auth/group", "viewer", "two words", name="shop team")
    assert "submitter in shop" in post("auth/group", "submitter", " shop ", name="shop team")
    assert "viewer in ads" in post("auth/user", "viewer", "ads", username="ann", usable_password="false")
    page = post("dashboard/token", "viewer", "shop", user=admin_user.pk, name="ci")
    assert str(rights_of_user(owner_of(re.search("only once: ([0-9a-f]+)", page)[1]))) == "viewer in shop"
    User.objects.get(username="ann").groups.add(Group.objects.get(name="shop team"))
    assert "viewer in ads, submitter in shop" in admin_client.get("/admin/auth/user/").text

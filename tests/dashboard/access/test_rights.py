"""Grants, and the rights that follow from them."""

from django.contrib.auth.models import Group, User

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

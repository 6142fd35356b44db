import pytest
from django.contrib.auth.models import Group, User
from django.test import Client

from dashboard.access import ROLES
from dashboard.access.tokens import issue
from dashboard.models import Token


@pytest.fixture
def member(db):
    """Makes a user who is named after a role, and has it. Any other name has no role."""

    def make(name):
        user = User.objects.create_user(name, password="correct horse")
        user.groups.set([Group.objects.get_or_create(name=name)[0]] if name in ROLES else [])
        return user

    return make


@pytest.fixture
def caller(member, settings):
    """Turns sign-in on, and makes a client that has both a session and a token."""

    def make(name):
        settings.SIGN_IN = True
        if name == "anonymous":
            return Client()
        user = member(name)
        client = Client(headers={"X-Nomad-Token": issue(Token(user=user, name="test"))})
        client.force_login(user)
        return client

    return make

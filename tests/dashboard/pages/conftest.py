import pytest
from django.contrib.auth.models import Group, User

from tests.dashboard.pages.visitor import Visitor
from tests.support.builders import group, job, node


@pytest.fixture
def visitor(lab):
    return Visitor()


@pytest.fixture
def stuck(lab):
    """`cache` needs 2048 MB. Of three nodes, one is elsewhere, one has the wrong class, and one has 1000 MB free."""
    nodes = [node("far", dc="dc2"), node("plain"), node("fast", node_class="fast", memory=4000)]
    lab.add_nodes(nodes)
    on_fast = {"Constraints": [{"LTarget": "${node.class}", "Operand": "=", "RTarget": "fast"}], "Datacenters": ["dc1"]}
    lab.run(job("hog", group(memory=3000), **on_fast))
    cache = job("cache", group(memory=2048), **on_fast)
    cache["TaskGroups"][0]["Tasks"][0]["Env"] = {"PASSWORD": "hunter2"}
    lab.run(cache)
    return cache


@pytest.fixture
def signed_in(lab, settings):
    def sign_in(role):
        settings.SIGN_IN = True
        user = User.objects.create_user(f"a-{role}")
        user.groups.add(Group.objects.get_or_create(name=role)[0])
        visitor = Visitor()
        visitor.client.force_login(user)
        return visitor

    return sign_in

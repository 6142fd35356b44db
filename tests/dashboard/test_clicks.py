"""A second click in the admin. Apply and Run are tried with their pages."""

import json
import re

import pytest
from django.contrib.auth.models import User
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import OperationalError
from django.db.models import F
from django.test import Client

from cluster import models
from dashboard import clicks
from dashboard.models import LastClick, Token
from tests.support.builders import node

NODES = "/admin/cluster/node/"
NEW_NODE = {"name": "new", "datacenter": "dc1", "node_pool": "default", "status": "ready", "scheduling": "eligible"}
NEW_NODE |= {"cpu": 1000, "memory_mb": 1000, "disk_mb": 1000}


class Browser:
    def __init__(self, user):
        self.client = Client(enforce_csrf_checks=True)
        self.client.force_login(user)

    def fill(self, url, **fields):
        """Opens a form, and gives a function that clicks its button."""
        html = self.client.get(url).text
        hidden = dict(re.findall(r'<input type="hidden" name="(csrfmiddlewaretoken|seen_index)" value="(\w+)"', html))

        def click(follow=True, **changes):
            form = hidden | fields | changes
            if "file" in form:
                form["file"] = SimpleUploadedFile("nodes.json", json.dumps(form["file"]).encode())
            return self.client.post(url, form, follow=follow)

        return click


def said(response):
    return re.findall(r'<li class="[a-z ]*(?:success|warning|error)">(.*?)</li>', response.text)


@pytest.fixture
def browser(lab, admin_user):
    return Browser(admin_user)


@pytest.fixture
def pk(lab):
    lab.add_nodes([node("old")])
    return models.Node.objects.get().pk


FORMS = {
    "add": lambda pk: (f"{NODES}add/", NEW_NODE),
    "change": lambda pk: (f"{NODES}{pk}/change/", NEW_NODE),
    "upload": lambda pk: (f"{NODES}upload/", {"file": node("sent")}),
    "action": lambda pk: (NODES, {"action": "drain", "_selected_action": pk}),
    "delete": lambda pk: (f"{NODES}{pk}/delete/", {"post": "yes"}),
    "delete several": lambda pk: (NODES, {"action": "delete_selected", "_selected_action": pk, "post": "yes"}),
    "a table of Django's": lambda pk: ("/admin/auth/group/add/", {"name": "guests"}),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_second_click_repeats_the_answer_and_writes_nothing(browser, pk, form):
    url, fields = FORMS[form](pk)
    click = browser.fill(url, **fields)
    first, index = click(), models.Ledger.read().index
    second = click()
    assert len(said(first)) == 1 and 'class="success"' in first.text
    assert (second.redirect_chain, said(second)) == (first.redirect_chain, said(first))
    assert models.Ledger.read().index == index


@pytest.mark.parametrize("kept_the_cookie", [True, False])
def test_the_message_shows_once_where_the_first_answer_was_abandoned(browser, kept_the_cookie):
    click = browser.fill(f"{NODES}add/", **NEW_NODE)
    click(follow=False)
    if not kept_the_cookie:
        del browser.client.cookies["messages"]
    assert len(said(click())) == 1
    assert said(browser.client.get(NODES)) == []


def test_a_repeated_message_keeps_its_link_and_its_text_stays_text(browser):
    upload = browser.fill(f"{NODES}upload/", file=node("n1", memory=0) | {"Name": "<i>x</i>"})
    add = browser.fill(f"{NODES}add/", **NEW_NODE | {"name": "<b>y</b>"})
    for click, markup in ((upload, "&lt;i&gt;x&lt;/i&gt;"), (add, '/change/">&lt;b&gt;y&lt;/b&gt;</a>')):
        click()
        assert markup in said(click())[-1]


def test_the_same_values_in_a_form_that_was_opened_again_are_a_new_click(browser):
    for _ in range(2):
        browser.fill(f"{NODES}add/", **NEW_NODE)()
    assert models.Node.objects.count() == 2


def test_another_value_or_file_in_the_same_form_is_a_new_click(browser):
    add, upload = browser.fill(f"{NODES}add/", **NEW_NODE), browser.fill(f"{NODES}upload/")
    for name in "ab":
        add(name=name)
    for name in "cd":
        upload(file=node(name))
    assert sorted(models.Node.objects.values_list("name", flat=True)) == ["a", "b", "c", "d"]


def test_only_each_browsers_latest_click_is_kept_and_only_briefly(browser, admin_user):
    click = browser.fill(f"{NODES}add/", **NEW_NODE)
    click(name="a")
    click(name="b")
    Browser(admin_user).fill(f"{NODES}add/", **NEW_NODE)()
    assert LastClick.objects.count() == 2

    LastClick.objects.update(time=F("time") - clicks.KEPT_FOR)
    click(name="b")
    assert models.Node.objects.filter(name="b").count() == 2
    assert LastClick.objects.count() == 1


def test_a_change_whose_answer_cannot_be_stored_is_undone(browser, monkeypatch):
    def fail(self):
        raise OperationalError("disk I/O error")

    monkeypatch.setattr(LastClick, "save", fail)
    with pytest.raises(OperationalError):
        browser.fill(f"{NODES}add/", **NEW_NODE)()
    assert not models.Node.objects.exists()


def test_a_new_token_is_neither_stored_nor_shown_again(browser, admin_user):
    click = browser.fill("/admin/dashboard/token/add/", user=admin_user.pk, name="ci")
    [secret] = re.findall(r"shown only once: ([\w-]+)", click().text)
    assert not LastClick.objects.exists()
    assert secret not in click().text
    assert Token.objects.count() == 1


def test_an_answer_that_changes_the_session_is_not_kept(browser):
    new = {"new_password1": "a longer phrase", "new_password2": "a longer phrase"}
    assert browser.fill("/admin/password_change/", old_password="password", **new)(follow=False).status_code == 302
    assert User.objects.get().check_password("a longer phrase")
    assert not LastClick.objects.exists()


def test_users_can_still_be_edited_on_a_mirror(browser):
    models.Ledger.objects.update(mirror_of="http://nomad.example:4646")
    click = browser.fill("/admin/auth/group/add/", name="guests")
    assert "was added successfully" in click().text
    models.Ledger.objects.update(mirror_of="")

"""A null character is no server error. `make test-postgres` is where these can fail."""

import pytest
from django.contrib import admin
from django.urls import reverse

from tests.support.builders import job, node


def test_the_admin_takes_one_anywhere(lab, admin_client):
    lab.add_nodes([node("n1")])
    lab.run(job("web"))
    for model in admin.site._registry:
        url = reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_changelist")
        for name in ("state", "q", "name__exact", "namespace"):
            assert admin_client.get(f"{url}?{name}=%00").status_code in (200, 302), (url, name)
        assert admin_client.get(f"{url}%00/change/").status_code == 400


@pytest.mark.parametrize("url", ["/submit", "/what-if", "/login", "/admin/login/"])
def test_so_does_a_form(lab, client, url):
    fields = ("source", "namespace", "job", "username", "password", "next")
    assert client.post(url, dict.fromkeys(fields, "a\0")).status_code < 500


@pytest.mark.parametrize("url", ["/", "/admin/login/"])
def test_a_cookie_with_one_is_left_out(lab, client, url):
    assert client.get(url, headers={"Cookie": r'placewise_session="abcdefgh\000"'}).status_code == 200

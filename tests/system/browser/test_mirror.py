"""Pages of a mirror that were opened while Nomad was there."""

import pytest
from playwright.sync_api import expect

from tests.support.clusters import nomad, placewise


@pytest.fixture(scope="module")
def source():
    with nomad() as server:
        yield server


@pytest.fixture(scope="module")
def server(source):
    with placewise("--follow", source.url) as mirror:
        yield mirror


def test_an_open_form_and_the_admin_learn_that_nomad_is_gone(source, page, admin):
    page.goto("/submit")
    page.fill("[name=source]", "half a job")
    for tab in (page, admin):
        expect(tab.locator("#mirror")).to_contain_text("Live.")
    source.process.kill()
    for tab in (page, admin):
        expect(tab.locator("#mirror")).to_contain_text("Stale.")
    expect(page.locator("[name=source]")).to_have_value("half a job")

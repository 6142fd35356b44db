import re

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.clusters import placewise
from tests.support.programs import require

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    """Not for the whole session: while Playwright's event loop runs, Django refuses to use a database."""
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=require("chromium"))


@pytest.fixture(scope="module")
def server():
    with placewise() as cluster:
        yield cluster


@pytest.fixture
def complaints():
    """What the browser's console shows. A test that expects some takes them out."""
    found = []
    yield found
    assert found == []


@pytest.fixture
def context(browser, server, complaints):
    def inspect(request):
        if not request.url.startswith(server.url):
            complaints.append(f"loads {request.url}")

    with browser.new_context(base_url=server.url, permissions=["clipboard-read", "clipboard-write"]) as context:
        context.on("console", lambda message: complaints.append(message.text))
        context.on("weberror", lambda error: complaints.append(str(error.error)))
        context.on("request", inspect)
        yield context


@pytest.fixture
def page(context):
    return context.new_page()


@pytest.fixture
def admin(context, server):
    """A second tab, signed in with the password that the server printed."""
    tab = context.new_page()
    tab.goto("/admin/")
    tab.fill("[name=username]", "admin")
    tab.fill("[name=password]", re.search(r"password (\S+)", server.log.read_text())[1])
    tab.press("[name=password]", "Enter")
    tab.wait_for_url(f"{server.url}/admin/")
    return tab

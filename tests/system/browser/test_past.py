"""From the timeline into the past, about in it, and back."""

import re
import time

from playwright.sync_api import expect

from tests.support.builders import group, job, node


def test_the_past_stays_as_one_moves_about_and_stands_still(server, page):
    server.add_nodes([node("only", memory=1000)])
    server.run(job("hog", group(memory=900)))
    server.run(job("web", group(memory=600)))
    remedy = server.get("/v1/job/web/explain")["Groups"]["app"]["Remedies"][0]["Text"]
    page.goto("/")
    page.locator("summary", has_text="History").click()
    page.get_by_role("link", name="Timeline").click()
    page.get_by_role("link", name="UTC: 1 waiting").first.press("Enter")
    expect(page.locator("#past")).to_contain_text("Nothing can be changed here")

    server.stop("hog", purge=True)
    server.settle()
    page.get_by_role("link", name="Jobs", exact=True).click()
    page.get_by_role("searchbox").fill("web")
    page.get_by_role("searchbox").press("Enter")
    expect(page).to_have_url(re.compile("at=.*q=web"))
    page.clock.install(time=time.time())
    page.goto(page.get_by_role("link", name="web", exact=True).get_attribute("href").replace("?", "/evaluations?"))
    expect(page.locator(".first-remedy")).to_contain_text(remedy)  # a part that loads later
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.clock.run_for(10_000)
    page.locator("summary", has_text="As Markdown").click()
    page.get_by_role("button", name="Copy the Markdown").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()").startswith("### web has been stuck")
    assert asked == []

    page.get_by_role("link", name="Back to now").click()
    expect(page.locator("#verdict")).to_contain_text("web is placed")
    expect(page.locator("#episodes")).to_contain_text("hog was removed from only")
    expect(page.locator("#past")).to_have_count(0)


def test_the_history_menu_closes_on_escape_and_when_one_goes_elsewhere(server, page):
    page.goto("/jobs")
    menu, link = page.locator("summary", has_text="History"), page.get_by_role("link", name="Time waited")
    for leave in (page.locator("h1").click, page.get_by_role("searchbox").focus, lambda: link.press("Escape")):
        menu.press("Enter")
        expect(link).to_be_visible()
        leave()
        expect(link).to_be_hidden()
    expect(menu).to_be_focused()

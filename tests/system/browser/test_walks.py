"""An operator's main errands, in Chromium, against a real server. Each test has a datacenter of its own."""

import json
from urllib.request import urlopen

from playwright.sync_api import expect

from tests.support.builders import NO_DEPLOYMENT, constraint, group, job, node

HCL = """\
variable "copies" {
  type    = number
  default = 1
}

job "greeter" {
  datacenters = ["paste"]
  group "web" {
    count = var.copies
    task "server" {
      drivr = "docker"
    }
  }
}
"""


def test_from_the_front_page_to_the_cause_to_an_applied_remedy(server, page):
    server.add_nodes([node("small", dc="front", memory=1500)])
    server.run(job("cache", group(memory=2048), Datacenters=["front"]))
    page.goto("/")
    expect(page.locator(".fix", has_text="For cache")).to_contain_text("lower memory from 2048 to 1500 MB")
    page.get_by_role("link", name="cache", exact=True).click()
    expect(page.locator("#verdict")).to_contain_text("2048 MB of memory")

    remedy = page.locator("#remedies li", has_text="Lower memory")
    remedy.get_by_role("button", name="Copy").click()
    expect(remedy.get_by_role("button", name="Copied")).to_be_focused()
    assert "- memory = 2048\n+ memory = 1500" in page.evaluate("navigator.clipboard.readText()")

    remedy.get_by_role("link", name="Review").click()
    page.get_by_role("button", name="Apply this change").click()
    expect(page.locator("#verdict")).to_contain_text("cache is placed")
    expect(page.get_by_role("status")).to_contain_text("Applied")
    assert server.where("cache") == ["small"]


def test_raising_a_quota_in_the_admin_places_the_job_on_its_open_page(server, page, admin):
    server.add_nodes([node("roomy", dc="quota")])
    server.put("/v1/quota", {"Name": "team", "Limits": [{"Region": "global", "RegionLimit": {"CPU": 250}}]})
    server.put("/v1/namespace", {"Name": "team", "Quota": "team"})
    server.run(job("report", group(count=3, cpu=100), Namespace="team", Datacenters=["quota"]))
    page.goto("/jobs/team/report")
    expect(page.locator("#metrics")).to_contain_text("300 MHz needed, limit 250 MHz")

    admin.goto("/quotas/team")
    admin.get_by_role("link", name="Edit in the admin").click()
    admin.fill("[name=cpu]", "300")
    admin.click("[name=_save]")
    page.bring_to_front()
    expect(page.locator("#verdict")).to_contain_text("report is placed: 3 of 3")
    expect(page).to_have_title("report: placed · Placewise")


def test_a_job_sent_as_curl_does_shows_its_chain_until_its_host_is_added(server, page, admin):
    server.add_nodes([node("shelf-1", dc="host")])
    pinned = [constraint("${attr.unique.hostname}", "=", "shelf-9")]
    sent = {"job": job("probe", ParentID="elsewhere", Datacenters=["host"], Constraints=pinned)}
    urlopen(f"{server.url}/v1/jobs", json.dumps(sent).encode()).close()  # with a form's Content-Type
    page.goto("/jobs/default/probe/evaluations")
    live = page.locator(".chain .live")
    expect(live).to_contain_text("Blocked")
    expect(live).to_contain_text("Constraint filtered 1 node: ${attr.unique.hostname} = shelf-9")
    expect(page.locator(".chain li", has_text="Fell short")).to_contain_text("blocked by")

    admin.goto("/admin/cluster/node/add/")
    fields = {"name": "shelf-9", "datacenter": "host", "cpu": "2000", "memory_mb": "2000", "disk_mb": "9000"}
    for name, value in (fields | {"attributes": "unique.hostname=shelf-9"}).items():
        admin.fill(f"[name={name}]", value)
    admin.click("[name=_save]")
    page.bring_to_front()
    expect(page.locator("#verdict")).to_contain_text("probe is placed")
    expect(live).to_contain_text("Placed 1")


def test_pasting_hcl_with_an_error_fixing_it_planning_and_running_it(server, page):
    server.add_nodes([node("blank", dc="paste")])
    page.goto("/submit")
    page.get_by_label("Job file").fill(HCL)
    page.get_by_role("button", name="Plan").click()
    expect(page.get_by_role("alert")).to_contain_text('Line 11: the "task" block has no argument "drivr"')

    page.get_by_role("link", name="Line 11").click()
    page.keyboard.type('driver = "docker"')  # over the line, which is selected
    page.get_by_label("copies").fill("2")
    page.get_by_role("button", name="Plan").click()
    expect(page.locator("#verdict")).to_contain_text("2 to place")
    page.get_by_role("button", name="Run").click()
    expect(page.locator("#verdict")).to_contain_text("greeter is placed: 2 of 2")


def test_the_links_within_a_plan_keep_the_draft(server, page):
    server.add_nodes([node(f"paged-{number}", dc="paged") for number in range(13)])
    text = json.dumps(job("unsent", group("a", memory=99000), group("b", cpu=99000), Datacenters=["paged"]))
    page.goto("/submit")
    page.get_by_label("Job file").fill(text)
    page.get_by_role("button", name="Plan").click()
    page.locator("#verdict").get_by_role("link", name="Larger than").last.click()
    expect(page.locator("#funnel")).to_contain_text("For group b.")
    page.get_by_role("link", name="Next").click()
    expect(page.locator("#nodes footer")).to_contain_text("13–")
    expect(page.locator("#funnel")).to_contain_text("For group b.")
    expect(page.get_by_label("Job file")).to_have_value(text)


def test_choosing_a_file_plans_it(server, page):
    server.add_nodes([node("inbox", dc="upload")])
    data = json.dumps(job("sent", Datacenters=["upload"]), indent=2).replace("\n", "\r\n").encode("utf-8-sig")
    page.goto("/submit")
    page.get_by_label("Or upload a file").set_input_files({"name": "a.json", "mimeType": "text/plain", "buffer": data})
    page.get_by_role("button", name="Run").click()
    expect(page.locator("#verdict")).to_contain_text("sent is placed")


def test_previewing_a_drain_changes_nothing(server, page):
    server.add_nodes([node("leaving", dc="drain")])
    for name, memory in (("mover", 500), ("stranded", 4000)):
        server.run(job(name, group(memory=memory, Update=NO_DEPLOYMENT), Datacenters=["drain"]))
    server.add_nodes([node("staying", dc="drain", memory=1000)])
    page.goto("/nodes")
    page.get_by_role("table").get_by_role("link", name="leaving").click()
    page.get_by_role("link", name="Preview a drain").click()
    expect(page.get_by_role("row", name="mover")).to_contain_text("staying")
    expect(page.get_by_role("row", name="stranded")).to_contain_text("1 without a node")
    assert server.where("mover") == server.where("stranded") == ["leaving"]


def test_an_update_keeps_scroll_focus_typed_text_and_what_was_opened(server, page):
    server.add_nodes([node(f"row-{number}", dc="rows") for number in range(40)])
    page.goto("/nodes?datacenter=rows")
    search = page.get_by_role("searchbox")
    search.press_sequentially("half a na")
    page.evaluate("scrollTo(0, 400)")
    server.add_nodes([node("row-99", dc="rows")])
    expect(page.get_by_role("heading", level=1)).to_have_text("41 nodes")
    expect(search).to_be_focused()
    expect(search).to_have_value("half a na")
    assert page.evaluate("scrollY") >= 400

    page.get_by_role("table").get_by_role("link", name="row-99").click()
    page.get_by_text("Meta and attributes").click()
    server.add_nodes([node("row-99", dc="rows", meta={"rack": "just-moved"})])
    expect(page.get_by_text("just-moved")).to_be_visible()


def test_the_arrow_keys_go_through_a_filter_without_leaving_the_page(server, page):
    server.add_nodes([node(f"key-{dc}", dc=dc) for dc in ("a-first", "a-second")])
    page.goto("/nodes")
    for _ in range(2):
        page.get_by_label("All datacenters").press("ArrowDown")
    assert page.url == f"{server.url}/nodes"
    page.get_by_role("button", name="Search").press("Enter")
    expect(page.get_by_role("table").get_by_role("link", name="key-")).to_have_text(["key-a-second"])


def test_a_page_says_when_the_server_is_away_and_then_catches_up(server, page, context, complaints):
    page.goto("/jobs?q=meanwhile")
    context.set_offline(True)
    expect(page.get_by_text("The server is not answering")).to_be_visible()
    server.run(job("meanwhile", Datacenters=["nowhere"], kind="system"))
    context.set_offline(False)
    expect(page.get_by_role("link", name="meanwhile")).to_be_visible()
    expect(page.get_by_text("The server is not answering")).to_be_hidden()
    complaints[:] = [one for one in complaints if "DISCONNECTED" not in one and "Failed to fetch" not in one]


def test_back_shows_the_filter_of_the_rows_that_it_shows(server, page):
    server.run(job("backward", Datacenters=["nowhere"]))
    page.goto("/jobs")
    page.get_by_label("All types").click()
    page.get_by_label("All types").select_option("sysbatch")
    expect(page.get_by_text("No job matches")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("link", name="backward")).to_be_visible()
    expect(page.get_by_label("All types")).to_have_value("")


def test_a_page_and_its_late_part_say_that_the_server_is_busy_and_try_again(server, page, complaints):
    server.add_nodes([node("tiny", dc="busy", memory=1500)])
    server.run(job("patient", group(memory=2048), Datacenters=["busy"]))

    def refuse_refreshes(route):
        if route.request.resource_type == "fetch":
            route.fulfill(status=429, headers={"Retry-After": "1"})
        else:
            route.continue_()

    page.route("**/jobs/**", refuse_refreshes)
    page.goto("/jobs/default/patient/versions")
    part = page.locator("[data-source]")
    expect(part).to_have_attribute("data-trouble", "The server is busy. Trying again…")
    expect(page.get_by_role("alert")).to_contain_text("The server is busy. This page may be out of date")
    page.unroute("**/jobs/**")
    expect(part).to_contain_text("1500 MB")
    expect(page.locator("[data-trouble], #away:visible")).to_have_count(0)
    complaints[:] = [one for one in complaints if "429" not in one]


def test_odd_names_work_as_links_and_long_ones_fit_a_phone(server, page):
    page.set_viewport_size({"width": 360, "height": 700})
    for id in ("..", "<img/src=x>\\名前" + "long" * 40):
        server.run(job(id, Datacenters=["odd"]))
        page.goto("/jobs")
        page.get_by_role("link", name=id, exact=True).click()
        expect(page.get_by_role("heading", level=1)).to_have_text(id)
    for url in (page.url, f"{page.url}/evaluations", "/", "/jobs", "/evaluations", "/nodes", "/what-if", "/submit"):
        page.goto(url)
        assert page.evaluate("document.documentElement.scrollWidth") == 360, url

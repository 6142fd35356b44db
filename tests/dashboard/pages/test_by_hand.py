"""A remedy in the job's own file, and as commands."""

import pytest

from cluster.spec.hcl import parse_job
from tests.support.builders import job, node, node_id

CART = "/jobs/default/cart"
FILE = """\
variable "size" {
  default = 1600 # as measured
}
locals { password = "hunter2" }
job "cart" {
  task "main" {
    driver = "docker"
    env { PASSWORD = local.password }
    resources { memory = var.size }
  }
}
"""


@pytest.fixture
def submit(lab):
    def submit(**flags):
        source = {"Source": FILE, "Format": "hcl2", "VariableFlags": flags}
        lab.put("/v1/jobs", {"Job": parse_job(FILE, variables=flags), "Submission": source})
        lab.settle()

    lab.add_nodes([node("a", memory=1500)])
    return submit


def test_review_shows_a_patch_and_apply_stores_the_patched_file(lab, submit, visitor):
    submit()
    page = visitor.review(CART, "Lower memory")
    assert "line 2 - default = 1600 # as measured + default = 1500 # as measured" in page.text
    assert "--- a/cart.nomad.hcl" in page.text
    assert "Applied" in visitor.post(page.url, page.hidden).text
    assert lab.get("/v1/job/cart/submission?version=1")["Source"] == FILE.replace("1600", "1500")


def test_a_value_from_outside_the_file_is_named(submit, visitor):
    submit(size="1700")
    text = visitor.review(CART, "Lower memory").text
    assert "- memory = 1700 + memory = 1500" in text and "give -var size=1500." in text and "--- a/" not in text


def test_apply_and_use_set_a_variable_that_was_given(lab, submit, visitor):
    plan = visitor.post("/submit", {"source": FILE, "var.size": "1700"})
    assert visitor.post("/submit", plan.typed | {"use": plan.value("value", name="use")}).typed["var.size"] == "1500"
    submit(size="1700")
    page = visitor.review(CART, "Lower memory")
    visitor.post(page.url, page.hidden)
    kept = lab.get("/v1/job/cart/submission?version=1")
    assert (kept["Source"], kept["VariableFlags"]) == (FILE, {"size": "1500"})


def test_a_viewer_gets_the_edit_and_nothing_of_the_file(submit, signed_in):
    submit()
    page = signed_in("viewer").review(CART, "Lower memory")
    assert "+ memory = 1500" in page.text and "hunter2" not in page.html and "as measured" not in page.html


def test_on_submit_a_button_makes_the_edit_unless_the_text_has_changed(submit, visitor):
    plan = visitor.post("/submit", {"source": FILE})
    use = {"use": plan.value("value", name="use")}
    used = visitor.post("/submit", plan.typed | use)
    assert "cart fits" in used.text and used.typed["source"] == FILE.replace("1600", "1500").replace("\n", "\r\n")
    assert "was not made" not in used.text
    touched = visitor.post("/submit", {"source": f"# mine\n{FILE}"} | use)
    assert touched.typed["source"].startswith("# mine") and "the edit was not made" in touched.text


def test_a_change_to_a_node_is_given_as_a_command(lab, visitor):
    lab.add_nodes([node("a") | {"SchedulingEligibility": "ineligible"}])
    lab.run(job("cart"))
    assert f"nomad node eligibility -enable {node_id('a')}" in visitor.review(CART, "Make a eligible").text
    assert 'datacenter = "dc1" client { enabled = true' in visitor.review(CART, "Add 1 node").text

"""`why` as a check on a pull request: several files, a patch, a comment, and no trust in a stale mirror."""

import json
import os
import subprocess

import httpx
import pytest
from django.db import connections

from dashboard.management.commands.why import Command
from tests.support.builders import group, job, node
from tests.support.programs import require

FILE = """\
# Owned by the shop team.
variable "size" {
  default = %(memory)d # as measured
}

job "%(name)s" {
  datacenters = ["%(dc)s"]
  group "app" {
    count = 2
    task "main" {
      driver = "docker"
      env { MOTTO = "dcl" }
      resources { memory = var.size }
    }
  }
}
"""


def text_of(name, memory, dc="dc1"):
    return FILE % {"name": name, "memory": memory, "dc": dc}


@pytest.fixture
def headers():
    """Added to each of the server's answers."""
    return {}


@pytest.fixture
def why(lab, headers, monkeypatch, capsysbinary, tmp_path):
    """Runs the command against the lab, which has one node of 3000 MB."""

    def answer(transport, request):
        reply = lab._send(request.method, request.url.raw_path.decode(), request.read())
        return httpx.Response(reply.status, headers={**reply.headers, **headers}, content=reply.body)

    for name in [name for name in os.environ if name.startswith("NOMAD_") and name != "NOMAD_BIN"]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", answer)
    monkeypatch.setattr(connections, "close_all", lambda: None)  # a command ends so, and the lab shares them
    monkeypatch.setenv("COLUMNS", "110")
    monkeypatch.chdir(tmp_path)
    lab.add_nodes([node("a", memory=3000)])

    def run(*arguments):
        try:
            code = Command().run_from_argv(["placewise", "why", *arguments]) or 0
        except SystemExit as end:
            code = end.code
        return code, *(stream.decode() for stream in capsysbinary.readouterr())

    return run


@pytest.fixture
def write(tmp_path):
    def write(name, *arguments, save=str):
        (tmp_path / f"{name}.hcl").write_bytes(save(text_of(name, *arguments)).encode())
        return f"{name}.hcl"

    return write


def apply(diff):
    subprocess.run([require("patch"), "-s", "-p1"], input=diff.encode(), check=True)


def test_files_that_fit_apart_may_not_fit_together(why, write):
    cart, till = write("cart", 1000), write("till", 1000)
    assert [why(cart)[0], why(till)[0]] == [0, 0]
    code, out, _ = why(cart, "-namespace", "default", till)
    assert code == 2 and out.index("FITS  cart") < out.index("DOES NOT FIT  till")
    assert "# till.hcl, line 3\n       -   default = 1000 # as measured\n       +   default = 500 # as measured" in out
    assert "Other jobs" not in out and out.count("Assumes") == 1


def test_each_file_gets_the_variables_that_it_declares(why, write, tmp_path):
    (tmp_path / "plain.json").write_text(
        '{"ID": "plain", "TaskGroups": [{"Name": "g", "Tasks": [{"Name": "t", "Driver": "docker"}]}]}'
    )
    assert why(write("cart", 9000), "plain.json", "-var", "size=100")[0] == 0
    assert why("cart.hcl", "plain.json", "-var", "sise=100")[::2] == (
        1,
        'a value is given for "sise", but none of the files declares such a variable\n',
    )


def test_two_files_with_one_job_are_refused(why, write, tmp_path):
    (tmp_path / "copy.hcl").write_text(text_of("cart", 100))
    assert why(write("cart", 100), "copy.hcl") == (1, "", 'cart.hcl and copy.hcl both hold the job "cart"\n')


@pytest.mark.parametrize(
    "save", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")], ids=["LF", "CRLF and a BOM"]
)
def test_fix_combines_edits_and_changes_no_other_byte(why, write, tmp_path, save):
    path = tmp_path / write("cart", 1600, "dcl", save=save)
    before = path.read_bytes()
    code, diff, err = why("cart.hcl", "--fix")
    assert (code, path.read_bytes()) == (2, before) and "from 1600 to 1500 MB" in err
    apply(diff)
    assert path.read_bytes() == save(text_of("cart", 1500)).encode()
    assert why("cart.hcl", "--fix") == (0, "", "")


def test_fix_patches_each_file_that_needs_it(why, write, tmp_path):
    files = write("cart", 1000, "dcl"), write("till", 600)
    apply(why(*files, "--fix")[1])
    assert [(tmp_path / name).read_text() for name in files] == [text_of("cart", 1000), text_of("till", 500)]


def test_fix_names_the_variable_that_the_file_does_not_set(why, write):
    code, out, err = why(write("cart", 100), "-var", "size=1600", "--fix")
    assert (code, out) == (2, "") and "give -var size=1500." in err


def test_fix_changes_a_variable_that_two_groups_share(why, lab, tmp_path):
    lab.add_nodes([node("b", memory=2500)])
    twice = text_of("cart", 4000).replace("count = 2", "count = 1")
    app = twice[twice.index('  group "app"') : twice.rindex("}")]
    (tmp_path / "cart.hcl").write_text(twice.replace(app, app + app.replace('"app"', '"more"')))
    _, diff, err = why("cart.hcl", "--fix")
    assert "+  default = 2500 # as measured\n" in diff and "sets more than that" in err


def test_a_file_has_remedies_with_and_without_those_after_it(why, write):
    files = write("cart", 600), write("till", 1000), write("mail", 300)
    found = json.loads(why(*files, "--json")[1])["Jobs"][1]["Groups"]["app"]["Remedies"]
    lowered = [(one["Text"], "may take room" in one["Cost"]) for one in found if one["Audience"] == "owner"]
    assert lowered == [("Lower memory from 1000 to 600 MB", False), ("Lower memory from 1000 to 900 MB", True)]
    assert "+  default = 600 " in why(*files, "--fix")[1]


def test_fix_warns_of_a_drastic_cut(why, write):
    _, diff, err = why(write("cart", 9000), "--fix")
    assert "+  default = 1500 # as measured\n" in diff and "more than half" in err


def test_fix_prints_nothing_where_only_the_cluster_can_change(why, write, lab):
    lab.run(job("hog", group(memory=3000)))
    code, out, err = why(write("cart", 100), "--fix")
    assert (code, out) == (2, "") and "No edit to the job alone" in err


def test_markdown_keeps_names_from_being_markup(why, write, tmp_path):
    (tmp_path / "odd.hcl").write_text(text_of("@team<img>[x](y)|*`", 1600))
    code, out, _ = why("odd.hcl", "--format", "markdown")
    assert code == 2 and out.startswith("### ❌ @&#8203;team\\<img\\>\\[x\\](y)\\|\\*\\` (odd.hcl): does not fit\n")
    assert "   ```diff\n   # odd.hcl, line 3\n   -   default = 1600 # as measured\n" in out
    assert "<img>" not in out


@pytest.mark.parametrize("flags", [(), ("--json",), ("--fix",)])
@pytest.mark.parametrize("memory", [100, 1600])
def test_an_answer_from_a_stale_mirror_is_an_error(why, write, headers, flags, memory):
    headers["X-Placewise-Stale"] = "Nomad was last heard 2 min ago."
    code, out, err = why(write("cart", memory), *flags)
    assert (code, err) == (1, "This answer can't be trusted. Nomad was last heard 2 min ago.\n")
    assert bool(out) == (flags != ("--fix",))


@pytest.mark.parametrize(("memory", "names_pool"), [(100, True), (1000, False)])
def test_fix_knows_the_pool_that_a_namespace_gives_a_file(why, write, lab, tmp_path, memory, names_pool):
    lab.add_nodes([node("b", pool="gpu", memory=1600)])
    lab.put("/v1/namespace", {"Name": "default", "NodePoolConfiguration": {"Default": "gpu"}})
    if names_pool:
        lab.set_node_status("b", "down")
    apply(why(write("cart", memory), "--fix")[1])
    assert ("node_pool" in (tmp_path / "cart.hcl").read_text()) == names_pool
    assert why("cart.hcl")[0] == 0

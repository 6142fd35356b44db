import json
import os
import socket
import subprocess
import time

import pytest

from cluster.spec.times import rfc3339
from dashboard.management.commands.why import Command
from tests.support.builders import constraint, group, job, node
from tests.support.certificates import make_certificates
from tests.support.clusters import nomad, placewise, placewise_command

STEERING = "[bold]x\x1b[2J\x9b\u202e:smile:"
SIZED = """
variable "memory" { type = number }
job "sized" {
  meta { note = file("note.txt") }
  task "t" {
    driver = "docker"
    resources { memory = var.memory }
  }
}
"""


@pytest.fixture(scope="module")
def server():
    with placewise() as cluster:
        cluster.add_nodes([node("n1", memory=2000, meta={"rack": STEERING})])
        cluster.put("/v1/namespace", {"Name": "shop"})
        cluster.run(job("web", group(memory=500)))
        cluster.run(job("cache", group(memory=1800)))
        cluster.run(job("cart/v2?#.", group(memory=100), Namespace="shop"))
        cluster.run(job(STEERING, Constraints=[constraint("${meta.rack}", "=", "r1")]))
        yield cluster


@pytest.fixture
def why(server, monkeypatch, capsys, tmp_path):
    """Runs the command in this process, and gives its exit code, its output and its errors."""
    for name in [name for name in os.environ if name.startswith("NOMAD_") and name != "NOMAD_BIN"]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("NOMAD_ADDR", server.url)
    monkeypatch.setenv("COLUMNS", "110")
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        try:
            code = Command().run_from_argv(["placewise", "why", *arguments]) or 0
        except SystemExit as end:
            code = end.code
        return code, *capsys.readouterr()

    return run


@pytest.fixture
def sized(tmp_path):
    (tmp_path / "jobs").mkdir()
    (tmp_path / "jobs/note.txt").write_text("beside the job")
    (tmp_path / "jobs/sized.nomad.hcl").write_text(SIZED)
    (tmp_path / "big.hcl").write_text("memory = 1600")
    return "jobs/sized.nomad.hcl"


def test_a_blocked_job_gets_its_cause_a_fix_and_exit_code_2(why):
    code, out, err = why("cache")
    assert (code, err) == (2, "")
    for words in ("BLOCKED  cache", "Lower memory from 1800 to 1400 MB", "Places 1 of 1", "held by web", "/cache\n"):
        assert words in out


def test_at_asks_about_a_past_moment(why, server, sized):
    server.run(job("early", group(memory=1800)))
    then = rfc3339(time.time_ns())
    server.stop("early", purge=True)
    code, out, _ = why("early", "--at", then)
    assert code == 2 and out.startswith(f"As of {then[:19]}Z, and not as it is now.\n\nBLOCKED  early")
    assert f"/early?at={then}" in out
    assert why("early", "--format=markdown", "-at", then)[1].startswith("As of ")
    assert why(sized, "-var", "memory=10", "--at", then)[1].startswith("As of ")
    refusals = {"3am": "Invalid --at: '3am' is no time", "2001-01-01": "before history begins"}
    for at, words in refusals.items():
        code, _, err = why("early", "--at", at)
        assert code == 1 and words in err
    assert "nothing to wait for" in why("web", "--wait", "--at", then)[2]


def test_json_is_the_apis_answer(why):
    code, out, _ = why("--json", "cache")
    assert (code, json.loads(out)["Groups"]["app"]["Missing"]) == (2, 1)


def test_the_namespace_comes_from_the_flag_or_else_the_environment(why, monkeypatch):
    assert 'Did you mean "cart/v2?#." with -namespace shop?' in why("cart/v2?#.")[2]
    monkeypatch.setenv("NOMAD_NAMESPACE", "shop")
    assert why("cart/v2?#.")[0] == why("-namespace=default", "web")[0] == why("web", "--namespace", "default")[0] == 0


def test_a_program_named_like_the_job_is_not_taken_for_a_job_file(why, tmp_path):
    (tmp_path / "web").write_bytes(b"\x7fELF\xff")
    assert why("web")[0] == 0
    assert "not UTF-8" in why("./web")[2]


@pytest.mark.parametrize("arguments", [[], ["--force-color"], ["--json"], ["--timeout=0"], ["-namespace", STEERING]])
def test_names_cannot_steer_the_terminal(why, arguments):
    _, out, err = why(STEERING, *arguments)
    assert "[bold]x" in out + err and ":smile:" in out + err
    assert not any(code in out + err for code in ("\x1b[2J", "\x9b", "\u202e"))


def test_a_file_is_read_here_with_its_variables_and_is_not_registered(why, sized, server, monkeypatch):
    assert f'{sized}: line 2, column 1: the variable "memory" has no value' in why(sized)[2]
    monkeypatch.setenv("NOMAD_VAR_memory", "100")
    code, out, _ = why(sized)
    assert code == 0 and out.startswith("FITS  sized\nsized fits: 1 allocation would be placed.\n\nAssumes: New")
    code, out, _ = why(sized, "-var-file", "big.hcl")
    assert code == 2 and "from 1600 to 1400 MB" in out
    assert why(sized, "-var", "memory=1400", "-var-file=big.hcl")[0] == 0
    assert "sized" not in [one["ID"] for one in server.get("/v1/jobs")]


def test_an_invalid_job_is_refused_with_its_line(why, sized):
    code, _, err = why(sized, "-var", "memory=1")
    assert code == 1 and err.startswith(f"{sized}: line ") and "MemoryMB" in err


def test_a_files_own_namespace_wins(why, tmp_path):
    (tmp_path / "job.json").write_text(json.dumps({"job": job("new", namespace="shop")}))
    assert json.loads(why("job.json", "--json", "-namespace", "default")[1])["Namespace"] == "shop"


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "required"),
        (["web", "--colour"], "unrecognized"),
        (["web", "--timeout", "soon"], "not a duration"),
        (["web", "-var", "a"], "name=value"),
        (["web", "-var", "a=1"], "for a job file"),
        (["cahce"], 'Did you mean "cache"?'),
        ([""], "There is no job"),
        ([".."], "There is no job"),
        (["absent.nomad"], "absent.nomad: No such file"),
        (["absent.nomad", "--wait"], "follows a registered job"),
    ],
)
def test_a_mistake_is_exit_code_1(why, arguments, complaint):
    code, out, err = why(*arguments)
    assert (code, out) == (1, "")
    assert complaint in err


def test_waiting_in_vain_ends_with_the_explanation(why):
    code, out, err = why("cache", "--wait", "--timeout", "200ms")
    assert code == 2 and "Timed out" in err and "BLOCKED" in out


def test_waiting_ends_when_the_job_is_placed_and_leaves_no_files(why, server, tmp_path):
    server.run(job("late", Datacenters=["dc9"]))
    command = [*placewise_command(), "why", "late", "--wait", "--timeout", "1m"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as waiting:
        assert "dc9" in waiting.stderr.readline()
        server.add_nodes([node("n9", dc="dc9", memory=200)])
        assert "PLACED" in waiting.communicate()[0]
    assert (waiting.returncode, list(tmp_path.iterdir())) == (0, [])


def test_an_ascii_terminal_gets_ascii(why, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    command = [*placewise_command(), "why", "-"]
    ended = subprocess.run(command, input=json.dumps(job("café", Datacenters=["x"])).encode(), capture_output=True)
    assert (ended.returncode, ended.stderr) == (2, b"")
    assert rb"caf\xe9" in ended.stdout


def test_a_bad_token_is_named(why, monkeypatch):
    monkeypatch.setenv("NOMAD_TOKEN", "né")
    assert "NOMAD_TOKEN" in why("web")[2]


def test_an_address_where_nothing_listens_is_named_without_its_password(why, monkeypatch):
    with socket.socket() as mute:
        mute.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{mute.getsockname()[1]}"
        monkeypatch.setenv("NOMAD_ADDR", f"http://me:secret@{place}")
        code, _, err = why("web")
        assert code == 1 and f"Can't connect to http://{place}" in err and "placewise serve" in err
        monkeypatch.setenv("NOMAD_ADDR", place)
        assert "NOMAD_ADDR must be an address such as" in why("web")[2]


def test_a_real_nomad_is_recognised(why, sized, monkeypatch):
    with nomad() as real:
        monkeypatch.setenv("NOMAD_ADDR", real.url)
        for arguments in (["web"], ["web", "--wait"], [sized, "-var", "memory=100"]):
            code, _, err = why(*arguments)
            assert code == 1 and f"placewise serve --follow {real.url}" in err


def test_it_takes_the_tls_variables_of_nomads_command(why, monkeypatch, tmp_path):
    """A Nomad stands in for a proxy that demands a certificate. To be told that it is Nomad, we must get in."""
    files = make_certificates(tmp_path)
    with nomad(tls=files) as real:
        monkeypatch.setenv("NOMAD_ADDR", real.url)
        assert "NOMAD_CACERT" in why("web")[2]
        monkeypatch.setenv("NOMAD_CACERT", files.ca)
        assert "NOMAD_CLIENT_CERT" in why("web")[2]
        monkeypatch.setenv("NOMAD_CLIENT_CERT", files.client_cert)
        monkeypatch.setenv("NOMAD_CLIENT_KEY", files.client_key)
        monkeypatch.setenv("NOMAD_TLS_SERVER_NAME", "other.example")
        assert "NOMAD_TLS_SERVER_NAME" in why("web")[2]
        monkeypatch.setenv("NOMAD_TLS_SERVER_NAME", "server.global.nomad")
        assert "is a real Nomad" in why("web")[2]

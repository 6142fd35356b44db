"""`placewise study`, talking to the lab."""

import json
import os

import httpx
import pytest

from cluster import models
from cluster.mirror.status import update_status
from dashboard.management.commands import study as command
from tests.support import clock
from tests.support.builders import SECOND, group, job, node, node_id
from tests.support.studying import work_off

STEERING = "[bold]x\x1b[2J"


@pytest.fixture
def study(lab, monkeypatch, capsys, tmp_path):
    """Gives the exit code, the output and the errors. The study is worked out while the command waits."""

    def answer(_, request):
        status, headers, body = lab._send(request.method, request.url.raw_path.decode(), request.read())
        return httpx.Response(status, headers=dict(headers), content=body)

    def run(*arguments):
        try:
            command.Command().run_from_argv(["placewise", "study", *arguments])
        except SystemExit as end:
            return end.code, *capsys.readouterr()
        return 0, *capsys.readouterr()

    for name in [name for name in os.environ if name.startswith("NOMAD_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("COLUMNS", "130")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", answer)
    monkeypatch.setattr(command, "sleep", lambda _: work_off())
    monkeypatch.setattr("django.core.management.base.connections.close_all", lambda: None)
    racks = {"a": STEERING, "b": STEERING, "c": "r2"}
    lab.add_nodes([node(name, memory=2000, meta={"rack": rack}) for name, rack in racks.items()])
    lab.run(job("web", group(count=4, memory=1000), Spreads=[{"Attribute": "${node.unique.id}", "Weight": 100}]))
    return run


def test_it_exits_2_only_where_the_work_would_not_survive(study):
    code, out, err = study("survival", "--by", "meta.rack")
    assert (code, err) == (2, "")
    assert "would strand 2 allocations of web" in out and "[bold]x\\x1b[2J" in out and "\x1b" not in out
    code, out, _ = study("survival", "--json")
    assert code == 0 and json.loads(out)["Result"]["Survives"]


def test_a_purchase_tells_what_it_leaves_and_exits_2_if_that_is_a_loss(study, tmp_path):
    (tmp_path / "offers.csv").write_text("name,like,memory (MB),price\ntiny,c,500,1\n")
    code, out, _ = study("purchase", "--offers", "offers.csv", "--survive", "meta.rack")
    assert code == 2 and "web lacks 2 after losing [bold]x" in out
    code, out, _ = study("purchase", "--like", "c=7", "--survive", "meta.rack")
    assert code == 0 and out.startswith("Buy 1 × like-c, for 7: losing any one rack strands nothing.")


def test_a_consolidation_names_the_nodes_that_go_and_stay(lab, study):
    lab.add_nodes([node("spare", memory=500), node("off")])
    lab.set_node_status("off", "down")
    code, out, _ = study("consolidation")
    assert code == 0 and out.startswith("2 of 5 nodes can go") and "\nspare " in out and "be heard: off" in out
    assert study("consolidation", "--survive", "meta.rack")[0] == 2


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ([], "required: KIND"),
        (["survival", "--offers", "x"], "unrecognized arguments"),
        (["survival", "--by", "meta.rakc"], "No node has ${meta.rakc}"),
        (["purchase", "--offers", "absent.csv"], "absent.csv: No such file"),
        (["purchase", "--like", "a=free"], "NAME=PRICE"),
        (["waves", "--select", "oops"], "is no condition"),
    ],
)
def test_a_mistake_exits_1_and_stores_nothing(lab, study, arguments, said):
    code, _, err = study(*arguments)
    assert code == 1 and said in err and lab.get("/v1/studies") == []


def test_a_study_that_takes_too_long_is_canceled(lab, study):
    assert study("survival", "--timeout", "0") == (1, "", "The study was canceled as it took too long.\n")
    assert lab.get("/v1/studies")[0]["Canceled"]


def test_a_stale_mirror_never_passes(study):
    models.Ledger.objects.update(mirror_of="http://nomad.example:4646")
    update_status("http://nomad.example:4646", connected=False, heard_at=clock.now_ns() - 60 * SECOND)
    code, _, err = study("survival")
    assert code == 1 and "can't be trusted" in err


def test_a_command_stays_on_one_line_in_a_narrow_terminal(study, monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    _, out, _ = study("waves")
    assert f"  nomad node drain -enable -no-deadline -detach -yes {node_id('a')}" in out.splitlines()

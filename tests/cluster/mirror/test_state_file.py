"""`load_snapshot`, on the snapshot of a real Nomad."""

import json
import subprocess
from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from cluster import models
from tests.cluster.mirror.source import MARKER, differences, files_holding, plant_secrets, populate
from tests.support.builders import group, job, node, node_id
from tests.support.clusters import nomad, placewise_command
from tests.support.programs import require


@pytest.fixture(scope="module")
def source():
    with nomad() as server:
        populate(server)
        plant_secrets(server, "secretive")
        server.add_nodes([node("tiny", memory=100)])
        server.run(job("heavy", group(memory=300), kind="system"))
        yield server


@pytest.fixture(scope="module")
def state(source, tmp_path_factory):
    saved = tmp_path_factory.mktemp("snapshot") / "cluster.snap"
    saved.write_bytes(source.raw("GET", "/v1/operator/snapshot"))
    return subprocess.check_output([require("nomad"), "operator", "snapshot", "state", saved])


@pytest.fixture
def load(lab, tmp_path):
    def load(data):
        (tmp_path / "state.json").write_bytes(data)
        call_command("load_snapshot", tmp_path / "state.json", stdout=(out := StringIO()))
        return out.getvalue()

    return load


@pytest.mark.parametrize("saved", [bytes, lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n")])
def test_the_copy_equals_the_source_and_says_what_it_assumed(source, state, lab, load, saved):
    said = load(saved(state))
    assert not differences(source, lab)
    assert said.startswith("Loaded 5 nodes, 8 jobs,")
    assert "no scheduler configuration" in said
    assert "1 pool and 1 namespace" in said


def test_the_copy_is_a_cluster_to_experiment_on(source, state, lab, load):
    load(state)
    lab.settle()
    assert lab.where("web") == source.where("web"), "what ran stays where it was"
    assert "9000 MB" in lab.placement("stuck")["Summary"]
    lab.add_nodes([node("large", memory=20_000)])
    lab.settle()
    assert lab.where("stuck") == ["large"]
    latest = lab.run(job("web", group(count=4)))
    assert lab.evals("web")[-1]["CreateIndex"] >= latest["CreateIndex"] > source.evals("web")[-1]["CreateIndex"]


def test_no_secret_in_the_snapshot_reaches_the_data_folder(state, tmp_path):
    secrets = (MARKER, node_id(node_id("n1")))
    assert all(one.encode() in state for one in secrets)
    command = [*placewise_command(), "load_snapshot", "-", "--data-dir", tmp_path]
    subprocess.run(command, input=state, check=True, capture_output=True)
    assert files_holding("secretive-call", tmp_path), "the search finds what is stored"
    assert not [name for one in secrets for name in files_holding(one, tmp_path)]


def test_a_cluster_that_is_not_empty_is_left_alone(state, lab, load):
    lab.add_nodes([node("mine")])
    with pytest.raises(CommandError, match="already holds a cluster"):
        load(state)
    assert [one["Name"] for one in lab.get("/v1/nodes")] == ["mine"]


def with_first(section, **fields):
    def edit(state):
        document = json.loads(state)
        document[section][0] |= fields
        return json.dumps(document).encode()

    return edit


@pytest.mark.parametrize(
    ("spoil", "named"),
    [
        (lambda state: b"\x1f\x8b\x08", "Turn it into JSON first"),
        (lambda state: b"", "not the output of"),
        (lambda state: b'{"Nodes": []}', "has no Jobs"),
        (lambda state: state[: len(state) // 2], "Invalid JSON at line"),
        (lambda state: state.decode().encode("utf-16"), "not UTF-8"),
        (with_first("Nodes", Name=7), r"Nodes\[0\].Name must be a string"),
        (with_first("Allocs", ID=""), r"Allocs\[0\] has no ID"),
        (with_first("Jobs", Type="cron"), "unknown type"),
        (with_first("Evals", WaitUntil="soon"), "'soon'"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause_and_stores_nothing(state, load, spoil, named):
    with pytest.raises(CommandError, match=named):
        load(spoil(state))
    assert not models.Node.objects.exists()

"""What a remedy tells people to run and to write is taken by real Nomad, and has the remedy's effect."""

import os
import subprocess
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace

from cluster.spec import instructions
from cluster.spec.allocation import Allocation
from cluster.spec.node import HostVolume, Node
from cluster.spec.scopes import PreemptionConfig, SchedulerConfig
from tests.support.builders import group, job, node, node_id
from tests.support.programs import require

ODD = "-x y'$(z)\"${a}\n"


def shell(cluster, command):
    path = f"{Path(require('nomad')).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {"PATH": path, "NOMAD_ADDR": cluster.url, "CHECKPOINT_DISABLE": "1"}
    done = subprocess.run(["bash", "-c", command], env=environment, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stdout + done.stderr


def node_on(cluster, name):
    return msgspec.convert(
        node(name) | {key: cluster.get(f"/v1/node/{node_id(name)}")[key] for key in ("Drain", "SchedulingEligibility")},
        Node,
    )


def test_nomad_takes_the_commands(reference):
    reference.add_nodes([node("a"), node("b")])
    reference.put(f"/v1/node/{node_id('b')}/eligibility", {"Eligibility": "ineligible"})
    reference.run(job("calc", group(), kind="batch"))
    reference.put(f"/v1/node/{node_id('a')}/drain", {"DrainSpec": {"Deadline": 0}})
    [running] = reference.live("calc")
    preempting = SchedulerConfig(preemption_config=PreemptionConfig(True, service_scheduler_enabled=True))
    commands = [
        *(
            command
            for name in "ab"
            for command in instructions.node_commands(node_on(reference, name), msgspec.convert(node(name), Node))
        ),
        instructions.stop_command(Allocation(running["ID"])),
        *instructions.config_commands(SchedulerConfig(), preempting),
    ]
    for command in commands:
        shell(reference, command)
    assert [(one["Drain"], one["SchedulingEligibility"]) for one in reference.get("/v1/nodes")] == [
        (False, "eligible")
    ] * 2
    assert reference.get(f"/v1/allocation/{running['ID']}")["DesiredStatus"] == "stop"
    config = reference.get("/v1/operator/scheduler/configuration")["SchedulerConfig"]["PreemptionConfig"]
    assert (config["SystemSchedulerEnabled"], config["ServiceSchedulerEnabled"]) == (True, True)


def test_a_quota_is_raised_by_its_command(server):
    server.add_nodes([node("a")])
    limits = [{"Region": "global", "RegionLimit": {"MemoryMB": 100}}]
    server.put("/v1/quota", {"Name": "team", "Description": ODD, "Limits": limits})
    server.put("/v1/namespace", {"Name": "team", "Quota": "team"})
    server.run(job("web", group(memory=500), Namespace="team"))
    remedies = server.get("/v1/job/web/explain?namespace=team")["Groups"]["app"]["Remedies"]
    [command] = next(remedy["Commands"] for remedy in remedies if remedy["Change"].get("Quotas"))
    shell(server, command)
    server.settle()
    assert server.get("/v1/job/web/placement?namespace=team")["State"] == "placed"
    assert server.get("/v1/quota/team")["Description"] == ODD


@pytest.mark.parametrize("is_new", [True, False])
def test_nomad_takes_the_configuration(reference, tmp_path, is_new):
    old = msgspec.convert(node(ODD, node_class="big", reserved_memory=100, meta={"a.b": "c d"}), Node)
    new = replace(old, node_max_allocs=9, host_volumes={"data": HostVolume("data", str(tmp_path))})
    text = instructions.client_config([(None if is_new else old, new)])
    (tmp_path / "remedy.hcl").write_text(text)
    (tmp_path / "base.hcl").write_text(f'data_dir = "{tmp_path}"\nclient {{ enabled = true }}')
    shell(reference, f"nomad config validate {tmp_path}")
    assert "node_max_allocs = 9" in text and ('"a.b" = "c d"' in text) == is_new


def test_a_meta_value_stays_one_word():
    old = msgspec.convert(node("a"), Node)
    [command] = instructions.node_commands(old, replace(old, meta={"-k": ODD}))
    words = subprocess.check_output(["bash", "-c", f"printf '%s\\0' {command}"], text=True).split("\0")
    assert words == ["nomad", "node", "meta", "apply", f"-node-id={old.id}", "--", f"-k={ODD}", ""]

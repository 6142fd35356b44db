"""Drive a server with the real `nomad` command, checking each exit code and what it prints."""

import os
import subprocess

from tests.conformance.moves import deployment, of_version
from tests.support.builders import node, node_id
from tests.support.programs import require
from tests.support.storage import csi_node, plugin
from tests.support.task_events import OUT_OF_MEMORY, report_events

JOB = """
job "{name}" {{
  type = "{kind}"
  {extra}
  group "app" {{
    count = 2
    task "main" {{
      driver = "docker"
      config {{ image = "app:1" }}
      resources {{ memory = {memory} }}
    }}
  }}
}}
"""
FILES = {
    "web.hcl": JOB.format(name="web", kind="service", memory=256, extra=""),
    "calc.hcl": JOB.format(name="calc", kind="batch", memory=256, extra=""),
    "calc2.hcl": JOB.format(name="calc", kind="batch", memory=300, extra=""),
    "huge.hcl": JOB.format(name="huge", kind="batch", memory=99999, extra=""),
    "cron.hcl": JOB.format(name="cron", kind="batch", memory=64, extra='periodic { crons = ["0 3 1 1 *"] }'),
    "call.hcl": JOB.format(name="call", kind="batch", memory=64, extra="parameterized {}"),
    "api.hcl": JOB.format(name="api", kind="service", memory=64, extra="update { max_parallel = 0 }"),
    "api2.hcl": JOB.format(name="api", kind="service", memory=80, extra="update { canary = 1 }"),
    "api3.hcl": JOB.format(name="api", kind="service", memory=90, extra=""),
    "bad.hcl": JOB.format(name="bad", kind="service", memory=5, extra=""),
    "pool.hcl": 'node_pool "lab" {}',
    "quota.hcl": 'name = "team"\nlimit {\n region = "global"\n region_limit {\n cpu = 2500\n memory = 1000\n }\n}',
}
# command, exit code, text it must print
STEPS = [
    ("job validate web.hcl", 0, "successful"),
    ("job validate bad.hcl", 1, "minimum MemoryMB value is 10"),
    ("job run bad.hcl", 1, "minimum MemoryMB value is 10"),
    ("job plan web.hcl", 1, "All tasks successfully allocated"),
    ("job plan huge.hcl", 1, 'Dimension "memory" exhausted on 2 nodes'),
    ("job run -detach web.hcl", 0, "Evaluation ID"),
    ("job run calc.hcl", 0, 'finished with status "complete"'),
    ("job plan calc.hcl", 0, "2 ignore"),
    ("job run huge.hcl", 2, "waiting for additional capacity"),
    ("job run -check-index 1 calc2.hcl", 1, "Enforcing job modify index"),
    ("job plan calc2.hcl", 1, '"256" => "300"'),
    ("job run calc2.hcl", 0, "complete"),
    ("job status", 0, "huge"),
    ("job status -evals huge", 0, "Placement Failure"),
    ("job status -verbose web", 0, "Latest Deployment"),
    ("job inspect web", 0, '"MemoryMB": 256'),
    ("job allocs web", 0, "pending"),
    ("job history -p calc", 0, '"256" => "300"'),
    ("job inspect -version 0 calc", 0, '"MemoryMB": 256'),
    ("job inspect -hcl calc", 0, "memory = 300"),
    ("job revert calc 1", 1, "current version"),
    ("job revert calc 0", 0, "complete"),
    ("job scale web app 3", 1, "deployment"),
    ("job scale calc app 3", 0, "complete"),
    ("job eval -detach web", 0, "eval"),
    ("job eval -force-reschedule calc", 0, "complete"),
    ("job run cron.hcl", 0, "next launch"),
    ("job periodic force cron", 0, "complete"),
    ("job run call.hcl", 0, "successful"),
    ("job dispatch call", 0, "call/dispatch-"),
    ("job dispatch -detach -idempotency-token once -id-prefix-template night call", 0, "call/dispatch-night-"),
    ("job status cron", 0, "cron/periodic-"),
    ("job status call", 0, "call/dispatch-"),
    ("job status {child}", 0, "Allocations"),
    ("eval list -job calc -per-page 1", 0, "-page-token"),
    ("eval status {evaluation}", 0, "job-register"),
    ("alloc status {alloc}", 0, "web.app["),
    ("eval list -status blocked", 0, "huge"),
    ("eval status -verbose {blocked}", 0, 'Dimension "memory" exhausted'),
    ("alloc status -verbose {alloc}", 0, "Placement Metrics"),
    ("alloc stop -detach {alloc}", 0, ""),
    ("deployment list", 0, "web"),
    ("deployment status {deployment}", 0, "Deployment is running"),
    ("job run api.hcl", 0, "complete"),
    ("alloc stop {api-alloc}", 0, "complete"),
    ("job run -detach api2.hcl", 0, "Evaluation ID"),
    ("deployment promote {api-deployment}", 1, "0/1 healthy"),
    ("deployment pause {api-deployment}", 0, "paused"),
    ("deployment resume -detach {api-deployment}", 0, "resumed"),
    ("deployment promote -detach {healthy-deployment}", 0, ""),
    ("job run -detach api3.hcl", 0, "Evaluation ID"),
    ("deployment fail {api-deployment}", 1, "Deployment marked as failed"),
    ("job stop calc", 0, "complete"),
    ("node status", 0, "ready"),
    ("node status {node}", 0, "Allocated Resources"),
    ("node status -verbose {node}", 0, "kernel.name"),
    ("node eligibility -disable {node}", 0, "ineligible"),
    ("node eligibility -enable {node}", 0, "eligible for scheduling"),
    ("node drain -enable -yes -detach {node}", 0, "drain strategy set"),
    ("node drain -disable -yes {node}", 0, "drain strategy unset"),
    ("node drain -enable -yes {spare-node}", 0, "Drain complete"),
    ("alloc status {failed-alloc}", 0, "OOM Killed"),
    ("node pool apply pool.hcl", 0, "Successfully"),
    ("node pool list", 0, "lab"),
    ("node pool list -filter Name==lab", 0, "lab"),
    ("node status -quiet -filter Status==ready", 0, ""),
    ("eval list -filter JobID==huge", 0, "huge"),
    ("deployment list -filter JobID==api", 0, "api"),
    ("eval list -filter JobID=huge", 1, "filter expression"),
    ("node pool info lab", 0, "lab"),
    ("node pool delete lab", 0, "Successfully"),
    ("namespace apply ops", 0, "Successfully"),
    ("namespace list", 0, "ops"),
    ("namespace status ops", 0, "ops"),
    ("job run -detach -namespace ops calc.hcl", 0, "Evaluation ID"),
    ("job status -namespace *", 0, "ops"),
    ("namespace delete ops", 1, "non-terminal jobs"),
    ("operator scheduler set-config -scheduler-algorithm spread", 0, "updated"),
    ("operator scheduler get-config", 0, "spread"),
    ("job stop -purge huge", 0, "complete"),
    ("job status huge", 1, "No job"),
    ("system gc", 0, ""),
]
QUOTA_STEPS = [
    ("quota apply quota.hcl", 0, "Successfully"),
    ("namespace apply -quota team capped", 0, "Successfully"),
    ("quota list", 0, "team"),
    ("quota status team", 0, "0 / 2500"),
    ("quota inspect team", 0, '"CPU": 2500'),
    ("namespace status capped", 0, "0 / 2500"),
    ("namespace delete capped", 0, "Successfully"),
    ("quota delete team", 0, "Successfully"),
]


def healthy_deployment(server):
    server.report(of_version(server, "api", 1), "running", healthy=True)
    return deployment(server, "api")["ID"]


def failed_allocation(server):
    first = server.allocs("api")[0]
    report_events(server, [first], OUT_OF_MEMORY)
    return first["ID"]


IDS = {
    "{failed-alloc}": failed_allocation,
    "{spare-node}": lambda c: node_id("spare"),
    "{child}": lambda c: c.get("/v1/jobs?prefix=call/")[0]["ID"],
    "{evaluation}": lambda c: c.evals("calc")[0]["ID"][:8],
    "{api-alloc}": lambda c: c.live("api")[0]["ID"][:8],
    "{api-deployment}": lambda c: deployment(c, "api")["ID"],
    "{healthy-deployment}": healthy_deployment,
    "{node}": lambda c: node_id("a"),
    "{blocked}": lambda c: c.evals("huge", "blocked")[0]["ID"],
    "{alloc}": lambda c: c.live("web")[0]["ID"],
    "{deployment}": lambda c: c.get("/v1/job/web/deployment")["ID"],
}


def attempt(server, folder, command, code, text):
    """What went wrong with one command, or the empty string."""
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), "NOMAD_ADDR": server.url, "NOMAD_CLI_NO_COLOR": "1"}
    try:
        server.settle()
        words = [IDS[word](server) if word in IDS else word for word in command.split()]
        done = subprocess.run(
            [require("nomad"), *words], cwd=folder, env=env, capture_output=True, text=True, timeout=20
        )
    except Exception as error:
        return repr(error)
    output = done.stdout + done.stderr
    broke = "panic:" in output or (server.name == "placewise" and "response code: 5" in output)
    if done.returncode == code and text in output and not broke:
        return ""
    return f"exit {done.returncode}, wanted {code} and {text!r}:\n{output[-600:]}"


def test_nomad_commands_work(server, tmp_path):
    """The steps build on each other, so they are one test that reports every step that failed."""
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    server.add_nodes([node("a"), node("b"), node("spare", pool="spare")])
    steps = STEPS + (QUOTA_STEPS if server.name == "placewise" else [])
    problems = [f"nomad {step[0]}: {problem}" for step in steps if (problem := attempt(server, tmp_path, *step))]
    assert not problems, f"{len(problems)} of {len(steps)} steps failed:\n" + "\n".join(problems)


VOLUME = """
id = "data"
name = "data"
type = "csi"
plugin_id = "ebs"
external_id = "vol-1"
secrets { password = "s3cret" }
capability {
  access_mode = "single-node-writer"
  attachment_mode = "file-system"
}
topology_request {
  required {
    topology {
      segments { zone = "a" }
    }
  }
}
"""


def test_volumes_and_plugins(server, tmp_path):
    server.add_nodes([csi_node("a", plugin(zone="a"))])
    (tmp_path / "volume.hcl").write_text(VOLUME)
    steps = [
        ("volume register volume.hcl", 0, "data"),
        ("volume status", 0, "ebs"),
        ("volume status -verbose data", 0, "zone=a"),
        ("plugin status", 0, "ebs.csi.example"),
        ("plugin status -verbose ebs", 0, "1.0.0"),
        ("volume deregister data", 0, "Successfully"),
        ("volume status -type csi data", 1, "data"),
    ]
    assert not list(filter(None, (attempt(server, tmp_path, *step) for step in steps)))

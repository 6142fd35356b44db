"""What the tests put into a real Nomad, and how they compare a copy with it."""

import base64
import json
import re
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from tests.support.builders import SECOND, group, job, node
from tests.support.clusters import eventually
from tests.support.job_samples import GROUP, TASK, changed

MARKER = "planted-marker-3f9a"
MANUAL = Path(__file__).parents[3] / "docs" / "following-nomad.md"
POLICY = re.search(r"```hcl\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]

_CHECK = {"Type": "http", "Path": f"/{MARKER}", "Header": {"X": [MARKER]}, "Interval": SECOND, "Timeout": SECOND}
_ARTIFACT = {"GetterSource": f"s3://{MARKER}", "GetterOptions": {"key": MARKER}, "GetterHeaders": {"X": MARKER}}
PLANTED = {
    "Meta": {"a": MARKER},
    "UI": {"Description": MARKER},
    f"{GROUP}.Meta": {"b": MARKER},
    f"{GROUP}.Networks": [{"DynamicPorts": [{"Label": "http"}], "DNS": {"Options": [MARKER]}}],
    f"{GROUP}.Services": [{"Provider": "nomad", "PortLabel": "http", "Tags": [MARKER], "Checks": [_CHECK]}],
    f"{TASK}.Meta": {"c": MARKER},
    f"{TASK}.Env": {"PASSWORD": MARKER},
    f"{TASK}.Config": {"image": "app:1", "pids_limit": 80, "auth": [{"password": MARKER}]},
    f"{TASK}.Templates": [{"EmbeddedTmpl": MARKER, "DestPath": f"local/{MARKER}"}],
    f"{TASK}.Artifacts": [_ARTIFACT],
    f"{TASK}.Actions": [{"Name": "dump", "Command": MARKER, "Args": [MARKER]}],
}

_COMPARED = {
    "nodes": "ID Name NodePool Status SchedulingEligibility Drain ModifyIndex",
    "jobs": "ID Namespace ParentID Type Priority Stop JobModifyIndex",
    "allocations": "ID Name NodeID JobID JobType JobVersion DesiredStatus ClientStatus ModifyIndex",
    "deployments": "ID JobID JobVersion Status ModifyIndex",
    "evaluations": "ID JobID Status TriggeredBy BlockedEval ModifyIndex",
    "node/pools": "Name",
    "namespaces": "Name",
}


def populate(nomad):
    """Three nodes, with jobs of each kind in two namespaces and two pools. `stuck` is blocked."""
    nomad.put("/v1/namespace", {"Name": "team"})
    nomad.add_nodes([node("n1"), node("n2"), node("small", memory=200), node("g1", pool="gpu", gpus=1)])
    nomad.run(job("web", group(count=2)))
    nomad.run(job("web", group(count=3)))
    nomad.run(job("agent", group(memory=64), kind="system"))
    nomad.run(job("stuck", group(memory=9000)))
    nomad.submit(job("train", kind="batch", Namespace="team", NodePool="gpu"))
    nomad.settle()


def plant_secrets(nomad, name):
    """In two versions of a job, in its submitted source, and in a dispatched child."""
    source = {"Source": MARKER, "Format": "hcl2", "VariableFlags": {"a": MARKER}, "Variables": MARKER}
    for count in (1, 2):
        nomad.put("/v1/jobs", {"Job": changed(job(name, group(count=count)), PLANTED), "Submission": source})
    nomad.submit(changed(job(f"{name}-call", kind="batch", ParameterizedJob={"MetaOptional": ["d"]}), PLANTED))
    payload = base64.b64encode(MARKER.encode()).decode()
    nomad.put(f"/v1/job/{name}-call/dispatch?idempotency_token={MARKER}", {"Payload": payload, "Meta": {"d": MARKER}})
    nomad.settle()


def files_holding(secret, *places):
    """Also in base64, wherever in a longer value it starts."""
    spellings = [secret.encode(), *(base64.b64encode(secret.encode()[skip:])[:-4] for skip in range(3))]
    files = [path for place in places for path in (place, *place.rglob("*")) if path.is_file()]
    assert files
    return [path.name for path in files if any(one in path.read_bytes() for one in spellings)]


def differences(nomad, copy):
    """Evaluations that Nomad has collected may stay, once they are closed."""
    found = {}
    for path, names in _COMPARED.items():
        theirs, ours = (
            {tuple(item.get(name) or None for name in names.split()) for item in one.get(f"/v1/{path}?namespace=*")}
            for one in (nomad, copy)
        )
        if path == "evaluations":
            ours -= {row for row in ours - theirs if row[2] not in ("pending", "blocked")}
        if theirs != ours:
            found[path] = {"missing": theirs - ours, "extra": ours - theirs}
    theirs, ours = (one.get("/v1/operator/scheduler/configuration")["SchedulerConfig"] for one in (nomad, copy))
    return found | {
        name: (value, ours[name]) for name, value in theirs.items() if "Index" not in name and value != ours[name]
    }


def assert_catches_up(nomad, mirror):
    with suppress(AssertionError):
        eventually(lambda: not differences(nomad, mirror), "the mirror catching up", 20, 0.1)
        return
    found = differences(nomad, mirror)
    assert not found, found


def status_in(folder):
    with closing(sqlite3.connect(folder / "placewise.sqlite3")) as database:
        return json.loads(database.execute("SELECT document FROM cluster_mirror").fetchone()[0])

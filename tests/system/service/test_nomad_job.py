"""The manual's job file, on a real Nomad with ACLs. No client runs, so the test starts the task's command itself."""

import json
import re
import subprocess
from contextlib import closing

import pytest

from tests.cluster.mirror.source import POLICY, assert_catches_up, populate, status_in
from tests.support.builders import job
from tests.support.clusters import nomad
from tests.support.driver import Placewise, eventually
from tests.support.processes import free_port
from tests.support.programs import require
from tests.support.team import Team, ready
from tests.system.service.examples import EXAMPLES

HEALTH = "/v1/agent/health?type=server"


@pytest.fixture(scope="module")
def source():
    with nomad(acl=True) as server:
        server.put("/v1/namespace", {"Name": "placewise"})
        populate(server)
        yield server


def on_job_file(source, *arguments):
    variables = ["-var", f"nomad_address={source.url}", "-var", "url=http://placewise.test"]
    environment = {"NOMAD_ADDR": source.url, "NOMAD_TOKEN": source.headers["X-Nomad-Token"]}
    command = [require("nomad"), "job", *arguments, *variables, EXAMPLES / "placewise.nomad.hcl"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


@pytest.mark.parametrize("identity", [True, False])
def test_nomad_validates_it_without_a_warning(source, identity):
    choice = ["-var", f"workload_identity={json.dumps(identity)}"]
    assert on_job_file(source, "validate", *choice).strip() == "Job validation successful"
    [group] = json.loads(on_job_file(source, "run", "-output", *choice))["Job"]["TaskGroups"]
    assert group["Tasks"][0]["Identity"]["Env"] is identity


def test_its_task_mirrors_the_whole_cluster_with_its_workload_identity(source, tmp_path):
    attached = {"Name": "placewise", "Rules": POLICY, "JobACL": {"Namespace": "placewise", "JobID": "placewise"}}
    source.put("/v1/acl/policy/placewise", attached)
    on_job_file(source, "run", "-detach")
    [allocation] = eventually(lambda: source.get("/v1/job/placewise/allocations?namespace=placewise"), "a placement")
    [group] = source.get("/v1/job/placewise?namespace=placewise")["TaskGroups"]
    [task], port = group["Tasks"], free_port()
    assert group["Services"][0]["Checks"][0]["Path"] == HEALTH  # which `ready` asks

    def filled(text):
        values = {"NOMAD_PORT_http": str(port), "NOMAD_IP_http": "127.0.0.1", "NOMAD_ALLOC_DIR": str(tmp_path)}
        return re.sub(r"\$\{(\w+)}", lambda found: values[found[1]], text)

    environment = {name: filled(value) for name, value in task["Env"].items()}
    with Team(tmp_path, **environment, NOMAD_TOKEN=source.identity_of(allocation, "serve")) as team:
        process = team.spawn(*map(filled, task["Config"]["args"]))
        mirror = ready(team.enter_context(closing(Placewise(port, process))))
        mirror.headers["X-Nomad-Token"] = team.run("token", "create", "admin").stdout.strip()
        assert_catches_up(source, mirror)
        source.run(job("later"))
        assert_catches_up(source, mirror)
        status = status_in(tmp_path / "data" / "placewise")
        assert (status["Gaps"], status["Polling"]) == ([], "")

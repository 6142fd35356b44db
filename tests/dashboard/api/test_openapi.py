"""The OpenAPI document, and requests generated from it. SEED and EXAMPLES make a longer run."""

import json
import os
import re
import subprocess
import sys

import schemathesis

from dashboard.api.guide import ALLOCATION_ID, GUIDE
from dashboard.api.openapi import document
from dashboard.api.urls import ROUTES
from tests.conformance.probes import SEED
from tests.support.builders import group, job, node, node_id
from tests.support.lab import EagerLab
from tests.support.team import Team

EXAMPLES = os.environ.get("EXAMPLES", "4")

# Most generated requests name something that exists, so they get past the 404.
CONFIG = """
[dictionaries.ids]
values = {ids}

[parameters]
"path.id" = {{ dictionary = "ids", probability = 0.9 }}
"query.wait" = "1ms"
"""


def test_the_document_is_valid_and_has_every_route():
    schemathesis.openapi.from_dict(document()).validate()
    assert len(document()["paths"]) == len(ROUTES)
    assert "MemoryMB" in document()["components"]["schemas"]["Resources"]["properties"]


def test_every_operation_has_a_summary_and_every_body_an_example():
    operations = {
        f"{method.upper()} {path.removeprefix('/v1/')}": operation
        for path, methods in document()["paths"].items()
        for method, operation in methods.items()
    }
    assert operations.keys() == GUIDE.keys()
    for name, operation in operations.items():
        assert operation["summary"], name
        assert bool(example_in(operation)) == ("requestBody" in operation), name


def example_in(operation):
    return operation["requestBody"]["content"]["application/json"]["example"] if "requestBody" in operation else None


def canary_and_its_deployment(lab):
    lab.run(job("rolling", group(count=2, Update={"Canary": 1})))
    lab.report(lab.live("rolling"), "running", healthy=True)
    lab.run(job("rolling", group(count=2, cpu=200, Update={"Canary": 1})))
    canary = max(lab.live("rolling"), key=lambda allocation: allocation["JobVersion"])
    return canary["ID"], lab.get("/v1/job/rolling/deployment")["ID"]


def test_the_examples_are_accepted_in_their_order(db):
    lab, allocation, deployment = EagerLab(wait_for_reports=True), "", ""
    lab.submit(job("callable", kind="batch", ParameterizedJob={}))
    for name in [name for name, entry in GUIDE.items() if entry.example]:
        path = f"/v1/{name.removeprefix('PUT ')}"
        operation = document()["paths"][path]["put"]
        if "allocation" in path and not allocation:  # the example node and job must be there by now
            assert lab.where("example") == ["example"] * 2
            allocation, deployment = canary_and_its_deployment(lab)
        named = "callable" if "dispatch" in path else operation["parameters"][0].get("example", deployment)
        body = json.dumps(example_in(operation)).replace(ALLOCATION_ID, allocation)
        answer = lab.put(re.sub("{.*}", named, path), body.encode())
        assert not (answer or {}).get("Error"), name


def test_the_page_leads_back(db, client):
    assert '<a class="pw-brand" href="/">' in client.get("/api").text


def test_no_generated_request_gives_a_server_error_or_an_undocumented_answer(tmp_path):
    with Team(tmp_path) as team:
        server = team.server()
        server.add_nodes([node("n1"), node("n2")])
        server.run(job("web", group(count=3, memory=5000)))
        ids = [server.get(f"/v1/{kind}")[0]["ID"] for kind in ("jobs", "evaluations", "allocations", "deployments")]
        (tmp_path / "schemathesis.toml").write_text(CONFIG.format(ids=[*ids, node_id("n1")]))
        options = ["--checks=not_a_server_error,response_schema_conformance", "--phases=fuzzing", "--mode=all"]
        options += [f"--seed={SEED}", f"--max-examples={EXAMPLES}", "--suppress-health-check=all", "--no-shrink"]
        options += ["--exclude-path=/v1/event/stream"]  # its answer never ends
        options += ["--exclude-path=/v1/alert-rule/{name}"]  # the worker would send to whatever URL was generated
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/v1/openapi.json", *options]
        run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert run.returncode == 0, run.stdout[-8000:] + run.stderr[-2000:]
        assert "Traceback" not in team.log

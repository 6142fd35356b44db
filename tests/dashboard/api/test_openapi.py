"""The OpenAPI document, and requests generated from it. SEED and EXAMPLES make a longer run."""

import os
import subprocess
import sys

import schemathesis

from dashboard.api.openapi import document
from dashboard.api.urls import ROUTES
from tests.conformance.probes import SEED
from tests.support.builders import group, job, node, node_id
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


def test_no_generated_request_gives_a_server_error_or_an_undocumented_answer(tmp_path):
    with Team(tmp_path) as team:
        server = team.server()
        server.add_nodes([node("n1"), node("n2")])
        server.run(job("web", group(count=3, memory=5000)))
        ids = [server.get(f"/v1/{kind}")[0]["ID"] for kind in ("jobs", "evaluations", "allocations", "deployments")]
        (tmp_path / "schemathesis.toml").write_text(CONFIG.format(ids=[*ids, node_id("n1")]))
        options = ["--checks=not_a_server_error,response_schema_conformance", "--phases=fuzzing", "--mode=all"]
        options += [f"--seed={SEED}", f"--max-examples={EXAMPLES}", "--suppress-health-check=all", "--no-shrink"]
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/v1/openapi.json", *options]
        run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert run.returncode == 0, run.stdout[-8000:] + run.stderr[-2000:]
        assert "Traceback" not in team.log

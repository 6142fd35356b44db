"""A namespace's node pools, which only Nomad Enterprise has; and its rules in previews and remedies."""

import pytest

from cluster import models
from cluster.mirror.allowed import allowed
from cluster.operations import writing
from cluster.spec.scopes import Namespace
from cluster.spec.writes.namespaces import PoolRules
from tests.support.builders import group, job, node
from tests.support.expect import refused


@pytest.mark.parametrize(
    ("rules", "pools"),
    [
        (PoolRules(), ["default", "all", "gpu", "team-a"]),
        (PoolRules(allowed=[]), ["default"]),
        (PoolRules("gpu", allowed=["team-*"]), ["gpu", "team-a"]),
        (PoolRules(denied=["*a*"]), ["default", "gpu"]),
    ],
)
def test_which_pools_are_allowed(rules, pools):
    assert [pool for pool in ("default", "all", "gpu", "team-a") if rules.allows(pool)] == pools


def test_a_job_that_names_no_pool_gets_its_namespaces_in_previews_and_for_real(lab):
    lab.add_nodes([node("n1", pool="gpu")])
    lab.put("/v1/namespace", {"Name": "default", "NodePoolConfiguration": {"Default": "gpu", "Allowed": []}})
    assert lab.plan(job("web"))["FailedTGAllocs"] is None
    assert lab.put("/v1/what-if", {"Jobs": [job("web")]})["Jobs"][0]["Placed"] == 1
    lab.run(job("web"))
    assert lab.where("web") == ["n1"]
    for route in ("jobs", "job/web/plan", "explain", "what-if"):
        text = 'used node pool "default" is not allowed in namespace "default"'
        refused(lab, "PUT", f"/v1/{route}", {"Job": job("web", NodePool="default")}, (400,), text)


def test_no_remedy_moves_a_job_to_a_pool_that_its_namespace_denies(lab):
    def pools_offered():
        changes = [remedy["Change"] for remedy in lab.explain("web")["Groups"]["app"]["Remedies"]]
        assert changes
        return {change["Job"]["NodePool"] for change in changes if "Job" in change}

    lab.add_nodes([node("n1", memory=500), node("n2", pool="gpu")])
    lab.run(job("web", group(memory=600)))
    assert "gpu" in pools_offered()
    lab.put("/v1/namespace", {"Name": "default", "NodePoolConfiguration": {"Denied": ["gpu"]}})
    assert pools_offered() == {"default"}
    lab.put("/v1/namespace", {"Name": "default", "Capabilities": {"DisabledTaskDrivers": ["docker"]}})
    assert pools_offered() == set()
    assert '"docker" is not allowed' in str(lab.explain("web"))


def test_rules_that_make_no_sense_are_refused_but_restrict_nothing_once_stored(lab):
    senseless = {"EnabledTaskDrivers": "exec"}
    body = {"Name": "team", "Capabilities": senseless}
    refused(lab, "PUT", "/v1/namespace", body, (400,), "Capabilities.EnabledTaskDrivers must be")
    with writing() as write:
        write.save(models.Namespace, [Namespace("team", capabilities=senseless)])
    assert lab.submit(job("web", Namespace="team"))


def test_a_mirror_keeps_the_rules():
    team = Namespace("team", capabilities={"DisabledTaskDrivers": ["exec"]}, node_pool_configuration={"Allowed": []})
    assert allowed(team) == team

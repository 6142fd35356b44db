"""The drivers and network modes that a namespace allows."""

import pytest

from tests.support.builders import group, job, node
from tests.support.expect import refused

REJECTED = (400, 500)
BRIDGED = {"Networks": [{"Mode": "bridge"}]}


def restrict(cluster, name="team", **capabilities):
    cluster.put(f"/v1/namespace/{name}", {"Name": name, "Capabilities": capabilities})


@pytest.mark.parametrize(
    ("capabilities", "groups", "used"),
    [
        ({"DisabledTaskDrivers": ["exec"]}, [group(driver="exec")], 'task driver "exec" is'),
        ({"EnabledTaskDrivers": ["docker"], "DisabledTaskDrivers": ["docker"]}, [group()], 'task driver "docker" is'),
        (
            {"EnabledTaskDrivers": ["docker"], "DisabledNetworkModes": ["host"]},
            [group("a", driver="exec"), group("b", port=80), group("c", driver="java")],
            'task drivers ["exec" "java"] are',
        ),
        ({"DisabledNetworkModes": ["host"]}, [group(port=80)], 'group network mode "host" is'),
        ({"EnabledNetworkModes": ["host"]}, [group("a"), group("b", **BRIDGED)], 'group network mode "bridge" is'),
    ],
)
def test_register_plan_and_validate_refuse_alike_in_that_namespace_only(cluster, capabilities, groups, used):
    restrict(cluster, **capabilities)
    body, text = {"Job": job("web", *groups, Namespace="team")}, f'used {used} not allowed in namespace "team"'
    refused(cluster, "PUT", "/v1/jobs", body, REJECTED, text)
    refused(cluster, "PUT", "/v1/job/web/plan", body, REJECTED, text)
    assert cluster.put("/v1/validate/job", body)["ValidationErrors"] == [text]
    assert cluster.submit(job("web", *groups))


def test_a_job_from_before_the_rule_can_be_scaled_and_stopped_but_not_submitted(cluster):
    cluster.add_nodes([node("n1")])
    for count in (1, 2):
        cluster.run(job("web", group(count=count), kind="batch"))
    restrict(cluster, "default", DisabledTaskDrivers=["docker"])
    cluster.put("/v1/job/web/scale", {"Count": 3, "Target": {"Group": "app"}})
    cluster.eventually(lambda: len(cluster.live("web")) == 3, "the third allocation")
    refused(cluster, "PUT", "/v1/jobs", {"Job": job("web", kind="batch")}, REJECTED, "is not allowed")
    refused(cluster, "PUT", "/v1/job/web/revert", {"JobID": "web", "JobVersion": 0}, REJECTED, "is not allowed")
    cluster.stop("web")
    assert cluster.live("web") == []

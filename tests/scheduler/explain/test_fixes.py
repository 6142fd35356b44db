"""What each check proposes for a node that fails it, and that the node then passes."""

import pytest

from scheduler.explain.checks import LOWERABLE, REGISTRY
from scheduler.explain.outcome import accounts_of
from tests.support.documents import plan, survey
from tests.support.failures import FAILURES

# A named failure, the check and the node's position; the owner's fix and the operator's.
CASES = [
    ("states", "down", 0, None, "bring it back up"),
    ("states", "draining", 1, None, "cancel the drain of it"),
    ("states", "ineligible", 2, None, "make it eligible"),
    ("datacenter", "datacenter", 0, "correct datacenter eats to east", None),
    ("pool", "pool", 0, "correct node pool bacth to batch", None),
    ("misspelt value", "constraint", 0, "correct linxu to linux in the constraint on ${attr.kernel.name}", None),
    ("misspelt attribute", "constraint", 0, "correct ${attr.kernal.name} to ${attr.kernel.name}", None),
    (
        "pre-release",
        "constraint",
        0,
        "correct version to semver in the constraint on ${meta.app}",
        "set meta app = 1.0 on it",
    ),
    (
        "implied constraint",
        "constraint",
        0,
        None,
        'install what the Consul service "web" needs on it (consul.version 1.8.0)',
    ),
    ("driver", "driver", 0, None, "install the docker driver on it"),
    ("driver", "driver", 1, None, "repair the docker driver on it"),
    ("device", "device", 1, None, None),
    ("network", "network", 0, None, "set up network mode cni/mesh on it"),
    ("host network", "host_network", 0, "put port http on host network default, not defualt", None),
    ("volume", "volume", 0, None, "add host volume certs on it"),
    ("volume", "volume", 1, "ask for host volume certs read-only", "make host volume certs writable on it"),
    ("distinct hosts", "distinct_hosts", 0, "drop the constraint distinct_hosts", None),
    ("distinct property", "distinct_property", 0, "let distinct_property allow 2 for each ${meta.rack}", None),
    ("distinct property", "distinct_property", 1, "drop the constraint ${meta.rack} distinct_property", None),
    ("port", "port", 0, "change port http to 8080", None),
    ("allocations", "allocations", 0, None, "raise the limit of allocations on it by 1"),
]


@pytest.mark.parametrize(("case", "name", "at", "owners", "operators"), CASES)
def test_a_fix_makes_the_node_fit(case, name, at, owners, operators):
    cluster, job = FAILURES[case]
    planned = plan(cluster, job)
    failure, [account] = planned.failures["app"], accounts_of(planned)
    [check] = [check for check in account.failed if isinstance(check, REGISTRY[name])]
    job_fix, node_fix, full = check.job_fix(failure.survey, at), check.node_fix(at, 1), failure.survey.snapshot
    assert (job_fix and job_fix.text, node_fix and node_fix.text("it")) == (owners, operators)
    if job_fix:
        assert survey(full, job_fix.apply(job)).fits[at]
    if node_fix:
        assert survey(full.with_nodes([node_fix.apply(full.fleet.nodes[at])]), job).fits[at]


@pytest.mark.parametrize(
    ("name", "asked", "free"), [("cpu", 1000, 500), ("memory", 500, 100), ("cores", 2, 1), ("disk", 2000, 1000)]
)
def test_a_resource_capped_at_what_is_free_fits(name, asked, free):
    (cluster, job), resource = FAILURES[name], LOWERABLE[name]
    assert resource.total(job.task_groups[0]) == asked
    assert not plan(cluster, resource.capped(job, "app", free)).missing
    assert plan(cluster, resource.capped(job, "app", free + 1)).missing

"""cluster.spec, called directly, against what a real Nomad does with the same jobs."""

from itertools import product

import msgspec
import pytest

from cluster.spec.admission import admit
from cluster.spec.diff import annotate, diff_jobs
from cluster.spec.job import Constraint, Job
from cluster.spec.job_updates import needs_replacing, spec_of
from cluster.spec.node import DeviceModel
from cluster.spec.operators import holds
from cluster.spec.reading import read
from cluster.spec.units import device_holds
from tests.support.builders import constraint, group, job, node
from tests.support.clusters import ApiError
from tests.support.job_samples import ACCEPTED, DESTRUCTIVE, IN_PLACE, REFUSED, RUNNING, changed

NUMBERS = ["9", "+10", "1e3", "0x10", "0x1p4", "1_0", ".5", "inf", "nan", "1e999", " 1", "", "8GB", "٣"]
VERSIONS = [
    *("1", "1.2", "v1.2.3", "V1.2.3", "1.2.3.0", "1.2.3.4", "01.02.03", "1.2.3+a", "1.2.3-", "1.2.3beta"),
    *("1.2.3-beta", "1.2.3-beta.2", "1.2.3-beta.10", "1.2.3-beta.a", "6.8.5-301.fc40.x86_64", " 1.2.3", ""),
]
BOUNDS = ["1.2", "1.2.3", "1.2.3.1", "1.2.3-beta", "1.2.3-beta.2"]
SETS = ["a, b", "b", "a,", ""]


def blanks_removed(value):
    """Nomad spells out every field of the blocks that Placewise keeps as they were sent."""
    if isinstance(value, dict):
        return {key: kept for key, item in value.items() if (kept := blanks_removed(item))}
    return [blanks_removed(item) for item in value] if isinstance(value, list | tuple) else value


def fits(reference, groups, datacenter):
    plan = reference.plan(job("probe", *groups, kind="batch", Datacenters=[datacenter]))
    return [each["Name"] not in (plan["FailedTGAllocs"] or {}) for each in groups]


@pytest.mark.parametrize("name", ACCEPTED)
def test_a_job_is_stored_as_nomad_stores_it(reference, name):
    raw = {**ACCEPTED[name], "ID": name.replace(" ", "-")}
    reference.submit(raw)
    theirs = reference.get(f"/v1/job/{raw['ID']}")
    stored = spec_of(read(theirs, Job))
    ours = msgspec.to_builtins(admit(raw).job)
    assert blanks_removed(ours) == blanks_removed(msgspec.to_builtins(stored))
    assert blanks_removed(msgspec.to_builtins(read(theirs, Job))) == blanks_removed(theirs), "a field was lost"
    assert admit(theirs).job == stored


@pytest.mark.parametrize("phrase", REFUSED)
def test_nomad_refuses_the_same_jobs_in_the_same_words(reference, phrase):
    with pytest.raises(ApiError) as caught:
        reference.submit(REFUSED[phrase])
    assert phrase in caught.value.text


def test_operators_agree_on_odd_values(reference):
    targets = {value: f"${{meta.k{i}}}" for i, value in enumerate(dict.fromkeys(NUMBERS + VERSIONS + SETS))}
    reference.add_nodes([node("odd", dc="odd", disk=10**7, meta={t[7:-1]: value for value, t in targets.items()})])
    targets[None] = "${meta.absent}"
    pairs = [
        *product(NUMBERS, ("<", ">="), ("9", "1e3", "")),
        *product([*SETS, None], ("=", "!=", "set_contains", "set_contains_any"), [*SETS, None]),
    ]
    ranges = [
        *product(VERSIONS, ["version"], [relation + bound for relation in ("", ">= ", "~>") for bound in BOUNDS]),
        *product(VERSIONS, ["semver"], [f"< {bound}" for bound in BOUNDS]),
    ]
    written = [constraint(targets[left], operand, targets[right]) for left, operand, right in pairs]
    written += [constraint(targets[left], operand, right) for left, operand, right in ranges]
    groups = [group(f"g{i}", cpu=1, memory=10, Constraints=[each]) for i, each in enumerate(written)]
    verdicts = zip(pairs + ranges, fits(reference, groups, "odd"), strict=True)
    assert [case for case, verdict in verdicts if holds(case[1], case[0], case[2]) != verdict] == []


def test_device_constraints_agree_across_types_and_units(reference):
    attributes = {
        "memory": {"Int": 16384, "Unit": "MiB"},
        "clock": {"Float": 1.5, "Unit": "GHz"},
        "power": {"Int": 1500, "Unit": "mW"},
        "lanes": {"Int": 16},
        "label": {"String": "16"},
        "ecc": {"Bool": True},
    }
    host = node("gpus", dc="gpus", disk=10**7, gpus=300)
    (device,) = host["NodeResources"]["Devices"]
    device["Attributes"] = attributes
    reference.add_nodes([host])
    lefts = [f"${{device.attr.{name}}}" for name in (*attributes, "absent")]
    rights = ["16 GiB", "17.5GB", "1500 MHz", "1.5 W", "16", "16.0", "true", "a"]
    cases = list(product(lefts, ("=", "!=", "<", ">="), rights))
    asks = [{"Devices": [{"Name": "gpu", "Constraints": [constraint(*case)]}]} for case in cases]
    groups = [group(f"g{i}", cpu=1, memory=10, resources=ask) for i, ask in enumerate(asks)]
    model = read(device, DeviceModel)
    ours = {case: device_holds(Constraint(case[0], case[2], case[1]), model) for case in cases}
    assert ours == dict(zip(cases, fits(reference, groups, "gpus"), strict=True))


@pytest.fixture(scope="module")
def running(reference):
    spec = {**RUNNING, "ID": "running", "NodePool": "own"}
    reference.add_nodes([node("host", pool="own")])
    reference.run(spec)
    return spec


@pytest.mark.parametrize("changes", DESTRUCTIVE + IN_PLACE, ids=str)
def test_an_update_is_planned_as_nomad_plans_it(reference, running, changes):
    edited = changed(running, changes)
    plan = reference.put("/v1/job/running/plan", {"Job": edited, "Diff": True})
    updates = plan["Annotations"]["DesiredTGUpdates"]
    old, new = admit(running).job, admit(edited).job
    assert needs_replacing(old, new, "app") == bool(updates["app"]["DestructiveUpdate"])
    ours = annotate(diff_jobs(old, new), updates)
    (our_group,), (their_group,) = ours.task_groups, plan["Diff"]["TaskGroups"]
    assert (ours.type, our_group.type) == (plan["Diff"]["Type"], their_group["Type"])
    assert our_group.updates == their_group["Updates"]

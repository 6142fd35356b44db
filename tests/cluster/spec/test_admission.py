import copy
import random
from contextlib import suppress

import msgspec
import pytest

from cluster.spec import limits
from cluster.spec.admission import admit, implied_by, not_modelled, unwrap
from cluster.spec.base import HOUR, SECOND
from cluster.spec.diff import diff_jobs
from cluster.spec.errors import Invalid
from cluster.spec.job import Port, ReschedulePolicy, UpdateStrategy
from tests.support.builders import constraint, group, job
from tests.support.job_samples import ACCEPTED, ANYWHERE, GROUP, REFUSED, TASK, web


def admitted_group(raw):
    return admit(raw).job.task_groups[0]


def ports(count):
    return [{"Label": f"p{number}"} for number in range(count)]


def volumes(count):
    return {f"v{number}": {"Type": "host", "Source": "data"} for number in range(count)}


def lower_cased(value):
    if isinstance(value, dict):
        return {key.lower(): lower_cased(item) for key, item in value.items()}
    return [lower_cased(item) for item in value] if isinstance(value, list) else value


def test_a_minimal_job_gets_nomads_defaults():
    stored, warnings = admit(ACCEPTED["minimal"])
    (app,) = stored.task_groups
    assert (stored.name, stored.type, stored.datacenters, warnings) == ("web", "service", ["*"], [])
    assert app.update == UpdateStrategy()
    assert app.reschedule_policy == ReschedulePolicy(0, 0, 30 * SECOND, "exponential", HOUR, True)


@pytest.mark.parametrize(
    ("kind", "has"),
    [("batch", (False, False, True)), ("system", (True, False, False)), ("sysbatch", (False, False, False))],
)
def test_policies_depend_on_the_type(kind, has):
    app = admitted_group(ACCEPTED[kind])
    assert (bool(app.update), bool(app.migrate), bool(app.reschedule_policy)) == has


def test_a_groups_zero_overrides_the_jobs_setting():
    assert admitted_group(ACCEPTED["merged update"]).update == UpdateStrategy(max_parallel=3, canary=0)


def test_a_count_left_out_is_the_scaling_minimum():
    assert admitted_group(web({f"{GROUP}.Count": None, f"{GROUP}.Scaling": {"Min": 3, "Max": 5}})).count == 3


def test_server_fields_are_ignored():
    assert admit(ACCEPTED["server fields"]).job == admit(web()).job


def test_the_requests_namespace_wins():
    raw = web({"Namespace": "team"})
    assert [admit(raw, namespace=asked).job.namespace for asked in ("", "default")] == ["team", "default"]


@pytest.mark.parametrize("name", ["merged policies", "cores and devices", "sidecar", "files"])
def test_letter_case_changes_nothing(name):
    assert admit(lower_cased(ACCEPTED[name])) == admit(ACCEPTED[name])


def test_a_sidecar_takes_resources_and_a_port():
    app = admitted_group(ACCEPTED["sidecar"])
    envoy = app.tasks[1]
    assert (envoy.name, envoy.resources.cpu, envoy.resources.memory_mb) == ("connect-proxy-web", 250, 128)
    assert app.networks[0].dynamic_ports == [Port("connect-proxy-web", to=-1)]


@pytest.mark.parametrize(("kind", "labels"), [("Ingress", []), ("Terminating", ["connect-terminating-edge"])])
def test_a_gateway_needs_no_other_task(kind, labels):
    service = {"Name": "edge", "Connect": {"Gateway": {kind: {}}}}
    app = admitted_group(job("web", group(Tasks=None, Networks=[{"Mode": "bridge"}], Services=[service])))
    assert [task.kind for task in app.tasks] == [f"connect-{kind.lower()}:edge"]
    assert [port.label for port in app.networks[0].dynamic_ports] == labels


def test_each_implied_constraint_names_its_cause():
    stored = admit(web({f"{TASK}.Services": [{"Name": "api"}], f"{TASK}.Vault": {}, "Constraints": [ANYWHERE]})).job
    assert {str(each): cause for each, cause in implied_by(stored, stored.task_groups[0]).items()} == {
        "${attr.vault.version} semver >= 0.6.1": 'the Vault block of the task "main"',
        "${attr.consul.version} semver >= 1.8.0": 'the Consul service "api"',
    }


def test_no_implied_constraint_is_left_unexplained():
    stored = admit(ACCEPTED["every implied constraint"]).job
    (app,) = stored.task_groups
    assert set(implied_by(stored, app)) == {*app.constraints, *app.tasks[1].constraints}


def test_a_users_own_constraint_is_not_called_implied():
    stored = admit(ACCEPTED["own consul constraint"]).job
    assert implied_by(stored, stored.task_groups[0]) == {}


def test_features_that_are_not_modelled_are_accepted_with_a_warning():
    volume = {"Type": "csi", "Source": "a", "AccessMode": "single-node-writer", "AttachmentMode": "file-system"}
    changes = {
        "Multiregion": {"Regions": [{"Name": "west"}]},
        f"{GROUP}.Volumes": {"data": volume},
        f"{TASK}.Resources": {"Cores": 1, "NUMA": {"Affinity": "require"}},
        f"{GROUP}.Disconnect": {"LostAfter": HOUR},
    }
    stored, warnings = admit(web(changes))
    assert warnings == not_modelled(stored)
    assert [warning.split()[0] for warning in warnings] == ["Multiregion", "NUMA"]


def test_a_volume_of_an_unknown_type_is_dropped_with_a_warning():
    stored, (warning,) = admit(web({f"{GROUP}.Volumes": {"data": {"Source": "data"}}}))
    assert stored.task_groups[0].volumes == {}
    assert 'Volume "data" of group "app" is ignored' in warning


@pytest.mark.parametrize("phrase", REFUSED)
def test_an_invalid_job_is_refused_in_nomads_words(phrase):
    with pytest.raises(Invalid) as caught:
        admit(REFUSED[phrase])
    assert phrase in str(caught.value)


def test_all_problems_are_reported_at_once_with_their_places():
    mistyped = [constraint("${meta.a}", "set_contains_not", "b")]
    with pytest.raises(Invalid) as caught:
        admit(web({"Constraints": mistyped, f"{TASK}.Resources.CPU": 0}))
    operator, cpu = caught.value.problems
    assert "set_contains_any, is_set" in operator
    assert cpu == "Task group app validation failed: Task main validation failed: minimum CPU value is 1; got 0"


@pytest.mark.parametrize(
    ("limit", "sized"),
    [
        (limits.MAX_GROUPS, lambda size: job("web", *(group(f"g{i}") for i in range(size)))),
        (limits.MAX_TASKS, lambda n: web({f"{GROUP}.Tasks": [{"Name": f"t{i}", "Driver": "exec"} for i in range(n)]})),
        (limits.MAX_CONSTRAINTS, lambda size: web({"Constraints": [ANYWHERE] * size})),
        (limits.MAX_DEVICES, lambda size: web({f"{TASK}.Resources.Devices": [{"Name": "gpu"}] * size})),
        (limits.MAX_PORTS, lambda size: web({f"{GROUP}.Networks": [{"DynamicPorts": ports(size)}]})),
        (limits.MAX_VOLUMES, lambda size: web({f"{GROUP}.Volumes": volumes(size)})),
        (limits.MAX_SERVICES, lambda size: web({f"{GROUP}.Services": [{"Name": f"s{i}"} for i in range(size)]})),
        (limits.MAX_PATTERNS, lambda n: web({"Constraints": [constraint("a", "regexp", str(i)) for i in range(n)]})),
        (limits.MAX_CRON_SPECS, lambda size: web({"Type": "batch", "Periodic": {"Specs": ["@daily"] * size}})),
        (limits.MAX_NAME_LENGTH, lambda size: job("a" * size)),
        (limits.MAX_AMOUNT, lambda size: web({f"{TASK}.Resources.CPU": size})),
    ],
)
def test_a_job_may_reach_a_limit_but_not_pass_it(limit, sized):
    admit(sized(limit))
    with pytest.raises(Invalid, match=f"limit.* {limit}"):
        admit(sized(limit + 1))


def test_a_jobs_own_constraints_count_once_for_each_group():
    groups = [group(f"g{number}") for number in range(100)]
    most = [ANYWHERE] * (limits.MAX_INHERITED // len(groups))
    admit(job("web", *groups, Constraints=most))
    with pytest.raises(Invalid, match=f"once for each group; the limit is {limits.MAX_INHERITED}"):
        admit(job("web", *groups, Constraints=[*most, ANYWHERE]))


def test_a_refusal_lists_only_so_many_problems():
    with pytest.raises(Invalid) as caught:
        admit(web({f"{TASK}.Templates": [{}] * 1000}))
    assert len(caught.value.problems) == limits.MAX_PROBLEMS


def test_a_job_is_found_with_or_without_its_wrapper():
    assert unwrap({"job": web()}) == unwrap({"Job": web(), "Diff": True}) == unwrap(web()) == web()


@pytest.mark.parametrize("document", [None, [], {}, {"Job": None}, {"Job": "web"}])
def test_a_document_without_a_job_is_refused(document):
    with pytest.raises(Invalid, match="Job must be specified"):
        unwrap(document)


ODD_VALUES = [
    *(None, True, 0, 1, -1, 2**63 - 1, -(2**63), 2**64, 1.5, float("nan")),
    *("", " ", "a", "\0", "\ud800", "²", "${", "${NOMAD_DC}", "(", "default", "bridge", "batch", "system", "signal"),
    *([], [None], [{}], [[]], ["a"], {}, {"a": None}, {"a": {}}, {"Affinity": []}, {"Mesh": 1}),
]


def places(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(item, dict | list):
            yield from places(item)


@pytest.mark.parametrize("name", ACCEPTED)
def test_a_damaged_job_is_refused_cleanly_or_stored_in_a_form_that_is_admitted_unchanged(name):
    chance = random.Random(name)
    original = admit(ACCEPTED[name]).job
    whole = msgspec.json.encode(original)
    for damage in [0] + [1, 1, 2] * 60:
        raw = msgspec.json.decode(whole)
        for container, key in chance.sample(list(places(raw)), damage):
            container[key] = copy.deepcopy(chance.choice(ODD_VALUES))
        stored = None if damage else original
        with suppress(Invalid):
            stored = stored or admit(raw).job
        if stored:
            again = admit(msgspec.json.decode(msgspec.json.encode(stored))).job
            assert again == stored
            assert diff_jobs(stored, again).type == "None"

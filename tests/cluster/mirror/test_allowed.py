"""The allow-list drops every secret, and nothing that scheduling reads."""

from typing import Any, get_args

import msgspec
import pytest

from cluster.mirror.allowed import allowed
from cluster.spec.admission import admit, implied_by, not_modelled
from cluster.spec.allocation import Allocation
from cluster.spec.deployment import Deployment
from cluster.spec.diff import NOT_STORED, diff_jobs
from cluster.spec.evaluation import Evaluation
from cluster.spec.job import Job
from cluster.spec.job_updates import needs_replacing, same_spec
from cluster.spec.node import Node
from cluster.spec.quota import Quota
from cluster.spec.scopes import Namespace, NodePool
from scheduler.engine.ask import Ask
from tests.cluster.mirror.source import MARKER, PLANTED
from tests.support.job_samples import ACCEPTED, DESTRUCTIVE, GROUP, IN_PLACE, RUNNING, TASK, changed, web


def planted(kind):
    """A value of this type with every part present, and the marker in each part that has no type of its own."""
    if kind is Any or kind == dict[str, Any]:
        return {"Anything": MARKER}
    if isinstance(kind, type):
        if not issubclass(kind, msgspec.Struct):
            return kind()
        return kind(**{field.name: planted(field.type) for field in msgspec.structs.fields(kind)})
    parts, container = get_args(kind), getattr(kind, "__origin__", None)
    if container is dict:
        return {"key": planted(parts[1])}
    return container([planted(parts[0])]) if container in (list, tuple) else planted(parts[0])


@pytest.mark.parametrize("kind", [Job, Node, Allocation, Evaluation, Deployment, Namespace, NodePool, Quota])
def test_no_untyped_block_gets_through(kind):
    assert MARKER not in str(allowed(planted(kind)))


def test_no_planted_secret_gets_through():
    whole = admit(web(PLANTED)).job
    assert MARKER in str(whole)
    assert MARKER not in str(allowed(whole))


@pytest.mark.parametrize("name", ACCEPTED)
def test_a_stripped_job_asks_the_same_of_a_node_and_is_still_valid(name):
    whole = admit(ACCEPTED[name]).job
    stripped = allowed(whole)
    assert allowed(stripped) == stripped
    assert same_spec(admit(msgspec.to_builtins(stripped)).job, stripped)
    assert not_modelled(stripped) == not_modelled(whole)
    for before, after in zip(whole.task_groups, stripped.task_groups, strict=True):
        assert Ask.of(stripped, after) == Ask.of(whole, before)
        assert implied_by(stripped, after) == implied_by(whole, before)


@pytest.mark.parametrize("edit", [*DESTRUCTIVE, *IN_PLACE])
def test_stripped_versions_tell_a_replacement_from_an_update_in_place(edit):
    old, new = (allowed(admit(raw).job) for raw in (RUNNING, changed(RUNNING, edit)))
    assert needs_replacing(old, new, "app") == (edit in DESTRUCTIVE)


@pytest.mark.parametrize("name", ACCEPTED)
def test_a_file_is_unchanged_against_its_own_stripped_job(name):
    whole = admit(ACCEPTED[name]).job
    assert diff_jobs(allowed(whole), whole).type == "None"
    assert not any(needs_replacing(allowed(whole), whole, group.name) for group in whole.task_groups)


@pytest.mark.parametrize("edit", [*DESTRUCTIVE, *IN_PLACE])
def test_no_change_goes_unsaid_and_no_digest_is_shown(edit):
    old, new = (admit(raw).job for raw in (RUNNING, changed(RUNNING, edit)))
    diff = diff_jobs(allowed(old), new)
    assert diff.type == diff_jobs(old, new).type
    assert "placewise_withheld" not in str(diff)


@pytest.mark.parametrize(
    ("edit", "unseen"),
    [
        ({f"{TASK}.Env": {"PASSWORD": "other"}}, True),
        ({f"{TASK}.Env": {"PASSWORD": MARKER, "EMPTY": ""}}, True),
        ({f"{TASK}.Actions": []}, True),
        ({f"{GROUP}.Count": 7}, False),
        ({f"{TASK}.Resources.MemoryMB": 999}, False),
        ({f"{TASK}.LogConfig": {"Disabled": True}}, False),
    ],
)
def test_it_says_that_something_not_stored_changed_only_when_it_did(edit, unseen):
    old, new = (allowed(admit(raw).job) for raw in (web(PLANTED), changed(web(PLANTED), edit)))
    assert (NOT_STORED.name in str(diff_jobs(old, new))) == unseen


def test_the_digest_cannot_be_made_without_the_secret_key(settings):
    whole = admit(web(PLANTED)).job
    ours = allowed(whole)
    settings.SECRET_KEY = "a guess"
    assert allowed(whole).task_groups[0].meta != ours.task_groups[0].meta

"""The allow-list drops every secret, and nothing that scheduling reads."""

from typing import Any, get_args

import msgspec
import pytest

from cluster.mirror.allowed import allowed
from cluster.spec.admission import admit, implied_by, not_modelled
from cluster.spec.allocation import Allocation
from cluster.spec.deployment import Deployment
from cluster.spec.evaluation import Evaluation
from cluster.spec.job import Job
from cluster.spec.job_updates import needs_replacing, same_spec
from cluster.spec.node import Node
from cluster.spec.quota import Quota
from cluster.spec.scopes import Namespace, NodePool
from scheduler.engine.ask import Ask
from tests.cluster.mirror.source import MARKER, PLANTED
from tests.support.job_samples import ACCEPTED, DESTRUCTIVE, IN_PLACE, RUNNING, changed, web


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


def test_the_digest_cannot_be_made_without_the_secret_key(settings):
    whole = admit(web(PLANTED)).job
    ours = allowed(whole)
    settings.SECRET_KEY = "a guess"
    assert allowed(whole).task_groups[0].meta != ours.task_groups[0].meta

import pytest
from msgspec.structs import replace

from cluster.spec.admission import admit
from cluster.spec.job_updates import needs_replacing, same_spec
from tests.support.job_samples import DESTRUCTIVE, GROUP, IN_PLACE, RUNNING, TASK, changed


def version(changes):
    return admit(changed(RUNNING, changes)).job


@pytest.mark.parametrize("changes", DESTRUCTIVE + IN_PLACE, ids=str)
def test_every_change_makes_a_version_and_only_some_replace_allocations(changes):
    assert not same_spec(version({}), version(changes))
    assert needs_replacing(version({}), version(changes), "app") == (changes in DESTRUCTIVE)


def test_bookkeeping_makes_no_version_but_a_stop_does():
    job = version({})
    assert same_spec(job, replace(job, version=3, status="running", stable=True, submit_time=1, modify_index=9))
    assert not same_spec(job, replace(job, stop=True))


def test_the_order_of_keys_is_no_change():
    assert same_spec(version({"Meta": {"a": "1", "b": "2"}}), version({"Meta": {"b": "2", "a": "1"}}))


def test_true_is_not_one_in_a_drivers_config():
    assert needs_replacing(version({f"{TASK}.Config.a": 1}), version({f"{TASK}.Config.a": True}), "app")


def test_blanks_in_an_untyped_block_are_no_change():
    dns, path = {"Servers": ["127.0.0.1"]}, f"{GROUP}.Networks.0.DNS"
    terse, spelled_out = version({path: dns}), version({path: {**dns, "Searches": None}})
    assert same_spec(terse, spelled_out)
    assert not needs_replacing(terse, spelled_out, "app")

"""Assertions that say what was being checked."""

from typing import Any

from tests.support.builders import Json
from tests.support.driver import ApiError, Cluster

# Nomad answers 500 to most requests that parse but break a rule. From Placewise, a 500 is a ServerError and no refusal.
REJECTED = (400, 500)

NOT_NEEDED = "alloc not needed due to job update"
UPDATED = "alloc is being updated due to job update"
MIGRATED = "alloc is being migrated"
LOST = "alloc is lost since its node is down"
TAINTED = "alloc not needed as node is tainted"


def same(got: Any, wanted: Any, what: str) -> None:
    assert got == wanted, f"{what}: got {got!r}, wanted {wanted!r}"


def has(found: Json, what: str, **wanted: Any) -> None:
    same({key: found.get(key) for key in wanted}, wanted, what)


def only(found: list[Json], what: str) -> Json:
    assert len(found) == 1, f"{what}: wanted exactly one, got {len(found)}"
    return found[0]


def failure(result: Json, name: str = "app") -> Json:
    """Why a group was not placed, from an evaluation or a plan."""
    failed = result.get("FailedTGAllocs") or {}
    assert name in failed, f"group {name!r} should have failed to place; failed groups: {sorted(failed)}"
    return failed[name]


def refused(cluster: Cluster, method: str, path: str, body: Any, statuses: tuple[int, ...], text: str = "") -> None:
    try:
        cluster.raw(method, path, body)
    except ApiError as error:
        assert error.status in statuses, f"wanted a status in {statuses}: {error}"
        assert text in error.text, f"wanted {text!r} in the answer: {error}"
    else:
        raise AssertionError(f"{method} {path} should have been refused ({text or statuses})")

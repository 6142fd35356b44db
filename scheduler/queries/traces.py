"""Goes back to the moment when a job began to wait, and finds the events that had taken what it needed."""

from collections.abc import Iterator

from cluster import history
from cluster.spec.base import MINUTE
from cluster.spec.errors import Refusal
from cluster.spec.history import NODE_TAKEN, Event
from scheduler.core.plans import plan_now
from scheduler.core.world import World
from scheduler.explain import takings
from scheduler.explain.account import Account
from scheduler.explain.assessment import assess
from scheduler.explain.waiting import Wait
from scheduler.store import timeline
from scheduler.store.episodes import newest_holding, nodes_left
from scheduler.store.source import read_world

_MOST_OF_A_KIND = 5
_JUST_BEFORE = 10 * MINUTE


def led_up_to(first: Wait) -> list[Event]:
    """Newest first. Nothing, if history no longer reaches back that far."""
    try:
        with history.at(history.moment_at(first.noted_at)):
            world = read_world()
            accounts = assess(world, plan_now(world, world.state(first.key))).accounts
            kinds = [_of_nodes(first, accounts), *(kind for each in accounts for kind in _of_room(world, each, first))]
    except Refusal:
        return []
    found = {event.text: event for kind in kinds for event in _newest_first(kind)[:_MOST_OF_A_KIND]}
    return _newest_first(list(found.values()))


def _newest_first(events: list[Event]) -> list[Event]:
    return sorted(events, key=lambda event: -event.time)


def _of_nodes(first: Wait, accounts: list[Account]) -> list[Event]:
    """The last that was heard of each node that would do but is away, and of each that the job has just lost."""
    lately = first.began - _JUST_BEFORE
    away = set[str]().union(*map(takings.nodes_away, accounts))
    last = {
        event.node_id: event
        for event in reversed(timeline.of_nodes(away, 0, first.noted_at))
        if event.kind in NODE_TAKEN
    }
    lost = timeline.of_nodes(nodes_left(first.key, lately) - away, lately, first.noted_at)
    return [*last.values(), *(event for event in lost if event.kind in ("removed", "node-changed"))]


def _of_room(world: World, account: Account, first: Wait) -> Iterator[list[Event]]:
    if full := takings.nodes_full(account):
        yield list(takings.room_taken(account, newest_holding(full)))
    for quota in {hit.quota for hit, _ in account.quota}:
        yield list(takings.quota_taken(account, newest_holding(namespaces=world.snapshot.namespaces_under(quota))))
        edits = timeline.of_cluster(first.began - _JUST_BEFORE, first.noted_at, 20, kinds=["quota"])
        yield [event for event in edits if event.text == f"Quota {quota} was changed."][:1]

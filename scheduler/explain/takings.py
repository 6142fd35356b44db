"""Who has what a stuck job needs: the nodes that would suit it but are away, and the jobs that fill the others."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from cluster.spec.allocation import Allocation
from cluster.spec.base import JobKey
from cluster.spec.history import Event
from cluster.spec.standing import counted
from scheduler.engine.fleet import Mask
from scheduler.explain.account import Account
from scheduler.explain.wording import listed


def _could_do(account: Account) -> Mask:
    """Nodes of the right kind, and large enough."""
    mask = account.passing(account.failed_requirements)
    for check in account.exhausted:
        mask &= check.passed_if_empty
    return mask


def nodes_away(account: Account) -> set[str]:
    away = _could_do(account) & ~account.passing(account.failed_states)
    return {account.nodes[at].id for at in np.flatnonzero(away).tolist()}


def nodes_full(account: Account) -> dict[str, int]:
    """With their positions."""
    full = _could_do(account) & account.passing(account.failed_states) & ~account.passing(account.exhausted)
    return {account.nodes[at].id: at for at in np.flatnonzero(full).tolist()}


def room_taken(account: Account, allocations: Iterable[Allocation]) -> Iterator[Event]:
    """One event for each job that has some of these on a full node, and holds what is lacking there."""
    full = nodes_full(account)
    for key, theirs in _by_job(
        alloc for alloc in allocations if alloc.node_id in full and alloc.job_key != account.job_key
    ):
        at = full[theirs[0].node_id]
        lacking = [check for check in account.exhausted if not check.passed[at]]
        if held := [
            check for check in lacking if any((holder.namespace, holder.job_id) == key for holder in check.holders(at))
        ]:
            yield _taking(theirs, listed(check.need.check.replace("_", " ") for check in held))


def quota_taken(account: Account, allocations: Iterable[Allocation]) -> Iterator[Event]:
    holders = {(holder.namespace, holder.job_id): hit.quota for hit, some in account.quota for holder in some}
    for key, theirs in _by_job(alloc for alloc in allocations if alloc.job_key in holders.keys() - {account.job_key}):
        yield _taking(theirs, f"part of quota {holders[key]}")


def _by_job(allocations: Iterable[Allocation]) -> Iterable[tuple[JobKey, list[Allocation]]]:
    """Each job's newest first."""
    jobs: dict[JobKey, list[Allocation]] = {}
    for allocation in sorted(allocations, key=lambda alloc: -alloc.create_time):
        jobs.setdefault(allocation.job_key, []).append(allocation)
    return jobs.items()


def _taking(theirs: Sequence[Allocation], what: str) -> Event:
    newest, nodes = theirs[0], listed(allocation.node_name for allocation in theirs)
    text = f"{newest.job_id} took {what}, with {counted(len(theirs), 'allocation')} on {nodes}."
    return Event("placed", text, newest.create_time, newest.namespace, newest.job_id, newest.node_id)

"""The sentences of a study of balance."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from cluster.spec.allocation import Allocation
from cluster.spec.base import JobKey
from cluster.spec.standing import counted
from scheduler.core.simulation import Simulation
from scheduler.core.world import World
from scheduler.explain.previews import interruption_of
from scheduler.explain.wording import listed
from scheduler.studies.rebalance.moves import Group
from scheduler.studies.rebalance.rules import Rule
from scheduler.studies.sampling import AT_RANDOM
from scheduler.studies.shapes.rebalance import Balance, Move, Rebalanced, RebalanceQuestion

NOT_REACHED = "the study reached its limit first, so run it again after these moves"
NOT_TOGETHER = "beside the other moves its own would not help, or would do harm"
_NO_HELP = "the scheduler would find no better node: those that it wants lack room, take no work, or score lower"
_VALUES_SHOWN = 50


def of_group(
    world: World,
    group: Group,
    stops: Sequence[Allocation],
    simulation: Simulation | None,
    reasons: Mapping[tuple[JobKey, str], str],
) -> Rebalanced:
    (namespace, id), before = group.state.key, list(group.hosts.values())
    name = id if group.state.job and len(group.state.job.task_groups) == 1 else f'Group "{group.name}" of {id}'
    hosts = group.hosts_in(simulation.world) if simulation and stops else before
    dark = bool(simulation and stops and group.key in simulation.uptime.interrupted_groups)
    broken = [rule.text for rule in group.rules if rule.faults(hosts)]
    if not stops:
        summary = (
            f"{name} does not keep its {listed(broken)}, and is left as it is: {reasons.get(group.key, _NO_HELP)}."
        )
    else:
        summary = f"{name} is {'nearer to' if broken else 'back in'} balance after {counted(len(stops), 'move')}."
        summary += f" Its {listed(broken)} still does not hold." * bool(broken)
        summary += f" {interruption_of([(namespace, id)])}" * dark
        summary += " What it keeps on a host volume stays behind." * _writes_to_host(stops)
    return Rebalanced(
        id=id,
        namespace=namespace,
        group=group.name,
        summary=summary,
        balances=[_balance(rule, before, hosts) for rule in group.rules],
        moves=_moves(simulation.world, group, stops) if simulation and stops else [],
        restored=not broken,
        interrupted=dark,
    )


def _writes_to_host(stops: Sequence[Allocation]) -> bool:
    return any(mount.type == "host" and not mount.read_only for stop in stops for mount in stop.mounts)


def _balance(rule: Rule, before: Sequence[int], after: Sequence[int]) -> Balance:
    had, has = Counter(map(rule.value_at, before)), Counter(map(rule.value_at, after))
    values = sorted(sorted(had | has, key=lambda value: (had[value] == has[value], value))[:_VALUES_SHOWN])
    return Balance(
        rule=rule.text, before={value: had[value] for value in values}, after={value: has[value] for value in values}
    )


def _moves(world: World, group: Group, stops: Sequence[Allocation]) -> list[Move]:
    now = {alloc.name: alloc.node_name for alloc in world.state(group.state.key).allocations if alloc.live}
    return [Move(alloc_id=old.id, name=old.name, from_=old.node_name, to=now.get(old.name, "")) for old in stops]


def of_all(question: RebalanceQuestion, groups: Sequence[Rebalanced], with_rules: int) -> str:
    if not with_rules:
        who = f"{question.job_id} is no" if question.job_id else "There is no"
        return f"{who} running service with a spread or an affinity, so there is nothing to restore."
    if not groups:
        whose = f" of {question.job_id}" if question.job_id else ""
        return f"Every spread and affinity{whose} holds, so nothing has to move."
    sentences, moved = [], [group for group in groups if group.moves]
    if moved:
        moves, names = (
            counted(sum(len(group.moves) for group in moved), "allocation"),
            listed(group.id for group in moved),
        )
        verb = "restores" if all(group.restored for group in moved) else "improves"
        sentences.append(f"Moving {moves} {verb} the balance of {names}.")
    if dark := [(group.namespace, group.id) for group in groups if group.interrupted]:
        sentences.append(interruption_of(dark))
    if left := [group.id for group in groups if not group.moves]:
        sentences.append(f"{listed(left)} {'stays' if len(set(left)) == 1 else 'stay'} out of balance.")
    return " ".join(sentences)


def notes(world: World, groups: Sequence[Rebalanced], reasons: Mapping[tuple[JobKey, str], str]) -> Iterator[str]:
    if NOT_REACHED in reasons.values():
        yield "The study reached its limit before it came to every job. Run it again after these moves, or for one job."
    if any(group.interrupted for group in groups):
        yield "To keep a job with several allocations running, stop one at a time, and wait for its replacement."
    if world.source.is_mirror and any(group.moves for group in groups):
        yield (
            f"{AT_RANDOM} Among more than 100 nodes it may miss the best, and put an allocation back. "
            "The commands stop one at a time, which may end otherwise too: study again afterwards."
        )

"""The fewest allocations to stop, so that the scheduler places them where their spreads and affinities want them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from random import Random

from cluster.spec.allocation import Allocation
from cluster.spec.base import JobKey
from cluster.spec.change import MAX_CHANGES, Change
from cluster.spec.errors import NotFound
from cluster.spec.instructions import stop_command
from scheduler.core.budget import Budget, OverBudget
from scheduler.core.simulation import Simulation
from scheduler.core.world import World
from scheduler.engine.ask import Ask
from scheduler.engine.moment import Moment
from scheduler.explain.previews import Baseline
from scheduler.studies.rebalance import wording
from scheduler.studies.rebalance.moves import Group, Mover, is_better
from scheduler.studies.rebalance.rules import rules_of
from scheduler.studies.shapes.rebalance import Rebalance, RebalanceQuestion
from scheduler.studies.start import after, why_unsettled
from scheduler.studies.study import Progress, in_one_part

WORK_TO_PROPOSE, WORK_TO_CONFIRM = 40_000, 40_000  # see Budget
MOST_MOVES = MAX_CHANGES
_Stops = dict[tuple[JobKey, str], list[Allocation]]  # by group


def asked_about(world: World, question: RebalanceQuestion) -> list[JobKey]:
    if not question.job_id:
        keys = (key for key, _ in world.snapshot.usage.of_job.items())
        return [key for key in keys if question.namespace in ("", key[0])]
    if not world.job(key := (question.namespace, question.job_id)):
        raise NotFound(f'job not found: "{question.job_id}" in namespace "{question.namespace}"')
    return [key]


def rebalance(world: World, question: RebalanceQuestion, progress: Progress) -> Rebalance:
    with_rules = list(_groups_with_rules(world, asked_about(world, question)))
    groups = [group for group in with_rules if any(group.faults_now)]
    reasons = {group.key: why for group in groups if (why := why_unsettled(world, group.state))}
    stops = _proposed(world, [group for group in groups if group.key not in reasons], progress.between(0.05, 0.7))
    reasons |= {group.key: wording.NOT_REACHED for group in groups if group.key not in stops | reasons}
    stops, simulation = _confirmed(world, groups, stops, reasons, progress.budget(WORK_TO_CONFIRM))
    told = [wording.of_group(world, group, stops.get(group.key, []), simulation, reasons) for group in groups]
    stopped = [stop for some in stops.values() for stop in some]
    return Rebalance(
        summary=wording.of_all(question, told, len(with_rules)),
        notes=list(wording.notes(world, told, reasons)),
        commands=list(map(stop_command, stopped)),
        change=Change(stop_allocs=[stop.id for stop in stopped]),
        groups=sorted(told, key=lambda group: not group.moves),
    )


def _groups_with_rules(world: World, keys: Sequence[JobKey]) -> Iterator[Group]:
    """Of services, since batch work would start again. In the order in which the scheduler would come to them."""
    snapshot, position = world.snapshot, world.snapshot.fleet.position
    jobs = sorted(
        (job for job in world.jobs(keys) if job.type == "service" and not job.stop),
        key=lambda job: (-job.priority, job.key),
    )
    asks = [ask for job in jobs for group in job.task_groups if (ask := Ask.of(job, group)).spreads or ask.affinities]
    states = world.states({ask.job_key for ask in asks})
    for ask in asks:
        state = states[ask.job_key]
        live = [
            alloc
            for alloc in state.allocations
            if alloc.live and alloc.task_group == ask.group and alloc.node_id in position
        ]
        if hosts := {allocation.id: position[allocation.node_id] for allocation in live}:
            rules = rules_of(snapshot, ask, list(hosts.values()))
            yield Group(
                state, ask.group, sorted(live, key=lambda allocation: (allocation.name, allocation.id)), hosts, rules
            )


def _proposed(world: World, groups: Sequence[Group], progress: Progress) -> _Stops:
    """Each group on top of the moves before it. Those that are not reached are left out."""
    snapshot, budget, room = world.snapshot, progress.budget(WORK_TO_PROPOSE), MOST_MOVES
    moment, stops = Moment(world.now, Random(0)), _Stops()
    with suppress(OverBudget):
        for group in groups:
            if not room:
                break
            best = Mover(group, snapshot, moment, budget, room).fewest()
            stops[group.key], room = best.stops, room - len(best.stops)
            if best.plan:  # where nodes report, a stopped allocation holds its room for a while
                placer = best.plan.placer
                snapshot = placer.snapshot.with_holdings(placer.released if snapshot.wait_for_reports else ())
            progress.reach(len(stops) / len(groups))
    return stops


def _confirmed(
    world: World, groups: Sequence[Group], stops: _Stops, reasons: dict[tuple[JobKey, str], str], budget: Budget
) -> tuple[_Stops, Simulation | None]:
    """Less those that do harm or no good when all are made together. Each of those gets its reason."""
    stops, baseline = {key: some for key, some in stops.items() if some}, Baseline(world)
    with suppress(OverBudget):
        while stops:
            simulation = after(
                world, Change(stop_allocs=[alloc.id for some in stops.values() for alloc in some]), budget
            )
            impacts = [job for job in baseline.impacts(simulation) if not job.anyway]
            harmed = {job.key for job in impacts if job.stranded or job.evicted or job.waiting}
            failed = {
                group.key
                for group in groups
                if group.key in stops
                and (
                    group.state.key in harmed
                    or not is_better(group.faults(group.hosts_in(simulation.world)), group.faults_now)
                )
            }
            if not failed and not harmed:
                return stops, simulation
            failed = failed or set(list(stops)[len(stops) // 2 :])
            stops = {key: some for key, some in stops.items() if key not in failed}
            reasons |= dict.fromkeys(failed, wording.NOT_TOGETHER)
    reasons |= dict.fromkeys(stops, wording.NOT_REACHED)
    return {}, None


REBALANCE = in_one_part(rebalance, Rebalance, asked_about)

"""The fewest rounds in which to drain nodes, so that each drain ends by itself and nothing is stranded."""

from collections.abc import Iterator, Sequence

from cluster.spec.change import nodes_meeting
from cluster.spec.commands import shell_command
from cluster.spec.errors import Invalid
from cluster.spec.node import Node
from cluster.spec.standing import counted
from scheduler.core.world import World
from scheduler.explain.answers import NamedJob
from scheduler.explain.previews import interruption_of
from scheduler.explain.wording import listed
from scheduler.studies.sampling import AT_RANDOM
from scheduler.studies.shapes.waves import Wave, Waves, WavesQuestion
from scheduler.studies.start import at_rest
from scheduler.studies.study import Progress, in_one_part
from scheduler.studies.waves.drains import drain_of
from scheduler.studies.waves.search import Round, Schedule, Search

_JOBS_SHOWN = 20


def selected(world: World, question: WavesQuestion) -> list[Node]:
    if not world.all_nodes():
        raise Invalid("The cluster has no node")
    return nodes_meeting(world.all_nodes(), question.select)


def plan_waves(world: World, question: WavesQuestion, progress: Progress) -> Waves:
    start = at_rest(world, progress)
    nodes = selected(start.world, question)
    start.world.source.read_ahead({holding.job_key for holding in start.world.holdings_on(nodes)})
    search = Search(start.world, [node for node in nodes if not node.silent], progress)
    schedule = search.best()
    waves, bound = [_wave(world, wave) for wave in schedule.rounds], search.slack.fewest_waves(schedule.nodes)
    return Waves(
        summary=_summary(schedule),
        notes=[*_notes(world, waves, bound, [node for node in nodes if node.silent]), *start.notes],
        commands=waves[0].commands if waves else [],
        waves=waves,
        undrainable=sorted(schedule.undrainable.values(), key=lambda node: (node.name, node.id)),
        lower_bound=min(bound, len(waves)),
    )


def _wave(world: World, one: Round) -> Wave:
    nodes = sorted(one.nodes, key=lambda node: (node.name, node.id))
    eligible = [node.id for node in nodes if node.scheduling_eligibility == "eligible"]
    moved, dark = sum(job.moved for job in one.jobs), [job for job in one.jobs if job.interrupted]
    sentences = [f"Draining {listed(node.name for node in nodes)} moves {counted(moved, 'allocation')}."]
    sentences += [interruption_of([job.key for job in dark])] if dark else []
    if evicted := [job.id for job in one.jobs if job.evicted]:
        sentences.append(f"Allocations of {listed(evicted)} are evicted, and placed again.")
    drain = ("nomad", "node", "drain", "-enable", "-no-deadline", "-detach", "-yes")
    return Wave(
        nodes=[node.id for node in nodes],
        names=[node.name for node in nodes],
        summary=" ".join(sentences),
        moved=moved,
        interrupted=[NamedJob(job.id, job.namespace) for job in dark],
        change=drain_of(world, nodes),
        # All are closed first, or the first to be drained would fill the others.
        commands=[
            *_eligibility("-disable", eligible if len(nodes) > 1 else []),
            *(shell_command(*drain, names=[node.id]) for node in nodes),
        ],
        commands_after=_eligibility("-enable", eligible),
        short_of_room=one.short_of_room[:_JOBS_SHOWN],
    )


def _eligibility(flag: str, ids: Sequence[str]) -> list[str]:
    return [shell_command("nomad", "node", "eligibility", flag, names=[id]) for id in ids]


def _summary(schedule: Schedule) -> str:
    sentences, sizes = [], [len(wave.nodes) for wave in schedule.rounds]
    if sizes:
        most = f" of {'up to ' * (min(sizes) < max(sizes))}{max(sizes)}" * (len(sizes) > 1)
        others = len(schedule.undrainable) + len(schedule.left)
        nodes = f"{sum(sizes)} of {sum(sizes) + others} nodes" if others else counted(sum(sizes), "node")
        sentences.append(f"{nodes} can be drained in {counted(len(sizes), 'wave')}{most}, stranding nothing.")
    if stuck := sorted(node.name for node in schedule.undrainable.values()):
        sentences.append(f"{counted(len(stuck), 'node')} can't be drained: {listed(stuck)}.")
    if schedule.left:
        some = counted(len(schedule.left), "node")
        sentences.append(f"The study reached its limit of work with {some} in no wave: select fewer.")
    return " ".join(sentences) or "None of these nodes is up, so there is nothing to drain."


def _notes(world: World, waves: Sequence[Wave], bound: int, silent: Sequence[Node]) -> Iterator[str]:
    if len(waves) > 1:
        yield "Begin a wave once the one before takes work again. A wave's what-if starts from the present state."
    if len(waves) > bound:
        yield f"By sums alone, {counted(bound, 'wave')} might do, but no such plan was found that works."
    if silent:
        yield f"Left out, since down or disconnected: {listed(sorted(node.name for node in silent))}."
    tight = {str(number): wave.short_of_room for number, wave in enumerate(waves, 1) if wave.short_of_room}
    if tight:
        jobs = listed(job.id for some in tight.values() for job in some)
        yield (
            f"{AT_RANDOM} Room for {jobs} is tight in wave {listed(tight)}, so a drain may stall there. "
            "Study the remaining nodes again after each wave."
        )
    elif waves and world.source.is_mirror:
        yield f"{AT_RANDOM} No job is so short of room that this should hold up a drain."


WAVES = in_one_part(plan_waves, Waves, selected)

"""The sentences of a study of survival."""

from collections.abc import Iterator, Sequence

from cluster.spec.node import Node
from cluster.spec.standing import counted
from scheduler.explain.wording import listed
from scheduler.studies.losses import Loss
from scheduler.studies.sampling import AT_RANDOM
from scheduler.studies.shapes.survival import Domain, Prevention

_PLAIN = {"node.class": "node class", "node.pool": "node pool", "node.datacenter": "datacenter"}
_NOUNS = ("rack", "zone", "region", "room", "row", "site", "host")


def noun_for(by: str) -> str:
    """`rack` for `${meta.rack}`."""
    name = by[2:-1]
    if name.startswith("node.unique."):
        return "node"
    last = name.replace("-", ".").replace("_", ".").rpartition(".")[2].lower()
    return _PLAIN.get(name) or (last if last in _NOUNS else f"{by} value")


def several(number: int, by: str) -> str:
    return counted(number, noun_for(by)).replace("classs", "classes")


def of_loss(name: str, loss: Loss) -> str:
    if not loss.simulation.at_rest:
        return f"What losing {name} would do is not known: the dry run reached its limit of work."
    moved, stranded = sum(job.moved for job in loss.jobs), {job.key for job in loss.jobs if job.stranded}
    if stranded:
        names = listed(job.id for job in loss.jobs if job.stranded)
        sentences = [f"Losing {name} would strand {counted(loss.stranded, 'allocation')} of {names}."]
    else:
        sentences = [
            f"Losing {name} would strand nothing" + f": {counted(moved, 'allocation')} would move" * bool(moved) + "."
        ]
    if dark := sorted(loss.dark | (loss.simulation.uptime.interrupted & stranded)):
        sentences.append(f"{listed(id for _, id in dark)} would go dark.")
    if restarted := sorted(loss.simulation.uptime.interrupted.difference(dark)):
        sentences.append(f"{listed(id for _, id in restarted)} would restart elsewhere.")
    if evicted := [job.id for job in loss.jobs if job.evicted]:
        sentences.append(f"Allocations of {listed(evicted)} would be evicted to make room.")
    return " ".join(sentences)


def of_all(by: str, domains: Sequence[Domain]) -> str:
    """They come worst first."""
    worst, noun = domains[0], noun_for(by)
    if failing := [domain for domain in domains if domain.fate in ("stranded", "dark")]:
        if len(domains) == 1:
            return f"There is only one {noun}. {worst.summary}"
        every = f"its {several(len(domains), by)}"
        if len(failing) == 1:
            some = f"1 of {every}"
        elif len(failing) == len(domains):
            some = f"any one of {every}"
        else:
            some = f"any one of {several(len(failing), by)}, out of {len(domains)}"
        return f"The cluster would not survive the loss of {some}. {failing[0].summary}"
    if worst.fate == "unknown":
        return f"Survival is not proven. {worst.summary}"
    restarted = listed(job.id for domain in domains for job in domain.interrupted)
    return f"The cluster would survive the loss of any one {noun}: nothing would be stranded." + (
        f" {restarted} could be down until restarted elsewhere." if restarted else ""
    )


def notes(
    by: str, domains: Sequence[Domain], preventions: Sequence[Prevention], without: Sequence[Node], is_mirror: bool
) -> Iterator[str]:
    if without:
        names = listed(sorted(node.name for node in without))
        yield f"{by} is not set on {counted(len(without), 'node')} ({names}), whose loss was not tried."
    if unknown := [domain.name for domain in domains if domain.fate == "unknown"]:
        yield f"The dry runs for {listed(unknown)} were cut off, and prove nothing."
    if domains[0].stranded and not any(prevention.kind == "nodes" for prevention in preventions):
        yield "No nodes were found that would help. Each stranded job says what keeps it from other nodes."
    if is_mirror and (tight := [domain for domain in domains if domain.short_of_room]):
        jobs = listed(job.id for domain in tight for job in domain.short_of_room)
        yield (
            f"{AT_RANDOM} Room for {jobs} is tight without {listed((domain.name for domain in tight), joiner='or')}, "
            "so there it may strand more or fewer."
        )
    elif is_mirror:
        yield f"{AT_RANDOM} No job is so short of room that this should change what is stranded."


def untried(by: str, number: int) -> str:
    """For a prevention whose dry runs did not reach every domain."""
    return f" It was not tried on {several(number, by)} that it may help too." if number else ""

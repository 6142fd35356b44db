"""Purchases and consolidations beside first-fit decreasing, on random clusters with no server.

The baseline packs by cpu and memory, leaves room for the system job, and keeps apart what must be apart. The scheduler
packs otherwise, so the baseline has two figures: on paper, and once it has been given nodes until nothing waits.

    python -m tests.benchmarks.first_fit [--clusters 8] [--seed 1]
"""

import argparse
import random
from dataclasses import dataclass, field
from typing import NamedTuple

from tests.support.builders import constraint, group, job, node, node_id
from tests.support.paper import Paper
from tests.support.studies import study

AGENT_CPU, AGENT_MEMORY = 200, 512
AGENT = job("agent", group(cpu=AGENT_CPU, memory=AGENT_MEMORY), kind="system", Priority=90)
APART = {"Constraints": [constraint("", "distinct_hosts", "true")]}
SPREAD_OUT = {"SchedulerAlgorithm": "spread"}
SIZES = [(8000, 16_384), (16_000, 32_768), (32_000, 32_768), (8000, 65_536), (48_000, 131_072)]


class Work(NamedTuple):
    name: str
    count: int
    cpu: int
    memory: int
    apart: bool

    def job(self):
        return job(self.name, group(count=self.count, cpu=self.cpu, memory=self.memory), **APART if self.apart else {})


@dataclass
class Bin:
    size: tuple[int, int]
    held: list[Work] = field(default_factory=list)

    def holds(self, works):
        cpu, memory = sum(work.cpu for work in works), sum(work.memory for work in works)
        return cpu + AGENT_CPU <= self.size[0] and memory + AGENT_MEMORY <= self.size[1]


def random_work(rng):
    cpus, memories = [250, 500, 1000, 2000, 4000], [512, 1024, 2048, 4096, 8192]
    return [
        Work(f"job-{number}", rng.randint(1, 8), rng.choice(cpus), rng.choice(memories), rng.random() < 0.2)
        for number in range(rng.randint(20, 40))
    ]


def first_fit_decreasing(works, sizes):
    """Into bins of these sizes, in their order. Gives those up to the last that is used."""
    bins, (cpu, memory) = [Bin(size) for size in sizes], sizes[0]
    for work in sorted(works, key=lambda work: -max(work.cpu / cpu, work.memory / memory)):
        for _ in range(work.count):
            next(
                bin for bin in bins if bin.holds([*bin.held, work]) and not (work.apart and work in bin.held)
            ).held.append(work)
    return bins[: max(at for at, bin in enumerate(bins) if bin.held) + 1]


def nothing_waits(paper, **change):
    trial = Paper()
    trial.world = paper.world
    return not trial.make(**change).world.queue.blocked


def nodes_of(sizes):
    return [node(f"n{number}", cpu=cpu, memory=memory) for number, (cpu, memory) in enumerate(sizes)]


def purchase(rng):
    """The baseline packs into each type alone, shrinks every node to the cheapest that will do, and takes the best."""
    prices = {(cpu, mb): round((cpu / 100 + mb / 400) * rng.uniform(0.85, 1.15)) for cpu, mb in SIZES}
    works, paper = random_work(rng), Paper(wait_for_reports=False)
    paper.make(Jobs=[AGENT, *(work.job() for work in works)])
    on_paper, confirmed = [], []
    for size in SIZES:
        bins = first_fit_decreasing(works, [size] * sum(work.count for work in works))
        sizes = [min((other for other in SIZES if Bin(other).holds(bin.held)), key=prices.get) for bin in bins]
        on_paper.append(sum(map(prices.get, sizes)))
        while not nothing_waits(paper, Nodes=nodes_of(sizes)):
            sizes.append(size)
        confirmed.append(sum(map(prices.get, sizes)))
    offers = [{"Node": host, "Price": prices[size]} for host, size in zip(nodes_of(SIZES), SIZES, strict=True)]
    result = study(paper, "purchase", Offers=offers)
    assert not result.unhelped, result.summary
    return result.price, min(confirmed), min(on_paper), result.lower_bound


def consolidation(rng):
    """The baseline packs everything anew onto the largest nodes, and frees the others."""
    works, paper = random_work(rng), Paper(wait_for_reports=False)
    sizes = sorted(rng.choices(SIZES[:4], k=sum(work.count for work in works) // 3), key=lambda size: -sum(size))
    paper.make(Nodes=nodes_of(sizes), SchedulerConfig=SPREAD_OUT, Jobs=[AGENT])
    paper.make(Jobs=[work.job() for work in works])
    paper.make(SchedulerConfig={"SchedulerAlgorithm": "binpack"})
    assert not paper.world.queue.blocked
    spare = [node_id(f"n{number}") for number in range(len(first_fit_decreasing(works, sizes)), len(sizes))]
    on_paper = len(spare)
    while spare and not nothing_waits(paper, RemoveNodes=spare):
        spare.pop(0)
    return len(study(paper, "consolidation").nodes), len(spare), on_paper, len(sizes)


def compare(clusters=8, seed=1):
    """Gives the studies that did worse in all than the baseline with which nothing waits."""
    worse = []
    for measure, sign, figure, last in ((purchase, 1, "price", "lower bound"), (consolidation, -1, "freed", "of")):
        rows = [measure(random.Random(seed + number)) for number in range(clusters)]
        totals = [sum(column) for column in zip(*rows, strict=True)]
        print(f"{measure.__name__:14}", *(f"{text:>12}" for text in (figure, "first fit", "on paper", last)))
        for name, row in [*enumerate(rows, seed), ("in all", totals)]:
            print(f"{name:<14}", *(f"{number:12.0f}" for number in row), flush=True)
        worse += [measure.__name__] if sign * totals[0] > sign * totals[1] else []
    return worse


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clusters", type=int, default=8)
    parser.add_argument("--seed", type=int, default=1)
    raise SystemExit(", ".join(compare(**vars(parser.parse_args()))) or 0)

"""Studies on `Paper`, and random clusters to try them on."""

from collections import Counter

import msgspec

from scheduler.studies.registry import join, run_part, split
from scheduler.studies.shapes import admit_question
from scheduler.studies.study import Progress
from tests.support.builders import constraint, group, job, node
from tests.support.paper import Paper


def run_study(world, question, progress=None):
    """Its parts one after the other, with no worker."""
    progress, parts = progress or Progress(), split(world, question)
    stages = [progress.between(n / (len(parts) + 1), (n + 1) / (len(parts) + 1)) for n in range(len(parts) + 1)]
    found = [run_part(world, question, part, stage) for part, stage in zip(parts, stages, strict=False)]
    result = join(world, question, found, stages[-1])
    progress.reach(1)
    return result


def study(paper, kind, **question):
    return run_study(paper.world, admit_question({"Kind": kind, **question}))


def carry_out(paper, change):
    """Through JSON, as a user would send it."""
    return paper.make(**msgspec.json.decode(msgspec.json.encode(change)))


def running(paper):
    """The allocations of each job, less the one on every node."""
    held = (holding for _, holdings in paper.world.snapshot.usage.of_job.items() for holding in holdings)
    return Counter(holding.job_id for holding in held if not holding.stopping and holding.job_id != "agent")


def random_cluster(rng, size=9):
    """The datacenter `west` was away while its jobs were placed, so their spreads and affinities do not hold."""
    paper = Paper(wait_for_reports=rng.random() < 0.5)
    nodes = [
        node(f"n{n}", memory=rng.choice([2000, 4000, 6000]), dc="east" if n % 4 else "west", meta={"rack": f"r{n % 3}"})
        for n in range(size)
    ]
    rules = [
        {},
        {"Constraints": [constraint("", "distinct_hosts", "true")]},
        {"Constraints": [constraint("${meta.rack}", "!=", "r0")]},
        {"Spreads": [{"Attribute": "${node.datacenter}", "Weight": 100}]},
        {"Spreads": [{"Attribute": "${node.datacenter}", "Weight": 50}, {"Attribute": "${meta.rack}", "Weight": 50}]},
        {"Affinities": [constraint("${node.datacenter}", "=", "west") | {"Weight": 100}]},
    ]
    jobs = [
        job(f"job{n}", group(count=rng.randint(1, 4), memory=rng.choice([300, 700, 1500])), **rng.choice(rules))
        for n in range(rng.randint(size // 2, size + 2))
    ]
    paper.make(Nodes=[one for one in nodes if one["Datacenter"] == "east"])
    paper.make(Jobs=[job("agent", group(memory=200), kind="system"), *jobs])
    paper.make(Nodes=[one for one in nodes if one["Datacenter"] == "west"])
    return paper

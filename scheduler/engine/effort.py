"""Estimates the work of a plan, in about milliseconds, so that no job holds the write lock for long.

It is counted and not timed, so a pass and a preview cut a plan at the same place.
"""

from cluster.spec.job import Job
from scheduler.engine.ask import Ask
from scheduler.engine.fleet import Fleet

WORK_OF_AN_EVALUATION = 500  # from its first placement on; then it leaves the rest to another
WORK_OF_A_WRITE = 0.08  # for each allocation that is stored
MOST_WORK = 10_000  # for one look at each group, which can't be cut into parts
_USUAL_CHECKS = 15
_CHECKS_OF_A_CSI_VOLUME = 6


def work_of_survey(ask: Ask, fleet: Fleet) -> float:
    rules = [*ask.job_constraints, *ask.group_constraints, *ask.task_constraints, *ask.affinities]
    others = len(ask.spreads) + len(ask.volumes) + len(ask.drivers)
    csi = _CHECKS_OF_A_CSI_VOLUME * sum(volume.type == "csi" for volume in ask.volumes)
    checks = _USUAL_CHECKS + len(rules) + others + csi + sum(1 for _ in ask.ports())
    uncached = max(len({rule.l_target for rule in rules}) + others - fleet.most_cached, 0)
    return checks * (0.03 + len(fleet) / 200_000) + uncached * len(fleet) * 0.0003 + ask.count / 1500


def work_of_placement(ask: Ask, fleet: Fleet) -> float:
    parts = len(ask.tasks) + len(ask.devices) + sum(1 for _ in ask.ports())
    shared = len(ask.job_constraints) + len(ask.group_constraints)
    return WORK_OF_A_WRITE + (parts - 1) / 100 + shared / 2000 + len(ask.spreads) * len(fleet) / 200_000


def too_heavy(job: Job, fleet: Fleet) -> str:
    """Why the job is not planned at all, if that is so."""
    if sum(work_of_survey(Ask.of(job, group), fleet) for group in job.task_groups) <= MOST_WORK:
        return ""
    return (
        f"checking its groups and rules on {len(fleet)} nodes is more work than one evaluation may take; "
        "split the job, or give it fewer rules"
    )

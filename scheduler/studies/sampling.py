"""Where a real Nomad, which samples nodes at random, could come to another end than a dry run."""

from collections.abc import Sequence

import numpy as np

from scheduler.core.world import World
from scheduler.engine.ask import Ask
from scheduler.engine.survey import Survey
from scheduler.explain.answers import JobImpact, NamedJob

AT_RANDOM = "Nomad samples nodes at random, so it may choose others than this study did."


def short_of_room(after: World, jobs: Sequence[JobImpact]) -> list[NamedJob]:
    """On a mirror: the displaced jobs with so little room to spare that those which move beside them could take it."""
    if not after.source.is_mirror:
        return []
    moving = sum(job.moved + job.stranded for job in jobs)
    return [
        NamedJob(job.id, job.namespace)
        for job in jobs
        if (own := job.moved + job.stranded) and _spare_room(after, job) < moving - own
    ]


def _spare_room(world: World, impact: JobImpact) -> int:
    """How many more allocations would fit, of the group that has the least room."""
    job = world.job(impact.key)
    surveys = [Survey.of(world.snapshot, Ask.of(job, group)) for group in job.task_groups if group.count] if job else []
    return min((int(survey.room(np.flatnonzero(survey.fits)).sum()) for survey in surveys), default=0)

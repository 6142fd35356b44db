"""The front page: what is stuck and why, and how much room there is."""

from collections import Counter
from operator import attrgetter
from zlib import crc32

import numpy as np
from django.http import HttpRequest

from cluster import models
from dashboard.access.scopes import quotas_in_sight
from dashboard.pages.gauges import node_gauges, quota_gauges
from dashboard.pages.jobs import count_by_state
from dashboard.pages.live import Context, current_snapshot, live
from dashboard.pages.nodes import states_of
from dashboard.pages.stalls import by_kind, gravest
from scheduler.queries import stuck_jobs

_CAUSES_SHOWN, _OTHER_JOBS_SHOWN, _QUOTAS_SHOWN = 20, 8, 3


@live("overview", stalls=True, alerts=True)
def overview(request: HttpRequest) -> Context:
    snapshot, stuck = current_snapshot(), stuck_jobs(remedies=False)
    states = states_of(snapshot)
    quotas = [
        (name, max(gauges, key=attrgetter("fullness")))
        for name, quota in sorted(quotas_in_sight(snapshot).items())
        if (gauges := quota_gauges(snapshot, quota))
    ]
    unsettled = (
        models.Job.seen().filter(state__in=["failed", "pending"], cause="").order_by("state", "namespace", "job_id")
    )
    unsettled = unsettled.exclude(models.of_jobs(gravest(stuck.stalls))) if stuck.stalls else unsettled
    return {
        "stuck": stuck,
        "stalled_count": len(gravest(stuck.stalls)),
        "stalled": by_kind(stuck.stalls),
        "causes": [(group, crc32(group.cause.encode())) for group in stuck.causes[:_CAUSES_SHOWN]],
        "unsettled": unsettled[:_OTHER_JOBS_SHOWN],
        "jobs": count_by_state(models.Job.seen()),
        "nodes": dict(Counter(states.counts()).most_common()),
        "capacity": node_gauges(snapshot, np.flatnonzero(states.where("ready".__eq__))),
        "quotas": sorted(quotas, key=lambda pair: -pair[1].fullness)[:_QUOTAS_SHOWN],
    }

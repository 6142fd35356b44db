"""The front page: what is stuck and why, and how much room there is."""

from zlib import crc32

import numpy as np
from django.http import HttpRequest

from cluster import models
from dashboard.pages.gauges import node_gauges, quota_gauges
from dashboard.pages.jobs import count_by_state
from dashboard.pages.live import Context, current_snapshot, live
from dashboard.pages.nodes import states_of
from scheduler.stuck import stuck_jobs

_CAUSES_SHOWN, _OTHER_JOBS_SHOWN, _QUOTAS_SHOWN = 20, 8, 6


@live("overview")
def overview(request: HttpRequest) -> Context:
    snapshot, stuck = current_snapshot(), stuck_jobs(remedies=False)
    states = states_of(snapshot)
    quotas = [(name, quota_gauges(snapshot, quota)) for name, quota in sorted(snapshot.quotas.items())]
    quotas.sort(key=lambda one: -max((gauge.percent for gauge in one[1]), default=0))
    unsettled = models.Job.objects.filter(state__in=["failed", "pending"]).order_by("state", "namespace", "job_id")
    return {
        "stuck": stuck,
        "causes": [(group, crc32(group.cause.encode())) for group in stuck.causes[:_CAUSES_SHOWN]],
        "unsettled": unsettled[:_OTHER_JOBS_SHOWN],
        "jobs": count_by_state(models.Job.objects.all()),
        "nodes": states.counts(),
        "capacity": node_gauges(snapshot, np.flatnonzero(states.where("ready".__eq__))),
        "quotas": quotas[:_QUOTAS_SHOWN],
    }

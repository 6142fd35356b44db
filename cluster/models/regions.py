"""Which of a quota's limits hold anyone back. One for a region applies only to jobs that name that region."""

from collections.abc import Collection
from typing import NamedTuple

from cluster.models.job import Job
from cluster.models.stored import to_text
from cluster.spec.amounts import amount_of
from cluster.spec.quota import REGION, Limit, Quota, by_dimension


class Enforcement(NamedTuple):
    limits: list[tuple[Limit, str]]  # that are in force, each with a note on its region
    idle: list[str]  # a sentence for each of the others


def enforcement(quota: Quota, namespaces: Collection[str]) -> Enforcement:
    found = Enforcement([], [])
    for limit in sorted(quota.limits, key=lambda limit: limit.region != REGION):
        if limit.region == REGION:
            found.limits.append((limit, ""))
        elif _has_jobs(namespaces, limit.region):
            found.limits.append((limit, f"for region {limit.region}"))
        elif amounts := [
            amount_of(name, max(most, 0)) for name, most in by_dimension(limit.region_limit).items() if most
        ]:
            found.idle.append(f"Not enforced: {', '.join(amounts)} for region {limit.region}, which no job here names.")
    return found


def _has_jobs(namespaces: Collection[str], region: str) -> bool:
    likely = Job.objects.filter(namespace__in=namespaces, document__contains=to_text(region)).exclude(state="stopped")
    return any(row.spec.region == region for row in likely.only("document").iterator())

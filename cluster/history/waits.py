"""Opens, goes on with and closes episodes, as jobs come to wait and stop waiting."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from cluster.models import select, select_of_jobs
from cluster.models.stored import batches, run_each
from cluster.spec.base import JobKey
from cluster.spec.history import PLACEMENT

WaitKey = tuple[str, str, str]  # a job's namespace and ID, and a kind

_OPEN = 'SELECT namespace, job_id, kind, id, began, start, cause, missing FROM cluster_wait WHERE "end" = 0 AND'
_LAST_ENDS = 'SELECT namespace, job_id, kind, max("end") FROM cluster_wait WHERE {jobs} GROUP BY 1, 2, 3'
_CLOSE = 'UPDATE cluster_wait SET "end" = %s WHERE id = %s'
_INSERT = """
    INSERT INTO cluster_wait (namespace, job_id, kind, began, start, "end", noted_at, cause, missing, summary)
    VALUES (%s, %s, %s, %s, %s, 0, %s, %s, %s, %s)
"""


class Plight(NamedTuple):
    """How a job is stuck now."""

    cause: str
    missing: int
    summary: str
    since: int


class Open(NamedTuple):
    id: int
    began: int
    start: int
    cause: str
    missing: int


def open_for_placement(jobs: Collection[JobKey]) -> dict[WaitKey, Open]:
    query = f"{_OPEN} kind = '{PLACEMENT}' AND {{jobs}}"
    return {tuple(row[:3]): Open(*row[3:]) for batch in batches(jobs) for row in select_of_jobs(query, batch)}


def open_for_stalls() -> dict[WaitKey, Open]:
    return {tuple(row[:3]): Open(*row[3:]) for row in select(f"{_OPEN} kind <> %s", PLACEMENT)}


def differing(opened: Mapping[WaitKey, Open], plights: Mapping[WaitKey, Plight | None]) -> list[WaitKey]:
    def is_as_noted(wait: Open | None, plight: Plight | None) -> bool:
        return (wait.cause, wait.missing) == plight[:2] if wait and plight else not (wait or plight)

    return [key for key, plight in plights.items() if not is_as_noted(opened.get(key), plight)]


def note(opened: Mapping[WaitKey, Open], plights: Mapping[WaitKey, Plight | None], now: int) -> list[WaitKey]:
    """None is for a job that is not stuck so. Gives the keys whose episodes began or ended."""
    changed = differing(opened, plights)
    ends = {key: max(now, opened[key].start + 1) for key in changed if key in opened}
    run_each(_CLOSE, [(end, opened[key].id) for key, end in ends.items()])
    new = {key[:2] for key in changed if key not in opened}
    last_ends = {tuple(row[:3]): row[3] for batch in batches(new) for row in select_of_jobs(_LAST_ENDS, batch)}
    rows = []
    for key in changed:
        if plight := plights[key]:
            # It may have waited from before anyone looked.
            start = ends.get(key) or max(min(plight.since or now, now), last_ends.get(key, 0))
            rows.append((*key, opened[key].began if key in opened else start, start, now, *plight[:3]))
    run_each(_INSERT, rows)
    return [key for key in changed if not (key in opened and plights[key])]

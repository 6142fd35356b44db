"""The file that a job came from, and how the job has moved away from it: by scaling, a remedy or the API."""

from collections.abc import Iterator
from dataclasses import dataclass

import msgspec
from django.http import HttpRequest
from msgspec.structs import replace

from cluster import models
from cluster.spec.job import Job, Submission
from cluster.spec.job_updates import same_spec
from dashboard.pages.edits import Line, job_lines

_Setting = tuple[str, str]  # its place, and its name there


@dataclass(frozen=True)
class JobFile:
    submission: Submission
    job: Job  # the version that it was submitted as
    current: Job

    def changes_since(self, request: HttpRequest) -> list[Line]:
        return job_lines(request, self.job, self.current)

    def undone_by(self, request: HttpRequest, new: Job) -> list[Line]:
        """The lines of the change to `new` that take a setting back to what the file has."""
        since = self.changes_since(request)
        if not since:
            return []
        edited = {setting for setting, _ in _by_setting(job_lines(request, self.job, new))}
        undone = {setting for setting, _ in _by_setting(since)} - edited
        lines: dict[str, list[Line]] = {}
        for setting, line in _by_setting(job_lines(request, self.current, new)):
            if setting in undone:
                lines.setdefault(setting[0], [Line("@", setting[0])]).append(line)
        return [line for under_place in lines.values() for line in under_place]


def file_of(job: Job) -> JobFile | None:
    """The newest file that gave this very job, as after a revert, or else the newest. A stop is no change to a file."""
    rows = models.JobVersion.objects.filter(models.of_job(job.key)).exclude(submission="").order_by("-version")
    current, newest = replace(job, stop=False), None
    for row in rows.iterator():
        file = JobFile(msgspec.json.decode(row.submission, type=Submission), replace(row.spec, stop=False), current)
        if file.submission.source and same_spec(file.job, current):
            return file
        newest = newest or (file if file.submission.source else None)
    return newest


def _by_setting(lines: list[Line]) -> Iterator[tuple[_Setting, Line]]:
    place = ""
    for line in lines:
        if line.sign == "@":
            place = line.text
        else:
            whole_block = " { " in line.text.partition(" = ")[0] or line.text.startswith("Constraint ")
            yield (place, line.text if whole_block else line.text.partition(" = ")[0]), line

"""A remedy as a person would carry it out: in the job's own file where we have that, and with Nomad's commands."""

import re
from dataclasses import dataclass
from functools import cached_property

from django.http import HttpRequest
from msgspec.structs import replace

from cluster import models
from cluster.models.stored import to_text
from cluster.spec.base import JobKey
from cluster.spec.job import Submission
from cluster.spec.job_updates import same_spec
from cluster.spec.patches import JobSource, Patch, patched
from cluster.spec.patches.lines import hunks, unified_diff
from dashboard.pages.edits import Line, change_lines
from dashboard.pages.job_file import file_of
from dashboard.pages.live import current_snapshot
from scheduler.explain.answers import ClusterRemedy, Remedy

_LONGEST_FILE = 150_000  # characters. A longer one is not patched, as each remedy would read it several times


@dataclass(frozen=True)
class ByHand:
    remedy: Remedy | ClusterRemedy
    file: Submission | None  # that gives the job which the remedy edits

    @cached_property
    def patch(self) -> Patch:
        job, file = self.remedy.change.job, self.file
        if job and file and self.remedy.edits and len(file.source) <= _LONGEST_FILE:
            return patched(JobSource.of(file, models.Namespace.default_pool(job.namespace)), job)
        return Patch(None, [])

    @property
    def edited_file(self) -> Submission | None:
        """With the values of its variables, which are kept with it."""
        source = self.patch.source
        return replace(self.file, source=source.text, variable_flags=source.variables) if self.file and source else None

    @property
    def for_the_form(self) -> str:
        file = self.edited_file
        return to_text([file.source, file.variable_flags]) if file else ""

    @property
    def diff(self) -> str:
        """We don't know what the file is called."""
        job, file, text = self.remedy.change.job, self.file, self.patch.text
        if not (job and file and text):
            return ""
        ending = "json" if file.format == "json" else "nomad.hcl"
        return unified_diff(f"{re.sub(r'[^A-Za-z0-9_-]', '_', job.id)}.{ending}", file.source, text)

    @property
    def has_more(self) -> bool:
        """Than its lines."""
        return any((self.patch.text, self.patch.advice, self.remedy.commands, self.remedy.client_config))

    def lines(self, request: HttpRequest) -> list[Line]:
        """The edit under the file's line numbers, or else under the names of its blocks; then the cluster's change."""
        edits = hunks(self.file.source, self.patch.text) if self.file and self.patch.text else self.remedy.edits
        lines = []
        for hunk in edits:
            indent = min(len(line) - len(line.lstrip()) for line in (*hunk.remove, *hunk.add))
            lines.append(Line("@", f"job file, {hunk.place}" if self.patch.text else hunk.place))
            lines += [
                Line(sign, text[indent:]) for sign, side in (("-", hunk.remove), ("+", hunk.add)) for text in side
            ]
        return lines + change_lines(request, current_snapshot(), replace(self.remedy.change, job=None))


def stored_file(key: JobKey) -> Submission | None:
    """If it gives the job as that is now."""
    job = models.Job.find(models.of_job(key))
    file = file_of(job) if job else None
    return file.submission if file and same_spec(file.job, file.current) else None

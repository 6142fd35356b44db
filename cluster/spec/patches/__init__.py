"""An edit to a job, made in the file that the job came from. Nothing else in the file changes.

Each way of making an edit is only a guess. It is kept if the file then reads as a job that is nearer to the wanted one.
"""

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from cluster.spec.admission import completed
from cluster.spec.base import Json
from cluster.spec.commands import shell_command
from cluster.spec.errors import Invalid
from cluster.spec.files import is_json, read_job_file
from cluster.spec.hcl.lexer import clean
from cluster.spec.hcl.writing import written
from cluster.spec.job import Job, Submission, TaskGroup
from cluster.spec.job_updates import same_spec
from cluster.spec.patches.edits import Edit, as_hcl, edits_between, itemized, where
from cluster.spec.patches.in_hcl import HclFile
from cluster.spec.patches.in_json import JsonFile
from cluster.spec.patches.lines import as_saved

_MOST_READS, _MOST_CHARACTERS_READ = 200, 2_000_000
_NOT_THE_SAME = "The file can't be made to give exactly the job that was tried."


@dataclass(frozen=True)
class JobSource:
    """With all that it takes to read it. See `parse_job`."""

    text: str
    variables: dict[str, str] = field(default_factory=dict)
    var_files: Collection[str] = ()
    ambient: dict[str, str] = field(default_factory=dict)
    folder: Path | None = None
    default_pool: str = "default"  # of its namespace

    @classmethod
    def of(cls, submission: Submission, default_pool: str = "default") -> "JobSource":
        var_files = list(filter(None, [submission.variables]))
        return cls(submission.source, submission.variable_flags, var_files, default_pool=default_pool)

    def job(self, text: str, namespace: str) -> Job:
        return completed(self.read(text), namespace, lambda _: self.default_pool)

    def read(self, text: str | None = None) -> Json:
        return read_job_file(
            self.text if text is None else text,
            variables=self.variables,
            var_files=list(self.var_files),
            ambient=self.ambient,
            folder=self.folder,
        )


class Patch(NamedTuple):
    text: str | None  # the whole file, which reads as the wanted job
    advice: list[str]  # or else, what must be changed by hand


def patched(file: JobSource, wanted: Job) -> Patch:
    try:
        text = clean(file.text)
        job = file.job(text, wanted.namespace)
    except Invalid:
        return Patch(None, [_NOT_THE_SAME])
    reads = iter(range(min(_MOST_READS, max(_MOST_CHARACTERS_READ // len(text), 3))))
    edits, failed = _edits(job, wanted), set[Edit]()
    while edit := next((edit for edit in edits if edit not in failed), None):
        for changed, result in _readable(file, _parsed(text).ways(edit), reads, wanted.namespace):
            if Counter(left := _edits(result, wanted)) < Counter(edits):
                text, job, edits = changed, result, left
                break
        else:
            failed.add(edit)
    if same_spec(_ports_in_order(job), _ports_in_order(wanted)):
        return Patch(as_saved(file.text, text), [])
    original = _parsed(clean(file.text))
    return Patch(None, [_advice(file, original, edit) for edit in edits] or [_NOT_THE_SAME])


def _edits(old: Job, new: Job) -> list[Edit]:
    return list(itemized(edits_between(old, new)))


def _parsed(text: str) -> HclFile | JsonFile:
    return JsonFile(text) if is_json(text) else HclFile(text)


def _readable(file: JobSource, texts: Iterator[str], reads: Iterator[int], namespace: str) -> Iterator[tuple[str, Job]]:
    """A job need not be valid before its last edit is made."""
    for text, _ in zip(texts, reads, strict=False):
        with suppress(Invalid):
            yield text, file.job(text, namespace)


def _ports_in_order(job: Job) -> Job:
    """A port that becomes dynamic keeps its place in the file, which has no bearing on placement."""

    def ordered(group: TaskGroup) -> TaskGroup:
        ports = (sorted(network.dynamic_ports, key=lambda port: port.label) for network in group.networks)
        return replace(group, networks=[replace(network, dynamic_ports=next(ports)) for network in group.networks])

    return replace(job, task_groups=list(map(ordered, job.task_groups)))


def _advice(file: JobSource, parsed: HclFile | JsonFile, edit: Edit) -> str:
    setter = parsed.setter(edit) if edit.new is not None else None
    if setter is None:
        [hunk] = as_hcl([edit])
        old, new = (" ".join(" ".join(lines).split()) for lines in (hunk.remove, hunk.add))
        deed = f"write {new}" if new else f"remove {old}"
        return f"In {hunk.place}, {deed}."
    line, text, names = setter
    value = edit.new if isinstance(edit.new, str) else written(edit.new)
    for name in names:
        with suppress(Invalid):
            if _gives(file, name, value, edit):
                flag = shell_command("-var", f"{name}={value}")
                return f"Line {line} takes a variable that is set outside the file: give {flag}."
    return f"Change `{text:.200}` on line {line} so that it gives {written(edit.new)} in {where(edit.place)}."


def _gives(file: JobSource, name: str, value: str, edit: Edit) -> bool:
    """Whether that value of the variable makes the edit, and no other."""
    other = JobSource(file.text, {**file.variables, name: value}, file.var_files, file.ambient, file.folder)
    return _edits(completed(file.read()), completed(other.read())) == [edit]

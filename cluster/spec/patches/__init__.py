"""An edit to a job, made in the file that the job came from. Nothing else in the file changes.

Each way of making an edit is only a guess. It is kept if the file then reads as a job that is nearer to the wanted one.
"""

import dataclasses
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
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
from cluster.spec.patches.edits import LABEL, WHOLE, Edit, as_hcl, edits_between, itemized, where
from cluster.spec.patches.in_hcl import HclFile
from cluster.spec.patches.in_json import JsonFile
from cluster.spec.patches.lines import as_saved

_MOST_READS, _MOST_CHARACTERS_READ = 200, 2_000_000
_NOT_THE_SAME = "The file can't be made to give exactly the job that was tried."


@dataclasses.dataclass(frozen=True)
class JobSource:
    """With all that it takes to read it. See `parse_job`."""

    text: str
    variables: dict[str, str] = dataclasses.field(default_factory=dict)
    var_files: Collection[str] = ()
    ambient: dict[str, str] = dataclasses.field(default_factory=dict)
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
    source: JobSource | None = None  # reads as the wanted job too, but may need other values for its variables


def patched(file: JobSource, wanted: Job) -> Patch:
    try:
        source, job = _edited(file, wanted, loosely=False)
    except Invalid:
        return Patch(None, [_NOT_THE_SAME])
    if not same_spec(_ports_in_order(job), _ports_in_order(wanted)):
        original = _parsed(clean(file.text))
        return Patch(None, [_advice(original, edit) for edit in _edits(job, wanted)] or [_NOT_THE_SAME])
    given = [(name, value) for name, value in source.variables.items() if file.variables.get(name) != value]
    advice = [
        f"The variable {name} is set outside the file: give {shell_command('-var', f'{name}={value}')}."
        for name, value in given
    ]
    return Patch(None if advice else source.text, advice, source)


def loosely_patched(file: JobSource, wanted: Job) -> tuple[str, Job]:
    """A variable or a local is changed even if it sets more than the edit. The job is yet to be tried."""
    source, job = _edited(file, wanted, loosely=True)
    return source.text, job


def _edited(file: JobSource, wanted: Job, *, loosely: bool) -> tuple[JobSource, Job]:
    """As far as it gets. Of several numbers the smallest comes last, and so holds where they share a variable."""
    source = dataclasses.replace(file, text=clean(file.text))
    job = source.job(source.text, wanted.namespace)
    reads = iter(range(min(_MOST_READS, max(_MOST_CHARACTERS_READ // len(source.text), 3))))
    edits, left_alone = _edits(job, wanted), set[object]()
    while open_edits := [edit for edit in edits if not left_alone & {edit, (edit.place, edit.name)}]:
        edit = max(open_edits, key=lambda edit: edit.new if isinstance(edit.new, int) else 0)
        for changed, result in _readable(_ways(source, edit, not loosely), reads, wanted.namespace):
            left = _edits(result, wanted)
            exact = Counter(left) < Counter(edits) and _free_form(result) == _free_form(job)
            if exact or (loosely and edit.name not in (LABEL, WHOLE) and edit not in left):
                source, job, edits = changed, result, left
                left_alone |= set() if exact else {(edit.place, edit.name)}
                break
        else:
            left_alone.add(edit)
    return dataclasses.replace(source, text=as_saved(file.text, source.text)), job


def _ways(source: JobSource, edit: Edit, by_variables: bool) -> Iterator[JobSource]:
    parsed = _parsed(source.text)
    yield from (dataclasses.replace(source, text=text) for text in parsed.ways(edit))
    if by_variables and edit.new is not None and (setter := parsed.setter(edit)):
        value = edit.new if isinstance(edit.new, str) else written(edit.new)
        yield from (dataclasses.replace(source, variables={**source.variables, name: value}) for name in setter[2])


def _edits(old: Job, new: Job) -> list[Edit]:
    return list(itemized(edits_between(old, new)))


def _free_form(job: Job) -> list[object]:
    """What edits pass over."""
    tasks = ((task.config, task.env, task.meta) for group in job.task_groups for task in group.tasks)
    return [job.meta, *(group.meta for group in job.task_groups), *tasks]


def _parsed(text: str) -> HclFile | JsonFile:
    return JsonFile(text) if is_json(text) else HclFile(text)


def _readable(sources: Iterator[JobSource], reads: Iterator[int], namespace: str) -> Iterator[tuple[JobSource, Job]]:
    """A job need not be valid before its last edit is made."""
    for source, _ in zip(sources, reads, strict=False):
        with suppress(Invalid):
            yield source, source.job(source.text, namespace)


def _ports_in_order(job: Job) -> Job:
    """A port that becomes dynamic keeps its place in the file, which has no bearing on placement."""

    def ordered(group: TaskGroup) -> TaskGroup:
        ports = (sorted(network.dynamic_ports, key=lambda port: port.label) for network in group.networks)
        return replace(group, networks=[replace(network, dynamic_ports=next(ports)) for network in group.networks])

    return replace(job, task_groups=list(map(ordered, job.task_groups)))


def _advice(parsed: HclFile | JsonFile, edit: Edit) -> str:
    if setter := parsed.setter(edit) if edit.new is not None else None:
        line, text, _ = setter
        return f"Change `{text:.200}` on line {line} so that it gives {written(edit.new)} in {where(edit.place)}."
    [hunk] = as_hcl([edit])
    old, new = (" ".join(" ".join(lines).split()) for lines in (hunk.remove, hunk.add))
    return f"In {hunk.place}, {f'write {new}' if new else f'remove {old}'}."

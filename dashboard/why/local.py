"""Job files on this machine, read as the `nomad` command would read them."""

import dataclasses
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from cluster.spec.admission import admit
from cluster.spec.base import Json
from cluster.spec.errors import Invalid
from cluster.spec.files import is_json, locate_all, text_of
from cluster.spec.hcl import declared_variables
from cluster.spec.job import Job
from cluster.spec.patches import JobSource
from cluster.spec.reading import folded

STANDARD_INPUT = "-"
_MOST_MB = 32  # as for a request's body
_VARIABLE_PREFIX = "NOMAD_VAR_"


class LocalJob(NamedTuple):
    name: str  # of its file
    file: JobSource
    raw: Json  # as written, with its namespace
    job: Job

    @property
    def path(self) -> str:
        """For a diff: from the current folder if the file is within it, else from the root. `patch` follows no link."""
        real = Path(self.name).resolve()
        base = Path.cwd() if real.is_relative_to(Path.cwd()) else real.anchor
        return "stdin" if self.name == STANDARD_INPUT else str(real.relative_to(base))

    def with_default_pool(self, pool: str) -> "LocalJob":
        """Its namespace's, which only the server knows."""
        if pool == self.file.default_pool:
            return self
        job = admit(self.raw, default_pool=lambda _: pool).job
        return self._replace(file=dataclasses.replace(self.file, default_pool=pool), job=job)


def read_jobs(
    names: Sequence[str], variables: Mapping[str, str], var_files: Sequence[str], namespace: str
) -> list[LocalJob]:
    """Of several files, each gets the variables that it declares."""
    texts, var_texts = {name: read_text(name) for name in names}, [read_text(name) for name in var_files]
    ambient = {
        key.removeprefix(_VARIABLE_PREFIX): value
        for key, value in os.environ.items()
        if key.startswith(_VARIABLE_PREFIX)
    }
    if all(map(is_json, texts.values())) and (variables or var_files):
        raise Invalid(f"{names[0]}: -var and -var-file are for HCL, and this is JSON")
    jobs = []
    for name, text in texts.items():
        with _naming(name):
            own = _declared(text, variables) if len(texts) > 1 else dict(variables)
            jobs.append(_read(name, JobSource(text, own, var_texts, ambient, Path(name).parent), namespace))
    if unused := [name for name in variables if not any(name in local.file.variables for local in jobs)]:
        raise Invalid(f'a value is given for "{unused[0]}", but none of the files declares such a variable')
    first_of: dict[object, str] = {}
    for local in jobs:
        if (first := first_of.setdefault(local.job.key, local.name)) != local.name:
            raise Invalid(f'{first} and {local.name} both hold the job "{local.job.id}"')
    return jobs


def _declared(text: str, variables: Mapping[str, str]) -> dict[str, str]:
    declared = () if is_json(text) else declared_variables(text)
    return {variable.name: variables[variable.name] for variable in declared if variable.name in variables}


def _read(name: str, file: JobSource, namespace: str) -> LocalJob:
    raw = file.read()
    if not folded(raw).get("namespace"):
        raw = {**{key: value for key, value in raw.items() if key.lower() != "namespace"}, "Namespace": namespace}
    try:
        return LocalJob(name, file, raw, admit(raw).job)
    except Invalid as error:  # the server would refuse it too, but could not say on which line
        located = zip(error.problems, locate_all(file.text, error.problems, file.read), strict=True)
        raise Invalid(*(f"line {line}: {problem}" if line else problem for problem, line in located)) from None


def read_text(name: str) -> str:
    """With its byte order mark, which a patch must keep."""
    with _naming(name):
        with open(sys.stdin.fileno() if name == STANDARD_INPUT else name, "rb") as file:
            data = file.read(_MOST_MB * 2**20 + 1)
        if len(data) > _MOST_MB * 2**20:
            raise Invalid(f"The file is larger than {_MOST_MB} MB")
        text_of(data)
        return data.decode()


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Invalid(f"{name}: {error.strerror}") from None
    except Invalid as error:
        raise Invalid(f"{name}: {error}") from None

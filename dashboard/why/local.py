"""A job file on this machine, read as the `nomad` command would read it."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from cluster.spec.admission import admit
from cluster.spec.base import Json
from cluster.spec.errors import Invalid
from cluster.spec.files import is_json, locate_all, read_job_file, text_of

STANDARD_INPUT = "-"
_MOST_MB = 32  # as for a request's body
_VARIABLE_PREFIX = "NOMAD_VAR_"


def read_job(name: str, variables: Mapping[str, str], var_files: Sequence[str]) -> Json:
    text, var_texts = _text(name), [_text(one) for one in var_files]
    ambient = {
        key.removeprefix(_VARIABLE_PREFIX): value
        for key, value in os.environ.items()
        if key.startswith(_VARIABLE_PREFIX)
    }
    with _naming(name):
        if is_json(text) and (variables or var_files):
            raise Invalid("-var and -var-file are for HCL, and this is JSON")
        folder = Path(name).parent
        read = partial(read_job_file, variables=variables, var_files=var_texts, ambient=ambient, folder=folder)
        job = read(text)
        try:
            admit(job)  # the server would refuse it too, but could not say on which line
        except Invalid as error:
            located = zip(error.problems, locate_all(text, error.problems, read), strict=True)
            raise Invalid(*(f"line {line}: {problem}" if line else problem for problem, line in located)) from None
    return job


def _text(name: str) -> str:
    with _naming(name):
        with open(sys.stdin.fileno() if name == STANDARD_INPUT else name, "rb") as file:
            data = file.read(_MOST_MB * 2**20 + 1)
        if len(data) > _MOST_MB * 2**20:
            raise Invalid(f"The file is larger than {_MOST_MB} MB")
        return text_of(data)


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Invalid(f"{name}: {error.strerror}") from None
    except Invalid as error:
        raise Invalid(f"{name}: {error}") from None

"""What the Submit page's form holds: a job file, and the values of its variables."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from typing import NamedTuple

import msgspec
from django.http import HttpRequest

from cluster import models
from cluster.models.stored import to_text
from cluster.spec.admission import Admitted, admit
from cluster.spec.base import Json
from cluster.spec.errors import Invalid, Refusal
from cluster.spec.files import is_json, locate_all, read_job_file
from cluster.spec.hcl import HclError, Variable, declared_variables
from cluster.spec.job import Submission
from cluster.spec.reading import InvalidJson, folded

_FIELD = "var."


class Problem(NamedTuple):
    text: str
    line: int | None = None
    excerpt: tuple[tuple[int, str], ...] = ()


class Field(NamedTuple):
    variable: Variable
    value: str | None  # None leaves it to a variables file, or the default

    @property
    def rows(self) -> int:
        return min((self.value or "").count("\n") + 1, 8)

    @property
    def may_be_empty(self) -> bool:
        """Whether a blank field can mean two things."""
        return self.value == "" or (self.variable.type in ("", "string") and self.variable.default != "")


@dataclass(frozen=True)
class Draft:
    source: str
    values: dict[str, str]  # that were given for variables
    var_file: str

    @classmethod
    def sent_with(cls, request: HttpRequest) -> "Draft":
        def typed(name: str) -> str:
            return request.POST.get(name, "").replace("\r\n", "\n")  # browsers send every line break as CRLF

        filled = {name.removeprefix(_FIELD): typed(name) for name in request.POST if name.startswith(_FIELD)}
        values = dict.fromkeys(request.POST.getlist("empty"), "")
        values |= {name: text for name, text in filled.items() if text}
        draft = cls(typed("source"), values, typed("var_file"))
        # A remedy's button brings the edited text, which must not take the place of one that was typed since.
        planned, _, edited = typed("use").partition(":")
        if edited and planned == draft.digest:
            with suppress(msgspec.DecodeError):
                source, given = msgspec.json.decode(edited, type=tuple[str, dict[str, str]])
                return cls(source, values | given, draft.var_file)
        return draft

    def missed_edit(self, request: HttpRequest) -> bool:
        """Whether a remedy's button was pressed, and its edit not made."""
        return "use" in request.POST and not request.POST["use"].endswith(
            to_text([self.source, self.submission.variable_flags])
        )

    @cached_property
    def fields(self) -> list[Field]:
        try:
            variables = [] if is_json(self.source) else declared_variables(self.source)
        except Invalid:  # reading the job reports it. Until it is mended, the values stay
            variables = [Variable(name, "", "", "", required=False) for name in self.values]
        return [Field(variable, self.values.get(variable.name)) for variable in variables]

    @property
    def hidden_fields(self) -> list[tuple[str, str]]:
        """They keep the values of variables that the text does not declare just now, as when a name is mistyped."""
        shown = {field.variable.name for field in self.fields}
        spare = {name: value for name, value in self.values.items() if name not in shown}
        return [(_FIELD + name, value) if value else ("empty", name) for name, value in spare.items()]

    @cached_property
    def submission(self) -> Submission:
        values = {field.variable.name: field.value for field in self.fields if field.value is not None}
        return Submission(self.source, "json" if is_json(self.source) else "hcl2", values, self.var_file)

    @property
    def digest(self) -> str:
        """Tells whether the text to run is the one that was planned. The job itself may hold a time or a random ID."""
        return sha256(to_text(self.submission).encode()).hexdigest()

    def to_keep(self) -> Submission | None:
        """A printout of a stored job is nobody's file, and must not take the place of one."""
        printout = is_json(self.source) and folded(self._read(self.source)).get("createindex")
        return None if printout else self.submission

    def admitted(self) -> Admitted:
        return admit(self._read(self.source), default_pool=models.Namespace.default_pool)

    def _read(self, text: str) -> Json:
        var_files = [self.var_file] if self.var_file.strip() else []
        return read_job_file(text, variables=self.submission.variable_flags, var_files=var_files)

    def problems(self, refusal: Refusal) -> list[Problem]:
        lines = list(enumerate(self.source.split("\n"), 1))

        def at(text: str, line: int | None) -> Problem:
            return Problem(text, line, tuple(lines[max(line - 2, 0) : line + 1]) if line else ())

        if isinstance(refusal, HclError):
            return [Problem(str(refusal)) if refusal.source else at(refusal.cause, refusal.line)]
        if isinstance(refusal, InvalidJson):
            return [at(str(refusal).replace(f"line {refusal.line}, ", ""), refusal.line)]
        texts = refusal.problems if isinstance(refusal, Invalid) else (str(refusal),)
        return list(map(at, texts, locate_all(self.source, texts, self._read)))

"""Which part of a job file causes a problem of admission: the smallest one without which the problem is gone."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from time import thread_time

from cluster.spec.admission import admit
from cluster.spec.base import Json
from cluster.spec.errors import Invalid
from cluster.spec.hcl import HclError
from cluster.spec.outline import Part

_SECONDS = 1.5  # of reading a file again. After that, a problem's words alone decide
_WORD = re.compile(r"[A-Z]+s?(?![a-z])|[A-Z]?[a-z]+")
_PLACE = re.compile(
    r"(Task group|Task|Volume|Service|Constraint|Affinity|Spread|Device|Template|Artifact)"
    r"(?:\[(\d{1,9})\])? (.*?) validation failed: "
)
_PATH = re.compile(r"Job((?:\.\w+(?:\[\d{1,9}\])?)+)")
_PATH_STEP = re.compile(r"\.(\w+)(?:\[(\d+)\])?")
_PLURALS = {"Task group": "TaskGroups", "Affinity": "Affinities"}
_MEMBERS = ("taskgroups", "tasks")
_FREE_FORM = ("config", "env", "meta")
_CONTEXT = ("id", "type", "name", "label")  # many problems quote these or depend on them, so they come last


class _OutOfTime(Exception):
    pass


class Blame:
    """For one file. `read` turns its text into a job, with the values of its variables."""

    def __init__(self, text: str, job: Part, read: Callable[[str], Json]) -> None:
        self._text, self._job, self._read = text, job, read
        self._deadline = thread_time() + _SECONDS
        self._found: dict[str, Counter[str] | None] = {}

    def cause_of(self, problem: str) -> Part:
        if path := _PATH.match(problem):
            return _at_path(self._job, path[1])
        places, complaint = _places(self._job, problem)
        mentioned = sorted(_mentions(places[-1], complaint), key=lambda mention: -mention[0])
        try:
            if self._count(complaint, self._text):
                if cause := self._search(places, complaint):
                    return cause
                # Leaving out what is blank changes nothing, and a label can't be left out.
                mentioned = [(score, part) for score, part in mentioned if part.is_blank or not part.end]
        except _OutOfTime:
            pass
        return mentioned[0][1] if mentioned else places[-1]

    def _search(self, places: list[Part], complaint: str) -> Part | None:
        """In the place that the problem names, then in what that inherits from the blocks around it."""
        *around, place = places
        beside = ([part for part in _own(outer) if place not in (part, *part.parts)] for outer in reversed(around))
        for parts in (place.parts, *beside):
            if cause := self._among([part for part in parts if part not in places], complaint):
                return cause
        return None

    def _among(self, parts: list[Part], complaint: str) -> Part | None:
        for part in _likeliest_first(parts, complaint):
            if self._causes(part, complaint):
                later = (other for other in reversed(parts) if other.key == part.key and other.at > part.at)
                cause = next((other for other in later if self._causes(other, complaint)), part)  # of two that clash
                return self._among(cause.parts, complaint) or cause
        return None

    def _causes(self, part: Part, complaint: str) -> bool:
        left = self._count(complaint, part.left_out_of(self._text)) if part.end else None
        return left is not None and left < (self._count(complaint, self._text) or 0)

    def _count(self, complaint: str, text: str) -> int | None:
        """None if the text can't be read."""
        if text not in self._found:
            if thread_time() > self._deadline:
                raise _OutOfTime
            self._found[text] = self._complaints(text)
        found = self._found[text]
        return None if found is None else found[_gist(complaint)]

    def _complaints(self, text: str) -> Counter[str] | None:
        try:
            admit(self._read(text))
        except HclError:
            return None
        except Invalid as refusal:
            return Counter(_gist(problem) for problem in refusal.problems)
        return Counter()


def _likeliest_first(parts: list[Part], complaint: str) -> list[Part]:
    def score(part: Part) -> float:
        return max((score for score, _ in _mentions(Part(0, "", parts=[part]), complaint)), default=0)

    context = [part for part in parts if part.key.lower() in _CONTEXT]
    return [*sorted((part for part in parts if part not in context), key=score, reverse=True), *filter(score, context)]


def _gist(problem: str) -> str:
    """Without its places and numbers, which shift when something else is left out."""
    return re.sub(r"\d+", "", _PLACE.sub("", problem))


def _own(block: Part) -> list[Part]:
    return [part for part in block.parts if part.key.lower() not in _MEMBERS]


def _at_path(part: Part, path: str) -> Part:
    for key, index in _PATH_STEP.findall(path):
        part = _nth(part.under(key), int(index or 0)) or part
    return part


def _places(job: Part, problem: str) -> tuple[list[Part], str]:
    """The blocks that the problem starts by naming, from the job inwards, and the rest of it."""
    places = [job]
    while place := _PLACE.match(problem):
        places += filter(None, [_placed_in(places[-1], *place.groups())])
        problem = problem[place.end() :]
    return places, problem


def _nth(parts: list[Part], index: int) -> Part | None:
    return parts[index] if 0 <= index < len(parts) else None


def _placed_in(owner: Part, kind: str, index: str | None, name: str) -> Part | None:
    """A place is named by its label, or counted from 1; a service is counted from 0."""
    key = _PLURALS.get(kind, f"{kind}s")
    parts = [part for holder in (owner, *owner.under("Resources")) for part in holder.under(key)]
    if index:
        return _nth(parts, int(index))
    named = [part for part in parts if part.text == name]
    by_key = [inner for part in parts for inner in part.parts if inner.key == name and not inner.name]
    counted = parts[int(name) - 1 :] if re.fullmatch("[0-9]{1,9}", name) else []
    return _nth(named or (by_key if kind == "Volume" else []) or counted or parts, 0)


def _words(text: str) -> set[str]:
    return {word.lower().removesuffix("s") for word in _WORD.findall(text)}


def _mentions(place: Part, complaint: str) -> Iterator[tuple[float, Part]]:
    """The parts whose name or value the complaint uses. One within a part that is named too scores higher."""
    words, values = _words(complaint), set(re.findall(r"(?<!\w')(?<!\w)[\w./-]*\w", complaint))

    def within(owner: Part, owner_score: float) -> Iterator[tuple[float, Part]]:
        for part in owner.parts:
            spellings = [own for name in (part.key, part.name) if (own := _words(name))]
            quoted = part.text in values or (len(part.text) > 3 and part.text in complaint)
            score = max((len(own & words) ** 2 / len(own) for own in spellings), default=0) + quoted
            if score and (part.key.lower() not in _MEMBERS or quoted):
                yield owner_score + score, part
            if part.key.lower() not in _MEMBERS + _FREE_FORM:
                yield from within(part, owner_score + score if score else owner_score - 0.25)

    return within(place, 0)

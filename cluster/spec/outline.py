"""Where the parts of a job lie in its file, and which of them a validation problem is about."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from cluster.spec.base import nomad_name
from cluster.spec.hcl.blocks.job import JOB
from cluster.spec.hcl.errors import reported
from cluster.spec.hcl.parser import parse_file
from cluster.spec.hcl.shapes import Nested, Shape
from cluster.spec.hcl.syntax import Block, Literal
from cluster.spec.limits import MAX_NESTING

_JSON_TOKEN = re.compile(r'"(?P<string>(?:[^"\\]|\\.)*+)"?(?P<colon>\s*+:)?|[{}\[\]]|[\w.+-]++')
_WORD = re.compile(r"[A-Z]+s?(?![a-z])|[A-Z]?[a-z]+")
_PLACE = re.compile(
    r"(Task group|Task|Volume|Service|Constraint|Affinity|Spread|Device|Template)"
    r"(?:\[(\d{1,9})\])? (.*?) validation failed: "
)
_PATH = re.compile(r"Job((?:\.\w+(?:\[\d{1,9}\])?)+)")
_PATH_STEP = re.compile(r"\.(\w+)(?:\[(\d+)\])?")
_PLURALS = {"Task group": "TaskGroups", "Affinity": "Affinities"}
_MEMBERS = ("taskgroups", "tasks")  # a problem within one would name it as its place
_FREE_FORM = ("config", "env", "meta")


@dataclass
class Part:
    """An argument or a block, or a JSON field. Each object of a JSON list is a part, under the list's key."""

    at: int
    key: str  # in the API's JSON
    name: str = ""  # in HCL
    text: str = ""  # its label, or its value if that is plain
    parts: list["Part"] = field(default_factory=list)

    def under(self, key: str) -> list["Part"]:
        return [part for part in self.parts if part.key.lower() == key.lower()]


def hcl_outline(text: str) -> Part:
    with reported(text):
        jobs = [_block_outline(block, "Job", JOB) for block in parse_file(text).blocks if block.name == "job"]
    if not jobs:
        return Part(0, "Job")
    lone_tasks = [Part(task.at, "TaskGroups", text=task.text, parts=[task]) for task in jobs[0].under("Tasks")]
    return Part(0, "Job", parts=[Part(jobs[0].at, "ID", text=jobs[0].text), *lone_tasks, *jobs[0].parts])


def _block_outline(block: Block, key: str, shape: Shape) -> Part:
    outline = Part(block.at, key, block.name, "".join(block.labels))
    for name, argument in block.arguments.items():
        value = argument.value.value if isinstance(argument.value, Literal) else ""
        outline.parts.append(Part(argument.at, _json_key(shape, name), name, str(value)))
    for inner in block.blocks:
        if inner.name == "dynamic" and inner.labels and inner.blocks:
            inner = Block(inner.at, inner.labels[0], [], inner.blocks[0].arguments, inner.blocks[0].blocks)
        kind = shape.fields.get(inner.name)
        inner_shape = kind.shape if isinstance(kind, Nested) else Shape({})
        outline.parts.append(_block_outline(inner, _json_key(shape, inner.name), inner_shape))
    return outline


def _json_key(shape: Shape, name: str) -> str:
    return (name in shape.fields and shape.fields[name].key) or nomad_name(name)


def json_outline(text: str) -> Part:
    """Python's JSON reader keeps no positions, so this follows the brackets itself."""
    top = Part(0, "")
    unclosed = [(top, True)]  # each with whether it is a list
    for token in _JSON_TOKEN.finditer(text):
        owner, is_list = unclosed[-1]
        latest = owner.parts[-1] if owner.parts else owner
        if token["colon"]:
            owner.parts.append(Part(token.start(), token["string"]))
        elif token[0] in ("}", "]"):
            unclosed = unclosed[:-1] or unclosed
        elif token[0] not in ("{", "["):
            latest.text = token[0] if token["string"] is None else token["string"]
            owner.text = latest.text if latest.key.lower() in ("name", "label") else owner.text
        elif len(unclosed) > MAX_NESTING:
            break
        elif token[0] == "[":
            unclosed.append((owner, True))
        else:
            if is_list and (latest.parts or latest is top):
                owner.parts.append(latest := Part(token.start(), latest.key))
            latest.at = token.start() if is_list else latest.at
            unclosed.append((latest, False))
    document = top.parts[0] if top.parts else top
    return next(iter(document.under("Job")), document)


def subject_of(problem: str, job: Part) -> Part:
    """Follows the places that the problem names, then looks there for its words."""
    part = job
    if path := _PATH.match(problem):
        for key, index in _PATH_STEP.findall(path[1]):
            part = _nth(part.under(key), int(index or 0)) or part
        return part
    while place := _PLACE.match(problem):
        part = _placed_in(part, *place.groups()) or part
        problem = problem[place.end() :]
    mentions = _mentions(part, _words(problem), set(re.findall(r"[\w./-]*\w", problem)), 0)
    return max(mentions, key=lambda mention: mention[0], default=(0, part))[1]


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


def _mentions(owner: Part, words: set[str], values: set[str], owner_score: float) -> Iterator[tuple[float, Part]]:
    """The parts whose name or value the problem uses. One within a part that is named too scores higher."""
    for part in owner.parts:
        spellings = [own for name in (part.key, part.name) if (own := _words(name))]
        score = max((len(own & words) ** 2 / len(own) for own in spellings), default=0) + (part.text in values)
        if score and (part.key.lower() not in _MEMBERS or part.text in values):
            yield owner_score + score, part
        if part.key.lower() not in _MEMBERS + _FREE_FORM:
            yield from _mentions(part, words, values, owner_score + score if score else owner_score - 0.25)

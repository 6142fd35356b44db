"""Where the parts of a job lie in its file."""

import re
from dataclasses import dataclass, field

from cluster.spec.base import nomad_name
from cluster.spec.hcl.blocks.job import JOB
from cluster.spec.hcl.errors import reported
from cluster.spec.hcl.parser import parse_file
from cluster.spec.hcl.shapes import Nested, Shape
from cluster.spec.hcl.syntax import Block, Literal
from cluster.spec.limits import MAX_NESTING

_JSON_TOKEN = re.compile(r'"(?P<string>(?:[^"\\]|\\.)*+)"?(?P<colon>\s*+:)?|[{}\[\]]|[\w.+-]++')


@dataclass(eq=False)
class Part:
    """An argument or a block, or a JSON field. Each object of a JSON list is a part, under the list's key."""

    at: int
    key: str  # in the API's JSON
    name: str = ""  # in HCL
    text: str = ""  # its label, or its value if that is plain
    parts: list["Part"] = field(default_factory=list)
    start: int = 0  # of what to cut to leave it out
    end: int = 0  # 0 if it can't be left out
    is_blank: bool = False

    def left_out_of(self, text: str) -> str:
        return text[: self.start] + ("" if self.name else "null") + text[self.end :]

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
    outline = Part(block.at, key, block.name, "".join(block.labels), start=block.at, end=block.end)
    for name, argument in block.arguments.items():
        value = argument.value.value if isinstance(argument.value, Literal) else None
        part = Part(argument.at, _json_key(shape, name), name, "" if value is None else str(value))
        part.start, part.end, part.is_blank = argument.at, argument.end, value == ""
        outline.parts.append(part)
    for inner in block.blocks:
        if inner.name == "dynamic" and inner.labels and inner.blocks:
            inner = Block(inner.at, inner.labels[0], [], inner.blocks[0].arguments, inner.blocks[0].blocks, inner.end)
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
            owner.end = owner.end if is_list else token.end()
            unclosed = unclosed[:-1] or unclosed
        elif token[0] not in ("{", "["):
            latest.text = token[0] if token["string"] is None else token["string"]
            latest.start, latest.end, latest.is_blank = token.start(), token.end(), not latest.text
            owner.text = latest.text if latest.key.lower() in ("name", "label") else owner.text
        elif len(unclosed) > MAX_NESTING:
            break
        elif token[0] == "[":
            unclosed.append((owner, True))
        else:
            if is_list and (latest.parts or latest is top):
                owner.parts.append(latest := Part(token.start(), latest.key))
            latest.at = token.start() if is_list else latest.at
            latest.start = token.start()
            unclosed.append((latest, False))
    document = top.parts[0] if top.parts else top
    return next(iter(document.under("Job")), document)

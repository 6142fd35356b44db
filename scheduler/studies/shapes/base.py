"""What the questions and the results of all studies share."""

from typing import Self

from cluster.spec.admission import DefaultPool
from cluster.spec.base import Document, Json
from cluster.spec.errors import Invalid
from cluster.spec.reading import read
from cluster.spec.targets import NODE_TARGETS

EACH_NODE = "${node.unique.id}"
MAX_NAME = 256
_SHORT_NAMES = {"node": "node.unique.id", "datacenter": "node.datacenter", "class": "node.class", "pool": "node.pool"}


class BaseQuestion(Document, frozen=True, kw_only=True, tag_field="Kind"):
    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)

    @classmethod
    def admit(cls, fields: Json, namespace: str, default_pool: DefaultPool | None) -> Self:
        """From a request's fields, by their names in lower case."""
        return read(fields, cls)


class BaseResult(Document, frozen=True, kw_only=True, tag_field="Kind"):
    summary: str
    notes: list[str] = []
    commands: list[str] = []  # that carry it out on a real Nomad

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)


def admit_property(key: str, text: str) -> str:
    """A node property as a constraint names it. `meta.rack` will do for `${meta.rack}`, and `node` for each node."""
    name = text.strip()
    name = name[2:-1].strip() if name.startswith("${") and name.endswith("}") else name
    name = _SHORT_NAMES.get(name.lower(), name)
    scope, _, rest = name.partition(".")
    target = f"${{{name}}}"
    if len(name) <= MAX_NAME and (target in NODE_TARGETS or (scope in ("meta", "attr") and rest)):
        return target
    known = ", ".join(NODE_TARGETS)
    raise Invalid(f"{key} must be a node property, not {text!r:.80}: use ${{meta.NAME}}, ${{attr.NAME}}, {known}")

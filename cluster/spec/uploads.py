"""Files of nodes and of quotas, checked entry by entry. Every problem names its entry."""

from collections.abc import Callable, Iterable
from typing import Generic, NamedTuple, TypeVar

from cluster.spec.base import Json
from cluster.spec.errors import Invalid
from cluster.spec.node import Node
from cluster.spec.node_rules import admit_node
from cluster.spec.quota import Quota
from cluster.spec.reading import folded, read
from cluster.spec.scope_rules import admit_quota
from cluster.spec.stray_keys import stray_keys

D = TypeVar("D", Node, Quota)

_MOST_PROBLEMS = 20
_MOST_KEYS_NAMED = 5


class Upload(NamedTuple, Generic[D]):
    documents: list[D]
    warnings: list[str]


def checked_nodes(entries: list[Json]) -> Upload[Node]:
    return _checked(entries, Node, "ID", _not_a_node, admit_node)


def checked_quotas(entries: list[Json]) -> Upload[Quota]:
    return _checked(entries, Quota, "Name", _not_a_quota, admit_quota)


def _not_a_node(fields: Json) -> str:
    if "noderesources" in fields:
        return ""
    if "limits" in fields:
        return "it is a quota, and belongs on the list of quotas"
    return (  # it would replace a node with an empty one
        "it has no NodeResources. The list from `nomad node status -json` leaves them out: "
        "save each node with `nomad node status -json ID`"
    )


def _not_a_quota(fields: Json) -> str:
    if "limits" in fields or fields.keys() <= {"name", "description", "createindex", "modifyindex"}:
        return ""
    if fields.keys() & {"noderesources", "datacenter", "nodes"}:
        return "it is a node, and belongs on the list of nodes"
    return "it has no Limits, so it is not a quota"


def _checked(
    entries: list[Json], kind: type[D], identity: str, misfit: Callable[[Json], str], admit: Callable[[D], D]
) -> Upload[D]:
    upload: Upload[D] = Upload([], [])
    problems: list[str] = []
    first: dict[str, str] = {}
    for at, raw in enumerate(entries):
        fields, place = folded(raw), f"{kind.__name__}s[{at}]"
        name = fields.get("name") or fields.get("id")
        entry = f'{place} ("{name:.80}")' if name and isinstance(name, str) else place
        try:
            if wrong := misfit(fields):
                raise Invalid(wrong)
            document = read(raw, kind)
            upload.warnings.extend(f"{entry}: {warning}" for warning in _passed_over(raw, kind))
            admit(document)
            if (earlier := first.setdefault(fields[identity.lower()], entry)) != entry:
                raise Invalid(f'it has the same {identity} as {earlier}: "{fields[identity.lower()]}"')
            upload.documents.append(document)
        except Invalid as refusal:
            problems += [f"{entry}: {_unnamed(problem, name)}" for problem in refusal.problems]
        if len(problems) >= _MOST_PROBLEMS:
            break
    if problems:
        raise Invalid(*problems)
    return upload


def _passed_over(raw: Json, kind: type[D]) -> Iterable[str]:
    strays = list(stray_keys(raw, kind))
    if slips := [f"{key.path:.200} means nothing. Did you mean {key.meant}?" for key in strays if key.meant]:
        raise Invalid(*slips[:_MOST_KEYS_NAMED])
    named = ", ".join(f"{key.path:.200}" for key in strays[:_MOST_KEYS_NAMED])
    more = f" and {len(strays) - _MOST_KEYS_NAMED} more" if len(strays) > _MOST_KEYS_NAMED else ""
    return [f"passed over {named}{more}, which Placewise does not know."] if strays else []


def _unnamed(problem: str, name: object) -> str:
    return problem.removeprefix(f"Node {name or ''!r:.80}: ")

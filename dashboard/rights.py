"""What someone may do, and in which namespaces."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, get_args

Role = Literal["viewer", "submitter", "operator"]
ROLES: tuple[Role, ...] = get_args(Role)
EVERYWHERE = ""  # in place of a namespace


@dataclass(frozen=True)
class Rights:
    """Each role may do all that the one before it may. With no role that holds everywhere, one is confined."""

    ranks: Mapping[str, int]  # of the highest role, from 1, by namespace

    @classmethod
    def of(cls, grants: Iterable[tuple[Role, str]]) -> "Rights":
        """From pairs of a role and its namespace, which may be `EVERYWHERE`."""
        ranks: dict[str, int] = {}
        for role, namespace in grants:
            ranks[namespace] = max(ranks.get(namespace, 0), ROLES.index(role) + 1)
        return cls(ranks)

    def _rank(self, namespace: str) -> int:
        return max(self.ranks.get(EVERYWHERE, 0), self.ranks.get(namespace, 0))

    def roles(self, namespace: str = EVERYWHERE) -> tuple[Role, ...]:
        """The highest role there, and those below."""
        return ROLES[: self._rank(namespace)]

    def may(self, role: Role, namespace: str = EVERYWHERE) -> bool:
        return role in self.roles(namespace)

    def may_somewhere(self, role: Role) -> bool:
        return any(self.may(role, namespace) for namespace in self.ranks)

    def namespaces(self, role: Role = "viewer") -> frozenset[str] | None:
        """Where the role holds. None is everywhere."""
        return None if self.may(role) else frozenset(name for name in self.ranks if self.may(role, name))

    def within(self, limit: "Rights") -> "Rights":
        """What both allow."""
        ranks = {name: min(self._rank(name), limit._rank(name)) for name in {*self.ranks, *limit.ranks}}
        return Rights({name: rank for name, rank in ranks.items() if rank})

    def __str__(self) -> str:
        everywhere = self.roles()[-1:]
        places = sorted(name for name, rank in self.ranks.items() if rank > self._rank(EVERYWHERE))
        return ", ".join([*everywhere, *(f"{self.roles(name)[-1]} in {name}" for name in places)]) or "none"


NONE = Rights({})
ALL = Rights.of([("operator", EVERYWHERE)])

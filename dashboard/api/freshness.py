"""What every answer of a mirror says about its own age."""

import time
from typing import Any, NamedTuple

import msgspec

from cluster import history
from cluster.mirror.absences import gaps_between
from cluster.mirror.status import status_if_mirror

STALE_HEADER = "X-Placewise-Stale"
_MILLISECOND = 1_000_000


class Freshness(NamedTuple):
    """The default is that of a cluster of our own."""

    age_ms: int = 0
    doubt: str = ""  # a sentence, if the mirror is stale or not whole
    gaps: tuple[str, ...] = ()

    @property
    def headers(self) -> dict[str, str]:
        return {"X-Nomad-LastContact": str(self.age_ms), **({STALE_HEADER: self.doubt} if self.doubt else {})}

    def warned(self, answer: Any, *, of_gaps: bool) -> Any:
        """A document with the warnings first in its `Warnings`. Lists and tables have no place for them."""
        lines = [*filter(None, [self.doubt]), *(self.gaps if of_gaps else ())]
        if not lines or not isinstance(answer, msgspec.Struct):
            return answer
        fields = msgspec.to_builtins(answer)
        own = fields.get("Warnings", [])
        return fields | {"Warnings": "\n".join([*lines, own]).strip() if isinstance(own, str) else [*lines, *own]}


def read_freshness(*, with_cause: bool = True) -> Freshness:
    """The cause may name a job, so it is not for everyone."""
    if moment := history.viewed():
        return Freshness(doubt=" ".join(gap.text for gap in gaps_between(moment.time, moment.time)))
    status, now = status_if_mirror(), time.time_ns()
    if status is None:
        return Freshness()
    doubt = status.doubt(now)
    if doubt and with_cause:  # it has to fit in a header
        doubt = " ".join(f"{doubt} {status.problem_told}".encode("ascii", "replace").decode().split())
    return Freshness(status.age(now) // _MILLISECOND, doubt, tuple(gap.text for gap in status.gaps))

"""Running a study of any kind, part by part and in several processes. Parts and what they find are JSON."""

from collections.abc import Sequence
from typing import Any

import msgspec

from cluster.spec.errors import Invalid
from scheduler.core.world import World
from scheduler.studies.consolidation import CONSOLIDATION
from scheduler.studies.purchase import PURCHASE
from scheduler.studies.rebalance import REBALANCE
from scheduler.studies.shapes import Question, Result
from scheduler.studies.study import Part, Progress, Study
from scheduler.studies.survival import SURVIVAL
from scheduler.studies.waves import WAVES

STUDIES: dict[str, Study[Any, Any, Any]] = {
    "survival": SURVIVAL,
    "purchase": PURCHASE,
    "consolidation": CONSOLIDATION,
    "waves": WAVES,
    "rebalance": REBALANCE,
}


def split(world: World, question: Question) -> list[Part]:
    """At least one. It is quick, and refuses a question that makes no sense on this cluster."""
    if question.kind not in STUDIES:
        raise Invalid(f"there is no study of {question.kind}")
    return STUDIES[question.kind].split(world, question)


def run_part(world: World, question: Question, part: Part, progress: Progress) -> Any:
    return msgspec.to_builtins(STUDIES[question.kind].run(world, question, part, progress))


def join(world: World, question: Question, found: Sequence[Any], progress: Progress) -> Result:
    """Given what each part found, in their order. It may take as long as a part."""
    study = STUDIES[question.kind]
    result: Result = study.join(world, question, [msgspec.convert(some, study.found) for some in found], progress)
    return result

"""The questions and results of studies, as the API takes and gives them. Each names its `Kind`."""

from typing import Any, get_args

import msgspec

from cluster.spec.admission import DefaultPool
from cluster.spec.errors import Invalid
from cluster.spec.reading import folded
from scheduler.studies.shapes.consolidation import Consolidation, ConsolidationQuestion
from scheduler.studies.shapes.purchase import Purchase, PurchaseQuestion
from scheduler.studies.shapes.rebalance import Rebalance, RebalanceQuestion
from scheduler.studies.shapes.survival import Survival, SurvivalQuestion
from scheduler.studies.shapes.waves import Waves, WavesQuestion

Question = SurvivalQuestion | PurchaseQuestion | ConsolidationQuestion | WavesQuestion | RebalanceQuestion
Result = Survival | Purchase | Consolidation | Waves | Rebalance

QUESTIONS: dict[str, type[Question]] = {shape.__struct_config__.tag: shape for shape in get_args(Question)}


def admit_question(raw: Any, namespace: str = "", default_pool: DefaultPool | None = None) -> Question:
    """Refuses what is wrong on any cluster. `namespace` is that of the jobs which name none."""
    if not isinstance(raw, dict):
        raise Invalid("a study must be a JSON object")
    fields = folded(raw)
    kind = fields.pop("kind", "")
    shape = QUESTIONS.get(kind.strip().lower()) if isinstance(kind, str) else None
    if shape is None:
        raise Invalid(f"Kind must be one of {', '.join(QUESTIONS)}" + (f", not {kind!r:.60}" if kind else ""))
    keys = [field.encode_name for field in msgspec.structs.fields(shape)]
    if unknown := [key for key in raw if key.lower() not in ("kind", *map(str.lower, keys))]:
        raise Invalid(f"a study of {kind.strip().lower()} has no key {unknown[0]!r:.60}: it takes {', '.join(keys)}")
    return shape.admit(fields, namespace, default_pool)

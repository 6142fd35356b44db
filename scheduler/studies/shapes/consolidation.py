"""Which nodes can go?"""

from typing import Self

from cluster.spec.admission import DefaultPool
from cluster.spec.base import Document, Json
from cluster.spec.change import Change
from cluster.spec.errors import Invalid
from cluster.spec.reading import read
from scheduler.studies.shapes.base import BaseQuestion, BaseResult, admit_property
from scheduler.studies.shapes.purchase import MAX_PRICE

MAX_PRICES = 1000


class ConsolidationQuestion(BaseQuestion, frozen=True, kw_only=True, tag="consolidation"):
    prices: dict[str, float] = {}  # by node class
    survive: str = ""  # a node property: the loss of any one of its values is to strand nothing

    @classmethod
    def admit(cls, fields: Json, namespace: str, default_pool: DefaultPool | None) -> Self:
        asked = read(fields, cls)
        if len(asked.prices) > MAX_PRICES or not all(0 <= price <= MAX_PRICE for price in asked.prices.values()):
            raise Invalid(f"Prices may name {MAX_PRICES} node classes, each at between 0 and {MAX_PRICE:.0f}")
        return cls(prices=asked.prices, survive=asked.survive and admit_property("Survive", asked.survive))


class SpareNode(Document, frozen=True, kw_only=True):
    id: str
    name: str
    node_class: str
    price: float  # 0 where none was given
    allocations: int  # that have to move


class Staying(Document, frozen=True, kw_only=True):
    """Nodes that stay, however much room there is elsewhere."""

    reason: str
    nodes: int
    names: list[str]  # of the first few


class Consolidation(BaseResult, frozen=True, kw_only=True, tag="consolidation"):
    change: Change  # with `RemoveNodes`
    saving: float = 0  # by `Prices`
    nodes: list[SpareNode] = []
    moved: int = 0  # allocations
    staying: list[Staying] = []
    survives: bool | None = None  # None where that was not asked, or not all domains were tried

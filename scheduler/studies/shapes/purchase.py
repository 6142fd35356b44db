"""What is the cheapest mix of these node types that places the work?"""

from collections.abc import Iterable
from typing import Self

from msgspec.structs import replace

from cluster.spec.admission import DefaultPool
from cluster.spec.base import Document, Json
from cluster.spec.change import Change, admit_change
from cluster.spec.errors import Invalid
from cluster.spec.node import Node
from cluster.spec.node_rules import admit_node
from cluster.spec.reading import read
from scheduler.studies.shapes.base import BaseQuestion, BaseResult, admit_property

MAX_OFFERS = 200
MAX_PRICE = 1e12


def money(amount: float) -> str:
    return f"{amount:,.2f}".rstrip("0").rstrip(".") if amount >= 1 else f"{amount:.4g}"


class Offer(Document, frozen=True):
    node: Node  # its name is the offer's
    price: float


def are_priced(offers: Iterable[Offer]) -> bool:
    """Where no price is known, each costs 1, and a sum is only a count of nodes."""
    return any(offer.price != 1 for offer in offers)


class PurchaseQuestion(BaseQuestion, frozen=True, kw_only=True, tag="purchase"):
    offers: list[Offer] = []
    change: Change | None = None  # coming work
    survive: str = ""  # a node property: the loss of any one of its values is to strand nothing

    @property
    def is_priced(self) -> bool:
        return are_priced(self.offers)

    @classmethod
    def admit(cls, fields: Json, namespace: str, default_pool: DefaultPool | None) -> Self:
        offers, coming = fields.get("offers"), fields.get("change")
        if not isinstance(offers, list) or not 0 < len(offers) <= MAX_OFFERS:
            raise Invalid(f"Offers must be a list of 1 to {MAX_OFFERS} offers, each with a Node and a Price")
        asked = read({**fields, "change": None}, cls)
        if len({offer.node.name for offer in asked.offers}) < len(asked.offers):
            raise Invalid("two of the Offers have a Node of the same Name")
        return cls(
            offers=[_admit_offer(offer) for offer in asked.offers],
            change=admit_change(coming, namespace, default_pool) if coming else None,
            survive=asked.survive and admit_property("Survive", asked.survive),
        )


def _admit_offer(offer: Offer) -> Offer:
    if not 0 <= offer.price <= MAX_PRICE:
        raise Invalid(f"Offer {offer.node.name!r:.80}: Price must be between 0 and {MAX_PRICE:.0f}")
    return Offer(admit_node(replace(offer.node, id=offer.node.id or "offer")), offer.price)


class Bought(Document, frozen=True, kw_only=True):
    name: str
    count: int
    price: float  # of one
    domains: dict[str, int] = {}  # how many go where, by the values of `Survive`


class Unhelped(Document, frozen=True, kw_only=True):
    """A job that lacks allocations even with the new nodes."""

    id: str
    namespace: str
    missing: int
    reason: str  # empty past the first few jobs
    lost: str = ""  # the domain whose loss it would take; empty if it waits with nothing lost


class Purchase(BaseResult, frozen=True, kw_only=True, tag="purchase"):
    buy: list[Bought]
    price: float
    lower_bound: float  # no mix that works costs less
    change: Change  # the new nodes, and the coming work
    cheapest: bool = False  # it costs the lower bound, or every cheaper mix was ruled out or tried
    placed: int = 0  # allocations that have a node thanks to it
    unhelped: list[Unhelped] = []
    survives: bool | None = None  # None where that was not asked, or not all domains were tried
    client_config: str = ""

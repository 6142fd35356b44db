"""Makes offers of a price list's rows. What a row doesn't say, such as drivers, comes from a node of the cluster."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from cluster.spec import node as spec
from cluster.spec.base import Json
from cluster.spec.change import nodes_named
from cluster.spec.errors import Invalid, NotFound
from cluster.spec.node import Node
from cluster.spec.node_rules import MAX_AMOUNT, MAX_CORES, MAX_TEXT, admit_node
from cluster.spec.reading import folded
from dashboard.capacity.figures import decimal_mark, number_in, unit_in
from dashboard.capacity.node_shapes import shapes_of
from dashboard.capacity.price_lists import COLUMNS, Row, rows_of

_MEGABYTES = {"mb": 1, "mib": 1, "m": 1, "gb": 1024, "gib": 1024, "g": 1024, "gi": 1024, "tb": 2**20, "tib": 2**20}
_UNITS = {"cpu": {"mhz": 1, "ghz": 1000}, "memory": _MEGABYTES, "disk": _MEGABYTES}
_LEAST_WITHOUT_UNIT = {"cpu": 257, "memory": 1025, "disk": 5000}  # less could as well be cores, or GB
_CORE_UNITS = ("vcpu", "vcpus", "core", "cores")
_ARCHITECTURES = {"x86_64": "amd64", "x86-64": "amd64", "x64": "amd64", "aarch64": "arm64"}
_MULTIPLE = re.compile(r"(k|m|bn)\b")
_MOST_PROBLEMS, _MOST_GPUS = 10, 256
_FIRST_NODE = Node(
    datacenter="dc1",
    attributes={"kernel.name": "linux", "cpu.arch": "amd64"},
    drivers={name: spec.Driver(detected=True, healthy=True) for name in ("docker", "exec")},
    node_resources=spec.NodeResources(spec.NodeCpu(2500, 1, (0,)), disk=spec.NodeDisk(100_000)),
)


class Offers(NamedTuple):
    entries: list[Json]  # each with a `Node` and a `Price`
    warnings: list[str]


def with_offers_read(question: Any, nodes: Sequence[Node]) -> tuple[Any, list[str]]:
    """A request's body with its `Offers` in full, and what to say about how they were read."""
    if (given := folded(question).get("offers")) is None:
        return question, []
    offers = read_offers(given, nodes)
    return {
        key: offers.entries if key.lower() == "offers" else value for key, value in question.items()
    }, offers.warnings


def read_offers(given: Any, nodes: Sequence[Node]) -> Offers:
    """Given the text of a CSV or JSON file, or parsed JSON."""
    rows, entries, problems = rows_of(given), [], []
    reader = _Reader(rows, nodes)
    for row in rows:
        try:
            entries.append(reader.offer(row))
        except (Invalid, NotFound) as refusal:
            problems.append(f"{row.place}: {refusal}")
    if problems:
        raise Invalid(*problems[:_MOST_PROBLEMS])
    return Offers(entries, reader.warnings())


class _Reader:
    def __init__(self, rows: list[Row], nodes: Sequence[Node]) -> None:
        self._nodes, self._models = nodes, [shape.model for shape in shapes_of(nodes)] or [_FIRST_NODE]
        self._meta_keys = {key.lower(): key for node in nodes for key in node.meta}
        numeric = ("price", *_UNITS)
        self._mark = decimal_mark(row.cells[name].value for row in rows for name in numeric if name in row.cells)
        self._passed_over: dict[str, None] = {}
        self._guessed: dict[str, None] = {}
        self._places = {
            "datacenter": {node.datacenter for node in nodes},
            "class": {node.node_class for node in nodes},
            "pool": {"default", *(node.node_pool for node in nodes)},
        }
        self._new_places: dict[str, None] = {}

    def warnings(self) -> list[str]:
        guessed, columns, new = (", ".join(some)[:300] for some in (self._guessed, self._passed_over, self._new_places))
        return [
            *([f"Where the offers don't say otherwise, they are taken to be like {guessed}."] if guessed else []),
            *([f"Of the offers, this was passed over: {columns}."] if columns else []),
            *([f"The offers name what no node has yet: {new}."] if new and self._nodes else []),
        ]

    def offer(self, row: Row) -> Json:
        if "price" not in row.cells:
            raise Invalid("it has no price")
        price = self._number(row, "price")
        if _MULTIPLE.match(unit_in(row.cells["price"].value)):
            raise Invalid(f"price {row.cells['price'].value!r} is shortened: write it out")
        if "node" in row.cells and isinstance(whole := row.cells["node"].value, dict):
            return {"Node": whole, "Price": price}
        if not row.cells.keys() & {"name", "like"}:
            raise Invalid("it has no name")
        model = self._model(row)
        name = _text(row, "name") or f"like-{model.name}"[:MAX_TEXT]
        node = replace(self._labelled(model, row), id="offer", name=name, node_resources=self._resources(model, row))
        return {"Node": msgspec.to_builtins(admit_node(node)), "Price": price}

    def _model(self, row: Row) -> Node:
        if like := _text(row, "like"):
            return _as_new(nodes_named(self._nodes, [like])[0])
        if "memory" not in row.cells or not row.cells.keys() & {"cpu", "cores"}:
            raise Invalid("it needs cpu (or vcpu) and memory, or else like, with the name of a node to copy")
        wanted = self._labelled(Node(node_pool="default"), row)
        has_gpus = "gpus" in row.cells and self._number(row, "gpus") > 0

        def likeness(node: Node) -> tuple[bool, ...]:
            return (
                bool(_gpus_of(node)) == has_gpus,
                node.node_class == wanted.node_class != "",
                node.node_pool == wanted.node_pool,
                node.attributes.get("cpu.arch") == wanted.attributes.get("cpu.arch", ""),
                node.datacenter == wanted.datacenter,
            )

        model = max(self._models, key=likeness)
        self._guessed[model.name or "a Linux node in dc1 with Docker"] = None
        devices = _gpus_of(model) if has_gpus else ()
        return replace(_as_new(model), host_volumes={}, node_resources=replace(model.node_resources, devices=devices))

    def _labelled(self, node: Node, row: Row) -> Node:
        meta, attributes = dict(node.meta), dict(node.attributes)
        for heading in row.cells.keys() - COLUMNS:
            scope, _, key = heading.partition(".")
            if scope in ("meta", "attr") and key:
                (meta if scope == "meta" else attributes)[key] = _text(row, heading)
            elif heading.lower() in self._meta_keys:
                meta[self._meta_keys[heading.lower()]] = _text(row, heading)
        self._passed_over |= dict.fromkeys(heading for heading in row.cells if not self._is_known(heading))
        if arch := _text(row, "arch").lower():
            attributes["cpu.arch"] = _ARCHITECTURES.get(arch, arch)
        return replace(
            node,
            datacenter=self._place(row, "datacenter") or node.datacenter,
            node_class=self._place(row, "class") or node.node_class,
            node_pool=self._place(row, "pool") or node.node_pool,
            meta=meta,
            attributes=attributes,
        )

    def _place(self, row: Row, column: str) -> str:
        """As the cluster spells it, since a spreadsheet capitalizes words unasked and `Default` is another pool."""
        text, known = _text(row, column), self._places[column]
        if not text or text in known:
            return text
        if len(alike := [name for name in known if name.casefold() == text.casefold()]) == 1:
            return alike[0]
        self._new_places[f"{column} {text}"] = None
        return text

    def _is_known(self, heading: str) -> bool:
        return (
            heading in COLUMNS - {"node"}
            or heading.startswith(("meta.", "attr."))
            or heading.lower() in self._meta_keys
        )

    def _resources(self, model: Node, row: Row) -> spec.NodeResources:
        has = model.node_resources
        if row.cells.keys() & {"cpu", "cores"}:
            has = replace(has, cpu=self._cpu(model, row), processors=None)
        if "memory" in row.cells:
            has = replace(has, memory=spec.NodeMemory(self._amount(row, "memory")))
        if "disk" in row.cells:
            has = replace(has, disk=spec.NodeDisk(self._amount(row, "disk")))
        if "gpus" in row.cells:
            others = tuple(device for device in has.devices if device.type != "gpu")
            has = replace(has, devices=(*others, *_some_gpus(model, self._count(row, "gpus", _MOST_GPUS))))
        return has

    def _cpu(self, model: Node, row: Row) -> spec.NodeCpu:
        """Where only one of cores and MHz is given, a core is as fast as the model's."""
        counted = "cpu" in row.cells and _unit(row, "cpu") in _CORE_UNITS
        mhz = self._amount(row, "cpu") if "cpu" in row.cells and not counted else 0
        cores = self._count(row, "cpu" if counted else "cores", MAX_CORES) if counted or "cores" in row.cells else 0
        cpu = model.node_resources.cpu
        if cpu.total_cpu_cores or cpu.reservable_cpu_cores:
            mhz, cores = mhz or cores * model.core_mhz, cores or min(mhz // max(model.core_mhz, 1), MAX_CORES)
        elif not mhz:
            raise Invalid(f"{model.name} doesn't say how fast a core is, so give cpu in MHz")
        return spec.NodeCpu(mhz, cores, tuple(range(cores)))

    def _number(self, row: Row, column: str, *, whole: bool = False) -> float:
        try:
            return number_in(row.cells[column].value, self._mark, whole=whole)
        except Invalid as error:
            raise Invalid(f"{column} {error}") from None

    def _count(self, row: Row, column: str, most: int) -> int:
        if (number := self._number(row, column, whole=True)) % 1 or number > most:
            raise Invalid(f"{column} must be a whole number of at most {most}")
        return int(number)

    def _amount(self, row: Row, column: str) -> int:
        """In MHz or MB."""
        unit, units = _unit(row, column), _UNITS[column]
        small, large = ("MHz", "vcpu") if column == "cpu" else ("MB", "GB")
        if unit and unit not in units:
            raise Invalid(f"{column} is given in {unit!r:.30}: use {small} or {large}")
        number = self._number(row, column, whole=units.get(unit, 1) == 1)
        if not unit and number < _LEAST_WITHOUT_UNIT[column]:
            raise Invalid(
                f'{column} {number:g} has no unit: head the column "{column} ({large})" or "{column} ({small})"'
            )
        return round(min(number * units.get(unit, 1), MAX_AMOUNT + 1))


def _unit(row: Row, column: str) -> str:
    return unit_in(row.cells[column].value) or row.cells[column].unit


def _text(row: Row, column: str) -> str:
    value = row.cells[column].value if column in row.cells else ""
    if isinstance(value, dict | list):
        raise Invalid(f"{column:.60} must be text")
    return str(value).lower() if isinstance(value, bool) else str(value)


def _as_new(node: Node) -> Node:
    """A dynamic volume, and a CSI controller, belong to one machine."""
    return replace(
        node,
        status="ready",
        status_description="",
        scheduling_eligibility="eligible",
        drain=False,
        drain_strategy=None,
        last_drain=None,
        host_volumes={name: volume for name, volume in node.host_volumes.items() if not volume.id},
        csi_controller_plugins={},
    )


def _gpus_of(node: Node) -> tuple[spec.DeviceModel, ...]:
    return tuple(device for device in node.node_resources.devices if device.type == "gpu")


def _some_gpus(model: Node, count: int) -> list[spec.DeviceModel]:
    if count and not _gpus_of(model):
        raise Invalid("it has GPUs, and there is no node with one to copy. Give it as JSON, with a whole Node")
    cards = [spec.DeviceInstance(f"gpu-{slot}", healthy=True) for slot in range(count)]
    return [replace(_gpus_of(model)[0], instances=cards)] if cards else []

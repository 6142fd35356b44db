"""The what-if form: plain fields that add up to the `Change` which the API takes."""

from collections.abc import Iterator
from typing import Any
from uuid import NAMESPACE_OID, uuid5

import msgspec
from django import forms
from django.http import QueryDict
from msgspec.structs import replace

from cluster import models
from cluster.models.stored import starting_with
from cluster.spec.change import Change, admit_change, nodes_named
from cluster.spec.conditions import conditions_in
from cluster.spec.errors import Invalid
from cluster.spec.job import Job
from cluster.spec.limits import MAX_AMOUNT, MAX_TOTAL_COUNT
from cluster.spec.node import Node
from cluster.spec.quota import REGION, Limit, Quota
from cluster.spec.reading import folded, load_json
from cluster.spec.scopes import ALGORITHMS, PREEMPTION_FIELDS, SchedulerConfig
from dashboard.access.scopes import quotas_in_sight
from scheduler.queries import Snapshot, eligible

_MOST_COPIES = 1000
_UNCHANGED = "unchanged"
# Each field that names something, and the fields that say how to change it.
_DETAILS = {"like": ("copies",), "job": ("group", "count", "cpu", "memory"), "quota": ("quota_cpu", "quota_memory")}
_SECTIONS = {
    "Fewer nodes": ("lose_where", "drain_where", "remove", "drain"),
    "More nodes": ("like", "copies"),
    "A job": ("job", *_DETAILS["job"], "stop"),
    "A quota": ("quota", *_DETAILS["quota"]),
    "The scheduler": ("algorithm", "preemption"),
}


def _text(label: str, hint: str, suggestions: str = "") -> forms.CharField:
    attributes = {"placeholder": hint, "autocomplete": "off"} | ({"list": suggestions} if suggestions else {})
    return forms.CharField(label=label, required=False, widget=forms.TextInput(attributes))


def _number(label: str, least: int, most: int = MAX_AMOUNT, hint: str = _UNCHANGED) -> forms.IntegerField:
    widget = forms.NumberInput({"placeholder": hint})
    return forms.IntegerField(label=label, required=False, min_value=least, max_value=most, widget=widget)


def _choice(label: str, options: dict[str, str]) -> forms.ChoiceField:
    return forms.ChoiceField(label=label, required=False, choices={"": _UNCHANGED} | options)


class ChangeForm(forms.Form):
    like = _text("Add nodes like", "a node's name", "node-names")
    copies = _number("How many", 1, _MOST_COPIES, "1")
    lose_where = _text("Lose the nodes where", "meta.rack = r1", "node-groups")
    drain_where = _text("Drain the nodes where", "node.datacenter = dc1", "node-groups")
    remove = _text("Remove by name", "name, name", "node-names")
    drain = _text("Drain by name", "name, name", "node-names")
    job = _text("Job", "namespace/job", "job-names")
    group = _text("Group", "the first")
    count = _number("Count", 0, MAX_TOTAL_COUNT)
    cpu = _number("Main task's CPU, MHz", 1)
    memory = _number("Main task's memory, MB", 1)
    stop = _text("Stop allocations", "ID, ID")
    quota = _choice("Quota", {})
    quota_cpu = _number("CPU limit, MHz", -1)
    quota_memory = _number("Memory limit, MB", -1)
    algorithm = _choice("Algorithm", {name: name for name in ALGORITHMS})
    preemption = _choice(
        "Preemption", {f"{kind} {to}": f"{to} for {kind} jobs" for kind in PREEMPTION_FIELDS for to in ("on", "off")}
    )
    json = forms.CharField(label="The change as JSON", required=False, widget=forms.Textarea({"rows": 8}))

    def __init__(self, snapshot: Snapshot, data: QueryDict | None) -> None:
        super().__init__(data, label_suffix="")
        self.snapshot = snapshot
        self.fields["quota"] = _choice("Quota", {name: name for name in sorted(quotas_in_sight(snapshot))})

    def sections(self) -> list[tuple[str, list[forms.BoundField]]]:
        return [(heading, [self[name] for name in names]) for heading, names in _SECTIONS.items()]

    def clean(self) -> None:
        for subject, details in _DETAILS.items():
            if not self.cleaned_data.get(subject) and any(self._given(name) is not None for name in details):
                self.add_error(subject, "Say which one to change.")

    def change(self) -> Change:
        """Admitted as the API would. Where the JSON and the fields set the same key, the JSON holds."""
        drained = [replace(node, drain=True) for node in self._nodes("drain")]
        change = Change(
            job=self._job(),
            nodes=[*self._copies(), *drained],
            remove_nodes=[node.id for node in self._nodes("remove")],
            stop_allocs=[self._allocation(prefix) for prefix in self._words("stop")],
            quotas=[self._quota(name)] if (name := self._given("quota")) else [],
            scheduler_config=self._config(),
            lose=conditions_in(self.cleaned_data["lose_where"]),
            drain=conditions_in(self.cleaned_data["drain_where"]),
        )
        written = load_json(text.encode()) if (text := self._given("json")) else {}
        if not isinstance(written, dict):
            raise Invalid("The change must be a JSON object")
        fields = msgspec.json.decode(msgspec.json.encode(change))
        admitted = admit_change({**folded(fields), **folded(written)}, default_pool=models.Namespace.default_pool)
        if admitted == Change():
            raise Invalid("Fill in at least one change")
        return admitted

    def _given(self, name: str) -> Any:
        value = self.cleaned_data.get(name)
        return None if value == "" else value

    def _amounts(self, **fields: str) -> dict[str, int]:
        return {attribute: value for attribute, name in fields.items() if (value := self._given(name)) is not None}

    def _words(self, name: str) -> list[str]:
        return list(dict.fromkeys(filter(None, map(str.strip, self.cleaned_data[name].split(",")))))

    def _nodes(self, field: str) -> list[Node]:
        return nodes_named(self.snapshot.fleet.nodes, words) if (words := self._words(field)) else []

    def _copies(self) -> Iterator[Node]:
        if like := self._given("like"):
            model = replace(eligible(nodes_named(self.snapshot.fleet.nodes, [like])[0]), status="ready")
            for number in range(self._given("copies") or 1):
                name = f"new-node-{number + 1}"
                id = str(uuid5(NAMESPACE_OID, f"what if {name}"))  # IDs break ties, and an address gives one answer
                yield replace(model, id=id, name=name, attributes=model.attributes | {"unique.hostname": name})

    def _allocation(self, prefix: str) -> str:
        found = models.Allocation.seen().filter(starting_with("uuid", prefix.lower())).values_list("uuid", flat=True)
        if len(ids := list(found[:2])) != 1:
            raise Invalid(f'{"More than one" if ids else "No"} allocation has an ID that starts with "{prefix}"')
        return str(ids[0])

    def _job(self) -> Job | None:
        if not (name := self._given("job")):
            return None
        namespace, _, id = name.partition("/")
        seen = models.in_sight()
        found = models.Job.where(seen, namespace=namespace, job_id=id) or models.Job.where(seen, job_id=name)
        if len(found) != 1:
            raise Invalid(f'Write "{name}" as namespace/job' if found else f'No job is named "{name}"')
        [job] = found
        old = job.group(self._given("group") or job.task_groups[0].name)
        if old is None:
            raise Invalid(f'{job.id} has no group "{self._given("group")}"')
        main = max(old.tasks, key=lambda task: (task.lifecycle is None, task.resources.memory_mb))
        resized = replace(main, resources=replace(main.resources, **self._amounts(cpu="cpu", memory_mb="memory")))
        tasks = [resized if task is main else task for task in old.tasks]
        new = replace(old, tasks=tasks, **self._amounts(count="count"))
        return replace(job, task_groups=[new if group is old else group for group in job.task_groups])

    def _quota(self, name: str) -> Quota:
        quota = self.snapshot.quotas[name]
        amounts = replace(quota.limit_in(REGION), **self._amounts(cpu="quota_cpu", memory_mb="quota_memory"))
        others = [limit for limit in quota.limits if limit.region != REGION]
        return replace(quota, limits=[Limit(REGION, amounts), *others])

    def _config(self) -> SchedulerConfig | None:
        config = self.snapshot.config
        if algorithm := self._given("algorithm"):
            config = replace(config, scheduler_algorithm=algorithm)
        if preemption := self._given("preemption"):
            kind, to = preemption.split()
            switches = replace(config.preemption_config, **{PREEMPTION_FIELDS[kind]: to == "on"})
            config = replace(config, preemption_config=switches)
        return config if algorithm or preemption else None

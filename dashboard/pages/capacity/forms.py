"""A form for each kind of study. Its fields add up to the question that the API takes."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import msgspec
from django import forms
from django.http import HttpRequest

from cluster import models
from cluster.spec.base import Json
from cluster.spec.conditions import conditions_in
from cluster.spec.errors import Invalid
from cluster.spec.files import read_job_file, text_of
from cluster.spec.node import Node
from dashboard.capacity.node_shapes import Shape, failure_properties, shapes_of
from dashboard.capacity.offers import read_offers
from dashboard.capacity.price_lists import MOST_CHARACTERS
from scheduler.studies.shapes import Question, admit_question
from scheduler.studies.shapes.purchase import MAX_PRICE
from scheduler.studies.shapes.report import domain_noun

_MOST_SHAPES = _MOST_CLASSES = 40
_EXAMPLE = "name,vcpu,memory (GB),price\nm7i.large,2,8,0.10\nr7i.2xlarge,8,64,0.53"


def _text(label: str, hint: str) -> forms.CharField:
    return forms.CharField(label=label, required=False, widget=forms.TextInput({"placeholder": hint}))


def _area(label: str, hint: str) -> forms.CharField:
    widget = forms.Textarea({"rows": 6, "placeholder": hint, "spellcheck": "false"})
    return forms.CharField(label=label, required=False, strip=False, widget=widget)


def _price(label: str, hint: str) -> forms.FloatField:
    widget = forms.NumberInput({"placeholder": hint, "step": "any", "aria-label": label})
    return forms.FloatField(label=label, required=False, min_value=0, max_value=MAX_PRICE, widget=widget)


class StudyForm(forms.Form):
    kind: ClassVar[str]
    heading: ClassVar[str]
    about: ClassVar[str]
    button: ClassVar[str] = "Run the study"
    options: ClassVar[str] = "Options"  # the link to the form, beside the button that sends it empty
    do_not_call_in_templates = True

    def __init__(self, request: HttpRequest, nodes: Sequence[Node]) -> None:
        data, files = (request.POST, request.FILES) if request.method == "POST" else (None, None)
        super().__init__(data, files, label_suffix="")
        self.nodes, self.warnings = nodes, list[str]()
        self.add_fields()

    def add_fields(self) -> None:
        """Those that depend on the cluster."""

    def asked(self) -> Json:
        raise NotImplementedError

    def question(self) -> Question:
        return admit_question({"Kind": self.kind, **self.asked()}, default_pool=models.Namespace.default_pool)

    def _add_survive(self) -> None:
        losses = {by: f"any one {domain_noun(by)}" for by in failure_properties(self.nodes)}
        self.fields["survive"] = forms.ChoiceField(
            label="And survive the loss of", required=False, choices={"": "nothing"} | losses
        )


class SurvivalForm(StudyForm):
    kind, heading = "survival", "Would we survive?"
    about = "Loses the nodes of each value in turn, and tells what is stranded, what goes dark and what would help."
    by = _text("The nodes that share", "meta.rack, or each node")

    def asked(self) -> Json:
        return {"By": self.cleaned_data["by"]}


class ShapeRow(NamedTuple):
    shape: Shape
    picked: forms.BoundField
    price: forms.BoundField


class PurchaseForm(StudyForm):
    kind, heading, button, options = "purchase", "What to buy", "Find the cheapest mix", "Prices and options"
    about = "The cheapest mix of node types that places everything that waits, or a job that is still to come."
    offers = _area("Paste CSV or JSON", _EXAMPLE)
    file = forms.FileField(label="Or choose a file", required=False)
    job = _area("A job file, in HCL or JSON", "Leave it empty to buy only for what waits now.")

    def add_fields(self) -> None:
        """Fields are named by their node, so that they mean the same if the cluster changes under the form."""
        self._shapes = shapes_of(self.nodes)[:_MOST_SHAPES]
        shown = {shape.model.id for shape in self._shapes}
        sent = {
            name.partition(".")[2]
            for name, value in self.data.items()
            if value and name.startswith(("like.", "price."))
        }
        self._shapes += [Shape(node, 1) for node in self.nodes if node.id in sent - shown][:_MOST_SHAPES]
        for model, _ in self._shapes:
            self.fields[f"like.{model.id}"] = forms.BooleanField(label=model.name, required=False)
            self.fields[f"price.{model.id}"] = _price(f"Price of a node like {model.name}", "1")
        self._add_survive()

    def shape_rows(self) -> list[ShapeRow]:
        return [ShapeRow(it, self[f"like.{it.model.id}"], self[f"price.{it.model.id}"]) for it in self._shapes]

    def asked(self) -> Json:
        given = self.cleaned_data
        if given["file"] and given["file"].size > MOST_CHARACTERS:
            raise Invalid(f"The file of offers is larger than {MOST_CHARACTERS >> 20} MB")
        lists = [given["offers"].strip() and given["offers"], given["file"] and text_of(given["file"].read())]
        priced = any(lists) or any(given[f"price.{model.id}"] is not None for model, _ in self._shapes)
        entries = []
        for offers in (read_offers(some, self.nodes) for some in (self._picked(priced), *lists) if some):
            entries += offers.entries
            self.warnings += offers.warnings
        if not entries:
            raise Invalid("The cluster has no node to take as a model: paste a price list")
        coming = {"Change": {"Job": read_job_file(given["job"])}} if given["job"].strip() else {}
        return {"Offers": entries, "Survive": given["survive"], **coming}

    def _picked(self, priced: bool) -> list[Json]:
        """A price picks its type too. With no price anywhere each costs 1, which finds the fewest nodes."""
        prices = {model.id: self.cleaned_data[f"price.{model.id}"] for model, _ in self._shapes}
        usual = [model for model, _ in self._shapes]
        picked = [model for model in usual if self.cleaned_data[f"like.{model.id}"] or prices[model.id] is not None]
        if not priced:
            return [{"Like": model.id, "Price": 1} for model in picked or usual]
        if unpriced := [model.name for model in picked if prices[model.id] is None]:
            raise Invalid(f"Give a price for nodes like {unpriced[0]}, as the other offers have one")
        return [{"Like": model.id, "Price": prices[model.id]} for model in picked]


class ConsolidationForm(StudyForm):
    kind, heading = "consolidation", "What can go"
    about = "The nodes that the work can do without, with every constraint, port, volume and quota kept."

    def add_fields(self) -> None:
        self._add_survive()
        classes = Counter(node.node_class for node in self.nodes).most_common(_MOST_CLASSES)
        for name in sorted(name for name, _ in classes):
            self.fields[f"price.{name}"] = _price(f"Price of a node of {f'class {name}' if name else 'no class'}", "")

    def asked(self) -> Json:
        given = {name: value for name, value in self.cleaned_data.items() if value is not None}
        prices = {name.removeprefix("price."): value for name, value in given.items() if name.startswith("price.")}
        return {"Prices": prices, "Survive": given["survive"]}


class WavesForm(StudyForm):
    kind, heading = "waves", "How to patch"
    about = "The fewest waves in which to drain nodes so that each drain ends by itself, and which can't be drained."
    select = _text("The nodes where", "node.class = general, or all")

    def asked(self) -> Json:
        constraints: Any = msgspec.to_builtins(conditions_in(self.cleaned_data["select"]))
        return {"Select": constraints}


class RebalanceForm(StudyForm):
    kind, heading = "rebalance", "What to rebalance"
    about = "The fewest moves that restore spreads and affinities after an outage."
    job = _text("Job", "all")
    namespace = _text("Namespace", "any")

    def asked(self) -> Json:
        id, namespace = self.cleaned_data["job"], self.cleaned_data["namespace"]
        if id and not namespace:
            found = list(models.Job.objects.filter(job_id=id).values_list("namespace", flat=True)[:2])
            namespace = found[0] if len(found) == 1 else ""
        return {"JobID": id, "Namespace": namespace}


FORMS = {form.kind: form for form in StudyForm.__subclasses__()}

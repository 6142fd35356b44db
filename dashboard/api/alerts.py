"""Routes for alert rules and their deliveries. They are an operator's, and a mirror takes their writes too."""

from django.http import HttpResponse
from msgspec.structs import replace
from rest_framework.request import Request

from cluster.spec.base import Document
from cluster.spec.errors import Invalid
from dashboard.alerts.editing import delete_rule, save_rule
from dashboard.api.endpoint import Endpoint
from scheduler.alerts import models, rules
from scheduler.alerts.models import Message
from scheduler.alerts.outbox import undelivered
from scheduler.alerts.rules import AlertRule

_MOST_DELIVERIES = 100


class AlertRuleReply(AlertRule, frozen=True, kw_only=True):
    scheme: str
    firing: int  # alerts
    undelivered: int  # messages, while its receiver fails
    warnings: list[str]


class AlertDelivery(Document, frozen=True):
    state: str  # waiting, retrying, delivered or failed
    attempts: int
    error: str
    tried_at: int
    due_at: int
    message: Message


def _rule(row: models.Rule, failing: dict[str, int]) -> AlertRuleReply:
    return AlertRuleReply(
        name=row.name,
        after=row.after,
        namespace=row.namespace,
        scheme=row.scheme,
        firing=len(row.watch.alerts),
        undelivered=failing.get(row.name, 0),
        warnings=rules.warnings_of(row),
    )


def _delivery(row: models.Delivery) -> AlertDelivery:
    return AlertDelivery(row.state, row.attempts, row.error, row.tried_at, row.due_at or 0, row.message)


class ForOperators(Endpoint):
    reader = "operator"


class Rules(ForOperators):
    def get(self, request: Request) -> list[AlertRuleReply]:
        failing = undelivered()
        return [_rule(row, failing) for row in models.Rule.objects.order_by("name")]


class Rule(ForOperators):
    """No answer has the URL. An empty one keeps the rule's."""

    takes = AlertRule

    def get(self, request: Request, name: str) -> AlertRuleReply:
        return _rule(rules.find_rule(name), undelivered())

    def put(self, request: Request, name: str) -> AlertRuleReply:
        rule = self.body(AlertRule)
        if rule.name not in ("", name):
            raise Invalid("Name does not match the request's path")
        return _rule(save_rule(request, replace(rule, name=name)), undelivered())

    def delete(self, request: Request, name: str) -> HttpResponse:
        delete_rule(request, name)
        return HttpResponse()


class Trial(ForOperators):
    """A worker sends it within a second or so. The rule's deliveries then say how that went."""

    def put(self, request: Request, name: str) -> AlertDelivery:
        return _delivery(rules.send_test(name))


class Deliveries(ForOperators):
    """The latest 100, newest first."""

    def get(self, request: Request, name: str) -> list[AlertDelivery]:
        return [_delivery(row) for row in rules.find_rule(name).deliveries.order_by("-pk")[:_MOST_DELIVERIES]]

"""Routes about the server as a whole."""

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import csrf_exempt
from rest_framework.request import Request

from cluster import operations
from cluster.operations.retention import collect_garbage
from cluster.operations.write import CONFIG_TABLE
from cluster.spec.base import Document
from cluster.spec.errors import Invalid
from cluster.spec.quota import REGION
from cluster.spec.scopes import SchedulerConfig
from dashboard.api.endpoint import Endpoint, as_json
from dashboard.api.freshness import read_freshness
from dashboard.monitoring.health import Health, read_health
from dashboard.server.errors import plain


class ConfigReply(Document, frozen=True):
    scheduler_config: SchedulerConfig
    index: int


class Updated(Document, frozen=True):
    updated: bool
    index: int


class Configuration(Endpoint):
    tables = (CONFIG_TABLE,)
    takes = SchedulerConfig
    parameters = ("cas",)

    def get(self, request: Request) -> ConfigReply:
        self.as_of()
        return ConfigReply(self.ledger.config, self.index)

    def put(self, request: Request) -> Updated:
        check_index = self.number("cas") if self.text("cas") else None
        updated = operations.configure_scheduler(self.body(SchedulerConfig), check_index=check_index)
        self.index = self.ledger.index
        return Updated(updated, self.index)


class GarbageCollection(Endpoint):
    def put(self, request: Request) -> HttpResponse:
        collect_garbage()
        return self.done(self.ledger.index)


class Leader(Endpoint):
    def get(self, request: Request) -> str:
        return request.get_host()


class Regions(Endpoint):
    def get(self, request: Request) -> list[str]:
        return [REGION]


class AgentHealth(Endpoint):
    """503 unless writes can proceed and passes run. With `type=server`, only the writes count."""

    reader = None
    authentication_classes = []
    parameters = ("type",)

    def get(self, request: Request) -> Health | HttpResponse:
        health = read_health()
        if health.server.ok:
            self.freshness = read_freshness(with_cause=False)
        part = health.server if self.text("type") == "server" else health.scheduler
        return as_json(health, 200 if part.ok else 503)


class Metrics(Endpoint):
    """In Prometheus's text format."""

    parameters = ("format",)

    def get(self, request: Request) -> HttpResponse:
        from dashboard.monitoring import metrics  # slow to import, and most servers are never scraped

        if self.text("format") not in ("", "prometheus"):
            raise Invalid("The only format is prometheus")
        return HttpResponse(metrics.exposition(), content_type=metrics.CONTENT_TYPE)


@csrf_exempt
@login_not_required
def unsupported(request: HttpRequest) -> HttpResponse:
    return plain(f"Placewise does not support the route {request.path}", 404)

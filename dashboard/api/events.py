"""The event stream's route. It only says who may hear what: `dashboard.server.streams` does the sending."""

from django.http import HttpResponse
from rest_framework.request import Request

from cluster.events.frames import HEARTBEAT, Subscription, read_topics
from cluster.spec.reading import require_storable
from dashboard.access import redaction_for
from dashboard.api.endpoint import Endpoint
from dashboard.server.answers import WATCH

WRITES_REPLAYED = 100  # where no index is given, as from Nomad's buffer


class Stream(Endpoint):
    """A line of JSON for each index. It never ends, so try it with `curl -N`, and not on this page."""

    parameters = ("topic", "index")

    def get(self, request: Request) -> HttpResponse:
        topics, newest = request.query_params.getlist("topic"), self.ledger.index
        require_storable(topics)
        first = self.number("index") or max(newest - WRITES_REPLAYED, 0) + 1
        subscription = Subscription(read_topics(topics), self.namespace, min(first - 1, newest), redaction_for(request))
        response = HttpResponse(HEARTBEAT, content_type="application/json")
        response["Cache-Control"], response["X-Accel-Buffering"] = "no-cache", "no"
        setattr(response, WATCH, subscription)
        return response

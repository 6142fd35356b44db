"""What happened, and who waited."""

import re

from rest_framework.request import Request

from cluster import history, models
from cluster.spec.base import HOUR, JobKey
from cluster.spec.errors import Invalid
from cluster.spec.history import Episode, Event, TimeWaited, Waiting
from cluster.spec.times import read_time
from dashboard.api.endpoint import Endpoint
from dashboard.api.explanations import Explaining
from scheduler import queries

_MOST_EVENTS, _MOST_EPISODES, _MOST_STEPS = 1000, 100, 1000


class OfSpan(Endpoint):
    tables = (*Explaining.tables, models.Volume.table)

    def time(self, name: str) -> int:
        """RFC 3339, or Unix nanoseconds as answers have them. 0 if it is not given."""
        text = self.text(name)
        return min(int(text or 0), 2**63 - 1) if re.fullmatch("0?|[0-9]{15,19}", text) else read_time(name, text)

    def span(self, usually: int = 0) -> tuple[int, int]:
        until = min(self.time("until") or history.now(), history.now())
        since = self.time("since") or (until - usually if usually else 0)
        if since >= until:
            raise Invalid("`since` must be in the past, and before `until`")
        self.as_of()
        return since, until

    def size(self, name: str, usually: int, most: int) -> int:
        if self.number(name) > most:
            raise Invalid(f"{name} may be at most {most}")
        return self.number(name) or usually

    @property
    def job(self) -> JobKey | None:
        if self.text("job") and self.namespace == "*":
            raise Invalid("A job is in one namespace: name it, in place of *")
        return self.key(self.text("job")) if self.text("job") else None

    @property
    def one_namespace(self) -> str:
        """Empty for all, as where none is given."""
        return "" if self.namespace == "*" else self.text("namespace")


class Timeline(OfSpan):
    parameters = ("job", "node", "since", "until", "per_page", "next_token")

    def get(self, request: Request) -> list[Event]:
        since, until = self.span()
        token = re.fullmatch(r"([0-9]{1,19})\.([0-9]{1,6})|", self.text("next_token"))
        if not token:
            raise Invalid("Invalid next_token: pass on the X-Nomad-NextToken of the page before")
        start = queries.Place(min(int(token[1]), until), int(token[2])) if token[0] else queries.Place(until)
        size = self.size("per_page", 100, _MOST_EVENTS)
        page = queries.timeline(
            self.job, self.text("node"), namespace=self.one_namespace, since=since, start=start, size=size
        )
        if page.next:
            self.headers["X-Nomad-NextToken"] = f"{page.next.time}.{page.next.skipped}"
        return page.events


class Episodes(OfSpan):
    is_question = True
    parameters = ("job", "since", "until", "per_page", "next_token")

    def get(self, request: Request) -> list[Episode]:
        since, until = self.span()
        first, size = self.number("next_token"), self.size("per_page", 20, _MOST_EPISODES)
        page = slice(first, first + size + 1)
        found = queries.episodes(self.job, namespace=self.one_namespace, since=since, until=until, page=page)
        if len(found) > size:
            self.headers["X-Nomad-NextToken"] = str(first + size)
        return found[:size]


class WaitingOverTime(OfSpan):
    parameters = ("job", "since", "until", "steps")

    def get(self, request: Request) -> list[Waiting]:
        steps = self.size("steps", 96, _MOST_STEPS)
        return queries.waiting_over_time(*self.span(24 * HOUR), steps, self.job, self.one_namespace)


class Waited(OfSpan):
    parameters = ("since", "until")

    def get(self, request: Request) -> list[TimeWaited]:
        return queries.time_waited(*self.span(24 * HOUR), self.one_namespace)

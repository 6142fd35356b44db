"""What all routes share: Nomad's conventions for bodies, parameters, indexes, blocking and errors."""

import logging
import re
from contextlib import ExitStack, nullcontext
from functools import cached_property
from typing import Any, ClassVar, TypeVar

import msgspec
from django.conf import settings
from django.core.exceptions import PermissionDenied, RequestDataTooBig
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from rest_framework.exceptions import APIException
from rest_framework.negotiation import BaseContentNegotiation
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request
from rest_framework.views import APIView

from cluster import history, models
from cluster.operations import actor
from cluster.spec.base import MINUTE, SECOND, JobKey
from cluster.spec.errors import Invalid, NotFound, OutOfSight, ReadOnly, Refusal
from cluster.spec.reading import folded, load_json, read, require_storable
from cluster.spec.times import read_time
from cluster.transactions import reading
from dashboard.access import Role, visible
from dashboard.api.freshness import Freshness, read_freshness
from dashboard.server.answers import WATCH
from dashboard.server.errors import DATABASE_ERRORS, database_trouble, plain
from dashboard.server.gate import Watch
from dashboard.server.threads import MAY_WAIT, question

log = logging.getLogger(__name__)

T = TypeVar("T")

DEFAULT_WAIT, LONGEST_WAIT = 5 * MINUTE, 10 * MINUTE
MOST_VALUES = 2_000_000  # in a body. Once parsed, even an empty object takes twenty times its bytes
_STATUSES: dict[type[Refusal], int] = {NotFound: 404, ReadOnly: 403, OutOfSight: 403}
_FLAGS = {"1": True, "t": True, "true": True, "0": False, "f": False, "false": False}
_UNITS = {"ns": 1, "us": 10**3, "µs": 10**3, "ms": 10**6, "s": SECOND, "m": MINUTE, "h": 60 * MINUTE}
_DURATION_PART = re.compile(rf"([0-9]{{1,18}}(?:\.[0-9]{{0,18}})?)({'|'.join(_UNITS)})")


class _NothingNew(Exception):
    """With a `Watch`. The gate will ask again."""


class _AlwaysJson(BaseContentNegotiation):
    """As in Nomad, Accept and Content-Type are not looked at."""

    def select_renderer(self, request: Request, renderers: Any, format_suffix: str | None = None) -> Any:
        return renderers[0], "application/json"


class Endpoint(APIView):
    """A handler returns a document, or a list of them. POST is PUT."""

    tables: ClassVar[tuple[str, ...]] = ()  # whose changes can change the answer to a GET
    reader: ClassVar[Role | None] = "viewer"  # the least role that may GET; None for anyone
    writer: ClassVar[Role] = "operator"  # the least role that may use any other method
    is_question: ClassVar[bool] = False  # it runs the scheduler or reads a job file, and writes nothing
    takes: ClassVar[type | None] = None  # the body of a PUT, for the OpenAPI document
    parameters: ClassVar[tuple[str, ...]] = ()  # its own query parameters, likewise
    takes_filter: ClassVar[bool] = False

    renderer_classes = [JSONRenderer]
    content_negotiation_class = _AlwaysJson
    http_method_names = ["get", "put", "post", "delete"]

    route = ""  # as in `routes`
    index = 0  # of the answer; a handler that writes sets it
    freshness = Freshness()

    def __init_subclass__(cls) -> None:
        if "put" in vars(cls):
            cls.post = cls.put  # type: ignore[attr-defined]

    @classmethod
    def as_view(cls, **initkwargs: Any) -> Any:
        view = super().as_view(**initkwargs)
        return question(view) if cls.is_question else view

    @classmethod
    def takes_at(cls, method: str) -> bool:
        return bool(cls.tables) if method == "GET" else cls.is_question and cls.writer == "viewer"

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        try:
            with reading() if request.method == "GET" and self.tables else nullcontext(), ExitStack() as self._exits:
                return super().dispatch(request, *args, **kwargs)
        except DATABASE_ERRORS as error:
            log.error("The database failed a request: %s", error)
            return plain(database_trouble(error), 503)

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        if "at" in request.query_params:
            if not self.takes_at(request.method or ""):
                raise Invalid("This route takes no `at`: the past can be read and asked about, but not changed")
            self._exits.enter_context(history.at(history.moment_at(read_time("at", self.text("at")))))
        if self.reader:  # before the answer is read, which can then only be fresher
            self.freshness = read_freshness()
        if request.method != "GET":
            actor.set(request.user.get_username())
        require_storable([*kwargs.values(), *request.query_params.values()])
        if self.text("filter") and not (self.takes_filter and request.method == "GET"):
            raise Invalid("This route takes no filter expression")

    def handle_exception(self, exc: Exception) -> Any:
        match exc:
            case _NothingNew():
                response = HttpResponse()
                setattr(response, WATCH, exc.args[0])
                return response
            case Refusal():
                return plain(str(exc), _STATUSES.get(type(exc), 400))
            case PermissionDenied():
                return plain(str(exc), 403)
            case RequestDataTooBig():
                return plain(f"The body is larger than {settings.DATA_UPLOAD_MAX_MEMORY_SIZE >> 20} MB", 413)
            case APIException():
                return plain(str(exc.detail), exc.status_code)
        raise exc

    def finalize_response(self, request: Request, response: Any, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(response, HttpResponseBase):
            response = as_json(self.freshness.warned(visible(request, response), of_gaps=self.is_question))
        self.headers |= {"X-Nomad-KnownLeader": "true", **self.freshness.headers}
        if self.index:
            self.headers["X-Nomad-Index"] = str(self.index)
        return super().finalize_response(request, response, *args, **kwargs)

    @cached_property
    def ledger(self) -> models.Ledger:
        return models.Ledger.read()

    def as_of(self, index: int = 0) -> None:
        """Gives a GET its index, by default that of its tables. A blocking query goes on only if that is newer."""
        self.index = index or self.ledger.index_of(*self.tables)
        wait_seconds = self._wait() / SECOND
        if self.index <= self.number("index") and self.request.META.get(MAY_WAIT) and not history.viewed():
            raise _NothingNew(Watch(self.tables, self.ledger.index, wait_seconds))

    def done(self, index: int) -> HttpResponse:
        """The empty answer to a write."""
        self.index = index
        return HttpResponse()

    def _wait(self) -> float:
        text = self.text("wait")
        if _DURATION_PART.sub("", text) and text != "0":
            raise Invalid(f"Invalid wait time {text!r:.40}: give a duration such as 300ms or 5m")
        wait = sum(float(number) * _UNITS[unit] for number, unit in _DURATION_PART.findall(text))
        return min(wait or DEFAULT_WAIT, LONGEST_WAIT)

    @cached_property
    def _has_body(self) -> bool:
        return bool(self.request._request.body.strip())

    @cached_property
    def json(self) -> Any:
        body = self.request._request.body
        if len(body) > MOST_VALUES and body.count(b",") + body.count(b"[") + body.count(b"{") > MOST_VALUES:
            raise Invalid(f"The body holds more than {MOST_VALUES:,} values: send it in parts")
        return load_json(body) if self._has_body else {}

    def body(self, kind: type[T], *, optional: bool = False) -> T:
        """A body that got lost on the way must not pass for one that asks for every default."""
        if not optional and not self._has_body:
            raise Invalid("Request body is empty: send JSON, as /api shows for this route")
        return read({} if self.json is None else self.json, kind)

    def limit(self, field: str, most: int) -> None:
        """Refuses a body whose list is too long, before its items are read."""
        items = folded(self.json).get(field.lower())
        if isinstance(items, list) and len(items) > most:
            raise Invalid(f"{field} may hold at most {most} items: send them in parts")

    def text(self, name: str) -> str:
        return self.request.query_params.get(name, "")

    def number(self, name: str) -> int:
        text = self.text(name) or "0"
        if not re.fullmatch("[0-9]{1,18}", text):
            raise Invalid(f"Invalid {name}: {text!r:.40} is not a whole number of at most 18 digits")
        return int(text)

    def flag(self, name: str, default: bool = False) -> bool:
        text = self.text(name)
        if text and text.lower() not in _FLAGS:
            raise Invalid(f"Invalid {name}: {text!r:.40} is neither true nor false")
        return _FLAGS.get(text.lower(), default)

    @property
    def namespace(self) -> str:
        return self.text("namespace") or "default"

    def key(self, id: str) -> JobKey:
        return self.namespace, id


def as_json(document: object, status: int = 200) -> HttpResponse:
    return HttpResponse(msgspec.json.encode(document), status=status, content_type="application/json")


def found(thing: T | None, noun: str) -> T:
    if thing is None:
        raise NotFound(f"{noun} not found")
    return thing


def same_id(field: str, in_body: str, in_url: str) -> None:
    if in_body and in_url and in_body != in_url:
        raise Invalid(f"{field} does not match the request's path: {in_body!r:.200} is not {in_url!r:.200}")

"""The OpenAPI document, made from the routes, their handlers' annotations and the documents' own types."""

import re
from functools import cache
from typing import Any, get_args, get_origin, get_type_hints

import msgspec
from django.http import HttpResponse
from rest_framework.request import Request

from cluster.spec.base import Json
from cluster.spec.job import Job
from dashboard import __version__
from dashboard.api.endpoint import Endpoint
from dashboard.api.guide import GUIDE, NAME, NODE_ID, Entry
from dashboard.api.job_writes import JobRequest
from dashboard.api.listing import Listing
from dashboard.api.routes import ENDPOINTS

_ABOUT = (
    "Nomad's HTTP API for scheduling, with routes that explain a placement. POST is the same as PUT. "
    "Field names match in any letter case, null means the default, and errors are plain text. "
    "The examples build on each other: add the example node and register the example job first."
)
_PARAMETERS = {
    "namespace": ("string", "`default` unless given. `*` in a list means all."),
    "index": ("integer", "Waits until the answer is newer than this X-Nomad-Index. A stream starts at it."),
    "wait": ("string", "The longest to wait, such as `30s`."),
    "prefix": ("string", "The start of an ID or name."),
    "per_page": ("integer", "The most items in the answer."),
    "next_token": ("string", "The X-Nomad-NextToken of the page before."),
    "reverse": ("boolean", "Last first."),
    "at": ("string", "A past time, such as `2026-03-01T03:00:00Z`. The answer is as of then."),
    "cas": ("integer", "Changes nothing unless this is the configuration's index."),
    "diffs": ("boolean", "Adds the difference between each version and the one before."),
    "eval_priority": ("integer", "Of the evaluation that a DELETE makes."),
    "filter": ("string", 'An expression in Nomad\'s language, such as `Status == "running"`.'),
    "format": ("string", "`prometheus`."),
    "idempotency_token": ("string", "A repeated token gives the same child job."),
    "job": ("string", "Only those of this job."),
    "node": ("string", "Only this node."),
    "node_id": ("string", "Only those on the node whose ID starts with this."),
    "plugin_id": ("string", "Only those of the plugin whose ID starts with this."),
    "os": ("boolean", "Adds the name of the operating system."),
    "purge": ("boolean", "A DELETE forgets the job too."),
    "search": ("string", "Only the nodes whose name contains this, or whose ID starts with it."),
    "reason": ("string", "Only the nodes with this reason."),
    "step": ("string", "Only the nodes that the funnel counts under this reason, which is their first."),
    "related": ("boolean", "Adds the rest of the chain."),
    "remedies": ("boolean", "`false` leaves them out, which is quicker."),
    "resources": ("boolean", "Adds resources."),
    "task_states": ("boolean", "false leaves out TaskStates."),
    "since": ("string", "The earliest time, as RFC 3339 or in Unix nanoseconds."),
    "until": ("string", "The latest time; now unless given."),
    "steps": ("integer", "Into how many parts the time is cut."),
    "status": ("string", "Only those with this status."),
    "topic": ("string", "Such as `Job` or `Allocation:web`. It may be repeated."),
    "type": ("string", "Of volumes and plugins, `csi` or `host`. For health, `server` leaves out the scheduler."),
    "version": ("integer", "Of the job."),
}
_ERROR = {"description": "The cause, in words.", "content": {"text/plain": {"schema": {"type": "string"}}}}
_PATH_PART = re.compile(r"<(?:path:)?(\w+)>")
_PATH_EXAMPLES = {
    "node/<": NODE_ID,
    **dict.fromkeys(("alert-rule/", "job/", "namespace/", "node/pool/", "quota/", "volume/csi/", "plugin/"), NAME),
}
_TAGS = {"job_writes": "jobs", "openapi": "system"}  # where it is not the module's name


class OpenApi(Endpoint):
    def get(self, request: Request) -> Json:
        return document()


ROUTES: dict[str, type[Endpoint]] = {**ENDPOINTS, "openapi.json": OpenApi}  # the document lists its own route too


@cache
def document() -> Json:
    handlers = [
        (route, endpoint, method)
        for route, endpoint in ROUTES.items()
        for method in ("get", "put", "delete")
        if hasattr(endpoint, method)
    ]
    kinds = [Job, *(kind for _, endpoint, method in handlers for kind in (_answer(endpoint, method), endpoint.takes))]
    schemas, components = _schemas([kind for kind in dict.fromkeys(kinds) if kind])
    paths: dict[str, Json] = {}
    for route, endpoint, method in handlers:
        paths.setdefault(f"/v1/{_template(route)}", {})[method] = _operation(route, endpoint, method, schemas)
    token = {"type": "apiKey", "in": "header", "name": "X-Nomad-Token"}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Placewise", "version": __version__, "description": _ABOUT},
        "paths": paths,
        "components": {"schemas": components, "securitySchemes": {"token": token}},
        "security": [{}, {"token": []}],
    }


def _template(route: str) -> str:
    return _PATH_PART.sub(r"{\1}", route)


def _answer(endpoint: type[Endpoint], method: str) -> Any:
    """The type of a handler's JSON answer; None if it gives none."""
    kind = get_type_hints(getattr(endpoint, method))["return"]
    return None if kind is HttpResponse else get_args(kind)[0] if HttpResponse in get_args(kind) else kind


def _schemas(kinds: list[Any]) -> tuple[dict[Any, Json], dict[str, Json]]:
    listed, components = msgspec.json.schema_components(kinds, ref_template="#/components/schemas/{name}")
    schemas = dict(zip(kinds, listed, strict=True))
    for kind, schema in schemas.items():
        if isinstance(kind, type) and issubclass(kind, JobRequest):  # its job is left untyped, for `admit` to read
            components[schema["$ref"].rpartition("/")[2]]["properties"]["Job"] = schemas[Job]
    return schemas, components


def _operation(route: str, endpoint: type[Endpoint], method: str, schemas: dict[Any, Json]) -> Json:
    role, answer = endpoint.reader if method == "get" else endpoint.writer, _answer(endpoint, method)
    access = f"Where sign-in is on, it takes the {role} role." if role else "It needs no token."
    module = endpoint.__module__.rpartition(".")[2]
    entry = GUIDE.get(f"{method.upper()} {_template(route)}", Entry(""))
    operation: Json = {
        "summary": entry.summary,
        "tags": [_TAGS.get(module, module)],
        "description": f"{endpoint.__doc__ or ''} {access}".strip(),
        "parameters": _parameters(route, endpoint, method),
        "responses": {"200": {"description": "Done."} | (_json(schemas[answer]) if answer else {}), "default": _ERROR},
    }
    if method == "put" and endpoint.takes:
        operation["requestBody"] = _json(schemas[endpoint.takes], example=entry.example)
    return operation


def _json(schema: Json, **more: Any) -> Json:
    return {"content": {"application/json": {"schema": schema, **more}}}


def _parameters(route: str, endpoint: type[Endpoint], method: str) -> list[Json]:
    names = ["namespace", *endpoint.parameters]
    if method == "get" and endpoint.tables:
        names += ["index", "wait"]
    if method == "get" and issubclass(endpoint, Listing) and get_origin(_answer(endpoint, method)) is list:
        names += ["prefix", "per_page", "next_token", "reverse"]
    if endpoint.takes_at(method.upper()):
        names += ["at"]
    if method == "get" and endpoint.takes_filter:
        names += ["filter"]
    example = next(({"example": value} for start, value in _PATH_EXAMPLES.items() if route.startswith(start)), {})
    in_path = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}, **example}
        for name in _PATH_PART.findall(route)
    ]
    return in_path + [
        {"name": name, "in": "query", "schema": {"type": kind}, "description": meaning}
        for name in names
        for kind, meaning in [_PARAMETERS[name]]
    ]

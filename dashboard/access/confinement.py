"""Where a role that holds only in some namespaces is let in. A route that is not listed here is closed to it.

To open one, list it under the rule that finds its namespace. Its view then lists rows through `models.in_sight()`, and
words other jobs through `cluster.spec.sight`. tests/dashboard/access/test_confinement.py walks all that is open.
"""

import re
from collections.abc import Callable, Mapping
from functools import cache

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest

from cluster import models
from cluster.spec.errors import NotFound
from cluster.spec.sight import sight
from dashboard.access.roles import refusal, rights_of
from dashboard.rights import EVERYWHERE, Role

# Gives the namespace in which the role must hold, or None where any will do.
Rule = Callable[[HttpRequest, Mapping[str, str]], str | None]


def _asked(request: HttpRequest, names: Mapping[str, str]) -> str:
    return request.GET.get("namespace") or "default"


def _asked_or_all(request: HttpRequest, names: Mapping[str, str]) -> str | None:
    return None if request.GET.get("namespace") == "*" else _asked(request, names)


def _asked_if_any(request: HttpRequest, names: Mapping[str, str]) -> str | None:
    return _asked_or_all(request, names) if request.GET.get("namespace") or request.GET.get("job") else None


def _in_path(request: HttpRequest, names: Mapping[str, str]) -> str:
    return names.get("namespace") or names["name"]


def _of_row(model: type[models.Allocation | models.Evaluation | models.Deployment], noun: str) -> Rule:
    def namespace(request: HttpRequest, names: Mapping[str, str]) -> str:
        rows = model.objects.filter(models.in_sight(), uuid=names["id"])
        if found := rows.values_list("namespace", flat=True).first():
            return found
        raise NotFound(f"{noun} not found")

    return namespace


def _left_to_view(request: HttpRequest, names: Mapping[str, str]) -> None:
    """It shows only what is in sight, and what it writes passes `require`."""


def _each(method: str, pattern: str, parts: str) -> list[str]:
    return [f"{method} {pattern.format(part)}" for part in parts.split()]


_JOB_PAGE = "jobs/<namespace>/<id>"
_OPEN: list[tuple[Rule, list[str]]] = [
    (
        _asked,
        [
            *_each("GET", "v1/job/<id>/{}", "allocations deployment deployments evaluations explain headroom"),
            *_each("GET", "v1/job/<id>/{}", "placement scale submission summary versions"),
            *_each("PUT", "v1/job/<id>/{}", "dispatch evaluate periodic/force revert scale stable"),
            *_each("GET", "v1/{}", "job/<id> volume/csi/<id> volume/host/<id>"),
            *_each("DELETE", "v1/{}", "job/<id> volume/csi/<id>"),
        ],
    ),
    (
        _asked_or_all,
        _each("GET", "v1/{}", "jobs evaluations allocations deployments volumes node/pool/<name>/jobs event/stream"),
    ),
    (_asked_if_any, _each("GET", "v1/{}", "stuck timeline episodes waiting time-waited")),
    (
        _in_path,
        [
            *_each("GET", "{}", f"v1/namespace/<name> namespaces/<name> volumes/<namespace>/<id> {_JOB_PAGE}"),
            *_each("GET", _JOB_PAGE + "/{}", "evaluations allocations deployments versions definition timeline"),
            *_each("GET", _JOB_PAGE + "/{}", "remedies first-remedy remedies/<mark>"),
            *_each("PUT", _JOB_PAGE + "/{}", "act remedies/<mark>"),
        ],
    ),
    (
        _of_row(models.Evaluation, "eval"),
        _each("GET", "v1/evaluation/{}", "<id> <id>/allocations <id>/explain"),
    ),
    (
        _of_row(models.Allocation, "alloc"),
        [*_each("GET", "v1/allocation/{}", "<id> <id>/explain"), "PUT v1/allocation/<id>/stop"],
    ),
    (
        _of_row(models.Deployment, "deployment"),
        [
            *_each("GET", "v1/deployment/{}", "<id> allocations/<id>"),
            *_each("PUT", "v1/deployment/{}/<id>", "allocation-health fail pause promote"),
        ],
    ),
    (
        _left_to_view,
        [
            *_each("GET", "v1/{}", "nodes node/<id> node/<id>/allocations node/<id>/explain plugins plugin/csi/<id>"),
            *_each("GET", "v1/{}", "node/pools node/pool/<name> node/pool/<name>/nodes"),
            *_each("GET", "v1/{}", "namespaces namespace namespace-usages"),
            *_each("GET", "v1/{}", "quotas quota quota/<name> quota/usage/<name> quota-usages"),
            *_each(
                "GET", "v1/{}", "mirror metrics regions status/leader operator/scheduler/configuration openapi.json"
            ),
            *_each("PUT", "v1/{}", "jobs job/<id> jobs/parse job/<id>/plan validate/job volume/csi/<id>"),
            *_each("PUT", "v1/{}", "explain explain/jobs what-if"),
            "GET ",
            *_each("GET", "{}", "api fix fix/<mark> jobs evaluations evaluations/<id> allocations/<id> volumes"),
            *_each("GET", "{}", "nodes nodes/<id> nodes/<id>/drain nodes/<id>/drain/outcome quotas quotas/<name>"),
            *_each("GET", "{}", "audit mirror mirror/notice what-if submit timeline nodes/<id>/timeline waited"),
            *_each("PUT", "{}", "fix/<mark> what-if submit"),
        ],
    ),
]
RULES = {request: rule for rule, requests in _OPEN for request in requests}
_METHODS = {"HEAD": "GET", "POST": "PUT"}


@cache
def plain_route(route: str) -> str:
    """`job/<path:id>` is `job/<id>`."""
    return re.sub(r"<\w+:", "<", route)


def let_in(request: HttpRequest, route: str, role: Role, names: Mapping[str, str]) -> None:
    """Every signed-in request passes here, and has the sight of its rights from then on. `names` are its path's."""
    rights = rights_of(request)
    sight.set(rights.namespaces())
    if rights.may(role):
        return
    rule = RULES.get(f"{_METHODS.get(request.method or '', request.method)} {plain_route(route)}")
    if rule and not rights.may_somewhere(role):
        raise PermissionDenied(refusal(request, role, None))
    namespace = rule(request, names) if rule else EVERYWHERE
    if namespace is not None and not rights.may(role, namespace):
        raise PermissionDenied(refusal(request, role, namespace))

"""The buttons of a stall. Each acts only while the stall still offers it."""

from collections.abc import Callable
from typing import NamedTuple

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from cluster import models, operations
from cluster.spec.base import JobKey
from cluster.spec.errors import Invalid, Refusal
from dashboard.access import EVERYWHERE, Role, require
from dashboard.clicks import once
from dashboard.pages.links import job_url
from scheduler.queries import stalls_now


class Button(NamedTuple):
    act: Callable[[JobKey, str], object]  # given the stalled job, and the action's target
    role: Role = "submitter"  # as for the API's route

    def needs(self, namespace: str) -> tuple[Role, str]:
        """An operator's button acts on a node."""
        return self.role, EVERYWHERE if self.role == "operator" else namespace


BUTTONS = {
    "promote": Button(lambda _, id: operations.promote_deployment(id)),
    "resume": Button(lambda _, id: operations.pause_deployment(id, False)),
    "fail": Button(lambda _, id: operations.fail_deployment(id)),
    "revert": Button(lambda key, version: operations.revert_job(key, int(version))),
    "reschedule": Button(lambda key, _: operations.evaluate_job(key, force_reschedule=True)),
    "evaluate": Button(lambda key, _: operations.evaluate_job(key)),
    "stop": Button(lambda key, id: operations.stop_job((key[0], id))),
    "end-drain": Button(lambda _, id: operations.set_drain(id, None, mark_eligible=True), "operator"),
}


@require_POST
def act(request: HttpRequest, namespace: str, id: str) -> HttpResponse:
    key, verb, target = (namespace, id), request.POST.get("verb", ""), request.POST.get("target", "")
    require(request, "submitter", namespace)
    if verb in BUTTONS:
        require(request, *BUTTONS[verb].needs(namespace))
    node_id = request.POST.get("node", "")
    origin = reverse("pages:node", args=[node_id]) if node_id else job_url(*key)

    def write() -> HttpResponse:
        try:
            with operations.writing():
                label = _label_if_offered(key, verb, target, request.POST.get("version", ""))
                BUTTONS[verb].act(key, target)
        except Refusal as refusal:
            messages.error(request, f"Nothing was done: {refusal}.")
        else:
            messages.success(request, f"Done: {label}.")
        return redirect(origin)

    return once(request, write)


def _label_if_offered(key: JobKey, verb: str, target: str, version_seen: str) -> str:
    job = models.Job.known_as(*key)
    stalls = stalls_now(key) if job and str(job.version) == version_seen and verb in BUTTONS else []
    for action in (action for stall in stalls for action in stall.actions):
        if (action.verb, action.target) == (verb, target):
            return action.label
    raise Invalid(f"{key[1]} has changed since you saw that, or no longer waits for it")

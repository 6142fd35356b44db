"""Remedies for a CSI volume that no node can have: it is registered, its claim is freed, or its controller repaired."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from msgspec import structs

from cluster.spec.change import Detachment, JobName
from cluster.spec.errors import Invalid
from cluster.spec.volume import Mount, Volume, rivals
from cluster.spec.volume_rules import admit_volume
from scheduler.engine.checks.csi import plugins, rival_of
from scheduler.engine.findings import Need
from scheduler.engine.survey import Survey
from scheduler.explain.checks.csi import request_for
from scheduler.explain.checks.fixes import Weight
from scheduler.explain.remedies.drafts import Draft, DryRuns, Step, Trial
from scheduler.explain.wording import listed

_MOST_ROUNDS = 5  # each allocation may have a volume of its own, which shows only once those before it are placed
_MOST_REGISTERED = 100


def free_volumes(runs: DryRuns, start: Trial) -> Trial | None:
    trial = start
    for _ in range(_MOST_ROUNDS):
        if trial.failure is None:
            break
        survey, draft = trial.failure.survey, trial.draft
        for finding in survey.findings:
            if finding.need.check in _STEPS and not finding.passed.any():
                draft = _STEPS[finding.need.check](draft, survey, finding.need)
        if draft is trial.draft:
            break
        trial = runs.run(draft)
    return None if trial is start else trial


def _register(draft: Draft, survey: Survey, need: Need) -> Draft:
    """With the plugin of its namesakes, or else the working one that has the most volumes."""
    ask, storage, request = survey.ask, survey.snapshot.storage, request_for(survey, need.subject)
    known = plugins(survey.snapshot.fleet)
    namesakes = (volume for volume in storage.volumes.values() if volume.id.partition("[")[0] == request.source)
    named = [volume.plugin_id for volume in namesakes if volume.type == "csi" and volume.plugin_id in known]
    uses = Counter(volume.plugin_id for volume in storage.volumes.values())
    plugin = max(named or known, key=lambda id: (known[id].schedulable, uses[id], known[id].nodes_healthy), default="")
    mounts = dict.fromkeys(Mount.of(request, index) for index in (ask.index, *range(ask.count)))
    taken = {volume.id for volume in draft.volumes}
    lacking = [
        mount for mount in mounts if (ask.namespace, mount.source) not in storage.volumes and mount.source not in taken
    ]
    made = [Volume(mount.source, mount.source, ask.namespace, "csi", plugin, [mount.capability]) for mount in lacking]
    try:
        volumes = [admit_volume(volume) for volume in made[:_MOST_REGISTERED]]
    except Invalid:  # there is no plugin, or the job asks for a mode that no volume can have
        return draft
    if not volumes:
        return draft
    noun = "CSI volume" if len(volumes) == 1 else "CSI volumes"
    step = Step(f"register {noun} {listed(volume.id for volume in volumes)} with plugin {plugin}", Weight.SETTING)
    return replace(draft, volumes=(*draft.volumes, *volumes)).then(step)


def _free(draft: Draft, survey: Survey, need: Need) -> Draft:
    """A holder's allocation that is merely stopped would be placed again, so its job is stopped."""
    ask, volume = survey.ask, need.subject
    claims = survey.snapshot.storage.claims_on((ask.namespace, volume))
    for claim in rivals(claims, ask.job_id) if need.check == "csi_claim" else claims:
        rival, name = rival_of(survey.snapshot, claim), JobName(claim.job_id, ask.namespace)
        left = Detachment(volume, claim.node_id, ask.namespace)
        if rival.state == "running" and claim.job_id not in ("", ask.job_id) and name not in draft.stop_jobs:
            step = Step(f"stop job {name.id}, to free its claim on CSI volume {volume}", Weight.EVICT)
            draft = replace(draft, stop_jobs=(*draft.stop_jobs, name)).then(step)
        elif rival.state in ("ended", "forgotten") and left not in draft.detach:
            where = rival.node_name and f" on {rival.node_name}"
            step = Step(f"release the claim on CSI volume {volume} that was left behind{where}", Weight.RESTORE)
            draft = replace(draft, detach=(*draft.detach, left)).then(step)
    return draft


def _repair_controller(draft: Draft, survey: Survey, need: Need) -> Draft:
    fleet, name = survey.snapshot.fleet, str(need.needed)
    node = fleet.nodes[fleet.position[min(plugins(fleet)[name].controllers)]]
    healthy = structs.replace(node.csi_controller_plugins[name], healthy=True, health_description="")
    repaired = structs.replace(node, csi_controller_plugins={**node.csi_controller_plugins, name: healthy})
    step = Step(f"repair the controller of CSI plugin {name} on {node.name}", Weight.RESTORE)
    return draft.with_nodes([repaired], step)


_STEPS: dict[str, Callable[[Draft, Survey, Need], Draft]] = {
    "csi_volume": _register,
    "csi_controller": _repair_controller,
    "csi_access": _free,
    "csi_claim": _free,
}

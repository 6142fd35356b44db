from django.urls import path, register_converter

from dashboard.pages import (
    acting,
    allocations,
    audit,
    evaluations,
    job,
    jobs,
    mirror,
    nodes,
    overview,
    quotas,
    remedies,
    submit,
    volumes,
    what_if,
)
from dashboard.pages.capacity import overview as capacity
from dashboard.pages.capacity import review, studies
from dashboard.pages.history import episodes, timeline
from dashboard.pages.history.moments import at_any_moment
from dashboard.pages.links import Segment

register_converter(Segment, "name")

_JOB = "jobs/<name:namespace>/<name:id>"

app_name = "pages"
urlpatterns = [
    path("", overview.overview, name="overview"),
    path("fix", remedies.fix_for_cause, name="fix"),
    path("fix/<slug:mark>", remedies.review_fix, name="review-fix"),
    path("jobs", jobs.job_list, name="jobs"),
    path(_JOB, job.status, name="job"),
    path(f"{_JOB}/evaluations", job.evaluations, name="job-evaluations"),
    path(f"{_JOB}/allocations", job.allocations, name="job-allocations"),
    path(f"{_JOB}/deployments", job.deployments, name="job-deployments"),
    path(f"{_JOB}/versions", job.versions, name="job-versions"),
    path(f"{_JOB}/definition", job.definition, name="job-definition"),
    path(f"{_JOB}/timeline", job.timeline, name="job-timeline"),
    path(f"{_JOB}/act", acting.act, name="act"),
    path(f"{_JOB}/remedies", remedies.remedies_for_job, name="job-remedies"),
    path(f"{_JOB}/first-remedy", remedies.first_remedy_for_job, name="job-first-remedy"),
    path(f"{_JOB}/remedies/<slug:mark>", remedies.review_remedy, name="review-remedy"),
    path("evaluations", evaluations.evaluation_list, name="evaluations"),
    path("evaluations/<name:id>", evaluations.evaluation, name="evaluation"),
    path("allocations/<name:id>", allocations.allocation, name="allocation"),
    path("nodes", nodes.node_list, name="nodes"),
    path("nodes/<name:id>", nodes.node, name="node"),
    path("nodes/<name:id>/timeline", timeline.of_node, name="node-timeline"),
    path("nodes/<name:id>/drain", nodes.drain, name="drain"),
    path("nodes/<name:id>/drain/outcome", nodes.drain_outcome, name="drain-outcome"),
    path("volumes", volumes.volume_list, name="volumes"),
    path("volumes/<name:namespace>/<name:id>", volumes.volume, name="volume"),
    path("quotas", quotas.quota_list, name="quotas"),
    path("quotas/<name:name>", quotas.quota, name="quota"),
    path("namespaces/<name:name>", quotas.namespace, name="namespace"),
    path("capacity", capacity.capacity, name="capacity"),
    path("capacity/new/<slug:kind>", studies.ask, name="ask-study"),
    path("capacity/studies/<slug:id>", studies.study, name="study"),
    path("capacity/studies/<slug:id>/act", studies.act, name="study-act"),
    path("capacity/studies/<slug:id>/<slug:name>/<slug:number>", review.review, name="study-change"),
    path("audit", audit.audit, name="audit"),
    path("timeline", timeline.of_cluster, name="timeline"),
    path("waited", episodes.waited, name="waited"),
    path("mirror", mirror.mirror, name="mirror"),
    path("mirror/notice", mirror.notice, name="mirror-notice"),
    path("what-if", what_if.what_if, name="what-if"),
    path("submit", submit.submit, name="submit"),
]
for page in urlpatterns:
    page.callback = at_any_moment(page.callback, page.name)

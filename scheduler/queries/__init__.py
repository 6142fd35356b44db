"""All that the dashboard may ask of the scheduler. Each question reads one consistent state, and writes nothing."""

from scheduler.core.budget import Unwanted
from scheduler.engine.checks.csi import plugins as plugins_in
from scheduler.engine.checks.csi import rival_of
from scheduler.engine.fleet import Column, Positions, Row
from scheduler.engine.snapshot import Snapshot
from scheduler.explain.account import Account, holders_in, quota_holders
from scheduler.explain.checks.availability import eligible
from scheduler.explain.funnel import NodeQuery, explain_group, funnel, is_found_by, reasons_at
from scheduler.explain.stalls import STALL_TITLES
from scheduler.explain.wording import listed
from scheduler.queries.agreement import Agreement, agreement_with_nomad
from scheduler.queries.asking import while_wanted
from scheduler.queries.episodes import episodes, time_waited, waiting_over_time
from scheduler.queries.explanations import (
    accounts_now,
    accounts_recorded,
    explain_allocation,
    explain_evaluation,
    explain_job,
    headroom,
)
from scheduler.queries.nodes import explain_node
from scheduler.queries.plans import JobPlan, plan_draft, validate_draft
from scheduler.queries.previews import preview_drain, preview_job, preview_jobs, what_if
from scheduler.queries.stalls import all_stalls, stalls_now
from scheduler.queries.stuck import remedy_for, stuck_jobs
from scheduler.queries.timeline import Place, timeline
from scheduler.store.jobs import current_evaluation
from scheduler.store.queue import queue_age_ns
from scheduler.store.snapshots import snapshot_at
from scheduler.store.studies.reports import study_report, study_stub, study_stubs, survival_studies

__all__ = [
    "STALL_TITLES",
    "Account",
    "Agreement",
    "Column",
    "JobPlan",
    "NodeQuery",
    "Place",
    "Positions",
    "Row",
    "Snapshot",
    "Unwanted",
    "accounts_now",
    "accounts_recorded",
    "agreement_with_nomad",
    "all_stalls",
    "current_evaluation",
    "eligible",
    "episodes",
    "explain_allocation",
    "explain_evaluation",
    "explain_group",
    "explain_job",
    "explain_node",
    "funnel",
    "headroom",
    "holders_in",
    "is_found_by",
    "listed",
    "plan_draft",
    "plugins_in",
    "preview_drain",
    "preview_job",
    "preview_jobs",
    "queue_age_ns",
    "quota_holders",
    "reasons_at",
    "remedy_for",
    "rival_of",
    "snapshot_at",
    "stalls_now",
    "stuck_jobs",
    "study_report",
    "study_stub",
    "study_stubs",
    "survival_studies",
    "time_waited",
    "timeline",
    "validate_draft",
    "waiting_over_time",
    "what_if",
    "while_wanted",
]

"""Which jobs the cluster accepts, and what a new version sets off."""

from msgspec.structs import replace

from cluster.spec.base import JobKey
from cluster.spec.errors import Invalid, NotFound
from cluster.spec.job import Job
from cluster.spec.scopes import ALL_POOLS, NodePool
from cluster.spec.succession import as_registered, check_succession, next_version
from cluster.spec.writes.namespaces import pool_rules_of, refusal_of
from cluster.spec.writes.state import Effects, Records, State, evaluations


def stored_job(records: Records, key: JobKey) -> Job:
    job = records.job(key)
    if job is None:
        raise NotFound(f'job not found: "{key[1]}" in namespace "{key[0]}"')
    return job


def check_accepting(state: State) -> None:
    if state.config.reject_job_registration:
        raise Invalid("Job registration, dispatch, and scale are disabled by the scheduler configuration")


def has_namespace(state: State, job: Job) -> bool:
    """A dead job outlives its namespace. Were it placed again, no quota would count it."""
    return job.namespace == "default" or state.namespace(job.namespace) is not None


def check_scopes(state: State, job: Job) -> NodePool | None:
    """Gives the job's pool, unless that is a built-in one."""
    if not has_namespace(state, job):
        raise Invalid(f'job "{job.id}" is in nonexistent namespace "{job.namespace}"')
    pool = None
    if job.node_pool not in ("default", ALL_POOLS) and not (pool := state.pool(job.node_pool)):
        raise Invalid(f'job "{job.id}" is in nonexistent node pool "{job.node_pool}"')
    return pool


def with_pool(state: State, job: Job) -> Job:
    """One that was admitted with its pool left open gets its namespace's."""
    return job if job.node_pool else replace(job, node_pool=pool_rules_of(state.namespace(job.namespace)).default_pool)


def check_allowed(state: State, job: Job) -> None:
    if refusal := refusal_of(state.namespace(job.namespace), job):
        raise Invalid(refusal)


def check_job(state: State, job: Job, current: Job | None) -> list[str]:
    """The rules that depend on the cluster. Gives warnings."""
    pool = check_scopes(state, job)
    check_allowed(state, job)
    check_succession(job, current)
    ignored = [
        f'Memory oversubscription is not enabled; Task "{group.name}.{task.name}" memory_max value will be ignored.'
        for group in job.task_groups
        for task in group.tasks
        if task.resources.memory_max_mb
    ]
    return ignored if ignored and not state.config.oversubscribes_in(pool) else []


def stop(state: State, job: Job, eval_priority: int = 0) -> Effects:
    stopped = next_version(replace(job, stop=True), job, state.index, state.now)
    effects = evaluate(state, stopped, "job-deregister", eval_priority)
    effects.jobs = [stopped]
    return effects


def register(state: State, job: Job, current: Job | None, eval_priority: int = 0) -> Effects:
    """For a job that was checked. One that is unchanged keeps its version, and is only evaluated."""
    job = as_registered(job, current, state.index, state.now)
    effects = evaluate(state, job, "job-register", eval_priority)
    effects.jobs = [] if job is current else [job]
    return effects


def evaluate(state: State, job: Job, trigger: str, priority: int = 0) -> Effects:
    """A periodic or parameterized job has no evaluations."""
    if not 0 <= priority <= 100:
        raise Invalid("Eval priority must be between 1 and 100 inclusively")
    due = [] if job.is_template else [replace(job, priority=priority) if priority else job]
    return Effects(evaluations=evaluations(state, due, trigger))

"""A deployment: the rollout of one version of a job."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from cluster.spec.allocation import Allocation
from cluster.spec.base import Document, JobKey
from cluster.spec.times import NEVER, rfc3339, unix_ns

RUNNING = "Deployment is running"


class GroupRollout(Document, frozen=True):
    auto_revert: bool = False
    auto_promote: bool = False
    progress_deadline: int = 0
    require_progress_by: str = NEVER
    promoted: bool = False
    desired_canaries: int = 0
    desired_total: int = 0
    placed_canaries: list[str] = []
    placed_allocs: int = 0
    healthy_allocs: int = 0
    unhealthy_allocs: int = 0

    @property
    def awaits_promotion(self) -> bool:
        return self.desired_canaries > 0 and not self.promoted

    @property
    def awaits_health(self) -> bool:
        return self.healthy_allocs < (self.desired_canaries if self.awaits_promotion else self.desired_total)

    def counting(self, changes: Sequence[tuple[Allocation | None, Allocation]], now: int) -> "GroupRollout":
        """An allocation with nothing before it joins the rollout."""
        joined = [after for before, after in changes if before is None]
        health = [(before.healthy if before else None, after.healthy) for before, after in changes]
        counted = replace(
            self,
            placed_allocs=self.placed_allocs + len(joined),
            placed_canaries=[*self.placed_canaries, *(allocation.id for allocation in joined if allocation.canary)],
            healthy_allocs=self.healthy_allocs + sum((new is True) - (old is True) for old, new in health),
            unhealthy_allocs=self.unhealthy_allocs + sum((new is False) - (old is False) for old, new in health),
        )
        progress = any(new and not old for old, new in health) or (joined and self.require_progress_by == NEVER)
        return counted.progressing(now) if progress else counted

    def progressing(self, now: int) -> "GroupRollout":
        """With the progress deadline starting anew."""
        if not self.progress_deadline:
            return self
        return replace(self, require_progress_by=rfc3339(now + self.progress_deadline))


class Deployment(Document, frozen=True):
    id: str = ""
    namespace: str = "default"
    job_id: str = ""
    job_version: int = 0
    job_modify_index: int = 0
    job_spec_modify_index: int = 0
    job_create_index: int = 0
    is_multiregion: bool = False
    eval_priority: int = 0
    task_groups: dict[str, GroupRollout] = {}
    status: str = "running"
    status_description: str = RUNNING
    create_index: int = 0
    modify_index: int = 0
    create_time: int = 0
    modify_time: int = 0

    @property
    def job_key(self) -> JobKey:
        return self.namespace, self.job_id

    @property
    def active(self) -> bool:
        return self.status not in ("successful", "failed", "cancelled")

    @property
    def awaits_health(self) -> bool:
        return any(group.awaits_health for group in self.task_groups.values())

    @property
    def awaits_reports(self) -> bool:
        """About allocations that it has placed."""
        groups = self.task_groups.values()
        return any(group.placed_allocs > group.healthy_allocs + group.unhealthy_allocs for group in groups)

    @property
    def awaits_promotion(self) -> bool:
        return any(group.awaits_promotion for group in self.task_groups.values())

    @property
    def auto_reverts(self) -> bool:
        return any(group.auto_revert for group in self.task_groups.values())

    @property
    def deadline(self) -> int:
        """When it fails unless something becomes healthy first; 0 for never."""
        waiting = (group for group in self.task_groups.values() if group.awaits_health)
        return min(filter(None, (unix_ns(group.require_progress_by) for group in waiting)), default=0)

    def running(self) -> "Deployment":
        canaried = [group for group in self.task_groups.values() if group.awaits_promotion]
        automatic = all(group.auto_promote for group in canaried)
        wait = " pending automatic promotion" if automatic else " but requires manual promotion"
        return replace(self, status="running", status_description=RUNNING + (wait if canaried else ""))

    def counting(self, changes: Iterable[tuple[Allocation | None, Allocation]], now: int) -> "Deployment":
        """With the counts moved on by these allocations, each as it was before and as it is now."""
        by_group: dict[str, list[tuple[Allocation | None, Allocation]]] = {name: [] for name in self.task_groups}
        for before, after in changes:
            if after.deployment_id == self.id and after.task_group in by_group:
                by_group[after.task_group].append(
                    (before if before and before.deployment_id == self.id else None, after)
                )
        return replace(
            self, task_groups={name: self.task_groups[name].counting(some, now) for name, some in by_group.items()}
        )

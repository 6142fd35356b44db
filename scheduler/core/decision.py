"""What comes of one event."""

from dataclasses import dataclass, field

from cluster.spec.evaluation import Evaluation
from cluster.spec.standing import Outcome
from cluster.spec.writes.state import Effects
from scheduler.core.world import World
from scheduler.engine.plan import Plan


@dataclass(frozen=True)
class Run:
    """One run of an evaluation."""

    evaluation: Evaluation  # as it was before
    outcome: Outcome
    plan: Plan | None = None  # None if it failed
    blocked_id: str = ""  # the evaluation that waits from now on, if any
    demand: str = ""


@dataclass(frozen=True)
class Decision:
    effects: Effects = field(default_factory=Effects)
    run: Run | None = None
    watched: str = ""  # the deployment that was looked at
    drains_seen: bool = False

    def carry_out(self, world: World) -> None:
        """On the world alone. A pass stores the same afterwards."""
        if self.watched:
            world.note_watched(self.watched)
        world.drains_due &= not self.drains_seen
        world.store(self.effects)
        if run := self.run:
            world.conclude(run.evaluation.job_key, run.outcome)
            if run.blocked_id:
                world.queue.note_try(run.blocked_id, world.index - 1, run.demand)

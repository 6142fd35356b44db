"""A cluster with no database: a world over an empty source, changed and run by the core alone."""

from random import Random

from cluster.spec.change import admit_change
from cluster.spec.scopes import Namespace
from cluster.spec.standing import Outcome
from scheduler.core.budget import Budget
from scheduler.core.simulation import Simulation
from scheduler.core.world import World
from scheduler.engine.reconcile.changes import JobState
from scheduler.engine.snapshot import Snapshot
from scheduler.explain.what_if import what_if
from tests.support.builders import SECOND

NOW = 1_700_000_000 * SECOND


class Nothing:
    """The source of a cluster where nothing was ever stored."""

    room_index = nodes_index = 0
    drains_due = is_mirror = False

    def states(self, keys):
        return {key: JobState(key, None) for key in keys}

    def job(self, key):
        return None

    def deployment_of(self, key, version):
        return None

    def outcome(self, key):
        return Outcome()

    def _no_list(self, *arguments):
        return []

    def _no_dict(self, *arguments):
        return {}

    jobs = system_jobs = versions = allocations_on = open_evaluations = pending = blocked = _no_list
    rollouts = read_ahead = members_of = unfinished_children = _no_list
    allocations = deployments = deployments_due = _no_dict


class Paper:
    """Changes are given as the API takes them. The namespace `team` is under the quota `team`, once that is set."""

    def __init__(self, *, wait_for_reports=True):
        namespaces = {"team": Namespace("team", quota="team")}
        snapshot = Snapshot(index=1, namespaces=namespaces, wait_for_reports=wait_for_reports)
        self.world = World(Nothing(), snapshot, NOW, Random(0))

    def make(self, **change):
        """Makes the change, and lets everything come to rest."""
        simulation = Simulation(self.world, Budget(20_000))
        simulation.change(admit_change(change))
        simulation.run()
        self.world = simulation.world
        return simulation

    def what_if(self, **change):
        return what_if(self.world, admit_change(change), remedies=True)

    def impacts(self, **change):
        return {job.id: job for job in self.what_if(**change).jobs}

    def live(self, name, namespace="default"):
        return [allocation for allocation in self.world.state((namespace, name)).allocations if allocation.live]

    def where(self, name, namespace="default"):
        return sorted(allocation.node_name for allocation in self.live(name, namespace))

"""The tables. Read them freely; write them only through `cluster.operations`."""

from cluster.models.allocation import Allocation
from cluster.models.departure import Departure
from cluster.models.deployment import Deployment
from cluster.models.evaluation import Evaluation, Record
from cluster.models.history import Absence, Commit, Event, Wait
from cluster.models.job import Job, JobVersion
from cluster.models.ledger import Ledger, Tombstone
from cluster.models.mirror import Mirror
from cluster.models.node import Node
from cluster.models.past import PAST
from cluster.models.scopes import Namespace, NodePool, Quota
from cluster.models.stored import in_sight, of_job, of_jobs, select, select_of_jobs, starting_with
from cluster.models.volume import Volume

__all__ = [
    "PAST",
    "Absence",
    "Allocation",
    "Commit",
    "Departure",
    "Deployment",
    "Evaluation",
    "Event",
    "Job",
    "JobVersion",
    "Ledger",
    "Mirror",
    "Namespace",
    "Node",
    "NodePool",
    "Quota",
    "Record",
    "Tombstone",
    "Volume",
    "Wait",
    "in_sight",
    "of_job",
    "of_jobs",
    "select",
    "select_of_jobs",
    "starting_with",
]

"""The two kinds of fix for a check that a node fails: one for the job's owner, and one for the operator."""

from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

from cluster.spec.job import Job
from cluster.spec.node import Node


class Weight(IntEnum):
    """How invasive a step is. A remedy weighs the sum of its steps."""

    TYPO = 1
    RESTORE = 3  # a node or a driver is put back to work
    WIDEN = 4  # the job accepts more: a datacenter, a port, less of a resource
    SETTING = 6  # a quota, a pool
    MOVE = 7  # an allocation moves, or a node gets a new label
    ADD_NODES = 8
    DROP = 9  # the job gives up something that it asked for, which it may need
    INSTALL = 10  # or a node's label is overwritten
    EVICT = 11
    DRASTIC = 100


class JobFix(NamedTuple):
    text: str
    weight: Weight
    apply: Callable[[Job], Job]
    topic: str = ""  # a later fix on the same topic takes its place
    risk: str = ""  # how it weakens isolation, as a sentence


class NodeFix(NamedTuple):
    text: Callable[[str], str]  # given the nodes' names
    weight: Weight
    apply: Callable[[Node], Node]
    result: str = ""  # what the node then has, to follow "with"
    risk: str = ""  # how it weakens isolation, as a sentence
    only_new: bool = False  # no node that exists can be changed so
    place: str = ""  # where a new node must then stand

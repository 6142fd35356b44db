"""Every check run over every node, for one ask."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cluster.spec.metrics import Kind, Metrics
from scheduler.engine.ask import Ask
from scheduler.engine.checks import CHECKS
from scheduler.engine.findings import Finding
from scheduler.engine.fleet import UNLIMITED, Fleet, Mask, Numbers, Positions
from scheduler.engine.snapshot import Snapshot


def findings_of(snapshot: Snapshot, ask: Ask) -> Iterator[Finding]:
    return (finding for check in CHECKS for finding in check(snapshot, ask))


@dataclass(frozen=True, eq=False)
class Survey:
    snapshot: Snapshot
    ask: Ask
    findings: list[Finding]

    @classmethod
    def of(cls, snapshot: Snapshot, ask: Ask) -> "Survey":
        return cls(snapshot, ask, list(findings_of(snapshot, ask)))

    def passing(self, findings: Iterable[Finding], among: Mask | None = None) -> Mask:
        mask = np.ones(len(self.snapshot.fleet), np.bool_) if among is None else among.copy()
        for finding in findings:
            mask &= finding.passed
        return mask

    def of_kind(self, kind: Kind) -> list[Finding]:
        return [finding for finding in self.findings if finding.need.kind == kind]

    @cached_property
    def in_scope(self) -> Mask:
        """Available, or served already by a job on every node."""
        return self.passing(finding for finding in self.of_kind("unavailable") if not finding.means_done)

    @cached_property
    def available(self) -> Mask:
        return self.passing(self.of_kind("unavailable"))

    @cached_property
    def feasible(self) -> Mask:
        """The right kind of node, with room or not."""
        return self.passing(self.of_kind("filtered"), self.available)

    @cached_property
    def fits(self) -> Mask:
        return self.passing(self.of_kind("exhausted"), self.feasible)

    @cached_property
    def keeps(self) -> Mask:
        """Where an allocation may stay through an update in place."""
        keeps = np.ones(len(self.snapshot.fleet), np.bool_)
        for finding in self.findings:
            if finding.need.kind != "exhausted":
                keeps &= finding.passed if finding.stays is None else finding.stays
        return keeps

    def room(self, at: Positions) -> Numbers:
        """How many allocations each of these fitting nodes could take, were it the only one."""
        room = np.full(len(at), UNLIMITED)
        for finding in self.findings:
            if finding.room:
                np.minimum(room, finding.room(at), out=room)
        return room

    def metrics(self) -> Metrics:
        fleet = self.snapshot.fleet
        classes = fleet.target("${node.class}")

        def by_class(mask: Mask) -> dict[str, int] | None:
            counts = classes.counts(mask) if mask.any() else {}
            return {name: count for name, count in counts.items() if name} or None

        filtered, exhausted = self.available & ~self.feasible, self.feasible & ~self.fits
        datacenters = fleet.target("${node.datacenter}").counts(self.in_scope)
        return Metrics(
            nodes_evaluated=int(np.count_nonzero(self.available)),
            nodes_filtered=int(np.count_nonzero(filtered)),
            nodes_exhausted=int(np.count_nonzero(exhausted)),
            nodes_in_pool=int(np.count_nonzero(self.in_scope)),
            node_pool=self.ask.pool,
            nodes_available={name or "": count for name, count in datacenters.items()},
            class_filtered=by_class(filtered),
            class_exhausted=by_class(exhausted),
            constraint_filtered=_first_reasons(self.of_kind("filtered"), filtered, fleet),
            dimension_exhausted=_first_reasons(self.of_kind("exhausted"), exhausted, fleet),
        )


def _first_reasons(findings: list[Finding], failing: Mask, fleet: Fleet) -> dict[str, int] | None:
    if not failing.any():
        return None
    reasons: Counter[str] = Counter()
    for finding in findings:
        removed = failing & ~finding.passed
        if not removed.any():
            continue
        failing = failing & finding.passed
        if finding.seen and finding.need.names_node:
            codes = zip(np.flatnonzero(removed).tolist(), finding.have[removed].tolist(), strict=True)
            reasons.update(finding.need.reason_on(fleet.nodes[at].id, finding.seen[code]) for at, code in codes)
        elif finding.seen and finding.seen[0].reason:
            counts = np.bincount(finding.have[removed])
            for code in np.flatnonzero(counts).tolist():
                reasons[finding.seen[code].reason] += int(counts[code])
        else:
            reasons[finding.need.reason] += int(np.count_nonzero(removed))
    return dict(reasons)

"""When a rule has something to say. It is pure: what was known and what is seen go in, and notices come out."""

from collections.abc import Callable, Iterable, Mapping, Set
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from cluster.spec.base import MINUTE, SECOND, JobKey

MIRROR: JobKey = ("", "")  # stands for the mirror itself, which is watched as a job is
GATHERING = 3 * SECOND  # the shortest wait, in which the other victims of a cause show up
CALM = 5 * SECOND  # that a job must have been well for its all-clear
RELAPSE = 15 * MINUTE  # a job that is stuck again this soon flaps
INTERVAL = 5 * MINUTE  # between two messages of an alert that grows
MOST_NEW = 10  # alerts in an interval; further causes share one
MOST_NAMED = 1000
_OTHERS = "Other causes"
_FORGIVING = 10  # a wait is forgotten once the job has been well for this many times as long

State = Literal["stuck", "unsure", "well"]


class Trouble(NamedTuple):
    cause: str  # the same for jobs that are stuck alike
    since: int = 0  # 0 if it counts from when it is seen


class View(NamedTuple):
    stuck: Mapping[JobKey, Trouble]
    unsure: Set[JobKey] = frozenset()  # neither known to be stuck, nor to be well
    roots: Callable[[], Mapping[JobKey, str]] = dict  # the event behind each job that has one; slow


class Spell(Struct, frozen=True, array_like=True):
    """A job that is stuck, or lately was."""

    key: JobKey
    state: State
    at: int  # since when it has had that state and cause
    cause: str
    waited: int = 0  # until then
    well_at: int = 0  # when it was first well after it was last stuck
    calm: int = CALM
    reported: bool = False

    def waited_by(self, now: int) -> int:
        passed = max(now - self.at, 0)
        return max(self.waited + {"stuck": passed, "unsure": 0, "well": -passed // _FORGIVING}[self.state], 0)

    def is_over(self, now: int) -> bool:
        return self.state == "well" and now - self.at >= self.calm


class Alert(Struct, frozen=True):
    id: str
    root: str  # empty if its jobs only share a cause
    since: int
    jobs: list[JobKey] = []  # that keep it firing
    untold: list[JobKey] = []  # of those, the ones that have joined since its last message
    named: list[JobKey] = []  # in its messages, the latest last
    causes: list[str] = []  # likewise
    told_at: int = 0


class Watch(Struct, frozen=True):
    """All that a rule remembers. It changes only when a job's state does, or a message is made."""

    format: int = 1
    spells: list[Spell] = []
    alerts: list[Alert] = []
    opened: list[int] = []  # when the latest alerts were


class Notice(NamedTuple):
    status: Literal["firing", "resolved"]
    alert: Alert
    jobs: list[JobKey]


def decide(watch: Watch, view: View, after: int, now: int, new_id: Callable[[], str]) -> tuple[Watch, list[Notice]]:
    """`after` is how long a job may wait unreported."""
    patience = max(after, GATHERING)
    spells = _spells(watch.spells, view, patience, now)
    look = _Look(spells, {alert.id: alert for alert in watch.alerts}, watch.opened, patience, now)
    look.release()
    look.admit(view.roots, new_id)
    look.tell()
    return look.watch(), look.notices


def retold(watch: Watch, on_the_way: Set[str]) -> Watch:
    """For a new receiver, which will hear only of the alerts whose messages are still on the way."""
    alerts = [
        alert if alert.id in on_the_way else replace(alert, untold=alert.jobs, told_at=0) for alert in watch.alerts
    ]
    return replace(watch, alerts=alerts)


def _spells(before: Iterable[Spell], view: View, patience: int, now: int) -> dict[JobKey, Spell]:
    spells = {spell.key: _continued(spell, view, patience, now) for spell in before}
    for key, trouble in view.stuck.items():
        if key not in spells:
            waited = max(min(now - trouble.since, patience - GATHERING), 0) if trouble.since else 0
            spells[key] = Spell(key, "stuck", now, trouble.cause, waited)
    return spells


def _continued(spell: Spell, view: View, patience: int, now: int) -> Spell:
    trouble = view.stuck.get(spell.key)
    state: State = "stuck" if trouble else "unsure" if spell.key in view.unsure else "well"
    cause = trouble.cause if trouble else spell.cause
    if (state, cause) == (spell.state, spell.cause):
        return spell
    moved = replace(spell, state=state, at=now, cause=cause, waited=min(spell.waited_by(now), 2 * patience))
    if state == "well":
        return replace(moved, well_at=spell.well_at or now)
    if state == "stuck" and spell.well_at:
        # Its next all-clear waits for longer than this respite lasted.
        respite = min(now - spell.well_at, RELAPSE) if spell.reported else 0
        return replace(moved, well_at=0, calm=max(spell.calm, 2 * respite))
    return moved


@dataclass
class _Look:
    spells: dict[JobKey, Spell]
    alerts: dict[str, Alert]
    opened: list[int]
    patience: int
    now: int
    notices: list[Notice] = field(default_factory=list)

    def release(self) -> None:
        """A job leaves its alert only when it is well, whatever has become of the cause. The last one ends it."""
        for alert in list(self.alerts.values()):
            if not (over := {key for key in alert.jobs if self.spells[key].is_over(self.now)}):
                continue
            self.spells |= {key: replace(self.spells[key], waited=0) for key in over}
            if jobs := [key for key in alert.jobs if key not in over]:
                self.alerts[alert.id] = replace(alert, jobs=jobs, untold=[k for k in alert.untold if k not in over])
            else:
                del self.alerts[alert.id]
                self.notices.append(Notice("resolved", alert, list(dict.fromkeys([*alert.named, *alert.jobs]))))

    def admit(self, find_roots: Callable[[], Mapping[JobKey, str]], new_id: Callable[[], str]) -> None:
        """Jobs that have waited long enough join the alert of their cause, or open one for all that are stuck alike."""
        covered = self._covered()
        free = self._stuck(key for key in self.spells if key not in covered)
        due = {key for key in free if self.spells[key].waited_by(self.now) >= self.patience}
        if not due:
            return
        roots = {**find_roots(), MIRROR: "The mirror"}
        groups: dict[tuple[str, str], list[JobKey]] = {}
        for key in free:
            groups.setdefault((roots[key], "") if key in roots else ("", self.spells[key].cause), []).append(key)
        self.opened = [time for time in self.opened if self.now - time < INTERVAL]
        for (root, cause), keys in sorted(groups.items(), key=lambda group: (not group[0][0], -len(group[1]))):
            if due.isdisjoint(keys):
                continue
            alert = self._alert_of(root, cause) or self._open(root, new_id)
            joining = [key for key in keys if key in due or not alert.told_at]
            self.alerts[alert.id] = replace(alert, jobs=alert.jobs + joining, untold=alert.untold + joining)
            self.spells |= {key: replace(self.spells[key], reported=True) for key in joining}

    def _alert_of(self, root: str, cause: str) -> Alert | None:
        def suits(alert: Alert) -> bool:
            stuck = self._stuck(alert.jobs)
            return bool(stuck) and alert.root == root if root else any(self.spells[k].cause == cause for k in stuck)

        return next(filter(suits, self.alerts.values()), None)

    def _open(self, root: str, new_id: Callable[[], str]) -> Alert:
        if not root and len(self.opened) >= MOST_NEW:
            others = (alert for alert in self.alerts.values() if alert.root == _OTHERS)
            return next(others, None) or Alert(new_id(), _OTHERS, self.now)
        self.opened = [*self.opened, self.now]
        return Alert(new_id(), root, self.now)

    def tell(self) -> None:
        for alert in self.alerts.values():
            if self.now - alert.told_at >= INTERVAL and self._has_news(alert):
                stuck = self._stuck(alert.jobs)
                named = list(dict.fromkeys([*alert.named, *stuck]))[-MOST_NAMED:]
                causes = list(dict.fromkeys([*alert.causes, *(self.spells[key].cause for key in stuck)]))
                untold = [key for key in alert.untold if self.spells[key].state != "stuck"]
                self.alerts[alert.id] = replace(alert, untold=untold, named=named, causes=causes, told_at=self.now)
                self.notices.append(Notice("firing", alert, stuck))

    def _has_news(self, alert: Alert) -> bool:
        spells, told = (self.spells[key] for key in self._stuck(alert.jobs)), set(alert.causes)
        lasting = {spell.cause for spell in spells if self.now - spell.at >= self.patience}
        return bool(self._stuck(alert.untold) or lasting - told)

    def watch(self) -> Watch:
        covered = self._covered()
        spells = [spell for spell in self.spells.values() if spell.key in covered or self._matters(spell)]
        return Watch(spells=spells, alerts=list(self.alerts.values()), opened=self.opened)

    def _matters(self, spell: Spell) -> bool:
        may_flap = spell.reported and self.now - spell.at < max(RELAPSE, spell.calm)
        return spell.state != "well" or may_flap or spell.waited_by(self.now) > 0

    def _covered(self) -> set[JobKey]:
        return {key for alert in self.alerts.values() for key in alert.jobs}

    def _stuck(self, keys: Iterable[JobKey]) -> list[JobKey]:
        return [key for key in keys if self.spells[key].state == "stuck"]

"""One step of a study, which is a part or the joining of all: what a worker is told, and what it works out."""

import logging
from collections.abc import Callable

import msgspec
from django.db import Error

from cluster.spec.errors import Refusal
from scheduler.core.budget import Unwanted
from scheduler.core.world import World
from scheduler.store.held import world_at
from scheduler.studies.shapes import Question
from scheduler.studies.study import Part, Progress

log = logging.getLogger(__name__)

Tell = Callable[[float], bool]  # is given the share that is done, and says whether the answer is still wanted


class Step(msgspec.Struct):
    study_id: str
    index: int  # of the moment to read
    time: int
    question: str  # JSON, like the two below
    subject: str  # of a part; empty for joining what was `found`
    found: list[str]


class Done(msgspec.Struct, tag=True):
    document: str
    index: int  # of the moment that was read
    time: int
    summary: str = ""


class Failed(msgspec.Struct, tag=True):
    why: str


class Student:
    """It keeps one study's world from step to step."""

    def __init__(self) -> None:
        self._worlds: dict[str, World] = {}

    def take(self, step: Step, tell: Tell) -> Done | Failed | None:
        try:
            return self._take(step, Progress(tell))
        except Unwanted:
            return None
        except Refusal as refusal:
            return Failed(str(refusal))
        except Error:
            raise  # the database may be back for the next attempt
        except Exception as error:
            log.exception("Study %s failed", step.study_id)
            return Failed(f"Placewise has a fault here ({type(error).__name__}). The worker's log has the details.")

    def _take(self, step: Step, progress: Progress) -> Done:
        from scheduler.studies import registry  # a server that is asked for no study never loads the solver

        world, question = self._world_of(step), msgspec.json.decode(step.question, type=Question)
        moment = world.snapshot.index, world.now
        if step.subject:
            found = registry.run_part(world, question, msgspec.json.decode(step.subject, type=Part), progress)
            return Done(msgspec.json.encode(found).decode(), *moment)
        result = registry.join(world, question, [msgspec.json.decode(text) for text in step.found], progress)
        return Done(msgspec.json.encode(result).decode(), *moment, result.summary)

    def _world_of(self, step: Step) -> World:
        if step.study_id not in self._worlds:
            self._worlds.clear()
            self._worlds[step.study_id] = world_at(step.index, step.time)
        return self._worlds[step.study_id]

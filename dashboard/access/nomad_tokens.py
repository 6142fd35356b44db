"""On a mirror, people's own Nomad tokens: each is a viewer wherever Nomad lets it read jobs. None is ever stored."""

import hashlib
import logging
import os
import threading
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from django.contrib.auth.models import AnonymousUser

from cluster.mirror.client import LinkError
from cluster.mirror.holders import Holder, Inquirer, NotAccepted
from cluster.mirror.target import read_target
from cluster.spec.base import SECOND
from dashboard.access.outside import WAIT_SECONDS, Breaker, TurnedAway, Unreachable
from dashboard.access.roles import holding
from dashboard.access.tokens import is_nomad_token
from dashboard.rights import EVERYWHERE, Rights

log = logging.getLogger(__name__)

REMEMBERED_SECONDS = 15
MOST_REMEMBERED = 10_000


class NomadUser(AnonymousUser):
    """Has no row. No stored user's name can have a colon."""

    is_active = True  # type: ignore[assignment]

    def __init__(self, holder: Holder) -> None:
        self.username = f"nomad:{holder.name or 'token':.60} ({holder.accessor:.8})"  # type: ignore[assignment]
        namespaces = [EVERYWHERE] if holder.namespaces is None else holder.namespaces
        holding(self, Rights.of(("viewer", namespace) for namespace in namespaces))

    @property
    def is_authenticated(self) -> Any:
        return True


class _Answer(NamedTuple):
    asked_at: int
    holder: Holder | str  # or why there is none


class Holders:
    """What Nomad has lately said of tokens, in memory and by their digests."""

    def __init__(self, ask: Callable[[str], Holder]) -> None:
        self._ask, self._breaker = ask, Breaker()
        self._answers: dict[bytes, _Answer] = {}  # the oldest first
        self._lock = threading.Lock()

    def user_of(self, secret: str) -> NomadUser:
        """Raises `TurnedAway`, or `Unreachable`."""
        digest, now = hashlib.sha256(secret.encode()).digest(), time.time_ns()
        answer = self._answers.get(digest)
        if answer is None or not 0 <= now - answer.asked_at < REMEMBERED_SECONDS * SECOND:
            answer = _Answer(now, self._inquire(secret))
            with self._lock:
                self._answers.pop(digest, None)
                self._answers[digest] = answer
                if len(self._answers) > MOST_REMEMBERED:
                    del self._answers[next(iter(self._answers))]
        if isinstance(answer.holder, str):
            raise TurnedAway(answer.holder)
        return NomadUser(answer.holder)

    def _inquire(self, secret: str) -> Holder | str:
        with self._breaker.attempt():
            try:
                holder = self._ask(secret)
            except NotAccepted as refusal:
                return str(refusal)
            except LinkError as error:
                cause = str(error).replace(secret, "…")  # a proxy's error page may quote the request
                log.warning("A token could not be checked. %s", cause)
                advice = "Placewise's own accounts and tokens still work."
                raise Unreachable(f"Your Nomad token can't be checked just now. {cause} {advice}") from None
        if holder.namespaces is not None and not holder.namespaces:
            return "this Nomad token may read jobs in no namespace: it needs the capability read-job"
        return holder


_holders: Holders | None = None


def accept_tokens_of(address: str) -> None:
    global _holders
    _holders = Holders(Inquirer(read_target(address, os.environ), WAIT_SECONDS).holder_of)


def user_of(secret: str) -> NomadUser:
    if _holders is None or not is_nomad_token(secret):
        raise TurnedAway("this is not the Secret ID of a Nomad token")
    return _holders.user_of(secret)

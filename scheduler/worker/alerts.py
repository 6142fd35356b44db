"""Runs the alerts: one lane watches the cluster, and another empties the outbox."""

import logging
import threading
import time

from django.db import Error, connection

from scheduler.alerts.models import Delivery
from scheduler.alerts.outbox import claim_due, deliver
from scheduler.alerts.watching import look
from scheduler.worker.lanes import Lane

log = logging.getLogger(__name__)

_REST, _LONGEST_REST_SECONDS = 10, 5  # after a look, as a multiple of its CPU time: passes need the interpreter too


def _watch() -> bool:
    began = time.thread_time()
    if look():
        deliveries.wake()
    time.sleep(min(_REST * (time.thread_time() - began), _LONGEST_REST_SECONDS))
    return False  # the lane looks again in a second


def _dispatch() -> bool:
    """A thread for each rule that has a message, so that a slow receiver holds up no other."""
    for delivery in claim_due():
        threading.Thread(target=_deliver, args=[delivery], name="delivery", daemon=True).start()
    return False


def _deliver(delivery: Delivery) -> None:
    try:
        deliver(delivery)
        deliveries.rouse()  # for the rule's next message
    except Error as error:
        log.warning("A delivery could not be recorded, and will be made again: %s", error)
    finally:
        connection.close()


watcher = Lane("alerts", _watch)
deliveries = Lane("deliveries", _dispatch)

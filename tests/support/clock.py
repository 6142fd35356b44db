"""The one clock of pytest's own process, which a lab can put ahead.

Placewise reads the time of day from `time.time_ns`, in passes, writes, previews and pages alike. The tests' settings
put this clock there before any of those is imported. It keeps running, and `time.monotonic` is left alone.
"""

import time

real_time_ns = time.time_ns
ahead_ns = 0


def now_ns() -> int:
    return real_time_ns() + ahead_ns


def install() -> None:
    time.time_ns = now_ns

"""Settings of the interpreter and of its libraries, for a process with many threads that seldom run at once."""

import ctypes
import gc
import os
import platform

_M_ARENA_MAX = -8  # see mallopt(3)


def tune_process() -> None:
    """Before NumPy is imported, and before any thread starts."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # it would start idle threads; nothing here multiplies matrices
    gc.set_threshold(20_000)  # at the default of 700, imports and large plans spend much of their time collecting
    if platform.libc_ver()[0] == "glibc" and "MALLOC_ARENA_MAX" not in os.environ:
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)  # or each thread keeps the memory of its largest request

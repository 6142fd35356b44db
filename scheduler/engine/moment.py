"""The time and the randomness that a plan may use. With the same moment, the same state gives the same plan."""

from dataclasses import dataclass
from random import Random


@dataclass(frozen=True)
class Moment:
    now: int  # Unix nanoseconds
    random: Random

    def new_id(self) -> str:
        digits = self.random.randbytes(16).hex()
        return f"{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:]}"

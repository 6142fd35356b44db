"""What a worker has done since it started."""

from bisect import bisect_left

import msgspec

BUCKET_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, float("inf"))


class Pulse(msgspec.Struct):
    seen_at: int = 0  # when it last finished a pass, or found that none was due
    passes: list[int] = msgspec.field(default_factory=lambda: [0] * len(BUCKET_SECONDS))  # by how long they took
    seconds: float = 0
    failures: int = 0

    def count_pass(self, seconds: float) -> None:
        self.passes[bisect_left(BUCKET_SECONDS, seconds)] += 1
        self.seconds += seconds

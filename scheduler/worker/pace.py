"""Has a chore give way while writes stream in."""


class Pace:
    """After more than `burst` writes since the last turn, only one turn in `turns` is taken."""

    def __init__(self, burst: int, turns: int) -> None:
        self._burst, self._turns = burst, turns
        self._index: int | None = None
        self._put_off = 0

    def takes_turn(self, index: int) -> bool:
        before, self._index = self._index, index
        busy = before is not None and index - before > self._burst
        self._put_off = (self._put_off + 1) % self._turns if busy else 0
        return not self._put_off

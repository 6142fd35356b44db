"""Refusals. Each message is written for the person who made the request."""


class Refusal(Exception):
    """A request that is not carried out, and stores nothing."""


class Invalid(Refusal):
    """The input breaks one or more rules."""

    def __init__(self, *problems: str) -> None:
        self.problems = problems
        listed = "".join(f"\n\t* {problem}" for problem in problems)
        super().__init__(problems[0] if len(problems) == 1 else f"{len(problems)} errors occurred:{listed}")


class NotFound(Refusal):
    """The request names something that does not exist."""


class OutOfSight(Refusal):
    """The request is about a namespace that its maker may not see."""


class ReadOnly(Refusal):
    """The cluster mirrors a real Nomad, or a past moment is being looked at, so nothing may be written."""

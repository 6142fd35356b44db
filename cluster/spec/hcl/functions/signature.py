"""What a function takes, and what calling it costs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from cluster.spec.hcl.constraints import Convert
from cluster.spec.hcl.errors import Fault
from cluster.spec.hcl.limits import CHARACTERS_PER_STEP, Budget
from cluster.spec.hcl.values import Value

PER_CHARACTER = CHARACTERS_PER_STEP  # the effort of a function that works through its text in Python


@dataclass(frozen=True)
class Function:
    """Each of `parameters` converts one argument, and `rest` any further ones."""

    body: Callable[..., Value]
    parameters: Sequence[Convert] = ()
    rest: Convert | None = None
    effort: int = 1  # how many times the usual price its text costs
    steps: int = 1  # what a call costs besides
    metered: bool = False  # the body takes the budget first, as its work doesn't follow the size of its arguments

    def call(self, arguments: list[Value], budget: Budget) -> Value:
        wanted, extra = len(self.parameters), len(arguments) - len(self.parameters)
        if extra < 0 or (extra and not self.rest):
            least = "at least " if self.rest else ""
            raise Fault(f"it takes {least}{wanted} argument{'' if wanted == 1 else 's'}, not {len(arguments)}")
        budget.spend(self.steps)
        budget.spend_on(arguments, self.effort)
        conversions = [*self.parameters, *([self.rest] * extra if self.rest else [])]
        converted = [convert(given) for convert, given in zip(conversions, arguments, strict=True)]
        result = self.body(budget, *converted) if self.metered else self.body(*converted)
        budget.spend_on(result)
        return result

"""The functions that Nomad offers to a job file. `try`, `can` and `convert` are the evaluator's own."""

from pathlib import Path

from cluster.spec.hcl.functions import collections, dates, encoding, formatting, networks, numbers, paths, strings
from cluster.spec.hcl.functions.signature import Function

__all__ = ["Function", "job_functions"]

_PURE = {
    name: function
    for module in (collections, dates, encoding, formatting, networks, numbers, strings)
    for name, function in module.FUNCTIONS.items()
}


def job_functions(folder: Path | None) -> dict[str, Function]:
    return _PURE | paths.functions(folder)

"""Reads Nomad's HCL files into the JSON of its API.

Text becomes a tree (lexer, parser, expressions, templates), expressions become values (evaluate, functions, variables),
and blocks become JSON (decode, by the tables in blocks).
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

from cluster.spec.base import Json
from cluster.spec.hcl.blocks.job import JOB
from cluster.spec.hcl.blocks.quota import QUOTA
from cluster.spec.hcl.decode import check_names, decode
from cluster.spec.hcl.errors import Fault, HclError, reported
from cluster.spec.hcl.evaluate import Scope
from cluster.spec.hcl.functions import job_functions
from cluster.spec.hcl.lexer import clean
from cluster.spec.hcl.limits import Budget
from cluster.spec.hcl.parser import parse_file, parse_hcl1_file
from cluster.spec.hcl.syntax import Block
from cluster.spec.hcl.variables import Variable, declarations, validate, variable_values, with_locals

__all__ = ["HclError", "Variable", "declared_variables", "parse_job", "parse_quota"]


def parse_job(
    text: str,
    *,
    variables: Mapping[str, str] = {},
    var_files: Sequence[str] = (),
    ambient: Mapping[str, str] = {},
    folder: Path | None = None,
) -> Json:
    """The job as `POST /v1/jobs/parse` gives it, less the fields that are not set.

    `variables` are `-var` values, `var_files` the texts of var files, and `ambient` the values of `NOMAD_VAR_name`.
    Files are read only if `folder` is given.
    """
    text = clean(text)
    with reported(text):
        if text.lstrip().startswith("{"):
            raise Fault("this is JSON, where HCL is expected; a job in the API's JSON needs no parsing")
        file = parse_file(text)
        block = _job_block(file)
        constants = Scope(Budget(), {})
        declared = declarations(file, text, constants)
        names = {"var": variable_values(declared, variables, var_files, ambient, constants)}
        scope = Scope(constants.budget, names, job_functions(folder))
        validate(declared, scope)
        job = decode(block, JOB, with_locals(file, scope))
        # Every task gets the job's `vault` and `secret` blocks, so the result can outgrow the work of making it.
        Budget().spend_on(job)
        return job


def declared_variables(text: str) -> list[Variable]:
    """In the order of the file. The job itself is not evaluated."""
    text = clean(text)
    with reported(text):
        return [each.variable for each in declarations(parse_file(text), text, Scope(Budget(), {})).values()]


def parse_quota(text: str) -> Json:
    """The quota as `nomad quota apply` sends it, less the fields that are not set."""
    text = clean(text)
    with reported(text):
        return decode(parse_hcl1_file(text), QUOTA, Scope(Budget(), {}))


def _job_block(file: Block) -> Block:
    check_names(file, (), ("job", "variable", "variables", "locals"))
    jobs = [block for block in file.blocks if block.name == "job"]
    if not jobs:
        raise Fault('the file has no job; a job starts with job "name" {')
    if len(jobs) > 1:
        raise Fault("a file may hold only one job", jobs[1].at)
    return jobs[0]

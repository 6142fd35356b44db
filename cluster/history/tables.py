"""The SQL of history: keeping a row before it is replaced, and reading a table as it was.

A table at index X is its rows with a stamp up to X, and the kept rows that were current then. A query reads that
because it is given a WITH clause which bears the table's own name. The present is thus the only checkpoint needed.
"""

import re
import sqlite3
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from typing import Any

from django.db import connection
from django.db.models import Model

from cluster import models
from cluster.models.past import PAST, columns_of
from cluster.models.stored import batches, run_each
from cluster.spec.errors import ReadOnly

PAST_IS_READ_ONLY = "This is a past moment, and nothing can be changed in it"
_MODELS = {"cluster_ledger": models.Ledger} | {model._meta.db_table: model for model in PAST}
_TABLE = re.compile(rf"\b({'|'.join(_MODELS)})\b")
# No write stamps these, so a row may hold what was noted later.
_NOTED_LATER = {
    "tried_index": "CASE WHEN tried_index > {index} THEN {index} ELSE tried_index END",
    "tried_at": "CASE WHEN tried_at > {time} THEN 0 ELSE tried_at END",
    "retries": "CASE WHEN tried_at > {time} THEN 0 ELSE retries END",
}
_ITS_VERSION = "WHERE (kept.namespace, kept.job_id, kept.version) = (was.namespace, was.job_id, was.version)"
_JOB_DOCUMENT = f"""coalesce(
    (SELECT document FROM {{real}}cluster_jobversion AS kept {_ITS_VERSION} AND stamp <= {{index}}),
    (SELECT document FROM cluster_pastjobversion AS kept {_ITS_VERSION} AND stamp <= {{index}} AND until > {{index}})
)"""
# Its own epoch keeps what is cached about the past apart from the present.
_LEDGER = """
    SELECT id, past."index", past.tables, past.room_index, past."index" AS drain_index, 0 AS horizon,
        epoch || ' at {time}' AS epoch, past.config_document, past.wait_for_reports, mirror_of, history_from, past.time
    FROM {real}cluster_ledger, cluster_commit AS past WHERE past."index" = {index}
"""


def keep(model: type[Model], key: tuple[str, ...], values: Iterable[Sequence[Any]], index: int) -> None:
    """Before the write with this index changes or deletes the rows that have these values in `key`."""
    for batch in batches(values):
        if len(key) == 1:  # as for allocations, of which one write may store thousands
            run_each(_keeping(model, key, len(batch)), [(index, *(value for (value,) in batch), index)])
        else:
            run_each(_keeping(model, key, 1), [(index, *identity, index) for identity in batch])


@lru_cache(128)
def _keeping(model: type[Model], key: tuple[str, ...], rows: int) -> str:
    """A row that this very write has stored was never seen by anyone."""
    shared = ", ".join(f'"{name}"' for name in columns_of(model) if name in columns_of(PAST[model]))
    match = " AND ".join(f'"{name}" IN ({", ".join(["%s"] * rows)})' for name in key)
    stamp = "+stamp" if "stamp" in columns_of(model) else "0"  # the sign keeps the database off that column's index
    return (
        f'INSERT INTO {PAST[model]._meta.db_table} ("row", until, {shared}) '
        f"SELECT id, %s, {shared} FROM {model._meta.db_table} WHERE {match} AND {stamp} < %s"
    )


def as_of(sql: str, index: int, time: int) -> str:
    if not (tables := sorted(set(_TABLE.findall(sql)))):
        return sql
    if not sql.lstrip("( \n").startswith("SELECT"):
        raise ReadOnly(PAST_IS_READ_ONLY)
    on_sqlite = connection.vendor == "sqlite"  # where a WITH clause would mean itself by its own name
    hint = "" if on_sqlite and sqlite3.sqlite_version_info < (3, 35) else "NOT MATERIALIZED"
    clauses = ", ".join(f"{table} AS {hint} ({_then(_MODELS[table])})" for table in tables)
    return f"WITH {clauses.format(index=int(index), time=int(time), real='main.' * on_sqlite)} {sql}"


@cache
def _then(model: type[Model]) -> str:
    if model is models.Ledger:
        return _LEDGER
    columns = {name: _NOTED_LATER.get(name, f'"{name}"') for name in columns_of(model)}
    kept = columns | ({"document": _JOB_DOCUMENT} if model is models.Job else {})
    existed = "stamp <= {index}" if "stamp" in columns else "time <= {time}"
    named = ", ".join(f'{value} AS "{name}"' for name, value in columns.items())
    return (
        f"SELECT id, {named} FROM {{real}}{model._meta.db_table} WHERE {existed} UNION ALL "
        f'SELECT "row", {", ".join(kept.values())} FROM {PAST[model]._meta.db_table} AS was '
        f"WHERE {existed} AND until > {{index}}"
    )

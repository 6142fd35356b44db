"""The shape of every table: Nomad's document whole, beside the few columns that queries need."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, cached_property
from itertools import islice
from typing import Any, ClassVar, Generic, Self, TypeVar

import msgspec
from django.db import DEFAULT_DB_ALIAS, connections, models
from django.db.backends.base.base import BaseDatabaseWrapper

from cluster.spec.base import Document, JobKey
from cluster.spec.sight import sight
from cluster.spec.writes.state import makes_room

D = TypeVar("D", bound=Document)
T = TypeVar("T")
Columns = dict[str, Any]


class KeyField(models.TextField):
    """Text that sorts by its bytes, as in Nomad, whatever the database's locale."""

    def db_type(self, connection: BaseDatabaseWrapper) -> str:
        return 'text COLLATE "C"' if connection.vendor == "postgresql" else "text"


def to_text(value: object) -> str:
    return msgspec.json.encode(value).decode()


def batches(values: Iterable[T], size: int = 500) -> Iterator[list[T]]:
    """Few enough values at a time for any database's limit on parameters."""
    remaining = iter(values)
    while batch := list(islice(remaining, size)):
        yield batch


def starting_with(column: str, prefix: str) -> models.Q:
    """A range, because SQLite's LIKE ignores case and neither database would use the index for it."""
    return models.Q(**{f"{column}__gte": prefix, f"{column}__lt": prefix + "\U0010ffff"})


def in_sight(column: str = "namespace") -> models.Q:
    """The rows that the present reader may see. The scheduler's own queries never ask this."""
    namespaces = sight.get()
    return models.Q() if namespaces is None else models.Q(**{f"{column}__in": sorted(namespaces)})


def of_job(key: JobKey) -> models.Q:
    return models.Q(namespace=key[0], job_id=key[1])


def _by_namespace(keys: Collection[JobKey]) -> dict[str, list[str]]:
    ids: dict[str, list[str]] = {}
    for namespace, job_id in keys:
        ids.setdefault(namespace, []).append(job_id)
    return ids


def of_jobs(keys: Collection[JobKey]) -> models.Q:
    parts = [models.Q(namespace=namespace, job_id__in=ids) for namespace, ids in _by_namespace(keys).items()]
    return models.Q(*parts, _connector=models.Q.OR) if parts else models.Q(pk__in=[])


def select(sql: str, *parameters: Any) -> list[Any]:
    """For the queries of every pass and write, which the ORM would take five times as long to build as to run."""
    with _cursor_for(sql) as (cursor, statement):
        cursor.execute(statement, parameters)
        return list(cursor.fetchall())


@contextmanager
def _cursor_for(sql: str) -> Iterator[tuple[Any, str]]:
    """SQLite answers in less time than Django's cursor takes, so that one is used only while it is watched."""
    database = connections[DEFAULT_DB_ALIAS]
    if (
        database.vendor == "sqlite"
        and database.connection
        and not (database.queries_logged or database.execute_wrappers)
    ):
        database.validate_no_broken_transaction()
        with database.wrap_database_errors:
            yield database.connection.cursor(), sql.replace("%s", "?")
    else:
        with database.cursor() as cursor:
            yield cursor, sql


def select_of_jobs(sql: str, keys: Collection[JobKey]) -> list[Any]:
    """`{jobs}` in the query stands for the condition. One query a namespace, so that each uses its index.

    Write `ORDER BY +column` in one, or the database may walk that column's whole index to spare itself a sort.
    """
    rows = []
    for namespace, ids in _by_namespace(keys).items():
        condition = f"namespace = %s AND job_id IN ({', '.join(['%s'] * len(ids))})"
        rows += select(sql.format(jobs=condition), namespace, *ids)
    return rows


class Holds(Generic[D]):
    """Names a table's kind of document. A migration lists a model's bases, and can't list `Generic` itself."""


class Stored(models.Model, Holds[D]):
    """A row that only `Write` changes. A mirrored document keeps Nomad's indexes; `stamp` is always ours."""

    stamp = models.BigIntegerField(editable=False)
    document = models.TextField(editable=False)

    decoder: ClassVar[msgspec.json.Decoder[Any]]
    table: ClassVar[str]  # its name in the ledger, for blocking queries
    identity: ClassVar[tuple[str, ...]]  # the columns that tell one row from another

    class Meta:
        abstract = True

    @classmethod
    def columns(cls, document: D) -> Columns:
        raise NotImplementedError

    @classmethod
    def in_sight(cls) -> models.Q:
        return in_sight() if hasattr(cls, "namespace") else models.Q()

    @classmethod
    def seen(cls) -> "models.QuerySet[Self]":
        """What a list for the present reader starts from."""
        return cls._default_manager.filter(cls.in_sight())

    @classmethod
    def makes_room(cls, document: D) -> bool:
        """Whether storing this may let a blocked job fit."""
        return makes_room(document)

    @cached_property
    def spec(self) -> D:
        return self.decoder.decode(self.document)  # type: ignore[no-any-return]

    @classmethod
    def specs(cls, rows: "models.QuerySet[Self]") -> list[D]:
        """The documents of these rows, without the cost of model instances."""
        return [cls.decoder.decode(text) for text in rows.values_list("document", flat=True)]

    @classmethod
    def decoded(cls, rows: Iterable[tuple[str]]) -> list[D]:
        """The documents that a `select` found."""
        return [cls.decoder.decode(text) for (text,) in rows]

    @classmethod
    def where(cls, *conditions: models.Q, **fields: Any) -> list[D]:
        return cls.specs(cls._default_manager.filter(*conditions, **fields))

    @classmethod
    def find(cls, *conditions: models.Q, **fields: Any) -> D | None:
        return next(iter(cls.where(*conditions, **fields)), None)

    @classmethod
    def known_as(cls, *identity: str | int) -> D | None:
        """As `find` by the row's identity, at a tenth of the cost."""
        statement = _statement(_SELECT, cls._meta.db_table, cls.identity, ())
        return next(iter(cls.decoded(select(statement, *identity))), None)

    @classmethod
    def upsert(cls, rows: Sequence[Columns]) -> None:
        """Columns that the rows don't name keep their values. `bulk_create` takes six times as long."""
        _for_each(_UPSERT, cls._meta.db_table, cls.identity, rows)

    @classmethod
    def amend(cls, rows: Sequence[Columns]) -> None:
        """Sets some columns of rows that exist. Each names its row's identity last."""
        update_each(cls._meta.db_table, cls.identity, rows)


_SELECT = 'SELECT document FROM "{table}" WHERE {match}'
_UPSERT = 'INSERT INTO "{table}" ({columns}) VALUES ({values}) ON CONFLICT ({identity}) DO UPDATE SET {replacements}'
_UPDATE = 'UPDATE "{table}" SET {assignments} WHERE {match}'


def update_each(table: str, identity: tuple[str, ...], rows: Sequence[Columns]) -> None:
    _for_each(_UPDATE, table, identity, rows)


def _for_each(template: str, table: str, identity: tuple[str, ...], rows: Sequence[Columns]) -> None:
    if rows:
        run_each(_statement(template, table, identity, tuple(rows[0])), [tuple(row.values()) for row in rows])


def run_each(sql: str, parameters: Iterable[Sequence[Any]]) -> None:
    if rows := list(parameters):
        with _cursor_for(sql) as (cursor, statement):
            cursor.executemany(statement, rows)


@cache
def _statement(template: str, table: str, identity: tuple[str, ...], columns: tuple[str, ...]) -> str:
    others = [name for name in columns if name not in identity]
    return template.format(
        table=table,
        columns=", ".join(f'"{name}"' for name in columns),
        values=", ".join("%s" for _ in columns),
        identity=", ".join(f'"{name}"' for name in identity),
        replacements=", ".join(f'"{name}" = excluded."{name}"' for name in others),
        assignments=", ".join(f'"{name}" = %s' for name in others),
        match=" AND ".join(f'"{name}" = %s' for name in identity),
    )

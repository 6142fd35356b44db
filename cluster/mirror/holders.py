"""Asks Nomad whose a token is, and in which namespaces it may read jobs."""

import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from typing import Any, NamedTuple

import httpx
import msgspec

from cluster.mirror.client import Client, LinkError, Refused, translated
from cluster.mirror.target import Target
from cluster.spec.base import Document, Json

_AT_ONCE = 4  # for each of a server's threads, within the 100 connections that Nomad allows an address


class Holder(NamedTuple):
    name: str
    accessor: str
    namespaces: frozenset[str] | None  # None for a management token


class NotAccepted(Exception):
    """The message says why, and does not repeat the token."""


class _Token(msgspec.Struct, rename="pascal"):
    accessor: str = msgspec.field(name="AccessorID")
    secret: str = msgspec.field(name="SecretID", default="")
    name: str = ""
    type: str = ""


class _Namespace(Document, frozen=True):
    name: str


class Inquirer:
    def __init__(self, target: Target, seconds: float) -> None:
        """It never sends the mirror's own token. `seconds` bounds each request, and when the last may begin."""
        self._client, self._seconds = Client(replace(target, token=""), httpx.Timeout(seconds)), seconds

    def close(self) -> None:
        self._client.close()

    def holder_of(self, secret: str) -> Holder:
        deadline = time.monotonic() + self._seconds
        token = self._token(secret)
        try:
            listed = self._read(secret, "namespaces", list[_Namespace] | None) or []
        except Refused as refusal:
            if refusal.status == 403:
                raise NotAccepted("Nomad no longer accepts this token") from None
            raise
        if token.type == "management":
            return Holder(token.name, token.accessor, None)
        names = [namespace.name for namespace in listed]
        with ThreadPoolExecutor(_AT_ONCE, "token check") as pool:
            readable = list(pool.map(lambda name: self._reads_jobs(secret, name, deadline), names))
        return Holder(token.name, token.accessor, frozenset(n for n, may in zip(names, readable, strict=True) if may))

    def _token(self, secret: str) -> _Token:
        """Only Nomad's record of this very secret counts: without ACLs, it answers for any string."""
        no_acls = NotAccepted("the followed Nomad has no ACLs, so it can vouch for no token")
        unknown = NotAccepted("Nomad does not know this token, or it has expired")
        try:
            token: _Token = self._read(secret, "acl/token/self", _Token)
        except Refused as refusal:
            if refusal.status == 400 and "ACL support disabled" in str(refusal):
                raise no_acls from None
            if refusal.status in (403, 404):
                raise unknown from None
            raise
        if token.secret.lower() != secret.lower():
            raise no_acls if token.accessor == "acls-disabled" else unknown
        return token

    def _reads_jobs(self, secret: str, namespace: str, deadline: float) -> bool:
        """Any capability lists a namespace. Only `read-job` is told that a job is not there."""
        if time.monotonic() > deadline:
            raise LinkError(f"Nomad took more than {self._seconds:g} seconds.")
        try:
            self._read(secret, f"job/placewise-{uuid.uuid4()}", Any, {"namespace": namespace})
        except Refused as refusal:
            if refusal.status == 403:
                return False
            if refusal.status == 404 and "job not found" in str(refusal):
                return True
            raise
        raise LinkError("Nomad answered for a job that does not exist.")

    def _read(self, secret: str, path: str, kind: Any, parameters: Json | None = None) -> Any:
        with closing(self._client.open(path, parameters or {}, token=secret)) as response, translated():
            return msgspec.json.decode(response.read(), type=kind)

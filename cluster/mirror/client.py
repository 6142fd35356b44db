"""All that is ever sent to Nomad: GET requests."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote

import httpx
import msgspec

from cluster.mirror.target import Target
from cluster.spec.base import JobKey, Json

T = TypeVar("T")

PAGE_SIZE = 500
_AT_ONCE = 8  # Nomad allows an address 100 connections, and others may share ours
_TIMEOUT = httpx.Timeout(75, connect=5)  # a silent stream has missed two of Nomad's heartbeats by then
_PAUSE_SECONDS = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6)  # between the tries of a request that Nomad was too busy for
_LONGEST_PAUSE_SECONDS = 30  # that `Retry-After` may ask for
_DROPPED = (httpx.ReadError, httpx.WriteError, httpx.RemoteProtocolError)


class LinkError(Exception):
    """Nomad could not be read. The message is a sentence for the operator."""


class Refused(LinkError):
    """It answered, but not with 200."""

    def __init__(self, path: str, response: httpx.Response) -> None:
        self.status = response.status_code
        super().__init__(f"Nomad answered {self.status} to GET /v1/{path}: {response.text.strip()[:200]!r}.")


class Busy(LinkError):
    """Past its limit on connections, Nomad answers 429 or just hangs up."""

    def __init__(self, message: str, retry_after: str = "") -> None:
        self.seconds = min(float(retry_after), _LONGEST_PAUSE_SECONDS) if retry_after.isdecimal() else 0
        super().__init__(message)


class Page(NamedTuple):
    items: list[Json]
    as_of: int  # it reflects every write to its table up to this index


class Read(NamedTuple):
    """Where one document is."""

    path: str
    namespace: str = "*"
    parameters: Mapping[str, str] = {}


def of_job(key: JobKey, part: str = "", **parameters: str) -> Read:
    id = key[1].replace(".", "%2E") if key[1] in (".", "..") else quote(key[1], safe="")
    return Read(f"job/{id}{part}", key[0], parameters)


class Client:
    def __init__(self, target: Target, timeout: httpx.Timeout = _TIMEOUT) -> None:
        self._extensions = {"sni_hostname": target.server_name} if target.server_name else {}
        # Not left to httpx, which would parse each address four times.
        self._base, self._region = f"{target.url}/v1/", {"region": target.region} if target.region else {}
        self._http = httpx.Client(
            headers={"X-Nomad-Token": target.token} if target.token else {},
            auth=target.basic_auth,
            verify=target.tls or True,
            timeout=timeout,
            trust_env=not target.is_local,  # as in Nomad's command line, a proxy is never used for this machine
        )

    def close(self) -> None:
        self._http.close()

    def open(self, path: str, parameters: Json, *, encoding: str = "gzip", token: str = "") -> httpx.Response:
        """The body is still to be read, and the response to be closed."""
        headers = {"Accept-Encoding": encoding, **({"X-Nomad-Token": token} if token else {})}
        with translated():
            query = httpx.QueryParams(self._region | parameters)
            url = f"{self._base}{path}?{query}" if query else f"{self._base}{path}"
            request = self._http.build_request("GET", url, headers=headers, extensions=self._extensions)
            response = self._http.send(request, stream=True)
            if response.status_code != 200:
                with closing(response):
                    response.read()
                raise _too_many(response) if response.status_code == 429 else Refused(path, response)
        return response

    def _fetch(self, path: str, parameters: Json, kind: Any = Any, encoding: str = "gzip") -> tuple[Any, httpx.Headers]:
        with closing(self.open(path, parameters, encoding=encoding)) as response, translated():
            # Before 1.10, a list of host volumes is an empty body.
            return msgspec.json.decode(response.read() or b"null", type=kind), response.headers

    def get(self, path: str) -> Any:
        return patiently(partial(self._fetch, path, {}))[0]

    def index_of(self, path: str, **parameters: str) -> int:
        """Of the last write to a list, at the cost of one row."""
        return _index(patiently(partial(self._fetch, path, {"namespace": "*", "per_page": 1, **parameters}))[1])

    def pages(self, path: str, **parameters: str) -> Iterator[Page]:
        """Of a list, over all namespaces. Each is read only once it is asked for. A row may come twice.

        Nomad finds a page by comparing its token as text, which is not the order of its rows where one namespace's
        name begins another's or, in older versions, where an index gains a digit. It then goes back, or skips rows.
        """
        query, token = {"namespace": "*", **parameters}, ""
        used = set()
        while token not in used:
            used.add(token)
            paging = {"per_page": PAGE_SIZE, **({"next_token": token} if token else {})}
            items, headers = patiently(partial(self._fetch, path, query | paging))
            if token and not (items and _is_named_by(token, items[0])):
                break
            yield Page(items or [], _index(headers))
            if not (token := headers.get("X-Nomad-NextToken", "")):
                return
        yield from self._unpaged(path, query)

    def _unpaged(self, path: str, query: Json) -> Iterator[Page]:
        """One request, decoded a page at a time."""
        rows, headers = patiently(partial(self._fetch, path, query, list[msgspec.Raw] | None))
        for start in range(0, len(rows or []) or 1, PAGE_SIZE):
            yield Page([msgspec.json.decode(row) for row in (rows or [])[start : start + PAGE_SIZE]], _index(headers))

    def get_each(self, reads: Iterable[Read]) -> list[Any]:
        """A few at a time. None for one that is gone since it was listed, forbidden, or taken for another route."""
        wanted = list(reads)
        waiting, found = deque(enumerate(wanted)), {}

        def work() -> None:
            """One for which Nomad has no connection gives up, and leaves the rest to the others."""
            with suppress(IndexError, Busy):
                while True:
                    at, read = waiting.popleft()
                    found[at] = self._get_if_there(read)

        with ThreadPoolExecutor(_AT_ONCE, "mirror read") as pool:
            for worker in [pool.submit(work) for _ in wanted[:_AT_ONCE]]:
                worker.result()
        return [
            found[at] if at in found else patiently(partial(self._get_if_there, read)) for at, read in enumerate(wanted)
        ]

    def _get_if_there(self, read: Read) -> Any:
        """Compressing one document would take Nomad twice as long as the rest of its answer."""
        try:
            return self._fetch(read.path, {"namespace": read.namespace, **read.parameters}, Any, "identity")[0]
        except Refused as refusal:
            if refusal.status < 500:
                return None
            raise


def patiently(request: Callable[[], T]) -> T:
    for seconds in _PAUSE_SECONDS:
        try:
            return request()
        except Busy as busy:
            time.sleep(max(seconds, busy.seconds))
    return request()


def _index(headers: httpx.Headers) -> int:
    return int(headers.get("X-Nomad-Index", 0))


def _is_named_by(token: str, row: Json) -> bool:
    """A token is the ID of the row that comes next, alone or after its namespace or an index."""
    id = row["ID"]
    before = (row.get(name) for name in ("Namespace", "CreateIndex", "ModifyIndex"))
    return token in (id, *(f"{part}.{id}" for part in before))


def _too_many(response: httpx.Response) -> Busy:
    advice = "If many clients share this address, raise `http_max_conns_per_client` in Nomad's `limits`."
    return Busy(f"Nomad keeps answering 429, too many requests. {advice}", response.headers.get("Retry-After", ""))


@contextmanager
def translated() -> Iterator[None]:
    """Turns what can go wrong on the wire into a `LinkError`."""
    try:
        yield
    except httpx.HTTPError as error:
        kind = Busy if isinstance(error, _DROPPED) and not _advice(error) else LinkError
        reason = str(error).rstrip(".") or type(error).__name__
        raise kind(f"The connection to Nomad failed: {reason}.{_advice(error)}") from None
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise LinkError("The answer was not JSON. Is this the address of Nomad's HTTP API?") from None


def _advice(error: httpx.HTTPError) -> str:
    advice = {
        "CERTIFICATE_VERIFY_FAILED": " Check NOMAD_CACERT and NOMAD_TLS_SERVER_NAME.",
        "_ALERT_": " Check NOMAD_CLIENT_CERT and NOMAD_CLIENT_KEY.",
        "WRONG_VERSION_NUMBER": " The server does not speak TLS: use http://.",
    }
    return next((sentence for code, sentence in advice.items() if code in str(error)), "")

"""All that is ever sent to Nomad: GET requests."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import Any, NamedTuple
from urllib.parse import quote

import httpx
import msgspec

from cluster.mirror.target import Target
from cluster.spec.base import JobKey, Json

PAGE_SIZE = 500
_AT_ONCE = 8  # Nomad allows an address 100 connections, and others may share ours
_TIMEOUT = httpx.Timeout(75, connect=5)  # a silent stream has missed two of Nomad's heartbeats by then


class LinkError(Exception):
    """Nomad could not be read. The message is a sentence for the operator."""


class Refused(LinkError):
    """It answered, but not with 200."""

    def __init__(self, path: str, response: httpx.Response) -> None:
        self.status = response.status_code
        super().__init__(f"Nomad answered {self.status} to GET /v1/{path}: {response.text.strip()[:200]!r}.")


class Page(NamedTuple):
    items: list[Json]
    as_of: int  # it reflects every write to its table up to this index


class Read(NamedTuple):
    """Where one document is."""

    path: str
    namespace: str = "*"


def of_job(key: JobKey, part: str = "") -> Read:
    id = key[1].replace(".", "%2E") if key[1] in (".", "..") else quote(key[1], safe="")
    return Read(f"job/{id}{part}", key[0])


class Client:
    def __init__(self, target: Target) -> None:
        self._extensions = {"sni_hostname": target.server_name} if target.server_name else {}
        self._http = httpx.Client(
            base_url=f"{target.url}/v1/",
            params={"region": target.region} if target.region else {},
            headers={"X-Nomad-Token": target.token} if target.token else {},
            auth=target.basic_auth,
            verify=target.tls or True,
            timeout=_TIMEOUT,
            trust_env=not target.is_local,  # as in Nomad's command line, a proxy is never used for this machine
        )

    def close(self) -> None:
        self._http.close()

    def open(self, path: str, parameters: Json, *, encoding: str = "gzip") -> httpx.Response:
        """The body is still to be read, and the response to be closed."""
        with translated():
            request = self._http.build_request(
                "GET", path, params=parameters, headers={"Accept-Encoding": encoding}, extensions=self._extensions
            )
            response = self._http.send(request, stream=True)
            if response.status_code != 200:
                with closing(response):
                    response.read()
                raise Refused(path, response)
        return response

    def _fetch(self, path: str, parameters: Json) -> tuple[Any, httpx.Headers]:
        with closing(self.open(path, parameters)) as response, translated():
            return msgspec.json.decode(response.read()), response.headers

    def get(self, path: str) -> Any:
        return self._fetch(path, {})[0]

    def pages(self, path: str, **parameters: str) -> Iterator[Page]:
        """Of a list, over all namespaces. Each is read only once it is asked for."""
        query = {"namespace": "*", "per_page": PAGE_SIZE, **parameters}
        while True:
            items, headers = self._fetch(path, query)
            yield Page(items or [], int(headers.get("X-Nomad-Index", 0)))
            if not (token := headers.get("X-Nomad-NextToken")):
                return
            query["next_token"] = token

    def get_each(self, reads: Iterable[Read]) -> list[Any]:
        """A few at a time. None for one that is gone since it was listed, forbidden, or taken for another route."""
        with ThreadPoolExecutor(_AT_ONCE, "mirror read") as pool:
            return list(pool.map(self._get_if_there, reads))

    def _get_if_there(self, read: Read) -> Any:
        try:
            return self._fetch(read.path, {"namespace": read.namespace})[0]
        except Refused as refusal:
            if refusal.status < 500 and refusal.status != 429:
                return None
            raise


@contextmanager
def translated() -> Iterator[None]:
    """Turns what can go wrong on the wire into a `LinkError`."""
    try:
        yield
    except httpx.HTTPError as error:
        raise LinkError(f"The connection to Nomad failed: {error or type(error).__name__}.{_advice(error)}") from None
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise LinkError("The answer was not JSON. Is this the address of Nomad's HTTP API?") from None


def _advice(error: httpx.HTTPError) -> str:
    advice = {
        "CERTIFICATE_VERIFY_FAILED": " Check NOMAD_CACERT and NOMAD_TLS_SERVER_NAME.",
        "_ALERT_": " Check NOMAD_CLIENT_CERT and NOMAD_CLIENT_KEY.",
        "WRONG_VERSION_NUMBER": " The server does not speak TLS: use http://.",
    }
    return next((sentence for code, sentence in advice.items() if code in str(error)), "")

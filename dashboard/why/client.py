"""The few calls that `why` and `study` make, and what to say when they fail."""

import difflib
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
import msgspec
from msgspec.structs import replace

from cluster.mirror.target import read_target
from cluster.spec.base import JobKey, Json
from cluster.spec.errors import Invalid, NotFound, Refusal
from cluster.spec.job import Job
from cluster.spec.scopes import Namespace
from cluster.spec.standing import JobListing, Placement
from cluster.spec.writes.namespaces import pool_rules_of
from scheduler.explain.answers import Explanation, Explanations

T = TypeVar("T")

DEFAULT_ADDRESS = "http://127.0.0.1:4646"
_LONGEST_BLOCK_SECONDS = 30  # within the idle timeout of common proxies
_LOOK_EVERY_SECONDS, _REST_SECONDS = 2, 0.25
_TIMEOUT = httpx.Timeout(_LONGEST_BLOCK_SECONDS + 30, connect=5)
_LONGEST_COMPLAINT = 2000
_PAUSES_SECONDS = (1, 2, 4, 8, 0)  # after each answer that the server is busy
_SERVER_HINT = "Start a server with `placewise serve`, or set NOMAD_ADDR to the address of one."
_TLS_HINT = "Check NOMAD_CACERT, NOMAD_TLS_SERVER_NAME, NOMAD_CLIENT_CERT and NOMAD_CLIENT_KEY."


class Client:
    def __init__(self, environment: Mapping[str, str]) -> None:
        """It reads the variables that Nomad's command does."""
        target = read_target(_address(environment.get("NOMAD_ADDR", "").strip() or DEFAULT_ADDRESS), environment)
        self.address = str(target.url).rstrip("/")
        self.stale = ""  # why a mirror's last answer may be out of date
        self._extensions = {"sni_hostname": target.server_name} if target.server_name else {}
        self.http = httpx.Client(
            base_url=target.url,
            headers={"X-Nomad-Token": target.token} if target.token else {},
            auth=target.basic_auth,
            verify=target.tls or True,
            timeout=_TIMEOUT,
        )

    def call(self, method: str, path: str, body: object = None) -> httpx.Response:
        return self._checked(self._send(method, path, content=None if body is None else msgspec.json.encode(body)))

    def explain_job(self, key: JobKey, nodes: int) -> httpx.Response:
        return self._of_job(key, "explain", per_page=nodes)

    def explain_drafts(self, jobs: Sequence[Json | Job], nodes: int) -> httpx.Response:
        path, body = ("/v1/explain/jobs", {"Jobs": jobs}) if len(jobs) > 1 else ("/v1/explain", {"Job": jobs[0]})
        return self._checked(self._send("PUT", path, params={"per_page": nodes}, content=msgspec.json.encode(body)))

    def explanations(self, response: httpx.Response) -> list[Explanation]:
        """Warnings about them all go with the first."""
        if not response.url.path.endswith("/v1/explain/jobs"):
            return [self.read(response, Explanation)]
        together = self.read(response, Explanations)
        first, *others = together.jobs
        return [replace(first, warnings=together.warnings + first.warnings), *others]

    def default_pools(self) -> dict[str, str]:
        """By namespace."""
        namespaces = self.read(self._checked(self._send("GET", "/v1/namespaces")), list[Namespace])
        return {namespace.name: pool_rules_of(namespace).default_pool for namespace in namespaces}

    def placements(self, key: JobKey, seconds: float) -> Iterator[Placement]:
        """The job's placement now, and again whenever it may have changed, for that long."""
        return (
            self.read(response, Placement)
            for response in self._watch(key, "placement", seconds, _LONGEST_BLOCK_SECONDS)
        )

    def glimpses(self, key: JobKey, seconds: float) -> Iterator[Explanation]:
        """The same of its explanation, without remedies. Any write changes that, and so may time alone."""
        for response in self._watch(key, "explain", seconds, _LOOK_EVERY_SECONDS, remedies="false", per_page=1):
            yield self.read(response, Explanation)
            time.sleep(_REST_SECONDS)

    def _watch(self, key: JobKey, route: str, seconds: float, block: float, **params: Any) -> Iterator[httpx.Response]:
        deadline = time.monotonic() + seconds
        blocking: dict[str, str] = {}
        while True:
            yield (response := self._of_job(key, route, **params, **blocking))
            left = min(deadline - time.monotonic(), block)
            if left <= 0:
                return
            blocking = {"index": response.headers.get("X-Nomad-Index", "0"), "wait": f"{int(left * 1000) + 1}ms"}

    def read(self, response: httpx.Response, kind: type[T]) -> T:
        try:
            return msgspec.json.decode(response.content, type=kind)
        except msgspec.DecodeError as error:
            raise Refusal(
                f"The answer from {self.address} is not Placewise's, or not this version's: {error}"
            ) from None

    def _of_job(self, key: JobKey, route: str, **params: Any) -> httpx.Response:
        id = quote(key[1], safe="").replace(".", "%2E")  # or the ID ".." would be resolved away
        try:
            return self._checked(self._send("GET", f"/v1/job/{id}/{route}", params={"namespace": key[0], **params}))
        except NotFound:
            raise NotFound(f'There is no job "{key[1]}" in namespace "{key[0]}".{self._suggestion(key)}') from None

    def _suggestion(self, key: JobKey) -> str:
        response = self._send("GET", "/v1/jobs", params={"namespace": "*"})
        jobs = self.read(response, list[JobListing]) if response.is_success else []
        namespaces = {job.id: job.namespace for job in sorted(jobs, key=lambda job: job.namespace == key[0])}
        for id in difflib.get_close_matches(key[1], namespaces, n=1):
            elsewhere = "" if namespaces[id] == key[0] else f" with -namespace {namespaces[id]}"
            return f' Did you mean "{id}"{elsewhere}?'
        return ""

    def _send(self, method: str, path: str, **options: Any) -> httpx.Response:
        try:
            for pause in _PAUSES_SECONDS:
                response = self.http.request(method, path, extensions=self._extensions, **options)
                if response.status_code != 429:
                    break
                time.sleep(pause)
        except httpx.ConnectError as error:
            hint = _TLS_HINT if "SSL" in str(error) else _SERVER_HINT
            raise Refusal(f"Can't connect to {self.address} ({error}). {hint}") from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            hint = (
                f". {_TLS_HINT}"
                if self.address.startswith("https:") and not isinstance(error, httpx.TimeoutException)
                else ""
            )
            raise Refusal(f"No answer from {self.address}: {str(error) or type(error).__name__}{hint}") from None
        self.stale = response.headers.get("X-Placewise-Stale", "")
        return response

    def _checked(self, response: httpx.Response) -> httpx.Response:
        if response.is_success:
            return response
        if response.is_redirect:
            raise Refusal(f"{self.address} redirects to {response.headers.get('Location')}. Check NOMAD_ADDR.")
        self._require_placewise()
        complaint = response.text.strip()[:_LONGEST_COMPLAINT]
        match response.status_code:
            case 400:
                raise Invalid(complaint)
            case 401 | 403:
                raise Refusal(f"{self.address} refused: {complaint}{advice_on(complaint)}")
            case 404:
                raise NotFound(complaint)
        raise Refusal(f"{self.address} answered {response.status_code}: {complaint}")

    def _require_placewise(self) -> None:
        """Nomad reads `web/explain` as a job's ID, so its refusals look like ours. It has no `/v1/explain`."""
        if self._send("GET", "/v1/explain").status_code != 404:
            return
        if not self._send("GET", "/v1/status/leader").is_success:
            raise Refusal(f"The server at {self.address} is not Placewise. Check NOMAD_ADDR.")
        raise Refusal(
            f"{self.address} is a real Nomad, which has no explanations. Mirror it, and ask the mirror:\n"
            f"  placewise serve --follow {self.address} --port 4747\n"
            "  NOMAD_ADDR=http://127.0.0.1:4747 placewise why ..."
        )


def _address(address: str) -> str:
    try:
        url = httpx.URL(address)
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or not 0 < (url.port or 1) < 2**16:
        raise Invalid(f"NOMAD_ADDR must be an address such as {DEFAULT_ADDRESS}")
    return address


def advice_on(refusal: str) -> str:
    """A refusal that speaks of roles has accepted the token."""
    if " in namespace 'default'" in refusal:
        return "\nName another namespace with -namespace or NOMAD_NAMESPACE."
    return "" if " role" in refusal else "\nSet NOMAD_TOKEN to a token of this Placewise."

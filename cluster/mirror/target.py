"""The Nomad to follow: its address, and the credentials that the environment holds for it."""

import ipaddress
import re
import ssl
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlencode

import httpx

from cluster.spec.errors import Invalid

_PAGE_OR_API = re.compile(r"/(ui|v1)(/.*)?$")  # what an address copied from a browser or from curl ends in
_TRUE, _FALSE = ("1", "t", "true"), ("", "0", "f", "false")


@dataclass(frozen=True)
class Target:
    url: httpx.URL  # without credentials
    region: str = ""
    server_name: str = ""
    token: str = field(default="", repr=False)
    basic_auth: tuple[str, str] | None = field(default=None, repr=False)
    tls: ssl.SSLContext | None = None

    @property
    def address(self) -> str:
        """What a data folder remembers. It holds no secret, and `read_target` takes it back."""
        return str(self.url).rstrip("/") + (f"?{urlencode({'region': self.region})}" if self.region else "")

    @property
    def is_local(self) -> bool:
        try:
            return ipaddress.ip_address(self.url.host).is_loopback
        except ValueError:
            return self.url.host == "localhost"


def read_target(address: str, environment: Mapping[str, str]) -> Target:
    """Reads the variables that Nomad's command line does. No message repeats the address, which may hold a password."""
    settings = {name: value.strip() for name, value in environment.items() if name.startswith("NOMAD_")}
    url = _parse(address.strip())
    token = settings.get("NOMAD_TOKEN", "")
    if not (token.isascii() and token.isprintable()):
        raise Invalid("NOMAD_TOKEN holds characters that no token has")
    user, _, password = settings.get("NOMAD_HTTP_AUTH", "").partition(":")
    return Target(
        url.copy_with(userinfo=b"", path=_PAGE_OR_API.sub("", url.path).rstrip("/"), query=None, fragment=None),
        region=url.params.get("region") or settings.get("NOMAD_REGION", ""),
        server_name=settings.get("NOMAD_TLS_SERVER_NAME", ""),
        token=token,
        basic_auth=(url.username, url.password) if url.userinfo else (user, password) if user else None,
        tls=_tls(settings) if url.scheme == "https" else None,
    )


def _parse(address: str) -> httpx.URL:
    try:
        url = httpx.URL(address)
        if url.scheme in ("http", "https") and url.host and 0 < (url.port or 1) < 2**16:
            return url
    except (httpx.InvalidURL, UnicodeError):
        pass
    raise Invalid("--follow needs an address that starts with http:// or https://, such as http://127.0.0.1:4646")


def _tls(settings: Mapping[str, str]) -> ssl.SSLContext:
    ca_file, ca_folder, certificate, key = (
        settings.get(f"NOMAD_{name}") or None for name in ("CACERT", "CAPATH", "CLIENT_CERT", "CLIENT_KEY")
    )
    context = _trusting(ca_file, ca_folder)
    if bool(certificate) != bool(key):
        raise Invalid("NOMAD_CLIENT_CERT and NOMAD_CLIENT_KEY must be set together")
    if certificate:
        try:
            context.load_cert_chain(certificate, key, password="")  # with none, OpenSSL would prompt for one
        except OSError as error:
            raise Invalid(f"NOMAD_CLIENT_CERT and NOMAD_CLIENT_KEY are no PEM certificate and key: {error}") from None
    skip = settings.get("NOMAD_SKIP_VERIFY", "").lower()
    if skip not in (*_TRUE, *_FALSE):
        raise Invalid("NOMAD_SKIP_VERIFY must be true or false")
    if skip in _TRUE:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def _trusting(ca_file: str | None, ca_folder: str | None) -> ssl.SSLContext:
    """Nomad reads every file in the folder, where OpenSSL would look only for names that are hashes."""
    try:
        if ca_file or not ca_folder:
            return ssl.create_default_context(cafile=ca_file)
        first, *others = sorted(path for path in Path(ca_folder).rglob("*") if path.is_file()) or [Path(ca_folder)]
        context = ssl.create_default_context(cafile=first)
        for path in others:
            context.load_verify_locations(path)
        return context
    except OSError as error:
        raise Invalid(f"{'NOMAD_CACERT' if ca_file else 'NOMAD_CAPATH'} holds no PEM certificates: {error}") from None

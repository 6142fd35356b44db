from contextlib import closing

import httpx
import pytest

from cluster.mirror.client import Client, of_job
from cluster.mirror.target import read_target
from cluster.spec.errors import Invalid


@pytest.mark.parametrize(
    "typed",
    [
        "http://nomad.test:4646",
        " HTTP://Nomad.test:4646/\r\n",
        "http://nomad.test:4646/ui/jobs/web@default?namespace=*#top",
        "http://nomad.test:4646/v1/",
        "http://me:hunter2@nomad.test:4646",
    ],
)
def test_spellings_of_one_address_are_one_mirror(typed):
    assert read_target(typed, {}).address == "http://nomad.test:4646"


def test_the_address_keeps_a_path_and_the_region_and_can_be_typed_again():
    address = read_target("http://[::1]:4646/nomad/", {"NOMAD_REGION": "eu"}).address
    assert address == "http://[::1]:4646/nomad?region=eu"
    assert read_target(address, {"NOMAD_REGION": "us"}).address == address


def test_credentials_are_read_and_never_shown():
    target = read_target("http://nomad.test", {"NOMAD_TOKEN": "hunter2\n", "NOMAD_HTTP_AUTH": "me:hunter2:3"})
    assert (target.token, target.basic_auth) == ("hunter2", ("me", "hunter2:3"))
    assert "hunter2" not in repr(target)
    assert read_target("http://me:a%40b@nomad.test", {}).basic_auth == ("me", "a@b")


@pytest.mark.parametrize(
    ("address", "environment", "named"),
    [
        *((typed, {}, "http:// or https://") for typed in ("", "me:hunter2@nomad.test:4646", "ftp://a", "http://")),
        ("http://me:hunter2@nomad.test:port", {}, "http:// or https://"),
        ("http://nomad.test:70000", {}, "http:// or https://"),
        ("http://nomad.test", {"NOMAD_TOKEN": "hunter2\nmore"}, "NOMAD_TOKEN"),
        ("https://nomad.test", {"NOMAD_CACERT": "absent.pem"}, "NOMAD_CACERT"),
        ("https://nomad.test", {"NOMAD_CACERT": __file__}, "NOMAD_CACERT"),
        ("https://nomad.test", {"NOMAD_CAPATH": "absent"}, "NOMAD_CAPATH"),
        ("https://nomad.test", {"NOMAD_CLIENT_CERT": __file__}, "set together"),
        ("https://nomad.test", {"NOMAD_CLIENT_CERT": __file__, "NOMAD_CLIENT_KEY": __file__}, "NOMAD_CLIENT_CERT"),
        ("https://nomad.test", {"NOMAD_SKIP_VERIFY": "maybe"}, "NOMAD_SKIP_VERIFY"),
    ],
)
def test_a_bad_setting_is_named_without_its_secret(address, environment, named):
    with pytest.raises(Invalid, match=named) as refusal:
        read_target(address, environment)
    assert "hunter2" not in str(refusal.value)


def test_every_request_keeps_the_path_and_the_region_and_only_lists_are_compressed(monkeypatch):
    sent = []

    def answer(transport, request):
        sent.append((request.url.raw_path.decode(), request.headers["Accept-Encoding"]))
        return httpx.Response(200, json=[])

    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", answer)
    with closing(Client(read_target("http://localhost:1/nomad?region=eu", {}))) as client:
        client.get("namespaces")
        client.get_each([of_job(("team", "web/a b?"))])
    assert sent == [
        ("/nomad/v1/namespaces?region=eu", "gzip"),
        ("/nomad/v1/job/web%2Fa%20b%3F?region=eu&namespace=team", "identity"),
    ]

"""Tokens and TLS, against a real Nomad that demands both."""

import shutil
import uuid
from contextlib import closing

import pytest

from cluster.mirror.client import Client, LinkError
from cluster.mirror.target import read_target
from tests.cluster.mirror.source import POLICY, assert_catches_up, files_holding, populate, status_in
from tests.support.builders import job
from tests.support.certificates import make_certificates
from tests.support.clusters import eventually, nomad, placewise


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    return make_certificates(tmp_path_factory.mktemp("tls"))


@pytest.fixture(scope="module")
def source(certificates):
    with nomad(acl=True, tls=certificates) as server:
        populate(server)
        yield server


@pytest.fixture
def tls(certificates):
    return {
        "NOMAD_CACERT": certificates.ca,
        "NOMAD_CLIENT_CERT": certificates.client_cert,
        "NOMAD_CLIENT_KEY": certificates.client_key,
    }


@pytest.fixture
def follow(source, tls, tmp_path):
    return lambda token: placewise("--follow", source.url, data_dir=str(tmp_path), env={**tls, "NOMAD_TOKEN": token})


def client_of(url, environment):
    return closing(Client(read_target(url, environment)))


def test_a_wrong_token_is_named_and_the_right_one_then_syncs_over_tls(source, follow, tmp_path):
    wrong = str(uuid.uuid4())
    with follow(wrong) as mirror:
        assert "does not accept NOMAD_TOKEN" in eventually(lambda: status_in(tmp_path)["Problem"], "a problem")
        assert not mirror.get("/v1/nodes")
        assert "does not accept NOMAD_TOKEN" in mirror.log.read_text()
        assert not files_holding(wrong, tmp_path, mirror.log)
    with follow(source.token_for(POLICY)) as mirror:
        assert_catches_up(source, mirror)
        source.run(job("streamed"))
        assert_catches_up(source, mirror)


def test_a_missing_token_is_named(follow, tmp_path):
    with follow(""):
        assert "NOMAD_TOKEN is not set" in eventually(lambda: status_in(tmp_path)["Problem"], "a problem")


def test_a_narrow_token_copies_what_it_can_and_names_the_rest(source, follow, tmp_path):
    with follow(source.token_for('namespace "default" { policy = "read" }\nnode { policy = "read" }')) as mirror:
        gaps = eventually(lambda: status_in(tmp_path)["Gaps"], "the gaps")
        assert [gap["Permission"].split(" {")[0] for gap in gaps] == ["operator", 'node_pool "*"', 'namespace "*"']
        source.run(job("polled"))
        eventually(lambda: mirror.where("polled"), "a change showing without the stream")
        assert {one["Namespace"] for one in mirror.get("/v1/jobs?namespace=*")} == {"default"}


def test_each_tls_variable_is_honoured(source, tls, certificates, tmp_path):
    shutil.copy(certificates.ca, tmp_path)
    for changes in (
        {"NOMAD_CACERT": "", "NOMAD_CAPATH": str(tmp_path)},
        {"NOMAD_CACERT": "", "NOMAD_SKIP_VERIFY": "1"},
        {"NOMAD_TLS_SERVER_NAME": "server.global.nomad", "NOMAD_REGION": "global"},
    ):
        with client_of(source.url, tls | changes) as client:
            assert client.get("regions") == ["global"]


@pytest.mark.parametrize(
    ("changes", "advice"),
    [
        ({"NOMAD_CACERT": ""}, "Check NOMAD_CACERT"),
        ({"NOMAD_TLS_SERVER_NAME": "server.other.nomad"}, "NOMAD_TLS_SERVER_NAME"),
        ({"NOMAD_CLIENT_CERT": "", "NOMAD_CLIENT_KEY": ""}, "NOMAD_CLIENT_CERT"),
        ({"NOMAD_REGION": "elsewhere"}, "No path to region"),
    ],
)
def test_a_wrong_setting_is_named(source, tls, changes, advice):
    with client_of(source.url, tls | changes) as client, pytest.raises(LinkError, match=advice):
        client.get("namespaces")

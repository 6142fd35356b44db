"""The command and its environment, as real processes."""

import os
import sqlite3
import stat
import subprocess
from contextlib import closing

import httpx
import pytest
from django.core.exceptions import ImproperlyConfigured

from dashboard.config import environment
from tests.support.builders import job
from tests.support.team import Team

PUBLIC = "https://placewise.test"


@pytest.fixture
def team(tmp_path):
    with Team(tmp_path) as team:
        yield team


@pytest.mark.parametrize("arguments", [[], ["--help"]])
def test_the_help_names_our_commands_and_creates_nothing(team, tmp_path, arguments):
    shown = team.run(*arguments).stdout
    assert ("serve --demo" in shown, "makemigrations" in shown, (tmp_path / "data").exists()) == (True, False, False)


@pytest.mark.parametrize(("arguments", "unbuffered"), [(["--help"], ""), (["--help"], "1"), (["user", "shop-ci"], "1")])
def test_a_command_ends_quietly_when_its_reader_has_gone(team, arguments, unbuffered):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as pipe:
        variables = team.environment | {"PYTHONUNBUFFERED": unbuffered}
        ended = subprocess.run([*team.command, *arguments], env=variables, stdout=pipe, stderr=subprocess.PIPE)
    assert (ended.returncode, ended.stderr) == (141, b"")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("DATABASE_URL", "mysql://user:hunter2@127.0.0.1/placewise"),
        ("DATABASE_URL", "postgres://user:hunter2@127.0.0.1:1,127.0.0.1:two/placewise"),
        ("REDIS_URL", "127.0.0.1:6379"),
        ("PLACEWISE_URL", "placewise.test"),
        ("PLACEWISE_URL", f"{PUBLIC}/placewise"),
        ("PLACEWISE_RETENTION_DAYS", "7d"),
        ("PLACEWISE_LOG_LEVEL", "loud"),
    ],
)
def test_a_setting_that_cannot_be_meant_is_refused_by_name(team, name, value):
    team.environment[name] = value
    refused = team.run("worker")
    assert (refused.returncode, refused.stderr.split()[0], "hunter2" in refused.stderr) == (1, name, False)


@pytest.mark.parametrize("typed", [PUBLIC, " HTTPS://Placewise.test:443/ "])
def test_the_public_address_is_read_as_browsers_spell_it(monkeypatch, typed):
    monkeypatch.setenv("PLACEWISE_URL", typed)
    assert environment.public_url() == PUBLIC


def test_regions_are_read_however_they_are_spaced(monkeypatch):
    monkeypatch.setenv("PLACEWISE_REGIONS", " eu = HTTPS://EU.test:443/ ,\r\nus=http://us.test:4646,")
    assert environment.regions() == {"eu": "https://eu.test", "us": "http://us.test:4646"}


@pytest.mark.parametrize(
    "typed", [PUBLIC, "eu=javascript:alert(1)", f"eu={PUBLIC},eu={PUBLIC}", f"eu={PUBLIC} us={PUBLIC}", f"={PUBLIC}"]
)
def test_a_list_of_regions_that_cannot_be_meant_is_refused(monkeypatch, typed):
    monkeypatch.setenv("PLACEWISE_REGIONS", typed)
    with pytest.raises(ImproperlyConfigured, match="PLACEWISE_REGIONS"):
        environment.regions()


@pytest.mark.parametrize(("address", "needed"), [("127.0.0.2", False), ("::1", False), ("0.0.0.0", True)])
def test_sign_in_is_needed_on_any_address_but_loopback(team, address, needed):
    team.environment["PLACEWISE_BIND"] = address
    assert (
        team.run("shell", "-v0", "-c", "from django.conf import settings; print(settings.SIGN_IN)").stdout
        == f"{needed}\n"
    )


@pytest.mark.parametrize(
    ("hosts", "host", "port"),
    [("a", "a", ""), ("a:1", "a", 1), ("a:1,b:2", "a,b", "1,2"), ("a,b:2,[::1]:3", "a,b,::1", ",2,3")],
)
def test_of_several_database_hosts_the_one_that_takes_writes_is_used(monkeypatch, hosts, host, port):
    monkeypatch.setenv("DATABASE_URL", f"postgres://me:$a,b%40@{hosts}/db?sslmode=require")
    database = environment.postgres()
    assert [database[key] for key in ("HOST", "PORT", "PASSWORD", "NAME")] == [host, port, "$a,b@", "db"]
    assert database["OPTIONS"]["sslmode"] == "require"
    assert database["OPTIONS"].get("target_session_attrs") == ("read-write" if "," in hosts else None)


def test_a_value_may_start_with_a_dollar(team):
    team.environment |= {"PLACEWISE_SECRET_KEY": "$HOME", "PLACEWISE_DATA_DIR": "$data"}
    shown = "from django.conf import settings; print(settings.SECRET_KEY, settings.DATA_DIR.name)"
    assert team.run("shell", "-v0", "-c", shown).stdout == "$HOME $data\n"


def test_behind_a_proxy_everything_needs_tls_and_a_token(team, tmp_path):
    team.environment["PLACEWISE_URL"] = PUBLIC
    server = team.server()
    team.run("user", "ci", "--role", "submitter")
    token = {"X-Nomad-Token": team.run("token", "create", "ci").stdout.strip()}
    proxied = {"Host": "placewise.test", "X-Forwarded-Proto": "https"}
    with httpx.Client(base_url=server.url, trust_env=False) as client:
        assert client.get("/v1/jobs").headers["Location"] == f"{PUBLIC}/v1/jobs"
        assert client.get("/", headers=proxied).headers["Location"] == "/login?next=/"
        assert "Secure" in client.get("/login", headers=proxied).headers["Set-Cookie"]
        assert client.put("/v1/jobs", json={"Job": job("web")}, headers=proxied).status_code == 403
        assert client.put("/v1/jobs", json={"Job": job("web")}, headers=proxied | token).status_code == 200
    assert "'ci': PUT '/v1/jobs' gave 200" in team.log

    checked = team.run("check", "--deploy", "--fail-level", "WARNING")
    assert checked.returncode == 0, checked.stderr
    for name in ("", "secret-key", "placewise.sqlite3"):
        assert not stat.S_IMODE((tmp_path / "data" / name).stat().st_mode) & 0o077


def test_a_database_from_a_newer_release_is_left_alone(team, tmp_path):
    team.run("user", "first")
    with closing(sqlite3.connect(tmp_path / "data" / "placewise.sqlite3")) as database, database:
        database.execute(
            "INSERT INTO django_migrations (app, name, applied) VALUES ('cluster', '9999_x', '2030-01-01')"
        )
    assert "a newer Placewise" in team.run("user", "second").stderr


def test_the_migrations_describe_the_models(team):
    checked = team.run("makemigrations", "--check", "--dry-run")
    assert (checked.returncode, checked.stdout.strip()) == (0, "No changes detected")

"""Settings for the tests that run in pytest's own process."""

import os

import environ

from tests.support import clock

clock.install()

# A developer's own settings must reach neither this process nor the servers that tests start.
for name in [name for name in os.environ if name.startswith("PLACEWISE_") or name in ("DATABASE_URL", "REDIS_URL")]:
    del os.environ[name]

from dashboard.settings import *  # noqa: E402, F403
from dashboard.settings import ALLOWED_HOSTS  # noqa: E402

SECRET_KEY = "only for tests"
ALLOWED_HOSTS = [*ALLOWED_HOSTS, "testserver"]
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]

if "TEST_POSTGRES_URL" in os.environ:  # see on_postgres.py
    DATABASES = {"default": environ.Env.db_url_config(os.environ["TEST_POSTGRES_URL"])}

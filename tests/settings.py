"""Settings for the tests that run in pytest's own process."""

from dashboard.settings import *  # noqa: F403
from dashboard.settings import ALLOWED_HOSTS

SECRET_KEY = "only for tests"
ALLOWED_HOSTS = [*ALLOWED_HOSTS, "testserver"]
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]

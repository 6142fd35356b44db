"""As a plugin (`pytest -p`), runs the tests that use Django's database on a PostgreSQL of their own."""

import contextlib
import os

import pytest

from tests.support.services import Postgres

_DATABASE_FIXTURES = {"db", "transactional_db", "live_server"}


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config):
    """Before pytest-django reads the settings. The workers of xdist inherit the variable."""
    if "TEST_POSTGRES_URL" not in os.environ:
        running = contextlib.ExitStack()
        early_config.add_cleanup(running.close)
        os.environ["TEST_POSTGRES_URL"] = running.enter_context(Postgres()).url()
    return (yield)


def pytest_collection_modifyitems(config, items):
    def uses_database(item):
        return _DATABASE_FIXTURES & set(item.fixturenames) or item.get_closest_marker("django_db")

    config.hook.pytest_deselected(items=[item for item in items if not uses_database(item)])
    items[:] = filter(uses_database, items)

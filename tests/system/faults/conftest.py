import pytest

from tests.support.services import Postgres, Redis
from tests.support.team import Team


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def redis():
    with Redis() as server:
        yield server


@pytest.fixture
def on_sqlite(tmp_path, redis):
    """Separate servers and workers, on Redis and one SQLite file."""
    with Team(tmp_path, REDIS_URL=redis.url) as team:
        yield team


@pytest.fixture
def on_postgres(tmp_path, redis, postgres):
    with Team(tmp_path, REDIS_URL=redis.url, DATABASE_URL=postgres.new_database()) as team:
        yield team

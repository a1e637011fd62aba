import tempfile

import pytest

from tests.support.jev_server import JevServer
from tests.support.needs import require
from tests.support.postgres import Postgres, find_programs


@pytest.fixture(scope="package")
def postgres():
    require(find_programs(), "PostgreSQL's server programs")
    # Not under pytest's folder, which is closed to the user that the cluster may run as.
    with tempfile.TemporaryDirectory() as folder, Postgres(folder) as cluster:
        yield cluster


@pytest.fixture
def jev(configure):
    """A stand-in judge for the API in this process."""
    with JevServer() as server:
        configure(**server.environ)
        yield server

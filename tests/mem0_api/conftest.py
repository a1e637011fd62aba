import httpx
import pytest

from jevmemory_site.wsgi import application
from tests.mem0_api.caller import Caller


@pytest.fixture
def new_caller(new_agent):
    return lambda *space, **options: Caller(
        new_agent(*space, **options).key, httpx.WSGITransport(application)
    )


@pytest.fixture
def mem0(new_caller):
    return new_caller()

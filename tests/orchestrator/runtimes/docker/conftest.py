from contextlib import closing

import pytest

from gossiplab.runtimes.docker.engine import engine, why_unavailable
from gossiplab.runtimes.docker.runtime import DockerRuntime


@pytest.fixture(scope="session")
def runtime():
    if reason := why_unavailable():
        pytest.skip(reason)
    with closing(DockerRuntime()) as runtime:
        yield runtime


@pytest.fixture(scope="session")
def client(runtime):
    with closing(engine()) as client:
        yield client

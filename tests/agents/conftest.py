import pytest

from tests.agents.bench import Bench


@pytest.fixture
def bench(home):
    return Bench(home)

import pytest

from tests.agents.runner import AgentRunner


@pytest.fixture
def runner(home):
    return AgentRunner(home)

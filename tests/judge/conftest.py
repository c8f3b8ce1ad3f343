import pytest

from tests.judge.cases import CaseFactory
from tests.support.environment import load_settings


@pytest.fixture(scope="session")
def cases(tmp_path_factory):
    """Snapshots and calibrations are cached by content, so tests that share a challenge set it up once."""
    folder = tmp_path_factory.mktemp("cases")
    return CaseFactory(folder / "challenges", load_settings(folder / "home"))

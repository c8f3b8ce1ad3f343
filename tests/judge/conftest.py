import pytest

from tests.judge.court import Court
from tests.support.environment import load_settings


@pytest.fixture(scope="session")
def court(tmp_path_factory):
    """Snapshots and exams are reused by content, so tests of one challenge set it up once."""
    folder = tmp_path_factory.mktemp("court")
    return Court(folder / "challenges", load_settings(folder / "home"))

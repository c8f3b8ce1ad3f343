import gc
import os

import pytest
from hypothesis import settings as hypothesis_settings

from tests.support.arena import Arena
from tests.support.environment import isolated_environ, load_settings
from tests.support.tools import find_program

hypothesis_settings.register_profile("arena", derandomize=True, database=None, deadline=None, max_examples=50)
hypothesis_settings.load_profile("arena")
gc.set_threshold(30_000)  # As in the manager, whose code many tests run in this process.


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="also run the slow tests")
    parser.addoption("--no-skips", action="store_true", help="count a skipped test as a failure")


@pytest.hookimpl(wrapper=True)
def pytest_xdist_auto_num_workers():
    """One more than there are cores, because tests also wait: for downloads, retries and commands that hang."""
    return (yield) + 1


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--all"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]
    _put_long_files_first(items)


def _put_long_files_first(items):
    """A worker takes a whole file, so a long one that started last would leave the others idle."""
    longest = {}
    for item in items:
        marker = item.get_closest_marker("timeout")
        longest[item.path] = max(longest.get(item.path, 0), marker.args[0] if marker else 0)
    items.sort(key=lambda item: -longest[item.path])


def pytest_collection_finish():
    gc.freeze()  # The tests and their imports live for good, and would slow every collection down.


def pytest_runtest_setup(item):
    for marker in item.iter_markers("needs"):
        for program in marker.args:
            if not find_program(program):
                pytest.skip(f"{program} is not installed")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"Skipped, which --no-skips forbids: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session", autouse=True)
def _no_real_settings(tmp_path_factory):
    """Whatever a test starts, it inherits no key, no real provider and not the user's home."""
    environ = isolated_environ(tmp_path_factory.mktemp("stray-home"))
    os.environ.clear()
    os.environ.update(environ)


@pytest.fixture
def home(tmp_path):
    return tmp_path / "home"


@pytest.fixture
def settings(home):
    return load_settings(home)


@pytest.fixture(scope="session")
def arena(tmp_path_factory):
    """A manager that tests share, since starting one takes seconds. Its history holds other tests' runs."""
    shared = Arena(tmp_path_factory.mktemp("shared") / "home")
    yield shared
    shared.stop()


@pytest.fixture
def own_arena(home):
    own = Arena(home)
    yield own
    own.stop()

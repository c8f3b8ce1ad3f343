import pytest
from playwright.async_api import async_playwright, expect

from tests.support.tools import find_program
from tests.web.visiting import TIMEOUT_MS, Visitor

FLAGS = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)


@pytest.fixture(scope="module")
async def browser():
    expect.set_options(timeout=TIMEOUT_MS)
    async with async_playwright() as playwright:
        yield await playwright.chromium.launch(executable_path=find_program("chromium"), args=FLAGS)


@pytest.fixture
async def visitor(browser):
    """A browser profile of its own. A script error or a blocked resource on any of its pages fails the test."""
    async with await browser.new_context(viewport={"width": 1280, "height": 900}, reduced_motion="reduce") as context:
        visitor = Visitor(context)
        yield visitor
        assert visitor.errors == []

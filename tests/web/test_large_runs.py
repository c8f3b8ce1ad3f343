"""What keeps a large run responsive is that the page's size does not grow with it."""

import pytest
from playwright.async_api import expect

from tests.web.recording import RUN_ID, large_tournament, long_race
from tests.web.visiting import serving

pytestmark = pytest.mark.needs("chromium")


@pytest.mark.slow
async def test_a_run_of_100_000_events_loads_whole_into_a_small_page_and_scrubs(visitor):
    async with serving(long_race(100_000)) as base:
        page = await visitor.sign_in(base, f"runs/{RUN_ID}")
        await expect(page.locator(".event-count")).to_have_text("100,000 events")
    terminal = page.get_by_label("Terminal of lane 1")
    await expect(terminal).to_contain_text("echo 99994")
    assert await page.locator("*").count() < 3000

    await page.get_by_label("Position").fill("100")
    await expect(page.locator(".event-count")).to_have_text("50,000 events")
    await expect(terminal.locator(".entry").last).to_contain_text("echo 49994")
    await expect(terminal).not_to_contain_text("echo 49004")
    await terminal.get_by_role("button", name="earlier lines").click()
    await expect(terminal).to_contain_text("echo 49004")


@pytest.mark.slow
async def test_a_tournament_of_1000_lanes_shows_each_and_fetches_only_the_one_opened(visitor):
    async with serving(large_tournament(challenges=50, entrants=4, repeats=5)) as base:
        page = await visitor.sign_in(base, f"runs/{RUN_ID}")
        await expect(page.locator("button.square")).to_have_count(1000)
        await expect(page.locator("button.square.bad")).to_have_count(333)
        await expect(page.locator(".event-count")).to_have_text("3,001 events")
        await page.get_by_label("agent-3 on bug-49, repeat 5: solved").click()
        await expect(page.get_by_role("dialog")).to_contain_text("output of lane 1000")

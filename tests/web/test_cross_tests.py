import pytest
from playwright.async_api import expect

from arena_mcp.web.export import export_html
from tests.support.challenges import write_files
from tests.support.tasks import CAREFUL, HASTY, PROJECT, TASK, writers
from tests.web.visiting import overflow, serving

pytestmark = [pytest.mark.needs("chromium"), pytest.mark.slow]


async def test_the_race_page_and_its_export_show_where_patches_disagree(visitor, arena, tmp_path):
    folder = write_files(tmp_path / "blog", PROJECT)
    with writers(careful=CAREFUL, hasty=HASTY) as server:
        race = {"challenge": str(folder), "instructions": TASK, "agents": ["langgraph@hasty", "langgraph@careful"]}
        run_id = (await arena.finish("start_race", race, env=server.environ))["run_id"]
    (exported := tmp_path / "race.html").write_text(await export_html(arena.client(), run_id), encoding="utf-8")

    async with serving(arena.client()) as base:
        for page in (await visitor.sign_in(base, f"runs/{run_id}"), await visitor.open(exported.as_uri())):
            first, second = (page.get_by_role("region", name="Cross tests").locator("tbody tr").nth(n) for n in (0, 1))
            await expect(first).to_contain_text("test_commas")
            await expect(first.locator(".badge")).to_have_text(["patches disagree", "failed", "failed", "passed"])
            await expect(first).to_contain_text("'a,-b' == 'a-b'")
            await expect(second.locator(".badge")).to_have_text(["failed", "passed", "passed"])

            hasty = page.get_by_role("region", name="Result of lane 1")
            await expect(hasty.locator(".added", has_text="pass")).to_have_count(0)
            await hasty.get_by_text("Changes that were left out").click()
            await expect(hasty.locator(".added", has_text="pass")).to_have_count(1)
            await page.set_viewport_size({"width": 390, "height": 800})
            assert await overflow(page) == 0

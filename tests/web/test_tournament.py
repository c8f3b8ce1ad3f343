import re
import zipfile

import pytest
from playwright.async_api import expect

from tests.support.challenges import write_files
from tests.web.visiting import choose_agents, field, overflow, save_download, serving

pytestmark = pytest.mark.needs("chromium")

CHALLENGE = {
    "challenge.toml": 'title = "Doubling"\ninstructions = "Fix it."\nlanguage = "python"\n'
    'test_command = "python -m pytest -q"\n',
    "repo/double.py": "def double(x):\n    return x\n",
    "repo/test_double.py": "from double import double\n\n\ndef test_double():\n    assert double(2) == 4\n",
    "reference/double.py": "def double(x):\n    return x * 2\n",
}


async def assert_filters_match(page, base):
    """The tournament is listed under its challenge, mine-doubling, in the collection mine."""
    for path, label, found in (
        ("history?kind=tournament", "Challenge or collection", page.locator(".run-row")),
        ("leaderboard", "Challenge, collection or game", page.get_by_role("row", name="mine-doubling")),
    ):
        await page.goto(f"{base}/{path}")
        for text, matches in (("DOUBL", True), ("tripling", False), ("Mine", True)):
            await field(page, label).fill(text)
            await page.get_by_role("button", name="Filter").click()
            await page.wait_for_url(re.compile(f"challenge={text}$"))
            await expect(found if matches else page.get_by_text("Clear the filters")).to_be_visible()


@pytest.mark.slow
async def test_own_challenges_lead_to_a_tournament_its_replays_and_the_leaderboard(visitor, own_arena, tmp_path):
    write_files(tmp_path / "doubling", CHALLENGE)
    async with serving(own_arena.client()) as base:
        page = await visitor.sign_in(base, "leaderboard")
        await expect(page.get_by_text("No standings yet")).to_be_visible()

        await page.get_by_role("link", name="Challenges").click()
        await page.get_by_label("Folder or git URL", exact=True).fill(str(tmp_path / "doubling"))
        await page.get_by_label("Collection", exact=True).fill("mine")
        await page.get_by_role("button", name="Add challenges").click()
        await expect(page.get_by_role("region", name="Added: 1")).to_contain_text("mine-doubling")

        await page.get_by_role("link", name="Challenges").click()
        await page.get_by_role("region", name="mine").get_by_text("Run a tournament").click()
        await choose_agents(page, "oracle", "noop")
        estimate = page.get_by_role("status", name="Estimate")
        await expect(estimate).to_contain_text("2 lanes to play, at no cost.")
        await page.get_by_label("Folder or git URL", exact=True).fill(str(tmp_path / "missing"))
        await expect(estimate).to_contain_text("No estimate yet.")
        await page.get_by_label("Folder or git URL", exact=True).fill("")
        await page.get_by_label("Margin", exact=True).fill("0.05")
        await page.get_by_role("button", name="Start tournament").click()
        await expect(page.locator("h1")).to_contain_text("finished")
        await expect(page.locator(".rate")).to_have_text(["100%21–100%", "0%0–79%"])
        assert (await own_arena.call("get_report", {"run_id": page.url.rpartition("/")[2]}))["margin"] == 0.05
        export = await save_download(page, "Replay (one HTML file)", tmp_path)
        with zipfile.ZipFile(await save_download(page, "Predictions (SWE-bench)", tmp_path)) as predictions:
            assert sorted(predictions.namelist()) == ["noop-1.jsonl", "oracle-1.jsonl"]

        await page.get_by_role("link", name="Leaderboard").click()
        await expect(page.get_by_role("row", name="mine-doubling")).to_have_text("mine-doubling100%1/10%0/1")
        await page.get_by_role("link", name="History").click()
        await expect(page.locator(".run-row")).to_contain_text(["tournament /", "import /"])
        await page.get_by_label("Kind").select_option("import")
        await page.get_by_role("button", name="Filter").click()
        await expect(page.locator(".run-row")).to_have_count(1)
        await assert_filters_match(page, base)

        await page.get_by_role("link", name="Tournament", exact=True).click()
        await page.get_by_label("Folder or git URL", exact=True).fill(str(tmp_path / "doubling"))
        await choose_agents(page, "oracle", "noop")
        await expect(estimate).to_contain_text("2 lanes to play")
        await page.get_by_role("button", name="Start tournament").click()
        await expect(page.locator(".rate")).to_have_text(["100%21–100%", "0%0–79%"])

    offline = await visitor.open(export.as_uri())
    await expect(offline.locator(".rate")).to_have_text(["100%21–100%", "0%0–79%"])
    await expect(offline.get_by_role("region", name="Standings")).to_contain_text("Not ranked: controls")
    await expect(offline.locator(".chart .point")).to_have_count(0)
    await expect(offline.get_by_role("region", name="Head to head")).to_contain_text("too early")
    await offline.get_by_label("oracle on mine-doubling, repeat 1: solved").press("Enter")
    await expect(offline.get_by_role("dialog").locator(".result .added")).to_have_text("+    return x * 2")
    await offline.keyboard.press("Escape")
    await offline.get_by_label("noop on mine-doubling, repeat 1: failed").press("Enter")
    await expect(offline.get_by_role("dialog")).to_contain_text("No changes.")
    await offline.set_viewport_size({"width": 360, "height": 700})
    assert await overflow(offline) == 0

"""One real tournament, read as a team reads it: on its page, as Markdown, as an HTML file and as rows."""

import csv
import io

import pytest
from playwright.async_api import expect

from tests.support.arena import Arena
from tests.web.played_tournament import CHATTER, KEY, LEAN, SIZE, WEAK, WORDY, model_server, play
from tests.web.visiting import TOKEN, choose_agents, overflow, save_download, serving

pytestmark = [pytest.mark.needs("chromium"), pytest.mark.slow]

LIMITED = f"Limits stopped 2 of {SIZE} lanes of {WEAK}"


@pytest.fixture(scope="module")
async def played(tmp_path_factory):
    folder = tmp_path_factory.mktemp("played")
    arena = Arena(folder / "home")
    with model_server() as server:
        arena.environ |= server.environ
        yield arena, await play(arena, folder / "challenges", server)
    arena.stop()


async def test_causes_and_sizes_are_in_the_status_the_report_and_the_rows(played):
    arena, status = played
    report = await arena.call("get_report", {"run_id": status["run_id"]})
    rows = csv.DictReader(
        io.StringIO((await arena.call("export", {"run_id": status["run_id"], "format": "csv"}))["text"])
    )

    def facts(lanes):
        return [(lane["cause"] or None, int(lane["files_changed"]), int(lane["lines_changed"])) for lane in lanes]

    assert facts(status["lanes"]) == facts(report["lanes"]) == facts(rows)
    assert facts(status["lanes"])[:4] == [(None, 1, 2), (None, 2, 203), (None, 1, 2), (None, 1, 2)]
    lost = {"wrong_fix": [5, 9], "changed_nothing": [21, 25, 29], "out_of_calls": [13, 17]}
    assert report["losses"] == [{"entrant": WEAK, "cause": cause, "lanes": lanes} for cause, lanes in lost.items()]
    assert report["standings"][-1]["failures"] == {cause: len(lanes) for cause, lanes in lost.items()}
    assert LIMITED in status["summary"] and "No challenge had hidden tests" in status["summary"]


async def test_the_markdown_report_leads_with_the_recommendation(played):
    arena, status = played
    text = (await arena.call("export", {"run_id": status["run_id"], "format": "markdown"}))["text"].replace(
        "\u200b", ""
    )

    sections = dict(part.split("\n\n", 1) for part in text.split("\n## ")[1:])
    assert next(iter(sections)) == "Recommendation"
    assert sections["Recommendation"].startswith(f"> **Use {LEAN}: it costs 90% less per solve than {WORDY}")
    assert text.count(LIMITED) == 1
    assert f"━● 100%  {LEAN}" in sections["Standings"] and "against cost per lane" in sections["Standings"]
    assert f"| {LEAN} | {WEAK} | +88 points (+" in sections["Comparisons"]
    assert "| Out of calls | 0 | 0 | 2 (lanes 13, 17) |" in sections["Why entrants lost"]
    assert f"| {WORDY} | {SIZE} | 203 (reference 2) | 2 (reference 1) |" in sections["Patch quality"]
    assert f"- {WORDY}: NOTES.md" in sections["Patch quality"]
    assert sections["Total cost"].startswith(f"**${status['cost_usd']:.4f}** in all.")
    assert "| Model calls per lane | 3 |" in sections["Limits"]


async def test_the_page_explains_the_result_and_gives_a_report_that_stands_alone(played, visitor, browser, tmp_path):
    arena, status = played
    async with serving(arena.client()) as base:
        page = await visitor.sign_in(base, f"runs/{status['run_id']}")
        first = page.locator("section").first
        await expect(first).to_contain_text(f"Use {LEAN}: it costs 90% less per solve")
        await expect(first).to_contain_text(LIMITED)
        await expect(page.locator(".summary")).to_be_hidden()
        standings = page.get_by_role("region", name="Standings").locator("tbody tr")
        await expect(standings).to_contain_text(["1deepagents", "2deepagents", "3deepagents", "Not ranked", "oracle"])
        pairs = page.get_by_role("region", name="Head to head").locator("tbody tr")
        await expect(pairs.first).to_contain_text("custom:leanagainstdeepagentscustom:wordy0 points")
        await expect(pairs.first).to_contain_text("0.10×")

        await expect(page.locator(".chart .point")).to_have_count(3)

        dialog = page.get_by_role("dialog")
        await page.get_by_label(f"{WEAK}, out of calls: 2 lanes").click()
        await dialog.get_by_label("shop-bug04 · lane 17").check()
        await expect(dialog.get_by_role("region", name="Result of lane 17")).to_contain_text("failedout of calls")
        await page.keyboard.press("Escape")
        await page.get_by_label(f"{WORDY}, largest patch").click()
        await expect(dialog).to_contain_text("203 lines in 2 files · the reference: 2 lines in 1 file")
        await expect(dialog).to_contain_text("Stray filesNOTES.md")
        await page.keyboard.press("Escape")

        file = await save_download(page, "Report (HTML)", tmp_path)
        await page.set_viewport_size({"width": 360, "height": 700})
        assert await overflow(page) == 0
        await page.get_by_role("link", name="Leaderboard").click()
        await expect(pairs).to_have_count(3)
        await expect(standings.nth(3)).to_contain_text("Not ranked")

    html, link_key = file.read_text(), status["dashboard_url"].partition("key=")[2]
    assert [
        text for text in (KEY, TOKEN, link_key, CHATTER, "<script", "http://", str(arena.home)) if text in html
    ] == []
    async with await browser.new_context(java_script_enabled=False, viewport={"width": 360, "height": 700}) as plain:
        report = await plain.new_page()
        await report.goto(file.as_uri())
        await expect(report.locator("blockquote")).to_contain_text(f"Use {LEAN}")
        await expect(report.locator("figure circle")).to_have_count(6)
        assert await overflow(report) == 0


async def test_an_extension_shows_its_estimate_and_plays_only_the_new_entrant(played, visitor):
    arena, status = played
    async with serving(arena.client()) as base:
        page = await visitor.sign_in(base, f"runs/{status['run_id']}")
        await page.get_by_role("button", name="Extend").click()
        await page.get_by_role("button", name="Add entrant").click()
        await choose_agents(page, "noop")
        await expect(page.get_by_role("status", name="Estimate")).to_contain_text(
            f"{SIZE} lanes to play ({4 * SIZE} more kept)"
        )
        await page.get_by_role("button", name="Extend tournament").click()

        await expect(page.locator("h1")).to_contain_text("finished")
        await expect(page.locator("button.square")).to_have_count(5 * SIZE)
        await expect(page.get_by_role("region", name="Recommendation")).to_contain_text("kept lanes$")
        await page.get_by_label(f"{WEAK}, wrong fix: 2 lanes").click()
        await expect(page.get_by_role("dialog").locator(".result .added")).to_have_text("+no")
        await expect(page.get_by_role("dialog").locator(".clock")).not_to_contain_text("/ 00:00.0")

        await page.keyboard.press("Escape")
        await page.get_by_role("button", name="Edit and run again").click()
        await expect(page.get_by_role("button", name="Extend tournament")).to_be_visible()
        await expect(page.get_by_label("Agent", exact=True)).to_have_value("noop")

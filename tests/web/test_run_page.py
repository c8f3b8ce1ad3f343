import re
from pathlib import Path

import pytest
from playwright.async_api import expect

from arena_mcp.run_links import run_key
from tests.support.arena import eventually
from tests.support.model_server import ModelServer, Reply, by_model, call
from tests.support.races import BUGGY, FIXED, long_sleep, repository, running
from tests.web.recording import Recording
from tests.web.visiting import TOKEN, overflow, save_download, serving

pytestmark = [pytest.mark.needs("chromium"), pytest.mark.slow]

LONG_AGENT, LONG_MODEL = "deepagents+agents_md=none+planning=false", "openrouter:organisation/averylongmodelname_2025"
LONG_CHALLENGE = "my_collection_of_bugs/serialisation_roundtrip"
BROKEN_OR_CUT = """(selector) => {
  const found = [];
  for (const element of document.querySelectorAll(selector)) {
    if (element.scrollWidth > element.clientWidth + 1) found.push(element.textContent);
    const texts = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
    while (texts.nextNode()) {
      for (const word of texts.currentNode.data.matchAll(/[a-z]+/gi)) {
        const range = new Range();
        range.setStart(texts.currentNode, word.index);
        range.setEnd(texts.currentNode, word.index + word[0].length);
        if (range.getClientRects().length > 1) found.push(word[0]);
      }
    }
  }
  return found;
}"""


async def test_a_latin_1_patch_is_shown_copied_downloaded_and_applied_but_not_by_a_watcher(visitor, arena, tmp_path):
    source = Path(repository(tmp_path / "r"), "numbers_.py")
    before = f"# coding: latin-1\n# café\n{BUGGY}".encode("latin-1")
    source.write_bytes(before)
    run_id = (await arena.call("start_race", {"challenge": str(source.parent), "agents": ["guest"]}))["run_id"]
    edit = {"action": "edit_file", "file_path": source.name, "old_string": "n + 2", "new_string": "n * 2"}
    for action in (edit, {"action": "finish"}):
        await arena.call("play_lane", {"run_id": run_id} | action)
    await arena.wait(run_id)
    await visitor.context.grant_permissions(["clipboard-read", "clipboard-write"])

    async with serving(arena.client()) as base:
        key = run_key(TOKEN, run_id)
        watcher = await visitor.open(f"{base}/runs/{run_id}?key={key}")
        await expect(watcher.locator(".result .added")).to_have_text("+    return n * 2")
        await expect(watcher.locator(".result .diff")).to_contain_text("# café")
        await expect(watcher.locator(".result .diff")).not_to_contain_text("binary")
        await expect(watcher.locator(".result")).to_contain_text("2 lines in 1 file")
        async with watcher.expect_download() as download:
            await watcher.get_by_role("button", name="Download patch").click()
        assert (await download.value).suggested_filename == f"arena-{run_id}-lane-1.patch"
        patch = Path(await (await download.value).path()).read_text()
        await expect(watcher.get_by_role("button", name="Apply to folder")).to_have_count(0)
        as_watcher = {"headers": {"Authorization": f"Bearer {key}"}, "data": {"run_id": run_id}}
        assert (await watcher.request.post(f"{base}/api/tools/apply_patch", **as_watcher)).status == 401
        assert (await watcher.request.get(f"{base}/api/folders/{run_id}", **as_watcher)).status == 401

        page = await visitor.sign_in(base, f"runs/{run_id}")
        await page.get_by_role("button", name="Copy patch").click()
        await expect(page.get_by_role("button", name="Copied")).to_be_visible()
        assert await page.evaluate("navigator.clipboard.readText()") == patch
        names = ("Results (JSON Lines)", "Trajectories (ATIF)")
        assert len({await save_download(page, name, tmp_path) for name in names}) == 2

        source.write_bytes(before.replace(b"n + 2", b"n + n"))
        await page.get_by_role("button", name="Apply to folder").click()
        await expect(page.get_by_role("alert")).to_contain_text("numbers_.py has been edited")
        source.write_bytes(before)
        await page.get_by_role("button", name="Apply to folder").click()
        await expect(page.locator(".patch-actions")).to_contain_text(f"to {source.parent}: 1 file.")
        assert source.read_bytes() == before
        await page.get_by_role("button", name="Write these files").click()
        await expect(page.locator(".patch-actions")).to_contain_text("Applied the patch of lane 1")
    assert source.read_bytes() == before.replace(BUGGY.encode(), FIXED.encode())


async def test_cancelling_stops_a_command_and_keeps_the_time_and_the_call_in_flight(visitor, arena):
    sleep = long_sleep()
    script = by_model(busy=lambda _: call("execute", command=sleep), slow=lambda _: Reply(hang=True))
    with ModelServer(script, models=["busy", "slow"]) as models:
        client = arena.client(**models.environ)
        race = {"challenge": "add-py", "agents": ["deepagents@busy", "deepagents@slow"]}
        run_id = (await client.call("start_race", race))["run_id"]
        async with serving(client) as base:
            page = await visitor.sign_in(base, f"runs/{run_id}")
            await eventually(lambda: running(sleep) and models.active == 1)
            await expect(page.locator(".lane .aside.busy")).to_have_text("running")
            started = await arena.until(run_id, "command_start")
            await page.get_by_role("button", name="Cancel").click()
            await expect(page.locator("h1")).to_contain_text("cancelled")

            await expect(page.locator(".lane .entry", has_text=sleep).locator(".aside")).to_have_text("stopped")
            await expect(page.locator(".lane .state")).to_have_text(["stopped", "stopped"])
            await expect(page.locator(".lane .figures div", has_text="calls")).to_have_text(["calls1", "calls1"])
    busy, slow = (await arena.wait(run_id))["lanes"]
    assert (busy["seconds"] > started["seconds"], busy["last_action"]) == (True, "stopped")
    assert (slow["model_calls"], slow["tokens"] > 0) == (1, True)


async def test_a_running_audit_of_pasted_code_is_found_by_a_browser_that_never_opened_it(visitor, arena):
    with ModelServer(lambda _: Reply(hang=True)) as models:
        client = arena.client(**models.environ)
        run_id = (await client.call("start_audit", {"source": FIXED, "expected_behavior": "It doubles."}))["run_id"]
        async with serving(client) as base:
            page = await visitor.sign_in(base, "history")
            await page.get_by_role("link", name="Audit page").click()
            await page.get_by_role("region", name="Pasted code").get_by_role("link").first.click()
            await expect(page).to_have_url(f"{base}/runs/{run_id}")
            await expect(page.get_by_role("button", name="Cancel")).to_be_visible()
            as_watcher = {"Authorization": f"Bearer {run_key(TOKEN, run_id)}"}
            assert (await page.request.get(f"{base}/api/pasted", headers=as_watcher)).status == 401
        await client.call("delete_run", {"run_id": run_id})


async def test_a_late_lanes_replay_starts_with_it_and_long_names_stay_whole(visitor):
    tournament = Recording("tournament", standings=[], comparisons=[])
    tournament.start_lane(1, LONG_AGENT, LONG_MODEL, LONG_CHALLENGE)
    tournament.add("command", "output", lane=1, command="make")
    tournament.add_verdict(1, "solved")
    for event in tournament.finish().events[1:]:
        event["at"] += 600

    async with serving(tournament) as base:
        page = await visitor.sign_in(base, "runs/recorded")
        link = page.get_by_role("link", name=LONG_CHALLENGE)
        await expect(link).to_have_attribute("href", re.compile("^challenges/my_collection"))
        await page.set_viewport_size({"width": 360, "height": 700})
        assert (await page.evaluate(BROKEN_OR_CUT, "table.grid th"), await overflow(page)) == ([], 0)

        await page.locator("button.square").click()
        await expect(page.get_by_role("dialog").locator(".clock")).to_have_text("00:00.0 / 00:00.0")
        assert await page.evaluate(BROKEN_OR_CUT, "dialog :is(h2, .who p, .name)") == []

import re
import threading

import pytest
from playwright.async_api import expect

from tests.support.environment import DEAD_URL
from tests.support.model_server import ModelServer, Reply, called, fixes
from tests.web.visiting import TOKEN, entrant, overflow, save_download, serving

pytestmark = pytest.mark.needs("chromium")

FIX = fixes("src/calculator.py", "a - b", "a + b")
FIRST_WORDS, LAST_WORDS = "Reading the failure first.", " The sign is wrong."


def held_mid_sentence(released):
    """Fixes the bug, but stops halfway through each lane's first reply until it is released."""

    class Held(list):
        def __iter__(self):
            for chunk in super().__iter__():
                yield chunk
                if FIRST_WORDS in str(chunk):
                    yield ""  # The server flushes before each item.
                    released.wait()

    def script(request):
        reply = FIX(request)
        if called(request) or released.is_set() or not request.get("stream") or "add" not in str(request["messages"]):
            return reply
        text = FIRST_WORDS + LAST_WORDS
        return Reply(text, reply.calls, reasoning="Hmm.", piece=len(FIRST_WORDS), pause=0.001, mangle=Held)

    return script


@pytest.fixture
def released():
    event = threading.Event()
    yield event
    event.set()


async def terminals(page):
    return await page.locator(".lane .entry").evaluate_all("all => all.map(it => [it.dataset.seq, it.textContent])")


async def test_a_race_is_started_watched_reloaded_replayed_and_exported(visitor, arena, released, tmp_path):
    with ModelServer(held_mid_sentence(released)) as models:
        async with serving(arena.client(**models.environ)) as base:
            page = await visitor.sign_in(base)
            await page.get_by_label("Challenge", exact=True).select_option("add-py")
            assert page.url == f"{base}/"
            await page.get_by_role("button", name="Start race").click()

            streams = page.locator('.streaming[data-channel="text"]')
            await expect(streams).to_have_text([FIRST_WORDS, FIRST_WORDS])
            before = await terminals(page)
            await page.reload()
            await expect(streams).to_have_text([FIRST_WORDS, FIRST_WORDS])
            assert await terminals(page) == before

            released.set()
            await expect(page.locator("h1")).to_contain_text("finished")
            events = await arena.events(page.url.rpartition("/")[2])
            await expect(page.locator(".event-count")).to_have_text(f"{len(events)} events")
            await expect(page.locator(".lane .state")).to_contain_text(["solved", "solved"])
            await expect(page.locator(".result .added")).to_have_text(["+    return a + b"] * 2)
            await expect(page.get_by_text(FIRST_WORDS + LAST_WORDS)).to_have_count(2)
            live = await terminals(page)
            replies = {str(event["seq"]) for event in events if event["type"] in ("llm_end", "file_write", "verdict")}
            assert sorted(seq for seq, _ in live if seq in replies) == sorted(replies)

            await page.get_by_label("Position").press("Home")
            await expect(page.locator(".result")).to_have_count(0)
            await page.get_by_label("Speed").select_option("64")
            await page.get_by_role("button", name="Play", exact=True).click()
            await expect(page.get_by_role("button", name="Replay")).to_be_visible()
            assert await terminals(page) == live

            export = await save_download(page, "Replay (one HTML file)", tmp_path)

    await visitor.context.set_offline(True)
    offline = await visitor.open(export.as_uri())
    await expect(offline.locator(".event-count")).to_have_text(f"{len(events)} events")
    assert await terminals(offline) == live
    await offline.keyboard.press("j")
    await expect(offline.locator(".event-count")).to_have_text(f"{len(events) - 1} events")
    await offline.set_viewport_size({"width": 360, "height": 700})
    assert await overflow(offline) == 0
    assert TOKEN not in export.read_text()
    assert not re.search(r"key=[0-9a-f]{32}", export.read_text())


@pytest.mark.slow
async def test_the_page_survives_a_server_restart_then_cancels_and_deletes(visitor, arena, released):
    with ModelServer(held_mid_sentence(released)) as models:
        client = arena.client(**models.environ)
        run_id = (await client.call("start_race", {"challenge": "add-py", "agents": ["langgraph"]}))["run_id"]
        async with serving(client) as base:
            page = await visitor.sign_in(base, f"runs/{run_id}")
            await expect(page.get_by_text(FIRST_WORDS)).to_be_visible()
        await expect(page.get_by_text("Connection lost")).to_be_visible()

        async with serving(client, port=int(base.rpartition(":")[2])):
            await page.get_by_role("button", name="Cancel").click()
            await expect(page.locator("h1")).to_contain_text("cancelled")
            await expect(page.locator(".event-count")).to_have_text(f"{len(await arena.events(run_id))} events")
            await expect(page.get_by_text("Connection lost")).to_have_count(0)

            page.on("dialog", lambda dialog: dialog.accept())
            await page.get_by_role("button", name="Delete").click()
            await page.wait_for_url("**/history")
            await page.goto(f"{base}/runs/{run_id}")
            await expect(page.get_by_role("alert")).to_contain_text(f'No run "{run_id}"')


@pytest.mark.slow
async def test_the_link_in_a_status_opens_its_run_read_only(visitor, arena):
    status = await arena.finish("start_race", {"challenge": "add-py", "agents": ["oracle", "noop"]})
    page = await visitor.open(status["dashboard_url"])
    await expect(page.locator(".lane .state")).to_contain_text(["winner", "failed"])
    await expect(page.get_by_role("navigation")).to_have_count(0)
    await expect(page.get_by_role("button", name="Delete")).to_have_count(0)
    assert (await page.goto(status["dashboard_url"].partition("/runs/")[0])).status == 401


@pytest.mark.slow
async def test_problems_and_errors_appear_in_the_form_with_their_fix(visitor, arena):
    async with serving(arena.client(AI_PROVIDER="custom", CUSTOM_BASE_URL=DEAD_URL)) as base:
        page = await visitor.sign_in(base)
        await expect(page.locator("form .callout").first).to_contain_text("CUSTOM_BASE_URL")
        await entrant(page, 1).get_by_label("Provider", exact=True).select_option("openai")
        await expect(entrant(page, 1).locator(".callout")).to_contain_text("OPENAI_")

        await entrant(page, 1).get_by_role("button", name="About Provider").focus()
        await expect(page.get_by_role("tooltip")).to_contain_text("Where the model runs")

        await page.get_by_label("Your repository").check()
        await page.get_by_label("Folder or git URL", exact=True).fill("shiping")
        await page.keyboard.press("Enter")
        await expect(page.get_by_role("alert")).to_contain_text('Did you mean "shipping"?')
        await expect(page.get_by_label("Folder or git URL", exact=True)).to_have_value("shiping")

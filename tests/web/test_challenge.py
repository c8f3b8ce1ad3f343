"""A challenge's page, the form that adds challenges, and an import's page."""

import json
import threading
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.async_api import expect

from tests.catalog.repositories import commit
from tests.support.model_server import ModelServer
from tests.web.visiting import choose_agents, field, overflow, serving

pytestmark = pytest.mark.needs("chromium")

MARKUP = "<img class=injected src=x>"
TITLE = f"Doubling ignores {MARKUP}"
STATEMENT = f"{TITLE}\n\n`double(3)` gives 4, not 6."
FIX = "return sum([number, number])"
GAP = "\n" * 10
TESTS = "from lib import *\n\ndef test_two():\n    assert double(2) == 4\n"


def repository(folder):
    """Returns its one fix. The tests do not need the fix's second hunk."""
    old = f"def double(number):\n    return 4\n{GAP}def sign(x):\n    return 1\n"
    commit(folder, {"lib.py": old, "test_lib.py": TESTS})
    new = old.replace("return 4", FIX).replace("return 1", "return -1 if x < 0 else 1")
    tests = f"{TESTS}\ndef test_more():\n    assert double(41) == 82\n"
    return commit(folder, {"lib.py": new, "test_lib.py": tests}, "Fix double")


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


async def assert_fits_and_is_text(page):
    await page.set_viewport_size({"width": 360, "height": 700})
    assert await overflow(page) == 0
    await page.set_viewport_size({"width": 1280, "height": 900})
    assert await page.locator(".injected").count() == 0


async def start_import(page, folder, models):
    await page.get_by_role("link", name="Challenges", exact=True).click()
    await field(page, "Folder or git URL").fill(str(folder))
    await field(page, "Mode").select_option("issues")
    await expect(page.locator("form")).to_contain_text(f"The code goes to custom ({models.url}).")
    await field(page, "Commits since").fill("2000-01-01")
    await page.get_by_text("Commands and label", exact=True).click()
    await field(page, "Test command").fill("python -m pytest -q")
    await assert_fits_and_is_text(page)
    await page.get_by_role("button", name="Add challenges").click()


async def read(page, fix):
    await expect(page.locator("h1")).to_have_text(TITLE)
    await expect(region(page, "Task")).to_contain_text(STATEMENT)
    await expect(region(page, "Failing tests")).to_contain_text("test_lib.py::test_more")
    await expect(region(page, "Origin")).to_contain_text(fix)
    await expect(page.locator(".callout.warn")).to_contain_text("without hunk 2")
    assert FIX not in await page.content()
    await page.get_by_role("button", name="Show reference").click()
    await expect(region(page, "Reference").locator(".added").first).to_contain_text(FIX)
    await assert_fits_and_is_text(page)


async def edit(page):
    await page.get_by_role("button", name="Edit").click()
    await field(page, "Title").fill("Wrong doubles")
    await field(page, "Statement").fill(f"Write `{FIX}`.")
    await page.get_by_role("button", name="Save").click()
    await expect(page.get_by_role("alert")).to_contain_text("gives the fix away")
    await expect(field(page, "Title")).to_have_value("Wrong doubles")
    await expect(field(page, "Statement")).to_have_value(f"Write `{FIX}`.")
    await assert_fits_and_is_text(page)

    await field(page, "Statement").fill(f"Twice 5 should be 10. {MARKUP}")
    await page.get_by_role("button", name="Save").click()
    await expect(page.locator(".callout.good")).to_contain_text("Saved")
    await page.reload()
    await expect(page.locator("h1")).to_have_text("Wrong doubles")
    await expect(region(page, "Task")).to_contain_text(f"Twice 5 should be 10. {MARKUP}")


async def race(page, id):
    """Returns the run's id."""
    await page.get_by_role("link", name="Race it").click()
    await expect(field(page, "Challenge")).to_have_value(id)
    await choose_agents(page, "oracle", "noop")
    await page.get_by_role("button", name="Start race").click()
    await expect(page.locator("h1")).to_contain_text("finished")
    await expect(page.locator(".lane").first).to_be_visible()
    await assert_fits_and_is_text(page)
    return page.url.rpartition("/")[2]


async def assert_link_gives_no_reference(browser, link, id):
    address = urlsplit(link)
    base, (key,) = f"http://{address.netloc}", parse_qs(address.query)["key"]
    async with await browser.new_context() as stranger:
        page = await stranger.new_page()
        await page.goto(link)
        await expect(region(page, "Added: 1")).to_contain_text(id)
        await expect(page.locator("main").get_by_role("link")).to_have_count(0)
        assert FIX not in await page.content()
        for path in (f"api/challenges/{id}/reference", f"challenges/{id}"):
            answer = await stranger.request.get(f"{base}/{path}?key={key}", headers={"Authorization": f"Bearer {key}"})
            assert answer.status == 401


@pytest.mark.slow
async def test_a_mined_challenge_is_read_edited_raced_and_deleted(visitor, browser, arena, tmp_path):
    folder, released = tmp_path / "doubles", threading.Event()
    fix = repository(folder)

    def writer(request):
        if "Fix double" in json.dumps(request):
            released.wait(200)
        return STATEMENT

    with ModelServer(writer) as models:
        async with serving(arena.client(**models.environ)) as base:
            page = await visitor.sign_in(base, "challenges/add-py")
            await expect(region(page, "Task")).to_contain_text("read-only")
            await expect(page.get_by_role("button", name="Edit").or_(page.get_by_text("Delete"))).to_have_count(0)

            await start_import(page, folder, models)
            await expect(page.locator(".summary")).to_contain_text("Fix double: writing the statement")
            await assert_fits_and_is_text(page)
            released.set()
            await expect(page.locator("h1")).to_contain_text("finished")
            await expect(region(page, "Added: 1")).to_contain_text(TITLE)
            await expect(region(page, "Added: 1")).to_contain_text("without hunk 2")
            await assert_fits_and_is_text(page)
            imported = await arena.call("race_status", {"run_id": page.url.rpartition("/")[2]})
            id = await region(page, "Added: 1").get_by_role("link").text_content()
            await assert_link_gives_no_reference(browser, imported["dashboard_url"], id)

            await start_import(page, folder, models)
            await expect(region(page, "Added: 0")).to_be_visible()
            await region(page, "Already in the collection: 1").get_by_role("link", name=id).click()
            await read(page, fix)
            await edit(page)
            run_id = await race(page, id)
            assert "Twice 5 should be 10" in json.dumps(await arena.events(run_id))
            await page.get_by_role("link", name="View challenge").click()
            await expect(page.get_by_role("row", name="oracle")).to_contain_text("1 of 1")
            await expect(page.get_by_role("row", name="noop")).to_contain_text("0 of 1")
            await assert_fits_and_is_text(page)

            page.once("dialog", lambda dialog: dialog.dismiss())
            await page.get_by_role("button", name="Delete").click()
            await page.get_by_role("link", name="Challenges", exact=True).click()
            await region(page, "doubles").get_by_role("link", name=id).click()
            page.once("dialog", lambda dialog: dialog.accept())
            await page.get_by_role("button", name="Delete").click()
            await expect(page.get_by_text("Challenge deleted")).to_be_visible()

            for path in (f"challenges/{id}", f"audit?challenge={id}", f"?challenge={id}"):
                await page.goto(f"{base}/{path}")
                await expect(page.get_by_text(f'There is no challenge "{id}"')).to_be_visible()
                await assert_fits_and_is_text(page)
            await expect(field(page, "Challenge")).to_have_value("")


@pytest.mark.slow
async def test_the_form_takes_some_instances_of_a_file_and_the_page_says_why_one_is_rejected(visitor, arena, tmp_path):
    file = tmp_path / "broken.jsonl"
    file.write_text("".join(json.dumps({"instance_id": id}) + "\n" for id in ("shop-1", "shop-2")))
    async with serving(arena.client()) as base:
        page = await visitor.sign_in(base, "challenges")
        await field(page, "Mode").select_option("mutate")
        await field(page, "An instance file").check()
        await field(page, "File").fill(str(file))
        await field(page, "Only these instances").fill("shop-2")
        await assert_fits_and_is_text(page)
        await page.get_by_role("button", name="Add challenges").click()
        await expect(region(page, "Rejected: 1")).to_contain_text("shop-2")
        (rejected,) = (await arena.call("get_report", {"run_id": page.url.rpartition("/")[2]}))["rejected"]
        await expect(region(page, "Rejected: 1")).to_contain_text(rejected["reason"].replace("`", ""))
        await assert_fits_and_is_text(page)

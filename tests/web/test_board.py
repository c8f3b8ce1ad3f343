import re

import mcp
import pytest
from playwright.async_api import expect

from arena_mcp.server import build_server
from tests.support.model_server import ModelServer, Reply
from tests.web.chat_host import show_board

pytestmark = pytest.mark.needs("chromium")


async def board_of(visitor, client, tool, arguments):
    async def call_tool(name, arguments):
        return (await client.call_tool(name, arguments)).model_dump(mode="json", by_alias=True, exclude_none=True)

    listed = next(each for each in (await client.list_tools()).tools if each.name == tool)
    resource = (await client.read_resource(listed.meta["ui"]["resourceUri"])).contents[0]
    assert resource.mime_type == "text/html;profile=mcp-app"
    return await show_board(visitor, resource.text, await call_tool(tool, arguments), call_tool)


@pytest.mark.slow
async def test_the_app_follows_a_race_through_its_host_and_cancels_it(visitor, arena):
    with ModelServer(lambda request: Reply(hang=True)) as models:
        async with mcp.Client(build_server(arena.client(**models.environ))) as client:
            race = {"challenge": "add-py", "agents": ["oracle", "langgraph"]}
            host, board = await board_of(visitor, client, "start_race", race)
            await expect(board.locator(".lane .state")).to_contain_text(["solved", "Plan"])
            await expect(board.locator(".result .added")).to_have_text("+    return a + b")
            await expect(host.locator("iframe")).to_have_attribute("height", re.compile(r"^([5-9]\d\d|\d{4})$"))

            await board.get_by_role("button", name="Open dashboard").click()
            await host.wait_for_function("window.opened?.includes('/runs/')")
            await board.get_by_role("button", name="Cancel").click()
            await expect(board.locator("h1")).to_contain_text("cancelled")
            await host.close()


async def test_the_app_shows_why_a_run_was_refused(visitor, arena):
    async with mcp.Client(build_server(arena.client())) as client:
        _, board = await board_of(visitor, client, "start_race", {"challenge": "shiping"})
        await expect(board.get_by_role("alert")).to_contain_text('Did you mean "shipping"?')

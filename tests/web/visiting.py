"""Using the dashboard as people do."""

import asyncio
import socket
from contextlib import asynccontextmanager, nullcontext

import uvicorn

from arena_mcp.web import Guard, dashboard

TIMEOUT_MS = 200_000
TOKEN = "a token/of the tests"


class Visitor:
    def __init__(self, context):
        self.context = context
        self.errors = []
        context.set_default_timeout(TIMEOUT_MS)
        context.on("weberror", lambda error: self.errors.append(str(error.error)))
        context.on("console", self._note_blocked)

    async def open(self, url):
        page = await self.context.new_page()
        await page.goto(url)
        return page

    async def sign_in(self, base, path=""):
        return await self.open(f"{base}/{path}?token={TOKEN}")

    def _note_blocked(self, message):
        if "Content Security Policy" in message.text:
            self.errors.append(message.text)


@asynccontextmanager
async def serving(caller, port=0):
    """The guarded dashboard over a caller, as `arena serve --http` has it. Yields its address."""
    app = Guard(dashboard(caller), token=TOKEN)
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off", timeout_graceful_shutdown=0.05))
    server.capture_signals = nullcontext
    with socket.create_server(("127.0.0.1", port)) as listener:
        task = asyncio.create_task(server.serve([listener]))
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            await task


async def save_download(page, name, folder):
    await page.get_by_text("Download", exact=True).click()
    async with page.expect_download() as download:
        await page.get_by_role("button", name=name).click()
    file = folder / (await download.value).suggested_filename
    await (await download.value).save_as(file)
    return file


async def overflow(page):
    """How far the page can be scrolled sideways."""
    return await page.evaluate("document.documentElement.scrollWidth - document.documentElement.clientWidth")


def field(page, label):
    return page.get_by_label(label, exact=True)


def entrant(page, number):
    return page.get_by_role("group", name=f"Entrant {number}", exact=True)


async def choose_agents(page, *agents):
    """Sets the agents of the form's first rows."""
    for number, agent in enumerate(agents, 1):
        await field(entrant(page, number), "Agent").select_option(agent)

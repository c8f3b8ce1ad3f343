"""What every form that starts a run promises."""

import asyncio
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.async_api import expect

from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.operations import TOOLS
from tests.support.challenges import ADD, FIXED_ADD, write_files
from tests.support.model_server import ModelServer
from tests.web.visiting import entrant, field, overflow, serving

pytestmark = [pytest.mark.needs("chromium"), pytest.mark.slow]

RUN_ID = "race-0123456789"
FORMS = {
    "start_race": ("", "Start race"),
    "start_audit": ("audit", "Start audit"),
    "start_arcade": ("arcade", "Play"),
    "start_tournament": ("tournament?collection=bundled", "Start tournament"),
    "add_challenges": ("challenges", "Add challenges"),
}


class Unstarted:
    """A real manager, except that it notes each start and plays nothing."""

    def __init__(self, client, earlier=None):
        self.client, self.earlier, self.starts = client, earlier, asyncio.Queue()

    async def call(self, operation, arguments=None, *, page_bytes=None):
        if operation in FORMS:
            self.starts.put_nowait(TOOLS[operation].request.parse(arguments))
            return {"run_id": RUN_ID}
        if operation == "get_request" and self.earlier is not None:
            return {"arguments": self.earlier}
        if operation == "check_setup":
            raise ArenaError("It is slow, and a form must work without it.")
        return await self.client.call(operation, arguments)

    async def started_by(self, page, tool):
        await start_button(page, tool).click()
        await page.wait_for_url(f"**/runs/{RUN_ID}")
        return self.starts.get_nowait()


def start_button(page, tool):
    return page.get_by_role("button", name=FORMS[tool][1], exact=True)


async def open_form(page, base, tool):
    await page.goto(f"{base}/{FORMS[tool][0]}")
    if tool == "add_challenges":
        await field(page, "Folder or git URL").fill("/some/folder")


@pytest.fixture(scope="module")
def models():
    with ModelServer(models=["a", "b"]) as server:
        yield server


async def test_each_entrant_runs_on_the_provider_model_and_options_in_its_row(visitor, arena, models):
    with ModelServer(models=["a"]) as other:
        async with serving(
            arena.client(**models.environ, OPENROUTER_BASE_URL=other.url, OPENROUTER_API_KEY="k")
        ) as base:
            page = await visitor.sign_in(base)
            await field(page, "Challenge").select_option("add-py")
            first, second = entrant(page, 1), entrant(page, 2)
            await expect(field(first, "Provider")).to_contain_text("default (custom)")
            await field(first, "Model").fill("custom:b")
            await field(second, "Provider").select_option("openrouter")
            await field(second, "Model").fill("a")
            await second.get_by_text("Options").click()
            await field(second, "Effort").select_option("low")
            await field(second, "Subagents").select_option("off")
            await page.get_by_role("button", name="Add entrant").click()
            await field(entrant(page, 3), "Agent").select_option("noop")

            await expect(field(first, "Provider")).to_have_value("custom")
            await expect(field(entrant(page, 3), "Provider")).to_be_hidden()
            await expect(page.get_by_role("status", name="Before you start")).to_contain_text(other.url)
            await page.set_viewport_size({"width": 360, "height": 700})
            assert await overflow(page) == 0
            await start_button(page, "start_race").click()
            await page.wait_for_url("**/runs/*")
            status = await arena.call("cancel_race", {"run_id": page.url.rpartition("/")[2]})
    assert [(lane["agent"], lane["model"], lane["effort"], lane["options"]) for lane in status["lanes"]] == [
        ("langgraph", "custom:b", None, {}),
        ("deepagents", "openrouter:a", "low", {"subagents": False}),
        ("noop", None, None, {}),
    ]


async def test_a_second_click_while_the_run_opens_starts_nothing_and_back_allows_another(visitor, arena, models):
    manager = Unstarted(arena.client(**models.environ))
    async with serving(manager) as base:
        for tool in FORMS:
            page = await visitor.sign_in(base, "history")
            await page.route("**/runs/*", lambda route: route.fulfill(status=204))  # The form stays, as in a slow load.
            await open_form(page, base, tool)
            async with page.expect_response("**/runs/*"):
                await start_button(page, tool).click()
            await expect(start_button(page, tool)).to_be_disabled()
            await page.locator("form").evaluate("form => form.requestSubmit()")
            first, second = await manager.starts.get(), await manager.starts.get()
            assert first.request_id and first.request_id == second.request_id
            await page.close()

        page = await visitor.sign_in(base, "audit")
        first = await manager.started_by(page, "start_audit")
        await page.go_back()
        assert (await manager.started_by(page, "start_audit")).request_id != first.request_id


LIMITS = {
    "max_iterations": 2,
    "max_model_calls": 3,
    "max_tokens": 4,
    "max_cost_usd": 0.5,
    "max_total_cost_usd": 6,
    "timeout_seconds": 7,
    "command_timeout_seconds": 8,
    "request_timeout_seconds": 9,
    "temperature": 0,
    "strict": True,
    "effort": "high",
    "label": "again",
}
COMMANDS = {"ref": "v1", "workdir": "pkg", "test_command": "t", "setup_command": "s", "build_command": "b"}
AGENTS = ["langgraph+effort=low+planning=false@custom:b", "deepagents+agents_md=none@a", "noop"]
REQUESTS = {
    "start_race": [
        {"challenge": "add-py"},
        {"challenge": "/shop", "instructions": "Add tax.", "tests": "a\r\nb\n", "tests_path": "t.py", "agents": AGENTS}
        | {"fresh_snapshot": True, "verify": True, **COMMANDS, **LIMITS},
    ],
    "start_audit": [
        {"source": "x = 1\n", "tests": "import solution\n", "expected_behavior": "Right.", "research": True},
        {"challenge": "/shop", "patch": "+a\r\n", "base": "main", "repair": True, "agent": "deepagents"}
        | {"model": "custom:b", "fresh_snapshot": True, **COMMANDS, **LIMITS},
    ],
    "start_arcade": [
        {"game": "maze", "models": ["custom:a", "b"], "seed": 0, "rounds": 2, "difficulty": "hard", "max_attempts": 1}
        | {"vision": True, **LIMITS}
    ],
    "start_tournament": [
        {"challenges": ["add-py", "/one", "/two"], "agents": AGENTS, "repeats": 2, "mode": "history", "count": 3}
        | {"since": "2025-01-01", "stop_early": True, "margin": 0.2, **LIMITS}
    ],
    "add_challenges": [
        {"source": "/all.jsonl", "only": ["a", "b"], "collection": "mine", "count": 2, "label": "again"},
        {"source": "/shop", "mode": "mutate", "seed": 1, "command_timeout_seconds": 8, **COMMANDS},
        {"source": "/shop", "mode": "issues", "model": "custom:b", "effort": "low", "max_total_cost_usd": 1}
        | {"since": "2025-01-01"},
    ],
}


def comparable(request):
    arguments = request.model_dump(exclude={"request_id"})
    return arguments | {"challenges": sorted(arguments.get("challenges", []))}


@pytest.mark.parametrize("tool", FORMS)
async def test_a_form_shows_every_argument_of_an_earlier_run_and_keeps_it_after_back(visitor, arena, models, tool):
    covered = {name for given in REQUESTS[tool] for name in given} | {"request_id", "extend", "model"}
    assert TOOLS[tool].request.model_fields.keys() <= covered
    manager = Unstarted(arena.client(**models.environ))
    async with serving(manager) as base:
        page = await visitor.sign_in(base, "history")
        for number, given in enumerate(REQUESTS[tool]):
            manager.earlier, wanted = given, comparable(TOOLS[tool].request.parse(given))
            await page.goto(f"{base}/{urlsplit(FORMS[tool][0]).path}?from=earlier-{number}")
            assert comparable(await manager.started_by(page, tool)) == wanted
            manager.earlier = {}
            await page.go_back()
            assert comparable(await manager.started_by(page, tool)) == wanted


async def test_a_stored_audit_game_or_import_runs_again_as_it_was_asked_for(visitor, arena, models, tmp_path):
    shop = str(write_files(tmp_path / "shop", ADD))
    asked = {
        "start_audit": {"source": "x = 1\r\n", "expected_behavior": "Right.", "repair": True, "agent": "deepagents"},
        # Arena fits the limit on calls to the rounds, and must do so again if they are edited.
        "start_arcade": {"game": "maze", "models": ["custom:b"], "rounds": 2, "seed": 1, "timeout_seconds": 1800},
        "add_challenges": {"source": shop, "mode": "mutate", "count": 2, "setup_command": "false"},
    }
    manager = Unstarted(arena.client(**models.environ))
    async with serving(manager) as base:
        page = await visitor.sign_in(base, "history")
        for tool, given in asked.items():
            run_id = (await manager.client.call(tool, given))["run_id"]
            await manager.client.call("cancel_race", {"run_id": run_id})
            await page.goto(f"{base}/runs/{run_id}")
            await page.get_by_role("button", name="Edit and run again").click()
            again, wanted = await manager.started_by(page, tool), TOOLS[tool].request.parse(given)
            assert comparable(again) == comparable(wanted)
            assert wanted.model_fields_set <= again.model_fields_set


CUT_OFF = """form => [...form.querySelectorAll("select, input[placeholder]")].filter(control => {
  const pen = document.createElement("canvas").getContext("2d");
  pen.font = getComputedStyle(control).font;
  const wanted = control.placeholder ? pen.measureText(control.placeholder).width + 18 : control.scrollWidth;
  return control.checkVisibility() && wanted > control.clientWidth;
}).map(control => control.placeholder ?? control.value)"""


async def test_a_new_entrant_of_an_extension_shows_the_whole_name_of_the_model_that_it_gets(visitor, arena):
    name = "organisation/a-model-with-a-very-long-name-480b-instruct"
    with ModelServer(models=["usual", name]) as server:
        manager = Unstarted(arena.client(**server.environ))
        tournament = {"challenges": ["add-py"], "agents": ["langgraph", "noop"], "model": name}
        run_id = (await manager.client.call("start_tournament", tournament))["run_id"]
        await manager.client.call("cancel_race", {"run_id": run_id})
        async with serving(manager) as base:
            page = await visitor.sign_in(base)
            await page.set_viewport_size({"width": 360, "height": 700})
            await expect(entrant(page, 1)).to_contain_text("Runs on custom:")
            assert await page.locator("form").evaluate(CUT_OFF) == []
            assert (await field(page, "Challenge").bounding_box())["height"] > 40  # Its title takes a second line.

            await page.goto(f"{base}/tournament?extend={run_id}")
            await page.get_by_role("button", name="Add entrant").click()
            await expect(entrant(page, 1)).to_contain_text(f"Runs on custom:{name}")
            assert (await page.locator("form").evaluate(CUT_OFF), await overflow(page)) == ([], 0)
            await page.get_by_role("button", name="Extend tournament").click()
            assert (await manager.starts.get()).agents == [f"deepagents@custom:{name}"]


async def test_pasted_code_is_kept_in_a_tab_that_was_not_started(visitor, arena, models):
    manager = Unstarted(arena.client(**models.environ))
    async with serving(manager) as base:
        page = await visitor.sign_in(base, "audit")
        await field(page, "Paste code").check()
        await field(page, "Python source").fill("x = 1\n")
        await field(page, "A scenario").check()
        assert (await manager.started_by(page, "start_audit")).source is None
        await page.go_back()
        await field(page, "Paste code").check()
        await expect(field(page, "Python source")).to_have_value("x = 1\n")


HIDDEN_TEST = "from add import double\n\n\ndef test_secretly():\n    assert double(2) == 4\n"


async def test_a_task_with_a_typo_is_edited_and_run_again_but_not_from_its_link(visitor, arena, models, tmp_path):
    write_files(tmp_path / "shop", ADD | FIXED_ADD)
    arguments = {"challenge": ".", "agents": ["noop"], "instructions": "Add double.", "tests": HIDDEN_TEST}
    started = await arena.client(tmp_path / "shop").call("start_race", arguments | {"setup_command": "ture"})
    failed = await arena.wait(started["run_id"])
    async with serving(arena.client(**models.environ)) as base:
        page = await visitor.sign_in(base, f"runs/{failed['run_id']}")
        await expect(page.locator("p.summary")).to_contain_text("give another as “Setup command”")
        await expect(page.locator("main")).not_to_contain_text("_command")
        await page.get_by_role("button", name="Edit and run again").click()
        await expect(field(page, "Folder or git URL")).to_have_value(str(tmp_path / "shop"))
        await expect(field(page, "Task")).to_have_value("Add double.")
        await expect(field(page, "Acceptance tests")).to_have_value(HIDDEN_TEST)
        await field(page, "Setup command").fill("")
        await start_button(page, "start_race").click()
        await page.wait_for_url("**/runs/*")
        again = await arena.wait(page.url.rpartition("/")[2])
    assert [lane["verdict"] for lane in again["lanes"]] == ["failed"], again["summary"]

    link = await visitor.open(failed["dashboard_url"])
    await expect(link.locator("p.summary")).to_contain_text("“Setup command”")
    await expect(link.get_by_role("button", name="Edit and run again")).to_have_count(0)
    address = urlsplit(failed["dashboard_url"])
    headers = {"Authorization": f"Bearer {parse_qs(address.query)['key'][0]}"}
    answer = await link.request.get(f"http://{address.netloc}/api/requests/{failed['run_id']}", headers=headers)
    assert answer.status == 401


async def test_with_no_model_server_a_form_announces_the_download_before_it_starts(visitor, arena):
    manager = Unstarted(arena.client())
    async with serving(manager) as base:
        page = await visitor.sign_in(base)
        notice = page.get_by_role("status", name="Before you start")
        for tool in FORMS:
            await open_form(page, base, tool)
            if tool == "add_challenges":
                await field(page, "Mode").select_option("issues")
            if tool == "start_audit":
                await expect(notice).to_contain_text("only if you choose it")
                await field(page, "Provider").select_option("embedded")
            await expect(notice).to_contain_text("Starting will download 3.4 GB")

        with ModelServer() as server:
            manager.client = arena.client(LMSTUDIO_BASE_URL=server.url)
            await page.goto(base)
            await expect(notice).to_contain_text("The code goes to lmstudio")
        await start_button(page, "start_race").click()
        await expect(page.get_by_role("alert")).to_contain_text("Nothing has started")
        await expect(notice).to_contain_text("3.4 GB")
        assert manager.starts.empty()
        await manager.started_by(page, "start_race")


async def test_refusals_name_the_fields_of_their_form_and_spaces_fill_no_field(visitor, arena, models):
    async with serving(arena.client(**models.environ)) as base:
        page = await visitor.sign_in(base)
        alert, folder = page.get_by_role("alert"), field(page, "Folder or git URL")
        await field(page, "Your repository").check()
        await folder.fill("   ")
        await folder.press("Enter")
        assert "only spaces" in await folder.evaluate("input => input.validationMessage")
        await expect(start_button(page, "start_race")).to_be_enabled()

        await folder.fill("test_command")
        await folder.press("Enter")
        await expect(alert).to_contain_text('No challenge "test_command".')
        await expect(alert).to_contain_text("The Challenges page shows all")
        await page.get_by_text("Limits and strict mode").click()
        await field(page, "Total cost limit ($)").fill("0")
        await folder.press("Enter")
        await expect(alert).to_have_text("“Total cost limit”: Input should be greater than 0.")

        await page.goto(f"{base}/?from=race-gone")
        await expect(alert).to_have_text('No run "race-gone". The History page lists the runs.')
        await expect(start_button(page, "start_race")).to_be_enabled()

import re

import pytest
from playwright.async_api import expect

from arena_mcp.web import export_html
from tests.support.audits import BREAKING, PASSING, branched, writes
from tests.support.model_server import ModelServer, error, fixes, performs
from tests.support.races import long_sleep
from tests.support.tavily_server import TavilyServer
from tests.web.visiting import overflow, save_download, serving

pytestmark = pytest.mark.needs("chromium")

SOURCE = "def is_adult(age):\n    return age > 18\n"
TESTS = '''from solution import is_adult


def test_eighteen_is_adult():
    """The boundary is inclusive."""
    assert is_adult(18)


def test_a_child_is_not():
    assert not is_adult(9)
'''


@pytest.mark.slow
async def test_pasted_code_is_audited_and_its_report_downloaded(visitor, arena, tmp_path):
    verifier = performs(("write_file", {"file_path": "tests/test_boundary.py", "content": TESTS}))
    with ModelServer(verifier) as models:
        async with serving(arena.client(**models.environ)) as base:
            page = await visitor.sign_in(base, "audit")
            await page.get_by_label("Paste code").check()
            await page.get_by_role("textbox", name="Python source").fill(SOURCE)
            await page.get_by_role("textbox", name="Expected behaviour").fill("True from 18 on.")
            await page.get_by_role("button", name="Start audit").click()

            outcome = page.get_by_role("region", name="Outcome")
            await expect(outcome).to_contain_text("Defect foundUnvalidated")
            await expect(outcome).to_contain_text("checks passed1/2")
            finding = page.locator(".finding").first
            for evidence in ("test_eighteen_is_adult", "The boundary is inclusive.", "an assertion failed"):
                await expect(finding).to_contain_text(evidence)
            await expect(page.locator(".lane .state")).to_have_text("defect found")

            report = await save_download(page, "Report (Markdown)", tmp_path)
    assert report.suffix == ".md"
    assert "assert is_adult(18)" in report.read_text()


async def pages_of(visitor, arena, base, run_id, tmp_path):
    """The run's page, then its export, each wide and then narrow."""
    exported = tmp_path / f"{run_id}.html"
    exported.write_text(await export_html(arena.client(), run_id), encoding="utf-8")
    for page in (await visitor.sign_in(base, f"runs/{run_id}"), await visitor.open(exported.as_uri())):
        await expect(page.locator(".lane").first).to_be_visible()
        yield page
        await page.set_viewport_size({"width": 360, "height": 700})
        assert await overflow(page) == 0


@pytest.mark.slow
async def test_what_the_existing_tests_found_leads_the_page(visitor, arena, tmp_path):
    branch = branched(tmp_path / "shop", BREAKING, {"notes.txt": "Later.\n"}, default="trunk")
    pasted = {"source": SOURCE, "expected_behavior": "True from 18 on.", "tests": "def test_a():\n    is_adult(1)\n"}
    of_pasted = {"test_more.py": "from solution import is_adult\n\ndef test_child():\n    assert not is_adult(9)\n"}
    cases = [
        (branch, PASSING, ["1 regression", "test_numbers.py::test_double", "assert 7 == 10"], "trunk ("),
        (branch | {"test_command": "pytset"}, PASSING, ["Inconclusive", "pytset: "], "shop@feature"),
        (pasted, of_pasted, ["Inconclusive", "Broken tests", "test_solution.py::test_a", "NameError"], "from 18 on"),
    ]
    async with serving(arena.client()) as base:
        for arguments, generated, shown, subject in cases:
            with ModelServer(writes(generated)) as models:
                status = await arena.finish("start_audit", arguments, env=models.environ)
            async for page in pages_of(visitor, arena, base, status["run_id"], tmp_path):
                outcome = page.get_by_role("region", name="Outcome")
                for text in shown:
                    await expect(outcome).to_contain_text(text, use_inner_text=True)
                await expect(outcome).not_to_contain_text("checks passed")
                await expect(page.get_by_role("region", name="What was audited")).to_contain_text(subject)


@pytest.mark.slow
async def test_an_audit_that_did_not_finish_shows_only_why(visitor, arena, tmp_path):
    branch = branched(tmp_path / "shop", {"notes.txt": "Later.\n"})
    cancelled = await arena.call("start_audit", branch | {"test_command": long_sleep()})
    await arena.call("cancel_race", {"run_id": cancelled["run_id"]})
    mistyped = await arena.finish("start_audit", branch | {"ref": "faeture"})
    with ModelServer(lambda _: error(401, "revoked")) as models:
        lost = await arena.finish("start_audit", branch, env=models.environ)

    async with serving(arena.client()) as base:
        for status, why in ((cancelled, "cancelled"), (mistyped, "faeture"), (lost, "revoked")):
            async for page in pages_of(visitor, arena, base, status["run_id"], tmp_path):
                await expect(page.locator(".summary")).to_contain_text(why)
                await expect(page.locator(".lane .state")).to_have_text("stopped")
                await page.wait_for_load_state("networkidle")
                await expect(page.locator("article")).not_to_contain_text(re.compile("inconclusive|reference", re.I))


@pytest.mark.slow
async def test_an_unverified_repair_and_a_quotation_that_could_not_be_checked(visitor, arena, tmp_path):
    gone, other = "https://gone.example/adults", "https://docs.example/children"
    tests = TESTS.replace("The boundary is inclusive.", f'{gone} says "adults are 18 or older".')
    arguments = {"source": SOURCE, "expected_behavior": "True from 18 on.", "repair": True, "research": True}
    with (
        TavilyServer({gone: "Adults are 18 or older.", other: "Children are younger."}, unreachable=[gone]) as tavily,
        ModelServer(writes({"test_age.py": tests}, fixes("solution.py", "> 18", ">= 18"))) as models,
    ):
        status = await arena.finish("start_audit", arguments, env=models.environ | tavily.environ)

    async with serving(arena.client()) as base:
        async for page in pages_of(visitor, arena, base, status["run_id"], tmp_path):
            await expect(page.locator(".lane .state")).to_have_text(["unverified", "no defect found"])
            await expect(page.get_by_role("region", name="Pasted code")).to_contain_text("age > 18")
            references = page.get_by_role("region", name="References")
            await expect(references.locator(".finding")).to_have_count(2)
            await expect(references.locator(".badge")).to_have_text(["could not be checked"])

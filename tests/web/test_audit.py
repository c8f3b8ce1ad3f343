import pytest
from playwright.async_api import expect

from tests.support.model_server import ModelServer, performs
from tests.web.visiting import save_download, serving

pytestmark = pytest.mark.needs("chromium")

SOURCE = "def is_adult(age):\n    return age > 18\n"
TESTS = '''from solution import is_adult


def test_eighteen_is_adult():
    """The boundary is inclusive."""
    assert is_adult(18)


def test_a_child_is_not():
    assert not is_adult(9)
'''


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

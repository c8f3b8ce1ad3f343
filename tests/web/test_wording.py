"""Messages name a page's labels, and what they quote is left alone."""

import ast
import re
from pathlib import Path

import pytest

import arena_mcp
from arena_mcp.domain.errors import cause_of
from arena_mcp.domain.operations import TOOLS
from arena_mcp.domain.text import one_line
from tests.web.recording import Recording
from tests.web.visiting import serving

REWORDED = {
    "Raise max_total_cost_usd to let every lane finish.": "Raise “Total cost limit” to let every lane finish.",
    "It used its 9 seconds (timeout_seconds).": "It used its 9 seconds (“Time limit per lane”).",
    "Check test_command and workdir.\n`ref`": "Check “Test command” and “Package folder”.\n`ref`",
    'No run "x". list_races (`arena history`) lists them.': 'No run "x". The History page lists them.',
    "Set X, or the `model` argument, to a model.": "Set X, or “Model”, to a model.",
    "Give `instructions` that say what to do.": "Give a “Task” that says what to do.",
    'Bad argument "agents.0": too long.': "“Entrants”: too long.",
}
QUOTATIONS = [
    "1 test still fails: test_command.",
    "The test reads test_command from the file and fails.",
    'There is no folder "give test_command list_races".',
    "The setup command `make test_command list_races` failed.",
    "The server refused (Give max_tokens a lower value).",
    "The statement gives the fix away: it holds `count`, `seed`.",
    '`tests` cannot run: the sandbox has no program "tests".',
    "The setup command `patch` failed.",
    "It needs `tests`, which is not installed.",
    "It failed.\nEnd of the output:\nRaise max_total_cost_usd, `ref` or list_races.",
]
NAMES = {*TOOLS, *(name for tool in TOOLS.values() for name in tool.request.model_fields if "_" in name)}
NAMES.remove("request_id")  # A form makes its own, so no page shows a refusal of one.


def messages_that_name_something():
    """Each sentence in the source of the packages whose messages reach a page. A guest's advice goes to its client."""
    root = Path(arena_mcp.__file__).parent
    for package in ("catalog", "gateway", "judge", "runs", "sandbox", "scheduler", "store"):
        for file in (root / package).rglob("*.py"):
            source = file.read_text()
            if file.name != "guest.py" and any(name in source for name in NAMES):
                yield from (text for text in texts(ast.parse(source)) if text.endswith(".") and names_in(text))


def texts(node):
    if isinstance(node, ast.JoinedStr):
        yield "".join(part.value if isinstance(part, ast.Constant) else "" for part in node.values)
    elif isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value
    elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):  # a docstring
        for child in ast.iter_child_nodes(node):
            yield from texts(child)


def names_in(text):
    return NAMES.intersection(re.findall(r"\w+", text))


@pytest.mark.slow
@pytest.mark.needs("chromium")
async def test_no_message_keeps_a_name_and_no_quotation_changes(visitor):
    async with serving(Recording("race").finish()) as base:
        page = await visitor.sign_in(base, "runs/recorded")

        async def reworded(messages):
            script = "async all => { const lib = await import(new URL('assets/js/lib/wording.js', document.baseURI));"
            return await page.evaluate(script + "return all.map(text => lib.inPageWords(text)); }", list(messages))

        assert await reworded(REWORDED) == list(REWORDED.values())
        assert await reworded(QUOTATIONS) == QUOTATIONS
        everything = await reworded(messages_that_name_something())
    assert len(everything) > 30
    assert [text for text in everything if names_in(text)] == []


def test_a_long_message_is_cut_after_a_word_and_an_exception_is_told_in_words():
    assert one_line("Install the compiler that it needs", 16) == "Install the…"
    assert one_line("x" * 20, 5) == "xxxx…"
    assert cause_of(PermissionError(13, "Permission denied", "/shop")) == "Permission denied (/shop)"
    assert cause_of(RuntimeError("[Errno -2] Name or service not known")) == "Name or service not known"
